//! Makes a caller's SELECT read the current rows of one of its tables.

use super::{CurrentRows, views::mentions};
use crate::{
    advice::fix::Edit,
    sql::{
        definition::expression,
        quote,
        tree::{Chain, Expr, Relation, Select, Source, Tree, parse},
    },
};

/// The rows that a query has chosen for itself, and that stay although they are not current.
#[derive(Clone, Copy)]
pub(in crate::advice) struct KeptRows {
    pub(in crate::advice) deleted: bool,
    /// Those that the team does not count.
    pub(in crate::advice) uncounted: bool,
}

impl CurrentRows {
    /// `source` is where `select` reads the table. There are no edits if the source reads the current rows already, or if no SQL within the scope can.
    pub(in crate::advice) fn edits(
        &self,
        tree: &Tree,
        (select, source): (&Select, &Source),
        kept: KeptRows,
    ) -> Vec<Edit> {
        let mut rows = self.clone();
        rows.flag.take_if(|_| kept.deleted);
        rows.declared.take_if(|it| kept.uncounted || !rows.is_final && it.is_met_by(select));
        let mut edits = Vec::new();
        let adds_final = rows.is_final && !source.is_final && !tree.turns_on("final");
        if !adds_final && !rows.needs_more_than_final() {
            return edits;
        }
        // PREWHERE runs before FINAL, and so can bring an old version back. A subquery has none.
        edits.push(Edit::select(select, |select| {
            let prewhere = select.prewhere.take();
            add_conditions(select, prewhere);
        }));
        let conditions: Option<Vec<_>> =
            rows.conditions(None).iter().map(|sql| expression(sql)).collect();
        let is_alone = select.from.len() == 1
            && !rows.declared.as_ref().is_some_and(|it| it.is_shadowed_in(tree));
        match conditions {
            Some(conditions) if rows.subquery.is_none() && (is_alone || conditions.is_empty()) => {
                edits.extend(adds_final.then(|| Edit::source(source, |it| it.is_final = true)));
                edits.push(Edit::select(select, move |it| add_conditions(it, conditions.clone())));
            }
            _ => match rows.as_relation(tree) {
                Some(relation) => edits.push(Edit::source(source, move |source| {
                    source.alias = source.qualifier().map(Into::into);
                    source.relation = relation.clone();
                    source.is_final = false;
                })),
                None => edits.clear(),
            },
        }
        edits
    }

    /// A subquery to take the table's place in `tree`.
    pub(super) fn as_relation(&self, tree: &Tree) -> Option<Relation> {
        // To a `*` over the subquery, a computed column would be one like any other.
        let unused = self.computed.iter().filter(|it| mentions(tree, it, &[]) == 0);
        let unused: Vec<_> = unused.map(|it| quote::name(it)).collect();
        let columns = self.columns.iter().filter(|column| !unused.contains(column));
        let items = match unused.len() == self.computed.len() && self.star_gives_stored_columns {
            true => "*".into(),
            false => columns.cloned().collect::<Vec<_>>().join(", "),
        };
        Some(Relation::Subquery(parse(&self.select(&items)).select_query()?.clone().into()))
    }
}

fn add_conditions(select: &mut Select, conditions: impl IntoIterator<Item = Expr>) {
    let mut all = match select.filter.take() {
        Some(Expr::Chain(Chain::And, parts)) => parts,
        other => Vec::from_iter(other),
    };
    all.extend(conditions);
    select.filter = Expr::all_of(all);
}
