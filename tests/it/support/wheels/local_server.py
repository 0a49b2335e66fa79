"""Serves HTTP from the clickhouse-local in a chdb-core wheel, with the current folder's config.xml.

Usage: local_server.py CHDB_CORE_VERSION CACHE_FOLDER. When stdin ends, the server stops and the
current folder is removed.
"""

import importlib
import sys
from pathlib import Path

from chdb_wheel import exit_with_parent, install

# The last statement never ends, which keeps the listener open.
SERVE = """SYSTEM START LISTEN HTTP;
    SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"""

if __name__ == "__main__":
    exit_with_parent()
    sys.path.insert(0, str(install("chdb-core", sys.argv[1], Path(sys.argv[2]))))
    # Only this function runs the whole of clickhouse-local. A chdb connection cannot listen.
    result = importlib.import_module("chdb._chdb").query(SERVE, "TabSeparated", path="store")
    sys.exit(result.error_message())
