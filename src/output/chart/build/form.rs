//! The form that suits a plan's x and series, and the measures of each of its panels.

use super::{
    buckets::Step,
    calendar::Part,
    dimension::Dimension,
    measures,
    plan::{MAX_NAMED_BARS, Plan},
    sheet::{Sheet, number},
};
use crate::{
    output::chart::{
        model::{Form, MAX_SERIES, Scale, Unfit, bounds},
        reading::{Family, Order},
    },
    text::words,
};

/// More lines than this, over a cycle such as the hours of a day, read better as a grid.
const FEW_LINES: usize = 5;
const FEW_BARS: usize = 4;
/// Up to so many totals over time are bars, which have room for their values.
const FEW_TIMES: usize = 12;
const MAX_BINS: usize = 200;
/// Bars that stand side by side on a scale are under two pixels wide beyond this.
const MAX_UPRIGHT_BARS: usize = 380;
const STEP_NAMES: [&str; 5] = ["step", "stage", "funnel", "phase", "reached"];
/// The starts of words that name the steps of a funnel.
#[rustfmt::skip]
const STEP_WORDS: [&str; 24] = [
    "visit", "view", "land", "impression", "click", "search", "sign", "regist", "activat", "trial",
    "add", "cart", "basket", "check", "pay", "paid", "purchas", "bought", "buy", "order", "convert",
    "step", "start", "complet",
];

/// Whether names such as these are those of the steps of a funnel.
pub(super) fn names_steps<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let is_step = |name: &&str| {
        words(name).iter().any(|word| STEP_WORDS.iter().any(|it| word.starts_with(it)))
    };
    let (steps, others): (Vec<_>, Vec<_>) = names.partition(is_step);
    steps.len() >= 2 && steps.len() >= others.len()
}

impl Plan {
    fn has_repeats(&self, sheet: &Sheet) -> bool {
        let places = self.series.as_ref().map_or(self.x.len(), |series| self.x.pairs(series));
        // When the clocks go back, two buckets have one label.
        places < sheet.rows.len()
            && !(self.x.is_key && self.x.scale == Scale::Time { has_clock: true })
    }

    /// With a row for each x and series.
    pub(super) fn long_form(&self, sheet: &Sheet, series: &Dimension, main: usize) -> Form {
        let x = &self.x;
        let can_stack = sheet.adds_up(main) && bounds(sheet.numbers(main)).0 >= 0.0
            || self.is_share(sheet, main);
        let is_grid = series.is_sequence() && (series.len() > FEW_LINES || series.is_time());
        if self.has_repeats(sheet) && !sheet.adds_up(main) && x.is_sequence() {
            Form::Scatter
        } else if is_grid && (series.is_time() || !x.is_time() || series.part.is_some()) {
            Form::Heatmap
        } else if x.is_sequence() && x.len() > FEW_BARS {
            match series.len() {
                ..=MAX_SERIES if x.is_time() || series.len() <= FEW_LINES => Form::Line,
                _ if x.is_time() && can_stack => Form::Stacked,
                _ => Form::Heatmap,
            }
        } else if can_stack && (series.len() <= MAX_SERIES || x.is_sequence()) {
            Form::Stacked
        } else if series.len() <= FEW_BARS && x.len() * series.len() <= 2 * MAX_NAMED_BARS {
            Form::Bar
        } else {
            Form::Heatmap
        }
    }

    /// Whether the measure is each series' share of its x.
    fn is_share(&self, sheet: &Sheet, measure: usize) -> bool {
        let mut sums = vec![0.0; self.x.len()];
        for (row, place) in sheet.rows.iter().zip(&self.x.of_row) {
            sums[*place] += number(&row[measure]).unwrap_or(0.0);
        }
        measures::are_wholes(sums.into_iter())
    }

    /// With a row for each x.
    pub(super) fn wide_form(&self, sheet: &Sheet, main: usize, has_steps: bool) -> Form {
        let x = &self.x;
        let groups = measures::groups(sheet, &self.measures);
        let is_total = sheet.quantity(main).is_some_and(|it| it.is_total());
        let alike = self
            .measures
            .iter()
            .filter(|at| measures::family(sheet, **at) == measures::family(sheet, main));
        if measures::periods(sheet, &self.measures).is_some()
            || alike.count() > MAX_SERIES && x.len() > 1
        {
            Form::Heatmap
        } else if self.has_repeats(sheet) && !sheet.adds_up(main) {
            if x.is_sequence() { Form::Scatter } else { Form::Bar }
        } else if measures::parts(sheet, &self.measures).is_some() && x.len() <= MAX_BINS {
            Form::Stacked
        } else if self.is_funnel(sheet, has_steps) {
            Form::Funnel
        } else if !x.is_sequence() {
            let is_in_order = matches!(sheet.reading.order, Order::By { column, is_descending: false } if x.columns.contains(&column));
            let is_numbered =
                x.levels.iter().all(|it| it.label.starts_with(|c: char| c.is_ascii_digit()));
            if is_in_order && is_numbered && x.len() > MAX_NAMED_BARS && !x.is_serial {
                Form::Line
            } else {
                Form::Bar
            }
        } else if x.is_time() {
            let has_totals =
                groups[0].iter().all(|at| sheet.quantity(*at).is_some_and(|it| it.is_total()));
            if has_totals && x.len() * groups[0].len() <= FEW_TIMES {
                Form::Bar
            } else {
                Form::Line
            }
        } else if x.scale != Scale::Category && Step::of(x).is_none() {
            match x.len() {
                ..=MAX_NAMED_BARS if x.is_key => Form::Bar,
                _ if x.is_key || sheet.numbers(x.columns[0]).is_sorted() => Form::Line,
                _ => Form::Scatter,
            }
        } else if x.len() <= FEW_BARS
            || matches!(x.part, Some(Part::Weekday | Part::OtherWeekday)) && x.len() <= 7
            || is_total && groups[0].len() == 1 && x.len() <= MAX_BINS
        {
            Form::Bar
        } else {
            // A count of each bin, beside its share, is still a histogram.
            let is_share = self.measures.len() == 2
                && self.measures.iter().any(|at| sheet.adds_up(*at))
                && measures::are_wholes([sheet.numbers(main).sum()].into_iter());
            if is_share && x.len() <= MAX_BINS { Form::Bar } else { Form::Line }
        }
    }

    /// The first count, if it falls from step to step.
    fn funnel_measure(&self, sheet: &Sheet) -> Option<usize> {
        let is_count = |at: &usize| {
            matches!(measures::family(sheet, *at), Family::Count | Family::Other | Family::Running)
        };
        let measure = self.measures.iter().copied().find(is_count)?;
        let mut rows: Vec<_> = (0..sheet.rows.len()).collect();
        let place = |row: &usize| {
            let level = self.x.level(*row);
            let arm =
                sheet.reading.arms.iter().position(|it| *it == level.label).map(|it| it as f64);
            let by_size = (sheet.reading.order == Order::None)
                .then(|| -number(&sheet.rows[*row][measure]).unwrap_or(0.0));
            level.at.or(arm).or(by_size).unwrap_or(0.0)
        };
        rows.sort_by(|a, b| place(a).total_cmp(&place(b)));
        rows.iter()
            .map(|row| number(&sheet.rows[*row][measure]))
            .is_sorted_by(|a, b| a >= b)
            .then_some(measure)
    }

    fn is_funnel(&self, sheet: &Sheet, has_steps: bool) -> bool {
        let x = &self.x;
        let is_named = x.columns.iter().any(|at| sheet.is_named(*at, &STEP_NAMES));
        // Counts by kind of event, largest first, may be all that was asked.
        let is_listed = !self.is_ranking
            && (sheet.reading.order != Order::None || !sheet.reading.arms.is_empty())
            && names_steps(x.levels.iter().map(|it| &*it.label));
        let is_of_people = || {
            self.measures
                .iter()
                .any(|at| sheet.quantity(*at).is_some_and(|it| it.is_total() && !it.adds_up))
        };
        (3..=12).contains(&x.len())
            && x.is_unique()
            && (has_steps
                || is_named
                || is_listed
                || is_of_people() && names_steps(x.levels.iter().map(|it| &*it.label)))
            && self.funnel_measure(sheet).is_some()
    }

    pub(super) fn choose_panels(&mut self, sheet: &Sheet, main: usize) -> Result<(), Unfit> {
        let groups = measures::groups(sheet, &self.measures);
        // A stack of averages or of rates would have a height that means nothing.
        let is_summable =
            |at: usize| !matches!(measures::family(sheet, at), Family::Level | Family::Ratio);
        let parts = measures::parts(sheet, &self.measures).filter(|_| self.series.is_none());
        let can_stack = parts.is_some()
            || self
                .measures
                .iter()
                .any(|at| is_summable(*at) || self.series.is_some() && self.is_share(sheet, *at));
        if self.form == Form::Stacked && !can_stack {
            self.form = Form::Bar;
        }
        let alike = |to: usize| -> Vec<usize> {
            self.measures
                .iter()
                .copied()
                .filter(|at| measures::family(sheet, *at) == measures::family(sheet, to))
                .collect()
        };
        self.panels = match (self.form, &self.series) {
            (Form::Heatmap, Some(_)) => vec![vec![main]],
            (Form::Heatmap, None) => {
                let columns =
                    measures::periods(sheet, &self.measures).unwrap_or_else(|| alike(main));
                if columns.len() < 2 {
                    return Err(Unfit::NotAGrid);
                }
                vec![columns]
            }
            (Form::Stacked, Some(_)) => {
                let stackable = groups
                    .concat()
                    .into_iter()
                    .filter(|at| is_summable(*at) || self.is_share(sheet, *at));
                stackable.map(|at| vec![at]).collect()
            }
            (Form::Stacked, None) => match parts {
                Some((parts, whole)) => {
                    self.measures.retain(|at| Some(*at) != whole);
                    vec![parts]
                }
                None => {
                    let first =
                        groups.concat().into_iter().find(|at| is_summable(*at)).unwrap_or(main);
                    vec![alike(first).into_iter().take(MAX_SERIES).collect()]
                }
            },
            (Form::Funnel, _) => vec![Vec::from_iter(self.funnel_measure(sheet))],
            (_, Some(_)) => groups.concat().into_iter().map(|at| vec![at]).collect(),
            (_, None) => groups,
        };
        let side_by_side =
            self.series.as_ref().map_or(self.panels[0].len(), |it| it.len().min(MAX_SERIES));
        if self.form == Form::Bar
            && self.x.is_sequence()
            && self.x.len() * side_by_side > MAX_UPRIGHT_BARS
        {
            self.form = Form::Line;
        }
        Ok(())
    }
}
