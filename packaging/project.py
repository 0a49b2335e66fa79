"""What the packaging scripts share. Run with a key of Cargo.toml's [package], it prints that."""

import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PACKAGING = ROOT / "packaging"
DIST = ROOT / "target" / "dist"

_PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["package"]
NAME: str = _PACKAGE["name"]
VERSION: str = _PACKAGE["version"]
DESCRIPTION: str = _PACKAGE["description"]
LICENSE: str = _PACKAGE["license"]
TAG = f"v{VERSION}"


class Platform(NamedTuple):
    rust_target: str
    # As Node.js and the bundle's manifest name it.
    system: str

    @property
    def program(self) -> str:
        return f"{NAME}.exe" if self.system == "win32" else NAME


PLATFORMS = {
    "linux-x86_64": Platform("x86_64-unknown-linux-gnu", "linux"),
    "linux-arm64": Platform("aarch64-unknown-linux-gnu", "linux"),
    "macos-x86_64": Platform("x86_64-apple-darwin", "darwin"),
    "macos-arm64": Platform("aarch64-apple-darwin", "darwin"),
    "windows-x86_64": Platform("x86_64-pc-windows-msvc", "win32"),
}


def registry_name(repository: str) -> str:
    """The MCP registry lets the owner of OWNER/REPOSITORY on GitHub use this name."""
    return f"io.github.{repository.partition('/')[0]}/{NAME}"


if __name__ == "__main__":
    print(_PACKAGE[sys.argv[1]], end="")
