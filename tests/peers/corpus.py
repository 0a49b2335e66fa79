"""What is kept of the other engines: their tables, and their answers to other people's queries."""

from dataclasses import dataclass

from rows import Row


@dataclass(frozen=True)
class Table:
    """A table as ClickHouse is given it, with its rows as TabSeparated."""

    database: str
    name: str
    columns: str
    rows: str
    order: tuple[str, ...] = ()
    comment: str = ""


@dataclass(frozen=True)
class Query:
    """The answer is in runs of rows that tie in its order. An unordered answer is one run."""

    id: str
    file: str
    sql: str
    answer: list[list[Row]]


@dataclass(frozen=True)
class Suite:
    """One author's queries on one schema, with the tables as that author left them."""

    engine: str
    database: str
    tables: list[Table]
    queries: list[Query]
    set_aside: list[str]
