"""The program under test, a real ClickHouse, and a small MCP client."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PACKAGING_BINARY", ROOT / "target/debug/clickhouse-mcp-server"))
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
PASSWORD = " p\"a's \\ $(HOME) $$ $& `id` #é%41<;* "
INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 0,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "0"},
    },
}


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return str(done.stdout)


def script(name: str, *arguments: str | Path, **options: Any) -> str:
    return run(sys.executable, ROOT / "packaging" / name, *arguments, **options).strip()


@contextmanager
def folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def eventually(what: str, holds: Callable[[], object], seconds: int = 60) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if holds():
                return
        time.sleep(0.05)
    raise AssertionError(f"Not within {seconds} s: {what}")


@contextmanager
def clickhouse(port: int) -> Iterator[None]:
    """The embedded engine, with `default` and `reader`, whose password is PASSWORD."""
    with folder() as home:
        (home / "start.sql").touch()
        (home / "config.xml").write_text(
            f"<clickhouse><listen_host>127.0.0.1</listen_host><http_port>{port}</http_port>"
            "<users_config>users.xml</users_config></clickhouse>"
        )
        (home / "users.xml").write_text(
            "<clickhouse><profiles><default/></profiles><users><default><password/></default>"
            f"<reader><password>{escape(PASSWORD)}</password></reader></users></clickhouse>"
        )
        # It ends when its stdin does.
        with subprocess.Popen([BINARY, "engine", home], stdin=subprocess.PIPE) as engine:

            def is_up() -> bool:
                assert engine.poll() is None, "ClickHouse did not start"
                socket.create_connection(("127.0.0.1", port)).close()
                return True

            # The first start downloads the engine.
            eventually("ClickHouse listens", is_up, seconds=600)
            yield


def query_message(sql: str, **more: str) -> dict[str, object]:
    params = {"name": "run_query", "arguments": {"query": sql, **more}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def tool_result(reply: str) -> Any:
    return json.loads(json.loads(reply)["result"]["content"][0]["text"])


def query_on_stdio(command: list[str], env: Mapping[str, str], sql: str, **more: str) -> Any:
    """Starts a server as a desktop client does, outside the checkout."""
    pipe = subprocess.PIPE
    with (
        folder() as cwd,
        subprocess.Popen(command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, text=True) as server,
    ):
        assert server.stdin and server.stdout
        print(json.dumps(INITIALIZE), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["version"] == VERSION
        initialized = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        for message in (initialized, query_message(sql, **more)):
            print(json.dumps(message), file=server.stdin, flush=True)
        return next(tool_result(line) for line in server.stdout if "id" in json.loads(line))
