"""Starts the compiled server under the package's name, which is the command that `uvx` runs."""

import os
import subprocess
import sys
from importlib.metadata import files

PROGRAM = "clickhouse-mcp-server.exe" if sys.platform == "win32" else "clickhouse-mcp-server"


def main() -> None:
    # By the installer's record, since PATH may have another project's program of this name.
    found = [file for file in files("clickhouse-mcp-rs") or [] if file.name == PROGRAM]
    if not found:
        sys.exit(f"{PROGRAM} is missing from this installation. Install clickhouse-mcp-rs again.")
    command = [str(found[0].locate()), *sys.argv[1:]]
    if sys.platform == "win32":
        # There, exec starts a new process and ends this one, which a client takes for a crash.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
