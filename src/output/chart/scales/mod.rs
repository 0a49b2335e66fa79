//! Completes a chart that has its values: ranges, ticks, stacks, shades, colours and labels.

pub(super) mod numbers;
pub(super) mod times;

use std::collections::BTreeSet;

use self::{
    numbers::{Style, percent, widened},
    times::DAY,
};
use super::model::{Axis, Chart, End, Form, MAX_SERIES, Mark, Panel, Scale, Tick, bounds};

const VALUE_STEPS: usize = 6;
/// How many steps each set of ticks along x may have.
const X_STEPS: [usize; 6] = [24, 12, 8, 5, 3, 2];
/// The part of a range that is left free beyond the values, and beyond bars for their labels.
const PADDING: f64 = 0.04;
const LABEL_PADDING: f64 = 0.1;
/// A line's axis leaves out zero if its values span less than this part of their size.
const FLAT: f64 = 0.3;
/// With more marks than this, none has room for its value.
const MAX_LABELLED: usize = 2000;
/// A whole number in this range on x is most likely a year, which has no comma.
const YEARS: std::ops::Range<f64> = 1800.0..2300.0;
/// A first column that is this many times the greatest other value would leave the others pale.
const DOMINANT: f64 = 1.5;

impl Chart {
    /// The same chart, with scales and totals for all but these series.
    pub(super) fn hide(&mut self, series: &[usize]) {
        let is_hidden: Vec<_> = (0..self.series.len()).map(|at| series.contains(&at)).collect();
        self.panels.iter_mut().for_each(|panel| panel.marks.retain(|it| !is_hidden[it.series]));
        *self = std::mem::take(self).completed();
    }

    pub(super) fn completed(mut self) -> Self {
        let coloured = self.series.iter_mut().filter_map(|series| series.colour.as_mut());
        coloured.enumerate().for_each(|(at, colour)| *colour = at % MAX_SERIES);
        let shares_panel =
            |panel: &Panel| panel.marks.iter().any(|it| it.series != panel.marks[0].series);
        self.has_legend |= !matches!(self.form, Form::Heatmap | Form::Number)
            && (!self.series_name.is_empty() || self.panels.iter().any(shares_panel));
        complete_axis(&mut self.x);
        for panel in &mut self.panels {
            panel.marks.sort_by_key(|mark| (mark.place, mark.series));
            match self.form {
                Form::Number => {}
                Form::Heatmap => shade(panel),
                form => {
                    if form.has_bars() {
                        place_bars(panel, form);
                    }
                    panel.range = value_range(panel, form, self.lies);
                    let is_whole = panel.values().all(|value| value.fract() == 0.0);
                    panel.ticks = numbers::ticks(panel.range, VALUE_STEPS, is_whole);
                }
            }
        }
        self
    }
}

fn complete_axis(axis: &mut Axis) {
    let (first, last) = bounds(axis.places.iter().map(|place| place.at));
    let gaps = axis.places.windows(2).map(|pair| pair[1].at - pair[0].at).filter(|gap| *gap > 0.0);
    if axis.pitch == 0.0 || axis.scale == Scale::Category {
        axis.pitch = gaps.reduce(f64::min).unwrap_or(match axis.scale {
            Scale::Time { .. } => DAY,
            Scale::Linear { .. } => first.abs().max(1.0),
            Scale::Category => 1.0,
        });
    }
    let padding = match axis.scale {
        Scale::Category => 0.5,
        _ => (axis.pitch / 2.0).max((last - first) * PADDING / 2.0),
    };
    axis.range = widened((first - padding, last + padding));
    let ticks = |steps: usize| match axis.scale {
        Scale::Category => Vec::new(),
        _ if axis.places.len() == 1 => {
            vec![Tick { at: first, label: axis.places[0].label.clone(), context: String::new() }]
        }
        Scale::Time { has_clock } => {
            // Ticks between monthly rows would suggest days that are not there.
            let rows = axis.pitch.min(365.0 * DAY).max(if has_clock { 0.0 } else { DAY });
            times::ticks(axis.range, ((last - first) / steps as f64).max(rows), first)
        }
        Scale::Linear { is_whole } => {
            let mut ticks = numbers::ticks(axis.range, steps, is_whole);
            if is_whole && YEARS.contains(&first) && YEARS.contains(&last) {
                ticks.iter_mut().for_each(|tick| tick.label = tick.at.to_string());
            }
            ticks
        }
    };
    let mut sets: Vec<_> = X_STEPS.into_iter().map(ticks).filter(|it| !it.is_empty()).collect();
    sets.dedup_by_key(|set| set.len());
    axis.ticks = sets;
}

/// Gives each bar its lane and its start, and each lane the text at its end.
fn place_bars(panel: &mut Panel, form: Form) {
    let series = BTreeSet::from_iter(panel.marks.iter().map(|mark| mark.series));
    let is_stacked = form == Form::Stacked;
    panel.lanes = if is_stacked { 1 } else { series.len().max(1) };
    let mut sums = Vec::new();
    for stack in panel.marks.chunk_by_mut(|a, b| is_stacked && a.place == b.place) {
        // Negative values stack away from the positive ones.
        let mut ends = [0.0; 2];
        for mark in stack.iter_mut() {
            let value = mark.value.unwrap_or(0.0);
            let end = &mut ends[usize::from(value < 0.0)];
            mark.from = std::mem::replace(end, *end + value);
            mark.lane = if is_stacked { 0 } else { series.range(..mark.series).count() };
        }
        if let Some(mark) = stack.iter().find(|mark| mark.value.is_some()) {
            sums.push((mark.place, mark.lane, ends[0], ends[0] + ends[1]));
        }
    }
    if sums.len() > MAX_LABELLED {
        return;
    }
    let style = Style::of(sums.iter().map(|it| it.3), 4, 1e10);
    let end = |(at, &(place, lane, top, sum)): (usize, &(usize, usize, f64, f64))| {
        let mut text = style.write(sum);
        if let Some(before) =
            at.checked_sub(1).filter(|it| form == Form::Funnel && sums[*it].3 > 0.0)
        {
            text += &format!("  ({} of previous)", percent(sum / sums[before].3));
        }
        End { place, lane, at: top, text }
    };
    panel.ends = sums.iter().enumerate().map(end).collect();
    if is_stacked && panel.marks.len() <= MAX_LABELLED {
        let style = Style::of(panel.values(), 3, 1e10);
        for mark in &mut panel.marks {
            mark.text = mark.value.map(|value| style.write(value)).unwrap_or_default();
        }
    }
}

fn value_range(panel: &Panel, form: Form, lies: bool) -> (f64, f64) {
    let (low, high) = bounds(panel.drawn().map(|(mark, value)| mark.from + value));
    let is_flat = high > low && high - low < FLAT * low.abs().max(high.abs());
    // A bar's length is its value, so its scale always holds zero.
    let has_zero = form.has_bars() || form == Form::Line && !is_flat;
    let (low, high) = widened(if has_zero { (low.min(0.0), high.max(0.0)) } else { (low, high) });
    let padding = |end: f64, part: f64| {
        if lies || has_zero && end == 0.0 { 0.0 } else { (high - low) * part }
    };
    let above = if form.has_bars() { LABEL_PADDING } else { PADDING };
    (low - padding(low, PADDING), high + padding(high, above))
}

/// With both signs, zero is the palest. A cohort's first column is 100% by definition, and does not
/// set the scale.
fn shade(panel: &mut Panel) {
    let (low, mut high) = bounds(panel.values());
    let (_, later) = bounds(panel.drawn().filter(|it| it.0.place > 0).map(|it| it.1));
    let leads = |(mark, value): (&Mark, f64)| mark.place > 0 || value >= later;
    let is_capped = later > low.max(0.0) && high > later * DOMINANT && {
        let firsts = panel.drawn().filter(|it| it.0.place == 0).count();
        panel.drawn().filter(|it| !leads(*it)).count() * 2 <= firsts
    };
    if is_capped {
        high = later;
    }
    let shade = |value: f64| {
        match (low < 0.0, high > 0.0) {
            _ if low == high => 0.5_f64.copysign(value),
            (true, true) => value / high.max(-low),
            (true, false) => (value - high) / (high - low),
            (false, _) => (value - low) / (high - low),
        }
        .clamp(-1.0, 1.0)
    };
    let style = Style::of(panel.values(), 3, 1e4);
    let is_labelled = panel.marks.len() <= MAX_LABELLED;
    for mark in &mut panel.marks {
        if let Some(value) = mark.value {
            mark.shade = shade(value) as f32;
            mark.text = if is_labelled { style.write(value) } else { String::new() };
        }
    }
    let end = |value, more: &str| Tick {
        at: shade(value),
        label: style.write(value) + more,
        context: String::new(),
    };
    panel.range = (low, high);
    panel.ticks = vec![end(low, ""), end(high, if is_capped { "+" } else { "" })];
}
