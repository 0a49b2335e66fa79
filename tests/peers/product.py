"""The server under test, on stdio, and the ClickHouse that it embeds."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from corpus import Table
from peer import literal
from rows import Row, row

CONFIG = """<clickhouse>
    <listen_host>127.0.0.1</listen_host><http_port>0</http_port><timezone>UTC</timezone>
</clickhouse>"""


class ClickHouse:
    def __init__(self, port: int) -> None:
        self.port = port
        self.loaded: set[Table] = set()

    def run(self, sql: str, data: str = "") -> str:
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("POST", "/?" + urlencode({"query": sql}), data.encode())
        response = connection.getresponse()
        body = response.read().decode(errors="replace")
        connection.close()
        if response.status != 200:
            raise SystemExit(f"{sql}: {body}")
        return body

    def hold(self, tables: list[Table]) -> None:
        """Leaves exactly these tables, and loads only those that are not there yet."""
        for table in self.loaded - set(tables):
            self.run(f"DROP TABLE `{table.database}`.`{table.name}` SYNC")
        for table in set(tables) - self.loaded:
            name = f"`{table.database}`.`{table.name}`"
            self.run(f"CREATE DATABASE IF NOT EXISTS `{table.database}`")
            order = ", ".join(f"`{column}`" for column in table.order)
            create = f"CREATE TABLE {name} ({table.columns}) ENGINE = MergeTree ORDER BY ({order})"
            create += " SETTINGS allow_nullable_key = 1" if order else ""
            create += f" COMMENT {literal(table.comment)}" if table.comment else ""
            self.run(create)
            if table.rows:
                self.run(f"INSERT INTO {name} FORMAT TabSeparated", table.rows)
        self.loaded = set(tables)


@contextmanager
def clickhouse(binary: Path) -> Iterator[ClickHouse]:
    """The engine ends when its stdin does, and removes its folder."""
    folder = Path(tempfile.mkdtemp())
    (folder / "config.xml").write_text(CONFIG)
    (folder / "start.sql").touch()
    port = folder / "port"
    with subprocess.Popen([binary, "engine", folder], stdin=subprocess.PIPE) as engine:
        while not (port.exists() and port.read_text().endswith("\n")):
            if engine.poll() is not None:
                raise SystemExit(f"ClickHouse did not start: {(folder / 'error').read_text()}")
            time.sleep(0.05)
        yield ClickHouse(int(port.read_text()))


@dataclass(frozen=True)
class Reply:
    """`rows` is None after an error, and `notes` then holds its message and its hint."""

    rows: list[Row] | None
    notes: list[str]
    fix_sql: str | None
    fix_rows: list[Row] | None
    is_unchecked: bool


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.requests, self.replies = process.stdin, process.stdout
        client = {"name": "peers", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.send(id=0, method="initialize", params=hello)
        self.replies.readline()
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.requests, flush=True)

    def call(self, tool: str, **arguments: object) -> str:
        self.send(id=1, method="tools/call", params={"name": tool, "arguments": arguments})
        return str(json.loads(self.replies.readline())["result"]["content"][0]["text"])

    def run_query(self, sql: str) -> Reply:
        result = json.loads(self.call("run_query", query=sql))
        fix = result.get("fix", {})
        rows, fix_rows = (
            list(map(row, of["rows"])) if "rows" in of else None for of in (result, fix)
        )
        notes = result.get("notes", []) + [result[k] for k in ("message", "hint") if k in result]
        return Reply(rows, notes, fix.get("sql"), fix_rows, result.get("unchecked", False))


@contextmanager
def server(binary: Path, engine: ClickHouse, database: str) -> Iterator[Server]:
    """The settings are the defaults, but for a byte cap that lets every answer through whole."""
    settings = {
        "CLICKHOUSE_URL": f"http://127.0.0.1:{engine.port}",
        "CLICKHOUSE_DATABASE": database,
        "CLICKHOUSE_MCP_MAX_RESULT_BYTES": "1000000",
        "LOG_LEVEL": "error",
    }
    command = [str(binary), "--env-file", os.devnull]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=settings, stdin=pipe, stdout=pipe, encoding="utf-8"
    ) as child:
        yield Server(child)
