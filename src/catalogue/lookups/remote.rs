//! Look-ups in a database whose list of tables is on another server, which may be down or hung.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use crate::{
    catalogue::{Loading, Overview, Reader, engines},
    clickhouse::{RowSet, code},
    error::{Error, Kind},
    sql::{params::Params, quote},
    text::{NAME_CHARS, clip},
};

/// How long a look-up waits for the one ahead of it.
const PATIENCE: Duration = Duration::from_secs(5);

type Turn = tokio::sync::Mutex<()>;

/// Lets each remote database have one look-up at a time, so that one that hangs holds one executor.
#[derive(Default)]
pub(crate) struct RemoteDatabases(Mutex<HashMap<String, Weak<Turn>>>);

impl RemoteDatabases {
    /// `reader`, fit for look-ups in `database`.
    pub(crate) fn reader(
        &self,
        reader: Arc<dyn Reader>,
        overview: &Overview,
        database: &str,
    ) -> Arc<dyn Reader> {
        let Some(engine) =
            overview.databases.get(database).filter(|_| !overview.is_local(database))
        else {
            return reader;
        };
        let mut turns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(database).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(database.into(), Arc::downgrade(&turn));
        Arc::new(RemoteReader {
            reader,
            turn,
            database: database.into(),
            switch: engines::listing_switch(engine)
                .filter(|name| overview.switched_off.iter().any(|off| off == name)),
            hides_failure: engine == "PostgreSQL",
        })
    }
}

#[derive(Clone)]
struct RemoteReader {
    reader: Arc<dyn Reader>,
    turn: Arc<Turn>,
    database: String,
    /// The setting without which the system tables leave this database out.
    switch: Option<&'static str>,
    /// Whether the system tables show it as empty while its server is down.
    hides_failure: bool,
}

impl Reader for RemoteReader {
    fn read_switched(
        &self,
        sql: &str,
        params: &Params,
        _: Option<&'static str>,
    ) -> Loading<RowSet> {
        let (this, sql, params) = (self.clone(), sql.to_owned(), params.clone());
        Box::pin(async move {
            let _turn =
                tokio::time::timeout(PATIENCE, this.turn.lock()).await.map_err(|_| this.slow())?;
            if this.hides_failure {
                let probe = format!("EXISTS TABLE {}", quote::table(&this.database, "_"));
                match this.reader.read(&probe).await {
                    Err(error) if error.kind != Kind::Forbidden => return Err(error),
                    _ => {}
                }
            }
            let switch = this.switch.filter(|_| sql.starts_with("SELECT"));
            let reply = this.reader.read_switched(&sql, &params, switch).await;
            reply.map_err(|error| match (switch, error.code) {
                (Some(name), Some(code::READONLY | code::SETTING_CONSTRAINT_VIOLATION)) => {
                    this.unlisted(name)
                }
                _ => error,
            })
        })
    }
}

impl RemoteReader {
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
