//! The settings that are tried on an account, to learn which of them can go with each query.

use super::profile::{
    BYTES_TO_READ, CANCEL_ON_CLOSE, COMMENT, CONDITION_CACHE, FILTER, MAX_FIELD, MAX_TIME, MEMORY,
    PARALLEL_FORMATTING, PRIORITY, Profile, READ_ONLY, ROWS_TO_READ, SettingRule, THREADS,
    TOP_K_BY_INDEX,
};

/// The `max_execution_time` that is tried, if the profile allows it. Any would do.
const TRIAL_SECONDS: f64 = 60.0;
/// ClickHouse takes a shorter `max_execution_time` for 0, which is no limit.
const LEAST_SECONDS: f64 = 0.001;

pub(in crate::clickhouse) type Settings = Vec<(&'static str, String)>;

/// Every setting that we would like to send, of those that the profile does not lock.
pub(in crate::clickhouse) struct WantedSettings {
    overrides: Vec<(SettingRule, String)>,
    pub(crate) own: Settings,
}

impl WantedSettings {
    /// What we set, or must know, under any profile.
    pub(in crate::clickhouse) const OWN: [&str; 13] = [
        READ_ONLY,
        MAX_TIME,
        COMMENT,
        CANCEL_ON_CLOSE,
        PARALLEL_FORMATTING,
        MAX_FIELD,
        BYTES_TO_READ,
        ROWS_TO_READ,
        MEMORY,
        THREADS,
        PRIORITY,
        CONDITION_CACHE,
        TOP_K_BY_INDEX,
    ];

    pub(in crate::clickhouse) fn under(profile: &Profile) -> Self {
        let free = profile.non_defaults().filter(|(rule, it)| !it.is_locked && rule.name != FILTER);
        let overrides = free.map(|(rule, setting)| {
            let ceiling = setting.max.clone().filter(|_| rule.treatment.is_guard());
            (rule, ceiling.unwrap_or(rule.usual.into()))
        });
        // It must differ from the profile's own, or we could not tell that it arrived.
        let time = time_range(profile)
            .map(|(least, most)| (most - 1.0).min(TRIAL_SECONDS).max(least).ceil());
        let own = [
            (CANCEL_ON_CLOSE, Some("1".into())),
            // Parallel formatting starts threads for each query, which costs more than a small result does.
            (PARALLEL_FORMATTING, Some("0".into())),
            (MAX_TIME, time.map(|seconds| seconds.to_string())),
            (COMMENT, Some("mcp".into())),
            (TOP_K_BY_INDEX, Some("0".into())),
            (READ_ONLY, (profile.value(READ_ONLY) == Some("0")).then(|| "1".into())),
        ];
        let own =
            own.into_iter().filter(|(name, _)| profile.get(name).is_some_and(|it| !it.is_locked));
        Self {
            overrides: overrides.collect(),
            own: own.filter_map(|(name, value)| Some((name, value?))).collect(),
        }
    }

    pub(crate) fn settings(&self) -> Settings {
        let overrides = self.overrides.iter().map(|(rule, value)| (rule.name, value.clone()));
        overrides.chain(self.own.iter().cloned()).collect()
    }
}

/// The least and most seconds that `max_execution_time` may be. The profile's own is never raised.
pub(super) fn time_range(profile: &Profile) -> Option<(f64, f64)> {
    let setting = profile.get(MAX_TIME)?;
    let seconds =
        |text: Option<&String>| text?.parse::<f64>().ok().filter(|seconds| *seconds > 0.0);
    let most = [Some(&setting.value), setting.max.as_ref()].into_iter().filter_map(seconds);
    Some((seconds(setting.min.as_ref()).unwrap_or(LEAST_SECONDS), most.fold(f64::MAX, f64::min)))
}
