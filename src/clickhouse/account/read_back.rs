//! Finds out whether a scope's settings take effect, by sending them and asking for their values.

use std::time::Duration;

use tokio::time::timeout;

use super::{Account, scope_settings::Required};
use crate::{
    clickhouse::client::{
        control::Control,
        failure::{Failure, code, unreadable},
    },
    error::{Error, Kind, Result},
    sql::{Purpose, quote::literal},
    store::{Age, HeapBytes, RefreshedMap},
};

/// How long settings that took effect are taken to do so still.
pub(in crate::clickhouse) const TRUSTED_FOR: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(20);
/// Room for some thousands of tenants.
const REMEMBERED_BYTES: usize = 4 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    replica: usize,
    settings: Vec<(String, String)>,
}

impl HeapBytes for Key {
    fn heap_bytes(&self) -> usize {
        let each = |(name, value): &(String, String)| name.len() + value.len();
        size_of_val(&*self.settings) + self.settings.iter().map(each).sum::<usize>()
    }
}

struct Confirmed;

impl HeapBytes for Confirmed {
    fn heap_bytes(&self) -> usize {
        0
    }
}

#[derive(clickhouse::Row, serde::Deserialize)]
struct Seen {
    values: Vec<String>,
}

/// The settings that took effect for one login, on each replica.
pub(in crate::clickhouse) struct ReadBack(RefreshedMap<Key, Confirmed>);

impl Default for ReadBack {
    fn default() -> Self {
        Self(RefreshedMap::new(REMEMBERED_BYTES))
    }
}

impl ReadBack {
    /// Fails unless `required` took effect no more than `max_age` ago. A lost setting with no
    /// fallback fails the query itself; one that has a fallback is read back every time.
    pub(in crate::clickhouse) async fn confirm(
        &self,
        replica: usize,
        control: impl Fn() -> Control,
        account: &Account,
        required: &Required,
        max_age: Duration,
    ) -> Result<()> {
        let key = Key { replica, settings: required.settings.clone() };
        let load = || {
            let control = control();
            let settings = key.settings.clone();
            let overrides: Vec<_> = account.overrides(Purpose::Catalogue).collect();
            async move {
                let read = timeout(TIMEOUT, read(control, overrides, &settings)).await;
                read.map_err(|_| Kind::Timeout.because("ClickHouse did not answer."))?
            }
        };
        let age = if required.has_fallback { Age::FRESH } else { Age::AtMost(max_age) };
        self.0.get(&key, age, load).await.map(drop)
    }
}

/// It reads no table, so the limits among `settings` leave it alone.
async fn read(
    Control { client, uses_tls }: Control,
    overrides: Vec<(&str, String)>,
    settings: &[(String, String)],
) -> Result<Confirmed> {
    let ask = |(name, _): &(String, _)| format!("toString(getSetting({}))", literal(name));
    let asked: Vec<_> = settings.iter().map(ask).collect();
    let sql = format!("SELECT [{}] FORMAT RowBinary", asked.join(", "));
    let all = overrides.into_iter().chain(settings.iter().map(|it| (&*it.0, it.1.clone())));
    let client = all.fold(client, |client, (name, value)| client.with_setting(name, value));
    let rows = client.query_raw(&sql).fetch_all::<Seen>().await;
    let rows =
        rows.map_err(|error| refusal(Failure::of(error, uses_tls).into_error(), settings))?;
    let seen = rows.first().filter(|it| it.values.len() == asked.len()).ok_or_else(unreadable)?;
    match settings.iter().zip(&seen.values).find(|((_, sent), seen)| !is_same(sent, seen)) {
        Some(((name, _), _)) => Err(dropped(name)),
        None => Ok(Confirmed),
    }
}

/// ClickHouse spells a switch in words.
fn is_same(sent: &str, seen: &str) -> bool {
    sent == seen || matches!((sent, seen), ("1", "true") | ("0", "false"))
}

fn dropped(name: &str) -> Error {
    let error = Kind::Unavailable
        .because(format!("The setting `{name}`, which this scope needs, does not reach ClickHouse, so the query was not run."))
        .hint(format!("A proxy in front of ClickHouse drops or changes it. Let the `{name}` URL parameter through."));
    // Only an error with no code sends a query on to another replica.
    Error { code: Some(code::UNKNOWN_SETTING), ..error }
}

/// ClickHouse's own message is left out, as it may quote a value.
fn refusal(error: Error, settings: &[(String, String)]) -> Error {
    let Some(code) = error.code.filter(|_| error.kind != Kind::Unavailable) else { return error };
    let words = error.message.split([' ', '\'']);
    let mut named = words.filter(|word| settings.iter().any(|(name, _)| name == word));
    let (name, hint) = match (code, named.next()) {
        // The query got as far as getSetting(), and so the URL held no such name.
        (code::UNKNOWN_SETTING, Some(name)) if error.message.contains("getSetting(") => {
            return dropped(name);
        }
        (code::UNKNOWN_SETTING, Some(name)) => (
            name,
            "Add its prefix to custom_settings_prefixes in ClickHouse's configuration.".into(),
        ),
        (code::READONLY, Some(name)) => {
            let names: Vec<_> = settings.iter().map(|(name, _)| name.as_str()).collect();
            let hint = "Give the account readonly=2, or mark these as CHANGEABLE_IN_READONLY";
            (name, format!("{hint}: {}.", names.join(", ")))
        }
        (code::SETTING_CONSTRAINT_VIOLATION, Some(name)) => {
            (name, format!("Lift the constraint on `{name}` in the account's profile."))
        }
        _ if matches!(error.kind, Kind::Busy | Kind::RateLimited | Kind::Timeout) => return error,
        _ => {
            let message = format!(
                "ClickHouse does not take this scope's settings: it reports {}.",
                error.clickhouse_name()
            );
            return Error { kind: Kind::Unavailable, message, ..error }
                .hint("Check the values in the scope's clickhouseSettings.");
        }
    };
    let message = format!(
        "ClickHouse does not let this account set `{name}`, which this scope needs, so the query was not run."
    );
    Error { code: Some(code), ..Kind::Unavailable.because(message).hint(hint) }
}
