//! Every table and column of one login, kept ready for searching until the schema changes.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    RowSet,
    catalogue::{self, Reader, Tables},
};
use crate::{
    error::{Error, Result},
    fuzzy::{Label, Vocabulary},
};

/// Changed grants do not show in the fingerprint, so even an unchanged index is rebuilt.
const MAX_AGE: Duration = Duration::from_secs(300);

pub(crate) struct IndexedColumn {
    pub(crate) name: Box<str>,
    pub(crate) type_name: Box<str>,
    pub(crate) comment: Box<str>,
    pub(crate) label: Label,
}

pub(crate) struct IndexedTable {
    pub(crate) database: String,
    pub(crate) name: String,
    pub(crate) label: Label,
    pub(crate) columns: Vec<IndexedColumn>,
}

pub(crate) struct SchemaIndex {
    pub(crate) catalogue: Arc<Tables>,
    pub(crate) tables: Vec<IndexedTable>,
    pub(crate) vocabulary: Vocabulary,
    /// `None` if a table had only just changed: modification times are in whole seconds, so a
    /// second change in that same second would not show.
    fingerprint: Option<String>,
    built: Instant,
}

pub(crate) async fn current(reader: &impl Reader) -> Result<Arc<SchemaIndex>> {
    const FINGERPRINT: &str = "SELECT if(max(metadata_modification_time) = now(), NULL, \
        toString(sum(cityHash64(database, name, metadata_modification_time)))) FROM system.tables";
    const COLUMNS: &str = "SELECT toValidUTF8(database), toValidUTF8(table), \
        groupArray([toValidUTF8(name), toValidUTF8(type), toValidUTF8(comment)]) \
        FROM system.columns GROUP BY database, table";
    let asked = Instant::now();
    let (fingerprint,): (Option<String>,) = reader.read(FINGERPRINT).await?.first()?;
    let mut slot = reader.catalogue().schema_index.lock().await;
    if let Some(index) = &*slot
        && (index.built > asked
            || fingerprint.is_some()
                && index.fingerprint == fingerprint
                && index.built.elapsed() < MAX_AGE)
    {
        return Ok(index.clone());
    }
    let built = Instant::now();
    let catalogue = catalogue::tables(reader, Duration::ZERO).await?;
    let columns = reader.read(COLUMNS).await?;
    let building = tokio::task::spawn_blocking(move || {
        let mut vocabulary = Vocabulary::default();
        let tables = index_tables(&catalogue, &columns, &mut vocabulary)?;
        Ok(Arc::new(SchemaIndex { catalogue, tables, vocabulary, fingerprint, built }))
    });
    Ok(slot.insert(building.await.map_err(|_| Error::internal())??).clone())
}

fn index_tables(
    catalogue: &Tables,
    columns: &RowSet,
    vocabulary: &mut Vocabulary,
) -> Result<Vec<IndexedTable>> {
    let mut by_table = HashMap::new();
    for row in columns.rows::<(String, String, Vec<[Box<str>; 3]>)>() {
        let (database, table, columns) = row?;
        let columns = columns.into_iter().map(|[name, type_name, comment]| IndexedColumn {
            label: vocabulary.label(&name, &comment),
            name,
            type_name,
            comment,
        });
        by_table.insert((database, table), columns.collect());
    }
    let tables = catalogue.iter().map(|table| {
        let key = (table.database.clone(), table.name.clone());
        IndexedTable {
            columns: by_table.remove(&key).unwrap_or_default(),
            label: vocabulary.label(&table.name, &table.comment),
            database: key.0,
            name: key.1,
        }
    });
    Ok(tables.collect())
}
