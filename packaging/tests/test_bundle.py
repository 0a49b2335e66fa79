"""The bundle, as mcpb's own validator, unpacker and resolver treat it."""

import json
import os
from pathlib import Path
from typing import Any
from unittest import TestCase

from support import (
    BINARY,
    PASSWORD,
    ROOT,
    clickhouse,
    folder,
    free_port,
    query_on_stdio,
    run,
    script,
)

RESOLVE = """
import {getMcpConfigForManifest} from "@anthropic-ai/mcpb";
console.log(JSON.stringify(await getMcpConfigForManifest(JSON.parse(process.argv[1])) ?? null));
"""


def install(platform: str, binary: Path, work: Path) -> Path:
    bundle = script("make_bundle.py", platform, binary, "--out", work)
    home = work / f"Claude's $Extensions {platform}"
    run("mcpb", "unpack", bundle, home)
    run("mcpb", "validate", home / "manifest.json")
    return home


def resolve(home: Path, form: dict[str, object], separator: str = "/") -> Any:
    options = {
        "manifest": json.loads((home / "manifest.json").read_text()),
        "extensionPath": str(home),
        "systemDirs": {},
        "userConfig": form,
        "pathSeparator": separator,
    }
    command = ["node", "--input-type=module", "--eval", RESOLVE, json.dumps(options)]
    return json.loads(run(*command, cwd=ROOT / "target/packaging"))


def query(home: Path, form: dict[str, object], **more: str) -> Any:
    config = resolve(home, form)
    env = {"PATH": os.defpath, "LOG_LEVEL": "error", **config["env"]}
    sql = "SELECT currentUser(), currentDatabase()"
    return query_on_stdio([config["command"], *config["args"]], env, sql, **more)


class Bundle(TestCase):
    def test_it_serves_as_its_form_says_without_its_executable_bit(self) -> None:
        work, port = self.enterContext(folder()), free_port()
        self.enterContext(clickhouse(port))
        home, url = install("linux-x86_64", BINARY, work), f"http://127.0.0.1:{port}"
        (home / "clickhouse-mcp-server").chmod(0o600)

        self.assertIsNone(resolve(home, {}))
        fields = json.loads((home / "manifest.json").read_text())["user_config"]
        self.assertTrue(fields["password"]["sensitive"])
        for blank in ({}, dict.fromkeys(fields, "")):
            self.assertEqual(query(home, {**blank, "url": url})["rows"], [["default", "default"]])

        form = {"url": url, "user": "reader", "database": "system", "verify": False, "timeout": 60}
        # The resolver hands the value to String.replace, which reads `$$` and `$&` as patterns.
        self.assertIn("error", query(home, {**form, "password": PASSWORD}))
        form |= {"password": PASSWORD.replace("$", "$$"), "export_folder": str(work / "exports")}
        result = query(home, form, export="csv")
        self.assertEqual(result["rows"], [["reader", "system"]])
        self.assertEqual(Path(result["export"]["path"]).parent, work / "exports")

    def test_macos_starts_it_through_a_shell_and_windows_directly(self) -> None:
        work = self.enterContext(folder())
        program = work / "program"
        program.touch()
        home = install("macos-arm64", program, work)
        config = resolve(home, {"url": "x"})
        self.assertEqual(config["command"], "/bin/sh")
        self.assertEqual(config["args"][-1], f"{home}/clickhouse-mcp-server")
        home = install("windows-x86_64", program, work)
        config = resolve(home, {"url": "x"}, "\\")
        self.assertEqual(config["command"], f"{home}\\clickhouse-mcp-server.exe")
        self.assertTrue((home / "clickhouse-mcp-server.exe").is_file())
