//! What ClickHouse tells of a table that the login has no grant on, and so is in no system table.

use super::{local_databases, table_keys};
use crate::{
    catalogue::Reader,
    clickhouse::code,
    error::{Kind, Result},
    sql::quote::{self, literal},
    store::HeapBytes,
};

pub(crate) enum Ungranted {
    NoDatabase,
    Absent,
    Local,
    /// With the tables that the login can see and that have the very same columns, if those can be told.
    Distributed {
        twins: Vec<(String, String)>,
    },
    /// ClickHouse would not say whether it exists, or its database is on another server.
    Unknown,
}

impl HeapBytes for Ungranted {
    fn heap_bytes(&self) -> usize {
        let Self::Distributed { twins } = self else { return 0 };
        twins.iter().map(|(database, name)| database.len() + name.len()).sum()
    }
}

impl Ungranted {
    /// The analyser looks a table and its columns up before it asks for a grant.
    pub(crate) async fn read(reader: &Reader, database: &str, name: &str) -> Result<Self> {
        let table = quote::table(database, name);
        let error = match reader
            .read(&format!("EXPLAIN QUERY TREE SELECT _shard_num, * FROM {table}"))
            .await
        {
            Ok(tree) => {
                return Ok(Self::Distributed { twins: twins(reader, &tree.lines()?).await? });
            }
            Err(error) => error,
        };
        match (error.code, error.kind) {
            (Some(code::UNKNOWN_DATABASE), _) => Ok(Self::NoDatabase),
            (Some(code::UNKNOWN_TABLE), _) => Ok(Self::Absent),
            (Some(code::UNKNOWN_IDENTIFIER), _) => Ok(Self::Local),
            (Some(code::ACCESS_DENIED), _) => Ok(Self::Distributed { twins: Vec::new() }),
            (Some(_), Kind::QueryFailed | Kind::Forbidden | Kind::NotFound) => Ok(Self::Unknown),
            _ => Err(error),
        }
    }
}

/// `tree` lists each selected column as its name and type, of which the first is not the table's.
async fn twins(reader: &Reader, tree: &[String]) -> Result<Vec<(String, String)>> {
    let listed = tree.iter().skip_while(|line| line.trim() != "PROJECTION COLUMNS").skip(2);
    let columns: Vec<_> = listed.map_while(|line| line.strip_prefix("    ")).map(literal).collect();
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT database, table FROM system.columns \
         WHERE database IN ({}) AND default_kind IN ('', 'DEFAULT') GROUP BY database, table \
         HAVING arraySort(groupArray(concat(name, ' ', type))) = arraySort([{}])",
        local_databases(),
        columns.join(", ")
    );
    table_keys(reader, &sql).await
}
