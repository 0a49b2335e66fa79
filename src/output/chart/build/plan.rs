//! Chooses x and the series, from what the columns are and what was asked for.

use super::{
    buckets::Step,
    calendar::Part,
    dimension::Dimension,
    measures,
    roles::Roles,
    sheet::{Sheet, number},
};
use crate::output::chart::{
    model::{ChartKind, Choice, Form, MAX_SERIES, Scale, Unfit, bounds},
    reading::{Family, Order, Role},
};

/// Each has a line of text to itself.
pub(super) const MAX_NAMED_BARS: usize = 40;
const OFFSET_WORDS: [&str; 7] = ["since", "offset", "age", "after", "period", "number", "later"];

pub(super) struct Plan {
    pub(super) form: Form,
    pub(super) x: Dimension,
    pub(super) series: Option<Dimension>,
    /// What names each point of a scatter plot.
    pub(super) points: Option<Dimension>,
    /// The measures of each panel. Where there is a series, a panel has one.
    pub(super) panels: Vec<Vec<usize>>,
    /// Those that the title or a remark must account for.
    pub(super) measures: Vec<usize>,
    /// Whether the rows' own order is the answer.
    pub(super) is_ranking: bool,
}

pub(super) fn of(sheet: &Sheet, roles: Roles, choice: &Choice) -> Result<Plan, Unfit> {
    let Roles { mut dimensions, mut measures, has_steps, .. } = roles;
    let kind = choice.kind.unwrap_or_default();
    let picked = |at: &usize| (*at < sheet.columns.len()).then(|| Dimension::of_column(sheet, *at));
    let chosen_x = choice.x.as_ref().and_then(picked);
    let chosen_series = choice
        .series
        .as_ref()
        .map(|it| Dimension::joined(it.iter().take(3).filter_map(picked).collect()));
    let is_ranked = match sheet.reading.order {
        Order::By { column, .. } => {
            super::roles::measures(sheet).contains(&column) && column > 0
                || *sheet.role(column) == Role::Rank
        }
        _ => false,
    };
    let is_told = sheet.columns.iter().any(|it| it.meaning.role != Role::Unknown);
    if kind == ChartKind::Auto
        && chosen_x.is_none()
        && !is_told
        && !is_ranked
        && dimensions.len() > 2
    {
        return Err(Unfit::Records);
    }

    let x_is_measure = choice.x.is_some_and(|at| sheet.quantity(at).is_some());
    if x_is_measure && matches!(kind, ChartKind::Auto | ChartKind::Scatter)
        || chosen_x.is_none() && is_scatter(sheet, &dimensions, &measures, kind, is_ranked)
    {
        return scatter(sheet, chosen_x, chosen_series, dimensions, measures);
    } else if dimensions.is_empty() && chosen_x.is_none() {
        if measures.len() < 2 {
            return Err(Unfit::NoNumbers);
        }
        dimensions.push(Dimension::of_column(sheet, measures.remove(0)));
    }
    let main = measures::main(sheet, &measures).ok_or(Unfit::NoNumbers)?;
    let is_top =
        is_ranked && (sheet.reading.has_limit || dimensions.iter().all(|it| !it.is_sequence()));
    let (mut x, series) = match (chosen_x, chosen_series) {
        (Some(x), series) => (x, series.unwrap_or_else(|| Dimension::joined(dimensions))),
        (None, Some(series)) => {
            let first = dimensions.iter().position(Dimension::is_sequence).unwrap_or(0);
            (dimensions.swap_remove(first), series)
        }
        (None, None) => arrange(sheet, dimensions, kind, is_top).ok_or(Unfit::NoNumbers)?,
    };
    let is_ranking = is_top
        && series.is_none()
        && choice.x.is_none()
        && matches!(kind, ChartKind::Auto | ChartKind::Bar | ChartKind::Stacked);
    if is_ranking {
        x = x.into_names();
    }
    let mut plan =
        Plan { form: Form::Bar, x, series, points: None, panels: Vec::new(), measures, is_ranking };
    let natural = match &plan.series {
        Some(series) => plan.long_form(sheet, series, main),
        None => plan.wide_form(sheet, main, has_steps),
    };
    plan.form = match kind {
        ChartKind::Auto => natural,
        ChartKind::Bar if natural == Form::Funnel => natural,
        ChartKind::Bar => Form::Bar,
        ChartKind::Line => Form::Line,
        ChartKind::Stacked => Form::Stacked,
        ChartKind::Scatter => Form::Scatter,
        ChartKind::Heatmap => Form::Heatmap,
    };
    plan.choose_panels(sheet, main)?;
    Ok(plan)
}

/// Whether the question is how one measure goes with another.
fn is_scatter(
    sheet: &Sheet,
    dimensions: &[Dimension],
    measures: &[usize],
    kind: ChartKind,
    is_ranked: bool,
) -> bool {
    let has_own_x = dimensions.iter().any(Dimension::is_sequence);
    let is_top = is_ranked && sheet.reading.has_limit && sheet.rows.len() <= MAX_NAMED_BARS;
    let uncounted =
        measures.iter().filter(|at| measures::family(sheet, **at) != Family::Count).count();
    match kind {
        _ if measures.len() < 2 => false,
        ChartKind::Scatter => !has_own_x,
        ChartKind::Auto if dimensions.is_empty() => {
            let first = Dimension::of_column(sheet, measures[0]);
            !(first.is_unique()
                && Step::of(&first).is_some()
                && sheet.numbers(measures[0]).is_sorted())
        }
        ChartKind::Auto => {
            !has_own_x
                && !is_top
                && sheet.rows.len() > MAX_NAMED_BARS
                && dimensions.iter().any(Dimension::is_unique)
                && measures::periods(sheet, measures).is_none()
                && measures::parts(sheet, measures).is_none()
                && (!is_ranked || uncounted > 1)
        }
        _ => false,
    }
}

fn scatter(
    sheet: &Sheet,
    x: Option<Dimension>,
    series: Option<Option<Dimension>>,
    mut dimensions: Vec<Dimension>,
    mut measures: Vec<usize>,
) -> Result<Plan, Unfit> {
    let mut axes = measures.clone();
    // A count beside two other measures is there to show the size of each group.
    axes.sort_by_key(|at| measures.len() > 2 && measures::family(sheet, *at) == Family::Count);
    let mut x = x.unwrap_or_else(|| Dimension::of_column(sheet, axes.remove(0)));
    measures.retain(|at| !x.columns.contains(at));
    let is_group = |it: &Dimension| it.len() <= MAX_SERIES && it.len() * 3 <= sheet.rows.len();
    let series = series
        .unwrap_or_else(|| dimensions.iter().position(is_group).map(|at| dimensions.remove(at)));
    let rows = sheet.cells(x.columns[0]).map(|cell| (super::sheet::exact(cell), number(cell)));
    let is_whole = sheet.numbers(x.columns[0]).all(|it| it.fract() == 0.0);
    x = Dimension {
        is_key: false,
        ..Dimension::new(x.columns.clone(), x.name, Scale::Linear { is_whole }, rows)
    };
    let panels = vec![vec![*axes.first().ok_or(Unfit::NoNumbers)?]];
    let points = Dimension::joined(dimensions);
    Ok(Plan { form: Form::Scatter, x, series, points, panels, measures, is_ranking: false })
}

/// Which dimensions are x, and which the series.
fn arrange(
    sheet: &Sheet,
    mut all: Vec<Dimension>,
    kind: ChartKind,
    is_top: bool,
) -> Option<(Dimension, Option<Dimension>)> {
    let rows = sheet.rows.len();
    let cells = all.iter().map(Dimension::len).fold(1, usize::saturating_mul);
    let has_sequence = all.iter().any(Dimension::is_sequence);
    let names_rows = all.iter().any(|it| it.is_unique() && !it.is_sequence());
    // Pairs that were picked from many, such as the busiest routes, are no grid.
    let is_picked = (is_top || sheet.reading.has_limit && !has_sequence)
        && (sheet.reading.drops_groups && (cells > rows || is_top && rows <= MAX_NAMED_BARS)
            || cells > 2 * rows);
    let is_list =
        names_rows || is_picked || !has_sequence && cells > 3 * rows && rows <= MAX_NAMED_BARS;
    if all.len() == 1 || is_list && matches!(kind, ChartKind::Auto | ChartKind::Bar) {
        return Some((Dimension::joined(all)?, None));
    } else if let [first, second] = &all[..]
        && is_cohort(sheet, first, second)
        && matches!(kind, ChartKind::Auto | ChartKind::Heatmap | ChartKind::Line)
    {
        let offset = all.pop()?;
        return Some((offset, all.pop()));
    }
    let rank = |(at, it): (usize, &Dimension)| {
        // Of two sequences the longer runs along x. Of names, the first does, unless the others are too many for colours.
        let is_long = it.is_sequence() || it.len() > MAX_SERIES && kind != ChartKind::Heatmap;
        (it.is_time(), it.is_sequence(), if is_long { it.len() } else { 0 }, std::cmp::Reverse(at))
    };
    let (at, _) = all.iter().enumerate().max_by_key(|it| rank(*it))?;
    let x = all.remove(at);
    Some((x, Dimension::joined(all)))
}

/// Whether the first is when a group began, and the second how long ago or when it came back.
fn is_cohort(sheet: &Sheet, start: &Dimension, offset: &Dimension) -> bool {
    let is_named = start.columns.iter().any(|at| sheet.is_named(*at, &["cohort"]));
    let column = offset.columns[0];
    let (least, _) = bounds(offset.levels.iter().filter_map(|it| it.at));
    let is_offset = matches!(offset.scale, Scale::Linear { is_whole: true })
        && least <= 1.0
        && offset.part != Some(Part::Hour)
        && (is_named
            || sheet.is_named(column, &OFFSET_WORDS)
            || sheet.columns[column].meaning.function == "datediff"
            || start.pairs(offset) * 4 <= start.len() * offset.len() * 3);
    (start.is_time() || is_named) && (is_offset || offset.is_time())
}
