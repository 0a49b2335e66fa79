//! Which rows fall at each place and in each series, within what a picture has room for.

use std::collections::BTreeMap;

use super::{
    buckets::{Step, part_repeated_hours},
    dimension::Dimension,
    plan::{MAX_NAMED_BARS, Plan},
    sheet::{Sheet, label, number},
};
use crate::output::chart::{
    model::{Axis, Form, MAX_SERIES, Place, Scale, Series},
    reading::Order,
    scales::numbers::{brief, grouped},
};

pub(super) const OTHER: &str = "(other)";
const MAX_HEATMAP_ROWS: usize = 60;
const MAX_HEATMAP_COLUMNS: usize = 380;
/// Of a heat map whose x is text, which needs a label for each.
const MAX_NAMED_COLUMNS: usize = 45;
/// Bars that lie side by side, over all names.
const MAX_LYING_BARS: usize = 100;

pub(super) struct Grid {
    pub(super) x: Axis,
    pub(super) step: Option<Step>,
    /// It has one with no name where the measures are the series.
    pub(super) series: Vec<Series>,
    /// The rows of each place and series that has any.
    pub(super) cells: BTreeMap<(usize, usize), Vec<usize>>,
    pub(super) remarks: Vec<String>,
}

/// The sum of the main measure's sizes for each of a dimension's values.
fn sizes(sheet: &Sheet, dimension: &Dimension, measures: &[usize]) -> Vec<f64> {
    let mut sizes = vec![0.0; dimension.len()];
    for (row, level) in sheet.rows.iter().zip(&dimension.of_row) {
        sizes[*level] += measures.iter().filter_map(|at| number(&row[*at])).sum::<f64>();
    }
    sizes
}

/// The numbers in a label such as `10-49` or `under 5`, by which bands are ordered.
fn band_start(label: &str) -> Option<f64> {
    let start = label.find(|it: char| it.is_ascii_digit())?;
    let digits = label[start..].split(|it: char| !it.is_ascii_digit() && it != '.').next()?;
    let is_below = label.starts_with('<') || label.to_ascii_lowercase().starts_with("under");
    (start <= 1 || is_below || label.starts_with(['>', '$']))
        .then_some(digits.parse::<f64>().ok()? - if is_below { 1e-6 } else { 0.0 })
}

/// A dimension's values in their own order, or else the query's, or else the largest first.
fn in_order(sheet: &Sheet, dimension: &Dimension, sizes: &[f64], is_ranking: bool) -> Vec<usize> {
    let arm =
        |label: &str| sheet.reading.arms.iter().position(|it| it == label).map(|it| it as f64);
    let all = |place: &dyn Fn(&str) -> Option<f64>| {
        dimension.levels.iter().map(|it| place(&it.label)).collect::<Option<Vec<_>>>()
    };
    let is_given = match sheet.reading.order {
        Order::By { column, .. } => is_ranking || dimension.columns.contains(&column),
        Order::Other => true,
        Order::None => false,
    };
    let keys = match is_given {
        _ if dimension.is_ordered() => {
            dimension.levels.iter().map(|it| it.at.unwrap_or(f64::INFINITY)).collect()
        }
        true if sheet.reading.order == Order::Other => {
            all(&arm).unwrap_or_else(|| vec![0.0; sizes.len()])
        }
        true => vec![0.0; sizes.len()],
        false => all(&arm)
            .or_else(|| all(&band_start).filter(|it| it.len() <= 20))
            .unwrap_or_else(|| sizes.iter().map(|it| -it).collect()),
    };
    let mut order: Vec<_> = (0..dimension.len()).collect();
    order.sort_by(|a, b| keys[*a].total_cmp(&keys[*b]));
    order.sort_by_key(|at| dimension.levels[*at].label.starts_with(OTHER));
    order
}

impl Grid {
    pub(super) fn of(sheet: &Sheet, plan: &Plan) -> Self {
        let mut x = plan.x.clone();
        let step = Step::of(&x).filter(|_| x.is_key || plan.form != Form::Scatter && x.is_unique());
        let series_of = |row: usize| plan.series.as_ref().map_or(0, |it| it.of_row[row]);
        part_repeated_hours(sheet, &mut x, series_of);
        let has_repeats = plan.series.as_ref().map_or(x.len(), |it| x.pairs(it)) < sheet.rows.len();
        if plan.form == Form::Scatter && plan.x.scale != Scale::Category
            || plan.form == Form::Bar
                && !x.is_key
                && has_repeats
                && !sheet.adds_up(plan.panels[0][0])
                && plan.series.is_none()
        {
            x = x.by_row();
        }
        let mut grid = Self {
            x: Axis { name: x.name.clone(), scale: x.scale, ..Axis::default() },
            step,
            series: vec![Series::named("")],
            cells: BTreeMap::new(),
            remarks: Vec::new(),
        };
        let places = grid.add_places(sheet, plan, &x);
        let series =
            plan.series.as_ref().map_or(vec![Some(0)], |it| grid.add_series(sheet, plan, it));
        for row in 0..sheet.rows.len() {
            if let Some(cell) = places[x.of_row[row]].zip(series[series_of(row)]) {
                grid.cells.entry(cell).or_default().push(row);
            }
        }
        grid
    }

    /// Gives the place of each of the dimension's values, if it has one.
    fn add_places(&mut self, sheet: &Sheet, plan: &Plan, x: &Dimension) -> Vec<Option<usize>> {
        let sizes = sizes(sheet, x, &plan.panels[0]);
        let mut order = in_order(sheet, x, &sizes, plan.is_ranking);
        let is_sparse = self.step.is_none() && x.len() <= MAX_NAMED_BARS;
        let lacks_place = |at: &usize| x.levels[*at].at.is_none();
        let is_wide_grid = plan.form == Form::Heatmap && plan.series.is_none();
        if plan.form.has_bars() && (is_sparse || plan.form == Form::Funnel)
            || plan.form == Form::Heatmap && self.step.is_none()
            || is_wide_grid
        {
            (self.x.scale, self.step) = (Scale::Category, None);
        }
        if self.x.scale != Scale::Category && order.iter().any(lacks_place) {
            let rows = x.of_row.iter().filter(|it| lacks_place(it)).count();
            self.remarks.push(format!("Not drawn: {} with no {}.", counted(rows, "row"), x.name));
            order.retain(|at| !lacks_place(at));
        }
        // The cap may have fallen inside the last place, whose missing series would show as zero.
        if sheet.is_cut && plan.series.is_some() && order.len() > 1 {
            order.retain(|at| Some(at) != x.of_row.last());
        }
        let lanes = plan
            .series
            .as_ref()
            .map_or(plan.panels.iter().map(Vec::len).max().unwrap_or(1), |it| {
                it.len().min(MAX_SERIES)
            });
        let most = match (plan.form, self.x.scale) {
            (Form::Heatmap, _) if is_wide_grid => MAX_HEATMAP_ROWS,
            (Form::Heatmap, Scale::Category) if !x.is_ordered() => MAX_NAMED_COLUMNS,
            (Form::Heatmap, _) => MAX_HEATMAP_COLUMNS,
            (Form::Bar, Scale::Category) => MAX_NAMED_BARS.min(MAX_LYING_BARS / lanes.max(1)),
            (Form::Stacked, Scale::Category) => MAX_NAMED_BARS,
            _ => order.len(),
        };
        if order.len() > most {
            // Of times, the latest matter most.
            let (word, rest) = match x.is_time() {
                true => ("last", order.drain(..order.len() - most).collect()),
                false => ("first", order.split_off(most)),
            };
            let mut remark = format!(
                "Only the {word} {most} of {} values of {} are drawn",
                grouped(&(most + rest.len()).to_string()),
                x.name
            );
            if let [measure] = plan.panels[0][..]
                && sheet.adds_up(measure)
            {
                let sum = brief(rest.iter().map(|at| sizes[*at]).sum());
                remark += &format!(". The others have {sum} of {}", sheet.name(measure));
            }
            self.remarks.push(remark + ".");
        }
        let mut indexes = vec![None; x.len()];
        let bucket = Step::of(&plan.x).filter(|_| x.is_key);
        let partial: Option<Vec<_>> =
            sheet.reading.partial.as_ref().map(|all| all.iter().map(label).collect());
        for at in order {
            let level = &x.levels[at];
            let mut place = Place::new(&level.label, level.at.unwrap_or_default());
            place.is_partial = x.is_time()
                && match &partial {
                    Some(labels) => labels.contains(&level.label),
                    None => bucket.is_some_and(|it| {
                        it.is_running(sheet, place.at)
                            || sheet.reading.starts_midway && self.x.places.is_empty()
                    }),
                };
            if let Some((step, last)) = self.step.zip(self.x.places.last()) {
                let missing = step.missing(sheet, self.x.scale, last, place.at);
                self.x.places.extend(missing);
            }
            indexes[at] = Some(self.x.places.len());
            self.x.places.push(place);
        }
        // An hour that comes twice has two bars in the room of one.
        self.x.pitch = self.step.filter(|_| x.len() == plan.x.len()).map_or(0.0, Step::size);
        if self.x.scale == Scale::Category {
            self.x.make_categories();
        }
        indexes
    }

    /// Gives the series of each of the dimension's values, if it has one.
    fn add_series(
        &mut self,
        sheet: &Sheet,
        plan: &Plan,
        dimension: &Dimension,
    ) -> Vec<Option<usize>> {
        let sizes = sizes(sheet, dimension, &plan.panels[0]);
        let mut order = in_order(sheet, dimension, &sizes, false);
        let is_filler = |at: &usize| {
            let is_blank = |row: &Vec<_>| {
                plan.measures.iter().all(|it| number(&row[*it]).is_none_or(|it| it == 0.0))
            };
            let mut rows = sheet.rows.iter().zip(&dimension.of_row).filter(|it| it.1 == at);
            sheet.reading.has_fillers
                && dimension.levels[*at].label.starts_with("(null)")
                && rows.all(|it| is_blank(it.0))
        };
        order.retain(|at| !is_filler(at));
        let count = order.len();
        let most = if plan.form == Form::Heatmap { MAX_HEATMAP_ROWS } else { MAX_SERIES };
        let is_other = |at: &usize| dimension.levels[*at].label.starts_with(OTHER);
        let mut rest = Vec::new();
        if count > most {
            let mut by_size = order.clone();
            match dimension.is_time() && plan.form == Form::Heatmap {
                true => by_size.reverse(),
                false => by_size.sort_by(|a, b| sizes[*b].abs().total_cmp(&sizes[*a].abs())),
            }
            by_size.sort_by_key(is_other);
            rest = by_size.split_off(if plan.form == Form::Stacked { most - 1 } else { most });
            rest.sort_unstable();
            order.retain(|at| rest.binary_search(at).is_err());
        }
        let mut indexes = vec![None; dimension.len()];
        order.iter().enumerate().for_each(|(index, at)| indexes[*at] = Some(index));
        let series = |at: &usize| match (&dimension.levels[*at].label, is_other(at)) {
            (_, true) => Series::muted(OTHER),
            (label, false) => Series::named(label),
        };
        self.series = order.iter().map(series).collect();
        let (name, kept) = (&dimension.name, order.len());
        if plan.form == Form::Stacked && !rest.is_empty() {
            rest.iter().for_each(|at| indexes[*at] = Some(kept));
            self.series.push(Series::muted(OTHER));
            self.remarks
                .push(format!("{OTHER} adds up all but the {kept} largest values of {name}."));
        } else if !rest.is_empty() {
            let which = if dimension.is_time() && plan.form == Form::Heatmap {
                "latest"
            } else {
                "largest"
            };
            self.remarks.push(format!(
                "Only the {kept} {which} of {} values of {name} are drawn.",
                grouped(&count.to_string())
            ));
        }
        indexes
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(&count.to_string()), if count == 1 { "" } else { "s" })
}
