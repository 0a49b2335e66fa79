"""Public databases with questions and gold SQL, or with declared foreign keys."""

import csv
import json
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import spider
from corpus import Table
from peer import Cells, table
from peer_postgres import Postgres, postgres_server
from sources import Schema, text

# Beside those in sources.py: each repository, the commit that was measured, and its licence.
REPOSITORIES = {
    "taoyds/spider": ("b7b5b8c890", "Apache-2.0"),
    "ygan/Spider-Syn": ("0b996a57b7", "MIT"),
    "datadotworld/cwd-benchmark-data": ("0b75eb62ea", "Apache-2.0"),
}
# The questions and SQL of Spider's train_spider.json, without the parse trees.
TRAIN = "ygan/Spider-Syn/Spider-Syn/train_spider.json"
MOST_QUESTIONS = 500
MOST_TUNING_BYTES = 500_000

# Each table's primary key. A column that is named as another table's whole key refers to it.
TPCH_KEYS = {
    "region": ("r_regionkey",),
    "nation": ("n_nationkey",),
    "supplier": ("s_suppkey",),
    "customer": ("c_custkey",),
    "part": ("p_partkey",),
    "partsupp": ("ps_partkey", "ps_suppkey"),
    "orders": ("o_orderkey",),
    "lineitem": ("l_orderkey", "l_linenumber"),
}
INTEGER = r"0|-?[1-9]\d{0,17}"
DAY = r"(19[7-9]|20\d)\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
TYPES = {
    "Int64": re.compile(INTEGER),
    "Float64": re.compile(rf"{INTEGER}|-?\d+\.\d+(e[-+]\d+)?"),
    "Date": re.compile(DAY),
    "DateTime": re.compile(rf"{DAY} \d\d:\d\d:\d\d"),
}
# A column's database, table and name. A pair of them has no direction.
Place = tuple[str, str, str]
Pair = frozenset[Place]


@dataclass(frozen=True)
class Question:
    """`gold` has each table of the gold SQL as `database.table`."""

    text: str
    gold: frozenset[str]


@dataclass
class Dataset:
    """`commented` has the same tables as `tables`, with such comments as the source gives."""

    name: str
    tables: list[Table] = field(default_factory=list)
    commented: list[Table] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    keys: set[Pair] = field(default_factory=set)

    def ask(self, database: str, question: str, sql: str) -> None:
        read = re.findall(r"\b(?:from|join)\s+(\w+)", sql.lower())
        own = [each.name for each in self.tables if each.database == database]
        gold = frozenset(f"{database}.{name}" for name in own if name.lower() in read)
        if not gold:
            raise SystemExit(f"No table of {database} is in: {sql}")
        self.questions.append(Question(question, gold))


def typed(columns: dict[str, str], rows: Sequence[Cells]) -> tuple[dict[str, str], Sequence[Cells]]:
    """The values decide a column's type, if it has any. An empty cell is NULL unless it is text."""
    types = dict(columns)
    for n, column in enumerate(columns):
        if values := {cell for row in rows if (cell := row[n])}:
            fits = (kind for kind, form in TYPES.items() if all(map(form.fullmatch, values)))
            types[column] = next(fits, "String")
    is_text = [kind == "String" for kind in types.values()]
    return types, [[c if is_text[n] else c or None for n, c in enumerate(row)] for row in rows]


def from_csv(database: str, file: Path) -> Table:
    header, *lines = filter(None, csv.reader(text(file).splitlines(keepends=True)))
    # A header may name a column twice.
    at = {column: header.index(column) for column in header}
    rows = [[line[n] or None for n in at.values()] for line in lines]
    return table(database, file.stem, *typed(dict.fromkeys(at, "String"), rows))


def from_spider(root: Path, name: str, databases: Iterable[str], asked: str = "") -> Dataset:
    english = spider.entries(root / spider.EXAMPLES / "tables.json")
    german = spider.entries(root / spider.TRANSLATION / "tables.json")
    found = Dataset(name)
    for entry in (english[database.lower()] for database in databases):
        database = entry["db_id"]
        shapes = spider.shapes(entry)
        names = spider.translations(shapes, spider.shapes(german[database.lower()]))
        for shape in shapes:
            _, key, rows = spider.stored(spider.rows_file(root, database), names[shape.name])
            declared = {c.name: "Int64" if c.is_number else "String" for c in shape.columns}
            types, rows = typed(declared, rows)
            order = tuple(shape.columns[n].name for n in key)
            found.tables.append(replace(table(database, shape.name, types, rows), order=order))
            described = table(database, shape.name, types, rows, [c.comment for c in shape.columns])
            found.commented.append(replace(described, order=order, comment=shape.comment))
        tables = entry["table_names_original"]
        places = [(database, tables[n], column) for n, column in entry["column_names_original"]]
        found.keys |= {frozenset(places[n] for n in key) for key in entry["foreign_keys"]}
    loaded = {each.database for each in found.tables}
    for each in json.loads(text(root / asked)) if asked else []:
        if each["db_id"] in loaded:
            found.ask(each["db_id"], each.get("question") or each["SpiderQuestion"], each["query"])
    return found


def spider_dev(root: Path) -> Dataset:
    file = f"{spider.EXAMPLES}/dev.json"
    databases = sorted({each["db_id"] for each in json.loads(text(root / file))})
    return from_spider(root, "Spider dev", databases, file)


def small_train_databases(root: Path) -> list[str]:
    names = sorted({each["db_id"] for each in json.loads(text(root / TRAIN))})
    files = {name: spider.rows_file(root, name) for name in names}
    return [
        n for n, file in files.items() if file.exists() and file.stat().st_size < MOST_TUNING_BYTES
    ]


def acme(root: Path) -> Dataset:
    folder = root / "datadotworld/cwd-benchmark-data/ACME_Insurance"
    tables = [from_csv("acme", file) for file in sorted(folder.glob("data/*.csv"))]
    found = Dataset("ACME", tables, tables)
    blocks = re.split(r"\n(?=dwt:)", text(folder / "investigation/acme-benchmark.ttl"))

    def value(block: str, name: str) -> str:
        """The first, where a question has several wordings."""
        return str(
            json.loads(re.findall(rf'QandA:{name}\s+("(?:[^"\\]|\\.)*")', block)[0], strict=False)
        )

    sql = {block.split()[0]: block for block in blocks if "dwt:SqlQuery" in block}
    for block in blocks:
        if "QandA:Inquiry" in block:
            gold = next(sql[word] for word in block.split() if word in sql)
            found.ask("acme", value(block, "prompt"), value(gold, "queryText"))
    return found


def chinook(root: Path) -> Dataset:
    file = root / "lerocha/chinook-database/ChinookDatabase/DataSources/Chinook_Sqlite.sqlite"
    found = Dataset("Chinook")
    with closing(sqlite3.connect(file)) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns, key, rows = spider.stored(file, name)
            plain = table("chinook", name, *typed(dict.fromkeys(columns, "String"), rows))
            found.tables.append(replace(plain, order=tuple(columns[n] for n in key)))
            for _, _, other, own, to, *_ in connection.execute(f"PRAGMA foreign_key_list({name})"):
                found.keys.add(frozenset({("chinook", name, own), ("chinook", other, to)}))
    return found


def northwind(root: Path) -> Dataset:
    file = root / "pthom/northwind_psql/northwind.sql"
    with postgres_server() as folder:
        peer = Postgres(folder, Schema("northwind", file, [], "northwind"))
        peer.begin([])
        tables = peer.tables()
    add = r"ALTER TABLE ONLY (\w+)\s+ADD CONSTRAINT \w+"
    primary = re.findall(rf"{add} PRIMARY KEY \((.+?)\)", text(file))
    orders = {name: tuple(key.split(", ")) for name, key in primary}
    foreign = re.findall(rf"{add} FOREIGN KEY \((\w+)\) REFERENCES (\w+)", text(file))
    keys = {
        frozenset({("northwind", name, own), ("northwind", other, orders[other][0])})
        for name, own, other in foreign
    }
    return Dataset("Northwind", [replace(t, order=orders[t.name]) for t in tables], keys=keys)


def tpch(root: Path) -> Dataset:
    found = Dataset("TPC-H")
    for name, order in TPCH_KEYS.items():
        plain = from_csv("tpch", root / f"tpch/{name}.csv")
        found.tables.append(replace(plain, order=order))
        columns = {own.partition("_")[2]: own for own in re.findall(r"`(\w+)`", plain.columns)}
        for other, key in TPCH_KEYS.items():
            ends = [(columns.get(to.partition("_")[2], ""), to) for to in key]
            if other != name and all(own for own, _ in ends):
                found.keys |= {frozenset({("tpch", name, a), ("tpch", other, b)}) for a, b in ends}
    return found


def for_search(root: Path, is_held_out: bool) -> list[list[Dataset]]:
    """Each inner list shares a server."""
    if is_held_out:
        return [[spider_dev(root), acme(root)]]
    names = small_train_databases(root)
    groups = [
        from_spider(root, f"Spider train {n + 1}", names[2 * n :: 6], TRAIN) for n in range(3)
    ]
    for group in groups:
        total = len(group.questions)
        kept = min(total, MOST_QUESTIONS)
        group.questions = [group.questions[n * total // kept] for n in range(kept)]
    return [[group] for group in groups]


def for_joins(root: Path, is_held_out: bool) -> list[list[Dataset]]:
    if is_held_out:
        return [[spider_dev(root), chinook(root), northwind(root), tpch(root)]]
    names = [name for n, name in enumerate(small_train_databases(root)) if n % 5 in (1, 3)]
    return [[from_spider(root, "Spider train", names)]]
