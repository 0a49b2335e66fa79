//! One database's tables and columns, ready for searching.

use std::sync::Arc;

use super::{Listing, Reader, lookups};
use crate::{
    error::{Error, Result},
    fuzzy::{Label, Vocabulary},
    store::HeapBytes,
};

/// What a label and its share of the vocabulary take, for each byte of the text that it is from.
const LABEL_FACTOR: usize = 2;

pub(crate) struct IndexedColumn {
    pub(crate) name: Box<str>,
    pub(crate) type_name: Box<str>,
    pub(crate) comment: Box<str>,
    pub(crate) label: Label,
}

pub(crate) struct IndexedTable {
    pub(crate) name: String,
    pub(crate) label: Label,
    pub(crate) columns: Vec<IndexedColumn>,
}

pub(crate) struct DatabaseIndex {
    pub(crate) tables: Vec<IndexedTable>,
    pub(crate) vocabulary: Vocabulary,
    /// See [`lookups::fingerprints`].
    pub(crate) fingerprint: Option<u64>,
}

impl DatabaseIndex {
    pub(crate) async fn build(
        reader: &Reader,
        database: &str,
        listing: Arc<Listing>,
        fingerprint: Option<u64>,
    ) -> Result<Self> {
        let names: Vec<_> = listing.0.keys().collect();
        let mut columns = lookups::columns(reader, database, &names, false).await?;
        let building = tokio::task::spawn_blocking(move || {
            let mut vocabulary = Vocabulary::default();
            let tables = listing.0.values().map(|table| {
                let columns = columns.remove(&table.name).unwrap_or_default().list;
                let columns = columns.into_iter().map(|column| IndexedColumn {
                    label: vocabulary.label(&column.name, &column.comment),
                    name: column.name.into(),
                    type_name: column.type_name.into(),
                    comment: column.comment.into(),
                });
                IndexedTable {
                    columns: columns.collect(),
                    label: vocabulary.label(&table.name, &table.comment),
                    name: table.name.clone(),
                }
            });
            Self { tables: tables.collect(), vocabulary, fingerprint }
        });
        building.await.map_err(|_| Error::internal())
    }
}

impl HeapBytes for DatabaseIndex {
    fn heap_bytes(&self) -> usize {
        let column = |it: &IndexedColumn| {
            size_of::<IndexedColumn>()
                + it.type_name.len()
                + LABEL_FACTOR * (it.name.len() + it.comment.len())
        };
        let table = |it: &IndexedTable| {
            size_of::<IndexedTable>()
                + LABEL_FACTOR * it.name.len()
                + it.columns.iter().map(column).sum::<usize>()
        };
        self.tables.iter().map(table).sum()
    }
}
