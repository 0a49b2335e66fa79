//! Columns that GROUP BY lacks, and conditions that belong in HAVING.

use super::{Fault, Mender, changes::shown, scope::Scope};
use crate::sql::tree::{Chain, Expr, JoinKind, Name, Operator, Query, Select, visit::Visit};

/// The places of a source and of its column.
type Place = (usize, usize);

impl Mender<'_> {
    pub(super) fn mend_grouping(&mut self, select: &mut Select) {
        let group = &select.group;
        let is_plain = !group.has_rollup && !group.has_cube && group.sets.is_empty();
        match self.fault {
            Fault::MisplacedAggregate => self.move_to_having(select),
            Fault::NotGrouped if is_plain => {
                self.group_by_aliases(select);
                self.add_dependent_columns(select);
            }
            _ => {}
        }
    }

    fn move_to_having(&mut self, select: &mut Select) {
        let Some(scope) = self.scopes.last() else { return };
        let is_summary = |name: &Name| {
            name.single().and_then(|it| scope.alias(it)).is_some_and(|it| it.is_summary)
        };
        let is_on_groups = |condition: &&Expr| {
            let names = per_group([*condition]);
            names.iter().all(is_summary)
                && (!names.is_empty() || condition.contains(Expr::is_aggregate))
        };
        let (moved, kept): (Vec<_>, Vec<_>) =
            select.filter.iter().flat_map(conditions).partition(is_on_groups);
        if !moved.is_empty() {
            let having = select.having.iter().chain(moved).cloned().collect();
            let filter = Expr::all_of(kept.into_iter().cloned().collect());
            (select.filter, select.having) = (filter, Expr::all_of(having));
            self.changes.add("Filter on an aggregate with HAVING, not WHERE.");
        }
    }

    /// After `f(x) AS x`, the key `f(x)` would be `f(f(x))`.
    fn group_by_aliases(&mut self, select: &mut Select) {
        for key in &mut select.group.keys {
            let same = select.items.iter().find_map(|item| match item {
                Expr::Alias(inner, alias) if **inner == *key => Some(Expr::Name(Name::of([alias]))),
                _ => None,
            });
            if let Some(alias) = same.filter(|it| it != key && key.contains(|part| part == it)) {
                self.changes.add(format!(
                    "Group by the alias `{}`, which replaces that column.",
                    shown(&alias)
                ));
                *key = alias;
            }
        }
    }

    /// Other databases allow any column of a table that is grouped by its id. For other keys it is
    /// open whether the groups were meant to be split.
    fn add_dependent_columns(&mut self, select: &mut Select) {
        let Some(scope) = self.scopes.last() else { return };
        let mut keys: Vec<_> =
            select.group.keys.iter().filter_map(|key| grouped_column(key, select, scope)).collect();
        let identified = identified_sources(&keys, select, scope);
        let order = select.order.iter().map(|order| &order.key);
        let mut added = Vec::new();
        for name in per_group(select.items.iter().chain(&select.having).chain(order)) {
            let is_alias =
                name.single().and_then(|it| scope.alias(it)).is_some_and(|it| !it.is_column);
            if let Some(place) = scope.column(&name).filter(|_| !is_alias)
                && identified.contains(&place.0)
                && !keys.contains(&place)
            {
                keys.push(place);
                added.push(Expr::Name(name));
            }
        }
        if !added.is_empty() {
            let list: Vec<_> = added.iter().map(shown).collect();
            self.changes.add(format!(
                "Add `{}` to GROUP BY, which splits no group if the id is unique.",
                list.join(", ")
            ));
            select.group.keys.extend(added);
        }
    }
}

fn conditions(condition: &Expr) -> &[Expr] {
    match condition.without_brackets() {
        Expr::Chain(Chain::And, parts) => parts,
        other => std::slice::from_ref(other),
    }
}

/// The names that are outside every aggregate and subquery.
fn per_group<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Name> {
    struct Names(Vec<Name>);
    impl Visit for Names {
        fn query(&mut self, _: &Query) {}

        fn expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Name(name) => self.0.push(name.clone()),
                _ if expr.is_aggregate() => {}
                _ => self.walk_expr(expr),
            }
        }
    }
    let mut names = Names(Vec::new());
    names.exprs(exprs);
    names.0
}

fn column(expr: &Expr, scope: &Scope) -> Option<Place> {
    let Expr::Name(name) = expr.core() else { return None };
    scope.column(name)
}

fn grouped_column(key: &Expr, select: &Select, scope: &Scope) -> Option<Place> {
    let item = match key {
        Expr::Number(digits) => select.items.get(digits.parse::<usize>().ok()?.checked_sub(1)?),
        Expr::Name(name) => select.items.iter().find(
            |item| matches!(item, Expr::Alias(_, alias) if name.single() == Some(alias.as_str())),
        ),
        _ => None,
    };
    column(item.unwrap_or(key), scope)
}

/// The sources whose id is a key, or is joined to one.
fn identified_sources(keys: &[Place], select: &Select, scope: &Scope) -> Vec<usize> {
    let inner = select.joins().filter(|join| join.kind == JoinKind::Inner);
    let mut known = keys.to_vec();
    for condition in inner.flat_map(|join| &join.on).chain(&select.filter).flat_map(conditions) {
        if let Expr::Binary(left, Operator::Equal, right) = condition.without_brackets()
            && let (Some(left), Some(right)) = (column(left, scope), column(right, scope))
            && (keys.contains(&left) || keys.contains(&right))
        {
            known.extend([left, right]);
        }
    }
    let ids =
        known.into_iter().filter(|(source, column)| scope.sources[*source].id == Some(*column));
    ids.map(|(source, _)| source).collect()
}
