//! A source on which a LIMIT bounds the rows that are read.
//!
//! On a view it does not, since the view may filter, group or join its tables first. So the view's
//! own SELECT is run on only the first rows of those that are large.

use super::mentions::table_of;
use crate::{
    call::Call,
    call::allowance::is_large,
    catalogue::TTL,
    policy::{VisibleTable, discovery},
    sql::{
        quote,
        tree::{Expr, JoinKind, Reference, Relation, Select, Source, Tree, parse, visit::VisitMut},
    },
    store::Age,
    text::find_word,
};

/// How many rows are read of each large table beneath a view.
pub(crate) const ROWS_BENEATH_VIEW: u64 = 200_000;
/// How many times in all a view may name a table. Each read can run on for a few blocks.
const MAX_READS: usize = 12;

pub(crate) enum FirstRows {
    /// The table itself will do.
    Table,
    /// A subquery in brackets, with the view's columns.
    Subquery {
        sql: String,
        /// Whether the view has these very rows. If it groups, say, they only look like its own.
        are_real: bool,
    },
    /// Any read may take all the rows beneath.
    Unbounded,
}

impl FirstRows {
    pub(crate) async fn of(call: &Call, table: &VisibleTable) -> Self {
        if table.engine() != "View" || !is_large(call, table).await {
            return Self::Table;
        }
        Self::of_any(call, table).await
    }

    /// The same for a view of any size.
    pub(crate) async fn of_any(call: &Call, view: &VisibleTable) -> Self {
        let mut reads_left = MAX_READS;
        Self::of_view(call, view, &mut reads_left).await.unwrap_or(Self::Unbounded)
    }

    /// `select`, which stands for `view`, in a form that reads little under `LIMIT 0`, where
    /// subqueries are still run. `None` if it has no such form.
    pub(super) async fn trial(call: &Call, view: &VisibleTable, select: Tree) -> Option<String> {
        if !discovery::runs_subqueries(view) || !is_large(call, view).await {
            return select.print();
        }
        let mut reads_left = MAX_READS;
        Some(cut(call, view, select, &mut reads_left).await?.0)
    }

    async fn of_view(call: &Call, view: &VisibleTable, reads_left: &mut usize) -> Option<Self> {
        let tree = view.query()?.parse()?;
        let stands_alone = tree.setting_names().is_empty()
            && discovery::is_only_its_query(&call.catalogue(), view).await.ok()?;
        if !stands_alone {
            let reads_no_view = view.beneath_view().iter().all(|it| it.engine() != "View");
            return (reads_no_view && passes_every_row_on(&tree)).then_some(Self::Table);
        }
        let (sql, are_real) = cut(call, view, tree, reads_left).await?;
        Some(Self::Subquery { sql: format!("({sql})"), are_real })
    }
}

/// The SQL of `tree` with its large sources cut short, and whether it still gives real rows.
async fn cut(
    call: &Call,
    view: &VisibleTable,
    mut tree: Tree,
    reads_left: &mut usize,
) -> Option<(String, bool)> {
    let is_in_tree = |it: &Reference| match it {
        Reference::Function { name, .. } | Reference::Set(name) => {
            name.as_table(view.database()).is_none_or(|(db, name)| view.source(db, name).is_none())
                && name.single() != Some("merge")
        }
        Reference::Table(_) | Reference::Dictionary(_) => true,
    };
    if !tree.references().iter().all(is_in_tree) {
        return None;
    }
    let mut names = Vec::new();
    tree.for_each_select(|select| {
        let own = select.sources().filter_map(|source| table_of(source, view.database()));
        names.extend(own.map(|(database, name)| (database.to_owned(), name.to_owned())));
    });
    *reads_left = reads_left.checked_sub(names.len())?;
    names.sort_unstable();
    names.dedup();

    let written = tree.print()?;
    let mut cutter = Cutter { database: view.database(), starts: Vec::new(), cuts: 0 };
    let mut are_real = true;
    for (database, name) in names {
        let table = view.source(&database, &name)?;
        let rows = discovery::stored_rows(&call.catalogue(), &table).await;
        if rows.is_some_and(|rows| rows <= ROWS_BENEATH_VIEW) {
            continue;
        }
        let mut source = table.quoted();
        if table.engine() == "View" {
            match Box::pin(FirstRows::of_view(call, &table, reads_left)).await? {
                FirstRows::Subquery { sql, are_real: are_inner_real } => {
                    are_real &= are_inner_real;
                    source = sql;
                }
                FirstRows::Table => {}
                FirstRows::Unbounded => return None,
            }
        }
        let schema = discovery::schema(&call.catalogue(), &table, Age::AtMost(TTL)).await.ok()?;
        // To a `*` over the subquery, a computed column would be one like any other.
        let columns = schema.columns.iter().filter(|it| {
            !it.is_ephemeral() && (!it.is_computed() || find_word(&written, &it.name).is_some())
        });
        let columns: Vec<_> = columns.map(|it| quote::name(&it.name)).collect();
        let start = parse(&format!(
            "SELECT {} FROM {source} LIMIT {ROWS_BENEATH_VIEW}",
            columns.join(", ")
        ));
        cutter.starts.push((table, Relation::Subquery(start.select_query()?.clone().into())));
    }
    let is_first_cut = row_wise(&tree)
        .and_then(|select| select.sources().next())
        .is_some_and(|it| cutter.start_of(it).is_some() && !it.is_final && it.sample.is_none());
    cutter.tree(&mut tree);
    Some((tree.print()?, are_real && (cutter.cuts == 0 || cutter.cuts == 1 && is_first_cut)))
}

struct Cutter<'a> {
    database: &'a str,
    starts: Vec<(VisibleTable, Relation)>,
    cuts: usize,
}

impl Cutter<'_> {
    fn start_of(&self, source: &Source) -> Option<&Relation> {
        let name = table_of(source, self.database)?;
        self.starts.iter().find(|(it, _)| (it.database(), it.name()) == name).map(|it| &it.1)
    }
}

impl VisitMut for Cutter<'_> {
    fn select(&mut self, select: &mut Select) {
        // The walk comes first, so that it does not go into what is put in.
        self.walk_select(select);
        for source in select.sources_mut() {
            let Some(relation) = self.start_of(source).cloned() else { continue };
            source.replace_with(relation);
            self.cuts += 1;
        }
        // A subquery takes no PREWHERE.
        select.move_prewhere_to_where();
    }
}

/// The statement's one SELECT, if each row that it gives comes from one row of its first source.
fn row_wise(tree: &Tree) -> Option<&Select> {
    let select = tree.select_query()?.only_select()?;
    let takes_many_rows = |expr: &Expr| expr.is_window() || expr.is_aggregate();
    let is_row_wise = select.group == Default::default()
        && select.limit == Default::default()
        && select.limit_by.is_none()
        && select.having.is_none()
        && select.qualify.is_none()
        && select.with.items.is_empty()
        && select.joins().all(|it| !matches!(it.kind, JoinKind::Right | JoinKind::Full))
        && !select.items.iter().any(|item| item.contains(takes_many_rows));
    is_row_wise.then_some(select)
}

/// Whether it gives a row as soon as it has read one.
fn passes_every_row_on(tree: &Tree) -> bool {
    let is_table = |it: &Source| matches!(it.relation, Relation::Table(_)) && !it.is_final;
    !tree.has_value_subquery()
        && row_wise(tree).is_some_and(|select| {
            select.from.len() == 1
                && select.sources().all(is_table)
                && select.prewhere.is_none()
                && select.filter.is_none()
                && select.order.is_empty()
                && !select.is_distinct
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_the_first_source_gives_real_rows_only_if_each_row_stands_alone() {
        for (sql, is_row_wise, passes_on) in [
            ("SELECT a + 1 FROM t", true, true),
            ("SELECT a FROM t WHERE b = 1", true, false),
            ("SELECT a FROM t ORDER BY a", true, false),
            ("SELECT a FROM t FINAL", true, false),
            ("SELECT a FROM t LEFT JOIN u USING (k)", true, false),
            ("SELECT a - (SELECT avg(a) FROM u) FROM t", true, false),
            ("SELECT a FROM t FULL JOIN u USING (k)", false, false),
            ("SELECT round(sumIf(a, b)) FROM t", false, false),
            ("SELECT row_number() OVER () FROM t", false, false),
            ("SELECT a FROM t GROUP BY a", false, false),
            ("SELECT a FROM t ORDER BY a LIMIT 5", false, false),
            ("SELECT a FROM t EXCEPT SELECT a FROM u", false, false),
        ] {
            let tree = parse(sql);
            let found = (row_wise(&tree).is_some(), passes_every_row_on(&tree));
            assert_eq!(found, (is_row_wise, passes_on), "{sql}");
        }
    }
}
