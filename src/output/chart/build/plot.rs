//! The marks of a planned chart, and its title.

use super::{
    grid::{Grid, counted},
    measures,
    plan::Plan,
    sheet::{Sheet, exact, number, written},
    words::capitalised,
};
use crate::output::chart::{
    model::{Axis, Chart, Form, MAX_PANELS, Mark, Panel, Scale, Series, Unfit},
    reading::Family,
    scales::numbers::grouped,
};

/// With more points than this, their names would hide them.
const MAX_NAMED_POINTS: usize = 150;
/// A sum has the digits of its parts, and none from the rounding of floats.
const SUM_DIGITS: usize = 13;

pub(super) fn chart(sheet: &Sheet, plan: &Plan) -> Result<Chart, Unfit> {
    let mut grid = Grid::of(sheet, plan);
    let is_other = |series: usize| grid.series[series].colour.is_none();
    let has_repeats =
        grid.cells.iter().any(|((_, series), rows)| rows.len() > 1 && !is_other(*series));
    let mut panels = plan.panels.clone();
    let mut adds_rows = plan.form == Form::Stacked;
    if has_repeats && !adds_rows && plan.form != Form::Scatter {
        adds_rows = panels[0].iter().all(|at| sheet.adds_up(*at));
        if !adds_rows && (plan.form != Form::Line || plan.x.is_key) {
            return Err(Unfit::Repeats);
        }
        panels.retain(|panel| !adds_rows || panel.iter().all(|at| sheet.adds_up(*at)));
    }
    if has_repeats && adds_rows {
        grid.remarks.push("Rows that fall in one place are added up.".into());
    }
    panels.truncate(MAX_PANELS);

    let mut chart = Chart {
        form: plan.form,
        lies: plan.form.has_bars()
            && grid.x.scale == Scale::Category
            && !(plan.x.part.is_some() && plan.x.len() <= 12),
        series_name: plan.series.as_ref().map(|it| it.name.clone()).unwrap_or_default(),
        series: if plan.series.is_some() { grid.series.clone() } else { Vec::new() },
        rows: grid.cells.values().map(Vec::len).sum(),
        ..Chart::default()
    };
    for columns in &panels {
        let mut marks = Vec::new();
        for &column in columns {
            let first = if plan.series.is_some() { 0 } else { chart.series.len() };
            chart.series.extend(plan.series.is_none().then(|| Series::named(sheet.name(column))));
            let own = self::marks(sheet, plan, &grid, column, adds_rows);
            marks.extend(own.into_iter().map(|mark| Mark { series: first + mark.series, ..mark }));
        }
        chart.panels.push(Panel::new(sheet.names(columns), marks));
    }
    if let Some(name) = grid.step.filter(|_| grid.x.name == "time").and_then(|it| it.name()) {
        grid.x.name = name.into();
    }
    if let Some(points) = &plan.points {
        name_points(&mut chart, &mut grid, points);
    }

    let mut drawn = panels.concat();
    let keys = [&grid.x.name, &chart.series_name].into_iter().filter(|it| !it.is_empty());
    let keys = keys.cloned().collect::<Vec<_>>().join(" and ");
    chart.title = capitalised(&match (plan.form, &plan.points) {
        (Form::Scatter, Some(points)) => {
            format!("{} against {}, for each {}", sheet.names(&drawn), grid.x.name, points.name)
        }
        (Form::Scatter, None) if !plan.x.is_key && !plan.x.is_time() => {
            format!("{} against {}", sheet.names(&drawn), grid.x.name)
        }
        (Form::Heatmap, _) if plan.series.is_none() => {
            format!("{} to {} by {keys}", sheet.name(drawn[0]), sheet.name(drawn[drawn.len() - 1]))
        }
        _ => format!("{} by {keys}", sheet.names(&drawn)),
    });
    (chart.x, chart.remarks) = (grid.x.clone(), grid.remarks.clone());
    if plan.form == Form::Heatmap && plan.series.is_none() {
        let size = plan
            .measures
            .iter()
            .copied()
            .find(|at| !drawn.contains(at) && measures::family(sheet, *at) != Family::Ratio);
        turn_into_rows(&mut chart, sheet, &grid, size);
        drawn.extend(size);
    }
    add_remarks(&mut chart, sheet, plan, &drawn);
    chart.measures = drawn;
    chart.measures.extend(plan.x.columns.iter().filter(|at| sheet.quantity(**at).is_some()));
    Ok(chart)
}

fn marks(sheet: &Sheet, plan: &Plan, grid: &Grid, column: usize, adds_rows: bool) -> Vec<Mark> {
    let cell = |row: &usize| &sheet.rows[*row][column];
    let mut marks = Vec::new();
    for (&(place, series), rows) in &grid.cells {
        let mark = |value, exact| Mark { place, series, value, exact, ..Mark::default() };
        if rows.len() > 1 && adds_rows {
            let sum = rows.iter().filter_map(|row| number(cell(row))).reduce(|a, b| a + b);
            let sum = sum.map(|sum| format!("{sum:.SUM_DIGITS$e}").parse().unwrap_or(sum));
            marks.push(mark(sum, sum.map_or("NULL".into(), |sum: f64| grouped(&sum.to_string()))));
        } else {
            marks.extend(rows.iter().map(|row| mark(number(cell(row)), exact(cell(row)))));
        }
    }
    if plan.form != Form::Line || grid.step.is_none() && plan.series.is_none() {
        return marks;
    }
    // With no rows a total is zero, but an average has no value, and a LIMIT may have hidden either.
    let is_zero = sheet.quantity(column).is_some_and(|it| it.is_total())
        && !sheet.reading.drops_groups
        && !sheet.is_cut;
    for series in 0..grid.series.len() {
        let mut own = grid.cells.keys().filter(|it| it.1 == series).map(|it| it.0);
        let first = own.next().unwrap_or(0);
        // This year's line does not fall to zero in the months that are still to come.
        let span = match plan.x.is_time() {
            true => 0..grid.x.places.len(),
            false => first..own.next_back().unwrap_or(first),
        };
        let absent = span.filter(|place| {
            !grid.cells.contains_key(&(*place, series)) && (grid.step.is_some() || plan.x.is_key)
        });
        let (value, exact) = if is_zero { (Some(0.0), "0") } else { (None, "no row") };
        marks.extend(absent.map(|place| Mark {
            place,
            series,
            value,
            exact: exact.into(),
            ..Mark::default()
        }));
    }
    marks
}

fn name_points(chart: &mut Chart, grid: &mut Grid, points: &super::dimension::Dimension) {
    let mut names = vec![""; grid.x.places.len()];
    for (&(place, _), rows) in &grid.cells {
        names[place] = &points.level(rows[0]).label;
        grid.x.places[place].label =
            format!("{}: {} {}", names[place], grid.x.name, grid.x.places[place].label);
    }
    if names.len() <= MAX_NAMED_POINTS {
        chart
            .panels
            .iter_mut()
            .flat_map(|it| &mut it.marks)
            .for_each(|it| it.text = names[it.place].into());
    }
}

/// A table with a column for each period keeps its layout: its rows are the heat map's rows. The
/// column `size` goes with their labels.
fn turn_into_rows(chart: &mut Chart, sheet: &Sheet, grid: &Grid, size: Option<usize>) {
    let mut labels: Vec<_> = chart.x.places.iter().map(|place| place.label.clone()).collect();
    chart.series_name = chart.x.name.clone();
    if let Some(size) = size {
        chart.series_name += &format!(" ({})", sheet.name(size));
        for (&(place, _), rows) in &grid.cells {
            labels[place] += &format!(" ({})", written(&sheet.rows[rows[0]][size]));
        }
    }
    let columns =
        std::mem::replace(&mut chart.series, labels.into_iter().map(Series::named).collect());
    chart.x = Axis::of_categories("", columns.into_iter().map(|it| it.name));
    let panel = &mut chart.panels[0];
    panel.name.clear();
    // A later cohort has zeros for more of the periods, which it has not yet reached.
    let mut reached = vec![0; chart.series.len()];
    for mark in &mut panel.marks {
        (mark.place, mark.series) = (mark.series, mark.place);
        if mark.value.is_some_and(|it| it != 0.0) {
            reached[mark.series] = reached[mark.series].max(mark.place + 1);
        }
    }
    let is_unreached = |mark: &Mark| mark.place >= reached[mark.series] && mark.value.is_some();
    if reached.is_sorted_by(|a, b| a >= b)
        && reached.first() > reached.last()
        && panel.marks.iter().any(is_unreached)
    {
        panel.marks.retain(|mark| !is_unreached(mark));
        chart.remarks.push("The zeros at the ends of the later rows are left blank.".into());
    }
}

fn add_remarks(chart: &mut Chart, sheet: &Sheet, plan: &Plan, drawn: &[usize]) {
    let left_out: Vec<_> = plan.measures.iter().copied().filter(|at| !drawn.contains(at)).collect();
    if !left_out.is_empty() {
        chart.remarks.push(format!("Not drawn: {}.", sheet.names(&left_out)));
    }
    let is_distinct =
        |at: &usize| sheet.quantity(*at).is_some_and(|it| it.is_total() && !it.adds_up);
    if chart.form == Form::Stacked && drawn.iter().any(is_distinct) {
        chart.remarks.push("A stack counts a value once for each of its parts that has it.".into());
    }
    if chart.form == Form::Stacked && plan.series.is_some() && sheet.reading.drops_groups {
        chart.remarks.push(
            "A stack has only the rows that the query kept, so it may be less than the whole."
                .into(),
        );
    }
    let marks = chart.panels.iter().flat_map(|panel| &panel.marks);
    let gaps = marks.filter(|mark| mark.value.is_none()).count();
    if gaps > 0 && chart.form != Form::Heatmap {
        chart.remarks.push(format!(
            "Gaps stand for {} with no row, NULL or no finite number.",
            counted(gaps, "value")
        ));
    }
    if chart.lies && chart.x.places.iter().any(|it| it.is_partial) || chart.form == Form::Heatmap {
        let partial = chart.x.places.iter_mut().filter(|it| it.is_partial);
        partial.for_each(|place| place.label += " (partial)");
    }
}
