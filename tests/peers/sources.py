"""Where the queries and their rows come from. Each repository is checked out as OWNER/NAME."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import statements

# Each repository, the commit that was measured, and its licence if it states one.
REPOSITORIES = {
    "AlisdairO/pgexercises": ("c226557fd3", "BSD-2-Clause; Creative Commons for the exercises"),
    "defog-ai/defog-data": ("856295d8f0", "Apache-2.0"),
    "defog-ai/sql-eval": ("b83332416e", "Apache-2.0"),
    "LeLuven/MachineSpider": ("fec4cdd7c9", "Apache-2.0"),
    "lerocha/chinook-database": ("7f67772503", "MIT"),
    "pthom/northwind_psql": ("cd0ef28d66", "Ms-PL"),
    "Hannahllmm/8-Week-SQL-Challenge": ("97fb661a51", None),
    "iweld/8-Week-SQL-Challenge": ("fefe273150", None),
    "katiehuangx/8-Week-SQL-Challenge": ("1706a1b283", None),
    "muryulia/8-Week-SQL-Challenge": ("6449a011f0", None),
    "ndleah/8-Week-SQL-Challenge": ("dca1b3419f", None),
    "Outis09/8-Week-SQL-Challenge": ("8e357439e8", None),
    "rgkalden/8-week-sql-challenge": ("7a863a9732", None),
    "charlieroth/northwind-sql": ("b87e374c54", None),
    "egiam/northwind-sql-analysis": ("cde0b5f2de", None),
    "Kubra1s1kbozkurt/Northwind-SQL": ("ebd10d0c9e", None),
    "romantitovmephi/Northwind-SQL": ("c5746da25b", None),
    "Subramanya12244/northwind-sql-practice": ("f3d4836351", None),
    "arthurulacerda/chinook-sql-insights": ("80a0308159", None),
    "BenMunson1/chinook-sql-analysis": ("a1d9afa0e9", None),
    "lukas-pb/chinook-sql-analysis": ("19693d2393", None),
    "NgocYTran/chinook-sql-analytics": ("c6ea9a77db", None),
}

# The schemas of Danny Ma's 8 Week SQL Challenge in its order, and a word in their folders' names.
CASES = {
    "dannys_diner": "diner",
    "pizza_runner": "pizza",
    "foodie_fi": "foodie",
    "data_bank": "bank",
    "data_mart": "mart",
    "clique_bait": "clique",
    "balanced_tree": "balanced",
    "fresh_segments": "fresh",
}


@dataclass(frozen=True)
class Statement:
    file: str
    sql: str


@dataclass(frozen=True)
class Schema:
    """`rows` is a script for PostgreSQL or a file of SQLite. `authors` has a list for each."""

    name: str
    rows: Path
    authors: list[list[Statement]]
    database: str = "public"


def half(root: Path, is_held_out: bool) -> Iterator[Schema]:
    """Every second schema of a family is held out, so answers to one question stay together."""
    if missing := [name for name in REPOSITORIES if not (root / name).is_dir()]:
        raise SystemExit(f"Check these out from GitHub into {root}: {', '.join(missing)}")
    for family in (challenge, samples, defog, spider):
        yield from sorted(family(root), key=lambda schema: schema.name)[int(is_held_out) :: 2]


def text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def read(root: Path, files: Iterable[Path]) -> list[Statement]:
    readers = {".sql": statements.split, ".md": statements.in_markdown}
    return [
        Statement(str(file.relative_to(root)), sql)
        for file in sorted(files)
        # The larger files hold rows.
        if file.suffix in readers and file.is_file() and file.stat().st_size < 75_000
        for sql in readers[file.suffix](text(file))
    ]


def checkouts(root: Path, word: str) -> list[Path]:
    return [root / name for name in REPOSITORIES if word in name.lower()]


def challenge(root: Path) -> Iterator[Schema]:
    for name, word in CASES.items():
        authors = [
            read(root, (f for f in repo.rglob("*") if word in str(f.relative_to(repo)).lower()))
            for repo in checkouts(root, "8-week")
        ]
        scripts = (root / "iweld/8-Week-SQL-Challenge").glob("*/*schema*.sql")
        rows = next(file for file in scripts if word in file.parent.name.lower())
        yield Schema(name, rows, authors, name)


def samples(root: Path) -> Iterator[Schema]:
    club = root / "AlisdairO/pgexercises"
    answers = [
        Statement(str(file.relative_to(root)), sql)
        for file in sorted(club.glob("questions/*/*.ex"))
        if file.parent.name != "updates"
        for found in re.findall(r"\|QUERY\|(.*?)\n\|[A-Z]|<sql>(.*?)</sql>", text(file), re.DOTALL)
        for sql in statements.split("".join(found))
    ]
    yield Schema("club", club / "database/clubdata.sql", [answers], "cd")

    def authors(word: str) -> list[list[Statement]]:
        return [read(root, repo.rglob("*")) for repo in checkouts(root, word)]

    yield Schema("northwind", root / "pthom/northwind_psql/northwind.sql", authors("northwind-sql"))
    chinook = root / "lerocha/chinook-database/ChinookDatabase/DataSources/Chinook_Sqlite.sqlite"
    yield Schema("store", chinook, authors("chinook-sql"))


def defog(root: Path) -> Iterator[Schema]:
    found: dict[str, list[Statement]] = {}
    for file in sorted(root.glob("defog-ai/sql-eval/data/*_postgres.csv")):
        for line in csv.DictReader(text(file).splitlines(keepends=True)):
            # A question lists its right answers, with any choice of columns in braces.
            sql = next(statements.split(line["query"]))
            if choice := re.search(r"\{(.+?)\}", sql):
                sql = sql.replace(choice[0], choice[1]).replace("{}", choice[1])
            found.setdefault(line["db_name"], []).append(
                Statement(str(file.relative_to(root)), sql)
            )
    for name, queries in found.items():
        yield Schema(name, root / f"defog-ai/defog-data/defog_data/{name}/{name}.sql", [queries])


def spider(root: Path) -> Iterator[Schema]:
    file = "LeLuven/MachineSpider/train_dev/dev_gold.sql"
    found: dict[str, list[Statement]] = {}
    for line in text(root / file).splitlines():
        sql, name = line.rsplit("\t", 1)
        found.setdefault(name, []).append(Statement(file, next(statements.split(sql))))
    for name, queries in found.items():
        rows = root / f"LeLuven/MachineSpider/database/{name}/{name}.sqlite"
        if rows.exists():
            yield Schema(name, rows, [queries])
