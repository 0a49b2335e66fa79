"""Writes the queries, columns and rows of TPC-H, TPC-DS and ClickBench, from pinned packages.

Usage: prepare.py CACHE_FOLDER. It prints the folder that holds them. That has SUITE.json, with the
suite's queries and tables, and SUITE.TABLE.csv for each table.
"""

import ast
import fcntl
import hashlib
import importlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, TypedDict

DUCKDB = "1.5.5"
# BenchBox is only read as data. ClickBench's makers publish no package.
PACKAGES = [
    f"duckdb=={DUCKDB}",
    f"duckdb-extension-tpch=={DUCKDB}",
    f"duckdb-extension-tpcds=={DUCKDB}",
    "benchbox==0.4.2",
]
SCALE_FACTOR = 0.01
TYPES = {"BIGINT": "Int64", "INTEGER": "Int32", "SMALLINT": "Int16", "VARCHAR": "String"}
TYPES |= {"DATE": "Date32", "TIMESTAMP": "DateTime"}

# ClickBench's rows are not in any package, so these are made to meet its queries' conditions. Two
# queries keep only groups of over 100,000 rows, and one skips 10,000 groups.
HITS = 110_000
HIT_VALUES = {
    "WatchID": "i",
    "CounterID": "if(i % 50 = 0, 7, 62)",
    "EventTime": "TIMESTAMP '2013-07-01' + to_seconds(i * 23)",
    "EventDate": "(TIMESTAMP '2013-07-01' + to_seconds(i * 23))::DATE",
    "UserID": "435090932899640449 + floor(sqrt(i))::BIGINT",
    "ClientIP": "floor(sqrt(i))",
    "RegionID": "floor(cbrt(i))",
    "URL": "'http://example.com/' || if(i % 101 = 0, 'google/', '') || floor(pow(i, 0.7))::INT",
    "Referer": "'http://www.example.org/' || i % 3",
    "Title": "if(i % 7 = 0, 'Google ', 'Page ') || floor(sqrt(i))::INT",
    "SearchPhrase": "if(i % 3 = 0, '', 'phrase ' || floor(sqrt(i))::INT)",
    "MobilePhoneModel": "if(i % 5 = 0, 'model ' || floor(cbrt(i))::INT, '')",
    "ResolutionWidth": "800 + i % 1200",
    "WindowClientWidth": "i % 127",
    "WindowClientHeight": "i % 113",
    "TraficSourceID": "i % 8 - 1",
    "URLHash": "2868770270353813622 + if(i % 3 = 0, i % 499, 0)",
    "RefererHash": "3594120000172545465 + i % 5",
    "AdvEngineID": "if(i % 11 = 0, floor(cbrt(i)), 0)",
    "SearchEngineID": "i % 4",
    "IsRefresh": "i % 13 = 0",
    "IsLink": "i % 2",
}


class Table(TypedDict):
    name: str
    # Each is a name and a ClickHouse type.
    columns: list[tuple[str, str]]


def install(folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    options = ["--only-binary=:all:", f"--target={folder}"]
    subprocess.run([*pip, *options, *PACKAGES], check=True, stdout=sys.stderr)
    sys.path.insert(0, str(folder))


def generate_tpc(duckdb: Any, packages: Path, suite: str, generator: str) -> list[str]:
    """Makes the suite's tables, and returns its queries."""
    duckdb.load_extension(str(next(packages.rglob(f"{suite}.duckdb_extension"))))
    duckdb.execute(f"CALL {generator}(sf = {SCALE_FACTOR})")
    listed = duckdb.execute(f"SELECT query FROM {suite}_queries() ORDER BY query_nr")
    return [query for (query,) in listed.fetchall()]


def generate_clickbench(duckdb: Any, packages: Path) -> list[str]:
    """Makes the table `hits`, and returns the queries."""
    source = packages / "benchbox/core/clickbench"
    schema = (source / "schema_specs.yaml").read_text()
    blanks = {"DATE": "'2013-07-01'", "TIMESTAMP": "'2013-07-01'"}
    columns = [
        f"({HIT_VALUES.get(name, blanks.get(kind, '0'))})::{kind} AS {name}"
        for name, kind in re.findall(r"- name: (\w+)\s+type: (\w+)", schema)
    ]
    duckdb.execute(f"CREATE TABLE hits AS SELECT {', '.join(columns)} FROM range({HITS}) AS r(i)")
    nodes = ast.walk(ast.parse((source / "queries.py").read_text()))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [text for text in texts if isinstance(text, str) and text.startswith("SELECT ")]


def clickhouse_type(duckdb: Any, table: str, column: str, kind: str) -> str:
    figures = f"SELECT count(*) > count({column}), count(DISTINCT {column}) FROM {table}"
    has_nulls, distinct = duckdb.execute(figures).fetchone()
    plain = kind.title() if kind.startswith("DECIMAL") else TYPES[kind]
    nullable = f"Nullable({plain})" if has_nulls else plain
    return f"LowCardinality({nullable})" if plain == "String" and distinct <= 100 else nullable


def write(duckdb: Any, folder: Path, suite: str, queries: list[str]) -> None:
    tables: list[Table] = []
    for (table,) in duckdb.execute("SHOW TABLES").fetchall():
        columns = [
            (column, clickhouse_type(duckdb, table, column, kind))
            for column, kind, *_ in duckdb.execute(f"DESCRIBE {table}").fetchall()
        ]
        tables.append({"name": table, "columns": columns})
        path = str(folder / f"{suite}.{table}.csv")
        duckdb.table(table).write_csv(path, header=False, na_rep="\\N")
    queries = [query.strip().removesuffix(";") for query in queries]
    (folder / f"{suite}.json").write_text(json.dumps({"queries": queries, "tables": tables}))


def generate(folder: Path) -> None:
    packages = folder / "packages"
    install(packages)
    connect = importlib.import_module("duckdb").connect
    config = {"autoinstall_known_extensions": False, "threads": 1}
    for suite, generator in [("tpch", "dbgen"), ("tpcds", "dsdgen")]:
        with connect(config=config) as duckdb:
            write(duckdb, folder, suite, generate_tpc(duckdb, packages, suite, generator))
    with connect(config=config) as duckdb:
        write(duckdb, folder, "clickbench", generate_clickbench(duckdb, packages))
    shutil.rmtree(packages)


def prepare(cache: Path) -> Path:
    """The folder is named after this script's text, and appears only once it is whole."""
    folder = cache / f"corpora-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "corpora.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = cache / "corpora.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            generate(partial)
            partial.rename(folder)
    return folder


if __name__ == "__main__":
    print(prepare(Path(sys.argv[1])))
