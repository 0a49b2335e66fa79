"""Measures run_query on other people's SQL, against PostgreSQL and SQLite on the same rows.

SOURCES holds a checkout, as OWNER/NAME, of each repository in sources.py. The first run needs
PostgreSQL's programs, and keeps the other engines' answers in that folder. Rules are written from
the tuning half, so only totals are ever printed for the held-out half.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import answers
import product
from corpus import Suite
from report import Outcome, outcome, print_details, print_totals


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, metavar="SOURCES")
    parser.add_argument("binary", type=Path, help="the build of the server to measure")
    parser.add_argument("--held-out", action="store_true", help="measure the held-out half")
    parser.add_argument("--only", metavar="REGEX", help="run the queries whose id matches")
    parser.add_argument(
        "--instead",
        nargs=2,
        action="append",
        default=[],
        metavar=("ID", "SQL"),
        help="run this SQL in place of that query, to try a correction; may be repeated",
    )
    given = parser.parse_args()
    if given.held_out and (given.only or given.instead):
        parser.error("the held-out half is only measured whole")
    return given


def chosen(suite: Suite, only: str | None, instead: list[list[str]]) -> Suite:
    queries = [query for query in suite.queries if re.search(only or "", query.id)]
    if instead:
        queries = [replace(q, sql=sql) for q in queries for name, sql in instead if name == q.id]
    return replace(suite, queries=queries)


def measure(binary: Path, suites: list[Suite]) -> Iterator[Outcome]:
    with product.clickhouse(binary) as engine:
        for suite in suites:
            if suite.queries:
                engine.hold(suite.tables)
                engine.run(f"CREATE DATABASE IF NOT EXISTS `{suite.database}`")
                # A new server remembers nothing of the last author's tables.
                with product.server(binary, engine, suite.database) as server:
                    yield from (outcome(server, suite.engine, query) for query in suite.queries)


def main() -> None:
    given = arguments()
    half = answers.suites(given.sources, given.held_out)
    suites = [chosen(suite, given.only, given.instead) for suite in half]
    if not any(suite.queries for suite in suites):
        raise SystemExit("No query of the tuning half has such an id.")
    outcomes = []
    for each in measure(given.binary.resolve(), suites):
        outcomes.append(each)
        if not given.held_out and (given.instead or each.kind() != "agree" or each.reply.notes):
            print_details(each)
    if not given.instead:
        for engine in sorted({each.engine for each in outcomes}):
            own = [suite for suite in suites if suite.engine == engine]
            print_totals(engine, own, [each for each in outcomes if each.engine == engine])
        print_totals("Both", suites, outcomes)


if __name__ == "__main__":
    main()
