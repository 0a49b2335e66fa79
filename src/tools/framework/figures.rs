//! The figure of a tool that answers with the rows of one query.

use std::sync::Arc;

use crate::{
    call::Call,
    clickhouse::RowSet,
    output::{
        Answer,
        chart::{
            ChartKind, Figure, RowsFigure,
            reading::{Context, Reading},
        },
    },
    sql::Request,
};

/// `answer`, with a figure of the request's rows if the call needs one. `chart` is the argument.
pub(in crate::tools) fn added(
    answer: Answer,
    call: &Call,
    (request, rows): (&Request, Arc<RowSet>),
    chart: Option<ChartKind>,
    context: impl FnOnce() -> Context,
) -> Answer {
    if !call.needs_figure(chart.is_some()) {
        return answer;
    }
    let mut reading = Reading::of(request.tree(), &rows.columns);
    if request.is_defined() {
        // What looks like a time zone could be any text of the operator's, such as a salt.
        reading.columns.iter_mut().for_each(|meaning| meaning.zone = None);
    }
    let figure = RowsFigure {
        reading,
        context: context(),
        kind: chart.unwrap_or_default(),
        remark: None,
        is_whole: call.needs_all_rows(chart.is_some()) || call.has_all_rows(&rows),
        rows,
    };
    answer.with_figure(Figure::Rows(figure.into()), chart.is_some())
}
