"""Tries the Windows build under Wine, with the official MCP client and a real ClickHouse.

    smoke.py CLICKHOUSE_URL wine PATH/clickhouse-mcp-server.exe

The URL's default user must be able to make a database. The test drops it at the end.
"""

import asyncio
import base64
import csv
import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ImageContent, TextContent

Json = dict[str, Any]
# Ends a test that would hang. Wine is slow to start.
PATIENCE = 90
PEOPLE_CSV = [["id", "name"], ["1", "Zoë"], ["2", "收成"]]
RESTRICTED = {"allowedTables": ["people"], "allowedColumns": {"people": ["id", "name"]}}
EXPORT_SQL = "SELECT id, name FROM people ORDER BY id"


def passed(what: str) -> None:
    print(f"ok    {what}", flush=True)


def eventually(what: str, done: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not done():
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.05)


def windows_path(path: Path) -> str:
    """Wine shows the root folder as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def save(path: Path, text: str) -> None:
    """As Notepad can: with a byte-order mark and CRLF."""
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")


def json_lines(path: Path) -> list[Json]:
    lines = path.read_text(encoding="utf-8").split("\n")[:-1]
    return [json.loads(line) for line in lines if line.startswith("{")]


def csv_rows(file: bytes) -> list[list[str]]:
    return list(csv.reader(file.decode("utf-8-sig").splitlines()))


def tool(name: str) -> str:
    return f"[tools.{name}]\ndescription = 'A count.'\nsql = 'SELECT count() FROM people'\n"


@dataclass
class Setup:
    """The server's files, and how to start it on them."""

    command: list[str]
    folder: Path

    def write(self, url: str, database: str) -> None:
        paths = {
            "MCP_AUTH_SCOPES_FILE": "scopes.json",
            "CLICKHOUSE_MCP_CONFIG": "tools.toml",
            "CLICKHOUSE_MCP_AUDIT_LOG": "audit.jsonl",
            "CLICKHOUSE_MCP_EXPORT_DIR": "new exports",
        }
        lines = [f'{name}="{windows_path(self.folder / file)}"' for name, file in paths.items()]
        lines += [f"CLICKHOUSE_URL={url}", f"CLICKHOUSE_DATABASE={database}"]
        save(self.folder / "server.env", "\n".join(lines))
        save(self.folder / "tools.toml", tool("headcount"))
        self.write_scopes("restricted-key")

    def write_scopes(self, restricted_key: str) -> None:
        scopes = {"open-key": {"name": "open", "maxExportRows": 100}, restricted_key: RESTRICTED}
        save(self.folder / "scopes.json", json.dumps(scopes, indent=2))

    def write_certificate(self) -> ssl.SSLContext:
        """Makes a new one, and returns what trusts only it."""
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
        request += " -subj /CN=smoke -addext subjectAltName=IP:127.0.0.1"
        request += " -addext basicConstraints=critical,CA:FALSE"
        subprocess.run(request.split(), cwd=self.folder, check=True, capture_output=True)
        return ssl.create_default_context(cafile=self.folder / "cert.pem")

    def arguments(self, *more: str) -> list[str]:
        return [*self.command, "--env-file", windows_path(self.folder / "server.env"), *more]

    def run(self, *more: str) -> tuple[int, str]:
        # Wine's own server would keep a pipe open after the program has ended.
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
            done = subprocess.run(
                self.arguments(*more),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=PATIENCE,
                check=False,
            )
            output.seek(0)
            return done.returncode, output.read()


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log: Path

    def logs(self, event: str) -> list[Json]:
        return [line for line in json_lines(self.log) if line.get("event") == event]

    def wait_for(self, event: str) -> Json:
        eventually(event, lambda: self.logs(event) or self.process.poll() is not None)
        assert self.logs(event), self.log.read_text(encoding="utf-8")
        return self.logs(event)[0]

    def address(self) -> str:
        return str(self.wait_for("listening")["address"])


@contextmanager
def serving(setup: Setup, variables: dict[str, str]) -> Iterator[Server]:
    log = setup.folder / "server.log"
    with log.open("wb") as stderr:
        process = subprocess.Popen(
            setup.arguments("--http", "0"),
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stderr=stderr,
        )
    try:
        yield Server(process, log)
    finally:
        process.kill()
        process.wait()


@asynccontextmanager
async def over_stdio(setup: Setup, key: str) -> AsyncIterator[ClientSession]:
    command, *arguments = setup.arguments()
    # Windows ignores the case of a variable's name.
    variables = os.environ | {"Mcp_Api_Key": key, "LOG_LEVEL": "error"}
    parameters = StdioServerParameters(command=command, args=arguments, env=variables)
    async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield session


def web(key: str, trust: ssl.SSLContext | bool = True) -> httpx2.AsyncClient:
    headers = {"Authorization": f"Bearer {key}"}
    return httpx2.AsyncClient(headers=headers, verify=trust, timeout=PATIENCE, trust_env=False)


@asynccontextmanager
async def over_http(url: str, client: httpx2.AsyncClient) -> AsyncIterator[ClientSession]:
    async with (
        client,
        streamable_http_client(url, http_client=client, terminate_on_close=False) as streams,
        ClientSession(*streams) as session,
    ):
        await session.initialize()
        yield session


async def call(session: ClientSession, name: str, **arguments: object) -> Json:
    text = (await session.call_tool(name, arguments)).content[0]
    assert isinstance(text, TextContent)
    answer: Json = json.loads(text.text)
    return answer


async def expect_rows(session: ClientSession, sql: str, rows: object) -> None:
    answer = await call(session, "run_query", query=sql)
    assert answer.get("rows") == rows, answer


async def expect_error(session: ClientSession, sql: str, kind: str) -> None:
    answer = await call(session, "run_query", query=sql)
    assert answer.get("error") == kind, answer


async def try_open_key(session: ClientSession) -> Json:
    """Returns an export."""
    await expect_rows(session, "SELECT name, salary\r\nFROM people WHERE id = 2", [["收成", 20]])
    await expect_error(session, "DROP TABLE people", "not_read_only")
    assert (await call(session, "headcount"))["rows"] == [[2]]
    chart = {"query": "SELECT name, salary FROM people", "chart": "bar"}
    image = (await session.call_tool("run_query", chart)).content[1]
    assert isinstance(image, ImageContent)
    assert base64.b64decode(image.data).startswith(b"\x89PNG\r\n")
    export: Json = (await call(session, "run_query", query=EXPORT_SQL, export="csv"))["export"]
    return export


async def try_restricted_key(session: ClientSession) -> None:
    await expect_rows(session, "SELECT id, name FROM people WHERE id = 1", [[1, "Zoë"]])
    await expect_error(session, "SELECT salary FROM people", "forbidden")
    await expect_error(session, "SELECT * FROM secrets", "forbidden")
    # Just inside the limit on nesting, where the server needs the most stack.
    for opener in ["SELECT * FROM (", "SELECT 1 + ("]:
        deep = opener * 390 + "SELECT * FROM secrets" + ")" * 390
        assert "error" in await call(session, "run_query", query=deep)


def try_commands(setup: Setup) -> None:
    status, text = setup.run("check")
    assert status == 0 and "FAIL" not in text, text
    passed("check, with drive letters, a byte-order mark and CRLF in its files")
    status, text = setup.run("--demo", "--http", "0")
    assert status == 1 and "not available on Windows" in text and "listening" not in text, text
    passed("--demo says that it is not available")


async def try_stdio(setup: Setup) -> None:
    async with over_stdio(setup, "open-key") as session:
        path = (await try_open_key(session))["path"]
        exported = setup.folder / "new exports" / path.rsplit("\\")[-1]
        assert path == windows_path(exported), path
        assert csv_rows(exported.read_bytes()) == PEOPLE_CSV
    async with over_stdio(setup, "restricted-key") as session:
        await try_restricted_key(session)
    passed("stdio: an open key, a restricted key, a defined tool, a chart and an export")
    outcomes = [line["outcome"] for line in json_lines(setup.folder / "audit.jsonl")]
    assert outcomes[:7] == ["ok", "not_read_only", "ok", "ok", "ok", "ok", "forbidden"], outcomes
    passed("the audit log has each call")


async def try_http(setup: Setup, server: Server) -> None:
    url = f"http://{server.address()}/mcp"
    async with over_http(url, web("open-key")) as session, web("none") as anyone:
        download = await anyone.get((await try_open_key(session))["url"])
        assert csv_rows(download.content) == PEOPLE_CSV
    async with over_http(url, web("restricted-key")) as session:
        await try_restricted_key(session)
    passed("HTTP: the same, and the export's link")
    status, text = setup.run("--http", server.address().split(":")[1])
    assert status == 1 and "Cannot listen" in text, text
    passed("a second server cannot take the port")


async def try_reloading(setup: Setup, server: Server) -> None:
    url, audit = f"http://{server.address()}/mcp", setup.folder / "audit.jsonl"
    save(setup.folder / "tools.toml", tool("renamed"))
    setup.write_scopes("next-key")
    rotated = audit.rename(audit.with_suffix(".1"))
    before = json_lines(rotated)
    server.wait_for("tools_reloaded")
    server.wait_for("audit_reopened")
    async with over_http(url, web("next-key")) as session, web("restricted-key") as revoked:
        assert (await call(session, "renamed"))["rows"] == [[2]]
        assert (await revoked.post(url, json={})).status_code == 401
        passed("keys and tools are reloaded by default, with no signal")
        assert [line["tool"] for line in json_lines(audit)] == ["renamed"]
        assert json_lines(rotated) == before
        audit.unlink()
        await expect_rows(session, "SELECT 1", [[1]])
        assert [line["sql"] for line in json_lines(audit)] == ["SELECT 1"]
        passed("a renamed or deleted audit log is made again")


async def try_ctrl_c(server: Server, is_running: Callable[[], bool]) -> None:
    async with over_http(f"http://{server.address()}/mcp", web("open-key")) as session:
        # The client would otherwise ask for the list after the call, when the server has gone.
        await session.list_tools()
        slow = asyncio.create_task(expect_rows(session, "SELECT sleep(3) AS smoke_drain", [[0]]))
        await asyncio.to_thread(eventually, "the slow query", is_running)
        # Wine turns this into Ctrl-C.
        server.process.send_signal(signal.SIGINT)
        await slow
    server.wait_for("stopped")
    assert server.process.wait(PATIENCE) == 0
    passed("Ctrl-C lets a running call finish")


async def try_https(setup: Setup) -> None:
    old = setup.write_certificate()
    variables = {
        "CLICKHOUSE_MCP_TLS_CERT": windows_path(setup.folder / "cert.pem"),
        "CLICKHOUSE_MCP_TLS_KEY": windows_path(setup.folder / "key.pem"),
        "CLICKHOUSE_MCP_RELOAD_INTERVAL": "0.2",
    }
    with serving(setup, variables) as server:
        url = f"https://{server.address()}/mcp"
        async with over_http(url, web("open-key", old)) as session:
            await expect_rows(session, "SELECT 1", [[1]])
        new = setup.write_certificate()
        server.wait_for("certificate_reloaded")
        async with over_http(url, web("open-key", new)) as session:
            await expect_rows(session, "SELECT 2", [[2]])
    passed("HTTPS, and a renewed certificate")


async def main(url: str, command: list[str]) -> None:
    def sql(statement: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, statement.encode()) as response:
            return bytes(response.read())

    def is_running() -> bool:
        return bool(sql("SELECT 1 FROM system.processes WHERE match(query, 'smoke[_]drain')"))

    database = f"smoke_{uuid.uuid4().hex}"
    sql(f"CREATE DATABASE {database}")
    try:
        sql(f"CREATE TABLE {database}.people (id UInt8, name String, salary UInt8) ENGINE = Memory")
        sql(f"INSERT INTO {database}.people VALUES (1, 'Zoë', 10), (2, '收成', 20)")
        sql(f"CREATE TABLE {database}.secrets (id UInt8) ENGINE = Memory")
        with tempfile.TemporaryDirectory(prefix="smoke test ") as folder:
            setup = Setup(command, Path(folder))
            setup.write(url, database)
            try_commands(setup)
            await try_stdio(setup)
            with serving(setup, {}) as server:
                await try_http(setup, server)
                await try_reloading(setup, server)
                await try_ctrl_c(server, is_running)
            await try_https(setup)
    finally:
        sql(f"DROP DATABASE {database}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
