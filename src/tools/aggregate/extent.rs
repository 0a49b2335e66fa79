//! Chooses which buckets to show, where there are too many to show them all.

use std::ops::RangeInclusive;

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use super::{buckets::Buckets, plan::AggregatePlan};
use crate::{
    call::{Advice, CacheUse, Call, QueryOptions},
    config::MAX_ROWS,
    error::Result,
    sql::{Caps, Request},
};

/// Only the newest buckets are listed: so many times as many as a result can hold.
const LISTED: usize = 5;
const BUCKET_BYTES: usize = 200;

/// A bucket that has rows.
struct Occupied {
    /// As [`Buckets::number`] gives it.
    number: i64,
    label: String,
    rows: u64,
}

/// Where in the window the rows lie.
pub(super) struct Survey {
    /// Oldest first.
    occupied: Vec<Occupied>,
    /// Whether there are older ones too.
    is_cut: bool,
    /// The numbers of the window's first and last bucket, where it has such an end.
    window: [Option<i64>; 2],
}

/// The buckets to show.
pub(super) struct Extent {
    /// `None` if no bucket has rows.
    pub(super) numbers: Option<RangeInclusive<i64>>,
    /// Whether they include the window's first bucket, and its last.
    pub(super) reaches: [bool; 2],
    pub(super) leaves_out_rows: bool,
    pub(super) note: String,
}

impl Survey {
    pub(super) async fn take(
        call: &Call,
        plan: &AggregatePlan<'_>,
        buckets: &Buckets<'_>,
        max_rows: usize,
    ) -> Result<Self> {
        let listed = LISTED * max_rows.max(MAX_ROWS);
        let caps = Caps { rows: listed, bytes: listed * BUCKET_BYTES };
        let sql = format!(
            "SELECT {}, toString({}), bucket_rows, {} FROM (SELECT {} AS bucket, count() AS bucket_rows {} GROUP BY bucket) ORDER BY bucket DESC LIMIT {}",
            buckets.number("bucket"),
            buckets.label("bucket"),
            buckets.window_numbers().join(", "),
            buckets.of_row(),
            plan.rows(&plan.window),
            caps.rows
        );
        let options = QueryOptions::plain(caps).cache(CacheUse::Reuse).advice(Advice::Hints);
        let answer = call.fetch(Request::new(sql, plan.params.clone())?, options).await?;
        let rows: Vec<(i64, String, u64, Value, Value)> = answer.rows.all()?;
        let window = rows.first().map_or([None; 2], |row| [row.3.as_i64(), row.4.as_i64()]);
        let is_cut = rows.len() == caps.rows;
        let occupied = rows.into_iter().rev();
        let occupied = occupied.map(|(number, label, rows, ..)| Occupied { number, label, rows });
        Ok(Self { occupied: occupied.collect(), is_cut, window })
    }

    /// How many buckets the whole window has, the empty ones included. `None` if it has no rows.
    pub(super) fn count(&self) -> Option<usize> {
        let first = self.window[0].unwrap_or(self.occupied.first()?.number);
        let last = self.window[1].unwrap_or(self.occupied.last()?.number);
        Some(span(first, last))
    }

    /// At most `room` buckets. Gaps too long to show divide the data into runs, and these are the
    /// newest buckets of the largest run, so that a stray time in 1970 or 2299 does not decide.
    pub(super) fn extent(&self, room: usize) -> Extent {
        let fits = |first: &Occupied, last: &Occupied| span(first.number, last.number) <= room;
        let tomorrow = (Utc::now() + TimeDelta::days(1)).naive_utc().to_string();
        let size = |run: &&[Occupied]| {
            let has_begun = run.first().is_some_and(|first| first.label < tomorrow);
            (run.len(), run.iter().map(|it| it.rows).sum::<u64>(), has_begun)
        };
        let run = self.occupied.chunk_by(fits).max_by_key(size).unwrap_or_default();
        let Some(last) = run.last() else { return Extent::empty() };
        let first = run.iter().find(|first| fits(first, last)).unwrap_or(last);

        let earlier: Vec<_> = self.occupied.iter().filter(|it| it.number < first.number).collect();
        let later: Vec<_> = self.occupied.iter().filter(|it| it.number > last.number).collect();
        let describe = |side: &str, buckets: &[&Occupied], is_cut: bool| {
            let (oldest, newest) = (&buckets.first()?.label, &buckets.last()?.label);
            let rows: u64 = buckets.iter().map(|it| it.rows).sum();
            let noun = if rows == 1 { "row" } else { "rows" };
            Some(match (is_cut, buckets.len()) {
                (true, _) => format!("the {side} rows, up to {newest}"),
                (_, 1) => format!("{rows} {side} {noun}, at {newest}"),
                _ => format!("{rows} {side} rows, from {oldest} to {newest}"),
            })
        };
        let left_out =
            [describe("earlier", &earlier, self.is_cut), describe("later", &later, false)];
        let left_out: Vec<_> = left_out.into_iter().flatten().collect();
        let rest = match left_out.is_empty() {
            true => "The others are empty.".into(),
            false => format!(
                "That leaves out {}. For those, widen `interval`, or set `from` and `to`.",
                left_out.join(", and ")
            ),
        };
        Extent {
            numbers: Some(first.number..=last.number),
            reaches: [self.window[0] == Some(first.number), self.window[1] == Some(last.number)],
            leaves_out_rows: !left_out.is_empty(),
            note: format!(
                "Not all buckets would fit, so this has those from {} to {}. {rest}",
                first.label, last.label
            ),
        }
    }
}

impl Extent {
    fn empty() -> Self {
        Self {
            numbers: None,
            reaches: [false; 2],
            leaves_out_rows: false,
            note: "Every bucket is empty, so none is shown.".into(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.numbers.as_ref().map_or(0, |numbers| span(*numbers.start(), *numbers.end()))
    }
}

/// How many buckets there are from the number `first` to `last`.
fn span(first: i64, last: i64) -> usize {
    usize::try_from(last - first + 1).unwrap_or(0)
}
