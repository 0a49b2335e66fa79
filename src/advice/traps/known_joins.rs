//! The joins of a statement's tables that have been learnt or declared.

use super::{
    MAX_TABLES,
    blocks::{BlockSource, Blocks},
};
use crate::{
    advice::mentions::known,
    call::Call,
    knowledge::{self, Join},
    sql::TableName,
};

#[derive(Default)]
pub(super) struct KnownJoins {
    pub(super) default_database: String,
    pub(super) joins: Vec<Join>,
}

impl KnownJoins {
    /// This reads no table and waits for no learning. The rules can do without, so it cannot fail.
    pub(super) async fn of(call: &Call, blocks: &Blocks<'_>) -> Self {
        let default_database = call.default_database();
        let joined = blocks.all.iter().filter(|block| block.sources.len() > 1);
        let names = joined.flat_map(|block| &block.sources).filter_map(BlockSource::table);
        let mut names = Vec::from_iter(names.filter_map(|name| name.as_table(default_database)));
        names.sort_unstable();
        names.dedup();
        names.truncate(MAX_TABLES);
        if names.len() < 2 {
            return Self::default();
        }
        let tables = known(call, &names).await.unwrap_or_default();
        let joins = tables.iter().flat_map(|table| knowledge::known_joins(call, table)).collect();
        Self { default_database: default_database.into(), joins }
    }

    pub(super) fn is_table(&self, source: &BlockSource, table: &TableName) -> bool {
        let name = source.table().and_then(|name| name.as_table(&self.default_database));
        name == Some((&table.database, &table.name))
    }

    pub(super) fn starting_at(&self, source: &BlockSource) -> impl Iterator<Item = &Join> {
        self.joins.iter().filter(move |join| self.is_table(source, &join.from))
    }
}
