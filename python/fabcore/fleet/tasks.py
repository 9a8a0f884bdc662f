"""What a Spark task does with one capacity's rows, or with one scenario's summaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario
from fabcore.synthetic import generate
from fabcore.telemetry import Telemetry, load, read

OUTPUTS = ("summary", "timeline", "episodes")


@dataclass(frozen=True)
class Replays:
    scenarios: Sequence[Scenario]
    as_recorded: bool
    output: str
    reading: Mapping[str, Any]
    must_be_named: bool = False

    @property
    def pools_a_reservation(self) -> bool:
        return self.output == "summary" and any(s.prices.held for s in self.scenarios)

    def schema(self) -> pl.Schema:
        """Return the columns of a tiny replay, which cannot drift from the real tables."""
        reserved = Scenario("F2", prices={"reserved_cu": int(self.pools_a_reservation)})  # type: ignore[arg-type]
        tiny = Replays([reserved], False, self.output, {})
        return tiny._tables(read(generate(1, operations=1))).schema

    def __call__(self, rows: Path) -> pl.DataFrame:
        telemetry = load(rows, **self.reading)
        if not (telemetry.has_operations or telemetry.series.height or telemetry.totals.height):
            return pl.DataFrame(schema=self.schema())
        if self.must_be_named and not telemetry.names("capacity").shown:
            telemetry.check()
            telemetry.require_replayable()
            raise InputError("some rows name no capacity, and the others name several")
        return self._tables(telemetry)

    def _tables(self, telemetry: Telemetry) -> pl.DataFrame:
        replay = Replay(telemetry, self.scenarios[0], self.as_recorded, is_partial=True)
        follows = self.must_be_named and any(s.sku == RECORDED for s in self.scenarios)
        unknown = replay.recorded.unknown_skus if follows else {}
        if follows and unknown.keys() >= replay.spans_micros.keys():
            # A SKU of unknown size gets a summary with no figures.
            numbers = range(len(self.scenarios) if self.output == "summary" else 0)
            named = [{"capacity": name, "sku": sku} for name, sku in unknown.items()]
            rows = [row | {"number": number} for number in numbers for row in named]
            return pl.DataFrame(rows, self.schema())
        replays = map(replay.under, self.scenarios)
        if self.output != "summary":
            tables: list[pl.DataFrame] = [getattr(each, self.output) for each in replays]
            numbered = (t.with_columns(number=pl.lit(n, pl.Int64)) for n, t in enumerate(tables))
            return pl.concat(numbered)
        summaries = replay.sweep(self.scenarios)
        if not self.pools_a_reservation:
            return summaries
        billed = (own.billed for each in replays for own in each.capacities.values())
        texts = [msgspec.json.encode(each).decode() for each in billed]
        return summaries.with_columns(billed=pl.Series(texts))

    def pool_reservation(self, rows: Path) -> pl.DataFrame:
        """Return one scenario's summaries priced again, now that they are together."""
        summaries = pl.read_parquet(rows)
        unreplayed = summaries.filter(pl.col("billed").is_null())
        summaries = summaries.drop_nulls("billed").sort("capacity")
        if summaries.is_empty():
            return unreplayed
        billed = [msgspec.json.decode(each, type=billing.Billed) for each in summaries["billed"]]
        running = billing.running_costs(billed, self.scenarios[summaries["number"][0]].prices)
        priced = billing.totalled(summaries.with_columns(billing.running_table(running)))
        return pl.concat([priced, unreplayed], how="diagonal")
