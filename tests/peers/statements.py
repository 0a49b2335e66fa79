"""Finds statements in other people's files, and breaks the ties in their orders."""

import re
from collections.abc import Iterator

HIDDEN = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*\"""", re.DOTALL)
FENCE = re.compile(r"```+ *(?:sql|postgresql|pgsql)\s(.*?)```", re.DOTALL | re.IGNORECASE)
POSITIONAL = r"\b(row_number|ntile|lag|lead|first_value|last_value|nth_value)\s*\("


def masked(sql: str) -> str:
    """The same length of text in lower case, with comments blanked and quotes filled with `?`."""
    shown = HIDDEN.sub(lambda found: ("?" if found[0][0] in "'\"" else " ") * len(found[0]), sql)
    return re.sub("[A-Z]+", lambda found: found[0].lower(), shown)


def split(script: str) -> Iterator[str]:
    for found in re.finditer(r"[^;\s]([^;]*[^;\s])?", masked(script)):
        yield script[found.start() : found.end()]


def in_markdown(text: str) -> Iterator[str]:
    for block in FENCE.findall(text):
        yield from split(block)


def is_select(sql: str) -> bool:
    mask = masked(sql)
    writes = re.search(r"\b(into|update|delete)\b", mask)
    return bool(re.match(r"[(\s]*(select|with)\b", mask)) and not writes


def prepares_tables(sql: str) -> bool:
    """Authors clean the given tables, or derive their own, before they query them."""
    derives = r"create\s[\w\s]*(table|view)\s[\w\s.?]+\sas\b|(select|with)\b.*\binto\b"
    return bool(re.match(rf"{derives}|update\b|delete\b|alter\s+table\b", masked(sql), re.DOTALL))


def reads_clock(sql: str) -> bool:
    clock = r"\b(now|random|current_date|current_time(stamp)?|localtime(stamp)?)\b|\bage\([^,()]*\)"
    return bool(re.search(clock, masked(sql))) or "'now'" in sql.lower()


def level(mask: str, start: int) -> str:
    """The text from `start` to the bracket that closes around it, with inner brackets blanked."""
    depth = 0
    kept = []
    for letter in mask[start:]:
        depth += (letter == "(") - (letter == ")")
        if depth < 0:
            break
        kept.append(" " if depth else letter)
    return "".join(kept)


def is_ordered(sql: str) -> bool:
    return bool(re.search(r"\border\s+by\b", level(masked(sql), 0)))


def with_last_key(sql: str, start: int, key: str) -> str:
    """Adds `key` to the order of the SELECT or window that begins at `start`."""
    text = level(masked(sql), start)
    after = re.search(r"\b(limit|offset|fetch|(rows|range)\s+(between|unbounded|\d+))\b", text)
    end = start + (after.start() if after else len(text))
    joint = "," if re.search(r"\border\s+by\b", text) else " ORDER BY"
    return f"{sql[:end]}{joint} {key} {sql[end:]}"


def with_ties_broken(sql: str, columns: int, direction: str) -> str:
    return with_last_key(sql, 0, ", ".join(f"{n + 1} {direction}" for n in range(columns)))


def with_inner_ties_shuffled(sql: str) -> str:
    """Shuffles the ties of each subquery with a LIMIT, and of each window that counts rows."""
    mask = masked(sql)
    starts = [
        found.end()
        for found in re.finditer(r"\((?=\s*select\b)", mask)
        if re.search(r"\blimit\b", level(mask, found.end()))
    ]
    for call in re.finditer(POSITIONAL, mask):
        end = call.end() + len(level(mask, call.end())) + 1
        if window := re.match(r"\s*over\s*\(", mask[end:]):
            starts.append(end + window.end())
    for start in sorted(starts, reverse=True):
        sql = with_last_key(sql, start, "random()")
    return sql
