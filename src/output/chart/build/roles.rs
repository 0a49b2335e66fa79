//! Sorts a result's columns into measures and dimensions, and joins those that say one thing.

use super::{
    calendar::{self, Part},
    dimension::{Dimension, is_code, is_serial},
    sheet::Sheet,
};
use crate::{
    output::chart::{
        model::{Choice, Scale},
        reading::{Family, Order, Role},
    },
    sql::types::Class,
};

/// Comparing dimensions takes a pass over the rows for each pair.
const MAX_DIMENSIONS: usize = 12;
const MAX_COMPARED_YEARS: usize = 4;
const MAX_MEASURES: usize = 200;

pub(super) struct Roles {
    pub(super) dimensions: Vec<Dimension>,
    pub(super) measures: Vec<usize>,
    /// The name and the value of each dimension that has only one.
    pub(super) constants: Vec<(String, String)>,
    /// Whether a number gives the order of the names, as with the steps of a funnel.
    pub(super) has_steps: bool,
}

pub(super) fn measures(sheet: &Sheet) -> Vec<usize> {
    let columns = 0..sheet.columns.len();
    let is_measure = |at: &usize| match sheet.role(*at) {
        _ if !sheet.class(*at).is_number() => false,
        Role::Measure(it) => it.family != Family::Level || !sheet.is_named(*at, &["id"]),
        Role::Unknown => {
            let is_date =
                calendar::part(sheet, *at).is_some() || calendar::times(sheet, *at).is_some();
            !is_serial(sheet, *at) && !is_code(sheet, *at) && !is_date
        }
        Role::Key | Role::Rank | Role::Subtotal => false,
    };
    let mut measures: Vec<_> = columns.clone().filter(is_measure).take(MAX_MEASURES).collect();
    // Where the query does not say, a second number that explains why the first column repeats is a key.
    if measures.contains(&1)
        && measures.last() > Some(&1)
        && *sheet.role(1) == Role::Unknown
        && matches!(sheet.class(1), Class::Integer { .. })
    {
        let [first, second] = [0, 1].map(|at| Dimension::of_column(sheet, at));
        let rows = sheet.rows.len();
        if first.len() < rows
            && first.pairs(&second) == rows
            && sheet.columns.len() <= 4
            && first.len() * second.len() <= 4 * rows
        {
            measures.retain(|it| *it > 1 || sheet.quantity(*it).is_some());
        }
    }
    // Where the query does not say, the first column is x, if it leaves a number to draw.
    let has_labels = measures.len() < sheet.columns.len();
    let ends_in_flag = columns.clone().last().is_some_and(|at| *sheet.class(at) == Class::Bool);
    if measures.first() == Some(&0)
        && *sheet.role(0) == Role::Unknown
        && has_labels
        && (measures.len() > 1 || ends_in_flag)
    {
        measures.remove(0);
    }
    if measures.is_empty() {
        // Alone, a Bool is 0 or 1, and the last number is a measure whatever it is called.
        let can_be = |at: &usize| {
            *sheet.role(*at) == Role::Unknown && !sheet.is_named(*at, &["id"])
                || sheet.columns.len() == 2
        };
        let is_number =
            |at: &usize| *sheet.class(*at) == Class::Bool || sheet.class(*at).is_number();
        measures.extend(columns.skip(1).filter(can_be).rfind(is_number));
    }
    measures
}

pub(super) fn of(sheet: &Sheet, choice: &Choice) -> Roles {
    let all = if sheet.rows.is_empty() { Vec::new() } else { measures(sheet) };
    let picked: Vec<_> = choice.x.iter().chain(choice.series.iter().flatten()).copied().collect();
    let is_free = |at: &usize| {
        !all.contains(at)
            && !picked.contains(at)
            && *sheet.role(*at) != Role::Subtotal
            && (sheet.quantity(*at).is_none()
                || sheet.class(*at).is_scalar() && !sheet.class(*at).is_number())
    };
    let columns: Vec<_> = (0..sheet.columns.len()).filter(is_free).collect();
    // Where the rows were grouped, an aggregate such as any(name) only describes a group.
    let has_keys = columns.iter().any(|at| *sheet.role(*at) == Role::Key);
    let describes = |at: &usize| has_keys && sheet.quantity(*at).is_some();
    let columns =
        columns.into_iter().filter(|at| !describes(at) || *sheet.class(*at) == Class::String);
    let mut dimensions: Vec<_> =
        columns.take(MAX_DIMENSIONS).map(|at| Dimension::of_column(sheet, at)).collect();
    join_date_parts(&mut dimensions);
    let mut constants = Vec::new();
    let is_constant = |it: &Dimension| it.len() == 1 && sheet.rows.len() > 1;
    if !dimensions.iter().all(is_constant) {
        let extracted = dimensions.extract_if(.., |it| is_constant(it));
        constants.extend(extracted.map(|it| (it.name, it.levels[0].label.clone())));
    }
    let has_steps = sheet.rows.len() > 1 && join_restatements(sheet, &mut dimensions);
    if dimensions.iter().any(|it| it.is_key) {
        dimensions.retain(|it| it.is_key || !it.columns.iter().all(describes) && !it.is_serial);
    }
    let is_chosen = |at: &usize| choice.measures.as_ref().is_none_or(|it| it.contains(at));
    let measures = all.iter().copied().filter(|at| is_chosen(at) && !picked.contains(at)).collect();
    Roles { dimensions, measures, constants, has_steps }
}

/// A year, a month and a day are one date. The months of a few years are left to be compared,
/// unless there is something else to compare.
fn join_date_parts(dimensions: &mut Vec<Dimension>) {
    let find = |part| dimensions.iter().position(|it| it.part == Some(part));
    let is_comparison = |year: usize, month: usize| {
        let years = dimensions[year].len();
        let recur = (2..=MAX_COMPARED_YEARS).contains(&years)
            && dimensions[year].pairs(&dimensions[month]) >= 18;
        dimensions.len() == 2 && recur
    };
    let places = match [Part::Year, Part::Quarter, Part::Month, Part::Day].map(find) {
        [Some(year), _, Some(month), Some(day)] => vec![year, month, day],
        [Some(year), _, Some(month), None] if !is_comparison(year, month) => vec![year, month],
        [Some(year), Some(quarter), None, None] if year < quarter => vec![year, quarter],
        _ => return,
    };
    let parts: Vec<_> = places.iter().map(|at| &dimensions[*at]).collect();
    let date = |row| {
        let values = parts.iter().map(|it| it.part.zip(it.level(row).at));
        calendar::joined(&values.collect::<Option<Vec<_>>>()?)
    };
    let Some(rows) = (0..parts[0].of_row.len()).map(date).collect::<Option<Vec<_>>>() else {
        return;
    };
    let columns = parts.iter().flat_map(|it| it.columns.clone()).collect();
    let name = parts[parts.len() - 1].name.clone();
    let mut date = Some(Dimension::new(columns, name, Scale::Time { has_clock: false }, rows));
    let old = std::mem::take(dimensions).into_iter().enumerate();
    *dimensions = old
        .filter_map(|(at, it)| if places.contains(&at) { date.take() } else { Some(it) })
        .collect();
}

/// Joins dimensions that divide the rows alike, as an id and a name do. Says whether one of them
/// numbered the other's values as steps.
fn join_restatements(sheet: &Sheet, dimensions: &mut Vec<Dimension>) -> bool {
    let mut has_steps = false;
    let mut kept: Vec<Dimension> = Vec::new();
    for next in dimensions.drain(..) {
        let is_alike = |it: &Dimension| it.len() == next.len() && it.pairs(&next) == it.len();
        // A rank is another number in each row, whatever the row is of.
        let is_rank = next.columns.iter().all(|at| *sheet.role(*at) == Role::Rank);
        let Some(at) = kept.iter().position(is_alike) else {
            kept.push(Dimension { is_key: next.is_key && !is_rank, ..next });
            continue;
        };
        let first = kept.remove(at);
        let columns = [&first.columns[..], &next.columns].concat();
        let is_key = first.is_key || next.is_key;
        let is_text = |it: &Dimension| {
            !it.is_ordered() && !it.is_serial
                || it.part == Some(Part::OtherWeekday) && it.scale == Scale::Category
        };
        let is_ranked = matches!(sheet.reading.order, Order::By { column, .. } if sheet.quantity(column).is_some());
        let one = match (first, next) {
            (number, mut text) | (mut text, number)
                if is_text(&text)
                    && (number.is_serial
                        || number.part.is_some() && !is_ranked && !is_text(&number)) =>
            {
                let is_rank = number
                    .columns
                    .iter()
                    .any(|at| *sheet.role(*at) == Role::Rank || sheet.is_named(*at, &["rank"]));
                has_steps |= number.is_serial && number.is_ordered() && !is_rank;
                (0..text.of_row.len())
                    .for_each(|row| text.levels[text.of_row[row]].at = number.level(row).at);
                Dimension { part: number.part, ..text }
            }
            (serial, other) | (other, serial) if serial.is_serial && !other.is_serial => other,
            (time, _) | (_, time) if time.is_time() && !is_ranked => time,
            (first, next) if first.is_sequence() && next.is_sequence() && !is_ranked => first,
            (key, other) if key.is_key && key.is_sequence() && !other.is_key => key,
            (first, next) => match Dimension::joined(vec![first, next]) {
                Some(both) => both,
                None => continue,
            },
        };
        kept.insert(at, Dimension { columns, is_key, ..one });
    }
    *dimensions = kept;
    has_steps
}
