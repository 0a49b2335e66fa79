//! Charts. [`reading`] takes what a query says of its result, `build` makes a [`Chart`] of that and
//! the rows, and `scales` completes it. `draw` makes a PNG of it, and the view draws the same chart.

mod build;
mod draw;
mod figure;
mod findings;
mod model;
pub(crate) mod reading;
mod scales;

use std::{sync::Arc, time::Duration};

use tokio::sync::Semaphore;

pub(crate) use self::{
    build::{capitalised, phrase},
    figure::{Figure, RowsFigure},
    findings::{Bucket, Heading},
    model::{ChartKind, Choice},
    scales::numbers::{brief, percent},
};
use crate::{
    blocking::off_thread,
    error::{Kind, Result},
    text::{clip_json, to_json},
};

/// Charts may not take every core from the calls that have none.
static TURNS: Semaphore = Semaphore::const_new(2);
/// For the wait for a turn and the drawing together. The model's limits keep drawing far below it.
const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_NOTES_BYTES: usize = 2000;
/// A note that is cut shorter than this says nothing.
const MIN_NOTE_BYTES: usize = 40;

#[derive(Default)]
pub(crate) struct Picture {
    pub(crate) png: Option<Vec<u8>>,
    /// How many rows it was drawn from.
    pub(crate) rows: usize,
    /// What the picture leaves out, or why there is none.
    pub(crate) notes: Vec<String>,
}

/// Runs `work` on another thread, once it is its turn.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let done = async {
        let turn = TURNS.acquire().await;
        // A cancelled call cannot stop the thread, so the thread holds the turn.
        off_thread(move || (work(), turn).0).await
    };
    let busy =
        || Kind::Busy.because("The server is too busy to draw the chart.").hint("Try again.");
    tokio::time::timeout(TIME_LIMIT, done).await.unwrap_or_else(|_| Err(busy()))
}

/// Builds and draws a figure's charts, for an answer of at most `max_bytes`.
pub(crate) async fn picture(figure: Arc<Figure>, max_bytes: usize) -> Picture {
    let without = |note: String| Picture { notes: vec![note], ..Picture::default() };
    let work = move || {
        let charts = match figure.charts() {
            Ok(charts) => charts,
            Err(unfit) => return Some(without(format!("There is no chart: {unfit}"))),
        };
        let (png, key) = draw::draw(&charts).ok()?;
        let remarks = charts.iter().flat_map(|chart| &chart.remarks);
        let notes = remarks.map(|remark| format!("The chart says: {remark}")).chain(key).collect();
        Some(Picture { png: Some(png), rows: charts.iter().map(|it| it.rows).sum(), notes })
    };
    let picture = match in_turn(work).await {
        Ok(Some(picture)) => picture,
        Err(error) if error.kind == Kind::Busy => without(format!("{} Try again.", error.message)),
        _ => without("The chart could not be drawn.".into()),
    };
    // Most of a small cap is left to the rows.
    Picture { notes: within(picture.notes, MAX_NOTES_BYTES.min(max_bytes / 4)), ..picture }
}

/// What the view draws, as JSON. It has up to `rows` rows for its table.
pub(crate) async fn for_view(
    figure: Arc<Figure>,
    choice: Choice,
    rows: usize,
    rerun: Option<String>,
) -> Result<String> {
    in_turn(move || figure.for_view(&choice, rows, rerun)).await
}

fn within(notes: Vec<String>, mut room: usize) -> Vec<String> {
    let fitted = notes.iter().map_while(|note| {
        let note = (room >= MIN_NOTE_BYTES).then(|| clip_json(note, room - r#""","#.len()))?;
        room -= to_json(&note).len() + 1;
        Some(note.into_owned())
    });
    fitted.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_costs_only_that_picture() {
        // More panics than there are turns.
        for _ in 0..3 {
            assert!(in_turn::<()>(|| unreachable!()).await.is_err());
        }
        assert_eq!(in_turn(|| 1).await.ok(), Some(1));
    }

    #[test]
    fn notes_keep_to_their_room() {
        for room in 0..300 {
            let notes = within(vec!["\"東\"".repeat(12); 3], room);
            assert!(to_json(&notes).len() <= room + 2, "{room}");
            assert_eq!(notes.is_empty(), room < 40);
        }
    }
}
