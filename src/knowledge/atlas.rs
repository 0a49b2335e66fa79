//! The indexes that one call works with, each as its database is now.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};

use super::{
    TableName,
    index::{Index, IndexedTable},
    joins::Candidate,
};
use crate::{
    call::Call,
    catalogue::gather::AT_ONCE,
    error::{Error, Result},
    policy::{SurveyedDatabase, discovery},
    store::Age,
};

/// Changed grants do not show in a stamp, so even an unchanged index is built again.
const MAX_AGE: Duration = Duration::from_secs(300);
/// How many other databases the joins of one are followed into.
const MAX_LINKED: usize = 8;

pub(super) struct Atlas {
    /// By their databases' names.
    pub(super) indexes: Vec<Arc<Index>>,
    /// The databases that were left out, as they are on other servers or cannot be read.
    pub(super) skipped: Vec<String>,
}

impl Atlas {
    /// Of `database`, or of all but the system databases.
    pub(super) async fn of(call: &Call, database: Option<&str>) -> Result<Self> {
        let survey = discovery::survey(&call.catalogue(), database).await?;
        let loads = stream::iter(&survey.databases).map(|it| index(call, it)).buffered(AT_ONCE);
        let mut atlas = Self { indexes: Vec::new(), skipped: survey.remote.clone() };
        for (surveyed, index) in survey.databases.iter().zip(loads.collect::<Vec<_>>().await) {
            match index {
                Ok(index) => atlas.indexes.push(index),
                Err(error) if database.is_some() => return Err(error),
                Err(_) => atlas.skipped.push(surveyed.name.clone()),
            }
        }
        Ok(atlas)
    }

    /// Of `database`, and of those that its views and declarations join it to.
    pub(super) async fn around(call: &Call, database: &str) -> Result<Self> {
        let mut atlas = Self::of(call, Some(database)).await?;
        let candidates = atlas.indexes.iter().flat_map(|index| {
            index.tables.iter().flat_map(|table| &table.candidates).chain(&index.foreign)
        });
        let linked = candidates.flat_map(|it| [&it.link.from.database, &it.link.to.database]);
        let linked = BTreeSet::from_iter(linked.filter(|it| *it != database).cloned());
        for other in linked.iter().take(MAX_LINKED) {
            match Self::of(call, Some(other)).await {
                Ok(more) => atlas.indexes.extend(more.indexes),
                Err(error) if error.may_pass() => return Err(error),
                // It is hidden, or does not exist.
                Err(_) => {}
            }
        }
        atlas.indexes.sort_by(|a, b| a.database.cmp(&b.database));
        Ok(atlas)
    }

    pub(super) fn index(&self, database: &str) -> Option<&Index> {
        let at = self.indexes.binary_search_by(|it| (*it.database).cmp(database)).ok()?;
        Some(&self.indexes[at])
    }

    pub(super) fn table(&self, name: &TableName) -> Option<&IndexedTable> {
        self.index(&name.database)?.table(&name.name)
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &IndexedTable> {
        self.indexes.iter().flat_map(|index| &index.tables)
    }

    /// The joins that the definitions suggest from `table`, to columns that the caller can see.
    pub(super) fn candidates<'a>(
        &'a self,
        table: &'a IndexedTable,
    ) -> impl Iterator<Item = &'a Candidate> {
        let foreign = self.indexes.iter().flat_map(|index| &index.foreign);
        let all = table.candidates.iter().chain(foreign.filter(|it| it.link.from == table.name));
        all.filter(move |Candidate { link, .. }| {
            self.table(&link.to).is_some_and(|other| {
                let mut pairs = link.on.iter();
                pairs.all(|(own, its)| table.column(own).and(other.column(its)).is_some())
            })
        })
    }

    /// The tables that the definitions suggest a join with, in either direction. Some may repeat.
    pub(super) fn neighbours<'a>(
        &'a self,
        table: &'a IndexedTable,
    ) -> impl Iterator<Item = &'a IndexedTable> {
        let index = self.index(&table.name.database);
        let referrers = table.referrers.iter().filter_map(move |at| index?.tables.get(*at));
        let foreign = self.indexes.iter().flat_map(|index| &index.foreign);
        let foreign = foreign.filter(|it| it.link.to == table.name).map(|it| &it.link.from);
        let named = self.candidates(table).map(|it| &it.link.to).chain(foreign);
        named.filter_map(|it| self.table(it)).chain(referrers).filter(|it| it.name != table.name)
    }
}

async fn index(call: &Call, surveyed: &SurveyedDatabase) -> Result<Arc<Index>> {
    let (rules, login) = call.catalogue().schema_key();
    let key = format!("{rules} {login} {}", surveyed.name);
    let load = || {
        let (name, stamp, schemas) = (surveyed.name.clone(), surveyed.stamp, surveyed.schemas());
        async move {
            let schemas = schemas.await?;
            let building = tokio::task::spawn_blocking(move || Index::build(name, stamp, &schemas));
            building.await.map_err(|_| Error::internal())
        }
    };
    let is_shown = |table: &IndexedTable| {
        surveyed.shows(&table.name.name, table.columns.iter().map(|it| &*it.name))
    };
    let indexes = &call.knowledge().indexes;
    let is_unchanged = surveyed.stamp.is_some()
        && indexes
            .last(&key)
            .is_some_and(|last| last.stamp == surveyed.stamp && last.tables.iter().all(is_shown));
    let age = if is_unchanged { Age::AtMost(MAX_AGE) } else { Age::FRESH };
    Ok(indexes.get(&key, age, load).await?.value)
}
