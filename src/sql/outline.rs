//! The skeleton of a statement: its SELECTs, the tables they read, and their closing clauses.
//!
//! ClickHouse reserves no word, so `SELECT from FROM t` is valid. As in its parser, a word is a
//! keyword only where an operand has just ended. The walk is a good guess rather than a proof:
//! every rule that must hold is also checked without it, or confirmed by ClickHouse's parser.

use std::{borrow::Cow, ops::Range};

use super::{lexer::TokenKind, tokens::Tokens};

/// Words after which an operand must come.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "REGEXP", "BETWEEN", "AS", "BY", "WHEN", "THEN",
    "ELSE", "DIV", "MOD", "OVER", "APPLY", "EXCEPT", "FROM", "TO", "STEP", "ON", "USING",
];

/// Words that can follow a table without being its alias.
#[rustfmt::skip]
const NOT_ALIASES: &[&str] = &[
    "ALL", "ANTI", "ANY", "ARRAY", "ASOF", "CROSS", "EXCEPT", "FETCH", "FINAL", "FORMAT", "FULL",
    "GLOBAL", "GROUP", "HAVING", "INNER", "INTERSECT", "INTO", "JOIN", "LEFT", "LIMIT", "LOCAL",
    "NATURAL", "OFFSET", "ON", "ONLY", "ORDER", "PARALLEL", "PASTE", "PREWHERE", "QUALIFY", "RIGHT",
    "SAMPLE", "SELECT", "SEMI", "SETTINGS", "STREAM", "UNION", "USING", "WHERE", "WINDOW", "WITH",
];

const LATER_CLAUSES: &[&str] = &["GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "WITH"];

#[derive(Default)]
pub(crate) struct Outline<'a> {
    pub(crate) selects: Vec<Select>,
    pub(crate) tables: Vec<TableRef<'a>>,
    pub(crate) ctes: Vec<Cte<'a>>,
    /// The lone names in `x IN name`: each a table, a CTE, an alias or a column.
    pub(crate) in_operands: Vec<usize>,
    /// The `SETTINGS` words that stand where a clause can begin.
    pub(super) settings: Vec<usize>,
    /// The `FORMAT` word of a closing FORMAT clause.
    pub(super) format: Option<usize>,
    /// The `UNION`, `EXCEPT` and `INTERSECT` words that join the outermost queries.
    pub(super) set_operators: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Select {
    /// Its clauses, up to but without SETTINGS and FORMAT.
    pub(crate) tokens: Range<usize>,
    /// Inside no bracket, other than those round the whole statement.
    pub(super) outermost: bool,
    /// Ends on an operand, so that a further clause can follow.
    pub(super) finished: bool,
    /// Each with its keyword.
    pub(crate) prewhere: Option<Range<usize>>,
    pub(crate) filter: Option<Range<usize>>,
    /// Its `TOP`, `LIMIT`, `OFFSET` and `FETCH` words.
    pub(crate) limits: Vec<usize>,
}

pub(crate) struct TableRef<'a> {
    /// The dotted parts of the name.
    pub(crate) parts: Vec<Cow<'a, str>>,
    pub(crate) name: Range<usize>,
    /// With their brackets. Only table functions and parameterised views have any.
    pub(crate) arguments: Range<usize>,
    pub(crate) alias: Range<usize>,
    /// `FINAL` and `SAMPLE`.
    pub(crate) modifiers: Range<usize>,
    pub(crate) is_final: bool,
    pub(crate) select: usize,
}

impl TableRef<'_> {
    pub(crate) fn is_call(&self) -> bool {
        !self.arguments.is_empty()
    }

    /// The database and table that this names, unless it has too many parts.
    pub(crate) fn resolve<'s>(&'s self, default_database: &'s str) -> Option<(&'s str, &'s str)> {
        match self.parts.as_slice() {
            [table] => Some((default_database, table)),
            [database, table] => Some((database, table)),
            _ => None,
        }
    }
}

pub(crate) struct Cte<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) token: usize,
    /// The SELECT that it belongs to.
    owner: Range<usize>,
    /// Past its owner, if that is the first arm of a UNION, EXCEPT or INTERSECT.
    scope_end: usize,
    /// Where the name still means the table: its own body, unless it is recursive.
    blind: Range<usize>,
}

impl<'a> Outline<'a> {
    pub(crate) fn of(tokens: &Tokens<'a>) -> Self {
        let mut range = unbracketed(tokens, 0..tokens.len());
        let outline = Self::default();
        let mut walk = Walk { tokens, outline };
        let mut entry = Clause::Start;
        if tokens.is_any(0, &["DESC", "DESCRIBE"]) && !has_select(tokens, range.clone()) {
            range.start = 1 + usize::from(tokens.is(1, "TABLE") && tokens.len() > 2);
            entry = Clause::Tables;
        }
        walk.query(range, entry, true);
        walk.outline
    }

    /// Whether `name`, used at token `at`, means a CTE.
    pub(crate) fn is_cte(&self, name: &str, at: usize) -> bool {
        let mut named = self.ctes.iter().filter(|cte| cte.name == name);
        named.any(|cte| (cte.owner.start..cte.scope_end).contains(&at) && !cte.blind.contains(&at))
    }

    pub(crate) fn names_cte(&self, table: &TableRef) -> bool {
        let [name] = table.parts.as_slice() else {
            return false;
        };
        !table.is_call() && self.is_cte(name, table.name.start)
    }
}

fn unbracketed(tokens: &Tokens, mut range: Range<usize>) -> Range<usize> {
    while tokens.is(range.start, "(") && tokens.after(range.start) == range.end {
        range = tokens.inside(range.start);
    }
    range
}

fn has_select(tokens: &Tokens, range: Range<usize>) -> bool {
    let mut level = tokens.level(range);
    level.any(|at| tokens.is(at, "SELECT") && !tokens.follows(at, &[".", "AS"]))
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
    Prewhere,
    Where,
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
        } else if tokens.is(at, "IN") {
            let name = at + 1 + usize::from(tokens.is(at + 1, "(") && tokens.is(at + 3, ")"));
            if tokens.is_name(name) && !tokens.is_any(name + 1, &[".", "(", "["]) {
                self.outline.in_operands.push(name);
            }
        }
    }

    /// Walks queries joined by set operators.
    fn query(&mut self, range: Range<usize>, entry: Clause, outermost: bool) {
        let known = self.outline.ctes.len();
        let mut at = self.select(range.clone(), entry, outermost);
        // ClickHouse lends the first arm's CTEs to the others, even if that arm is in brackets.
        let first_arm = unbracketed(self.tokens, range.start..at);
        for cte in self.outline.ctes[known..].iter_mut().filter(|cte| cte.owner == first_arm) {
            cte.scope_end = range.end;
        }
        while at < range.end {
            if outermost {
                self.outline.set_operators.push(at);
            }
            at = self.select(at + 1..range.end, Clause::Start, outermost);
        }
    }

    /// Walks one SELECT, and returns where its set operator or the range's end is.
    fn select(&mut self, range: Range<usize>, mut clause: Clause, outermost: bool) -> usize {
        let tokens = self.tokens;
        let index = self.outline.selects.len();
        self.outline.selects.push(Select::default());
        let mut select = Select { outermost, ..Select::default() };
        let is_query = has_select_ahead(tokens, &range);
        let (mut projected, mut recursive, mut complete) = (false, false, false);
        let mut wants_table = clause == Clause::Tables;
        let mut ctes = Vec::new();
        let mut at = range.start;
        while at < range.end {
            if std::mem::take(&mut wants_table) {
                (at, complete) = (self.table(at, index), true);
                select.tokens.end = at;
                select.finished = true;
                continue;
            }
            let is = |word| tokens.is(at, word);
            let mut next = None;
            if tokens.kind(at) != Some(TokenKind::Word) || tokens.follows(at, &[".", "AS"]) {
                wants_table = clause == Clause::Tables && is(",");
            } else if is("SELECT") && !projected {
                (next, projected) = (Some(Clause::Projection), true);
            } else if clause == Clause::Start && is("WITH") {
                next = Some(Clause::With);
                recursive = tokens.is(at + 1, "RECURSIVE");
            } else if is("FROM") && is_query && begins_tables(tokens, at, clause, complete) {
                (next, wants_table) = (Some(Clause::Tables), true);
            } else if is("TOP") && tokens.follows(at, &["SELECT", "DISTINCT", "ALL"]) {
                let count = at + 1 + usize::from(tokens.is(at + 1, "("));
                if tokens.kind(count) == Some(TokenKind::Number) {
                    select.limits.push(at);
                }
            } else if complete || clause == Clause::Start {
                if is_set_operator(tokens, at) {
                    break;
                }
                next = self.next_clause(at, clause, &range, &mut select);
                wants_table = next == Some(Clause::Tables);
            }
            if clause == Clause::With && next.is_none() {
                ctes.extend(cte_body(tokens, at).map(|body| (at, body)));
            }
            self.operand(at);

            complete = next.is_none() && ends_operand(tokens, at, complete);
            clause = next.unwrap_or(clause);
            let end = tokens.after(at);
            match clause {
                Clause::Prewhere => select.prewhere.get_or_insert(at..end).end = end,
                Clause::Where => select.filter.get_or_insert(at..end).end = end,
                _ => {}
            }
            if clause != Clause::Tail {
                select.tokens.end = end;
                select.finished = complete && projected;
            }
            at = end;
        }
        select.tokens.start = range.start;
        self.outline.selects[index] = select;
        self.outline.ctes.extend(ctes.into_iter().map(|(token, body)| Cte {
            name: tokens.value(token),
            token,
            owner: range.start..at,
            scope_end: at,
            blind: if recursive { 0..0 } else { body },
        }));
        at
    }

    /// The clause that the word at `at` begins, if it begins one.
    fn next_clause(
        &mut self,
        at: usize,
        current: Clause,
        range: &Range<usize>,
        select: &mut Select,
    ) -> Option<Clause> {
        let tokens = self.tokens;
        let is = |word| tokens.is(at, word);
        let joining = matches!(current, Clause::Tables | Clause::JoinList);
        let closes = |end: usize| end == range.end || tokens.is(end, "SETTINGS");
        Some(if is("FORMAT") && select.outermost && tokens.is_name(at + 1) && closes(at + 2) {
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
        } else if is("PREWHERE") {
            Clause::Prewhere
        } else if is("WHERE") {
            Clause::Where
        } else if tokens.is_any(at, &["LIMIT", "OFFSET", "FETCH"]) {
            select.limits.push(at);
            Clause::Later
        } else if tokens.is_any(at, LATER_CLAUSES) {
            Clause::Later
        } else {
            return None;
        })
    }

    /// Walks one table expression, and returns where it ends.
    fn table(&mut self, start: usize, select: usize) -> usize {
        let tokens = self.tokens;
        if tokens.is(start, "(") {
            let inside = tokens.inside(start);
            // Without a SELECT, brackets hold rows of VALUES, a join, or bracketed queries.
            if has_select(tokens, inside.clone()) || tokens.is(start + 1, "VALUES") {
                self.bracket(start);
            } else {
                self.query(inside, Clause::Tables, false);
            }
            return tokens.after(start);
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
        let name = start..at;
        if tokens.is(at, "(") {
            self.bracket(at);
            at = tokens.after(at);
        }
        let arguments = name.end..at;
        let alias = at..alias_end(tokens, at);
        let modifiers = alias.end..modifiers_end(tokens, alias.end);
        let end = modifiers.end;
        self.outline.tables.push(TableRef {
            parts,
            name,
            arguments,
            is_final: tokens.is(alias.end, "FINAL"),
            alias,
            modifiers,
            select,
        });
        end
    }
}

/// The query in `name [(columns)] AS [MATERIALIZED] (query)`, if that starts at `at`.
fn cte_body(tokens: &Tokens, at: usize) -> Option<Range<usize>> {
    let keyword = if tokens.is(at + 1, "(") { tokens.after(at + 1) } else { at + 1 };
    let body = keyword + 1 + usize::from(tokens.is(keyword + 1, "MATERIALIZED"));
    (tokens.is_name(at) && tokens.is(keyword, "AS") && tokens.is(body, "("))
        .then(|| tokens.inside(body))
}

/// Stops at the first SELECT, so a long chain of unions is still walked in linear time.
fn has_select_ahead(tokens: &Tokens, range: &Range<usize>) -> bool {
    let start = range.start + usize::from(tokens.is_any(range.start, &["ALL", "DISTINCT"]));
    !tokens.is(start, "(") && has_select(tokens, range.clone())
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

/// Whether an operand has just ended after the token at `at`, given whether one had before it.
fn ends_operand(tokens: &Tokens, at: usize, complete: bool) -> bool {
    match tokens.kind(at) {
        Some(TokenKind::Word) if tokens.follows(at, &[".", "AS"]) => true,
        Some(TokenKind::Word) if complete => !tokens.is_any(at, OPERATORS),
        Some(TokenKind::Word) => {
            let is_distinct_from = tokens.is(at, "FROM")
                && tokens.follows(at, &["DISTINCT"])
                && tokens.follows(at - 1, &["IS", "NOT"]);
            let is_prefix = tokens.is_any(at, &["NOT", "DISTINCT"])
                || tokens.is(at, "IN") && tokens.follows(at, &["NOT"])
                || tokens.is(at, "BY") && tokens.follows(at, &["GROUP", "ORDER"]);
            !is_distinct_from && !is_prefix
        }
        Some(TokenKind::Symbol) => tokens.is(at, "*") && !complete,
        Some(TokenKind::Dot) => false,
        _ => true,
    }
}

fn alias_end(tokens: &Tokens, at: usize) -> usize {
    let end = if tokens.is(at, "AS") && tokens.is_name(at + 1) {
        at + 2
    } else if tokens.is_name(at) && !tokens.is_any(at, NOT_ALIASES) {
        at + 1
    } else {
        return at;
    };
    if tokens.is(end, "(") { tokens.after(end) } else { end }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn tables(sql: &str) -> String {
        let tokens = Tokens::new(sql).unwrap();
        let outline = Outline::of(&tokens);
        let real = outline.tables.iter().filter(|t| !outline.names_cte(t));
        let names: Vec<_> = real.map(|table| table.parts.join(".")).collect();
        names.join(" ")
    }

    #[test]
    fn finds_tables_and_nothing_else() {
        for (sql, expected) in [
            ("SELECT from, to FROM a.b WHERE from = 1", "a.b"),
            ("SELECT x, FROM a", "a"),
            ("SELECT x, from FROM a", "a"),
            ("SELECT TOP 3 * FROM a", "a"),
            ("SELECT DISTINCT from FROM a", "a"),
            ("SELECT x IS NOT DISTINCT FROM y, extract(DAY FROM z) FROM a", "a"),
            ("FROM a, b SELECT x, y", "a b"),
            ("SELECT 1 FROM a ARRAY JOIN x, y LEFT JOIN b USING p, q, r", "a b"),
            ("SELECT 1 FROM a x FINAL JOIN b ON x.i = b.i, c ORDER BY p, q", "a b c"),
            ("SELECT * EXCEPT (x) FROM a EXCEPT (SELECT 1 FROM b)", "a b"),
            (
                "SELECT 1 FROM (a JOIN b USING x), ((SELECT 1 FROM c) UNION ALL SELECT 1 FROM d)",
                "a b c d",
            ),
            ("SELECT x FROM a ORDER BY x WITH FILL FROM y TO z", "a"),
            ("WITH a AS (SELECT 1 FROM a) SELECT 1 FROM a UNION ALL SELECT 1 FROM a", "a"),
            ("SELECT 1 FROM (WITH a AS (SELECT 1) SELECT 1 FROM a), a", "a"),
            ("WITH RECURSIVE a AS (SELECT 1 UNION ALL SELECT 1 FROM a) SELECT 1 FROM a", ""),
            ("DESC TABLE `a\\x41`", "aA"),
            ("EXPLAIN indexes = 1 SELECT 1 FROM a", "a"),
            ("SHOW TABLES FROM a", ""),
        ] {
            assert_eq!(tables(sql), expected, "{sql}");
        }
    }
}
