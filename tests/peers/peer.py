"""What is asked of another engine, and how its tables are declared in ClickHouse."""

from collections.abc import Sequence
from typing import Protocol

from corpus import Table
from rows import Row

ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
Cells = Sequence[str | None]


class Refused(Exception):
    """The engine could not run a statement."""


class Peer(Protocol):
    name: str

    def begin(self, preparation: list[str]) -> None:
        """Returns to the schema's own rows, and runs those of the statements that it can."""

    def tables(self) -> list[Table]: ...

    def ask(self, sql: str) -> list[Row]: ...

    def reorder(self, trial: int) -> None:
        """Changes the order in which rows are read, and nothing else."""


def literal(text: str) -> str:
    return "'" + text.translate(ESCAPES).replace("'", "\\'") + "'"


def table(
    database: str,
    name: str,
    types: dict[str, str],
    rows: Sequence[Cells],
    comments: Sequence[str] = (),
) -> Table:
    """A column is Nullable only if it holds a NULL."""
    columns = [
        f"`{column}` " + (f"Nullable({kind})" if any(row[n] is None for row in rows) else kind)
        for n, (column, kind) in enumerate(types.items())
    ]
    for n, comment in enumerate(comments):
        columns[n] += f" COMMENT {literal(comment)}"
    lines = [
        "\t".join("\\N" if cell is None else cell.translate(ESCAPES) for cell in row) + "\n"
        for row in rows
    ]
    return Table(database, name, ", ".join(columns), "".join(lines))
