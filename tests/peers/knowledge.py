"""Measures search_schema on public questions, and learnt joins on public foreign keys.

SOURCES holds a checkout, as OWNER/NAME, of each repository in labelled.py, and of MachineSpider,
Chinook and Northwind as in sources.py. The held-out joins also need PostgreSQL's programs, and
`tpchgen-cli csv -s 0.01 --output-dir SOURCES/tpch`. Only totals are printed for the held-out part.
"""

import argparse
import json
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any

import labelled
import product
from corpus import Table
from labelled import Dataset, Pair
from product import Server

VARIANTS = {
    "search": ("bare", "comments", "rows", "comments-rows"),
    "joins": ("sorted", "unsorted"),
}
LEARNING_SECONDS = 180


@dataclass(frozen=True)
class Searched:
    is_complete: bool
    tables: int
    size: int


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, metavar="SOURCES")
    parser.add_argument("binary", type=Path, help="the build of the server to measure")
    parser.add_argument("--part", choices=("tune", "held-out"), required=True)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*VARIANTS, *VARIANTS["search"], *VARIANTS["joins"]],
        default=list(VARIANTS),
        help="the measures or their variants to run; `sorted` tables are in primary key order",
    )
    parser.add_argument("--groups", type=int, help="search only this many of the tuning groups")
    parser.add_argument("--misses", action="store_true", help="print what was missed or false")
    engines = parser.add_mutually_exclusive_group()
    engines.add_argument(
        "--keep",
        type=Path,
        metavar="FILE",
        help="only load the engines, write their ports to FILE, and hold them until stopped",
    )
    engines.add_argument("--reuse", type=Path, metavar="FILE", help="use the engines of --keep")
    given = parser.parse_args()
    if given.part == "held-out" and given.misses:
        parser.error("only totals are printed for the held-out part")
    return given


def tables_of(datasets: list[Dataset], variant: str) -> Iterator[Table]:
    for dataset in datasets:
        for table in dataset.commented if "comments" in variant else dataset.tables:
            rows = "" if variant in ("bare", "comments") else table.rows
            yield replace(table, rows=rows, order=() if variant == "unsorted" else table.order)


def settled(server: Server, note: str, deadline: float, tool: str, **arguments: str) -> Any:
    """Repeats a call while its answer has the note that the server is still learning."""
    while note in (answer := server.call(tool, **arguments)):
        if time.monotonic() > deadline:
            print(f"Measured while still learning: {tool} {arguments}")
            break
        time.sleep(0.2)
    return json.loads(answer)


def search(server: Server, dataset: Dataset, misses: bool) -> Iterator[Searched]:
    deadline = time.monotonic() + LEARNING_SECONDS
    first = dataset.questions[0].text
    settled(server, "not been read yet", deadline, "search_schema", query=first)
    for question in dataset.questions:
        text = server.call("search_schema", query=question.text)
        answer = json.loads(text)
        if "matches" not in answer:
            print(f"search_schema failed: {text}")
        matches = answer.get("matches", [])
        found = dict.fromkeys(f"{m['database']}.{m['table']}" for m in matches if "table" in m)
        missed = question.gold.difference(found)
        if missed and misses:
            gold = (name + "*" * (name in missed) for name in sorted(question.gold))
            print(f"{question.text}\n  gold: {' '.join(gold)}\n  returned: {' '.join(found)}")
        yield Searched(not missed, len(found), len(text.encode()))


def search_totals(results: list[Searched]) -> str:
    sizes = [each.size for each in results]
    return (
        f"{mean(each.is_complete for each in results):.1%} of {len(results)} questions, "
        f"{mean(each.tables for each in results):.1f} tables, "
        f"{mean(sizes):.0f} bytes, at most {max(sizes)}"
    )


def joins(server: Server, dataset: Dataset) -> dict[Pair, str]:
    """A join on several columns gives a pair for each, as Spider lists its foreign keys."""
    deadline = time.monotonic() + LEARNING_SECONDS
    found = {}
    for table in dataset.tables:
        names = {"database": table.database, "table": table.name}
        answer = settled(server, "not been measured yet", deadline, "describe_table", **names)
        if "columns" not in answer:
            print(f"describe_table failed: {answer}")
        for join in answer.get("joins", []):
            database, _, other = join["table"].replace("`", "").rpartition(".")
            for own, to in join["on"].items():
                ends = {(table.database, table.name, own), (database or table.database, other, to)}
                found[frozenset(ends)] = f"{table.name} is {join['kind']}, {join.get('matched')}"
    return found


def score_joins(server: Server, dataset: Dataset, misses: bool) -> tuple[int, ...]:
    found = joins(server, dataset)
    empty = {(table.database, table.name) for table in dataset.tables if not table.rows}
    wanted = {key for key in dataset.keys if not any(place[:2] in empty for place in key)}
    if misses:
        for label, pairs in (("false", set(found) - dataset.keys), ("missed", wanted - set(found))):
            for pair in sorted(pairs, key=sorted):
                ends = " = ".join(".".join(place) for place in sorted(pair))
                print(f"{label}: {ends}" + (f" ({found[pair]})" if pair in found else ""))
    right, recalled = dataset.keys.intersection(found), wanted.intersection(found)
    return len(right), len(found), len(recalled), len(wanted), len(dataset.keys - wanted)


def join_totals(scores: list[tuple[int, ...]]) -> str:
    right, found, recalled, wanted, left_out = map(sum, zip(*scores, strict=True))
    return (
        f"precision {right / max(found, 1):.1%} ({right}/{found}), "
        f"recall {recalled / max(wanted, 1):.1%} ({recalled}/{wanted}), "
        f"{left_out} keys of empty tables left out"
    )


class Run:
    def __init__(self, given: argparse.Namespace, kept: ExitStack) -> None:
        self.given, self.kept = given, kept
        self.binary: Path = given.binary.resolve()
        self.ports: dict[str, int] = json.loads(given.reuse.read_text()) if given.reuse else {}

    def served(self, groups: list[list[Dataset]], variant: str) -> Iterator[tuple[Server, Dataset]]:
        """Each group has an engine to itself. Under --keep it is loaded, and nothing is served."""
        for n, group in enumerate(groups):
            name = f"{self.given.part} {variant} {n + 1}"
            with ExitStack() as running:
                if name in self.ports:
                    engine = product.ClickHouse(self.ports[name])
                else:
                    owner = self.kept if self.given.keep else running
                    engine = owner.enter_context(product.clickhouse(self.binary))
                    engine.hold(list(tables_of(group, variant)))
                    self.ports[name] = engine.port
                if not self.given.keep:
                    server = running.enter_context(product.server(self.binary, engine, "default"))
                    yield from ((server, dataset) for dataset in group)

    def measure(self, measure: str, variants: list[str]) -> None:
        given = self.given
        read = labelled.for_search if measure == "search" else labelled.for_joins
        groups = read(given.sources, given.part == "held-out")[: given.groups]
        for variant in variants:
            results: dict[str, list[Searched]] = {}
            scores: dict[str, list[tuple[int, ...]]] = {}
            for server, dataset in self.served(groups, variant):
                if measure == "search":
                    results[dataset.name] = list(search(server, dataset, given.misses))
                else:
                    scores[dataset.name] = [score_joins(server, dataset, given.misses)]
            totals = {name: search_totals(each) for name, each in results.items()}
            totals |= {name: join_totals(each) for name, each in scores.items()}
            if len(results) > 1:
                totals["together"] = search_totals([r for each in results.values() for r in each])
            if len(scores) > 1:
                totals["together"] = join_totals([s for each in scores.values() for s in each])
            for name, line in totals.items():
                print(f"{measure}, {variant}, {name}: {line}", flush=True)


def main() -> None:
    given = arguments()
    with ExitStack() as kept:
        run = Run(given, kept)
        for measure, variants in VARIANTS.items():
            if chosen := [each for each in variants if {measure, each} & set(given.only)]:
                run.measure(measure, chosen)
        if given.keep:
            given.keep.write_text(json.dumps(run.ports))
            print("Loaded.", flush=True)
            stops = {signal.SIGINT, signal.SIGTERM}
            signal.pthread_sigmask(signal.SIG_BLOCK, stops)
            signal.sigwait(stops)
            given.keep.unlink()


if __name__ == "__main__":
    main()
