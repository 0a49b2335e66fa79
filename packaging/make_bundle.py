"""Packs a built program as a Claude Desktop bundle, which is a zip file with a manifest."""

import argparse
import json
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from project import DESCRIPTION, DIST, LICENSE, NAME, PACKAGING, PLATFORMS, ROOT, VERSION, Platform

# Claude Desktop on macOS unpacks each file without its executable bit, on every update too.
# The path is an argument, so no character in it is read as shell.
LAUNCH = '[ -x "$0" ] || chmod u+x "$0"; exec "$0"'


def manifest(platform: Platform) -> str:
    """Each optional field of the form has a default, or a host passes on `${user_config.NAME}`."""
    fields = json.loads((PACKAGING / "bundle" / "manifest.json").read_text("utf-8"))
    fields |= {"name": NAME, "version": VERSION, "description": DESCRIPTION, "license": LICENSE}
    fields["compatibility"] = {"platforms": [platform.system]}
    fields["server"]["entry_point"] = platform.program
    program = "${__dirname}${/}" + platform.program
    command = [program] if platform.system == "win32" else ["/bin/sh", "-c", LAUNCH, program]
    fields["server"]["mcp_config"] |= {"command": command[0], "args": command[1:]}
    return json.dumps(fields, indent=2)


def pack(binary: Path, platform_name: str, out: Path) -> Path:
    platform, bundle = PLATFORMS[platform_name], out / f"{NAME}-{VERSION}-{platform_name}.mcpb"
    out.mkdir(parents=True, exist_ok=True)
    with ZipFile(bundle, "w", ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", manifest(platform))
        archive.write(binary, platform.program)
        archive.write(ROOT / "LICENSE", "LICENSE")
    return bundle


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--out", type=Path, default=DIST)
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is not a file; build the program first")
    print(pack(arguments.binary, arguments.platform, arguments.out))
