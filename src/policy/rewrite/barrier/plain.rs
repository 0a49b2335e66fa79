//! Tells a statement that needs no barrier: one made only of plain columns, plain comparisons, and
//! aggregates that cannot fail. It keeps ClickHouse's shortcuts, such as grouping on the shards.

use super::comparisons::Comparisons;
use crate::{
    policy::rewrite::{Readables, Switches, survey::Survey},
    sql::{tree::*, vocabulary::listed},
};

const AGGREGATES: &[&str] = &["count", "sum", "avg", "min", "max", "any", "uniq", "uniqExact"];

/// Returns whether the statement is plain, and if so adds the guards that its comparisons need.
/// One that would get neither a barrier nor emptied NULLs anyway is not looked at.
pub(in crate::policy::rewrite) fn accept(
    tree: &mut Tree,
    survey: &Survey,
    tables: &Readables,
    switches: &Switches,
) -> bool {
    let Body::Query(Query { first: Arm::Select(select), rest }) = &mut tree.body else {
        return false;
    };
    if !tables.iter().any(|table| table.hides_rows || table.may_use_mask(survey))
        || !rest.is_empty()
        || survey.mentions > 1
        || switches.may_be_changed("asterisk_include_virtual_columns")
    {
        return false;
    }
    let Some(mut guards) = guards(select, survey, tables) else { return false };
    // Any condition keeps 26.7 from ranking hidden rows too, even if the account can change no setting.
    if select.filter.is_none() && !select.order.is_empty() && select.group.keys.is_empty() {
        guards.push(Expr::call("materialize", vec![Expr::number(1)]));
    }
    select.filter = Expr::all_of(select.filter.take().into_iter().chain(guards).collect());
    true
}

/// `None` unless the SELECT is plain.
fn guards(select: &Select, survey: &Survey, tables: &Readables) -> Option<Vec<Expr>> {
    let Select {
        with,
        items,
        from,
        prewhere: None,
        filter,
        group,
        having: None,
        windows,
        qualify: None,
        order,
        interpolate: None,
        limit_by: None,
        limit,
        is_distinct: _,
        settings: _,
        end: _,
    } = select
    else {
        return None;
    };
    let [FromItem::Source(_, source)] = from.as_slice() else { return None };
    let table = tables.get(&source.relation)?;
    let qualifier = source.qualifier()?;
    let column = |name: &Name| table.column_meant(name, qualifier, survey);
    let is_column = |expr: &Expr| matches!(expr, Expr::Name(name) if column(name).is_some());
    let is_value = |expr: &Expr| match expr {
        Expr::Call(call) => {
            let is_bare = call.parameters.is_none() && call.filter.is_none() && call.over.is_none();
            is_bare && listed(AGGREGATES, &call.name) && call.arguments.iter().all(is_column)
        }
        Expr::Null | Expr::Bool(_) | Expr::Number(_) | Expr::Text(_) => true,
        _ => is_column(expr),
    };
    let is_item = |item: &Expr| match item {
        Expr::Alias(value, _) => is_value(value),
        _ => is_value(item) || *item == Expr::star(Vec::new()),
    };
    // Every alias is an item's, since nothing else in a plain SELECT can have one.
    let is_key = |key: &Expr| match key {
        Expr::Name(name) if name.single().is_some_and(|name| survey.aliases.contains_key(name)) => {
            true
        }
        _ => is_value(key) || matches!(key, Expr::Keyword(_)),
    };
    let is_count = |count: &Expr| matches!(count, Expr::Number(_) | Expr::Parameter(..));
    // ClickHouse sorts NULLs by the values beneath them, unless a grouping has dropped those values.
    // A parameterised view's columns are not known yet, so any of them may be masked.
    let may_unmask = !order.is_empty()
        && group.keys.is_empty()
        && (table.may_use_mask(survey) || table.columns.is_empty());
    let is_plain = !may_unmask
        && with.items.is_empty()
        && windows.is_empty()
        && items.iter().all(is_item)
        && group.keys.iter().chain(group.sets.iter().flatten()).all(is_key)
        && order.iter().all(|it| is_key(&it.key) && it.fill.is_none() && it.collation.is_none())
        && limit.count.iter().chain(&limit.offset).all(is_count)
        && limit.after.is_none()
        && limit.until.is_none();
    let mut comparisons = Comparisons::new(qualifier, table, column);
    (is_plain && filter.iter().all(|it| comparisons.plain(it).is_some()))
        .then(|| comparisons.into_guards())
}
