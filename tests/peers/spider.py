"""Spider's databases under their English names, with the rows of its German translation.

MachineSpider translates the names of tables and columns and reorders the tables. It keeps the
values and the order of the columns, so each table's rows are found by the table's shape.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from peer import Cells
from sources import text

EXAMPLES = "taoyds/spider/evaluation_examples/examples"
TRANSLATION = "LeLuven/MachineSpider"
# A foreign key's direction, and the other end's table width and column position.
Link = tuple[bool, int, int]


@dataclass(frozen=True)
class Column:
    name: str
    comment: str
    is_number: bool
    links: list[Link]


@dataclass(frozen=True)
class Shape:
    name: str
    comment: str
    columns: list[Column]


def entries(file: Path) -> dict[str, Any]:
    """The databases of a tables.json, by their names in lower case."""
    return {entry["db_id"].lower(): entry for entry in json.loads(text(file))}


def rows_file(root: Path, database: str) -> Path:
    return root / TRANSLATION / f"database/{database.lower()}/{database.lower()}.sqlite"


def shapes(entry: Any) -> list[Shape]:
    owners = [owner for owner, _ in entry["column_names_original"]]
    links: list[list[Link]] = [[] for _ in owners]
    for source, target in {tuple(key) for key in entry["foreign_keys"]}:
        for own, other in ((source, target), (target, source)):
            width, first = owners.count(owners[other]), owners.index(owners[other])
            links[own].append((own == source, width, other - first))
    found = [
        Shape(name, comment, [])
        for name, comment in zip(entry["table_names_original"], entry["table_names"], strict=True)
    ]
    numbers = ("int", "num", "real", "dec", "float", "double")
    for n, (owner, name) in enumerate(entry["column_names_original"]):
        if owner >= 0:
            is_number = any(word in entry["column_types"][n] for word in numbers)
            column = Column(name, entry["column_names"][n][1], is_number, sorted(links[n]))
            found[owner].columns.append(column)
    return [shape for shape in found if shape.name != "sqlite_sequence"]


def likeness(english: Shape, german: Shape) -> float:
    def spelling(one: str, other: str) -> float:
        return SequenceMatcher(None, one.lower(), other.lower()).ratio()

    return spelling(english.name, german.name) + sum(
        2 * (one.links == other.links)
        + (one.is_number == other.is_number)
        + spelling(one.name, other.name)
        for one, other in zip(english.columns, german.columns, strict=True)
    )


def translations(english: list[Shape], german: list[Shape]) -> dict[str, str]:
    """Pairs tables of the same width, the most alike first."""
    pairs = [(e, g) for e in english for g in german if len(e.columns) == len(g.columns)]
    names: dict[str, str] = {}
    for one, other in sorted(pairs, key=lambda pair: -likeness(*pair)):
        if one.name not in names and other.name not in names.values():
            names[one.name] = other.name
    return names


def stored(file: Path, table: str) -> tuple[list[str], list[int], Sequence[Cells]]:
    """A SQLite table's columns, the positions of its primary key, and its rows."""
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        columns = connection.execute(f'PRAGMA table_info("{table}")').fetchall()
        rows = connection.execute(f'SELECT * FROM "{table}"').fetchall()
    key = [n for _, n in sorted((column[5], column[0]) for column in columns if column[5])]
    cells = [[None if cell is None else str(cell) for cell in row] for row in rows]
    return [column[1] for column in columns], key, cells
