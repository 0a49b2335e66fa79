//! A row set's answer together with its chart.

use super::{arguments::Choice, tool::Output};
use crate::{
    actors::Fetched,
    call::Call,
    clickhouse::RowSet,
    output::{
        Extras,
        chart::{Chart, ChartKind, Unfit, picture},
    },
};

/// Each pass leaves room for the notes of the one before, which barely change.
const MAX_PASSES: usize = 3;

impl Choice for ChartKind {
    const NAMES: &[&str] = &["line", "bar", "stacked", "scatter", "heatmap"];
}

/// `build` gets the result, and how many of its rows the answer holds.
pub(in crate::tools) async fn charted(
    call: &Call,
    answer: &Fetched,
    extras: Extras<'_>,
    build: impl Fn(&RowSet, usize) -> Result<Chart, Unfit> + Clone + Send + 'static,
) -> Output {
    let mut output = Output::rows(call, answer, extras);
    for _ in 0..MAX_PASSES {
        let (rows, build, shown) = (answer.rows.clone(), build.clone(), output.row_count);
        let picture = picture(move || build(&rows, shown.unwrap_or(0)), call.max_bytes()).await;
        let notes = [extras.notes, &picture.notes].concat();
        output = Output::rows(call, answer, Extras { notes: &notes, ..extras });
        output.png = picture.png;
        // The chart's notes may have pushed out rows, which it must then not show.
        if output.png.is_none() || output.row_count >= shown {
            break;
        }
    }
    output
}
