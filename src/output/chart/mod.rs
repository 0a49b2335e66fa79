//! Charts. `build` makes a `model::Chart` of a tool's result, and `draw` makes a PNG of that.

mod build;
mod draw;
mod model;

use std::time::Duration;

use tokio::sync::Semaphore;

pub(crate) use self::{
    build::{Layout, of_aggregate, of_comparison, of_expectation, of_rows, of_values},
    model::{Chart, ChartKind, Unfit},
};
use crate::text::{clip_json, to_json};

/// Charts may not take every core from the calls that have none.
static TURNS: Semaphore = Semaphore::const_new(2);
/// For the wait for a turn and the drawing together. The model's limits keep drawing far below it.
const TIME_LIMIT: Duration = Duration::from_secs(15);
const MAX_NOTES_BYTES: usize = 2000;
/// A note that is cut shorter than this says nothing.
const MIN_NOTE_BYTES: usize = 40;

pub(crate) struct Picture {
    pub(crate) png: Option<Vec<u8>>,
    /// What the picture leaves out, or why there is none.
    pub(crate) notes: Vec<String>,
}

/// Builds and draws a chart on another thread, for an answer of at most `max_bytes`.
pub(crate) async fn picture(
    build: impl FnOnce() -> Result<Chart, Unfit> + Send + 'static,
    max_bytes: usize,
) -> Picture {
    let without = |note: String| Picture { png: None, notes: vec![note] };
    let drawing = async {
        let turn = TURNS.acquire().await.ok()?;
        let work = move || {
            // A cancelled call cannot stop the thread, so the thread holds the turn.
            let _turn = turn;
            let chart = match build() {
                Ok(chart) => chart,
                Err(unfit) => return Some(without(format!("There is no chart: {unfit}"))),
            };
            let (png, key) = draw::draw(&chart).ok()?;
            Some(Picture { png: Some(png), notes: chart.all_notes().chain(key).collect() })
        };
        tokio::task::spawn_blocking(work).await.ok()?
    };
    let picture = match tokio::time::timeout(TIME_LIMIT, drawing).await {
        Ok(Some(picture)) => picture,
        Ok(None) => without("The chart could not be drawn.".into()),
        Err(_) => without("The server is too busy to draw the chart. Try again.".into()),
    };
    // Most of a small cap is left to the rows.
    Picture { notes: within(picture.notes, MAX_NOTES_BYTES.min(max_bytes / 4)), ..picture }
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
            let picture = picture(|| unreachable!(), 1000).await;
            assert_eq!(picture.png, None);
            assert_eq!(picture.notes, ["The chart could not be drawn."]);
        }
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
