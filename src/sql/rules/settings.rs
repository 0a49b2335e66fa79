//! SETTINGS clauses, which go by allow-list so that settings added to ClickHouse later are closed.

use std::ops::RangeInclusive;

use super::outline::Outline;
use crate::{
    error::{Error, Kind, Result},
    sql::{tokens::Tokens, vocabulary},
    text::{QUOTED_CHARS, clip},
};

/// Settings that change what a query means or how it is planned. None lifts a limit, changes how
/// values are printed, or carries SQL.
#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    // Meaning.
    "aggregate_functions_null_for_empty", "any_join_distinct_right_table_keys",
    "apply_mutations_on_fly", "asterisk_include_alias_columns",
    "asterisk_include_materialized_columns", "cast_ipv4_ipv6_default_on_conversion_error",
    "cast_keep_nullable", "cast_string_to_date_time_mode", "count_distinct_implementation",
    "data_type_default_nullable", "date_time_input_format", "date_time_overflow_behavior",
    "decimal_check_overflow", "describe_compact_output", "describe_include_subcolumns",
    "describe_include_virtual_columns", "empty_result_for_aggregation_by_empty_set",
    "enable_extended_results_for_datetime_functions", "enable_named_columns_in_function_tuple",
    "enable_order_by_all", "enable_positional_arguments", "except_default_mode", "final",
    "formatdatetime_f_prints_single_zero", "formatdatetime_parsedatetime_m_is_month_name",
    "function_json_value_return_type_allow_complex", "function_json_value_return_type_allow_nullable",
    "group_by_use_nulls", "intersect_default_mode", "join_any_take_last_row",
    "join_default_strictness", "join_use_nulls", "joined_subquery_requires_alias",
    "prefer_column_name_to_alias", "precise_float_parsing", "select_sequential_consistency",
    "session_timezone", "short_circuit_function_evaluation", "single_join_prefer_left_table",
    "splitby_max_substrings_includes_remaining_string", "totals_auto_threshold", "totals_mode",
    "transform_null_in", "union_default_mode", "use_variant_as_common_type",
    "use_with_fill_by_sorting_prefix", "validate_polygons",
    "allow_nonconst_timezone_arguments", "analyzer_compatibility_join_using_top_level_identifier",
    "cast_string_to_dynamic_use_inference", "cast_string_to_variant_use_inference",
    "check_conversion_from_numbers_to_enum", "count_matches_stop_at_empty_match",
    "empty_result_for_aggregation_by_constant_keys_on_empty_set",
    "enable_unaligned_array_join", "force_grouping_standard_compatibility",
    "formatdatetime_e_with_space_padding", "formatdatetime_f_prints_scale_number_of_digits",
    "formatdatetime_format_without_leading_zeros", "function_date_trunc_return_type_behavior",
    "function_locate_has_mysql_compatible_argument_order", "function_visible_width_behavior",
    "functions_h3_default_if_invalid", "geo_distance_returns_float64_on_float64_arguments",
    "geotoh3_argument_order", "h3togeo_lon_lat_result_order", "json_type_escape_dots_in_keys",
    "least_greatest_legacy_null_behavior", "parsedatetime_e_requires_space_padding",
    "parsedatetime_parse_without_leading_zeros", "short_circuit_function_evaluation_for_nulls",
    "type_json_allow_duplicated_key_with_literal_and_nested_object", "type_json_skip_duplicated_paths",
    "type_json_skip_invalid_typed_paths", "type_json_use_partial_match_to_skip_paths_by_regexp",
    "use_legacy_to_time", "use_variant_default_implementation_for_comparisons",
    "allow_lossy_numeric_supertype", "array_count_legacy_uint32_result",
    "json_extract_named_tuples_as_objects", "json_extract_use_cast_string_to_date_time_mode",
    "sql_compatible_division_for_integers", "to_start_of_interval_preserves_argument_type",
    "type_json_skip_null_typed_paths", "validate_group_by_all_key_types",
    // Types that need opting in.
    "allow_experimental_correlated_subqueries", "allow_experimental_dynamic_type",
    "allow_experimental_json_type", "allow_experimental_variant_type",
    "allow_experimental_funnel_functions", "allow_experimental_join_condition",
    "allow_experimental_nullable_tuple_type", "allow_experimental_time_time64_type",
    "allow_suspicious_fixed_string_types", "enable_dynamic_type", "enable_json_type",
    "enable_nullable_tuple_type", "enable_variant_type",
    "allow_suspicious_low_cardinality_types", "allow_suspicious_types_in_group_by",
    "allow_suspicious_types_in_order_by", "allow_suspicious_variant_types", "enable_time_time64_type",
    "allow_correlated_subqueries", "enable_funnel_functions",
    // Planning.
    "compile_aggregate_expressions", "compile_expressions", "distributed_aggregation_memory_efficient",
    "distributed_product_mode", "do_not_merge_across_partitions_select_final",
    "enable_optimize_predicate_expression", "force_data_skipping_indices", "force_index_by_date",
    "force_optimize_projection", "force_primary_key", "ignore_data_skipping_indices",
    "join_algorithm", "max_block_size", "max_bytes_before_external_group_by",
    "max_bytes_before_external_sort", "max_bytes_ratio_before_external_group_by",
    "max_bytes_ratio_before_external_sort", "max_final_threads", "max_threads",
    "optimize_aggregation_in_order", "optimize_distinct_in_order", "optimize_functions_to_subcolumns",
    "optimize_move_to_prewhere", "optimize_move_to_prewhere_if_final", "optimize_read_in_order",
    "optimize_skip_unused_shards", "optimize_trivial_count_query", "optimize_use_implicit_projections",
    "optimize_use_projections", "preferred_block_size_bytes", "query_plan_join_swap_table",
    "query_plan_optimize_lazy_materialization", "use_index_for_in_with_subqueries",
    "use_query_condition_cache", "use_skip_indexes", "use_skip_indexes_if_final",
    "use_uncompressed_cache",
];

/// Limits that a query may lower. For each, 0 is the default and means none.
#[rustfmt::skip]
const LIMITS: &[&str] = &[
    "max_bytes_in_distinct", "max_bytes_in_join", "max_bytes_in_set", "max_bytes_to_read",
    "max_bytes_to_read_leaf", "max_bytes_to_sort", "max_bytes_to_transfer", "max_columns_to_read",
    "max_estimated_execution_time", "max_execution_time", "max_memory_usage", "max_result_bytes",
    "max_result_rows", "max_rows_in_distinct", "max_rows_in_join", "max_rows_in_set",
    "max_rows_to_group_by", "max_rows_to_read", "max_rows_to_read_leaf", "max_rows_to_sort",
    "max_rows_to_transfer",
];

pub(super) struct SettingsClause {
    pub(in crate::sql) keyword: usize,
    pub(in crate::sql) values: Vec<(String, String)>,
    pub(in crate::sql) limits: Vec<(String, f64)>,
}

/// Every SETTINGS clause at any depth, or a refusal of the first setting that is not allowed.
pub(super) fn checked_clauses(tokens: &Tokens, outline: &Outline) -> Result<Vec<SettingsClause>> {
    let mut clauses = Vec::new();
    let mut keyword = 0;
    while keyword < tokens.len() {
        if !tokens.is(keyword, "SETTINGS") || tokens.follows(keyword, &["."]) {
            keyword += 1;
            continue;
        }
        let list = List::read(tokens, keyword + 1);
        // An assignment makes it a clause wherever it stands, so this does not rest on the outline.
        if list.assigns || outline.settings.binary_search(&keyword).is_ok() {
            let mut names = list.values.iter().map(|(name, _)| name.as_str());
            if let Some(name) = names.find(|name| !ALLOWED.contains(name) && !LIMITS.contains(name))
            {
                return Err(Kind::NotReadOnly
                    .because(format!("The setting `{}` may not be changed.", clip(name, QUOTED_CHARS)))
                    .hint("Remove it. Output is fixed, and limits may only be lowered; most settings of a query's meaning or plan, such as final, are allowed unless your scope fixes them."));
            }
            let values = list.values;
            check_function_names(&values)?;
            clauses.push(SettingsClause { keyword, limits: limits(&values)?, values });
        }
        // The last item may itself be the word SETTINGS.
        keyword = list.last_item.max(keyword + 1);
    }
    Ok(clauses)
}

/// The values that the limit `name` may have. `None` if it is not one that a query may lower.
pub(crate) fn limit_range(name: &str) -> Option<RangeInclusive<f64>> {
    // ClickHouse rounds down, and so would take anything less for 0.
    let least = if name.ends_with("_time") { 0.001 } else { 1.0 };
    // Past this, a number of seconds overflows as microseconds.
    let most = if name.ends_with("_time") { 1e9 } else { 1e18 };
    LIMITS.contains(&name).then_some(least..=most)
}

pub(crate) fn may_only_be_lowered(limit: &str) -> Error {
    Kind::NotReadOnly.because(format!("The setting `{limit}` may only be lowered."))
}

/// Whether a switch with this value is on.
pub(crate) fn is_on(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true")
}

fn limits(values: &[(String, String)]) -> Result<Vec<(String, f64)>> {
    let limits = values.iter().filter_map(|(name, text)| Some((name, text, limit_range(name)?)));
    let read = |(name, text, range): (&String, &String, RangeInclusive<f64>)| {
        let value = text.parse().ok().filter(|value| range.contains(value));
        let value = value.ok_or_else(|| {
            may_only_be_lowered(name).hint("Remove it, or give a plain number above 0.")
        })?;
        Ok((name.clone(), value))
    };
    limits.map(read).collect()
}

/// Without the analyser, `count(DISTINCT x)` calls whatever function this setting names.
fn check_function_names(values: &[(String, String)]) -> Result<()> {
    let mut named = values.iter().filter(|(name, _)| name == "count_distinct_implementation");
    if named.all(|(_, function)| vocabulary::is_aggregate(function)) {
        return Ok(());
    }
    Err(Kind::NotReadOnly
        .because("The setting `count_distinct_implementation` must name an aggregate function.")
        .hint("Write one such as 'uniqExact' or 'uniq' as a plain string."))
}

#[derive(Default)]
struct List {
    values: Vec<(String, String)>,
    assigns: bool,
    last_item: usize,
}

impl List {
    fn read(tokens: &Tokens, mut at: usize) -> Self {
        let mut list = Self::default();
        while tokens.is_name(at) {
            list.last_item = at;
            let mut name = tokens.value(at).into_owned();
            at += 1;
            while tokens.is(at, ".") {
                name.push('.');
                name.push_str(&tokens.value(at + 1));
                at += 2;
            }
            // A name alone switches the setting on.
            let mut value = "1".to_owned();
            if tokens.is_any(at, &["=", "=="]) {
                list.assigns = true;
                let signed = tokens.is_any(at + 1, &["-", "+", "−"]);
                let sign = if signed { tokens.text(at + 1) } else { "" };
                at += 1 + usize::from(signed);
                value = format!("{sign}{}", tokens.value(at));
                at = tokens.after(at);
                // `disk(...)` is a value too, and must not hide the settings after it.
                if tokens.is(at, "(") {
                    at = tokens.after(at);
                }
            }
            list.values.push((name, value));
            if !tokens.is(at, ",") {
                break;
            }
            at += 1;
        }
        list
    }
}
