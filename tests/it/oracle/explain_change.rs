//! A call of `explain_change`, and the totals that it must give.

use chrono::{Datelike, Months};
use num_traits::Signed;

use super::{
    cells::ten_to,
    clock,
    dice::Dice,
    figures::Figure,
    metrics::Metric,
    selection::{Selection, Span},
    tables::Table,
};
use crate::support::Value;

pub(super) struct Question {
    pub(super) arguments: Value,
    current: Figure,
    baseline: Figure,
    pub(super) rows: usize,
    pub(super) may_overflow: bool,
}

impl Question {
    pub(super) fn any(dice: &mut Dice, table: &Table) -> Self {
        let mut selection = Selection::any(dice, table);
        let metric = Metric::any(dice, table, true);
        selection.arguments["metric"] = metric.text.as_str().into();
        let current = selection.set_window(dice);
        let mut baseline = [start_of_baseline(&selection, current), current[0]];
        let other = selection.any_ends(dice);
        if other[1] <= current[0] || other[0] >= current[1] {
            baseline = other;
            selection.set(dice, "baseline_from", baseline[0]);
            selection.set(dice, "baseline_to", baseline[1]);
        }
        let [current, baseline] = [current, baseline]
            .map(|[from, to]| selection.within(Span { from: Some(from), to: Some(to) }));
        Self {
            arguments: selection.arguments,
            current: metric.over(&current),
            baseline: metric.over(&baseline),
            rows: current.len() + baseline.len(),
            may_overflow: metric.may_overflow(&[current, baseline].concat()),
        }
    }

    pub(super) fn check(&self, reply: &Value) -> Result<(), String> {
        let mut figures =
            vec![("current", self.current.clone()), ("baseline", self.baseline.clone())];
        if let (Some(now), Some(before)) = (self.current.number(), self.baseline.number()) {
            let change = now.0 - before.0;
            let mut error = now.1 + before.1;
            // A change between floats is given to 12 digits.
            if error.is_positive() {
                error += change.abs() * ten_to(-11);
            }
            figures.push(("change", Figure::Near(change, error)));
        }
        match figures.iter().find(|(name, figure)| !figure.accepts(&reply[*name])) {
            Some((name, figure)) => Err(format!("{name} should be {figure}")),
            None => Ok(()),
        }
    }
}

/// The baseline has as many calendar months or days as the period, or else the same length.
fn start_of_baseline(selection: &Selection, [from, to]: [i128; 2]) -> i128 {
    let (Some(first), Some(end)) = (selection.day_from(from), selection.day_from(to)) else {
        return from - (to - from);
    };
    let months = (end.year() - first.year()) * 12 + end.month() as i32 - first.month() as i32;
    let is_by_days = selection.arguments["last"].is_string();
    let start = match first.day() == 1 && end.day() == 1 && !is_by_days {
        true => first - Months::new(months as u32),
        false => first - (end - first),
    };
    clock::start_of_day(selection.zone, start)
}
