//! The aggregate functions that are computed exactly, under each of their spellings.

use crate::sql::{
    tree::{Call, Expr},
    vocabulary,
};

/// After the point of a quantile's percentage.
const MAX_DECIMALS: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Function {
    Count,
    Distinct,
    Sum,
    Average,
    Min,
    Max,
    /// With its level, such as `0.95`.
    Quantile(String),
}

impl Function {
    /// The function of a short form, whose name is in lower case.
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "count" => Self::Count,
            "uniq" => Self::Distinct,
            "sum" => Self::Sum,
            "avg" => Self::Average,
            "min" => Self::Min,
            "max" => Self::Max,
            _ => Self::Quantile(quantile_level(name)?),
        })
    }

    /// ClickHouse's name for it, without any variant.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Distinct => "uniq",
            Self::Sum => "sum",
            Self::Average => "avg",
            Self::Min => "min",
            Self::Max => "max",
            Self::Quantile(_) => "quantile",
        }
    }

    /// Of no rows these are 0, but the other functions have no value.
    pub(super) fn is_total(&self) -> bool {
        matches!(self, Self::Count | Self::Distinct | Self::Sum)
    }
}

/// A call of one of those functions.
#[derive(Debug, PartialEq)]
pub(super) struct KnownCall<'a> {
    pub(super) function: Function,
    /// `None` for a count of rows.
    pub(super) argument: Option<&'a Expr>,
    /// Those of its `If` and its FILTER.
    pub(super) conditions: Vec<&'a Expr>,
}

impl<'a> KnownCall<'a> {
    pub(super) fn of(call: &'a Call) -> Option<Self> {
        let name = call.name.to_ascii_lowercase();
        let mut arguments: Vec<_> = call.arguments.iter().collect();
        let mut conditions = Vec::from_iter(&call.filter);
        let stem = without_if(&name);
        if stem != name {
            conditions.push(arguments.pop()?);
        }
        let function = match (stem, call.parameters.as_deref(), call.is_distinct) {
            ("count", None, true) | ("uniqexact" | "countdistinct", None, _) => Function::Distinct,
            (_, _, true) => return None,
            ("quantile", None, _) => Function::named("median")?,
            ("quantile" | "quantileexactinclusive", Some([Expr::Number(level)]), _) => {
                Function::Quantile(written_level(level)?)
            }
            (_, None, _) => Function::named(stem)?,
            _ => return None,
        };
        let argument = match arguments[..] {
            [] if function == Function::Count => None,
            [argument] => Some(argument),
            _ => return None,
        };
        call.respects_nulls.is_none().then_some(Self { function, argument, conditions })
    }
}

/// Whether the name is that of an aggregate function of ours or of ClickHouse's.
pub(super) fn is_aggregate(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let stem = without_if(&lower);
    vocabulary::is_aggregate(name)
        || Function::named(stem).is_some()
        || ["uniqexact", "countdistinct", "quantile"].contains(&stem)
}

fn without_if(name: &str) -> &str {
    name.strip_suffix("_if").or(name.strip_suffix("if")).unwrap_or(name)
}

/// The level of `quantile(0.9)`, spelt as that of `p90` is.
fn written_level(digits: &str) -> Option<String> {
    let level = digits.parse::<f64>().ok().filter(|it| (0.0..=1.0).contains(it))?.to_string();
    match level.split_once('.') {
        Some((_, fraction)) if fraction.len() > MAX_DECIMALS + 2 => None,
        Some((_, fraction)) => Some(format!("0.{fraction:0<2}")),
        None => Some(level),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::select_item;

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
    fn each_spelling_of_a_function_is_known() {
        let read = |text| {
            let Ok(Expr::Call(call)) = select_item::parse(text) else { panic!("{text}") };
            KnownCall::of(&call).map(|it| (it.function, it.argument.is_some(), it.conditions.len()))
        };
        for (text, function, has_argument, conditions) in [
            ("COUNT(*)", Function::Count, false, 0),
            ("count_if(c)", Function::Count, false, 1),
            ("count(distinct u) FILTER (WHERE c)", Function::Distinct, true, 1),
            ("sumIf(x, c) FILTER (WHERE d)", Function::Sum, true, 2),
            ("quantileIf(.5)(x, c)", Function::Quantile("0.50".into()), true, 1),
            ("quantile(1)(x)", Function::Quantile("1".into()), true, 0),
        ] {
            assert_eq!(read(text), Some((function, has_argument, conditions)), "{text}");
        }
        for text in ["sum()", "sum(DISTINCT x)", "uniq(a, b)", "quantile(2)(x)", "argMax(a, b)"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
