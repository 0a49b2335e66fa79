"""Measures explain_change and find_anomalies on model-written incidents, and on healthy data.

A driver is right if its rows overlap the planted ones with a Jaccard index of 0.6, in the current
period, or in the baseline if they vanished. Of two planted causes either may come first, and both
must be listed. A fault is found if an anomaly begins within a bucket of it, and a healthy series
fails if anything is reported. Only totals are printed for the unseen part.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

import incidents_otel as otel
import incidents_seen
import incidents_seen_more
import incidents_series as series
import incidents_unseen
import incidents_unseen_changes
import product
from peer import literal

CASES_PER_FAMILY = 5
JACCARD = 0.6
KINDS = ("spike", "dip", "shift", "gap", "stale", "duplicates")
HEALTHY_PER_SHAPE = 8


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the build of the server to measure")
    parser.add_argument("--part", choices=("seen", "unseen"), required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=("changes", "series"))
    parser.add_argument("--misses", action="store_true", help="print what was missed or false")
    given = parser.parse_args()
    if given.part == "unseen" and given.misses:
        parser.error("only totals are printed for the unseen part")
    return given


def iso(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def ratio(totals: Counter[str], part: str, whole: str) -> str:
    return f"{totals[part]}/{totals[whole]} ({totals[part] / max(totals[whole], 1):.0%})"


def values_of(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def equals(dimension: str, value: object) -> str:
    column = f"`{dimension}`" if dimension in otel.MATERIALIZED else f"({dimension})"
    if value is None:
        return f"isNull({column})"
    if isinstance(value, str):
        return f"toString({column}) = {literal(value)}"
    return f"{column} = {json.dumps(value)}"


def condition(where: dict[str, object]) -> str:
    tests = (" OR ".join(equals(d, v) for v in values_of(of)) or "0" for d, of in where.items())
    return "ifNull(" + (" AND ".join(f"({test})" for test in tests) or "1") + ", 0)"


def begins_with(anomaly: dict[str, Any], case: series.Series, fault: series.Fault) -> bool:
    began = datetime.fromisoformat(anomaly["from"])
    planted = case.start + fault.buckets[0] * case.shape.step
    return abs(began.replace(tzinfo=began.tzinfo or UTC) - planted) <= case.shape.step


def is_in_segment(anomaly: dict[str, Any], fault: series.Fault) -> bool:
    named = {dimension: values_of(of) for dimension, of in anomaly.get("where", {}).items()}
    return named == {dimension: [value] for dimension, value in fault.where.items()}


@dataclass(frozen=True)
class Run:
    binary: Path
    engine: product.ClickHouse
    is_seen: bool
    seed: int
    misses: bool

    def call(self, tool: str, arguments: dict[str, object]) -> str:
        """Each case has a new server, which remembers nothing of the last table of that name."""
        with product.server(self.binary, self.engine, "default") as server:
            try:
                return server.call(tool, **arguments)
            except KeyError:
                raise SystemExit(f"{self.binary} gave no result for {tool}") from None

    def overlaps(self, case: otel.Case, split: datetime, where: dict[str, object]) -> list[float]:
        """The Jaccard index of a driver's rows with those of each cause."""
        named, indexes = condition(where), []
        for n, cause in enumerate(case.causes, 1):
            period = f"Timestamp {'>=' if cause.after else '<'} toDateTime({split.timestamp():.0f})"
            planted = f"{period} AND {otel.CAUSE} = {n}"
            either = f"countIf({planted} OR {period} AND {named})"
            indexes.append(f"countIf({planted} AND {named}) / {either}")
        only = " WHERE SeverityText = 'ERROR'" if case.metric.only_errors else ""
        found = self.engine.run(f"SELECT {', '.join(indexes)} FROM {case.metric.table}{only}")
        return [round(float(each), 3) for each in found.split()]

    def explain(self, random: Random, case: otel.Case) -> tuple[str, list[list[float]]]:
        table = case.metric.table
        span = timedelta(hours=random.choice((1, 6, 24)))
        split = datetime(2025, 3, 4, tzinfo=UTC) + timedelta(days=random.randrange(200))
        self.engine.run(f"CREATE TABLE {table} {otel.TABLES[table]}")
        self.engine.run("", otel.insert(random, case, split - span, span))
        asked: dict[str, object] = {"table": table, "metric": case.metric.expression}
        asked |= {"from": iso(split), "to": iso(split + span)}
        if case.metric.only_errors:
            asked["filters"] = [{"column": "SeverityText", "op": "=", "value": "ERROR"}]
        text = self.call("explain_change", asked)
        drivers = json.loads(text).get("drivers", []) if case.causes else []
        overlaps = [self.overlaps(case, split, driver["where"]) for driver in drivers]
        self.engine.run(f"DROP TABLE {table} SYNC")
        return text, overlaps

    def changes(self) -> None:
        totals: Counter[str] = Counter()
        sizes = []
        seen = incidents_seen.CHANGES + incidents_seen_more.CHANGES
        for family in seen if self.is_seen else incidents_unseen_changes.CHANGES:
            for n in range(CASES_PER_FAMILY):
                random = Random(f"{self.seed} {family.__name__} {n}")
                case = family(random, n)
                text, overlaps = self.explain(random, case)
                reply = json.loads(text)
                sizes.append(len(text.encode()))
                is_error = "period" not in reply and "drivers" not in reply
                totals["errors"] += is_error
                if case.causes:
                    hits = [[index >= JACCARD for index in driver] for driver in overlaps]
                    first = bool(hits) and any(hits[0])
                    listed = bool(hits) and all(map(any, zip(*hits, strict=True)))
                    totals.update(incidents=1, first=int(first), listed=int(listed))
                    is_right = first and listed
                else:
                    is_right = not reply.get("drivers")
                    totals.update(healthy=1, false=int(not is_right))
                if self.misses and (is_error or not is_right):
                    print(f"{family.__name__} {n}: {case.metric}\n  planted: {case.causes}")
                    print(f"  overlaps: {overlaps}\n  reply: {text}", flush=True)
        print(
            f"changes: cause first {ratio(totals, 'first', 'incidents')}, "
            f"listed {ratio(totals, 'listed', 'incidents')}, "
            f"healthy with a driver {ratio(totals, 'false', 'healthy')}, "
            f"{mean(sizes):.0f} bytes, at most {max(sizes)}, {totals['errors']} calls failed",
            flush=True,
        )

    def all_series(self) -> Iterator[tuple[str, Random, series.Series]]:
        shapes = incidents_seen.SHAPES if self.is_seen else incidents_unseen.SHAPES
        for kind in KINDS:
            for n in range(CASES_PER_FAMILY):
                random = Random(f"{self.seed} {self.is_seen} {kind} {n}")
                yield f"{kind} {n}", random, series.faulty(random, shapes, kind, n)
        for shape in shapes:
            for n in range(HEALTHY_PER_SHAPE):
                random = Random(f"{self.seed} {shape.__name__} {n}")
                metric = series.AVERAGE if n % 3 == 2 else series.COUNT
                yield f"{shape.__name__} {n}", random, series.healthy(random, shape, metric)

    def find(self, random: Random, case: series.Series) -> str:
        self.engine.run(series.TABLE)
        self.engine.run(*series.insert(random, case))
        end = case.start + case.shape.buckets * case.shape.step
        asked: dict[str, object] = {"table": "events", "metric": case.metric}
        asked |= {"from": iso(case.start), "to": iso(end), "interval": case.shape.interval}
        text = self.call("find_anomalies", asked)
        self.engine.run("DROP TABLE events SYNC")
        return text

    def anomalies(self) -> None:
        totals: Counter[str] = Counter()
        sizes = []
        for name, random, case in self.all_series():
            text = self.find(random, case)
            reply = json.loads(text)
            sizes.append(len(text.encode()))
            totals["errors"] += "anomalies" not in reply
            if fault := case.fault:
                anomalies = reply.get("anomalies", [])
                found = [each for each in anomalies if begins_with(each, case, fault)]
                kind = any(each["kind"] == fault.kind for each in found)
                segment = any(is_in_segment(each, fault) for each in found)
                totals.update(faults=1, found=int(bool(found)), kind=int(kind))
                totals.update(segment=int(segment), others=len(anomalies) - bool(found))
                is_right = kind and segment
            else:
                is_right = reply.get("anomalies") == []
                totals.update(healthy=1, false=int(not is_right))
            if self.misses and not is_right:
                shape = case.shape
                print(
                    f"{name}: {case.metric}, {shape.rows} rows, {shape.buckets} {shape.interval}s"
                )
                if fault:
                    print(
                        f"  planted at {iso(case.start + fault.buckets[0] * shape.step)}: {fault}"
                    )
                print(f"  reply: {text}", flush=True)
        print(
            f"series: found {ratio(totals, 'found', 'faults')}, "
            f"kind right {ratio(totals, 'kind', 'found')}, "
            f"segment right {ratio(totals, 'segment', 'found')}, "
            f"{totals['others']} other anomalies beside faults, "
            f"healthy with an anomaly {ratio(totals, 'false', 'healthy')}, "
            f"{mean(sizes):.0f} bytes, at most {max(sizes)}, {totals['errors']} calls failed"
        )


def main() -> None:
    given = arguments()
    binary = given.binary.resolve()
    with product.clickhouse(binary) as engine:
        run = Run(binary, engine, given.part == "seen", given.seed, given.misses)
        if given.only != "series":
            run.changes()
        if given.only != "changes":
            run.anomalies()


if __name__ == "__main__":
    main()
