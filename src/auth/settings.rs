//! A scope's `clickhouseSettings`: which there may be, and what they come to for one caller.

use serde_json::Value;

use crate::{clickhouse::ScopeSettings, sql::rules::settings::limit_range};

/// ClickHouse has no setting or URL option of its own that starts with one of these.
const CUSTOM_PREFIXES: [&str; 2] = ["SQL_", "custom_"];
const COMMENT: &str = "log_comment";
/// A value goes in a URL, and is kept for each active caller.
const MAX_TEXT_BYTES: usize = 1024;
/// Past this, JSON's decimals no longer tell whole numbers apart.
const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;
/// Tenants that do not exist. The first reads as text or a number, and the second as a UUID.
pub(crate) const NOBODIES: [&str; 2] = ["2147483629", "ffffffff-ffff-4fff-bfff-fffffffffffb"];

/// These go by allow-list, so that one which lifts read-only, changes how results are written or
/// cuts them silently is closed, now and in later versions.
#[rustfmt::skip]
const COUNTS: &[&str] = &[
    "max_block_size", "max_bytes_before_external_group_by", "max_bytes_before_external_sort",
    "max_concurrent_queries_for_user", "max_distributed_connections", "max_execution_speed",
    "max_execution_speed_bytes", "max_final_threads", "max_local_read_bandwidth",
    "max_network_bandwidth", "max_parallel_replicas", "max_remote_read_network_bandwidth",
    "max_threads", "preferred_block_size_bytes", "priority",
];
/// Limits that, unlike those of [`limit_range`], no query may name.
const OTHER_LIMITS: &[&str] =
    &["max_memory_usage_for_user", "max_temporary_data_on_disk_size_for_query"];
#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "do_not_merge_across_partitions_select_final", "enable_filesystem_cache", "force_index_by_date",
    "force_primary_key", "join_use_nulls", "optimize_aggregation_in_order", "optimize_read_in_order",
    "optimize_skip_unused_shards", "optimize_use_projections", "transform_null_in",
    "use_skip_indexes", "use_uncompressed_cache",
];
const TEXTS: &[&str] = &["load_balancing", COMMENT, "session_timezone", "workload"];

/// Whether a row policy may take a tenant from the setting `name`.
pub(crate) fn may_carry_tenant(name: &str) -> bool {
    name == COMMENT || CUSTOM_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[derive(Clone, Copy, PartialEq)]
enum SettingKind {
    /// ClickHouse takes its value from a URL as text, exactly as it is.
    Custom,
    Limit,
    Count,
    Switch,
    Text,
}

impl SettingKind {
    fn of(name: &str) -> Option<Self> {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let has_prefix = |it: &&str| name.len() > it.len() && name.starts_with(it);
        [
            (is_word && CUSTOM_PREFIXES.iter().any(has_prefix), Self::Custom),
            (limit_range(name).is_some() || OTHER_LIMITS.contains(&name), Self::Limit),
            (COUNTS.contains(&name), Self::Count),
            (SWITCHES.contains(&name), Self::Switch),
            (TEXTS.contains(&name), Self::Text),
        ]
        .into_iter()
        .find_map(|(is_it, kind)| is_it.then_some(kind))
    }

    fn expected(self) -> String {
        match self {
            Self::Custom | Self::Text => {
                format!("a number, or a string of 1 to {MAX_TEXT_BYTES} bytes")
            }
            Self::Limit => "a plain number above 0".into(),
            Self::Count => "a whole number above 0".into(),
            Self::Switch => "0 or 1".into(),
        }
    }

    /// `value` as ClickHouse would spell it, if it suits the setting.
    fn text(self, name: &str, value: &Value) -> Option<String> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Bool(flag) => flag.to_string(),
            Value::Number(it) if !it.is_f64() || it.as_f64()?.abs() < MAX_EXACT_FLOAT => {
                it.to_string()
            }
            _ => return None,
        };
        match self {
            Self::Custom | Self::Text => (1..=MAX_TEXT_BYTES).contains(&text.len()).then_some(text),
            Self::Limit => {
                let range = limit_range(name).unwrap_or(1.0..=MAX_EXACT_FLOAT);
                let limit = text.parse().ok().filter(|limit| range.contains(limit))?;
                // Only a time has a fraction, of which ClickHouse keeps whole milliseconds at least.
                let unit = *range.start();
                Some(((limit / unit).round() / (1.0 / unit).round()).to_string())
            }
            Self::Count => text.parse::<u64>().ok().filter(|it| *it > 0).map(|it| it.to_string()),
            Self::Switch => match text.as_str() {
                "1" | "true" => Some("1".into()),
                "0" | "false" => Some("0".into()),
                _ => None,
            },
        }
    }
}

#[derive(Clone, PartialEq)]
enum ValueOrigin {
    Literal(String),
    Claim(String),
}

#[derive(Clone, PartialEq)]
struct DeclaredSetting {
    name: String,
    kind: SettingKind,
    source: ValueOrigin,
}

impl DeclaredSetting {
    /// `log_comment` stands in for a custom setting on a server that has no prefix for them.
    fn is_for_policies(&self) -> bool {
        self.kind == SettingKind::Custom
            || self.name == COMMENT && matches!(self.source, ValueOrigin::Claim(_))
    }
}

#[derive(Default, Clone, PartialEq)]
pub(crate) struct DeclaredSettings(Vec<DeclaredSetting>);

/// The value of each of a scope's settings, in their order. `None` leaves one out.
pub(super) struct Values(Vec<Option<String>>);

impl Values {
    /// Tells these from any others, and holds no control character.
    pub(crate) fn key(&self) -> String {
        crate::text::to_json(&self.0)
    }
}

impl DeclaredSettings {
    /// A fault completes "scope number 1 ...".
    pub(crate) fn add(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let kind = SettingKind::of(name).ok_or_else(|| not_allowed(name))?;
        let claim = value.as_object().filter(|it| it.len() == 1).and_then(|it| it.get("claim"));
        let source = match claim.and_then(Value::as_str).filter(|claim| !claim.is_empty()) {
            Some(claim) => ValueOrigin::Claim(claim.into()),
            None => ValueOrigin::Literal(kind.text(name, value).ok_or_else(|| {
                format!(
                    "needs the setting `{name}` to be {}, or like {{\"claim\": \"tenant\"}}",
                    kind.expected()
                )
            })?),
        };
        self.0.push(DeclaredSetting { name: name.into(), kind, source });
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|setting| setting.name == name)
    }

    pub(super) fn has_claims(&self) -> bool {
        self.0.iter().any(|setting| matches!(setting.source, ValueOrigin::Claim(_)))
    }

    pub(super) fn make_tenant(&self) -> bool {
        self.0.iter().any(DeclaredSetting::is_for_policies)
    }

    /// For a token whose claims `find` gives. A fault is for the token's holder to read.
    pub(super) fn of_token<'a>(
        &self,
        find: impl Fn(&str) -> Option<&'a Value>,
    ) -> Result<Values, String> {
        let value = |DeclaredSetting { name, kind, source }: &DeclaredSetting| match source {
            ValueOrigin::Literal(text) => Ok(Some(text.clone())),
            ValueOrigin::Claim(claim) => {
                let value = find(claim).filter(|value| !value.is_boolean());
                value.and_then(|value| kind.text(name, value)).map(Some).ok_or_else(|| {
                    format!("Its scope needs the claim `{claim}`, as {}.", kind.expected())
                })
            }
        };
        self.0.iter().map(value).collect::<Result<_, _>>().map(Values)
    }

    /// As far as they are known with no token. A tenant from a claim is one that does not exist.
    pub(super) fn without_token(&self) -> Values {
        let value = |setting: &DeclaredSetting| match &setting.source {
            ValueOrigin::Literal(text) => Some(text.clone()),
            ValueOrigin::Claim(_) => setting.is_for_policies().then(|| NOBODIES[0].into()),
        };
        Values(self.0.iter().map(value).collect())
    }

    /// The settings that tell one tenant from another. Beside a claim, a fixed value is the same for all.
    pub(crate) fn of_tenant(&self) -> impl Iterator<Item = &str> {
        let all = || self.0.iter().filter(|setting| setting.is_for_policies());
        let is_claim = |setting: &DeclaredSetting| matches!(setting.source, ValueOrigin::Claim(_));
        let has_claim = all().any(is_claim);
        all().filter(move |it| is_claim(it) || !has_claim).map(|it| &*it.name)
    }

    /// Only those that a row policy may read, with `tenant` for the ones that tell tenants apart.
    pub(super) fn for_policies(&self, tenant: Option<&str>) -> Values {
        let value = |setting: &DeclaredSetting| match &setting.source {
            _ if self.of_tenant().any(|name| name == setting.name) => tenant.map(Into::into),
            ValueOrigin::Literal(text) if setting.is_for_policies() => Some(text.clone()),
            _ => None,
        };
        Values(self.0.iter().map(value).collect())
    }

    pub(super) fn for_caller(&self, values: Values, budget: Option<usize>) -> ScopeSettings {
        let budget = budget.map(|bytes| (bytes as f64).min(MAX_EXACT_FLOAT));
        let mut scope_settings = ScopeSettings { budget, ..ScopeSettings::default() };
        for (setting, value) in self.0.iter().zip(values.0) {
            let (name, Some(value)) = (setting.name.clone(), value) else { continue };
            scope_settings.for_policies.extend(setting.is_for_policies().then(|| name.clone()));
            match value.parse() {
                Ok(limit) if setting.kind == SettingKind::Limit => {
                    scope_settings.limits.push((name, limit))
                }
                _ => scope_settings.fixed.push((name, value)),
            }
        }
        scope_settings
    }
}

/// The name is quoted only if it looks like a setting's: with a brace misplaced, it is a key.
fn not_allowed(name: &str) -> String {
    const LONGEST_NAME: usize = 80;
    let is_plain = name.len() <= LONGEST_NAME
        && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    let setting = if is_plain { format!("the setting `{name}`") } else { "a setting".into() };
    format!(
        "has {setting}, which clickhouseSettings does not allow; it takes limits, resource settings such as max_threads, and custom settings that start with {}",
        CUSTOM_PREFIXES.join(" or ")
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_spelt_as_clickhouse_spells_it() {
        for (name, value, expected) in [
            ("SQL_t", json!("007"), Some("007")),
            ("SQL_t", json!(u64::MAX), Some("18446744073709551615")),
            ("SQL_t", json!(1e20), None),
            ("SQL_t", json!(true), Some("true")),
            ("SQL_t", json!(""), None),
            ("SQL_t", json!("x".repeat(1025)), None),
            ("max_memory_usage", json!(1e9), Some("1000000000")),
            ("max_memory_usage", json!("10G"), None),
            ("max_memory_usage", json!(0), None),
            ("max_execution_time", json!(2.3), Some("2.3")),
            ("max_threads", json!("02"), Some("2")),
            ("max_threads", json!(-1), None),
            ("join_use_nulls", json!(true), Some("1")),
            ("join_use_nulls", json!(2), None),
        ] {
            let text = SettingKind::of(name).unwrap().text(name, &value);
            assert_eq!(text.as_deref(), expected, "{name} = {value}");
        }
    }
}
