//! Hides a column such as `user.email` that is only spelt like a part of an open column `user`.

use std::{collections::HashSet, sync::Arc};

use futures_util::{StreamExt, stream};

use super::visible::VisibleCatalogue;
use crate::{
    catalogue::{Table, gather::AT_ONCE},
    policy::ScopedCatalogue,
    store::Age,
};

/// A database whose columns cannot be read is taken out of `gathered`.
pub(in crate::policy) async fn close_dotted_columns(
    scoped: &ScopedCatalogue,
    gathered: &mut VisibleCatalogue,
    roots: &[Arc<Table>],
    age: Age,
) {
    let limited = roots.iter().filter(|table| gathered.limits_columns(table));
    let loads: Vec<_> = limited
        .map(|table| async move { (scoped.catalogue.columns(table, true, age).await, table) })
        .collect();
    for (loaded, table) in stream::iter(loads).buffered(AT_ONCE).collect::<Vec<_>>().await {
        let all = match loaded {
            Ok(all) => all,
            Err(error) => {
                gathered.tables.fail(&table.database, error);
                continue;
            }
        };
        let names: HashSet<_> = all.every().map(|column| &*column.name).collect();
        let rule = gathered.rules.columns_of(&table.database, &table.name);
        let is_opened_by_other = |name: &&&str| {
            let other = name
                .rmatch_indices('.')
                .map(|(at, _)| &name[..at])
                .find(|start| names.contains(start));
            other.is_some_and(|other| rule.allows(name) && !rule.lists_after(name, other.len()))
        };
        let closed: Vec<_> =
            names.iter().filter(is_opened_by_other).map(|it| it.to_string()).collect();
        if !closed.is_empty() {
            Arc::make_mut(&mut gathered.rules).close_columns(&table.database, &table.name, closed);
        }
    }
}
