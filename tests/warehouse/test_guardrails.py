"""Microsoft's table, example and formulas."""

import numpy as np
import pytest

import fabcore
from fabcore import warehouse

PUBLISHED = [("F2", 2, 32), ("F4", 4, 16)]
PUBLISHED += [(f"F{cu}", cu, 12) for cu in (8, 16, 32, 64, 128, 256, 512, 1024, 2048)]
PUBLISHED += [("P1", 64, 12), ("P2", 128, 12), ("P3", 256, 12), ("P4", 512, 12), ("P5", 1024, 12)]


@pytest.mark.parametrize(("sku", "cu", "factor"), PUBLISHED)
def test_guardrail_of_each_sku(sku, cu, factor):
    assert (fabcore.sku(sku).cu, warehouse.guardrail(sku)) == (cu, factor)
    assert warehouse.scale_factor(10 * cu * factor, 10, sku) == factor
    assert warehouse.minimum_duration_seconds(10 * cu * factor, sku) == 10
    assert warehouse.ceiling(sku, 3) == (factor + factor) * 3


def test_worked_example():
    assert warehouse.scale_factor(1500, 100, "F8") == 1.875
    assert warehouse.scale_factor(np.int64(1500), np.float32(100), fabcore.sku("f8")) == 1.875


def test_aggregate_scale_factor():
    assert warehouse.aggregate_scale_factor(12, 4, 5) == 80


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: warehouse.scale_factor(1, 0, "F8"), "duration_seconds"),
        (lambda: warehouse.scale_factor(-1, 1, "F8"), "cu_seconds"),
        (lambda: warehouse.scale_factor(float("nan"), 1, "F8"), "cu_seconds"),
        (lambda: warehouse.scale_factor("1", 1, "F8"), "cu_seconds"),
        (lambda: warehouse.scale_factor(1, 1, "F9"), "sku"),
        (lambda: warehouse.ceiling("F8", 1.5), "workspaces"),
    ],
)
def test_bad_arguments(call, name):
    with pytest.raises(fabcore.InputError, match=f"^{name}: got"):
        call()
