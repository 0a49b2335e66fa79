//! UNION, and the ORDER BY and LIMIT that close one.

use super::{Fault, Mender, scope::output_name, spelling::is_same};
use crate::sql::tree::{Arm, Expr, Limit, Name, Query, SetKind};

impl Mender<'_> {
    pub(super) fn mend_set(&mut self, query: &mut Query) {
        let is_bare = self.fault == Fault::BareUnion
            && query
                .rest
                .iter()
                .any(|(it, _)| it.kind == SetKind::Union && it.is_distinct.is_none());
        if is_bare {
            for (operator, _) in &mut query.rest {
                operator.is_distinct.get_or_insert(true);
            }
            self.changes.add("A bare UNION is UNION DISTINCT. UNION ALL would keep repeated rows.");
        }
        let Some((_, Arm::Select(last))) = query.rest.last() else { return };
        let lacks = |key: &Expr| {
            matches!(key, Expr::Name(name) if self.blames(name.last())
                && !last.items.iter().filter_map(output_name).any(|it| is_same(it, name.last()))
                && position(query, key).is_some())
        };
        let sorts_whole = matches!(self.fault, Fault::Name | Fault::NotGrouped)
            && last.order.iter().any(|order| lacks(&order.key));
        if sorts_whole || is_bare && (!last.order.is_empty() || last.limit != Limit::default()) {
            self.changes.is_open |= close_whole(query).is_none();
            self.changes.add("A closing ORDER BY or LIMIT is only the last SELECT's, so put the UNION in a subquery.");
        }
    }
}

/// The place of the column that a key of ORDER BY means, counted from 1.
fn position(query: &Query, key: &Expr) -> Option<usize> {
    let is_key = |item: &Expr| match (key, output_name(item)) {
        (Expr::Name(name), Some(output)) if name.single().is_some_and(|it| is_same(it, output)) => {
            true
        }
        _ => item.core() == key,
    };
    query.arms().find_map(|arm| match arm {
        Arm::Select(select) if !select.items.iter().any(|it| matches!(it, Expr::Matcher(_))) => {
            Some(select.items.iter().position(is_key)? + 1)
        }
        _ => None,
    })
}

/// As [`Query::close_as_whole`], with the keys put in terms of the whole query's columns.
fn close_whole(query: &mut Query) -> Option<()> {
    let Some((_, Arm::Select(last))) = query.rest.last_mut() else { return None };
    let mut order = std::mem::take(&mut last.order);

    for order in &mut order {
        order.key = match (position(query, &order.key), &order.key) {
            (_, Expr::Number(_) | Expr::Keyword(_)) => continue,
            (Some(position), _) => Expr::number(position),
            (None, Expr::Name(name)) => Expr::Name(Name::of([name.single()?])),
            (None, _) => return None,
        };
    }
    let Some((_, Arm::Select(last))) = query.rest.last_mut() else { return None };
    last.order = order;
    query.close_as_whole();
    Some(())
}
