//! The places where a probe reads a table, and what may be done at each to read less.

use std::collections::HashSet;

use crate::{
    catalogue::Column,
    sql::tree::{
        Chain, Expr, Relation, Select, Source, Tree,
        visit::{Visit, VisitMut},
    },
};

/// The alias of a table that is of no use to its probe unless all of it is read.
pub(super) const WHOLE: &str = "_whole";

/// What becomes of a table's rows, and so how many of them fit in memory.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Fate {
    /// They pass by, and leave at most a hash each.
    Streamed,
    /// A join, a set or one of the caller's subqueries may keep them.
    Held,
    /// See [`WHOLE`]. They pass by, and leave nothing.
    Whole,
}

pub(super) struct Read {
    pub(super) source: Source,
    pub(super) fate: Fate,
    /// The filters of its SELECT, if it is the only source.
    filters: Vec<Expr>,
    aliases: HashSet<String>,
}

impl Read {
    /// In the order in which [`replace`] takes their replacements.
    pub(super) fn all(tree: &mut Tree) -> Vec<Self> {
        let mut reads = Vec::new();
        let mut has_join = false;
        each_select(tree, |select| {
            has_join |= select.sources().count() > 1;
            let sources = select.sources().filter(|source| is_read(source));
            reads.extend(sources.map(|source| Self::in_select(select, source)));
        });
        let has_whole = reads.iter().any(|read| read.source.alias.as_deref() == Some(WHOLE));
        for read in &mut reads {
            read.fate = match read.source.alias.as_deref() {
                Some(WHOLE) => Fate::Whole,
                Some("_s0") if !has_whole => Fate::Streamed,
                Some(alias) if alias.starts_with("_s") && !has_join => Fate::Streamed,
                _ => Fate::Held,
            };
        }
        reads
    }

    fn in_select(select: &Select, source: &Source) -> Self {
        let mut filters = Vec::new();
        if select.from.len() == 1 && source.columns.is_empty() {
            select.prewhere.iter().chain(&select.filter).for_each(|it| split(it, &mut filters));
        }
        let mut words = Words::default();
        words.select(select);
        Self { source: source.clone(), fate: Fate::Held, filters, aliases: words.aliases }
    }

    /// The filters that mean the same in a subquery of their own, and name only `columns`.
    pub(super) fn filters_on(&self, columns: &[&Column]) -> Vec<Expr> {
        let is_foreign = |expr: &Expr| match expr {
            Expr::Name(name) => {
                let is_own = match &name.0[..] {
                    [only] => !self.aliases.contains(only),
                    [qualifier, _] => self.source.qualifier() == Some(qualifier),
                    _ => false,
                };
                !is_own || columns.iter().all(|column| column.name != name.last())
            }
            Expr::Call(call) => call.name.eq_ignore_ascii_case("arrayJoin"),
            Expr::Subquery(_) | Expr::Exists(_) | Expr::Cte(_) | Expr::Alias(..) => true,
            _ => false,
        };
        self.filters.iter().filter(|filter| !filter.contains(is_foreign)).cloned().collect()
    }
}

/// Puts each relation in the place of its read. `None` leaves one as it is.
pub(super) fn replace(tree: &mut Tree, relations: Vec<Option<Relation>>) {
    let mut relations = relations.into_iter();
    each_select(tree, |select| {
        let mut is_changed = false;
        for source in select.sources_mut().filter(|source| is_read(source)) {
            if let Some(relation) = relations.next().flatten() {
                source.replace_with(relation);
                is_changed = true;
            }
        }
        // A subquery takes no PREWHERE.
        if is_changed {
            select.move_prewhere_to_where();
        }
    });
}

/// The names in a statement.
#[derive(Default)]
pub(super) struct Words {
    parts: HashSet<String>,
    aliases: HashSet<String>,
    has_matcher: bool,
    /// A CTE's tables are read once for each use of it.
    pub(super) cte_uses: u64,
}

impl Words {
    pub(super) fn may_use(&self, column: &Column) -> bool {
        let root = column.name.split('.').next().unwrap_or_default();
        self.parts.contains(&column.name)
            || self.parts.contains(root)
            || self.has_matcher && !column.is_computed()
    }
}

impl Visit for Words {
    fn select(&mut self, select: &Select) {
        self.has_matcher |= select.joins().any(|join| join.is_natural);
        self.walk_select(select);
    }

    fn source(&mut self, source: &Source) {
        self.has_matcher |= !source.columns.is_empty();
        self.cte_uses += u64::from(matches!(source.relation, Relation::Cte(_)));
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Name(name) => self.parts.extend(name.0.iter().cloned()),
            Expr::Alias(_, alias) => self.aliases.extend([alias.clone()]),
            Expr::Matcher(_) => self.has_matcher = true,
            Expr::Cte(_) => self.cte_uses += 1,
            _ => {}
        }
        self.walk_expr(expr);
    }
}

fn is_read(source: &Source) -> bool {
    matches!(source.relation, Relation::Table(_) | Relation::Function { .. })
}

fn split(filter: &Expr, parts: &mut Vec<Expr>) {
    match filter.without_brackets() {
        Expr::Chain(Chain::And, all) => all.iter().for_each(|part| split(part, parts)),
        _ => parts.push(filter.clone()),
    }
}

/// Each SELECT comes after those inside it, so what `visit` puts in is not walked.
fn each_select(tree: &mut Tree, visit: impl FnMut(&mut Select)) {
    struct Each<F>(F);
    impl<F: FnMut(&mut Select)> VisitMut for Each<F> {
        fn select(&mut self, select: &mut Select) {
            self.walk_select(select);
            self.0(select);
        }
    }
    Each(visit).tree(tree);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::tree::parse;

    #[test]
    fn only_the_rows_of_a_probes_first_source_pass_by() {
        let fates = |sql: &str| Vec::from_iter(Read::all(&mut parse(sql)).iter().map(|it| it.fate));
        assert_eq!(
            fates("SELECT 1 FROM (SELECT a FROM t AS _s0) x, (SELECT a FROM u AS _s1) y"),
            [Fate::Streamed, Fate::Held]
        );
        assert_eq!(fates("SELECT 1 FROM (SELECT a FROM t GROUP BY a) AS _s0"), [Fate::Held]);
        assert_eq!(
            fates("SELECT 1 FROM (SELECT a FROM u AS _whole) x, (SELECT a FROM t AS _s0) y"),
            [Fate::Whole, Fate::Held]
        );
    }

    #[test]
    fn a_filter_moves_only_if_it_names_the_tables_own_columns() {
        let sql = "SELECT a + 1 AS a FROM t WHERE a = 1 AND (t.a = 2 AND b = 3) AND c = 4 AND b IN (SELECT 5)";
        let columns = ["a", "b"].map(|name| Column::derived(name, "UInt8"));
        let filters = Read::all(&mut parse(sql))[0].filters_on(&Vec::from_iter(&columns));
        assert_eq!(Vec::from_iter(filters.iter().map(Expr::readable)), ["t.a = 2", "b = 3"]);
    }
}
