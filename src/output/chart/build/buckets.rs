//! Evenly spaced values of x: those that have no row, those that come twice, and the one under way.

use chrono::{Datelike, Months, Timelike, Utc};

use super::{calendar::seconds, dimension::Dimension, sheet::Sheet};
use crate::{
    output::chart::{
        model::{Place, Scale},
        reading::Order,
        scales::times::{DAY, time},
    },
    sql::types::is_utc,
};

const HOUR: f64 = 3600.0;
/// Values are buckets only if so many of the places between the first and the last have one.
const LEAST_FILLED: f64 = 0.02;
/// The same, where no two are neighbours and a step of one day or of 1 is a guess.
const LEAST_FILLED_IF_GUESSED: f64 = 0.15;
const MAX_BUCKETS: f64 = 12_000.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Fixed(f64),
    Months(u32),
}

impl Step {
    /// `None` unless the values are buckets of one size.
    pub(super) fn of(x: &Dimension) -> Option<Self> {
        let mut all: Vec<_> =
            x.levels.iter().filter_map(|it| it.at).filter(|_| x.scale != Scale::Category).collect();
        all.sort_by(f64::total_cmp);
        all.dedup();
        let are_months =
            x.is_time() && all.iter().all(|at| at % DAY == 0.0 && time(*at).day() == 1);
        if are_months {
            all.iter_mut()
                .for_each(|at| *at = f64::from(time(*at).year() * 12 + time(*at).month0() as i32));
        }
        let gaps = || all.windows(2).map(|pair| pair[1] - pair[0]);
        let fits = |step: f64, filled: f64| {
            let count = gaps().sum::<f64>() / step + 1.0;
            gaps().all(|gap| (gap / step - (gap / step).round()).abs() < 1e-6)
                && count <= MAX_BUCKETS
                && all.len() as f64 >= filled * count
        };
        let least = gaps().reduce(f64::min)?;
        let unit = if x.is_time() && !are_months { DAY } else { 1.0 };
        let step = match fits(least, LEAST_FILLED) {
            true => least,
            false => (least > unit && fits(unit, LEAST_FILLED_IF_GUESSED)).then_some(unit)?,
        };
        Some(if are_months { Self::Months(step as u32) } else { Self::Fixed(step) })
    }

    pub(super) fn after(self, at: f64) -> f64 {
        match self {
            Self::Fixed(step) => at + step,
            Self::Months(count) => {
                time(at).checked_add_months(Months::new(count)).map_or(f64::INFINITY, seconds)
            }
        }
    }

    pub(super) fn size(self) -> f64 {
        match self {
            Self::Fixed(step) => step,
            Self::Months(count) => f64::from(count) * 30.0 * DAY,
        }
    }

    /// What one bucket is called, if it has a name.
    pub(super) fn name(self) -> Option<&'static str> {
        let names = [(60.0, "minute"), (HOUR, "hour"), (DAY, "day"), (7.0 * DAY, "week")];
        match self {
            Self::Fixed(step) => names.iter().find(|it| it.0 == step).map(|it| it.1),
            Self::Months(count) => [(1, "month"), (3, "quarter"), (12, "year")]
                .iter()
                .find(|it| it.0 == count)
                .map(|it| it.1),
        }
    }

    /// The buckets between `place` and the next one that has a row, at `next`.
    pub(super) fn missing(
        self,
        sheet: &Sheet,
        scale: Scale,
        place: &Place,
        next: f64,
    ) -> Vec<Place> {
        let starts = std::iter::successors(Some(self.after(place.at)), |at| Some(self.after(*at)));
        let starts: Vec<_> = starts.take_while(|at| next - at > self.size() / 2.0).collect();
        // When the clocks go forward, an hour of the night does not exist.
        let is_skipped = |at: &f64| {
            let time = time(*at);
            scale == Scale::Time { has_clock: true }
                && !sheet.zone().is_none_or(is_utc)
                && next - self.after(place.at) == HOUR
                && time.hour() < 4
                && [3, 4, 9, 10].contains(&time.month())
                && time.weekday().number_from_monday() >= 5
        };
        let label = |at: f64| match scale {
            Scale::Time { has_clock: true } => time(at).format("%F %T").to_string(),
            Scale::Time { .. } if place.label.len() == "2026-11".len() => {
                time(at).format("%Y-%m").to_string()
            }
            Scale::Time { .. } => time(at).format("%F").to_string(),
            _ => format!("{at:.9e}").parse::<f64>().unwrap_or(at).to_string(),
        };
        starts.iter().filter(|at| !is_skipped(at)).map(|at| Place::new(label(*at), *at)).collect()
    }

    /// Whether the bucket at `start` has not ended yet. Only in UTC is that known to the hour.
    pub(super) fn is_running(self, sheet: &Sheet, start: f64) -> bool {
        let now = seconds(Utc::now().naive_utc());
        (self.size() >= DAY || sheet.zone().is_some_and(is_utc))
            && (start..self.after(start)).contains(&now)
    }
}

/// When the clocks go back, the buckets of one hour come twice with the same labels. Each pass then
/// gets half of that hour's room. `series` gives each row's.
pub(super) fn part_repeated_hours(
    sheet: &Sheet,
    x: &mut Dimension,
    series: impl Fn(usize) -> usize,
) {
    if !x.is_key || x.scale != (Scale::Time { has_clock: true }) || sheet.zone().is_none_or(is_utc)
    {
        return;
    }
    let mut rows: Vec<_> = (0..x.of_row.len()).collect();
    if matches!(sheet.reading.order, Order::By { is_descending: true, .. }) {
        rows.reverse();
    }
    let mut seen = std::collections::HashSet::new();
    rows.retain(|row| !seen.insert((x.of_row[*row], series(*row))));
    let mut copies = std::collections::BTreeMap::new();
    let is_at_night = |row: &usize| {
        x.level(*row).at.is_some_and(|at| time(at).hour() < 4 || time(at).hour() == 23)
    };
    if !rows.iter().all(is_at_night) {
        return;
    }
    for row in rows {
        let first = x.of_row[row];
        x.of_row[row] = *copies.entry(first).or_insert_with(|| {
            let mut copy = x.levels[first].clone();
            x.levels[first].at = copy.at.map(|at| at - at.rem_euclid(HOUR) / 2.0);
            copy.at = x.levels[first].at.map(|at| at + HOUR / 2.0);
            copy.label += " (again)";
            x.levels.push(copy);
            x.levels.len() - 1
        });
    }
}
