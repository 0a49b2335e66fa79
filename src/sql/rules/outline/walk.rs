//! One pass over the tokens that makes the outline.

use std::ops::Range;

use super::{
    Outline, TableRef,
    operands::{OPERATORS, Operands},
};
use crate::sql::{lexer::TokenKind, tokens::Tokens};

/// Words that can follow a table without being its alias.
#[rustfmt::skip]
const NOT_ALIASES: &[&str] = &[
    "ALL", "ANTI", "ANY", "ARRAY", "ASOF", "CROSS", "EXCEPT", "FINAL", "FORMAT", "FULL",
    "GLOBAL", "GROUP", "HAVING", "INNER", "INTERSECT", "INTO", "JOIN", "LEFT", "LIMIT",
    "OFFSET", "ON", "ONLY", "ORDER", "PASTE", "PREWHERE", "QUALIFY", "RIGHT",
    "SAMPLE", "SEMI", "SETTINGS", "UNION", "USING", "WHERE", "WINDOW", "WITH",
];

const JOIN_WORDS: &[&str] = &["JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ANY", "ALL"];

const LATER_CLAUSES: &[&str] = &[
    "PREWHERE", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "WITH", "LIMIT", "OFFSET",
];

impl<'a> Outline<'a> {
    pub(in crate::sql::rules) fn of(tokens: &Tokens<'a>) -> Self {
        let mut range = unbracketed(tokens, 0..tokens.len());
        let mut walk = Walk { tokens, outline: Self::default() };
        let mut entry = Clause::Start;
        if tokens.is_any(0, &["DESC", "DESCRIBE"]) && !has_select(tokens, range.clone()) {
            range.start = 1 + usize::from(tokens.is(1, "TABLE") && tokens.len() > 2);
            entry = Clause::Tables;
        }
        walk.query(range, entry, true);
        walk.outline
    }
}

fn unbracketed(tokens: &Tokens, mut range: Range<usize>) -> Range<usize> {
    while tokens.is(range.start, "(") && tokens.after(range.start) == range.end {
        range = tokens.inside(range.start);
    }
    range
}

fn has_select(tokens: &Tokens, range: Range<usize>) -> bool {
    tokens.level(range).any(|at| is_select(tokens, at))
}

fn is_select(tokens: &Tokens, at: usize) -> bool {
    // In `WITH 1 AS as SELECT`, the word before is the alias.
    let is_alias = || tokens.follows(at, &["AS"]) && !tokens.follows(at - 1, &["AS"]);
    tokens.is(at, "SELECT") && !tokens.follows(at, &["."]) && !is_alias()
}

/// Whether the bracket at `open` holds a query, at any depth of further brackets.
fn opens_query(tokens: &Tokens, open: usize) -> bool {
    let mut brackets = (open..).take_while(|at| tokens.is(*at, "("));
    brackets.any(|at| has_select(tokens, tokens.inside(at)))
}

#[derive(Clone, Copy, PartialEq)]
enum Clause {
    Start,
    With,
    Projection,
    Tables,
    /// A list inside FROM whose commas do not separate tables: ARRAY JOIN or a bare USING.
    JoinList,
    /// PREWHERE, WHERE or any clause after those.
    Later,
    /// SETTINGS or FORMAT.
    Tail,
}

struct Walk<'t, 'a> {
    tokens: &'t Tokens<'a>,
    outline: Outline<'a>,
}

impl Walk<'_, '_> {
    fn bracket(&mut self, open: usize) {
        let inside = self.tokens.inside(open);
        if has_select(self.tokens, inside.clone()) {
            return self.query(inside, Clause::Start, false);
        }
        for at in self.tokens.level(inside) {
            self.operand(at);
        }
    }

    fn operand(&mut self, at: usize) {
        let tokens = self.tokens;
        if tokens.kind(at) == Some(TokenKind::Open) {
            self.bracket(at);
        }
    }

    /// Walks queries joined by set operators.
    fn query(&mut self, range: Range<usize>, entry: Clause, outermost: bool) {
        let last_select =
            self.tokens.level(range.clone()).filter(|at| is_select(self.tokens, *at)).last();
        let mut at = self.select(range.clone(), entry, outermost, last_select);
        while at < range.end {
            self.outline.has_set_operator |= outermost;
            at = self.select(at + 1..range.end, Clause::Start, outermost, last_select);
        }
    }

    /// Walks one SELECT, and returns where its set operator or the range's end is.
    fn select(
        &mut self,
        range: Range<usize>,
        mut clause: Clause,
        outermost: bool,
        last_select: Option<usize>,
    ) -> usize {
        let tokens = self.tokens;
        let first = range.start + usize::from(tokens.is_any(range.start, &["ALL", "DISTINCT"]));
        let is_query = !tokens.is(first, "(") && last_select >= Some(range.start);
        let mut projected = false;
        let mut operands = Operands::default();
        let mut wants_table = clause == Clause::Tables;
        let mut at = range.start;
        while at < range.end {
            if std::mem::take(&mut wants_table) {
                at = self.table(at, projected);
                operands = Operands::after_operand();
                continue;
            }
            let is = |word| tokens.is(at, word);
            let complete = operands.is_complete();
            let mut next = None;
            if tokens.kind(at) != Some(TokenKind::Word) || operands.wants_name() {
                wants_table = clause == Clause::Tables && is(",");
            } else if is("SELECT") && !projected {
                (next, projected) = (Some(Clause::Projection), true);
            } else if clause == Clause::Start && is("WITH") {
                next = Some(Clause::With);
            } else if is("FROM") && is_query && begins_tables(tokens, at, clause, complete) {
                (next, wants_table) = (Some(Clause::Tables), true);
            } else if complete || clause == Clause::Start {
                if is_set_operator(tokens, at) {
                    break;
                }
                next = self.next_clause(at, clause, &range, outermost);
                wants_table = next == Some(Clause::Tables);
            }
            self.operand(at);

            match next {
                Some(_) => operands = Operands::default(),
                None => operands.step(tokens, at, clause == Clause::Projection),
            }
            clause = next.unwrap_or(clause);
            at = tokens.after(at);
        }
        at
    }

    /// The clause that the word at `at` begins, if it begins one.
    fn next_clause(
        &mut self,
        at: usize,
        current: Clause,
        range: &Range<usize>,
        outermost: bool,
    ) -> Option<Clause> {
        let tokens = self.tokens;
        let is = |word| tokens.is(at, word);
        let joining = matches!(current, Clause::Tables | Clause::JoinList);
        let closes = |end: usize| end == range.end || tokens.is(end, "SETTINGS");
        Some(if is("FORMAT") && outermost && tokens.is_name(at + 1) && closes(at + 2) {
            self.outline.format = Some(at);
            Clause::Tail
        } else if is("SETTINGS") && !tokens.is(0, "SHOW") {
            self.outline.settings.push(at);
            Clause::Tail
        } else if matches!(current, Clause::Start | Clause::With | Clause::Tail) {
            return None;
        } else if joining && is("JOIN") && !tokens.follows(at, &["ARRAY"]) {
            Clause::Tables
        } else if joining && (is("JOIN") || is("USING") && !tokens.is(at + 1, "(")) {
            Clause::JoinList
        } else if tokens.is_any(at, LATER_CLAUSES)
            || is("FETCH") && tokens.is_any(at + 1, &["FIRST", "NEXT"])
        {
            Clause::Later
        } else {
            return None;
        })
    }

    /// Walks one table expression, and returns where it ends.
    fn table(&mut self, start: usize, projected: bool) -> usize {
        let tokens = self.tokens;
        if tokens.is(start, "(") {
            let inside = tokens.inside(start);
            // Without a SELECT, brackets hold rows of VALUES, a join, or bracketed queries.
            if has_select(tokens, inside.clone()) || tokens.is(start + 1, "VALUES") {
                self.bracket(start);
            } else {
                self.query(inside, Clause::Tables, false);
            }
            return self.alias(tokens.after(start), projected);
        }
        if !tokens.is_name(start) && tokens.kind(start) != Some(TokenKind::Text) {
            return start;
        }
        let mut parts = vec![tokens.value(start)];
        let mut at = start + 1;
        while tokens.is(at, ".") && tokens.is_name(at + 1) {
            parts.push(tokens.value(at + 1));
            at += 2;
        }
        let name_end = at;
        if tokens.is(at, "(") {
            self.bracket(at);
            at = tokens.after(at);
        }
        let alias_end = self.alias(at, projected);
        self.outline.tables.push(TableRef { parts, start, arguments: name_end..at });
        modifiers_end(tokens, alias_end)
    }

    /// Walks any alias at `at`, with its AS and its list of columns, and returns where it ends.
    fn alias(&mut self, at: usize, projected: bool) -> usize {
        let tokens = self.tokens;
        // The last two are keywords only in newer versions, and only where this follows.
        let is_keyword = tokens.is_any(at, NOT_ALIASES)
            || tokens.is(at, "SELECT") && !projected
            || tokens.is(at, "NATURAL") && tokens.is_any(at + 1, JOIN_WORDS)
            || tokens.is(at, "PARALLEL") && tokens.is(at + 1, "WITH");
        let name = at + usize::from(tokens.is(at, "AS"));
        if is_keyword || !tokens.is_name(name) {
            return at;
        }
        if !tokens.is(name + 1, "(") {
            return name + 1;
        }
        // Were this no list of columns after all, a query in it must not go unseen.
        self.bracket(name + 1);
        tokens.after(name + 1)
    }
}

fn begins_tables(tokens: &Tokens, from: usize, clause: Clause, complete: bool) -> bool {
    // A trailing comma, or a star that we took for multiplication, also ends the projection.
    let table_follows =
        tokens.is(from + 1, "(") || tokens.is_name(from + 1) && !tokens.is_any(from + 1, OPERATORS);
    match clause {
        Clause::Start => true,
        Clause::With => complete,
        Clause::Projection => complete || tokens.follows(from, &[",", "*"]) && table_follows,
        _ => false,
    }
}

fn is_set_operator(tokens: &Tokens, at: usize) -> bool {
    // EXCEPT also leaves columns out of a star.
    let query_follows = || {
        tokens.is_any(at + 1, &["SELECT", "WITH", "FROM", "ALL", "DISTINCT"])
            || opens_query(tokens, at + 1)
    };
    tokens.is_any(at, &["UNION", "INTERSECT"]) || tokens.is(at, "EXCEPT") && query_follows()
}

fn modifiers_end(tokens: &Tokens, start: usize) -> usize {
    let mut at = start + usize::from(tokens.is(start, "FINAL"));
    for keyword in ["SAMPLE", "OFFSET"] {
        if !tokens.is(at, keyword) || tokens.kind(at + 1) != Some(TokenKind::Number) {
            break;
        }
        let is_ratio = tokens.is(at + 2, "/") && tokens.kind(at + 3) == Some(TokenKind::Number);
        at += if is_ratio { 4 } else { 2 };
    }
    at
}
