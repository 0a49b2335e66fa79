"""Whether two engines gave the same rows, although they write values differently."""

import math
import re
from collections import Counter
from collections.abc import Iterable

Value = None | int | float | str | tuple["Value", ...]
Row = tuple[Value, ...]

# PostgreSQL adds up a `real` column in single precision, which leaves about five digits.
TOLERANCE = 1e-5
NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(\.\d+)?(\+00|Z)?")


def value(cell: object) -> Value:
    """A number may come as text, a truth value as a number, and a day as its midnight."""
    if cell is None or isinstance(cell, float):
        return cell
    if isinstance(cell, int):
        return int(cell)
    if isinstance(cell, list):
        return row(cell)
    text = str(cell)
    if number := NUMBER.fullmatch(text):
        return float(text) if any(number.groups()) else int(text)
    if time := TIME.fullmatch(text):
        clock = time[2] + (time[3] or "").rstrip("0").rstrip(".")
        return time[1] if clock == "00:00:00" else f"{time[1]} {clock}"
    return text


def row(cells: Iterable[object]) -> Row:
    return tuple(map(value, cells))


def is_close(left: Value, right: Value) -> bool:
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(is_close, left, right))
    if isinstance(left, int) and isinstance(right, int):
        return left == right
    if isinstance(left, int | float) and isinstance(right, int | float):
        return math.isclose(left, right, rel_tol=TOLERANCE, abs_tol=1e-9)
    return left == right


def unmatched(left: list[Row], right: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of each side that the other lacks."""
    spare = list((Counter(right) - Counter(left)).elements())
    missing = []
    for wanted in (Counter(left) - Counter(right)).elements():
        match = next((other for other in spare if is_close(wanted, other)), None)
        if match is None:
            missing.append(wanted)
        else:
            spare.remove(match)
    return missing, spare


def is_same_set(left: list[Row], right: list[Row]) -> bool:
    return len(left) == len(right) and unmatched(left, right) == ([], [])


def is_answer(runs: list[list[Row]], rows: list[Row]) -> bool:
    start = 0
    for run in runs:
        if not is_same_set(run, rows[start : start + len(run)]):
            return False
        start += len(run)
    return start == len(rows)


def tied_runs(rising: list[Row], falling: list[Row]) -> list[list[Row]]:
    """Cuts an answer wherever breaking its ties one way or the other gave the same rows so far."""
    runs = []
    start = 0
    for end in range(1, len(rising) + 1):
        # Opposite tie-breaks reverse a run, which is cheaper to test than its whole set of rows.
        if end == len(rising) or (
            is_close(rising[start], falling[end - 1])
            and is_same_set(rising[start:end], falling[start:end])
        ):
            runs.append(rising[start:end])
            start = end
    return runs
