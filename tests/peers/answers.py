"""Asks the other engines, and sets aside the queries that have no one right answer."""

import fcntl
import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import statements
from corpus import Query, Suite, Table
from peer import Peer, Refused
from peer_postgres import Postgres, postgres_server
from peer_sqlite import Sqlite
from rows import Row, is_answer, is_same_set, tied_runs
from sources import Schema, Statement, half

ROW_CAP = 1000
TRIALS = 3
UNDETERMINED = "not determined"


class SetAside(Exception):
    """Holds the reason why a query is not measured."""


def suites(root: Path, is_held_out: bool) -> Iterator[Suite]:
    """The answers are kept beside the checkouts, in a file for each schema."""
    (root / "answers").mkdir(exist_ok=True)
    with (root / "answers/lock").open("w") as lock, ExitStack() as running:
        fcntl.flock(lock, fcntl.LOCK_EX)
        postgres = cache(lambda: running.enter_context(postgres_server()))
        for schema in half(root, is_held_out):
            file = root / f"answers/{schema.name}.pickle"
            if not file.exists():
                print(f"Asking about {schema.name}", file=sys.stderr)
                is_sqlite = schema.rows.suffix == ".sqlite"
                peer = Sqlite(schema) if is_sqlite else Postgres(postgres(), schema)
                file.write_bytes(pickle.dumps(list(ask_all(peer, schema))))
            yield from pickle.loads(file.read_bytes())


def ask_all(peer: Peer, schema: Schema) -> Iterator[Suite]:
    # Authors share most tables, and one object is stored once.
    known: dict[Table, Table] = {}
    seen: set[str] = set()
    for author in schema.authors:
        if selects := dict(unseen(schema, author, seen)):
            peer.begin([each.sql for each in author if statements.prepares_tables(each.sql)])
            tables = [known.setdefault(table, table) for table in peer.tables()]
            yield Suite(peer.name, schema.database, tables, *ask(peer, selects))


def unseen(
    schema: Schema, author: list[Statement], seen: set[str]
) -> Iterator[tuple[str, Statement]]:
    for statement in author:
        digest = hashlib.sha256("".join(statement.sql.lower().split()).encode()).hexdigest()
        if statements.is_select(statement.sql) and digest not in seen:
            seen.add(digest)
            yield f"{schema.name}-{digest[:6]}", statement


def ask(peer: Peer, selects: dict[str, Statement]) -> tuple[list[Query], list[str]]:
    queries = []
    set_aside = []
    for name, select in selects.items():
        try:
            queries.append(Query(name, select.file, select.sql, answer(peer, select.sql)))
        except SetAside as reason:
            set_aside.append(str(reason))
    for trial in range(TRIALS if queries else 0):
        peer.reorder(trial)
        steady = [query for query in queries if is_steady(peer, query)]
        set_aside += [UNDETERMINED] * (len(queries) - len(steady))
        queries = steady
    return queries, set_aside


def answer(peer: Peer, sql: str) -> list[list[Row]]:
    try:
        rows = peer.ask(sql)
    except Refused:
        raise SetAside("refused by the other engine") from None
    if statements.reads_clock(sql):
        raise SetAside("reads the clock")
    if len(rows) > ROW_CAP:
        raise SetAside("over the row cap")
    if not rows:
        return []
    try:
        rising, falling = (
            peer.ask(statements.with_ties_broken(sql, len(rows[0]), direction))
            for direction in ("ASC NULLS FIRST", "DESC NULLS LAST")
        )
    except Refused:
        # Some types have no order.
        return [rows]
    if not (is_same_set(rows, rising) and is_same_set(rows, falling)):
        raise SetAside(UNDETERMINED)
    return tied_runs(rising, falling) if statements.is_ordered(sql) else [rows]


def is_steady(peer: Peer, query: Query) -> bool:
    # A SELECT DISTINCT cannot be ordered at random, so it is asked as it was written.
    for sql in (statements.with_inner_ties_shuffled(query.sql), query.sql):
        with suppress(Refused):
            return is_answer(query.answer, peer.ask(sql))
    return False
