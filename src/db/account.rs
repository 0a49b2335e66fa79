//! What is in force for a ClickHouse account, and so which settings go with each query.

use std::{collections::HashSet, time::Duration};

use super::{
    failure::code,
    profile::{
        BYTES_TO_READ, CONDITION_CACHE, PROGRESS_HEADERS, Profile, Rule, TABLE_FILTERS, Treatment,
    },
    row_set::RowSet,
    silent_limits::SilentLimits,
};
use crate::{
    config::Login,
    error::{Error, Kind, Result},
    sql::{Purpose, ReadOnly, ValidatedQuery, loose_heredoc::has_loose_heredoc},
    text::clip,
};

const CANCEL_ON_CLOSE: &str = "cancel_http_readonly_queries_on_client_close";
const PARALLEL_FORMATTING: &str = "output_format_parallel_formatting";
const MAX_TIME: &str = "max_execution_time";
const COMMENT: &str = "log_comment";
const READ_ONLY: &str = "readonly";
const MAX_FIELD: &str = "http_max_field_value_size";
/// If a filter hid rows of one of these, a scope check would take what is hidden not to exist.
const CATALOGUE_TABLES: [&str; 6] =
    ["settings", "functions", "table_functions", "databases", "tables", "columns"];

pub(super) type Settings = Vec<(&'static str, String)>;

/// What a server says of itself and of an account.
#[derive(clickhouse::Row, serde::Deserialize)]
pub(super) struct Facts {
    version: String,
    timezone: String,
    pub(super) profile: Profile,
    table_functions: HashSet<String>,
    /// How many functions there are, and those that run a program.
    functions: (u64, HashSet<String>),
}

impl Facts {
    /// A limit that breaks silently can leave a list empty.
    pub(super) fn are_whole(&self) -> bool {
        self.profile.get(READ_ONLY).is_some()
            && !self.table_functions.is_empty()
            && self.functions.0 > 0
    }
}

/// What ClickHouse saw of a request that carried an [`Offer`].
#[derive(clickhouse::Row, serde::Deserialize)]
pub(super) struct InForce {
    pub(super) profile: Profile,
    database: String,
    roles: Vec<String>,
    has_our_id: bool,
}

impl InForce {
    pub(super) fn confirm(&self, login: &Login, database: &str) -> Result<()> {
        if let Some(role) = login.role.as_ref().filter(|role| self.roles != [role.as_str()]) {
            return Err(dropped(&format!("the role `{role}`")).hint(
                "Let the `role` URL parameter through, or use an account whose only default role is that one.",
            ));
        } else if self.database != database {
            return Err(dropped(&format!("the database `{database}`")).hint(
                "Let the `database` URL parameter through, or set CLICKHOUSE_DATABASE to the account's default database.",
            ));
        }
        Ok(())
    }
}

fn dropped(what: &str) -> Error {
    Kind::Unavailable
        .because(format!("A proxy in front of ClickHouse drops {what} from our requests."))
}

/// Every setting that we would like to send, of those that the profile does not lock.
pub(super) struct Offer {
    overrides: Vec<(Rule, String)>,
    own: Settings,
}

impl Offer {
    /// What we set, or must know, under any profile.
    pub(super) const OWN: [&str; 8] = [
        READ_ONLY,
        MAX_TIME,
        COMMENT,
        CANCEL_ON_CLOSE,
        PARALLEL_FORMATTING,
        MAX_FIELD,
        BYTES_TO_READ,
        CONDITION_CACHE,
    ];

    pub(super) fn to(profile: &Profile) -> Self {
        let free = profile.departures().filter(|(_, setting)| !setting.is_locked);
        let overrides = free.map(|(rule, setting)| {
            let ceiling = setting.max.clone().filter(|_| rule.treatment.is_guard());
            (rule, ceiling.unwrap_or(rule.usual.into()))
        });
        // Any time will do that the profile allows and does not have already.
        let time =
            time_range(profile).map(|(least, most)| (most - 1.0).min(60.0).max(least).ceil());
        let own = [
            (CANCEL_ON_CLOSE, Some("1".into())),
            // Parallel formatting starts threads for each query, which costs more than a small result does.
            (PARALLEL_FORMATTING, Some("0".into())),
            (MAX_TIME, time.map(|seconds| seconds.to_string())),
            (COMMENT, Some("mcp".into())),
            (READ_ONLY, (profile.value(READ_ONLY) == Some("0")).then(|| "1".into())),
        ];
        let own =
            own.into_iter().filter(|(name, _)| profile.get(name).is_some_and(|it| !it.is_locked));
        Self {
            overrides: overrides.collect(),
            own: own.filter_map(|(name, value)| Some((name, value?))).collect(),
        }
    }

    pub(super) fn settings(&self) -> Settings {
        let overrides = self.overrides.iter().map(|(rule, value)| (rule.name, value.clone()));
        overrides.chain(self.own.iter().cloned()).collect()
    }
}

/// The least and most seconds that `max_execution_time` may be. The profile's own is never raised.
fn time_range(profile: &Profile) -> Option<(f64, f64)> {
    let setting = profile.get(MAX_TIME)?;
    let seconds =
        |text: Option<&String>| text?.parse::<f64>().ok().filter(|seconds| *seconds > 0.0);
    let most = [Some(&setting.value), setting.max.as_ref()].into_iter().filter_map(seconds);
    Some((seconds(setting.min.as_ref()).unwrap_or(0.001), most.fold(f64::MAX, f64::min)))
}

/// Whether the settings in a request's URL reach ClickHouse.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UrlSettings {
    Arrive,
    /// Some or all of them do not.
    Dropped,
    /// The account may change none of ours, so there was nothing to try.
    Untried,
}

pub(crate) struct Account {
    pub(crate) version: String,
    pub(crate) timezone: String,
    /// The account's own `readonly` level.
    pub(crate) level: u8,
    pub(crate) can_kill: bool,
    pub(crate) cancels_on_close: bool,
    pub(crate) url_settings: UrlSettings,
    /// Whether a query runs under the id that we give it.
    pub(crate) keeps_query_ids: bool,
    pub(super) profile: Profile,
    /// The settings that the profile changes, each with the value that we can put in its place.
    departures: Vec<(Rule, Option<String>)>,
    /// Each note, and what a type's name must hold for a result to get it.
    caveats: Vec<(&'static str, String)>,
    silent_limits: SilentLimits,
    fixed: Settings,
    /// The least and most seconds that we may send as `max_execution_time`, if we may send it.
    time_range: Option<(f64, f64)>,
    can_comment: bool,
    table_functions: HashSet<String>,
    programs: HashSet<String>,
}

impl Account {
    pub(crate) const CANNOT_CANCEL: &str = "This ClickHouse account gives no way to stop a query, so one that \
        times out or is cancelled runs on. Grant it SELECT on system.processes, or set \
        cancel_http_readonly_queries_on_client_close=1 in its profile.";

    /// The year and month of the oldest ClickHouse release that the tests run on.
    pub(crate) const OLDEST_SUPPORTED: (u32, u32) = (24, 8);

    /// `accepted` is the part of `offer` that ClickHouse did not refuse.
    pub(super) fn new(
        facts: Facts,
        offer: &Offer,
        accepted: &Settings,
        in_force: &InForce,
    ) -> Result<Self> {
        let Facts { version, timezone, profile, table_functions, functions: (_, programs) } = facts;
        // A setting that is back at its default may not be listed.
        let has_arrived = |(name, value): &&(&str, String)| {
            in_force.profile.value(name).is_none_or(|it| it == value)
        };
        let (arrived, lost): (Vec<_>, Vec<_>) = accepted.iter().partition(has_arrived);
        let url_settings = match (arrived.as_slice(), lost.as_slice()) {
            ([], []) => UrlSettings::Untried,
            (_, []) => UrlSettings::Arrive,
            _ => UrlSettings::Dropped,
        };
        let sent = |name: &str| arrived.iter().find(|it| it.0 == name).map(|it| it.1.clone());

        let level = profile.value(READ_ONLY).and_then(|level| level.parse().ok()).unwrap_or(0);
        if level == 0 && lost.iter().any(|it| it.0 == READ_ONLY) {
            return Err(dropped("`readonly`").hint(
                "This account may write. Use one with readonly=1 or readonly=2 in its profile.",
            ));
        } else if level == 0 && sent(READ_ONLY).is_none() {
            return Err(Kind::Unavailable
                .because("This ClickHouse account may write, and its profile forbids setting `readonly`.")
                .hint("Use an account with readonly=1 or readonly=2, or lift that constraint."));
        }
        let departures: Vec<_> =
            profile.departures().map(|(rule, _)| (rule, sent(rule.name))).collect();
        let time_range = sent(MAX_TIME).and(time_range(&profile));
        let silent_limits = SilentLimits::new(
            |mode| departures.iter().any(|(rule, sent)| rule.name == mode && sent.is_none()),
            |limit| match time_range {
                Some((_, most)) if limit == MAX_TIME => Some(most),
                _ => profile.limit(limit),
            },
        );
        let mut caveats = caveats(&profile, &departures)?;
        caveats.extend(silent_limits.caveat().map(|note| ("", note)));
        let fixed = offer.own.iter().filter(|(name, value)| {
            [CANCEL_ON_CLOSE, PARALLEL_FORMATTING].contains(name)
                && sent(name).is_some()
                && profile.value(name) != Some(value)
        });
        Ok(Self {
            version,
            timezone,
            level,
            can_kill: false,
            cancels_on_close: in_force.profile.value(CANCEL_ON_CLOSE) == Some("1"),
            url_settings,
            keeps_query_ids: in_force.has_our_id,
            fixed: fixed.cloned().collect(),
            can_comment: sent(COMMENT).is_some(),
            profile,
            departures,
            caveats,
            silent_limits,
            time_range,
            table_functions,
            programs,
        })
    }

    pub(crate) fn can_cancel(&self) -> bool {
        self.can_kill || self.cancels_on_close
    }

    pub(crate) fn can_limit_time(&self) -> bool {
        self.time_range.is_some()
    }

    pub(crate) fn is_supported(&self) -> bool {
        self.release() >= Self::OLDEST_SUPPORTED
    }

    /// All that the profile may make wrong in a result.
    pub(crate) fn caveats(&self) -> impl Iterator<Item = &str> {
        self.caveats.iter().map(|(_, note)| &**note)
    }

    /// The notes for a result with columns of these types.
    pub(super) fn notes(&self, purpose: Purpose, types: &[String]) -> Vec<String> {
        let may_hold = |name: &str| {
            types
                .iter()
                .any(|it| [name, "Dynamic", "Variant", "JSON"].iter().any(|name| it.contains(name)))
        };
        let notes = self.caveats.iter().filter(|(name, _)| may_hold(name)).map(|it| it.1.clone());
        let meanings = self.stuck(purpose).filter(|rule| rule.treatment == Treatment::Meaning);
        let meanings = meanings.filter(|_| purpose == Purpose::Catalogue);
        notes
            .chain(meanings.map(|rule| format!("The account's profile sets {}.", rule.name)))
            .collect()
    }

    /// The rules whose settings keep the profile's value in a query for `purpose`.
    fn stuck(&self, purpose: Purpose) -> impl Iterator<Item = &Rule> {
        let is_stuck = move |(rule, sent): &&(Rule, Option<String>)| {
            sent.is_none() || !rule.treatment.applies_to(purpose)
        };
        self.departures.iter().filter(is_stuck).map(|(rule, _)| rule)
    }

    pub(super) fn overrides(
        &self,
        purpose: Purpose,
    ) -> impl Iterator<Item = (&'static str, String)> {
        let wanted =
            self.departures.iter().filter(move |(rule, _)| rule.treatment.applies_to(purpose));
        wanted.filter_map(|(rule, sent)| Some((rule.name, sent.clone()?)))
    }

    /// Names the settings that may have caused `error`, which ClickHouse seldom does.
    pub(super) fn blame(&self, purpose: Purpose, error: Error) -> Error {
        let Some(code) = error.code else { return error };
        let is_limit =
            code::LIMITS.contains(&code) || error.message.contains("Max query size exceeded");
        let is_suspect = |rule: &&Rule| match rule.treatment {
            Treatment::Filter(_) => {
                code == code::UNKNOWN_IDENTIFIER && rule.name.ends_with("filter")
            }
            Treatment::Meaning => purpose == Purpose::Catalogue && error.kind == Kind::QueryFailed,
            treatment => treatment.is_guard() && is_limit,
        };
        let suspects: Vec<_> =
            self.stuck(purpose).filter(is_suspect).map(|rule| rule.name).collect();
        if code == code::UNKNOWN_QUERY_PARAMETER && !self.keeps_query_ids {
            return error.hint("A proxy in front of ClickHouse may drop parameters. Write the values in the query.");
        } else if code == code::ALL_CONNECTION_TRIES_FAILED
            && self.overrides(purpose).any(|(name, _)| name == "skip_unavailable_shards")
        {
            return error.hint("A shard is down. The profile's skip_unavailable_shards is not followed, as the answer would be partial.");
        } else if suspects.is_empty() {
            return error;
        }
        let message =
            format!("The account's profile sets {}. {}", suspects.join(", "), error.message);
        match purpose {
            Purpose::Catalogue => {
                Error { kind: Kind::Unavailable, message, ..error }.hint(Profile::HOW_TO_FREE)
            }
            _ => Error { message, ..error },
        }
    }

    /// Whether the profile could have made ClickHouse leave out, with no error, some of what the
    /// query read. This holds for a query that makes no more rows than it reads, and that replies
    /// only once it has read them all, as an aggregate does. Gives the limit's name.
    pub(crate) fn may_have_cut(&self, rows: &RowSet) -> Option<&'static str> {
        self.silent_limits.may_have_cut(rows.rows_read, rows.bytes_read, rows.elapsed)
    }

    /// Whether a reply has a header for each tick of the query's progress.
    pub(super) fn has_progress_headers(&self) -> bool {
        self.stuck(Purpose::Answer).any(|rule| rule.name == PROGRESS_HEADERS)
    }

    /// The most bytes that ClickHouse takes in one parameter.
    pub(super) fn longest_field(&self) -> usize {
        self.profile
            .limit(MAX_FIELD)
            .filter(|bytes| *bytes > 0.0)
            .map_or(usize::MAX, |bytes| bytes as usize)
    }

    /// Whether to allow for how 24.8 buffers replies and reads multipart requests. Doing so is
    /// harmless on any version, and 25.8 is the first that is known not to need it.
    pub(super) fn has_old_http_interface(&self) -> bool {
        self.release() < (25, 8)
    }

    fn release(&self) -> (u32, u32) {
        let mut numbers = self.version.split('.').map(|part| part.parse().unwrap_or(0));
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// Refuses what only this server or this profile rules out. A call may last `timeout`.
    pub(super) fn check(&self, query: &ValidatedQuery, timeout: Duration) -> Result<()> {
        query.check_against(&self.table_functions, &self.programs)?;
        if self.release() < (25, 8) && has_loose_heredoc(query.sql()) {
            return Err(Kind::InvalidArgument
                .because("This version of ClickHouse would read the text between two `$` signs as the start of a string.")
                .hint("Put names that begin with `$` in backticks, and strings in single quotes."));
        }
        for (name, wanted) in query.limits() {
            let own = self.profile.limit(name).map(|own| if own > 0.0 { own } else { f64::MAX });
            let most =
                own.map(|own| if name == MAX_TIME { own.min(timeout.as_secs_f64()) } else { own });
            if most.is_none_or(|most| *wanted > most) {
                let hint = most.map_or("Remove it.".into(), |most| {
                    format!("Remove it, or use {most} or less.")
                });
                return Err(Kind::NotReadOnly
                    .because(format!("The setting `{name}` may only be lowered."))
                    .hint(hint));
            }
        }
        Ok(())
    }

    /// The settings to send with `query`.
    pub(super) fn settings(
        &self,
        query: &ValidatedQuery,
        time_left: Duration,
        caller: &str,
        is_bulk: bool,
    ) -> Vec<(String, String)> {
        let fixed = self.fixed.iter().filter(|(name, _)| !is_bulk || *name != PARALLEL_FORMATTING);
        let mut ours: Settings = self.overrides(query.purpose()).chain(fixed.cloned()).collect();
        if let Some((least, most)) = self.time_range {
            // Just past the executor's own deadline, as the backstop for when we are gone.
            let seconds = (time_left.as_secs_f64() + 0.5).ceil().min(most).max(least);
            ours.push((MAX_TIME, seconds.to_string()));
        }
        if self.can_comment {
            ours.push((COMMENT, format!("mcp:{caller}")));
        }
        let (level, own) = match (self.level, query.read_only()) {
            (0, ReadOnly::One(own)) => (1, own.as_slice()),
            (0, ReadOnly::Two) => (2, &[][..]),
            // Sent even so: if the account were made writable, the query would still be read-only.
            (level, _) => (level, &[][..]),
        };
        ours.retain(|(name, _)| own.iter().all(|it| it.0 != *name));
        let ours = ours.into_iter().map(|(name, value)| (name.into(), value));
        ours.chain(own.iter().cloned()).chain([(READ_ONLY.into(), level.to_string())]).collect()
    }
}

/// The notes that the profile calls for, or a refusal if no note would do.
fn caveats(
    profile: &Profile,
    departures: &[(Rule, Option<String>)],
) -> Result<Vec<(&'static str, String)>> {
    let refusal =
        |message: String| Err(Kind::Unavailable.because(message).hint(Profile::HOW_TO_FREE));
    let mut notes = Vec::new();
    for (Rule { name, treatment, .. }, sent) in departures {
        let value = clip(profile.value(name).unwrap_or_default(), 40);
        let sets = format!("The account's profile sets {name}");
        match (*treatment, sent) {
            (Treatment::Filter(effect), _) => notes.push(("", format!("{sets}, so {effect}."))),
            (Treatment::Essential, None) => {
                return refusal(format!(
                    "{sets}, which this server cannot work with and cannot set back."
                ));
            }
            (Treatment::Misleading(effect), None) => {
                notes.push(("", format!("{sets} to {value}, so {effect}.")))
            }
            (Treatment::Spelling(kind), None) => {
                notes.push((
                    kind,
                    format!("{sets} to `{value}`, so some values are not written as usual."),
                ));
            }
            _ => {}
        }
    }
    if let Some(filters) = profile.value(TABLE_FILTERS).filter(|filters| *filters != "{}") {
        if let Some(table) =
            CATALOGUE_TABLES.iter().find(|it| filters.contains(&format!("'system.{it}'")))
        {
            return refusal(format!(
                "The account's {TABLE_FILTERS} hide a part of system.{table}, which this server must read whole."
            ));
        }
        notes.push((
            "",
            format!("The account's profile sets {TABLE_FILTERS}, so rows may be missing."),
        ));
    }
    Ok(notes)
}
