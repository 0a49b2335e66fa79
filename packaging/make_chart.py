"""Packs the Helm chart under Cargo.toml's version, with copies of the files that it links to."""

import argparse
import subprocess
from pathlib import Path

from project import DIST, PACKAGING, VERSION

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=DIST)
    out = parser.parse_args().out
    options = [f"--version={VERSION}", f"--app-version={VERSION}", f"--destination={out}"]
    subprocess.run(["helm", "package", PACKAGING / "helm", *options], check=True)
