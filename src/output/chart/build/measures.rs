//! Which measures share a scale, and which of them the question is about.

use super::sheet::{Sheet, number};
use crate::{
    output::chart::{
        model::{MAX_SERIES, bounds},
        reading::{Family, Order},
    },
    sql::types::Class,
};

/// A measure that is this many times smaller than another would lie flat beside it.
const MAX_SIZE_RATIO: f64 = 25.0;
/// The same, for measures of different things, which are only likely to have one unit.
const MAX_UNSURE_RATIO: f64 = 5.0;
const RATIO_WORDS: [&str; 8] =
    ["pct", "percent", "percentage", "rate", "ratio", "share", "retention", "conversion"];
const LEVEL_WORDS: [&str; 6] = ["avg", "average", "mean", "median", "min", "max"];
/// So many numbered columns are the periods of a cohort table.
const MIN_PERIODS: usize = 3;

pub(super) fn family(sheet: &Sheet, column: usize) -> Family {
    match sheet.quantity(column).map(|it| it.family) {
        None | Some(Family::Other | Family::Level) if sheet.is_named(column, &RATIO_WORDS) => {
            Family::Ratio
        }
        None | Some(Family::Other) if sheet.is_named(column, &LEVEL_WORDS) => Family::Level,
        family => family.unwrap_or_default(),
    }
}

/// The measure that the rows are ordered by.
pub(super) fn ranking(sheet: &Sheet, measures: &[usize]) -> Option<usize> {
    match sheet.reading.order {
        Order::By { column, .. } => measures.contains(&column).then_some(column),
        _ => None,
    }
}

/// What the rows are ordered by; or else what was worked out last, since the others are then its
/// parts; or else anything but a count, which is often there only to show the size of each group.
pub(super) fn main(sheet: &Sheet, measures: &[usize]) -> Option<usize> {
    let last_of = |wanted| measures.iter().copied().rfind(|at| family(sheet, *at) == wanted);
    let is_running = || last_of(Family::Running);
    ranking(sheet, measures)
        .or_else(|| last_of(Family::Ratio))
        .or_else(is_running)
        .or_else(|| measures.iter().copied().find(|at| family(sheet, *at) != Family::Count))
        .or(measures.first().copied())
}

fn size(sheet: &Sheet, column: usize) -> f64 {
    sheet.numbers(column).map(f64::abs).fold(0.0, f64::max)
}

/// Sets of measures that can share a scale. The main one's comes first.
pub(super) fn groups(sheet: &Sheet, measures: &[usize]) -> Vec<Vec<usize>> {
    let of = |at: usize| sheet.quantity(at).map(|it| &it.of);
    let is_float = |at: usize| *sheet.class(at) == Class::Float;
    let mut groups: Vec<(f64, Vec<usize>)> = Vec::new();
    for &column in measures {
        let (size, own) = (size(sheet, column), family(sheet, column));
        let fits = |(largest, others): &&mut (f64, Vec<usize>)| {
            let is_sure = own == Family::Count
                || of(column) == of(others[0])
                    && (own != Family::Other || is_float(column) == is_float(others[0]));
            let limit = if is_sure { MAX_SIZE_RATIO } else { MAX_UNSURE_RATIO };
            let (small, large) = (size.min(*largest), size.max(*largest));
            own == family(sheet, others[0])
                && others.len() < MAX_SERIES
                && (small == 0.0 || large / small <= limit)
        };
        match groups.iter_mut().find(fits) {
            Some((largest, others)) => {
                *largest = largest.max(size);
                others.push(column);
            }
            None => groups.push((size, vec![column])),
        }
    }
    let main = main(sheet, measures);
    groups.sort_by_key(|(_, columns)| !main.is_some_and(|it| columns.contains(&it)));
    groups.into_iter().map(|(_, columns)| columns).collect()
}

/// Whether each of these sums of shares is 1, or each is 100, but for rounding.
pub(super) fn are_wholes(sums: impl Iterator<Item = f64> + Clone) -> bool {
    [1.0, 100.0].iter().any(|whole| sums.clone().all(|sum| (sum / whole - 1.0).abs() < 0.015))
}

/// The measures that are parts of a whole, and the column that has that whole, if one does.
pub(super) fn parts(sheet: &Sheet, measures: &[usize]) -> Option<(Vec<usize>, Option<usize>)> {
    let sum = |row: &[serde_json::Value], columns: &[usize]| {
        columns.iter().filter_map(|at| number(&row[*at])).sum::<f64>()
    };
    let main_family = family(sheet, main(sheet, measures)?);
    let alike: Vec<_> =
        measures.iter().copied().filter(|at| family(sheet, *at) == main_family).collect();
    if alike.len() < 2 || alike.iter().any(|at| bounds(sheet.numbers(*at)).0 < 0.0) {
        return None;
    } else if main_family == Family::Ratio {
        return are_wholes(sheet.rows.iter().map(|row| sum(row, &alike))).then_some((alike, None));
    }
    let whole = alike.iter().copied().max_by(|a, b| size(sheet, *a).total_cmp(&size(sheet, *b)))?;
    let parts: Vec<_> = alike.into_iter().filter(|at| *at != whole).collect();
    // Only rounding may keep the parts from adding up, and counts have none.
    let slack = if matches!(sheet.class(whole), Class::Integer { .. }) { 1e-12 } else { 1e-4 };
    let adds_up =
        |row: &Vec<_>| (sum(row, &parts) - sum(row, &[whole])).abs() <= sum(row, &[whole]) * slack;
    (parts.len() > 1 && sheet.rows.iter().all(adds_up)).then_some((parts, Some(whole)))
}

/// Columns such as `w0, w1, w2`, which are one measure in successive periods.
pub(super) fn periods(sheet: &Sheet, measures: &[usize]) -> Option<Vec<usize>> {
    let split = |at: usize| {
        let name = &sheet.columns[at].name;
        let start = name.find(|it: char| it.is_ascii_digit())?;
        let end =
            name[start..].find(|it: char| !it.is_ascii_digit()).map_or(name.len(), |it| start + it);
        Some(((&name[..start], &name[end..]), name[start..end].parse::<u32>().ok()?))
    };
    let (form, _) = measures.iter().rev().find_map(|at| split(*at))?;
    let numbered =
        measures.iter().filter_map(|at| split(*at).filter(|it| it.0 == form).map(|it| (*at, it.1)));
    let (columns, numbers): (Vec<_>, Vec<_>) = numbered.unzip();
    // Quantiles such as p50 and p90, and years, are better compared as lines or bars.
    (columns.len() >= MIN_PERIODS
        && numbers.is_sorted_by(|a, b| a < b)
        && numbers[0] <= 1
        && form.0 != "p"
        && form.0 != "q")
        .then_some(columns)
}
