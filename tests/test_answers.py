"""The one shape of an answer, its formats, and options that are declared once."""

import json
import math
import pickle
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Annotated

import openpyxl
import polars as pl
import pytest

import fabcore
from fabcore.answers import Answer, Scope, Table
from fabcore.cli.group import COMMANDS, main
from fabcore.options import Option, checked
from fabcore.wording import Caveat, Weight, zoned

NOON = datetime(2026, 3, 2, 12, tzinfo=timezone.utc)
HOSTILE = "=1+1 {x} <b>[red]\x1b[2J"
NOT_QUESTIONS = {"generate", "collect", "ingest", "anonymize"}


@dataclass(frozen=True, repr=False)
class Sample(Answer):
    rows: pl.DataFrame
    caveats: list = field(default_factory=list)

    def _answer(self):
        return f"It began at {zoned(NOON)}."

    def _tables(self):
        yield Table("costs", self.rows, self.rows.columns, totals=["cost"], most_rows=2)

    def _scope(self):
        return Scope("EUR", NOON, NOON)


@pytest.fixture
def sample():
    rows = {
        "item": [HOSTILE, "b", "c", "d"],
        "start": [NOON] * 4,
        "wait_minutes": [math.inf, None, 90.0, math.nan],
        "cost": [1.0, 2.0, 3.0, 4.0],
    }
    notes = [Caveat(f"tidied_{n}", "Tidied {n:# row}.", Weight.ASIDE, n=n) for n in range(3)]
    gap = Caveat("gap", "{name} has a gap at {at}.", Weight.WARNING, name=HOSTILE, at=NOON)
    return Sample(pl.DataFrame(rows), [*notes, gap])


def test_text_sums_the_rows_that_it_leaves_out_and_leads_with_the_weightiest_note(sample):
    lines = [" ".join(line.split()) for line in sample.to_text(all_notes=False).splitlines()]
    assert lines[2] == "Item Start (UTC) Wait Cost"
    assert lines[4].endswith("\\x1b[2J 2026-03-02 12:00:00 never ends 1.00 EUR")
    assert lines[6:8] == ["(2 more) 7.00 EUR", "Total 10.00 EUR"]
    assert "has a gap" in lines[10] and lines[-1] == "--verbose shows 1 more."


def test_json_tells_never_from_unknown(sample):
    data = json.loads(sample.to_json())
    assert data == sample.to_dict() and data["version"] == 1
    assert [row["wait_minutes"] for row in data["costs"]] == ["Infinity", None, 90, None]
    values = {"name": HOSTILE, "at": "2026-03-02T12:00:00Z"}
    assert data["caveats"][-1] == {"code": "gap", "weight": "warning", "values": values}


def test_a_workbook_has_plain_headers_the_currency_the_period_and_totals(sample, tmp_path):
    workbook = openpyxl.load_workbook(sample.write(tmp_path / "a.xlsx"))
    header, first, *_, total = workbook["Costs"].values
    assert header == ("Item", "Start (UTC)", "Wait (minutes)", "Cost (EUR)")
    assert first[1:] == (NOON.replace(tzinfo=None), "Infinity", 1)
    assert workbook["Costs"]["A2"].data_type == "s"
    assert total == ("Total", None, None, 10)
    about = dict(workbook["About"].values)
    assert about["Currency"] == "EUR" and about["Period"].startswith("2026-03-02 12:00:00 UTC to")


def test_a_notebook_shows_users_text_as_text(sample):
    assert "<b>" not in sample._repr_html_() and "&lt;b&gt;" in sample._repr_html_()


def test_times_are_in_the_readers_zone_or_else_the_askers_and_json_stays_in_utc(sample):
    with fabcore.local_time("Asia/Tokyo"):
        asked_there = Sample(sample.rows, sample.caveats)
        assert sample.notes[-1].endswith("at 2026-03-02 21:00:00 Asia/Tokyo.")
    assert (
        sample.answer == "It began at 2026-03-02 12:00:00 UTC." == asked_there.to_dict()["answer"]
    )
    assert asked_there.answer == "It began at 2026-03-02 21:00:00 Asia/Tokyo."


def test_an_error_keeps_its_data_between_processes():
    error = fabcore.InputError("got {at}", "too_late", parameter="at", at=NOON)
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.code, copy.values) == ("too_late", {"at": NOON})
    assert str(copy) == "at: got 2026-03-02 12:00:00 UTC"


@checked
def question(
    weeks: Annotated[int, Option("", least=1, most=104)] = 13,
    hours: Annotated[float | None, Option("", above=0)] = None,
    without: Annotated[tuple, Option("", choices=("overage", "schedules"), many=True)] = (),
):
    return weeks, hours, without


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weeks": 0}, "weeks: got 0; use a whole number from 1 up to 104"),
        ({"weeks": 1.5}, "got 1.5"),
        ({"weeks": True}, "got True"),
        ({"weeks": None}, "got None"),
        ({"hours": 0}, "hours: got 0; use a number above 0"),
        ({"hours": math.nan}, "got nan"),
        ({"hours": "ten"}, 'got "ten"'),
        ({"without": ["overag"]}, 'Did you mean "overage"'),
    ],
)
def test_an_option_outside_its_bounds(given, message):
    with pytest.raises(fabcore.InputError, match=message):
        question(**given)


def test_options_at_their_bounds():
    assert question(104.0, None, "overage") == (104, None, ["overage"])


@pytest.mark.parametrize("name", sorted({*COMMANDS} - NOT_QUESTIONS))
def test_every_question_takes_the_same_flags(name):
    flags = {flag for each in main.get_command(None, name).params for flag in each.opts}
    assert {"--capacity", "--output", "--json", "--verbose", "--local-time"} <= flags
