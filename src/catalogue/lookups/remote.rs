//! Look-ups in a database whose list of tables is on another server, which may be down or hung.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use tokio::sync::MutexGuard;

use crate::{
    catalogue::{Overview, engines},
    clickhouse::code,
    error::{Error, Kind, Result},
    sql::quote,
    text::{NAME_CHARS, clip},
};

/// How long a look-up waits for the one ahead of it.
const PATIENCE: Duration = Duration::from_secs(5);

type Turn = tokio::sync::Mutex<()>;

/// Lets each remote database have one look-up at a time, so that one that hangs holds one executor.
#[derive(Default)]
pub(crate) struct RemoteDatabases(Mutex<HashMap<String, Weak<Turn>>>);

impl RemoteDatabases {
    /// `None` unless `database` is on another server.
    pub(crate) fn get(&self, overview: &Overview, database: &str) -> Option<RemoteDatabase> {
        let engine = overview.databases.get(database).filter(|_| !overview.is_local(database))?;
        let mut turns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(database).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(database.into(), Arc::downgrade(&turn));
        Some(RemoteDatabase {
            turn,
            database: database.into(),
            switch: engines::listing_switch(engine)
                .filter(|name| overview.switched_off.iter().any(|off| off == name)),
            hides_failure: engine == "PostgreSQL",
        })
    }
}

pub(crate) struct RemoteDatabase {
    turn: Arc<Turn>,
    database: String,
    /// The setting without which the system tables leave this database out.
    pub(crate) switch: Option<&'static str>,
    /// Whether the system tables show it as empty while its server is down.
    hides_failure: bool,
}

impl RemoteDatabase {
    /// Waits for the look-up ahead. The turn lasts until the guard is dropped.
    pub(crate) async fn turn(&self) -> Result<MutexGuard<'_, ()>> {
        tokio::time::timeout(PATIENCE, self.turn.lock()).await.map_err(|_| self.slow())
    }

    /// A statement that fails while the database's server is down, if a look-up would not.
    pub(crate) fn probe(&self) -> Option<String> {
        self.hides_failure.then(|| format!("EXISTS TABLE {}", quote::table(&self.database, "_")))
    }

    /// A look-up's error, in plain words if it is the switch that was refused.
    pub(crate) fn explained(&self, error: Error) -> Error {
        match (self.switch, error.code) {
            (Some(name), Some(code::READONLY | code::SETTING_CONSTRAINT_VIOLATION)) => {
                self.unlisted(name)
            }
            _ => error,
        }
    }

    fn slow(&self) -> Error {
        Kind::Unavailable
            .because(format!(
                "The database `{}` is slow to answer.",
                clip(&self.database, NAME_CHARS)
            ))
            .hint("Its server may be down. Other databases are not affected.")
    }

    fn unlisted(&self, switch: &str) -> Error {
        let error = Kind::Forbidden.because(format!(
            "The tables of `{}` cannot be listed: this ClickHouse account may not set `{switch}`.",
            clip(&self.database, NAME_CHARS)
        ));
        Error { code: Some(code::READONLY), ..error.hint("Set it to 1 in the account's profile.") }
    }
}
