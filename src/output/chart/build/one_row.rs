//! A result of one row: large numbers, or a bar for each column where they are of one kind.

use super::{
    measures,
    roles::Roles,
    sheet::{Sheet, exact, number, written},
    words::capitalised,
};
use crate::output::chart::{
    model::{Axis, Chart, ChartKind, Form, Mark, Panel, Series, Unfit},
    reading::Family,
};

const MAX_NUMBERS: usize = 12;
const MAX_BARS: usize = 40;
/// A row with more labels than this, and no aggregate, is a record.
const MAX_LABELS: usize = 1;

pub(super) fn chart(sheet: &Sheet, roles: &Roles, kind: ChartKind) -> Result<Chart, Unfit> {
    let all = &roles.measures;
    let is_aggregated = all.iter().any(|at| sheet.quantity(*at).is_some());
    if kind == ChartKind::Auto && !is_aggregated && roles.dimensions.len() > MAX_LABELS {
        return Err(Unfit::Records);
    }
    let row = &sheet.rows[0];
    let counts: Vec<_> =
        all.iter().copied().filter(|at| measures::family(sheet, *at) != Family::Ratio).collect();
    let is_step = |at: &usize| sheet.quantity(*at).is_none_or(|it| it.family == Family::Count);
    let conditional =
        counts.iter().filter(|at| sheet.quantity(**at).is_none_or(|it| it.is_conditional));
    let is_funnel = counts.len() > 2
        && counts.iter().all(is_step)
        && conditional.count() + 1 >= counts.len()
        && measures::parts(sheet, &counts).is_none()
        && counts.iter().map(|at| number(&row[*at])).is_sorted_by(|a, b| a >= b)
        && super::form::names_steps(counts.iter().map(|at| &*sheet.columns[*at].name));
    let are_alike = all.len() > 2
        && measures::groups(sheet, all).len() == 1
        && all.iter().all(|at| {
            sheet.quantity(*at).is_some_and(|it| it.is_conditional || it.family == Family::Level)
        });
    let (form, most, columns) = match kind {
        _ if is_funnel => (Form::Funnel, MAX_BARS, &counts),
        ChartKind::Bar | ChartKind::Stacked if all.len() > 1 => (Form::Bar, MAX_BARS, all),
        _ if are_alike => (Form::Bar, MAX_BARS, all),
        _ => (Form::Number, MAX_NUMBERS, all),
    };
    let shown = &columns[..columns.len().min(most)];
    let mark = |(place, at): (usize, &usize)| Mark {
        place,
        value: number(&row[*at]),
        exact: exact(&row[*at]),
        text: if form == Form::Number { written(&row[*at]) } else { String::new() },
        ..Mark::default()
    };
    let left_out: Vec<_> = all.iter().copied().filter(|at| !shown.contains(at)).collect();
    let others =
        left_out.iter().take(6).map(|at| format!("{} {}", sheet.name(*at), written(&row[*at])));
    let others =
        others.chain((left_out.len() > 6).then(|| format!("and {} more", left_out.len() - 6)));
    let labels: Vec<_> =
        roles.dimensions.iter().map(|it| format!("{} {}", it.name, it.levels[0].label)).collect();
    let title = match form {
        Form::Funnel => format!(
            "funnel from {} to {}",
            sheet.name(shown[0]),
            sheet.name(shown[shown.len() - 1])
        ),
        _ => sheet.names(shown),
    };
    Ok(Chart {
        form,
        lies: form != Form::Number,
        title: capitalised(&if labels.is_empty() {
            title
        } else {
            format!("{title} for {}", labels.join(", "))
        }),
        remarks: Vec::from_iter(
            (!left_out.is_empty())
                .then(|| format!("Also: {}.", others.collect::<Vec<_>>().join("; "))),
        ),
        x: Axis::of_categories("", shown.iter().map(|at| sheet.name(*at))),
        series: vec![Series::named("")],
        panels: vec![Panel::new("", shown.iter().enumerate().map(mark).collect())],
        measures: shown.into(),
        rows: 1,
        ..Chart::default()
    })
}
