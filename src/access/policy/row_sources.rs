//! Where the rows of each of a tenant's tables come from, for `check`.

use std::collections::{BTreeSet, HashSet};

use super::{
    ScopedCatalogue, VisibleTable,
    tenancy::{is_read_by_key, keeps_row_policies},
};
use crate::{
    db::{catalogue::TTL, engines},
    error::Result,
    store::Age,
};

pub(crate) struct RowSources {
    pub(crate) table: VisibleTable,
    /// The database and name of each table that needs a policy: itself, or those beneath a plain
    /// view. Some may be hidden from the tenant.
    pub(crate) sources: BTreeSet<(String, String)>,
    /// Whether it, or anything beneath it, is read with no regard to row policies.
    pub(crate) skips_policies: bool,
}

impl ScopedCatalogue {
    pub(super) async fn row_sources(&self) -> Result<Vec<RowSources>> {
        let listed: Vec<_> = self.gather_reachable(Age::AtMost(TTL)).await?.all_listed().collect();
        let names = || listed.iter().map(|table| (table.database(), table.name()));
        // A listing does not look beneath what is hidden.
        let gathered = self.gather(names(), Age::AtMost(TTL)).await?;
        let tables = names().filter_map(|(database, name)| gathered.get(database, name));
        Ok(tables.filter(|table| !table.reads_stream()).map(RowSources::of).collect())
    }
}

impl RowSources {
    fn of(table: VisibleTable) -> Self {
        let (mut sources, mut skips_policies) = (BTreeSet::new(), false);
        let (mut pending, mut seen) = (vec![&table.table], HashSet::new());
        while let Some(next) = pending.pop() {
            if !seen.insert((&next.database, &next.name)) {
                continue;
            }
            let has_own_rows = next.is_system() || engines::has_own_rows(&next.engine);
            match table.catalogue.tables.sources(next) {
                Some(beneath) if next.engine == "View" && keeps_row_policies(next) => {
                    pending.extend(beneath);
                }
                beneath => {
                    let reads_tables = !has_own_rows && beneath.is_none_or(|it| !it.is_empty());
                    skips_policies |=
                        is_read_by_key(next) || reads_tables && !keeps_row_policies(next);
                    sources.insert((next.database.clone(), next.name.clone()));
                }
            }
        }
        Self { table, sources, skips_policies }
    }
}
