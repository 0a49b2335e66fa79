"""A PostgreSQL of our own, on a socket in a temporary folder."""

import csv
import os
import re
import shutil
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corpus import Table
from peer import Cells, Refused, table
from rows import Row, row
from sources import Schema, text

BOOL, CHAR, DATE, INTERVAL, NUMERIC = 16, 1042, 1082, 1186, 1700
TIMES = {1114, 1184}
ARRAYS = {1005, 1007, 1009, 1015, 1016, 1182, 1231}
PLAIN = {BOOL: "Bool", 20: "Int64", 21: "Int16", 23: "Int32", 700: "Float32", 701: "Float64"}
SECONDS = {"year": 360 * 86400, "mon": 30 * 86400, "day": 86400}
OWN = "relnamespace::regnamespace::text !~ '^(pg_|information_schema)'"
# The lines of a script that make its database and accounts, which we have made our own way.
SET_UP = re.compile(
    r"(?im)^(\\c |\w+ (DATABASE|USER)|CREATE SCHEMA (?!IF)|GRANT|REVOKE|SET client_min_messages).*"
)
# A column's name, type and modifier.
Field = tuple[str, int, int]


def program(name: str) -> str:
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default="")
    if not found:
        raise SystemExit(f"Install PostgreSQL: {name} was not found.")
    return str(found)


@contextmanager
def postgres_server() -> Iterator[Path]:
    """Other people's SQL runs as `reader`, who has no access to files or programs."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name: str, *arguments: str) -> None:
            command = [program(name), *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        # This locale sorts text by its bytes, as ClickHouse does.
        run("initdb", "-Ddata", "-Uadmin", "-Atrust", "--no-sync", "--locale=C.UTF-8")
        options = f"-h '' -k {folder} -F -c timezone=UTC -c jit=off"
        options += " -c client_min_messages=error -c statement_timeout=20s"
        run("pg_ctl", "-Ddata", "-llog", "-o", options, "start")
        try:
            run("createuser", "-h", folder, "-Uadmin", "--createdb", "reader")
            yield Path(folder)
        finally:
            run("pg_ctl", "-Ddata", "-mimmediate", "stop")


class Postgres:
    name = "PostgreSQL"

    def __init__(self, folder: Path, schema: Schema) -> None:
        login = ["-h", str(folder), "-Ureader"]
        subprocess.run([program("createdb"), *login, schema.name], check=True)
        script = text(schema.rows)
        path = f"SET search_path = {schema.database}"
        # PostgreSQL folds names to lower case. ClickHouse gets them as the script spells them.
        names = re.findall(r"(?:^\s*|TABLE )([a-z]+[A-Z]\w*) ", script, re.MULTILINE)
        self.spellings: dict[str, str] = {name.lower(): name for name in names}
        script = f"CREATE SCHEMA IF NOT EXISTS {schema.database}; {path};{SET_UP.sub('', script)}"
        load = [program("psql"), *login, "-Xq", "-vON_ERROR_STOP=1", schema.name]
        subprocess.run(load, input=script, text=True, check=True, stdout=subprocess.DEVNULL)

        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(folder / ".s.PGSQL.5432"))
        self.stream = connection.makefile("rwb")
        self.exchange(b"", f"\0\3\0\0user\0reader\0database\0{schema.name}\0\0")
        self.run(path)
        # Rows cannot be reordered under a foreign key.
        keys = "SELECT conrelid::regclass, quote_ident(conname) FROM pg_constraint"
        for name, key in self.run(f"{keys} WHERE contype = 'f'")[1]:
            self.run(f"ALTER TABLE {name} DROP CONSTRAINT {key}")

    def exchange(self, kind: bytes, message: str) -> tuple[list[Field], list[Cells]]:
        """Speaks the simple query protocol, which unlike psql gives the columns' types."""
        data = message.encode()
        self.stream.write(kind + struct.pack("!i", len(data) + 4) + data)
        self.stream.flush()
        fields: list[Field] = []
        rows: list[Cells] = []
        error = None
        while kind != b"Z":
            kind, length = struct.unpack("!ci", self.stream.read(5))
            body = self.stream.read(length - 4)
            if kind == b"T":
                described = re.findall(rb"([^\0]*)\0(.{18})", body[2:], re.DOTALL)
                fields = [(n.decode(), *struct.unpack("!6xi2xi2x", rest)) for n, rest in described]
            elif kind == b"D":
                rows.append(list(cells_of(body)))
            elif kind == b"E":
                error = body.decode()
        if error:
            raise Refused(error)
        return fields, rows

    def run(self, sql: str) -> tuple[list[Field], list[Cells]]:
        return self.exchange(b"Q", f"{sql}\0")

    def attempt(self, sql: str) -> tuple[list[Field], list[Cells]]:
        try:
            return self.run(sql)
        except Refused:
            self.run("ROLLBACK TO prepared")
            raise

    def begin(self, preparation: list[str]) -> None:
        self.run("ROLLBACK")
        self.run("VACUUM")
        self.run("BEGIN; SAVEPOINT prepared")
        for sql in preparation:
            with suppress(Refused):
                self.attempt(re.sub(r"(?i)\btemp(orary)?\s+(?=table|view)", "", sql))
                self.run("SAVEPOINT prepared")
        self.run("ANALYZE; SAVEPOINT prepared")

    def relations(self, kinds: str) -> list[Cells]:
        names = "oid::regclass, relnamespace::regnamespace, relname"
        return self.run(
            f"SELECT {names} FROM pg_class WHERE relkind::text ~ '[{kinds}]' AND {OWN}"
        )[1]

    def tables(self) -> list[Table]:
        tables = []
        for relation, database, name in self.relations("rvm"):
            with suppress(Refused):
                fields, rows = self.attempt(f"SELECT * FROM {relation}")
                types = {
                    self.spelt(column): declared(kind, modifier, [r[n] or "" for r in rows])
                    for n, (column, kind, modifier) in enumerate(fields)
                }
                stored = [list(map(stored_cell, fields, cells)) for cells in rows]
                tables.append(table(str(database), self.spelt(str(name)), types, stored))
        return tables

    def spelt(self, name: str) -> str:
        return self.spellings.get(name, name)

    def ask(self, sql: str) -> list[Row]:
        fields, rows = self.attempt(sql)
        return [row(map(answer_cell, fields, cells)) for cells in rows]

    def reorder(self, trial: int) -> None:
        self.run(f"SELECT setseed(0.{trial}); SET LOCAL enable_hashagg = {trial % 2}")
        order = "random()" if trial else "row_number() OVER () DESC"
        for name, _, _ in self.relations("r"):
            moved = f"WITH moved AS (DELETE FROM {name} RETURNING *)"
            self.run(f"{moved} INSERT INTO {name} SELECT * FROM moved ORDER BY {order}")
        self.run("SAVEPOINT prepared")


def cells_of(message: bytes) -> Iterator[str | None]:
    at = 2
    while at < len(message):
        (length,) = struct.unpack_from("!i", message, at)
        at += 4 + max(length, 0)
        yield None if length < 0 else message[at - length : at].decode()


def declared(kind: int, modifier: int, values: list[str]) -> str:
    """The type that a team would choose in ClickHouse: the plainest that holds the values."""
    if kind == NUMERIC and modifier >= 0:
        return f"Decimal({(modifier - 4) >> 16}, {(modifier - 4) & 0xFFFF})"
    if kind == NUMERIC:
        scale = max([2, *(len(value.partition(".")[2]) for value in values)])
        return f"Decimal({18 if scale <= 6 else 38}, {scale})"
    if kind == DATE or kind in TIMES:
        is_plain = all("1970" < value < "2106" and "." not in value for value in values if value)
        plain, wide = ("Date", "Date32") if kind == DATE else ("DateTime", "DateTime64(6)")
        return plain if is_plain else wide
    return PLAIN.get(kind, "String")


def stored_cell(field: Field, cell: str | None) -> str | None:
    if cell is not None and field[1] in TIMES:
        return cell.removesuffix("+00")
    return cell.rstrip(" ") if cell is not None and field[1] == CHAR else cell


def answer_cell(field: Field, cell: str | None) -> object:
    """An interval is taken as its seconds, which is how ClickHouse gives a difference of times."""
    if cell is None:
        return None
    if field[1] == BOOL:
        return cell == "t"
    if field[1] in ARRAYS:
        return [None if item == "NULL" else item for item in next(csv.reader([cell[1:-1]]))]
    if field[1] == INTERVAL:
        days = sum(
            int(n) * SECONDS[unit] for n, unit in re.findall(r"(-?\d+) (year|mon|day)", cell)
        )
        clock = re.search(r"(-?)(\d+):(\d+):([\d.]+)", cell)
        seconds = int(clock[2]) * 3600 + int(clock[3]) * 60 + float(clock[4]) if clock else 0
        return days - seconds if clock and clock[1] else days + seconds
    return stored_cell(field, cell)
