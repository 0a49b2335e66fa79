//! The buckets that are read: those of the window, and enough before it to learn the cycles.

use std::ops::Range;

use chrono::{DateTime, NaiveDate, NaiveDateTime};

use super::{
    detection::{DAY, Timeline},
    scan::Scan,
};
use crate::{
    error::{Error, Result},
    policy::discovery,
    tools::{
        aggregate::Buckets,
        measure::{Clock, Queries, Subject, Window, coverage, invalid},
    },
};

const HOUR: i64 = 3600;
/// 1971 to 2099, which every time type can hold.
const SUPPORTED: Range<i64> = 365 * DAY..47_482 * DAY;
/// With the history. Two weeks of five minutes fit.
const MAX_BUCKETS: i64 = 4100;
/// Each interval, and the longest window for which it is chosen.
const INTERVALS: [(&str, i64); 5] = [
    ("minute", 2 * HOUR),
    ("5 minutes", 12 * HOUR),
    ("15 minutes", 20 * HOUR),
    ("hour", 45 * DAY),
    ("day", 1100 * DAY),
];
/// About the most rows that are read without being asked for.
const MAX_ROWS: f64 = 100e6;
/// The same, for a metric that holds each row's value in memory.
const MAX_KEPT_ROWS: f64 = 10e6;

/// The arguments that bear on the buckets.
pub(super) struct Wanted<'a> {
    pub(super) from: Option<&'a str>,
    pub(super) to: Option<&'a str>,
    pub(super) last: Option<&'a str>,
    pub(super) interval: Option<&'a str>,
    pub(super) names_zone: bool,
    pub(super) has_filters: bool,
    /// Whether the metric's memory grows with its rows, as a percentile's does.
    pub(super) keeps_values: bool,
}

/// One instant, in seconds.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) unix: i64,
    pub(super) wall: i64,
}

pub(super) struct Period {
    pub(super) interval: String,
    pub(super) timeline: Timeline,
    /// Where each bucket starts, and then where the last one would end.
    pub(super) edges: Vec<Moment>,
    /// No row is read from this Unix time on.
    pub(super) end: i64,
    pub(super) now: Moment,
    /// The SQL for the index of a row's bucket.
    pub(super) bucket: String,
    /// Whether the window was moved back to where the data ends.
    pub(super) is_moved: bool,
    /// Whether the window has ended, and the data is not known to end with it.
    pub(super) may_have_later_rows: bool,
    /// Whether empty buckets at the start are a lack of matching rows, rather than of any data.
    pub(super) starts_with_data: bool,
    names_zone: bool,
    clock: Clock,
}

/// In Unix seconds. The ends are exclusive.
struct Bounds {
    start: Option<i64>,
    end: Option<i64>,
    now: Moment,
    /// Where the table's rows lie, if that is known.
    data: Option<Range<i64>>,
}

impl Period {
    /// `None` if the window has no bucket in which there could be rows.
    pub(super) async fn resolve(
        queries: &mut Queries<'_>,
        subject: Subject<'_>,
        scan: &Scan<'_>,
        clock: &Clock,
        wanted: &Wanted<'_>,
    ) -> Result<Option<Self>> {
        let Bounds { start, end: asked_end, now, mut data } =
            Bounds::find(queries, subject, clock, wanted).await?;
        let has_window = start.or(asked_end).is_some();
        if subject.table().is_none() && !has_window {
            data = Box::pin(extent_of_select(queries, scan, clock)).await?;
        }
        let first = data.as_ref().map_or(SUPPORTED.start, |it| it.start.max(SUPPORTED.start));
        let mut end = asked_end.unwrap_or(i64::MAX).min(now.unix + 1);
        let length = start.map(|start| end - start.max(first));
        let interval = wanted.interval.unwrap_or_else(|| chosen_interval(length, clock));
        let any = between(0..1, clock);
        let buckets = Buckets::new(interval, clock, &any).map_err(|error| {
            error
                .hint("Use minute, hour, day, week, month or a multiple. Dates need a day or more.")
        })?;
        let width = buckets.seconds();

        // A stray row in the future would make the rows seem spread over centuries.
        let past = data.as_ref().map(|it| it.start..it.end.min(now.unix).max(it.start));
        let affordable = affordable_span(queries, subject, past.as_ref(), wanted).await;
        let length = length.unwrap_or_else(|| recent(width).min((affordable / 3).max(24 * width)));
        let last = data.as_ref().map(|data| data.end);
        let old_end = last.filter(|last| !has_window && *last < end - length / 2);
        end = old_end.unwrap_or(end);
        if length / width >= MAX_BUCKETS {
            return Err(invalid(
                format!("The window has more than {MAX_BUCKETS} buckets."),
                "Use a longer `interval`, or leave it out.",
            ));
        }
        let to_learn = if width < DAY { 35 * DAY } else { 112 * width };
        let span = to_learn.max(length + 28 * width).min(affordable.max(length + 24 * width));
        let since = (end - span.min(MAX_BUCKETS * width)).max(first);
        if length <= 0 || since >= end {
            return Ok(None);
        }

        let (first_number, edges) = calendar(queries, &buckets, clock, since..end).await?;
        let [_, .., last_edge] = edges[..] else { return Ok(None) };
        let starts = &edges[..edges.len() - 1];
        let first_examined = starts.partition_point(|it| it.unix <= end - length).saturating_sub(1);
        let starts = starts.iter().map(|it| it.wall).collect();
        Ok(Some(Self {
            interval: interval.trim().into(),
            timeline: Timeline { starts, width, first_examined },
            end: old_end.map_or(end, |_| last_edge.unix.min(now.unix)),
            edges,
            now,
            bucket: format!("{} - {first_number}", buckets.number(&buckets.of_row())),
            is_moved: old_end.is_some(),
            may_have_later_rows: last.is_none_or(|last| last > end) && end <= now.unix,
            starts_with_data: wanted.has_filters && data.is_some(),
            names_zone: wanted.names_zone,
            clock: clock.clone(),
        }))
    }

    pub(super) fn len(&self) -> usize {
        self.timeline.starts.len()
    }

    pub(super) fn examined(&self) -> Range<usize> {
        self.timeline.first_examined..self.len()
    }

    pub(super) fn examined_conditions(&self) -> Vec<String> {
        self.conditions(self.examined())
    }

    /// What the rows of these buckets meet.
    pub(super) fn conditions(&self, buckets: Range<usize>) -> Vec<String> {
        let span = self.edges[buckets.start].unix..self.edges[buckets.end].unix.min(self.end);
        between(span, &self.clock).conditions(&self.clock)
    }

    /// The SQL for the last second that a group's rows reach into.
    pub(super) fn last_second(&self) -> String {
        let time = seconds(&format!("max({})", self.clock.column()), &self.clock);
        if self.clock.is_date { format!("{time} + {}", DAY - 1) } else { time }
    }

    /// The start of this bucket, or the end of the last, as a window's bound.
    pub(super) fn label(&self, edge: usize) -> String {
        let Moment { unix, wall } = self.edges[edge];
        let cut = if self.clock.is_date { 0 } else { (unix - self.end).max(0) };
        self.written(Moment { unix: unix - cut, wall: wall - cut })
    }

    /// It has an offset wherever another call could otherwise read it as a different instant.
    pub(super) fn written(&self, Moment { unix, wall }: Moment) -> String {
        let time = DateTime::from_timestamp(wall, 0).unwrap_or_default().naive_utc();
        let minutes = (wall - unix) / 60;
        let near_change =
            |it: &Moment| (it.unix - unix).abs() <= 2 * HOUR && it.wall - it.unix != wall - unix;
        if self.clock.is_date {
            time.date().to_string()
        } else if self.names_zone || self.edges.iter().any(near_change) {
            let sign = if minutes < 0 { '-' } else { '+' };
            format!("{time}{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
        } else {
            time.to_string()
        }
    }
}

impl Bounds {
    async fn find(
        queries: &mut Queries<'_>,
        subject: Subject<'_>,
        clock: &Clock,
        wanted: &Wanted<'_>,
    ) -> Result<Self> {
        let window = Window::new(wanted.from, wanted.to, wanted.last, clock)?;
        let covered = match subject.table_of(clock) {
            Some(table) => coverage::local(queries.call, table, clock).await,
            None => None,
        };
        let step = if covered.as_ref().is_some_and(|it| it.clock.is_date) { DAY } else { 1 };
        let ends = covered.and_then(|it| it.ends).map_or([None, None], |ends| {
            <[String; 2]>::from(ends)
                .map(|end| Window::new(Some(&end), None, None, clock).ok()?.start)
        });
        let [first, last] = ends;
        let now = format!("now({})", clock.zone.trim_start_matches(", "));
        let times = [window.start, window.end, first, last];
        let times = times.map(|time| time.map_or("NULL".into(), |time| seconds(&time, clock)));
        let sql = format!("SELECT {}, toInt64({now}), toString({now})", times.join(", "));
        type Row = (Option<i64>, Option<i64>, Option<i64>, Option<i64>, i64, String);
        let row = queries.constants::<Row>(sql).await?.pop();
        let (start, end, first, last, unix, wall) = row.ok_or_else(Error::internal)?;
        let now = Moment { unix, wall: wall_seconds(&wall)? };
        Ok(Self { start, end, now, data: first.zip(last).map(|(first, last)| first..last + step) })
    }
}

/// A SELECT has no statistics, so only its rows can tell which are recent.
async fn extent_of_select(
    queries: &mut Queries<'_>,
    scan: &Scan<'_>,
    clock: &Clock,
) -> Result<Option<Range<i64>>> {
    let [first, last] =
        ["min", "max"].map(|end| seconds(&format!("{end}({})", clock.value()), clock));
    let sql = format!("SELECT count(), {first}, {last} FROM {}", scan.from);
    let row = queries.rows::<(u64, Option<i64>, Option<i64>)>(sql, &scan.params).await?.pop();
    let step = if clock.is_date { DAY } else { 1 };
    Ok(row.filter(|row| row.0 > 0).and_then(|(_, first, last)| Some(first?..last? + step)))
}

/// How many seconds of a table may be read, if its rows are spread evenly.
async fn affordable_span(
    queries: &Queries<'_>,
    subject: Subject<'_>,
    data: Option<&Range<i64>>,
    wanted: &Wanted<'_>,
) -> i64 {
    let Some((schema, data)) = subject.table().zip(data) else { return i64::MAX };
    let rows = discovery::stored_rows(&queries.call.catalogue(), &schema.table).await;
    let most = if wanted.keeps_values { MAX_KEPT_ROWS } else { MAX_ROWS };
    let rows = rows.map(|rows| rows as f64).filter(|rows| *rows > most);
    rows.map_or(i64::MAX, |rows| ((data.end - data.start) as f64 * most / rows) as i64)
}

/// The number of the first bucket that starts within `span`, and the edges from there to past its end.
async fn calendar(
    queries: &mut Queries<'_>,
    buckets: &Buckets<'_>,
    clock: &Clock,
    span: Range<i64>,
) -> Result<(i64, Vec<Moment>)> {
    // Half steps miss no bucket, even one that a change of the clocks cuts short.
    let step = (buckets.seconds() / 2).max(1);
    let count = (span.end - span.start) / step + 6;
    let time = format!(
        "toDateTime({} + toInt64(arrayJoin(range({count}))) * {step}{})",
        span.start, clock.zone
    );
    let label = buckets.label("_key");
    let sql = format!(
        "SELECT DISTINCT {} AS _number, {}, toString({label}) FROM (SELECT {} AS _key FROM (SELECT {time} AS _moment)) ORDER BY _number",
        buckets.number("_key"),
        seconds(&label, clock),
        buckets.key("_moment"),
    );
    let mut rows = queries.constants::<(i64, i64, String)>(sql).await?;
    // Data that begins a moment after a bucket does still fills it.
    rows.retain(|row| row.1 >= span.start - buckets.seconds() / 50);
    rows.truncate(rows.partition_point(|row| row.1 < span.end) + 1);
    let edges = rows.iter().map(|row| Ok(Moment { unix: row.1, wall: wall_seconds(&row.2)? }));
    Ok((rows.first().map_or(0, |row| row.0), edges.collect::<Result<_>>()?))
}

fn chosen_interval(length: Option<i64>, clock: &Clock) -> &'static str {
    let length = length.unwrap_or(7 * DAY);
    let fits = |(name, longest): &&(&str, i64)| {
        length <= longest + 1 && (!clock.is_date || *name == "day")
    };
    INTERVALS.iter().find(fits).map_or("week", |(name, _)| name)
}

/// The length of the window where none is given.
fn recent(width: i64) -> i64 {
    match width {
        ..HOUR => DAY.min(720 * width),
        HOUR..DAY => 7 * DAY,
        _ => 28 * width,
    }
}

fn between(span: Range<i64>, clock: &Clock) -> Window {
    let [start, end] =
        [span.start, span.end].map(|unix| format!("toDateTime({unix}{})", clock.zone));
    Window::between(start, end, clock)
}

/// The Unix seconds of a time, or of a date's midnight.
fn seconds(time: &str, clock: &Clock) -> String {
    format!("toInt64(toDateTime64({time}, 0{}))", clock.zone)
}

fn wall_seconds(text: &str) -> Result<i64> {
    let time = NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f");
    let time = time.or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from));
    time.map(|time| time.and_utc().timestamp()).map_err(|_| Error::internal())
}
