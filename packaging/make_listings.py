"""Lists a folder of release files: in server.json for the MCP registry, and in SHA256SUMS."""

import argparse
import hashlib
import json
import sys
from pathlib import Path

from project import DESCRIPTION, DIST, TAG, VERSION, registry_name

SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
STDIO = {"type": "stdio"}
VARIABLES = [
    {
        "name": "CLICKHOUSE_URL",
        "description": "ClickHouse's HTTP interface, such as https://example.com:8443",
        "isRequired": True,
    },
    {"name": "CLICKHOUSE_USER", "description": "The account to read with"},
    {"name": "CLICKHOUSE_PASSWORD", "description": "The account's password", "isSecret": True},
    {"name": "CLICKHOUSE_DATABASE", "description": "Where a table with no database is looked for"},
]


def sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def wheels(folder: Path) -> dict[str, object]:
    # From the files' names, since PyPI spells a version such as 1.0.0-rc.1 in its own way.
    releases = {tuple(wheel.name.split("-")[:2]) for wheel in folder.glob("*.whl")}
    if len(releases) != 1:
        sys.exit(f"{folder} must hold the wheels of one version, but has {len(releases)} versions.")
    name, version = releases.pop()
    return {
        "registryType": "pypi",
        "identifier": name.replace("_", "-"),
        "version": version,
        "runtimeHint": "uvx",
        "transport": STDIO,
        "environmentVariables": VARIABLES,
    }


def server(folder: Path, repository: str) -> dict[str, object]:
    address = f"https://github.com/{repository}"
    bundles = [
        {
            "registryType": "mcpb",
            "identifier": f"{address}/releases/download/{TAG}/{bundle.name}",
            "fileSha256": sha256(bundle),
            "transport": STDIO,
        }
        for bundle in sorted(folder.glob("*.mcpb"))
    ]
    return {
        "$schema": SCHEMA,
        "name": registry_name(repository),
        "description": DESCRIPTION,
        "version": VERSION,
        "repository": {"url": address, "source": "github"},
        "packages": [wheels(folder), *bundles],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="OWNER/REPOSITORY on GitHub")
    parser.add_argument("--out", type=Path, default=DIST)
    arguments = parser.parse_args()
    out: Path = arguments.out
    (out / "server.json").write_text(json.dumps(server(out, arguments.repository), indent=2) + "\n")
    files = sorted(file for file in out.iterdir() if file.name != "SHA256SUMS")
    (out / "SHA256SUMS").write_text("".join(f"{sha256(file)}  {file.name}\n" for file in files))
