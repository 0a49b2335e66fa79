//! What is in force for a ClickHouse account, and so which settings go with each query.

mod bounds;
mod caveats;
pub(super) mod facts;
pub(super) mod path_databases;
pub(super) mod profile;
pub(super) mod read_back;
pub(super) mod scope_settings;
mod silent_limits;
pub(super) mod view_settings;
pub(super) mod wanted_settings;

use std::{collections::HashSet, time::Duration};

use self::{
    facts::{Facts, InForce, dropped},
    profile::{
        CANCEL_ON_CLOSE, COMMENT, MAX_FIELD, MAX_TIME, PARALLEL_FORMATTING, PROGRESS_HEADERS,
        Profile, READ_ONLY, SettingRule, TOP_K_BY_INDEX, Treatment,
    },
    silent_limits::SilentLimits,
    view_settings::ViewSettings,
    wanted_settings::{Settings, WantedSettings, time_range},
};
use super::client::failure::code;
use crate::{
    error::{Cause, Error, Kind, Result},
    sql::{
        Purpose, ReadOnly, ValidatedQuery,
        rules::{loose_heredoc::has_loose_heredoc, settings::may_only_be_lowered},
    },
};

/// The sentence that names the settings which may have caused an error.
pub(crate) fn profile_sets(settings: &[&str]) -> String {
    format!("The account's profile sets {}.", settings.join(", "))
}

/// How far past the executor's own deadline `max_execution_time` lies, as the backstop for when we
/// are gone.
const BACKSTOP_SECONDS: f64 = 0.5;
/// The first tested release without 24.8's ways of reading requests and heredocs.
const FIRST_AFTER_OLDEST: (u32, u32) = (25, 8);
/// The last tested release that follows a view's own SETTINGS under `readonly=1`.
const LAST_TO_KEEP_VIEW_SETTINGS: (u32, u32) = (26, 7);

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
    non_defaults: Vec<(SettingRule, Option<String>)>,
    /// Each note, and what a type's name must hold for a result to get it.
    caveats: Vec<(&'static str, String)>,
    silent_limits: SilentLimits,
    fixed: Settings,
    /// The least and most seconds that we may send as `max_execution_time`, if we may send it.
    time_range: Option<(f64, f64)>,
    can_comment: bool,
    can_rank_without_index: bool,
    table_functions: HashSet<String>,
    programs: HashSet<String>,
    /// The databases that may take a path or a URL as a table's name, as in clickhouse-local.
    pub(crate) path_databases: Vec<String>,
    /// Empty unless this version would ignore them under `readonly=1`.
    pub(super) view_settings: ViewSettings,
}

impl Account {
    pub(crate) const CANNOT_CANCEL: &str = "This ClickHouse account gives no way to stop a query, so one that \
        times out or is cancelled runs on. Grant it SELECT on system.processes, or set \
        cancel_http_readonly_queries_on_client_close=1 in its profile.";

    /// The year and month of the oldest ClickHouse release that the tests run on.
    pub(crate) const OLDEST_SUPPORTED: (u32, u32) = (24, 8);
    /// The same for the newest.
    const NEWEST_TESTED: (u32, u32) = (26, 11);

    /// `accepted` is the part of `wanted` that ClickHouse did not refuse.
    pub(super) fn new(
        facts: Facts,
        wanted: &WantedSettings,
        accepted: &Settings,
        in_force: &InForce,
    ) -> Result<Self> {
        let Facts {
            version,
            timezone,
            profile,
            table_functions,
            functions: (_, programs),
            path_databases,
        } = facts;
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
        let non_defaults: Vec<_> =
            profile.non_defaults().map(|(rule, _)| (rule, sent(rule.name))).collect();
        let time_range = sent(MAX_TIME).and(time_range(&profile));
        let silent_limits = SilentLimits::new(
            |mode| non_defaults.iter().any(|(rule, sent)| rule.name == mode && sent.is_none()),
            |limit| match time_range {
                Some((_, most)) if limit == MAX_TIME => Some(most),
                _ => profile.limit(limit),
            },
        );
        let mut caveats = caveats::of(&profile, &non_defaults)?;
        caveats.extend(silent_limits.caveat().map(|note| ("", note)));
        let fixed = wanted.own.iter().filter(|(name, value)| {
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
            can_rank_without_index: sent(TOP_K_BY_INDEX).is_some(),
            profile,
            non_defaults,
            caveats,
            silent_limits,
            time_range,
            table_functions,
            programs,
            path_databases,
            view_settings: ViewSettings::default(),
        })
    }

    pub(super) fn can_cancel(&self) -> bool {
        self.can_kill || self.cancels_on_close
    }

    pub(crate) fn is_on(&self, setting: &str) -> bool {
        self.profile.value(setting) == Some("1")
    }

    pub(crate) fn can_limit_time(&self) -> bool {
        self.time_range.is_some()
    }

    pub(crate) fn is_supported(&self) -> bool {
        self.release() >= Self::OLDEST_SUPPORTED
    }

    /// What to tell the operator, if this ClickHouse is newer than any that the tests run on.
    pub(crate) fn untested_warning(&self) -> Option<String> {
        let (year, month) = Self::NEWEST_TESTED;
        (self.release() > Self::NEWEST_TESTED).then(|| format!(
            "ClickHouse {} is newer than {year}.{month}, the newest version that this server was tested with. \
             Restricted callers cannot use syntax or functions added since. Look for a newer release of \
             this server, and use a read-only account with no grants on sources such as FILE and URL.",
            self.version
        ))
    }

    /// All that the profile may make wrong in a result.
    pub(crate) fn caveats(&self) -> impl Iterator<Item = &str> {
        let of_views = self.view_settings.caveat().filter(|_| self.level == 1);
        self.caveats.iter().map(|(_, note)| &**note).chain(of_views)
    }

    /// The notes for a result with columns of these types.
    pub(super) fn notes(&self, query: &ValidatedQuery, types: &[String]) -> Vec<String> {
        let purpose = query.purpose();
        let may_hold = |name: &str| {
            types
                .iter()
                .any(|it| [name, "Dynamic", "Variant", "JSON"].iter().any(|name| it.contains(name)))
        };
        let notes = self.caveats.iter().filter(|(name, _)| may_hold(name)).map(|it| it.1.clone());
        let meanings = self.stuck(purpose).filter(|rule| rule.treatment == Treatment::Meaning);
        let meanings = meanings.filter(|_| purpose == Purpose::Catalogue);
        let of_view =
            (self.level_for(query) == 1).then(|| self.view_settings.note(query)).flatten();
        notes
            .chain(of_view.map(String::from))
            .chain(meanings.map(|rule| profile_sets(&[rule.name])))
            .collect()
    }

    /// The rules whose settings keep the profile's value in a query for `purpose`.
    fn stuck(&self, purpose: Purpose) -> impl Iterator<Item = &SettingRule> {
        let is_stuck = move |(rule, sent): &&(SettingRule, Option<String>)| {
            sent.is_none() || !rule.treatment.applies_to(purpose)
        };
        self.non_defaults.iter().filter(is_stuck).map(|(rule, _)| rule)
    }

    pub(super) fn overrides(
        &self,
        purpose: Purpose,
    ) -> impl Iterator<Item = (&'static str, String)> {
        let wanted =
            self.non_defaults.iter().filter(move |(rule, _)| rule.treatment.applies_to(purpose));
        wanted.filter_map(|(rule, sent)| Some((rule.name, sent.clone()?)))
    }

    /// Names the settings that may have caused `error`, which ClickHouse seldom does.
    pub(super) fn with_likely_settings(&self, purpose: Purpose, error: Error) -> Error {
        let Some(code) = error.code else { return error };
        let is_limit =
            code::LIMITS.contains(&code) || error.message.contains("Max query size exceeded");
        let is_suspect = |rule: &&SettingRule| match rule.treatment {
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
        let message = format!("{} {}", profile_sets(&suspects), error.message);
        let error = match code::LIMITS.contains(&code) {
            true => error.caused_by(Cause::ProfileLimit(suspects.into())),
            false => error,
        };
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
    pub(crate) fn may_have_cut(
        &self,
        rows_read: u64,
        bytes_read: u64,
        elapsed: Duration,
    ) -> Option<&'static str> {
        self.silent_limits.may_have_cut(rows_read, bytes_read, elapsed)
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
        self.release() < FIRST_AFTER_OLDEST
    }

    /// Whether `translate` drops the characters that it is given no replacement for. 24.8 fails instead.
    pub(crate) fn can_translate_to_nothing(&self) -> bool {
        self.release() >= FIRST_AFTER_OLDEST
    }

    pub(super) fn drops_view_settings(&self) -> bool {
        self.release() > LAST_TO_KEEP_VIEW_SETTINGS
    }

    /// The `readonly` level that `query` runs at.
    fn level_for(&self, query: &ValidatedQuery) -> u8 {
        match (self.level, query.read_only()) {
            (0, ReadOnly::Two) => 2,
            // Any table may be a view, or lead to one.
            (0, _) if self.drops_view_settings() && query.is_parsed() => 2,
            (0, _) => 1,
            (level, _) => level,
        }
    }

    fn release(&self) -> (u32, u32) {
        let mut numbers = self.version.split('.').map(|part| part.parse().unwrap_or(0));
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// Refuses what only this server or this profile rules out. A call may last `timeout`.
    pub(super) fn check(&self, query: &ValidatedQuery, timeout: Duration) -> Result<()> {
        query.check_against(&self.table_functions, &self.programs)?;
        if self.release() < FIRST_AFTER_OLDEST && has_loose_heredoc(query.sql()) {
            return Err(Kind::InvalidArgument
                .because("This version of ClickHouse would read the text between two `$` signs as the start of a string.")
                .hint("Put names that begin with `$` in backticks, and strings in single quotes."));
        }
        if self.level_for(query) == 1 && self.view_settings.hides_rows_from(query) {
            return Err(ViewSettings::refusal());
        }
        for (name, wanted) in query.limits() {
            let own = self.profile.limit(name).map(|own| if own > 0.0 { own } else { f64::MAX });
            let most =
                own.map(|own| if name == MAX_TIME { own.min(timeout.as_secs_f64()) } else { own });
            if most.is_none_or(|most| *wanted > most) {
                let hint = most.map_or("Remove it.".into(), |most| {
                    format!("Remove it, or use {most} or less.")
                });
                return Err(may_only_be_lowered(name).hint(hint));
            }
        }
        Ok(())
    }

    /// The settings to send with `query`.
    pub(crate) fn settings(
        &self,
        query: &ValidatedQuery,
        time_left: Duration,
        caller: &str,
        is_bulk: bool,
    ) -> Vec<(String, String)> {
        let fixed = self.fixed.iter().filter(|(name, _)| !is_bulk || *name != PARALLEL_FORMATTING);
        let mut ours: Settings = self.overrides(query.purpose()).chain(fixed.cloned()).collect();
        if let Some((least, most)) = self.time_range {
            let seconds = (time_left.as_secs_f64() + BACKSTOP_SECONDS).ceil().min(most).max(least);
            ours.push((MAX_TIME, seconds.to_string()));
        }
        if self.can_comment {
            ours.push((COMMENT, format!("mcp:{caller}")));
        }
        // For ORDER BY with LIMIT, 26.7 picks the best granules before it applies a row policy.
        if self.can_rank_without_index && query.reads_hidden_rows() {
            ours.push((TOP_K_BY_INDEX, "0".into()));
        }
        // Sent even for a read-only account: were it made writable, the query would still be read-only.
        let level = self.level_for(query);
        let own = match (self.level, query.read_only()) {
            (0, ReadOnly::One(own)) => own.as_slice(),
            _ => &[],
        };
        ours.retain(|(name, _)| own.iter().all(|it| it.0 != *name));
        let ours = ours.into_iter().map(|(name, value)| (name.into(), value));
        ours.chain(own.iter().cloned()).chain([(READ_ONLY.into(), level.to_string())]).collect()
    }
}
