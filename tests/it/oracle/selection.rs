//! What both tools take: the source, its filters, a time zone and spans of time.

use chrono::{Datelike, Days, Months, NaiveDate};
use chrono_tz::Tz;

use super::{
    cells::Cell,
    clock::{self, DAY, HOUR},
    columns,
    dice::Dice,
    engines::Row,
    filters::Filter,
    tables::{self, AT, Table},
};
use crate::support::{Value, json};

pub(super) struct Selection<'a> {
    pub(super) arguments: Value,
    /// The rows that the filters keep.
    pub(super) rows: Vec<&'a Row>,
    pub(super) zone: Tz,
    pub(super) has_only_days: bool,
}

/// The end is exclusive.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) from: Option<i128>,
    pub(super) to: Option<i128>,
}

impl<'a> Selection<'a> {
    pub(super) fn any(dice: &mut Dice, table: &'a Table) -> Self {
        let kind = table.columns[AT].kind;
        let mut arguments = json!({"table": table.name});
        let mut rows: Vec<_> = table.rows.iter().collect();
        if dice.percent(15) {
            let source = &table.source;
            arguments = json!({"query": format!("SELECT * FROM {source} WHERE id % 4 != 2")});
            rows.retain(|row| tables::id(row) % 4 != 2);
        }
        let named = dice.percent(50).then(|| dice.some_zone());
        if let Some(zone) = named {
            arguments["timezone"] = zone.name().into();
        }
        let most = dice.pick(&[0, 1, 1, 2]);
        let filters = dice.several(most, most, |dice| Filter::any(dice, table, named.is_none()));
        arguments["filters"] = filters.iter().map(|filter| filter.json.clone()).collect();
        rows.retain(|row| filters.iter().all(|filter| filter.keeps(row)));
        Self {
            arguments,
            rows,
            // A day is the same day in every zone.
            zone: named.filter(|_| !kind.is_day()).unwrap_or(kind.zone()),
            has_only_days: kind.is_day(),
        }
    }

    pub(super) fn time(&self, row: &Row) -> Option<i128> {
        match row[AT] {
            Cell::Time(at) => Some(at),
            Cell::Day(day) => Some(clock::start_of_day(self.zone, day)),
            _ => None,
        }
    }

    /// The rows that have a time, and have it in `span`.
    pub(super) fn within(&self, span: Span) -> Vec<&'a Row> {
        let holds =
            |at| span.from.is_none_or(|from| from <= at) && span.to.is_none_or(|to| at < to);
        self.rows.iter().copied().filter(|row| self.time(row).is_some_and(holds)).collect()
    }

    /// Two instants in order, which are often the starts of days or months.
    pub(super) fn any_ends(&self, dice: &mut Dice) -> [i128; 2] {
        let mut ends =
            [dice.time(), dice.time()].map(|at| at - at.rem_euclid(clock::SECOND / 1000));
        ends.sort();
        let [first, last] = ends.map(|at| clock::wall(self.zone, at).date());
        let days = if dice.spread > 10 * DAY && dice.percent(30) {
            [first.with_day(1).unwrap(), last.with_day(1).unwrap() + Months::new(1)]
        } else if self.has_only_days || ends[0] == ends[1] || dice.percent(35) {
            [first, last + Days::new(1)]
        } else {
            return ends;
        };
        days.map(|day| clock::start_of_day(self.zone, day))
    }

    /// The day that begins at this instant, if one does.
    pub(super) fn day_from(&self, at: i128) -> Option<NaiveDate> {
        let day = clock::wall(self.zone, at).date();
        (clock::start_of_day(self.zone, day) == at).then_some(day)
    }

    /// Sets an argument to the instant, in one of the ways that can say it.
    pub(super) fn set(&mut self, dice: &mut Dice, argument: &str, at: i128) {
        let wall = clock::wall(self.zone, at);
        let text = match self.day_from(at) {
            Some(day) => day.to_string(),
            None if clock::instants(self.zone, wall).len() == 1 && dice.percent(60) => {
                wall.to_string()
            }
            None if dice.percent(50) => columns::iso(at),
            None => columns::iso(at - clock::instant(3 * HOUR + 1800)).replace('Z', "-03:30"),
        };
        self.arguments[argument] = text.into();
        self.arguments["time_column"] = "at".into();
    }

    /// Sets both ends of the window, at times by its length.
    pub(super) fn set_window(&mut self, dice: &mut Dice) -> [i128; 2] {
        let [mut from, to] = self.any_ends(dice);
        self.set(dice, "to", to);
        if dice.percent(75) {
            self.set(dice, "from", from);
        } else if let (Some(first), Some(end)) = (self.day_from(from), self.day_from(to)) {
            self.arguments["last"] = format!("{}d", (end - first).num_days()).into();
        } else {
            let hours = clock::seconds(to - from) / HOUR + 1;
            from = to - clock::instant(hours * HOUR);
            self.arguments["last"] = format!("{hours}h").into();
        }
        [from, to]
    }
}
