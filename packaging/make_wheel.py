"""Builds the program and a wheel that holds it. Needs the tools in wheel/requirements.txt."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from project import DIST, PACKAGING, PLATFORMS, ROOT, registry_name

# zig links against this glibc, and maturin refuses a program that needs a newer one.
OLD_GLIBC = ["--zig", "--compatibility=manylinux_2_28"]
# With the usual linker, so on Linux the wheel needs this machine's glibc.
THIS_MACHINE = "this-machine"


def add_command(wheel: Path, out: Path) -> None:
    """`uvx NAME` runs the command NAME, and maturin allows no script beside a compiled program."""
    tool, unpacked = [sys.executable, "-m", "wheel"], wheel.with_name("unpacked")
    subprocess.run([*tool, "unpack", wheel, "--dest", unpacked], check=True)
    [metadata] = unpacked.glob("*/*.dist-info")
    scripts = "[console_scripts]\nclickhouse-mcp-rs = clickhouse_mcp_rs:main\n"
    (metadata / "entry_points.txt").write_text(scripts)
    out.mkdir(parents=True, exist_ok=True)
    subprocess.run([*tool, "pack", metadata.parent, "--dest-dir", out], check=True)


def build(options: list[str], repository: str | None, out: Path) -> None:
    (ROOT / "target").mkdir(exist_ok=True)
    # As deep in the tree as wheel/ is, so that pyproject.toml's path to Cargo.toml holds.
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as name:
        source = Path(name)
        shutil.copytree(PACKAGING / "wheel", source, dirs_exist_ok=True)
        shutil.copy(ROOT / "LICENSE", source)
        if repository:
            # The MCP registry lists a PyPI package only if its description has this line.
            with (source / "README.md").open("a", encoding="utf-8") as readme:
                readme.write(f"\n<!-- mcp-name: {registry_name(repository)} -->\n")
        subprocess.run(
            ["maturin", "build", "--locked", "--out=.", *options], cwd=source, check=True
        )
        add_command(next(source.glob("*.whl")), out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=[*PLATFORMS, THIS_MACHINE])
    parser.add_argument("--profile", default="release", help="Cargo's profile")
    parser.add_argument("--repository", help="OWNER/REPOSITORY on GitHub, for the MCP registry")
    parser.add_argument("--out", type=Path, default=DIST)
    arguments = parser.parse_args()
    options = [f"--profile={arguments.profile}"]
    if platform := PLATFORMS.get(arguments.platform):
        options += [f"--target={platform.rust_target}"]
        options += OLD_GLIBC if platform.system == "linux" else []
    build(options, arguments.repository, arguments.out)
