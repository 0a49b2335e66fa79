//! Finds the buckets in which the data itself begins late or ends early.
//!
//! Data may be sparse, or pause each night or weekend. So the time without rows at the outer side
//! of such a bucket is judged against the same side of the buckets next to it.
//! The caller's filters play no part in that: rows that match only during an incident are all there.

use chrono::{NaiveDate, NaiveDateTime, TimeDelta};
use serde_json::Value;

use super::{buckets::Buckets, notes::is_blank_row, plan::AggregatePlan};
use crate::{
    call::allowance::{MAX_SCANNED, affords, is_large},
    call::{CacheUse, Call, MAX_OWN_ROWS, QueryOptions},
    clickhouse::RowSet,
    policy::TableSchema,
    sql::{Caps, Request},
    tools::measure::{Clock, PROBE_TIME, Subject, Window, coverage},
};

/// How many buckets an end is compared with.
const NEIGHBOURS: i32 = 3;
const CAPS: Caps = Caps { rows: 32, bytes: 16 << 10 };
/// A bucket that lacks less than this part of its length is as good as whole.
const MIN_MISSING_PART: f64 = 0.02;
/// Rows that arrive at random seldom leave a gap so many rows longer than their neighbours' longest.
const MIN_MISSING_ROWS: f64 = 3.0;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Start,
    End,
}

/// A bucket that has rows. Its times are by the wall clock.
struct Bucket {
    start: NaiveDateTime,
    end: NaiveDateTime,
    first_row: NaiveDateTime,
    last_row: NaiveDateTime,
    rows: f64,
}

/// The labels of such buckets, other than those `known` to be partial. `None` if it cannot be learnt.
pub(super) async fn find(
    call: &Call,
    subject: Subject<'_>,
    (plan, buckets, clock): (&AggregatePlan<'_>, &Buckets<'_>, &Clock),
    rows: &RowSet,
    known: &[Value],
) -> Option<Vec<Value>> {
    let mut suspects = suspects(plan, rows);
    suspects.retain(|(_, label)| !known.contains(label));
    let mut ranges = Vec::new();
    for (side, label) in &suspects {
        let start = wall_clock(label.as_str()?)?;
        // One bucket beyond the end shows whether the data goes on outside the window.
        let steps = if *side == Side::Start { [-1, NEIGHBOURS + 1] } else { [-NEIGHBOURS, 2] };
        let [from, to] = steps.map(|step| buckets.after(start, step));
        ranges.push(from?..to?);
    }
    if ranges.is_empty() {
        return Some(Vec::new());
    }
    let subject = subject.table_of(clock)?;

    let call = &call.with_time_limit(PROBE_TIME * 2);
    if is_large(call, &subject.table).await
        && let Some(partial) = by_span(call, subject, (buckets, clock), &suspects).await
    {
        return Some(partial);
    }

    let conditions =
        ranges.iter().map(|range| Window::on_wall_clock(range, clock).conditions(clock));
    let conditions: Vec<_> = conditions.map(|all| format!("({})", all.join(" AND "))).collect();
    let time = clock.column();
    let zone = if clock.is_date { "" } else { &clock.zone };
    let rows = plan.unfiltered_rows(&[format!("({})", conditions.join(" OR "))]);
    let sql = format!(
        "SELECT toString({}), toString(first_row{zone}), toString(last_row{zone}), bucket_rows FROM (SELECT bucket, min(row_time) AS first_row, max(row_time) AS last_row, count() AS bucket_rows FROM (SELECT {} AS bucket, {time} AS row_time {rows} LIMIT {MAX_SCANNED}) GROUP BY bucket) ORDER BY bucket",
        buckets.label("bucket"),
        buckets.of_row(),
    );
    if !affords(call, &subject.table, &sql).await {
        return None;
    }
    let request = Request::plain(sql).ok()?;
    let options = QueryOptions::plain(CAPS).cache(CacheUse::Reuse);
    let answer = call.bounded(MAX_OWN_ROWS).fetch(request, options).await.ok()?;
    let mut found = Vec::new();
    for (label, first, last, rows) in answer.rows.all::<(String, String, String, f64)>().ok()? {
        let start = wall_clock(&label)?;
        let end = buckets.after(start, 1)?;
        found.push(Bucket {
            start,
            end,
            first_row: wall_clock(&first)?,
            last_row: wall_clock(&last)?,
            rows,
        });
    }
    if found.iter().map(|it| it.rows).sum::<f64>() >= MAX_SCANNED as f64 {
        return None;
    }

    let partial = suspects.into_iter().zip(ranges).filter(|((side, label), range)| {
        let mut near: Vec<_> = found.iter().filter(|it| range.contains(&it.start)).collect();
        if *side == Side::End {
            near.reverse();
        }
        near.split_first().is_some_and(|(outermost, others)| {
            Some(outermost.start) == label.as_str().and_then(wall_clock)
                && is_short(*side, outermost, others)
        })
    });
    Some(partial.map(|((_, label), _)| label).collect())
}

/// Goes by where the whole table begins and ends, which its statistics tell without a scan.
async fn by_span(
    call: &Call,
    subject: &TableSchema,
    (buckets, clock): (&Buckets<'_>, &Clock),
    suspects: &[(Side, Value)],
) -> Option<Vec<Value>> {
    let span = coverage::local(call, subject, clock).await?;
    let (first, last) = span.ends?;
    let step = if span.clock.is_date { TimeDelta::days(1) } else { TimeDelta::seconds(1) };
    let data = wall_clock(&first)?..wall_clock(&last)? + step;
    // The key's Date, which may be in another zone, tells only whether the data goes far beyond.
    let is_rough = span.clock.name != clock.name;
    let mut partial = Vec::new();
    for (side, label) in suspects {
        let start = wall_clock(label.as_str()?)?;
        let end = buckets.after(start, 1)?;
        let missing = if *side == Side::Start { data.start - start } else { end - data.end };
        if is_rough && missing > -step * 2 {
            return None;
        } else if missing.as_seconds_f64() > (end - start).as_seconds_f64() * MIN_MISSING_PART {
            partial.push(label.clone());
        }
    }
    Some(partial)
}

/// The first and last bucket with data, unless the result's own counts show them to be full.
fn suspects(plan: &AggregatePlan, rows: &RowSet) -> Vec<(Side, Value)> {
    let count_at = plan.metrics.iter().position(|metric| metric.is_row_count());
    let rows = rows.rows::<Vec<Value>>().flatten().filter(|row| !is_blank_row(row, plan));
    let rows: Vec<_> = rows.collect();
    let buckets = rows.chunk_by(|one, next| one.first() == next.first()).filter_map(|rows| {
        let count = |row: &Vec<Value>| row.get(1 + plan.groups.len() + count_at?)?.as_f64();
        Some((rows.first()?.first()?, rows.iter().map(count).sum::<Option<f64>>()))
    });
    let buckets: Vec<_> = buckets.collect();
    let ([first, second, ..], [.., last_but_one, last]) = (&buckets[..], &buckets[..]) else {
        return Vec::new();
    };
    let ends = [(Side::Start, first, second), (Side::End, last, last_but_one)];
    let ends = ends.into_iter().filter(|(_, (_, own), (_, next))| {
        // Of only two buckets, both may be short.
        let is_full = |(own, next): (f64, f64)| own >= next * (1.0 - MIN_MISSING_PART);
        buckets.len() == 2 || !own.zip(*next).is_some_and(is_full)
    });
    ends.map(|(side, (label, _), _)| (side, (*label).clone())).collect()
}

/// Whether `bucket` has a gap at `side` that the habits of the `others` do not account for.
fn is_short(side: Side, bucket: &Bucket, others: &[&Bucket]) -> bool {
    let seconds = |from: NaiveDateTime, to: NaiveDateTime| (to - from).as_seconds_f64();
    let gap = |bucket: &Bucket| match side {
        Side::Start => seconds(bucket.start, bucket.first_row),
        Side::End => seconds(bucket.last_row, bucket.end),
    };
    let Some(farthest) = others.last() else { return false };
    let usual = others.iter().map(|it| gap(it)).fold(0.0, f64::max);
    let missing = gap(bucket) - usual;
    let covered =
        seconds(bucket.first_row.min(farthest.first_row), bucket.last_row.max(farthest.last_row));
    let rows = bucket.rows + others.iter().map(|it| it.rows).sum::<f64>();
    let is_regular = others.len() > 1 && others.iter().all(|it| gap(it) == usual && it.rows > 1.0);
    let least_rows = if is_regular { 1.0 } else { MIN_MISSING_ROWS };
    missing > seconds(bucket.start, bucket.end) * MIN_MISSING_PART
        && missing > usual / 2.0
        && missing * rows >= least_rows * covered
}

fn wall_clock(text: &str) -> Option<NaiveDateTime> {
    let time = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f");
    time.or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from)).ok()
}
