//! Our own statements to one replica: reading what is in force for an account, and KILL.

use clickhouse::RowOwned;
use serde::de::DeserializeOwned;

use super::failure::{Failure, code, unreadable};
use crate::{
    clickhouse::account::{
        Account,
        facts::{Facts, InForce},
        profile::{self, FRAMING, Profile},
        view_settings::ViewSettings,
        wanted_settings::{Settings, WantedSettings},
    },
    config::Login,
    error::{Cause, Error, Kind, Result},
    sql::{
        Purpose,
        quote::{self, literal},
    },
};

/// A scalar subquery has settings of its own, so this must stand in the outermost SELECT.
const SETTINGS: &str = "groupArray(CAST((name, toValidUTF8(value), changed, readonly != 0, min, max), \
    'Tuple(String, String, UInt8, UInt8, Nullable(String), Nullable(String))'))";

/// Which query to stop.
#[derive(Clone, Copy)]
pub(in crate::clickhouse) enum Target<'a> {
    Id(&'a str),
    /// For when a proxy has replaced the id, and has not yet said with what.
    TextStartingWith(&'a str),
}

/// The settings that ClickHouse would not take.
#[derive(Default)]
struct Refused {
    locked: Vec<&'static str>,
    /// Only newer versions have these.
    unknown: Vec<&'static str>,
}

impl Refused {
    fn has(&self, name: &str) -> bool {
        self.locked.contains(&name) || self.unknown.contains(&name)
    }
}

#[derive(clickhouse::Row, serde::Deserialize)]
struct OneArray<T> {
    items: Vec<T>,
}

pub(in crate::clickhouse) struct Control {
    pub(in crate::clickhouse) client: clickhouse::Client,
    pub(in crate::clickhouse) uses_tls: bool,
}

impl Control {
    /// Reads the profile, and then sends what a query would, to see how much of that takes effect.
    /// The inner error says why the account must not be used, and the outer why it could not be read.
    pub(super) async fn learn(&self, login: &Login, database: &str) -> Result<Result<Account>> {
        let facts = match self.facts().await? {
            Ok(facts) => facts,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let wanted = WantedSettings::under(&facts.profile);
        let mut sent = wanted.settings();
        let id = uuid::Uuid::new_v4().to_string();
        let sql = format!(
            "SELECT {SETTINGS}, currentDatabase(), currentRoles(), queryID() = '{id}' {}",
            from_settings()
        );
        let client = self.client.clone().with_setting("query_id", id);
        let in_force =
            self.one_row::<InForce>(&client, &sql, &mut sent, &mut Refused::default()).await;
        let mut in_force = in_force.map_err(Failure::into_error)?.ok_or_else(unreadable)?;
        if in_force.profile.may_hide_limit() {
            in_force.profile.set_limited(self.is_limited(&sent).await?);
        }
        let mut account = match in_force
            .confirm(login, database)
            .and_then(|()| Account::new(facts, &wanted, &sent, &in_force))
        {
            Ok(account) => account,
            refusal => return Ok(refusal),
        };
        let nothing = uuid::Uuid::new_v4().to_string();
        // From 26.11, finding a query by its text takes a grant, and finding one by its id does not.
        let target = match account.keeps_query_ids {
            true => Target::Id(&nothing),
            false => Target::TextStartingWith(&nothing),
        };
        account.can_kill = match self.kill(&account, target).await {
            Ok(_) => true,
            Err(Failure::Answered(_)) => false,
            Err(failure) => return Err(failure.into_error()),
        };
        if account.level < 2 && account.drops_view_settings() {
            let views = self.array(&account, &ViewSettings::lookup()).await;
            account.view_settings =
                ViewSettings::of(&views.map_err(Failure::into_error)?, database);
        }
        Ok(Ok(account))
    }

    /// The profile may break the very query that reads it. What is overridden to get past that can
    /// no longer be read, so as little as possible is.
    async fn facts(&self) -> Result<Result<Facts>> {
        let sql = format!(
            "SELECT version(), timezone(), {SETTINGS}, \
             (SELECT groupArray(lower(name)) FROM system.table_functions), \
             assumeNotNull((SELECT (count(), groupArrayIf(lower(name), toString(origin) LIKE 'Executable%')) FROM system.functions)), \
             (SELECT groupArrayIf(name, engine = 'Overlay') FROM system.databases) {}",
            from_settings()
        );
        let mut refused = Refused::default();
        let mut last = None;
        for (resets, lifts) in [(false, false), (true, false), (true, true)] {
            let mut overrides: Settings = profile::rules()
                .filter(|rule| {
                    resets && profile::can_break_probe(rule) || lifts && rule.treatment.is_guard()
                })
                .filter(|rule| !refused.has(rule.name))
                .map(|rule| (rule.name, rule.usual.into()))
                .collect();
            match self.one_row::<Facts>(&self.client, &sql, &mut overrides, &mut refused).await {
                Ok(Some(mut facts)) if facts.are_whole() => {
                    facts.profile.forget(&overrides);
                    if facts.profile.may_hide_limit() {
                        facts.profile.set_limited(self.is_limited(&overrides).await?);
                    }
                    return Ok(Ok(facts));
                }
                Ok(_) => last = None,
                Err(Failure::Answered(error))
                    if error.code != Some(code::UNKNOWN_DATABASE)
                        && matches!(error.kind, Kind::QueryFailed | Kind::NotFound) =>
                {
                    last = Some(error)
                }
                // The profile may ask for another format.
                Err(Failure::Broken(error)) if error.cause == Cause::Unreadable => {
                    if lifts && refused.locked.is_empty() {
                        return Err(error);
                    }
                    last = None;
                }
                // It may also have errors sent as packets, which do not look like ClickHouse's.
                Err(Failure::Unreachable(Error {
                    cause: Cause::NotClickHouse { is_framed: true },
                    ..
                })) => {
                    if lifts && !refused.has(FRAMING) {
                        refused.locked.push(FRAMING);
                    }
                    last = None;
                }
                Err(failure) => return Err(failure.into_error()),
            }
        }
        // A version without `select` has no `filter`.
        if !refused.unknown.contains(&"select") && self.has_filter().await {
            return Ok(Err(Kind::Unavailable
                .because("The account's profile sets filter, which this server cannot work with and cannot set back.")
                .hint("Take that setting out of the profile. To hide rows, use a row policy.")));
        }
        Ok(Err(unreadable_profile(&refused.locked, last)))
    }

    /// Whether the `filter` setting breaks a query. Only a SETTINGS clause can lift it.
    async fn has_filter(&self) -> bool {
        let none = Settings::new();
        let works = |reply: &Result<String, Failure>| reply.as_deref().is_ok_and(|it| it == "1\n");
        if works(&self.text(&none, "SELECT 1").await) {
            return false;
        }
        match self.text(&none, "SELECT 1 SETTINGS filter = ''").await {
            Err(Failure::Answered(Error { code: Some(code), .. })) => {
                matches!(code, code::READONLY | code::SETTING_CONSTRAINT_VIOLATION)
            }
            reply => works(&reply),
        }
    }

    /// The result of a look-up that gives one array.
    pub(in crate::clickhouse) async fn array<T: DeserializeOwned + 'static>(
        &self,
        account: &Account,
        sql: &str,
    ) -> Result<Vec<T>, Failure> {
        let mut settings = account.overrides(Purpose::Catalogue).collect();
        let row = self
            .one_row::<OneArray<T>>(&self.client, sql, &mut settings, &mut Refused::default())
            .await?;
        row.map(|row| row.items).ok_or_else(|| Failure::Answered(unreadable()))
    }

    pub(in crate::clickhouse) async fn has_table(
        &self,
        account: &Account,
        database: &str,
        name: &str,
    ) -> Result<bool, Failure> {
        let settings = account.overrides(Purpose::Catalogue).collect();
        let sql = format!("EXISTS TABLE {}", quote::table(database, name));
        Ok(self.text(&settings, &sql).await? != "0\n")
    }

    /// Whether the `limit` setting binds a query that is sent with `settings`.
    async fn is_limited(&self, settings: &Settings) -> Result<bool> {
        let plan = self.text(settings, "EXPLAIN SELECT 1").await.map_err(Failure::into_error)?;
        Ok(plan.contains("Limit"))
    }

    async fn text(&self, settings: &Settings, sql: &str) -> Result<String, Failure> {
        let query = with(&self.client, settings).query_raw(sql);
        let bytes = async { query.fetch_bytes("TabSeparated")?.collect().await }.await;
        let bytes = bytes.map_err(|error| Failure::of(error, self.uses_tls))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Each of `settings` that ClickHouse refuses is moved to `refused`, and the rest are sent again.
    /// There is only one row, so that a limit on rows cannot cut the answer short unnoticed.
    async fn one_row<T: RowOwned + DeserializeOwned>(
        &self,
        client: &clickhouse::Client,
        sql: &str,
        settings: &mut Settings,
        refused: &mut Refused,
    ) -> Result<Option<T>, Failure> {
        let sql = format!("{sql} FORMAT RowBinary");
        loop {
            let rows = with(client, settings).query_raw(&sql).fetch_all::<T>().await;
            let failure = match rows {
                Ok(mut rows) => return Ok(rows.pop()),
                Err(error) => Failure::of(error, self.uses_tls),
            };
            let Failure::Answered(Error {
                code:
                    Some(
                        code @ (code::READONLY
                        | code::SETTING_CONSTRAINT_VIOLATION
                        | code::UNKNOWN_SETTING),
                    ),
                message,
                ..
            }) = &failure
            else {
                return Err(failure);
            };
            // For an unknown setting, ClickHouse goes on to suggest others.
            let message =
                message.split_once("Maybe you meant").map_or(&**message, |(start, _)| start);
            let is_named = |name| message.split([' ', '\'']).any(|word| word == name);
            // Every refusal in read-only mode has the word `readonly`, so that is sent last.
            let Some(at) = settings.iter().position(|(name, _)| is_named(*name)) else {
                return Err(failure);
            };
            let list = if *code == code::UNKNOWN_SETTING {
                &mut refused.unknown
            } else {
                &mut refused.locked
            };
            list.push(settings.remove(at).0);
        }
    }

    /// Returns whether the query was found.
    pub(super) async fn kill(
        &self,
        account: &Account,
        target: Target<'_>,
    ) -> Result<bool, Failure> {
        let condition = match target {
            Target::Id(id) => format!("query_id = {}", literal(id)),
            Target::TextStartingWith(text) => format!("startsWith(query, {})", literal(text)),
        };
        let settings = account.overrides(Purpose::Catalogue).collect();
        match self.text(&settings, &format!("KILL QUERY WHERE {condition} ASYNC")).await {
            Err(Failure::Answered(Error { code: Some(code::NOTHING_TO_KILL), .. })) => Ok(false),
            found => Ok(!found?.is_empty()),
        }
    }

    /// Whether ClickHouse itself answers, be it with an error.
    pub(super) async fn is_answered(&self) -> bool {
        let failure = self.client.query_raw("SELECT 1").execute().await.err();
        matches!(
            failure.map(|error| Failure::of(error, self.uses_tls)),
            None | Some(Failure::Answered(_))
        )
    }
}

fn with(client: &clickhouse::Client, settings: &Settings) -> clickhouse::Client {
    settings.iter().fold(client.clone(), |client, (name, value)| client.with_setting(*name, value))
}

/// `has`, since a profile can cut the set that IN builds.
fn from_settings() -> String {
    let own = WantedSettings::OWN.map(literal).join(", ");
    format!("FROM system.settings WHERE changed OR value != default OR has([{own}], name)")
}

fn unreadable_profile(locked: &[&str], last: Option<Error>) -> Error {
    let said = last.map_or("It gave no answer, or only a part.".into(), |error| error.message);
    let cause = match locked {
        [] => format!("A setting such as offset or {} may be the cause.", profile::TABLE_FILTERS),
        _ => format!("Its profile sets {}, which may not be set back.", locked.join(", ")),
    };
    Kind::Unavailable
        .because(format!("This ClickHouse account cannot read its own settings. {cause} {said}"))
        .hint(Profile::HOW_TO_FREE)
}
