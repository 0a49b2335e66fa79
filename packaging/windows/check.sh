#!/usr/bin/env bash
# Cross-builds for Windows, lints that build, and tries it under Wine against a real ClickHouse.
#
#   packaging/windows/check.sh http://127.0.0.1:8123
#
# Needs what build.sh does, and Debian's wine, wine64, openssl and python3-venv.
set -euo pipefail
cd "$(dirname "$0")/../.."
url=${1:?Give the URL of a ClickHouse whose default user may make a database.}

packaging/windows/build.sh build
packaging/windows/build.sh clippy -- -D warnings

export WINEPREFIX=$PWD/target/wine WINEDEBUG=-all
[[ -d $WINEPREFIX ]] || wineboot --init
# Rust's standard library takes random bytes from this library, which Windows 10 has and Wine 8.0
# lacks. Ours has no code: it forwards the one function to its older equivalent.
random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if [[ ! -f $random ]]; then
    echo 'EXPORTS ProcessPrng = advapi32.SystemFunction036' >"$WINEPREFIX/random.def"
    x86_64-w64-mingw32-gcc -shared -o "$random" "$WINEPREFIX/random.def"
fi

[[ -d target/mcp-client ]] || python3 -m venv target/mcp-client
target/mcp-client/bin/pip install --quiet -r packaging/windows/requirements.txt
target/mcp-client/bin/python packaging/windows/smoke.py "$url" \
    wine target/x86_64-pc-windows-gnu/debug/clickhouse-mcp-server.exe
