"""Runs the ClickHouse server in a chdb wheel, with the config.xml of the current folder.

Usage: full_server.py CHDB_VERSION CACHE_FOLDER. When stdin ends, the server stops and the current
folder is removed.
"""

import ctypes
import os
import sys
from pathlib import Path

from chdb_wheel import PYTHON, exit_with_parent, install

SERVER_MAIN = "_Z25mainEntryClickHouseServeriPPc"


def load(library: Path) -> ctypes.CDLL:
    """Binds lazily, which ctypes never does, so that a function this Python lacks does no harm."""
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    # With no handle, ctypes tries for itself and raises the loader's error.
    return ctypes.CDLL(str(library), handle=dlopen(bytes(library), os.RTLD_LAZY | os.RTLD_GLOBAL))


def serve(package: Path) -> int:
    for bindings in package.glob(f"libpybind11nonlimitedapi_chdb_{PYTHON}.*"):
        load(bindings)
    server_main = load(next(package.glob("_chdb*.so")))[SERVER_MAIN]
    # The watchdog would fork, and the child would outlive us.
    os.environ["CLICKHOUSE_WATCHDOG_ENABLE"] = "0"
    arguments = [b"clickhouse-server", b"--config-file=" + bytes(Path.cwd() / "config.xml")]
    return int(server_main(len(arguments), (ctypes.c_char_p * (len(arguments) + 1))(*arguments)))


if __name__ == "__main__":
    exit_with_parent()
    os._exit(serve(install("chdb", sys.argv[1], Path(sys.argv[2])) / "chdb"))
