//! Whole databases as a caller sees them, for an index that holds nothing hidden.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::listings;
use crate::{
    catalogue::is_system_database,
    error::Result,
    policy::{ScopedCatalogue, TableSchema, VisibleTable, visibility::visible::VisibleCatalogue},
    store::Age,
};

pub(crate) struct SurveyedDatabase {
    pub(crate) name: String,
    /// Changes with any of its tables, with which of them the caller sees, and with the names that
    /// are kept out of comments. `None` if a change might not show.
    pub(crate) stamp: Option<u64>,
    /// Belongs to no call, so that an index can be built after its first caller has gone.
    scoped: ScopedCatalogue,
    /// Only a restricted caller's tables are gathered.
    gathered: Option<Arc<VisibleCatalogue>>,
}

pub(crate) struct Survey {
    pub(crate) databases: Vec<SurveyedDatabase>,
    /// Those that were left out, as they are on other servers.
    pub(crate) remote: Vec<String>,
}

/// Of `database`, or of all but the system databases.
pub(crate) async fn survey(scoped: &ScopedCatalogue, database: Option<&str>) -> Result<Survey> {
    let (mut names, remote) = match database {
        Some(name) => {
            scoped.check_database(name).await.map(|()| (vec![name.into()], Vec::new()))?
        }
        None => scoped.reachable(Age::FRESH).await?,
    };
    names.retain(|name| database.is_some() || !is_system_database(name));
    let fingerprints = scoped.catalogue.fingerprints(&names).await?;
    let gathered = match scoped.rules.is_restricted() {
        true => Some(scoped.gather_whole(names.clone(), scoped.age_for_scope(Age::Any)).await?),
        false => None,
    };
    let hidden_names = scoped.hidden_tables().await?.digest();
    let surveyed = |name: String| {
        let is_listed = gathered.as_ref().is_none_or(|it| it.tables.failure(&name).is_none());
        let stamp = fingerprints.get(&name).filter(|_| is_listed).map(|fingerprint| {
            let mut hasher = DefaultHasher::new();
            (fingerprint, hidden_names, scoped.declared_version()).hash(&mut hasher);
            for table in gathered.iter().flat_map(|it| it.listed(&name)) {
                (table.name(), table.is_wholly_open()).hash(&mut hasher);
            }
            hasher.finish()
        });
        SurveyedDatabase { name, stamp, scoped: scoped.without_call(), gathered: gathered.clone() }
    };
    Ok(Survey { databases: names.into_iter().map(surveyed).collect(), remote })
}

impl SurveyedDatabase {
    /// Its tables as they are now, by name.
    pub(crate) fn schemas(&self) -> impl Future<Output = Result<Vec<TableSchema>>> + use<> {
        let (scoped, name) = (self.scoped.clone(), self.name.clone());
        async move {
            scoped.catalogue.listing(&name, Age::FRESH).await?;
            let gathered = listings::listing_with(&scoped, &name, &[]).await?;
            let tables: Vec<VisibleTable> = gathered.listed(&name).collect();
            listings::schemas(&scoped, &tables, true).await
        }
    }

    /// Whether the caller may still read these columns. One can close when another table changes.
    pub(crate) fn shows<'a>(
        &self,
        table: &str,
        mut columns: impl Iterator<Item = &'a str>,
    ) -> bool {
        let limiting =
            self.gathered.as_ref().filter(|it| it.rules.limit_columns(&self.name, table));
        limiting.is_none_or(|gathered| {
            let rule = gathered.rules.columns_of(&self.name, table);
            columns.all(|column| rule.allows(column))
        })
    }
}

impl VisibleTable {
    /// The database and name of a Distributed table's shard table, if the caller may know them.
    pub(crate) fn shard_name(&self) -> Option<(&str, &str)> {
        self.table.shard_name().filter(|_| self.is_transparent())
    }
}
