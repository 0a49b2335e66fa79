"""What both ways of running the ClickHouse in one of chdb's wheels need."""

import fcntl
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

# The newest Python that every wheel we use was built for. A full server never calls into Python, and
# the newer wheels are built for Python's stable interface, so a newer Python can load them too.
NEWEST_PYTHON = (3, 12)
PYTHON = "{}.{}".format(*min(sys.version_info[:2], NEWEST_PYTHON))


def exit_with_parent() -> None:
    """Once stdin ends, removes the current folder and ends the process.

    Stdin is a pipe that only the parent holds open, so it ends however the parent does.
    """
    parent_pipe = os.fdopen(os.dup(0), "rb")
    folder = Path.cwd()
    # ClickHouse would read its own stdin as data for an INSERT.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        parent_pipe.read()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


def install(package: str, version: str, cache: Path) -> Path:
    """Returns the folder that holds the `chdb` module. It appears only once it is whole."""
    wheel = cache / f"{package}-{version}-python{PYTHON}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{package}-{version}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not wheel.exists():
            partial = cache / f"{wheel.name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
            options = ["--only-binary=:all:", f"--python-version={PYTHON}", f"--target={partial}"]
            subprocess.run([*pip, *options, f"{package}=={version}"], check=True)
            partial.rename(wheel)
    return wheel
