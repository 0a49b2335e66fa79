//! The settings with which a profile can cut, change or break a reply, and what is done about each.

use super::silent_limits;
use crate::sql::Purpose;

/// What we do about a setting that a profile has changed. It is *stuck* if we cannot set it back.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::clickhouse) enum Treatment {
    /// Set back. If it is stuck, nothing runs: we would misread the query or the reply.
    Essential,
    /// Set back. If it is stuck, each result has a note that ends with this.
    Misleading(&'static str),
    /// Set back. If it is stuck, a result has a note if one of its types has this in its name.
    Spelling(&'static str),
    /// Set back. If it is stuck, answers are still right, or [`silent_limits`] says when not.
    Preferred,
    /// The administrator's choice of what SQL means. Set back only to read the catalogue.
    Meaning,
    /// The same, and each result has a note that ends with this.
    Filter(&'static str),
    /// A limit on the work done, which is lifted only to read the catalogue.
    WorkGuard,
    /// A limit on the size of a query or its result, which is lifted for all our own look-ups.
    SizeGuard,
}

use Treatment::*;

impl Treatment {
    pub(super) fn applies_to(self, purpose: Purpose) -> bool {
        match self {
            Essential | Misleading(_) | Spelling(_) | Preferred => true,
            Meaning | Filter(_) | WorkGuard => purpose == Purpose::Catalogue,
            SizeGuard => purpose != Purpose::Answer,
        }
    }

    pub(crate) fn is_guard(self) -> bool {
        matches!(self, WorkGuard | SizeGuard)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SettingRule {
    pub(crate) name: &'static str,
    /// ClickHouse's default.
    pub(in crate::clickhouse) usual: &'static str,
    pub(in crate::clickhouse) treatment: Treatment,
}

const LIMIT: &str = "limit";
pub(super) const CANCEL_ON_CLOSE: &str = "cancel_http_readonly_queries_on_client_close";
pub(super) const PARALLEL_FORMATTING: &str = "output_format_parallel_formatting";
pub(super) const MAX_TIME: &str = "max_execution_time";
pub(crate) const COMMENT: &str = "log_comment";
pub(super) const READ_ONLY: &str = "readonly";
pub(super) const MAX_FIELD: &str = "http_max_field_value_size";
pub(crate) const BYTES_TO_READ: &str = "max_bytes_to_read";
pub(super) const ROWS_TO_READ: &str = "max_rows_to_read";
pub(super) const MEMORY: &str = "max_memory_usage";
pub(super) const THREADS: &str = "max_threads";
pub(super) const PRIORITY: &str = "priority";
pub(super) const CONDITION_CACHE: &str = "use_query_condition_cache";
pub(super) const TOP_K_BY_INDEX: &str = "use_skip_indexes_for_top_k";
pub(super) const PROGRESS_HEADERS: &str = "send_progress_in_http_headers";
/// May be how an administrator hides rows, so it is never set back.
pub(in crate::clickhouse) const TABLE_FILTERS: &str = "additional_table_filters";
pub(in crate::clickhouse) const FRAMING: &str = "framing_output_format";
/// ClickHouse adds a `filter` in the URL to the profile's, so this cannot be set back.
pub(super) const FILTER: &str = "filter";

/// Settings that versions after 26.7 have, which wrap the query in another or change the reply's form.
#[rustfmt::skip]
const RESHAPING: &[(&str, &str)] = &[
    ("select", ""), ("order", ""), ("sort", ""), ("page", "0"), ("format", ""), ("output_format", ""),
    ("compression", ""), (FRAMING, "None"), ("run_query_in_background", "0"),
];

#[rustfmt::skip]
const RULES: &[(&str, &str, Treatment)] = &[
    ("dialect", "clickhouse", Essential),
    // With either of these two, a name means another table than the one that a scope was checked on.
    ("implicit_table_at_top_level", "", Essential),
    ("enable_global_with_statement", "1", Essential),
    ("output_format_tsv_crlf_end_of_line", "0", Essential),
    ("offset", "0", Essential),
    (FILTER, "", Essential),

    (LIMIT, "0", Misleading("no more rows than that are returned")),
    ("extremes", "0", Misleading("the least and greatest values may follow as extra rows")),
    ("use_query_cache", "0", Misleading("the result may be an old one from ClickHouse's cache")),
    ("skip_unavailable_shards", "0", Misleading("a shard that is down is left out silently")),
    ("distributed_group_by_no_merge", "0", Misleading("each shard's groups may be given apart")),
    ("parallel_replicas_count", "0", Misleading("only a share of a table may have been read")),
    ("ignore_cold_parts_seconds", "0", Misleading("the newest rows may be missing")),
    ("apply_deleted_mask", "1", Misleading("deleted rows may be included")),
    ("apply_patch_parts", "1", Misleading("recent updates may be missing")),

    ("format_tsv_null_representation", "\\N", Spelling("Nullable")),
    ("bool_true_representation", "true", Spelling("Bool")),
    ("bool_false_representation", "false", Spelling("Bool")),
    ("date_time_output_format", "simple", Spelling("DateTime")),
    ("date_time_64_output_format_cut_trailing_zeros_align_to_groups_of_thousands", "0", Spelling("DateTime64")),
    ("interval_output_format", "numeric", Spelling("Interval")),
    ("output_format_float_precision", "0", Spelling("Float")),
    ("output_format_trim_fixed_string", "0", Spelling("FixedString")),
    ("output_format_decimal_trailing_zeros", "0", Spelling("Decimal")),
    ("output_format_always_write_decimal_point_in_float_and_decimal", "0", Spelling("")),
    ("output_format_values_escape_quote_with_quote", "0", Spelling("Dynamic")),
    ("output_format_json_map_as_array_of_tuples", "0", Spelling("JSON")),
    ("output_format_json_named_tuples_as_objects", "1", Spelling("JSON")),
    ("output_format_json_quote_64bit_floats", "0", Spelling("JSON")),
    ("output_format_json_quote_decimals", "0", Spelling("JSON")),
    ("output_format_json_quote_denormals", "0", Spelling("JSON")),
    ("output_format_json_skip_null_value_in_named_tuples", "0", Spelling("JSON")),

    (PROGRESS_HEADERS, "0", Preferred),
    ("http_wait_end_of_query", "0", Preferred),

    ("aggregate_functions_null_for_empty", "0", Meaning),
    ("empty_result_for_aggregation_by_empty_set", "0", Meaning),
    ("additional_result_filter", "", Filter("rows may be missing")),
    ("count_distinct_implementation", "uniqExact", Filter("count(DISTINCT) may be an estimate")),
    ("sql_compatible_division_for_integers", "0", Filter("a quotient of integers has no fraction")),

    ("max_result_rows", "0", SizeGuard),
    ("max_result_bytes", "0", SizeGuard),
    ("max_columns_to_read", "0", WorkGuard),
    ("max_temporary_columns", "0", WorkGuard),
    ("max_temporary_non_const_columns", "0", WorkGuard),
    ("max_query_size", "262144", SizeGuard),
    ("max_parser_depth", "1000", SizeGuard),
    ("max_ast_depth", "1000", SizeGuard),
    ("max_ast_elements", "50000", SizeGuard),
    ("max_expanded_ast_elements", "500000", SizeGuard),
    ("max_subquery_depth", "100", SizeGuard),
];

pub(crate) fn rules() -> impl Iterator<Item = SettingRule> {
    let modes = silent_limits::modes().map(|mode| (mode, "throw", Preferred));
    let guards = silent_limits::limits_on_size().map(|limit| (limit, "0", WorkGuard));
    let reshaping = RESHAPING.iter().map(|&(name, usual)| (name, usual, Essential));
    let all = RULES.iter().copied().chain(reshaping).chain(modes).chain(guards);
    all.map(|(name, usual, treatment)| SettingRule { name, usual, treatment })
}

/// The changed settings that can make the query that reads the profile fail, guards aside.
pub(in crate::clickhouse) fn can_break_probe(rule: &SettingRule) -> bool {
    matches!(rule.name, "dialect" | "offset" | "use_query_cache" | "additional_result_filter")
        || rule.treatment == Meaning
        || RESHAPING.iter().any(|(name, _)| *name == rule.name)
}

/// A row of `system.settings`.
#[derive(serde::Deserialize)]
pub(in crate::clickhouse) struct Setting {
    pub(crate) name: String,
    pub(crate) value: String,
    is_changed: bool,
    pub(super) is_locked: bool,
    pub(crate) min: Option<String>,
    pub(crate) max: Option<String>,
}

/// The settings that differ from ClickHouse's defaults, and a few that we always set.
#[derive(serde::Deserialize)]
pub(in crate::clickhouse) struct Profile(Vec<Setting>);

impl Profile {
    pub(in crate::clickhouse) const HOW_TO_FREE: &str = "Take that setting out of the account's profile, or let this server change it: with readonly=2, and no proxy that drops URL settings.";
    /// Stands for a value that we had to override before we could read it.
    const UNREAD: &str = "a value of its own";

    pub(crate) fn get(&self, name: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.name == name)
    }

    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.get(name).map(|setting| &*setting.value)
    }

    /// A limit whose default is 0, which means none. `None` if it could not be read.
    pub(crate) fn limit(&self, name: &str) -> Option<f64> {
        self.value(name).unwrap_or("0").parse().ok()
    }

    /// The most that a limit may be without loosening the profile. `None` if it could not be read.
    pub(super) fn ceiling(&self, name: &str) -> Option<f64> {
        let constraint = self.get(name).and_then(|setting| setting.max.as_ref()?.parse().ok());
        let bounds = [self.limit(name)?].into_iter().chain(constraint);
        Some(bounds.filter(|bound| *bound > 0.0).fold(f64::MAX, f64::min))
    }

    /// ClickHouse ignores a setting that is sent with the value that it has. So one that was
    /// `overridden` and counts as changed had another value, which is now hidden. A locked one
    /// would have been refused.
    pub(in crate::clickhouse) fn forget(&mut self, overridden: &[(&str, String)]) {
        for setting in self.0.iter_mut().filter(|it| it.is_changed && !it.is_locked) {
            if overridden
                .iter()
                .any(|(name, value)| *name == setting.name && *value == setting.value)
            {
                setting.value = Self::UNREAD.into();
            }
        }
    }

    /// The analyser makes `limit` a part of the query and then clears it, so all that shows is that
    /// the profile names it.
    pub(in crate::clickhouse) fn may_hide_limit(&self) -> bool {
        self.get(LIMIT).is_some_and(|limit| limit.is_changed && limit.value == "0")
    }

    pub(in crate::clickhouse) fn set_limited(&mut self, is_limited: bool) {
        for limit in self.0.iter_mut().filter(|setting| setting.name == LIMIT) {
            limit.value = if is_limited { Self::UNREAD } else { "0" }.into();
        }
    }

    /// The rules whose settings this profile has changed, and for a guard, tightened.
    pub(super) fn non_defaults(&self) -> impl Iterator<Item = (SettingRule, &Setting)> {
        let changed = rules().filter_map(|rule| Some((rule, self.get(rule.name)?)));
        changed.filter(|(rule, setting)| {
            match (rule.usual.parse::<u64>(), setting.value.parse::<u64>()) {
                (Ok(usual @ 1..), Ok(value)) if rule.treatment.is_guard() => {
                    (1..usual).contains(&value)
                }
                _ => setting.value != rule.usual,
            }
        })
    }
}
