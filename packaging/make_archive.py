"""Packs a built program with its licence: a .zip for Windows, and a .tar.gz elsewhere."""

import argparse
import shutil
import tempfile
from pathlib import Path

from project import DIST, NAME, PLATFORMS, ROOT, VERSION


def pack(binary: Path, platform_name: str, out: Path) -> str:
    platform, stem = PLATFORMS[platform_name], f"{NAME}-{VERSION}-{platform_name}"
    with tempfile.TemporaryDirectory() as staging:
        folder = Path(staging, stem)
        folder.mkdir()
        shutil.copyfile(binary, folder / platform.program).chmod(0o755)
        shutil.copy(ROOT / "LICENSE", folder)
        kind = "zip" if platform.system == "win32" else "gztar"
        return shutil.make_archive(str(out.resolve() / stem), kind, staging, stem)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--out", type=Path, default=DIST)
    arguments = parser.parse_args()
    print(pack(arguments.binary, arguments.platform, arguments.out))
