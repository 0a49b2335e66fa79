"""The release workflow's steps, in its order, on a program that is already built."""

import hashlib
import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path
from unittest import TestCase
from zipfile import ZipFile

from support import BINARY, ROOT, VERSION, folder, query_on_stdio, run, script

REPOSITORY = "Some-Owner/a.repository"
SERVER_NAME = "io.github.Some-Owner/clickhouse-mcp-server"
STEM = f"clickhouse-mcp-server-{VERSION}"


class Release(TestCase):
    work: Path
    dist: Path
    wheel: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.work = cls.enterClassContext(folder())
        cls.dist = cls.work / "dist"
        env = os.environ | {
            "CARGO": str(Path(__file__).with_name("built_cargo")),
            "CARGO_TARGET_DIR": str(cls.work / "target"),
            "BUILT": str(shutil.copy(BINARY, cls.work)),
        }
        arguments = ["this-machine", "--repository", REPOSITORY, "--out", str(cls.dist)]
        script("make_wheel.py", *arguments, env=env)
        [cls.wheel] = cls.dist.glob("*.whl")
        run(ROOT / "packaging/repack_wheel", "linux-x86_64", cls.wheel)
        script("make_chart.py", "--out", cls.dist)
        script("make_listings.py", REPOSITORY, "--out", cls.dist)

    def test_the_tag_must_match(self) -> None:
        script("check_tag.py", f"v{VERSION}")
        for tag in (VERSION, f"v{VERSION}1"):
            with self.assertRaisesRegex(AssertionError, "Cargo.toml's version needs"):
                script("check_tag.py", tag)

    def test_uvx_serves_the_demo_under_either_name(self) -> None:
        env = os.environ | {"UV_CACHE_DIR": str(self.work / "uv"), "LOG_LEVEL": "error"}
        uvx = ["uvx", "--quiet", "--offline", f"--python={sys.executable}"]
        by_name = [*uvx, "--no-index", f"--find-links={self.dist}", "clickhouse-mcp-rs", "--demo"]
        result = query_on_stdio(by_name, env, "SELECT count() > 0 FROM shop.orders")
        self.assertEqual(result["rows"], [[1]])
        said = run(*uvx, "--from", self.wheel, "clickhouse-mcp-server", "--version", env=env)
        self.assertEqual(said, f"clickhouse-mcp-server {VERSION}\n")

    def test_the_archive_holds_the_program(self) -> None:
        with tarfile.open(self.dist / f"{STEM}-linux-x86_64.tar.gz") as archive:
            program = archive.getmember(f"{STEM}-linux-x86_64/clickhouse-mcp-server")
        self.assertEqual((program.mode, program.size), (0o755, BINARY.stat().st_size))

    def test_the_chart_has_the_version_and_its_own_dashboard(self) -> None:
        chart = self.dist / f"{STEM}.tgz"
        self.assertIn(f"appVersion: {VERSION}\n", run("helm", "show", "chart", chart))
        with tarfile.open(chart) as archive:
            self.assertTrue(archive.getmember("clickhouse-mcp-server/files/dashboard.json").isreg())

    def test_every_file_has_a_checksum(self) -> None:
        checked = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=self.dist)
        names = {file.name for file in self.dist.iterdir()} - {"SHA256SUMS"}
        self.assertEqual(set(checked.splitlines()), {f"{name}: OK" for name in names})
        self.assertEqual(len(names), 5)

    def test_server_json_keeps_the_registrys_rules(self) -> None:
        server = json.loads((self.dist / "server.json").read_text())
        self.assertEqual((server["name"], server["version"]), (SERVER_NAME, VERSION))
        self.assertLessEqual(len(server["description"]), 100)
        pypi, mcpb = server["packages"]
        with ZipFile(self.wheel) as wheel:
            [name] = (name for name in wheel.namelist() if name.endswith("/METADATA"))
            metadata = wheel.read(name).decode()
        self.assertIn(f"\nName: {pypi['identifier']}\nVersion: {pypi['version']}\n", metadata)
        self.assertRegex(metadata, rf"mcp-name: {re.escape(SERVER_NAME)}\s")
        bundle = self.dist / f"{STEM}-linux-x86_64.mcpb"
        address = f"https://github.com/{REPOSITORY}/releases/download/v{VERSION}/{bundle.name}"
        expected = {
            "registryType": "mcpb",
            "identifier": address,
            "fileSha256": hashlib.sha256(bundle.read_bytes()).hexdigest(),
            "transport": {"type": "stdio"},
        }
        self.assertEqual(mcpb, expected)
