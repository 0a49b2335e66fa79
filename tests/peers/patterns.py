"""Measures how rightly find_patterns groups the 2,000-line samples of logpai/loghub.

LOGHUB is that repository's git directory. Its logs and labels are for research use only. A line is
grouped rightly if its pattern's filter selects just the lines that have its EventId.
"""

import argparse
import csv
import io
import json
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import mean

import product

SUFFIX = "_2k.log_structured.csv"
LEAST_ACCURACY = 0.85


def git(repository: Path, *arguments: str) -> str:
    command = ["git", "--git-dir", str(repository), *arguments]
    return subprocess.check_output(command, encoding="utf-8")


def accuracy(engine: product.ClickHouse, server: product.Server, name: str, sample: str) -> float:
    events: defaultdict[str, set[int]] = defaultdict(set)
    rows = []
    for number, line in enumerate(csv.DictReader(io.StringIO(sample))):
        events[line["EventId"]].add(number)
        rows.append(json.dumps({"id": number, "Content": line["Content"]}))
    engine.run(f"CREATE TABLE {name} (id UInt32, Content String) ENGINE = Memory")
    engine.run(f"INSERT INTO {name} FORMAT JSONEachRow", "\n".join(rows))
    right = 0
    for pattern in json.loads(server.call("find_patterns", table=name, limit=500))["patterns"]:
        query = f"SELECT groupArray(id) FROM {name} WHERE {pattern['filter']}"
        selected = set(json.loads(server.call("run_query", query=query))["rows"][0][0])
        if len(selected) != pattern["count"]:
            raise SystemExit(f"{name}: the filter selects {len(selected)} rows: {pattern}")
        right += len(selected) if selected in events.values() else 0
    return right / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("loghub", type=Path)
    options = parser.parse_args()
    files = git(options.loghub, "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    samples = sorted((file for file in files if file.endswith(SUFFIX)), key=str.lower)
    scores = []
    with (
        product.clickhouse(options.binary) as engine,
        product.server(options.binary, engine, "default") as server,
    ):
        for file in samples:
            name = Path(file).name.removesuffix(SUFFIX)
            sample = git(options.loghub, "show", f"HEAD:{file}")
            scores.append(accuracy(engine, server, name, sample))
            print(f"{name:<12} {scores[-1]:.3f}", flush=True)
    for part, its in ("tuned on", scores[::2]), ("held out", scores[1::2]), ("all", scores):
        print(f"{part:<12} {mean(its):.3f}")
    if mean(scores) < LEAST_ACCURACY:
        raise SystemExit(f"The mean is under {LEAST_ACCURACY}.")


if __name__ == "__main__":
    main()
