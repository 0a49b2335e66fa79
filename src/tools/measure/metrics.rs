//! The `metrics` argument.

use super::{field::Field, source::invalid};
use crate::{
    call::Call,
    error::{Error, Result},
    note::Note,
    policy::TableSchema,
    sql::types::{Class, Type, merge_function},
    text::{QUOTED_CHARS, clip},
};

pub(in crate::tools) struct Metric {
    /// The result column's name.
    pub(crate) name: String,
    pub(crate) sql: String,
    /// In lower case: `count`, `sum`, `avg`, `min`, `max`, `uniq`, `median` or `p95`.
    pub(crate) function: String,
    /// What the function is taken of. `None` for a count of rows.
    pub(crate) argument: Option<Field>,
    /// How text was read, if it was read as numbers.
    pub(crate) note: Option<String>,
}

/// Of no rows these are 0, but the other functions have no value.
const TOTALS: &[&str] = &["count", "sum", "uniq"];
/// After the point of a quantile's percentage.
const MAX_DECIMALS: usize = 5;
/// A Decimal with more digits after its point has no room for those that interpolation adds.
const MAX_INTERPOLATED_SCALE: usize = 60;

impl Metric {
    pub(in crate::tools) fn is_total(&self) -> bool {
        TOTALS.contains(&&*self.function)
    }

    pub(crate) async fn new(call: &Call, subject: &TableSchema, text: &str) -> Result<Self> {
        match parse(text)? {
            (function, Some(argument)) => {
                Self::of(function, Field::single(call, subject, argument).await?)
            }
            (function, None) => Ok(Self {
                name: function.clone(),
                sql: "count()".into(),
                function,
                argument: None,
                note: None,
            }),
        }
    }

    fn of(function: String, column: Field) -> Result<Self> {
        let level = quantile_level(&function);
        let mut column = column.where_present();
        let mut note = None;
        if column.is_untyped && !["count", "uniq"].contains(&&*function) {
            column = column.as_number();
            note = Some(format!(
                "`{}` was read as a number, leaving out rows where it is none.",
                column.name
            ));
        }
        let kind = column.class();
        let value = &column.sql;
        let unfit = |hint: Note| {
            invalid(
                format!(
                    "{function}() cannot be taken of `{}`, which is a {}.",
                    column.name,
                    column.kind.shown()
                ),
                hint,
            )
        };

        let sql = match (kind, &level, function.as_str()) {
            (Class::State(state), ..) => finish_state(state, &function, level.as_deref(), value)
                .ok_or_else(|| {
                    unfit(
                        Note::from("Use the metric that matches its state")
                            .then_pointer(
                                &["run_query"],
                                format!(", or {} in run_query", merge_function(state)),
                            )
                            .then("."),
                    )
                })?,
            (_, _, "count") => format!("count({value})"),
            (_, _, "uniq") => format!("uniqExact({value})"),
            (_, _, "min" | "max") if kind.is_scalar() => format!("{function}({value})"),
            // The difference of two wide integers may overflow their own type.
            (Class::Integer { bits: 32.., .. }, Some(level), _) => {
                format!("quantileExactInclusive({level})(toFloat64({value}))")
            }
            (Class::Integer { .. } | Class::Float, Some(level), _) => {
                format!("quantileExactInclusive({level})({value})")
            }
            (Class::Decimal, Some(level), _) => {
                let (_, scale) = column.kind.precision_and_scale().unwrap_or_default();
                decimal_quantile(level, value, scale)
            }
            (Class::Date { .. } | Class::DateTime { .. }, Some(level), _) => {
                time_quantile(level, &column)
            }
            // No integer is wider, and an average is a float in any case.
            (Class::Integer { bits: 256, .. }, None, "avg") => format!("avg(toFloat64({value}))"),
            (_, None, "sum" | "avg") if kind.is_number() || *kind == Class::Bool => {
                format!("{function}({})", widened(&column))
            }
            _ => return Err(unfit("Use count or uniq for it, or name a numeric column.".into())),
        };
        let sql = match function.as_str() {
            function if TOTALS.contains(&function) => sql,
            _ => format!("if(count() = 0, NULL, {sql})"),
        };
        Ok(Self {
            name: format!("{function}({})", column.name),
            sql,
            function,
            argument: Some(column),
            note,
        })
    }
}

/// The number in a type that has room for its sum, since a sum wraps round silently.
fn widened(Field { sql, kind, .. }: &Field) -> String {
    match (kind.class(), kind.precision_and_scale()) {
        (Class::Integer { bits: 64, .. }, _) => format!("toInt128({sql})"),
        (Class::Integer { bits: 128, .. }, _) => format!("toInt256({sql})"),
        // ClickHouse sums every Decimal of up to 38 digits in 38 digits.
        (_, Some((19..=38, scale))) => format!("toDecimal256({sql}, {scale})"),
        _ => sql.clone(),
    }
}

/// Interpolates between the two nearest values, which ClickHouse itself does only in floats.
fn decimal_quantile(level: &str, value: &str, scale: usize) -> String {
    let digits = level.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if scale > MAX_INTERPOLATED_SCALE {
        return format!("quantileExactInclusive({level})(toFloat64({value}))");
    }
    let place = format!("(toDecimal128('{level}', {digits}) * (count({value}) - 1))");
    let [below, above] = match level {
        // The median's two values can be had without the cost of sorting an array.
        "0.50" => ["Low", "High"].map(|side| format!("quantileExact{side}(0.5)({value})")),
        // With no size given, groupArray fails past 16 million values.
        _ => [1, 2].map(|next| {
            format!("arraySort(groupArray({})({value}))[toInt64({place}) + {next}]", u32::MAX)
        }),
    };
    let [below, above] = [below, above].map(|it| format!("toDecimal256({it}, {scale})"));
    let between = format!("{below} + ({above} - {below}) * ({place} - floor({place}))");
    format!("if(count({value}) = 0, NULL, {between})")
}

/// Interpolates between the two nearest dates or times, to the nearest that their type can hold.
fn time_quantile(level: &str, Field { sql: value, kind, .. }: &Field) -> String {
    let number = match *kind.class() {
        Class::DateTime { wide: true, scale, .. } => {
            let seconds = format!("toDecimal128({value}, {scale})");
            let between = decimal_quantile(level, &seconds, scale.into());
            format!("toDecimal128(round({between}, {scale}), {scale})")
        }
        _ => {
            let between = format!("quantileExactInclusive({level})(toInt64({value}))");
            format!("if(count({value}) = 0, NULL, toInt64(floor(ifNotFinite({between}, 0) + 0.5)))")
        }
    };
    format!("CAST({number} AS Nullable({}))", kind.unwrapped())
}

/// The function in lower case, and its argument. Only a count of rows has none.
fn parse(text: &str) -> Result<(String, Option<&str>)> {
    let (function, argument) = match text.trim().split_once('(') {
        Some((function, rest)) => {
            (function, rest.strip_suffix(')').ok_or_else(|| unknown(text))?.trim())
        }
        None => (text, ""),
    };
    let function = function.trim().to_ascii_lowercase();
    let is_known = ["count", "sum", "avg", "min", "max", "uniq"].contains(&&*function)
        || quantile_level(&function).is_some();
    if function == "count" && matches!(argument, "" | "*") {
        Ok((function, None))
    } else if is_known && !argument.is_empty() {
        Ok((function, Some(argument)))
    } else {
        Err(unknown(text))
    }
}

/// `p95` is 0.95, `p5` is 0.05, and both `p99.9` and `p999` are 0.999.
fn quantile_level(function: &str) -> Option<String> {
    let percent = if function == "median" { "50" } else { function.strip_prefix('p')? };
    let (whole, fraction) = match percent.split_once('.') {
        None if percent == "100" => return Some("1".into()),
        None if percent.starts_with("99") => percent.split_at(2),
        parts => parts.unwrap_or((percent, "")),
    };
    let is_number = (1..=2).contains(&whole.len())
        && fraction.len() <= MAX_DECIMALS
        && whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit());
    is_number.then(|| format!("0.{whole:0>2}{fraction}"))
}

/// Finishes an AggregateFunction column, if its state is of the function asked for.
fn finish_state(state: &Type, function: &str, level: Option<&str>, value: &str) -> Option<String> {
    let name = state.name();
    match level {
        Some(level) => {
            let variant = name.strip_prefix("quantile")?;
            Some(match variant.strip_prefix('s') {
                Some(variant) => format!("quantiles{variant}Merge({level})({value})[1]"),
                None => format!("{name}Merge({level})({value})"),
            })
        }
        None => {
            let is_same = name.trim_end_matches("If") == function
                || function == "uniq" && name.starts_with("uniq");
            is_same.then(|| format!("{}({value})", merge_function(state)))
        }
    }
}

fn unknown(text: &str) -> Error {
    invalid(
        format!("`{}` is not a metric.", clip(text, QUOTED_CHARS)),
        "Use count, or one of count, sum, avg, min, max, uniq, median and pNN with a column or expression, such as p95(latency) or avg(status = 'Error').",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The metric of a column `x` of this type.
    fn sql(function: &str, kind: &str) -> Option<String> {
        Some(Metric::of(function.into(), Field::typed("x", "x".into(), Type::of(kind))).ok()?.sql)
    }

    #[test]
    fn a_metric_is_a_known_function_of_one_argument() {
        for text in ["count", " COUNT() ", "count(*)"] {
            assert_eq!(parse(text).unwrap(), ("count".into(), None));
        }
        assert_eq!(parse("P95 ( f(a) )").unwrap(), ("p95".into(), Some("f(a)")));
        for text in ["sum", "sum()", "sum(a", "sum(a) + 1", "stddev(a)", "p(a)", ""] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_percentile_is_read_as_a_level() {
        for (function, level) in [
            ("median", "0.50"),
            ("p5", "0.05"),
            ("p95", "0.95"),
            ("p99.9", "0.999"),
            ("p999", "0.999"),
            ("p0.1", "0.001"),
            ("p100", "1"),
        ] {
            assert_eq!(quantile_level(function).as_deref(), Some(level));
        }
        for function in ["p", "p101", "p500", "p-1", "p9x", "p.5", "p99.999999"] {
            assert_eq!(quantile_level(function), None, "{function}");
        }
    }

    #[test]
    fn a_total_of_no_rows_is_zero_and_any_other_metric_is_null() {
        assert_eq!(sql("sum", "UInt32").unwrap(), "sum(x)");
        assert_eq!(sql("uniq", "String").unwrap(), "uniqExact(x)");
        assert_eq!(sql("max", "String").unwrap(), "if(count() = 0, NULL, max(x))");
    }

    #[test]
    fn a_metric_stays_exact_in_its_columns_type() {
        assert_eq!(sql("sum", "Nullable(UInt64)").unwrap(), "sum(toInt128(x))");
        assert!(sql("p95", "Float64").unwrap().contains("quantileExactInclusive(0.95)(x)"));
        assert!(!sql("p95", "Decimal(9, 2)").unwrap().contains("Float"));
        for (function, kind) in
            [("sum", "String"), ("avg", "Date"), ("p50", "String"), ("min", "Array(UInt8)")]
        {
            assert_eq!(sql(function, kind), None, "{function} of {kind}");
        }
    }

    #[test]
    fn a_state_is_finished_only_by_its_own_function() {
        let state = |function: &str| format!("AggregateFunction({function}, UInt64)");
        assert_eq!(sql("uniq", &state("uniqCombined")).unwrap(), "uniqCombinedMerge(x)");
        assert!(
            sql("p90", &state("quantilesTDigest(0.5, 0.9)"))
                .unwrap()
                .contains("quantilesTDigestMerge(0.90)(x)[1]")
        );
        assert_eq!(sql("sum", &state("avg")), None);
    }
}
