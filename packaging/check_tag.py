"""Fails unless a git tag names the version in Cargo.toml."""

import argparse
import sys

from project import TAG

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tag")
    tag = parser.parse_args().tag
    if tag != TAG:
        sys.exit(f"The tag is {tag}, but Cargo.toml's version needs {TAG}. Change one of them.")
