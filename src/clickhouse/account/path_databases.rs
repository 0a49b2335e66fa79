//! Keeps a query from reading files through clickhouse-local's default database.
//!
//! That database takes any path as a table's name, and from 26.11 does so under `readonly=1` too.
//! So a query may name only the tables that the database lists.

use super::Account;
use crate::{
    catalogue::lookups::literals,
    clickhouse::client::{
        failure::{Failure, code},
        login::LoginClient,
        replicas::Replica,
    },
    error::{Error, Kind, Result},
    sql::{
        ValidatedQuery,
        rules::path_names::{PathNames, path_names},
    },
    text::{QUOTED_CHARS, clip},
};

/// Each takes a round trip, so any more must be tables that are listed.
const MAX_TRIED_SETS: usize = 32;

pub(in crate::clickhouse) async fn check(
    client: &LoginClient,
    replica: &Replica,
    account: &Account,
    query: &ValidatedQuery,
) -> Result<(), Failure> {
    let databases = &account.path_databases;
    let current = &client.database;
    let PathNames { tables, sets } =
        path_names(query.statement().parsed(), databases, current).map_err(Failure::Answered)?;
    let control = client.control(replica);
    let mut tables: Vec<_> = tables.into_iter().collect();
    // Such a name is most likely a column or an alias, and is harmless unless a file has it too.
    for (count, name) in sets.into_iter().enumerate() {
        if count >= MAX_TRIED_SETS || control.has_table(account, current, &name).await? {
            tables.push(format!("{current}.{name}"));
        }
    }
    if tables.is_empty() {
        return Ok(());
    }
    let sql = format!(
        "SELECT groupArray(concat(database, '.', name) AS whole) FROM system.tables \
         WHERE has([{}], database) AND has([{}], whole)",
        literals(databases),
        literals(&tables)
    );
    let listed: Vec<String> = control.array(account, &sql).await?;
    let Some(unlisted) = tables.iter().find(|table| !listed.contains(table)) else {
        return Ok(());
    };
    let error =
        Kind::NotFound.because(format!("Table {} does not exist.", clip(unlisted, QUOTED_CHARS)));
    Err(Failure::Answered(Error { code: Some(code::UNKNOWN_TABLE), ..error }))
}
