"""SQLite, on a copy in memory of a schema's file."""

import sqlite3
from contextlib import closing

from corpus import Table
from peer import Refused, table
from rows import Row, row
from sources import Schema


class Sqlite:
    name = "SQLite"

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.connection = sqlite3.connect(":memory:", isolation_level=None)
        self.connection.text_factory = lambda data: data.decode(errors="replace")

    def begin(self, preparation: list[str]) -> None:
        with closing(sqlite3.connect(self.schema.rows)) as stored:
            stored.backup(self.connection)
        self.connection.execute("PRAGMA reverse_unordered_selects = 0")
        for sql in preparation:
            try:
                self.ask(sql)
            except Refused:
                continue

    def tables(self) -> list[Table]:
        names = self.ask("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        return [self.table(str(name)) for (name,) in names if name != "sqlite_sequence"]

    def table(self, name: str) -> Table:
        """SQLite does not enforce a declared type, so the values decide."""
        rows = self.connection.execute(f'SELECT * FROM "{name}"').fetchall()
        types = {}
        for n, column, declared, *_ in self.connection.execute(f'PRAGMA table_info("{name}")'):
            values = [cells[n] for cells in rows if cells[n] is not None]
            kinds = set(map(type, values)) or {int if "int" in declared.lower() else str}
            if kinds == {str} and "date" in declared.lower() and all(map(is_time, values)):
                types[column] = "DateTime"
            elif kinds <= {int, float}:
                types[column] = "Float64" if float in kinds else "Int64"
            else:
                types[column] = "String"
        texts = [[None if cell is None else str(cell) for cell in cells] for cells in rows]
        return table(self.schema.database, name, types, texts)

    def ask(self, sql: str) -> list[Row]:
        try:
            return [row(cells) for cells in self.connection.execute(sql)]
        except sqlite3.Error as error:
            raise Refused(error) from error

    def reorder(self, trial: int) -> None:
        self.connection.execute(f"PRAGMA reverse_unordered_selects = {1 - trial % 2}")


def is_time(text: str) -> bool:
    return len(text) == len("1970-01-01 00:00:00") and "1970" < text < "2106"
