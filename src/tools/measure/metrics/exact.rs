//! SQL that takes a sum or a percentile exactly, whatever the column's type.

use crate::{
    sql::types::{Class, Type, merge_function},
    tools::measure::Field,
};

/// A Decimal with more digits after its point has no room for those that interpolation adds.
const MAX_INTERPOLATED_SCALE: usize = 60;
/// Of the widest Decimal.
const MAX_DIGITS: usize = 76;
const TOO_LARGE: &str = "A metric does not fit in 256 bits. Take it of toFloat64() of the column.";

/// The number in a type that has room for its sum, since a sum wraps round silently.
pub(super) fn widened(Field { sql, kind, .. }: &Field) -> String {
    match (kind.class(), kind.precision_and_scale()) {
        (Class::Integer { bits: 64, .. }, _) => format!("toInt128({sql})"),
        (Class::Integer { bits: 128, .. }, _) => format!("toInt256({sql})"),
        // ClickHouse sums every Decimal of up to 38 digits in 38 digits.
        (_, Some((19..=38, scale))) => format!("toDecimal256({sql}, {scale})"),
        _ => sql.clone(),
    }
}

/// Whether the number has 256 bits, so that no type has more room for its sum.
pub(super) fn is_widest(Field { kind, .. }: &Field) -> bool {
    matches!(kind.class(), Class::Integer { bits: 256, .. })
        || *kind.class() == Class::Decimal && matches!(kind.precision_and_scale(), Some((39.., _)))
}

/// The field's `sum`, which fails if it wraps round. That would put it about 1e77 units from the
/// sum of the same values as floats.
pub(super) fn unwrapped_sum(field: &Field, sum: impl Fn(&str) -> String) -> String {
    let exact = sum(&widened(field));
    if !is_widest(field) {
        return exact;
    }
    let (_, scale) = field.kind.precision_and_scale().unwrap_or_default();
    let rough = sum(&format!("toFloat64({})", field.sql));
    unwrapped(&exact, &rough, scale)
}

/// `exact`, a number of 256 bits, unless it is far from `rough`, which is the same in floats.
pub(super) fn unwrapped(exact: &str, rough: &str, scale: usize) -> String {
    let gap = format!("ifNull(abs(toFloat64({exact}) - {rough}), 0)");
    format!("({exact} + throwIf({gap} > 1e{}, '{TOO_LARGE}'))", MAX_DIGITS.saturating_sub(scale))
}

/// Interpolates between the two nearest values. `None` if they are neither numbers nor times.
pub(super) fn quantile(level: &str, field: &Field) -> Option<String> {
    let value = &field.sql;
    Some(match field.class() {
        // In their own type, the difference of two values may overflow, or lose a Float32's digits.
        Class::Integer { bits: 32.., .. } | Class::Float => {
            format!("quantileExactInclusive({level})(toFloat64({value}))")
        }
        Class::Integer { .. } => format!("quantileExactInclusive({level})({value})"),
        Class::Decimal => {
            decimal_quantile(level, value, field.kind.precision_and_scale().unwrap_or_default())
        }
        Class::Date { .. } | Class::DateTime { .. } => time_quantile(level, field),
        _ => return None,
    })
}

/// ClickHouse itself interpolates only in floats.
fn decimal_quantile(level: &str, value: &str, (precision, scale): (usize, usize)) -> String {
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
    let mut between = format!("{below} + ({above} - {below}) * ({place} - floor({place}))");
    // The level's digits come after the value's own, and 256 bits wrap round silently.
    if precision + digits > MAX_DIGITS {
        let size = format!("ifNull(abs(toFloat64({below})) + abs(toFloat64({above})), 0)");
        let most = MAX_DIGITS - scale - digits;
        between += &format!(" + throwIf({size} > 2e{most}, '{TOO_LARGE}')");
    }
    format!("if(count({value}) = 0, NULL, {between})")
}

/// Interpolates between the two nearest dates or times, to the nearest that their type can hold.
fn time_quantile(level: &str, Field { sql: value, kind, .. }: &Field) -> String {
    let number = match *kind.class() {
        Class::DateTime { wide: true, scale, .. } => {
            let seconds = format!("toDecimal128({value}, {scale})");
            let between = decimal_quantile(level, &seconds, (38, scale.into()));
            format!("toDecimal128(round({between}, {scale}), {scale})")
        }
        _ => {
            let between = format!("quantileExactInclusive({level})(toInt64({value}))");
            format!("if(count({value}) = 0, NULL, toInt64(floor(ifNotFinite({between}, 0) + 0.5)))")
        }
    };
    format!("CAST({number} AS Nullable({}))", kind.unwrapped())
}

/// Finishes an AggregateFunction column, if its state is of the function asked for. `suffix` is a
/// further combinator, and `arguments` are the column and what that takes.
pub(super) fn finish_state(
    state: &Type,
    function: &str,
    level: Option<&str>,
    (suffix, arguments): (&str, &str),
) -> Option<String> {
    let name = state.name();
    match level {
        Some(level) => Some(match name.strip_prefix("quantile")?.starts_with('s') {
            true => format!("{name}Merge{suffix}({level})({arguments})[1]"),
            false => format!("{name}Merge{suffix}({level})({arguments})"),
        }),
        None => {
            let is_same = name.trim_end_matches("If") == function
                || function == "uniq" && name.starts_with("uniq");
            let merge = merge_function(state);
            let (merge, parameters) = merge.split_at(merge.find('(').unwrap_or(merge.len()));
            is_same.then(|| format!("{merge}{suffix}{parameters}({arguments})"))
        }
    }
}
