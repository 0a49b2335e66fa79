//! One or more columns that together say which row is which.

use std::collections::{HashMap, HashSet};

use super::{
    calendar::{self, Part},
    sheet::{Sheet, label, number},
    words,
};
use crate::{
    output::chart::{
        model::{RESOLUTION, Scale, bounds},
        reading::Role,
    },
    sql::types::Class,
};

/// A number with one of these in its name only tells rows apart, or gives their order.
const ID_WORDS: [&str; 3] = ["id", "uid", "key"];
const RANK_WORDS: [&str; 10] =
    ["rank", "rn", "position", "pos", "step", "stage", "idx", "ord", "sort", "seq"];
/// A number with one of these in its name is a name itself.
const CODE_WORDS: [&str; 6] = ["code", "status", "zip", "port", "version", "flight"];

#[derive(Clone)]
pub(super) struct Level {
    pub(super) label: String,
    /// Where it is on the scale, or in the order of names.
    pub(super) at: Option<f64>,
}

#[derive(Clone)]
pub(super) struct Dimension {
    pub(super) columns: Vec<usize>,
    pub(super) name: String,
    pub(super) scale: Scale,
    /// Its distinct values, as they first appear.
    pub(super) levels: Vec<Level>,
    /// For each row, an index into `levels`.
    pub(super) of_row: Vec<usize>,
    /// Whether the rows were grouped by it.
    pub(super) is_key: bool,
    /// Whether it is an id or a rank, which a name can stand for.
    pub(super) is_serial: bool,
    pub(super) part: Option<Part>,
}

pub(super) fn is_serial(sheet: &Sheet, column: usize) -> bool {
    *sheet.role(column) == Role::Rank
        || sheet.is_named(column, &ID_WORDS)
        || is_ordinal(sheet, column)
}

fn is_ordinal(sheet: &Sheet, column: usize) -> bool {
    matches!(sheet.class(column), Class::Integer { .. }) && sheet.is_named(column, &RANK_WORDS)
}

pub(super) fn is_code(sheet: &Sheet, column: usize) -> bool {
    let words = crate::text::words(&sheet.columns[column].name);
    words.last().is_some_and(|it| CODE_WORDS.contains(&&**it))
}

impl Dimension {
    /// `rows` gives each row's label and position.
    pub(super) fn new(
        columns: Vec<usize>,
        name: String,
        scale: Scale,
        rows: impl IntoIterator<Item = (String, Option<f64>)>,
    ) -> Self {
        let (mut levels, mut known) = (Vec::new(), HashMap::new());
        let index = |(label, at): (String, Option<f64>)| {
            *known.entry(label).or_insert_with_key(|label| {
                levels.push(Level { label: label.clone(), at });
                levels.len() - 1
            })
        };
        let of_row = rows.into_iter().map(index).collect();
        Self { columns, name, scale, levels, of_row, is_key: true, is_serial: false, part: None }
    }

    pub(super) fn of_column(sheet: &Sheet, column: usize) -> Self {
        let part = calendar::part(sheet, column);
        let is_serial = is_serial(sheet, column);
        let labels = || sheet.cells(column).map(label);
        let numbers = || sheet.cells(column).map(number);
        let (low, high) = bounds(sheet.numbers(column));
        let is_resolved = low == high && labels().all(|it| it == label(&sheet.rows[0][column]))
            || high - low > high.abs() * RESOLUTION;
        let (scale, rows): (_, Vec<_>) = match calendar::times(sheet, column) {
            Some(times) => times,
            None if sheet.class(column).is_number() => {
                let name = |at: Option<f64>| calendar::name_of(part?, at?).map(String::from);
                let rows = labels().zip(numbers()).map(|(own, at)| {
                    (name(at).unwrap_or_else(|| own.trim_end_matches(".0").into()), at)
                });
                let is_named = matches!(part, Some(Part::Month | Part::Weekday));
                let is_category = is_named
                    || is_serial
                    || calendar::is_week_key(sheet, column)
                    || is_code(sheet, column)
                    || !is_resolved;
                let is_whole = sheet.numbers(column).all(|it| it.fract() == 0.0);
                (
                    if is_category { Scale::Category } else { Scale::Linear { is_whole } },
                    rows.collect(),
                )
            }
            None => (Scale::Category, labels().map(|it| (it, None)).collect()),
        };
        let mut dimension = Self {
            is_key: *sheet.role(column) == Role::Key,
            is_serial: is_serial && sheet.class(column).is_number(),
            part,
            ..Self::new(vec![column], sheet.name(column), scale, rows)
        };
        if sheet.is_named(column, &ID_WORDS) && scale == Scale::Category {
            dimension.levels.iter_mut().for_each(|level| level.at = None);
        }
        let labels: Vec<_> = dimension.levels.iter().take(13).map(|it| it.label.clone()).collect();
        if let Some(numbers) =
            calendar::numbers_of_names(&labels).filter(|it| it.len() > 2 && it.len() < 13)
        {
            dimension.levels.iter_mut().zip(numbers).for_each(|(level, at)| level.at = Some(at));
            dimension.part = dimension.part.or(Some(Part::OtherWeekday));
        }
        // Such a name says nothing, and the size of the buckets will stand in for it.
        let is_vague =
            dimension.name.len() <= 2 || ["bucket", "date key"].contains(&&*dimension.name);
        match words::period(&sheet.columns[column].meaning.function) {
            Some(period) if is_vague && (dimension.is_time() || part.is_some()) => {
                dimension.name = period.into()
            }
            _ if is_vague && dimension.is_time() => dimension.name = "time".into(),
            _ => {}
        }
        dimension
    }

    /// Each row is labelled with its values of all of them.
    pub(super) fn joined(mut all: Vec<Self>) -> Option<Self> {
        if all.len() < 2 {
            return all.pop();
        }
        let label =
            |row| all.iter().map(|it| &*it.level(row).label).collect::<Vec<_>>().join(" · ");
        let rows = (0..all[0].of_row.len()).map(|row| (label(row), None));
        let columns = all.iter().flat_map(|it| it.columns.clone()).collect();
        let name = words::listed(all.iter().map(|it| it.name.clone()).collect());
        Some(Self {
            is_key: all.iter().all(|it| it.is_key),
            ..Self::new(columns, name, Scale::Category, rows)
        })
    }

    pub(super) fn level(&self, row: usize) -> &Level {
        &self.levels[self.of_row[row]]
    }

    pub(super) fn len(&self) -> usize {
        self.levels.len()
    }

    pub(super) fn is_time(&self) -> bool {
        matches!(self.scale, Scale::Time { .. })
    }

    /// Whether its values have an order of their own.
    pub(super) fn is_ordered(&self) -> bool {
        self.levels.iter().any(|level| level.at.is_some())
    }

    /// Whether a line can be drawn through its values, as through times and months.
    pub(super) fn is_sequence(&self) -> bool {
        self.scale != Scale::Category || self.part.is_some()
    }

    pub(super) fn is_unique(&self) -> bool {
        self.len() == self.of_row.len()
    }

    /// How many pairs of its values and the other's occur.
    pub(super) fn pairs(&self, other: &Self) -> usize {
        self.of_row.iter().zip(&other.of_row).collect::<HashSet<_>>().len()
    }

    /// The same values as names, in no order of their own.
    pub(super) fn into_names(mut self) -> Self {
        self.levels.iter_mut().for_each(|level| level.at = None);
        Self { scale: Scale::Category, part: None, ..self }
    }

    /// The same labels, with a level for each row.
    pub(super) fn by_row(self) -> Self {
        let levels = (0..self.of_row.len()).map(|row| self.level(row).clone()).collect();
        Self { levels, of_row: (0..self.of_row.len()).collect(), ..self }
    }
}
