//! FINAL on a view does not reach its tables, so the view's own SELECT is corrected and read instead.

use super::{CurrentRows, declared::view_caveat};
use crate::{
    advice::{FirstRows, mentions::table_of, unmerged::handles_unmerged},
    call::Call,
    catalogue::{TTL, engines::Merging},
    error::Result,
    policy::{TableSchema, VisibleTable, discovery},
    sql::tree::{
        Expr, Reference, Select, Source, Tree,
        visit::{Visit, VisitMut},
    },
    store::Age,
};

const MAX_ALIASES: usize = 4;

impl CurrentRows {
    pub(super) async fn look_through_view(
        &mut self,
        call: &Call,
        schema: &TableSchema,
        tables_left: &mut usize,
    ) -> Result<()> {
        let view = &schema.table;
        let caveat = format!(
            "The view `{}` may pass on old versions of rows, or deleted ones, so counts and sums can be too high. It needs FINAL and a test of any delete flag.",
            view.short_name()
        );
        let uncounted = view.reads_declared_rows().then(|| view_caveat(&view.short_name()));
        let Some(tree) = view.query().and_then(|query| query.parse()) else {
            let may_be_stale = discovery::may_pass_on_stale_rows(&call.catalogue(), schema).await?;
            self.caveats.extend(may_be_stale.then_some(caveat));
            self.caveats.extend(uncounted);
            return Ok(());
        };
        let mut names = Vec::new();
        let mut source_count = 0;
        tree.for_each_select(|select| {
            let own = select.sources().filter_map(|source| table_of(source, view.database()));
            for (database, name) in own {
                source_count += 1;
                names.push((database.to_owned(), name.to_owned()));
            }
        });
        names.sort_unstable();
        names.dedup();
        let mut tables = Vec::new();
        for table in names.iter().filter_map(|(database, name)| view.source(database, name)) {
            if !may_hold_versions(&table) && !table.has_declared_rows() {
                continue;
            }
            let Some(left) = tables_left.checked_sub(1) else {
                self.caveats.extend([caveat].into_iter().chain(uncounted));
                return Ok(());
            };
            *tables_left = left;
            let schema = discovery::schema(&call.catalogue(), &table, Age::AtMost(TTL)).await?;
            tables.push((table, Self::within(call, &schema, tables_left).await?));
        }

        // A view that tests the flag has made its own choice of rows.
        self.flag.take_if(|flag| tests_column(&tree, &flag.name, &[]));
        let has_versions = tables.iter().any(|(table, _)| may_hold_versions(table));
        if !has_versions {
            self.leave_flag_untested(&view.short_name());
        }
        let passes_rows_on = source_count == 1 && only_selects_columns(&tree);
        let mut corrector = Corrector {
            written: &tree,
            database: view.database(),
            tables: &tables,
            flag_tested_outside: self.flag.as_ref().filter(|_| passes_rows_on).map(|it| &*it.name),
            has_several_sources: source_count > 1,
            is_beyond_correction: false,
            caveats: &mut self.caveats,
            declared: Vec::new(),
        };
        let mut corrected = tree.clone();
        corrector.tree(&mut corrected);
        // What is read by `IN name`, or through a parameterised view, is not in the tree to correct.
        let is_indirect =
            |it: &Reference| matches!(it, Reference::Function { .. } | Reference::Set(_));
        let Corrector { is_beyond_correction, declared, .. } = corrector;
        let reads_indirectly = tree.references().iter().any(is_indirect);
        if is_beyond_correction
            || reads_indirectly
                && discovery::may_pass_on_stale_rows(&call.catalogue(), schema).await?
        {
            self.caveats.extend([caveat].into_iter().chain(uncounted));
            return Ok(());
        } else if corrected == tree {
            self.caveats.extend(uncounted.filter(|_| reads_indirectly));
            return Ok(());
        }
        // A caller may not be allowed to send the settings that a view holds.
        let stands_alone = tree.setting_names().is_empty()
            && discovery::is_only_its_query(&call.catalogue(), view).await?;
        let is_corrected = match corrected.print().filter(|_| stands_alone) {
            Some(subquery) => {
                let trial = FirstRows::trial(call, view, corrected).await;
                self.adopt(call, subquery, trial.as_deref()).await?
            }
            None => false,
        };
        if is_corrected {
            self.declared_beneath = declared;
        } else {
            self.caveats.extend(has_versions.then_some(caveat).into_iter().chain(uncounted));
        }
        Ok(())
    }
}

fn may_hold_versions(table: &VisibleTable) -> bool {
    table.engine() == "View" || table.merging().is_some()
}

/// Makes each SELECT of a view read the current rows of its tables.
struct Corrector<'a> {
    written: &'a Tree,
    database: &'a str,
    tables: &'a [(VisibleTable, CurrentRows)],
    /// A delete flag that the view passes on, for its reader to test.
    flag_tested_outside: Option<&'a str>,
    has_several_sources: bool,
    /// Set if a correction could itself give wrong figures.
    is_beyond_correction: bool,
    caveats: &'a mut Vec<String>,
    /// A note for each of the team's conditions that it has added.
    declared: Vec<String>,
}

impl Corrector<'_> {
    /// What should take the place of `source` in `select`, if anything.
    fn corrected(&mut self, select: &Select, source: &Source) -> Option<Source> {
        let name = table_of(source, self.database)?;
        let (table, rows) =
            self.tables.iter().find(|(it, _)| (it.database(), it.name()) == name)?;
        let mut rows = rows.clone();
        let others: Vec<_> =
            select.sources().filter(|it| *it != source).filter_map(Source::qualifier).collect();
        rows.flag.take_if(|flag| self.flag_tested_outside == Some(&flag.name));
        let mut filters_before_merging = rows.declared.take_if(|it| it.is_met_by(select)).is_some();
        if let Some(flag) = rows.flag.take_if(|it| tests_column(self.written, &it.name, &others)) {
            // A test in another SELECT may be of another source, as in another arm of a UNION.
            let mut counter = Counter { column: &flag.name, other_tables: &others, count: 0 };
            counter.select(select);
            self.is_beyond_correction |= self.has_several_sources && counter.count == 0;
            let is_in = |clause: &Option<Expr>| {
                clause.as_ref().is_some_and(|it| it.contains(|expr| counter.is_column(expr)))
            };
            let mut is_in_condition = false;
            self.written.for_each_select(|it| {
                is_in_condition |= [&it.filter, &it.having, &it.qualify].into_iter().any(is_in);
            });
            self.is_beyond_correction |= !is_in_condition || is_in(&select.prewhere);
            // Without FINAL, this drops the deletion and leaves the version before it as the newest.
            filters_before_merging |= is_in(&select.filter);
        }
        let is_final = source.is_final || self.written.turns_on("final");
        let is_handled = |merging| handles_unmerged(select, merging, &table.sign_column_test());
        if !is_final
            && !filters_before_merging
            && rows.flag.is_none()
            && rows.declared.is_none()
            && table.merging().is_some_and(is_handled)
        {
            return None;
        }
        rows.expect_any_use();
        for caveat in &rows.caveats {
            if !self.caveats.contains(caveat) {
                self.caveats.push(caveat.clone());
            }
        }
        for note in rows.declared_notes() {
            if !self.declared.contains(&note) {
                self.declared.push(note);
            }
        }
        // PREWHERE runs before FINAL, and so can bring an old version back. FINAL on a Summing table
        // mixes up the columns outside its key, which the view's reader may group by.
        self.is_beyond_correction |= rows.is_final
            && !is_final
            && (select.prewhere.is_some() || table.merging() == Some(Merging::Summing));
        if !rows.needs_more_than_final() {
            return (rows.is_final && !is_final)
                .then(|| Source { is_final: true, ..source.clone() });
        }
        Some(Source {
            relation: rows.as_relation(self.written)?,
            alias: source.qualifier().map(Into::into),
            is_final: false,
            ..source.clone()
        })
    }
}

impl VisitMut for Corrector<'_> {
    fn select(&mut self, select: &mut Select) {
        let corrected: Vec<_> = select.sources().map(|it| self.corrected(select, it)).collect();
        // The walk comes first, so that it does not go into the corrections.
        self.walk_select(select);
        for (source, corrected) in select.sources_mut().zip(corrected) {
            if let Some(corrected) = corrected {
                *source = corrected;
            }
        }
    }
}

/// Whether the statement gives its source's rows as they are, less any that it filters out.
fn only_selects_columns(tree: &Tree) -> bool {
    let mut is_plain = true;
    tree.for_each_select(|select| {
        let is_column = |item: &Expr| match item {
            Expr::Matcher(matcher) => matcher.transformers.is_empty(),
            other => matches!(other, Expr::Name(_)),
        };
        is_plain &= select.items.iter().all(is_column)
            && !select.is_distinct
            && select.qualify.is_none()
            && select.limit_by.is_none()
            && select.group == Default::default()
            && select.limit == Default::default();
    });
    is_plain
}

/// Whether the statement does more with a column than pass it on, as it is or from a row's newest
/// version. One that is qualified by any of `other_tables` is another table's.
pub(in crate::advice) fn tests_column(tree: &Tree, column: &str, other_tables: &[&str]) -> bool {
    let counter = Counter { column, other_tables, count: 0 };
    let is_value = |expr: &Expr| match expr {
        Expr::Call(call) if call.name == "argMax" => {
            call.arguments.first().is_some_and(|it| counter.is_column(it))
        }
        other => counter.is_column(other),
    };
    // Each alias costs a walk of the tree, so only the first few are followed.
    let mut aliases_left = MAX_ALIASES;
    let mut passes_it_on = |item: &Expr| match item {
        Expr::Alias(value, alias) if is_value(value) && aliases_left > 0 => {
            aliases_left -= 1;
            alias == column || mentions(tree, alias, &[]) == 0
        }
        other => is_value(other),
    };
    let mut passed_on = 0;
    tree.for_each_select(|select| {
        passed_on += select.items.iter().filter(|it| passes_it_on(it)).count()
    });
    mentions(tree, column, other_tables) > passed_on
}

pub(super) fn mentions(tree: &Tree, column: &str, other_tables: &[&str]) -> usize {
    let mut counter = Counter { column, other_tables, count: 0 };
    counter.tree(tree);
    counter.count
}

struct Counter<'a> {
    column: &'a str,
    other_tables: &'a [&'a str],
    count: usize,
}

impl Counter<'_> {
    fn is_column(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Name(name) if name.last() == self.column
            && name.qualifier().is_none_or(|table| !self.other_tables.contains(&table)))
    }
}

impl Visit for Counter<'_> {
    fn expr(&mut self, expr: &Expr) {
        self.count += usize::from(self.is_column(expr));
        self.walk_expr(expr);
    }
}
