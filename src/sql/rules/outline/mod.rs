//! What the read-only rules need of a statement's structure: its tables and its closing clauses.
//!
//! ClickHouse reserves no word, so `SELECT from FROM t` is valid. As in its parser, a word is a
//! keyword only where an operand has just ended. The walk is a good guess rather than a proof, so
//! everything else goes by the tree. It shares nothing with the tree's grammar, and so checks SQL
//! that is printed from a tree independently.

mod operands;
mod walk;

use std::{borrow::Cow, ops::Range};

#[derive(Default)]
pub(super) struct Outline<'a> {
    /// Each name that stands where a table can, including a CTE's.
    pub(super) tables: Vec<TableRef<'a>>,
    /// The `SETTINGS` words that stand where a clause can begin.
    pub(super) settings: Vec<usize>,
    /// The `FORMAT` word of a closing FORMAT clause.
    pub(super) format: Option<usize>,
    /// Whether the outermost queries are joined by `UNION`, `EXCEPT` or `INTERSECT`.
    pub(super) has_set_operator: bool,
}

pub(super) struct TableRef<'a> {
    /// The dotted parts of the name.
    pub(super) parts: Vec<Cow<'a, str>>,
    /// The token at which the name starts.
    pub(super) start: usize,
    /// With their brackets. Only table functions and parameterised views have any.
    pub(super) arguments: Range<usize>,
}

impl TableRef<'_> {
    pub(super) fn is_call(&self) -> bool {
        !self.arguments.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tokens::Tokens;

    fn tables(sql: &str) -> String {
        let tokens = Tokens::new(sql).unwrap();
        let outline = Outline::of(&tokens);
        let names: Vec<_> = outline.tables.iter().map(|table| table.parts.join(".")).collect();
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
            ("WITH a AS (SELECT 1 FROM a) SELECT 1 FROM a UNION ALL SELECT 1 FROM a", "a a a"),
            ("SELECT 1 FROM (WITH a AS (SELECT 1) SELECT 1 FROM a), a", "a a"),
            ("WITH RECURSIVE a AS (SELECT 1 UNION ALL SELECT 1 FROM a) SELECT 1 FROM a", "a a"),
            ("DESC TABLE `a\\x41`", "aA"),
            ("EXPLAIN indexes = 1 SELECT 1 FROM a", "a"),
            ("SHOW TABLES FROM a", ""),
            ("SELECT x step FROM a", "a"),
            ("SELECT (1) over FROM (SELECT 1 fetch FROM a) in JOIN b select, c", "a b c"),
            ("SELECT CASE from WHEN 1 THEN from ELSE to END then FROM a", "a"),
            ("SELECT f() OVER window, * APPLY format FROM a", "a"),
            ("SELECT * APPLY(x -> (SELECT max(c) step FROM a)) FROM b", "a b"),
            ("WITH 1 AS as SELECT as FROM a", "a"),
            ("SELECT (WITH 1 AS as SELECT 1 AS as FROM a)", "a"),
        ] {
            assert_eq!(tables(sql), expected, "{sql}");
        }
    }
}
