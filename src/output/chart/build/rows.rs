//! The chart of any query's rows.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{
    cells::{CellGrid, joined_label, label, number, position},
    columns::{Roles, roles},
    limits::{by_size, keep_places, keep_series, merge_other_series},
};
use crate::{
    clickhouse::RowSet,
    output::chart::model::{
        Axis, Chart, ChartKind, MAX_PANELS, MAX_SERIES, Panel, Place, Point, RESOLUTION, Scale,
        Series, Unfit, bounds,
    },
    text::{QUOTED_CHARS, clip},
};

/// Each has a line of text to itself.
const MAX_NAMED_BARS: usize = 30;
/// Bars that lie side by side, over all names and panels.
const MAX_LYING_BARS: usize = 96;
/// With more than this on a scale, each is under two pixels wide.
const MAX_UPRIGHT_BARS: usize = 380;
const MAX_HEATMAP_ROWS: usize = 60;
const MAX_HEATMAP_COLUMNS: usize = 380;
/// Of a heat map whose x is text, which needs a label for each.
const MAX_NAMED_COLUMNS: usize = 45;
/// A metric that is this many times smaller than another would lie flat beside it.
const MAX_SIZE_RATIO: f64 = 25.0;
/// A histogram has at least so many bins, in a range with room for at most this many times as many.
const MIN_BINS: usize = 4;
const MAX_SPREAD: f64 = 1.5;

/// Of the first `shown` rows.
pub(crate) fn of_rows(kind: ChartKind, result: &RowSet, shown: usize) -> Result<Chart, Unfit> {
    let mut chart = of_table(kind, &CellGrid::new(result, shown))?;
    chart.notes.extend(result.totals.as_ref().map(|_| "The chart leaves out `totals`.".into()));
    Ok(chart)
}

pub(super) fn of_table(kind: ChartKind, table: &CellGrid) -> Result<Chart, Unfit> {
    let is_bars = matches!(kind, ChartKind::Bar | ChartKind::Stacked);
    let mut chart = match &table.rows[..] {
        [] => return Err(Unfit::NoRows),
        [row] if is_bars && table.types.iter().all(|it| it.is_number()) => one_row(table, row),
        _ => many_rows(kind, table, &roles(table, kind)?),
    };
    if table.is_cut {
        chart.only.insert(0, format!("the first {} rows", table.rows.len()));
    }
    limit_series(&mut chart);
    limit_places(&mut chart);
    let values = || chart.panels.iter().flat_map(|panel| &panel.points).map(|point| point.value);
    let gaps = values().filter(Option::is_none).count();
    if gaps == values().count() {
        return Err(Unfit::NoValues);
    }
    // The empty half of a cohort table needs no note.
    if gaps > 0 && kind != ChartKind::Heatmap {
        chart.notes.push(format!("The chart has gaps for NULL, NaN or infinite values: {gaps}."));
    }
    Ok(chart)
}

/// A bar for each column, as of a funnel's steps.
fn one_row(table: &CellGrid, row: &[Value]) -> Chart {
    let place = |name: &String| Place { label: name.clone(), at: 0.0, is_partial: false };
    let places = table.names.iter().map(place).collect();
    let point = |(place, cell)| Point { place, series: 0, value: number(cell) };
    let points = row.iter().enumerate().map(point).collect();
    Chart {
        series: vec![Series::named("")],
        panels: vec![Panel { name: String::new(), points }],
        ..Chart::new(ChartKind::Bar, Axis { name: String::new(), scale: Scale::Category, places })
    }
}

/// A row, with the indexes of its x and its series.
struct Keyed<'a> {
    row: &'a [Value],
    place: usize,
    series: usize,
}

fn many_rows(kind: ChartKind, table: &CellGrid, roles: &Roles) -> Chart {
    let (name, scale) = match roles.series.start {
        1 => (table.axis_name(0), table.scale(0)),
        end => (table.joined_names(0..end), Scale::Category),
    };
    let mut chart = Chart {
        series_name: table.joined_names(roles.series.clone()),
        ..Chart::new(kind, Axis { name, scale, places: Vec::new() })
    };
    let rows = add_keys(&mut chart, table, roles);
    let columns = match roles.series.is_empty() {
        true => add_wide_panels(&mut chart, table, &roles.numbers, &rows),
        false => add_long_panels(&mut chart, table, &roles.numbers, &rows),
    };
    if columns.len() < roles.numbers.len() {
        chart.only.push(format!("{} of {} columns of numbers", columns.len(), roles.numbers.len()));
    }
    let name = |column: usize| clip(&table.names[column], QUOTED_CHARS);
    if kind != ChartKind::Heatmap && roles.series.clone().any(|at| table.types[at].is_number()) {
        chart.notes.push(format!("The chart takes `{}` as the series, as x repeats.", name(1)));
    }
    if !roles.unused.is_empty() {
        chart.notes.push(format!(
            "The chart leaves out what is not a number after the first number: {}. A series goes second.",
            clip(&table.joined_names(roles.unused.iter().copied()), QUOTED_CHARS)
        ));
    }
    chart.notes.extend(columns.into_iter().find(|at| looks_constant(table, *at)).map(|at| {
        format!("The values of `{}` differ too little to draw. Subtract their minimum.", name(at))
    }));
    if kind == ChartKind::Heatmap && roles.series.len() == 1 {
        order_heatmap_rows(&mut chart, table.scale(1));
    }
    order_places(&mut chart);
    chart
}

/// Adds the places and a long result's series, each as it first appears.
fn add_keys<'a>(chart: &mut Chart, table: &'a CellGrid, roles: &Roles) -> Vec<Keyed<'a>> {
    let mut places = HashMap::new();
    let mut all_series = HashMap::new();
    let mut counts = HashMap::new();
    let mut rows = Vec::new();
    let mut unplaced = 0;
    let mut repeats = 0;
    let kind = chart.kind;
    let scale = chart.x.scale;
    for row in &table.rows {
        let label = joined_label(&row[..roles.series.start]);
        let at = position(&row[0], scale);
        // A heat map's columns are evenly spaced, so NULL can have one.
        if at.is_none() && scale != Scale::Category && kind != ChartKind::Heatmap {
            unplaced += 1;
            continue;
        }
        let series = all_series.entry(joined_label(&row[roles.series.clone()]));
        let series = *series.or_insert_with_key(|name| {
            chart.series.push(Series::named(name));
            chart.series.len() - 1
        });
        let earlier: &mut usize = counts.entry((label.clone(), series)).or_default();
        let copy = std::mem::replace(earlier, *earlier + 1);
        repeats += usize::from(copy > 0);
        if copy > 0 && kind == ChartKind::Heatmap {
            continue;
        }
        let place = places.entry((label, if kind == ChartKind::Bar { copy } else { 0 }));
        let place = *place.or_insert_with_key(|(label, _)| {
            let at = at.unwrap_or(f64::INFINITY);
            chart.x.places.push(Place { label: label.clone(), at, is_partial: false });
            chart.x.places.len() - 1
        });
        rows.push(Keyed { row, place, series });
    }
    if unplaced > 0 {
        chart
            .notes
            .push(format!("The chart leaves out rows with a NULL or non-finite x: {unplaced}."));
    }
    let (key, treatment) = match kind {
        ChartKind::Scatter => return rows,
        ChartKind::Line => ("x and series", "The line passes through each"),
        ChartKind::Bar => ("x and series", "Each has its own bar"),
        ChartKind::Stacked => ("x and series", "They are stacked, and so add up"),
        ChartKind::Heatmap => ("x and y", "The chart shows the first of each"),
    };
    chart.notes.extend((repeats > 0).then(|| {
        format!("Rows that repeat an earlier {key}: {repeats}. {treatment}. GROUP BY would combine them.")
    }));
    rows
}

/// A panel for each column of numbers. Returns the columns that are drawn.
fn add_long_panels(
    chart: &mut Chart,
    table: &CellGrid,
    numbers: &[usize],
    rows: &[Keyed],
) -> Vec<usize> {
    let most = if chart.kind == ChartKind::Heatmap { 1 } else { MAX_PANELS };
    let columns = &numbers[..numbers.len().min(most)];
    for &column in columns {
        let point = |it: &Keyed| Point {
            place: it.place,
            series: it.series,
            value: number(&it.row[column]),
        };
        let points = rows.iter().map(point).collect();
        chart.panels.push(Panel { name: table.names[column].clone(), points });
    }
    columns.into()
}

/// A series for each column of numbers, and a panel for those of like size. Returns the columns that are drawn.
fn add_wide_panels(
    chart: &mut Chart,
    table: &CellGrid,
    numbers: &[usize],
    rows: &[Keyed],
) -> Vec<usize> {
    let most = if chart.kind == ChartKind::Heatmap { MAX_HEATMAP_ROWS } else { MAX_SERIES };
    let has_one_scale = matches!(chart.kind, ChartKind::Stacked | ChartKind::Heatmap);
    let mut groups: Vec<(f64, Vec<usize>)> = Vec::new();
    // A stack's smaller series are added up later.
    for &column in
        numbers.iter().take(if chart.kind == ChartKind::Stacked { usize::MAX } else { most })
    {
        let values = rows.iter().filter_map(|it| number(&it.row[column]));
        let size = values.map(f64::abs).fold(0.0, f64::max);
        let is_like = |other: f64| {
            let small = size.min(other);
            let large = size.max(other);
            has_one_scale || small == 0.0 || large / small <= MAX_SIZE_RATIO
        };
        match groups.iter_mut().find(|(other, _)| is_like(*other)) {
            Some((other, columns)) => {
                *other = other.max(size);
                columns.push(column);
            }
            None => groups.push((size, vec![column])),
        }
    }
    groups.truncate(MAX_PANELS);
    chart.series.clear();
    for (_, columns) in &groups {
        let mut points = Vec::new();
        for &column in columns {
            let series = chart.series.len();
            chart.series.push(Series::named(&table.names[column]));
            let point =
                |it: &Keyed| Point { place: it.place, series, value: number(&it.row[column]) };
            points.extend(rows.iter().map(point));
        }
        // A heat map's rows name its columns already.
        let named = columns.iter().copied().filter(|_| chart.kind != ChartKind::Heatmap);
        chart.panels.push(Panel { name: table.joined_names(named), points });
    }
    groups.into_iter().flat_map(|(_, columns)| columns).collect()
}

/// Whether the column's values differ, but by less than a chart resolves.
fn looks_constant(table: &CellGrid, column: usize) -> bool {
    let cells = || table.rows.iter().map(|row| &row[column]).filter(|cell| number(cell).is_some());
    let (low, high) = bounds(cells().filter_map(number));
    high - low <= high.abs() * RESOLUTION && cells().map(label).collect::<HashSet<_>>().len() > 1
}

fn order_heatmap_rows(chart: &mut Chart, scale: Scale) {
    let at = |series: &Series| position(&(&*series.name).into(), scale).unwrap_or(f64::INFINITY);
    let positions: Vec<_> = chart.series.iter().map(at).collect();
    keep_series(chart, &ascending(&positions));
}

/// Indexes in the order of their positions. Equal ones keep their order.
fn ascending(positions: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..positions.len()).collect();
    order.sort_by(|a, b| positions[*a].total_cmp(&positions[*b]));
    order
}

/// Sorts times and numbers, unless they serve better as names, which keep the result's order.
fn order_places(chart: &mut Chart) {
    let positions: Vec<_> = chart.x.places.iter().map(|place| place.at).collect();
    let order = ascending(&positions);
    let count = positions.len();
    let gaps = order.windows(2).map(|pair| positions[pair[1]] - positions[pair[0]]);
    let (least_gap, _) = bounds(gaps);
    let (low, high) = bounds(positions.iter().copied());
    let is_unresolved = count > 1 && high - low <= high.abs() * RESOLUTION;
    let is_bars = matches!(chart.kind, ChartKind::Bar | ChartKind::Stacked);
    // Status codes and ids are few and far apart. A histogram's bins fill their range.
    let is_ranking = count <= MAX_SERIES && !positions.is_sorted();
    let is_sparse = high - low >= least_gap * count as f64 * MAX_SPREAD;
    let are_codes = matches!(chart.x.scale, Scale::Linear { .. })
        && count <= MAX_NAMED_BARS
        && (is_ranking || is_sparse || count < MIN_BINS);
    let overlap = count > 1 && least_gap == 0.0;
    if chart.kind != ChartKind::Heatmap && (is_unresolved || is_bars && (are_codes || overlap)) {
        chart.x.scale = Scale::Category;
    }
    match chart.x.scale {
        Scale::Category => keep_places(chart, &Vec::from_iter(0..count)),
        _ => keep_places(chart, &order),
    }
}

fn limit_series(chart: &mut Chart) {
    let count = chart.series.len();
    let (most, noun) = match chart.kind {
        ChartKind::Heatmap => (MAX_HEATMAP_ROWS, "values of y"),
        _ => (MAX_SERIES, "series"),
    };
    if count <= most {
        return;
    }
    let mut kept = by_size(chart);
    if chart.kind == ChartKind::Stacked {
        let named = most - 1;
        merge_other_series(chart, &kept[..named]);
        let note = format!(
            "The chart names the {named} largest of {count} series, and adds up the others."
        );
        return chart.notes.push(note);
    }
    kept.truncate(most);
    if chart.kind == ChartKind::Heatmap {
        kept.sort_unstable();
    }
    keep_series(chart, &kept);
    chart.only.push(format!("the {most} largest of {count} {noun}"));
}

fn limit_places(chart: &mut Chart) {
    let count = chart.x.places.len();
    let is_named = chart.x.scale == Scale::Category;
    let bars =
        |panel: &Panel| panel.points.iter().map(|it| it.series).collect::<HashSet<_>>().len();
    let bars: Vec<_> = chart.panels.iter().map(bars).collect();
    let side_by_side = bars.iter().copied().max().unwrap_or(1);
    if chart.kind == ChartKind::Bar && !is_named && count * side_by_side > MAX_UPRIGHT_BARS {
        chart.kind = ChartKind::Line;
        chart.notes.push("The chart has lines, as so many bars would not fit.".into());
    }
    let most = match (chart.kind, is_named) {
        (ChartKind::Bar, true) => {
            MAX_NAMED_BARS.min(MAX_LYING_BARS / bars.iter().sum::<usize>().max(1))
        }
        (ChartKind::Stacked, true) => MAX_NAMED_BARS,
        (ChartKind::Heatmap, true) => MAX_NAMED_COLUMNS,
        (ChartKind::Heatmap, false) => MAX_HEATMAP_COLUMNS,
        _ => count,
    };
    if count > most {
        keep_places(chart, &Vec::from_iter(0..most));
        chart.only.push(format!("the first {most} of {count} values of x"));
    }
    if is_named {
        chart.x.make_categories();
    }
}
