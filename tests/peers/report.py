"""How each reply compares with the other engine's answer, and the totals."""

from collections import Counter
from dataclasses import dataclass

from corpus import Query, Suite
from product import Reply, Server
from rows import Row, is_answer, unmatched

MOST_FIXES = 3


@dataclass(frozen=True)
class Outcome:
    """`last` is the reply that following each `fix.sql` led to."""

    engine: str
    query: Query
    reply: Reply
    last: Reply

    def is_right(self, rows: list[Row] | None) -> bool:
        return rows is not None and is_answer(self.query.answer, rows)

    def kind(self) -> str:
        if self.reply.rows is None:
            return "error"
        return "agree" if self.is_right(self.reply.rows) else "differ"

    def facts(self) -> dict[str, bool]:
        reply = self.reply
        ends_right = self.is_right(
            self.last.rows if self.last.fix_rows is None else self.last.fix_rows
        )
        if reply.rows is None:
            return {
                "with fix.sql": reply.fix_sql is not None,
                "whose fixes lead to the other engine's rows": ends_right,
                "whose fixes lead to other rows, with no note": (
                    self.last.rows is not None and not ends_right and not self.last.notes
                ),
            }
        facts = {"with a note": bool(reply.notes), "with a fix": reply.fix_sql is not None}
        if self.kind() == "differ":
            facts["whose fix.rows are the other engine's"] = self.is_right(reply.fix_rows)
            facts["whose fixes lead to the other engine's rows"] = ends_right
        return facts | {"unchecked": reply.is_unchecked}


def outcome(server: Server, engine: str, query: Query) -> Outcome:
    reply = last = server.run_query(query.sql)
    for _ in range(MOST_FIXES):
        if last.fix_sql is None or last.fix_rows is not None:
            break
        last = server.run_query(last.fix_sql)
    return Outcome(engine, query, reply, last)


def print_details(outcome: Outcome) -> None:
    query = outcome.query
    facts = "".join(f"; {fact}" for fact, holds in outcome.facts().items() if holds)
    print(
        f"=== {outcome.kind()} {query.id} ({outcome.engine}{facts})\n-- {query.file}\n{query.sql}"
    )
    print_reply(outcome, outcome.reply)
    if outcome.last is not outcome.reply:
        print("> after the fixes:")
        print_reply(outcome, outcome.last)
    print()


def print_reply(outcome: Outcome, reply: Reply) -> None:
    print_difference(outcome, "rows", reply.rows)
    for note in reply.notes:
        print(f"> {'error' if reply.rows is None else 'note'}: {note}")
    if reply.fix_sql:
        print(f"> fix.sql: {reply.fix_sql}")
    print_difference(outcome, "fix.rows", reply.fix_rows)


def print_difference(outcome: Outcome, label: str, rows: list[Row] | None) -> None:
    if rows is None or outcome.is_right(rows):
        return
    expected = [row for run in outcome.query.answer for row in run]
    theirs, ours = unmatched(expected, rows)
    if not theirs and not ours:
        print(f"> {label} are in another order")
        theirs, ours = expected, rows
    print(f"> {outcome.engine}, {len(theirs)} of {len(expected)}: {str(theirs[:3])[:400]}")
    print(f"> {label}, {len(ours)} of {len(rows)}: {str(ours[:3])[:400]}")


def print_totals(title: str, suites: list[Suite], outcomes: list[Outcome]) -> None:
    reasons = Counter(reason for suite in suites for reason in suite.set_aside)
    print(f"# {title}: {len(outcomes)} queries")
    print("set aside: " + ", ".join(f"{count} {why}" for why, count in sorted(reasons.items())))
    for kind in ("agree", "differ", "error"):
        facts = [outcome.facts() for outcome in outcomes if outcome.kind() == kind]
        print(f"{kind}: {len(facts)}")
        for fact in facts[0] if facts else ():
            count = sum(each[fact] for each in facts)
            print(f"    {fact}: {count} ({count / len(facts):.1%})")
    print()
