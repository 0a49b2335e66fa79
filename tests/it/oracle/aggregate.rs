//! A call of `aggregate`, and the rows that it must give.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use super::{
    cells::{self, Cell},
    clock::{self, DAY, HOUR, Interval},
    columns::Kind,
    dice::Dice,
    engines::Row,
    figures::Figure,
    metrics::Metric,
    selection::{Selection, Span},
    tables::{self, Table},
};
use crate::support::Value;

const ROW_CAP: usize = 1000;
const OTHER: &str = "(other)";
const MONDAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();
const INTERVALS: [(&str, Interval); 17] = [
    ("30 seconds", Interval::Seconds(30)),
    ("minute", Interval::Seconds(60)),
    ("5m", Interval::Seconds(300)),
    ("15 minutes", Interval::Seconds(900)),
    ("30 minutes", Interval::Seconds(1800)),
    ("hour", Interval::Seconds(HOUR)),
    ("2 hours", Interval::Seconds(2 * HOUR)),
    ("6h", Interval::Seconds(6 * HOUR)),
    ("12 hours", Interval::Seconds(12 * HOUR)),
    ("day", Interval::Days(1, MONDAY)),
    ("3 days", Interval::Days(3, MONDAY)),
    ("week", Interval::Days(7, MONDAY)),
    ("2 weeks", Interval::Days(14, MONDAY)),
    ("month", Interval::Months(1)),
    ("quarter", Interval::Months(3)),
    ("6 months", Interval::Months(6)),
    ("year", Interval::Months(12)),
];

/// A column, or `id % 3`.
type Group = Option<usize>;
/// The values of a row's groups. Those that `top` merges have none.
type Key = Option<Vec<Cell>>;

struct Line {
    bucket: Option<String>,
    groups: Vec<Figure>,
    metrics: Vec<Figure>,
}

pub(super) struct Question<'a> {
    table: &'a Table,
    /// Its rows are only those in the span.
    pub(super) selection: Selection<'a>,
    span: Span,
    interval: Option<Interval>,
    groups: Vec<Group>,
    top: Option<usize>,
    metrics: Vec<Metric>,
}

impl<'a> Question<'a> {
    pub(super) fn any(dice: &mut Dice, table: &'a Table) -> Self {
        let mut selection = Selection::any(dice, table);
        let mut span = Span::default();
        match (dice.random.u8(..10), selection.any_ends(dice)) {
            (0..4, _) => [span.from, span.to] = selection.set_window(dice).map(Some),
            (4, [from, _]) => selection.set(dice, "from", *span.from.insert(from)),
            (5, [_, to]) => selection.set(dice, "to", *span.to.insert(to)),
            _ => {}
        }
        let suits = |(_, interval): &(&str, Interval)| {
            let length = interval.usual_seconds();
            (dice.spread / 150..dice.spread.max(DAY) * 12).contains(&length)
                && (length >= DAY || !selection.has_only_days)
        };
        let intervals: Vec<_> = INTERVALS.into_iter().filter(suits).collect();
        let (name, interval) = dice.percent(60).then(|| dice.pick(&intervals)).unzip();
        selection.arguments["interval"] = name.unwrap_or("none").into();
        if interval.is_some() || span.from.or(span.to).is_some() {
            selection.arguments["time_column"] = "at".into();
            selection.rows = selection.within(span);
        }
        let mut metrics = dice.several(1, 5, |dice| Metric::any(dice, table, false));
        let mut texts = BTreeSet::new();
        metrics.retain(|metric| texts.insert(metric.text.clone()));
        selection.arguments["metrics"] = metrics.iter().map(|it| it.text.as_str()).collect();
        let mut question =
            Self { table, selection, span, interval, groups: Vec::new(), top: None, metrics };
        // Past the cap, the server chooses between fewer groups and fewer buckets.
        if question.rough_buckets() < ROW_CAP * 8 / 10 && dice.percent(55) {
            question.add_groups(dice);
        }
        question
    }

    fn add_groups(&mut self, dice: &mut Dice) {
        let columns = self.table.plain_columns();
        self.groups = dice.several(1, 2, |dice| dice.percent(85).then(|| dice.pick(&columns)));
        self.groups.dedup();
        let name = |group: &Group| group.map_or("id % 3", |it| &self.table.columns[it].name);
        self.selection.arguments["group_by"] = self.groups.iter().map(name).collect();
        if self.metrics[0].can_rank() && dice.percent(30) {
            self.selection.arguments["top"] = (*self.top.insert(dice.random.usize(1..5))).into();
        }
    }

    pub(super) fn may_overflow(&self) -> bool {
        self.metrics.iter().any(|metric| metric.may_overflow(&self.selection.rows))
    }

    /// The first and last instants that need a bucket.
    fn extent(&self) -> Option<[i128; 2]> {
        let times = || self.selection.rows.iter().filter_map(|row| self.selection.time(row));
        Some([self.span.from.or(times().min())?, self.span.to.map(|to| to - 1).or(times().max())?])
    }

    fn rough_buckets(&self) -> usize {
        let (Some(interval), Some([first, last])) = (self.interval, self.extent()) else {
            return 0;
        };
        (clock::seconds(last - first) / interval.usual_seconds()) as usize
    }

    fn kind(&self, group: Group) -> Kind {
        group.map_or(Kind::INT32, |column| self.table.columns[column].kind)
    }

    fn key(&self, row: &Row) -> Vec<Cell> {
        let cell = |group: &Group| match group {
            Some(column) => row[*column].clone(),
            None => Cell::whole(tables::id(row) % 3),
        };
        self.groups.iter().map(cell).collect()
    }

    fn shown(&self, key: &Key) -> Vec<Figure> {
        let shown = |(index, group): (usize, &Group)| match key {
            Some(key) => Figure::Exactly(self.kind(*group), self.kind(*group).shown(&key[index])),
            None => Figure::Exactly(Kind::String, Cell::Text(OTHER.into())),
        };
        self.groups.iter().enumerate().map(shown).collect()
    }

    /// The groups that stay apart. Ties may fall either way, so `top` is judged by what it kept.
    fn kept(&self, got: &[&[Value]]) -> Result<BTreeSet<Vec<Cell>>, String> {
        let groups = sorted_by(&self.selection.rows, |row| self.key(row));
        let Some(top) = self.top else { return Ok(groups.into_keys().collect()) };
        let skipped = usize::from(self.interval.is_some());
        let is_empty = |cells: &[Value]| {
            let nulls = cells[..self.groups.len()].iter().all(Value::is_null);
            nulls && accepts(&self.figures(&[]), &cells[self.groups.len()..])
        };
        // The line of an empty bucket can look like one of the group NULL.
        let mut ranked: Vec<_> = (groups.into_iter())
            .map(|(key, rows)| {
                let shown = self.shown(&Some(key.clone()));
                let lines = got.iter().map(|row| &row[skipped..]).filter(|it| accepts(&shown, it));
                let evidence = lines.map(|cells| if is_empty(cells) { 1 } else { 2 }).max();
                (evidence, self.metrics[0].over(&rows).number(), key)
            })
            .collect();
        ranked.sort_by(|a, b| b.cmp(a));
        let (kept, merged) = ranked.split_at(top.min(ranked.len()));
        for (_, figure, key) in kept {
            let outranks = |other: &Option<(cells::Number, cells::Number)>| match (other, figure) {
                (Some(other), Some(own)) => &other.0 - &other.1 > &own.0 + &own.1,
                // A sum of NULLs may rank as 0.
                (Some(other), None) => other.0 > cells::whole(0),
                (None, _) => false,
            };
            if let Some((.., other)) = merged.iter().find(|it| outranks(&it.1)) {
                return Err(format!("`top` kept {key:?} rather than {other:?}"));
            }
        }
        Ok(kept.iter().map(|(.., key)| key.clone()).collect())
    }

    fn figures(&self, rows: &[&Row]) -> Vec<Figure> {
        self.metrics.iter().map(|metric| metric.over(rows)).collect()
    }

    fn lines(
        &self,
        bucket: Option<String>,
        rows: &[&Row],
        kept: &BTreeSet<Vec<Cell>>,
    ) -> Vec<Line> {
        let mut groups =
            sorted_by(rows, |row| Some(self.key(row)).filter(|key| kept.contains(key)));
        if rows.is_empty() && (bucket.is_some() || self.groups.is_empty()) {
            groups.insert(Some(vec![Cell::Null; self.groups.len()]), Vec::new());
        }
        let line = |(key, rows): (Key, Vec<&Row>)| Line {
            bucket: bucket.clone(),
            groups: self.shown(&key),
            metrics: match rows.is_empty() && bucket.is_some() {
                true => self.metrics.iter().map(Metric::in_empty_bucket).collect(),
                false => self.figures(&rows),
            },
        };
        groups.into_iter().map(line).collect()
    }

    pub(super) fn check(&self, reply: &Value) -> Result<(), String> {
        let rows = reply["rows"].as_array().ok_or("no rows")?;
        let got: Vec<_> = rows.iter().map(|row| row.as_array().unwrap().as_slice()).collect();
        let kept = self.kept(&got)?;
        let is_truncated = reply["truncated"] == true;
        if is_truncated && self.rough_buckets() < ROW_CAP * 9 / 10 {
            return Err("it is truncated, though it would fit".into());
        }
        let Some(mut interval) = self.interval else {
            return compare(self.lines(None, &self.selection.rows, &kept), &got);
        };
        let zone = self.selection.zone;
        let labels: Vec<_> = got.iter().map(|row| cells::text_in(&row[0])).collect();
        // The manual does not say where a run of several days or weeks begins.
        if let Interval::Days(days @ (3 | 14), origin) = &mut interval
            && let Some(Ok(first)) = labels.first().map(|label| label.parse::<NaiveDate>())
            && (*days == 3 || (first - MONDAY).num_days() % 7 == 0)
        {
            *origin = first;
        }
        // Where not all buckets fit, it may leave out empty ones without being truncated.
        let is_cut = is_truncated || self.rough_buckets() >= ROW_CAP * 95 / 100;
        let extent = if is_cut { self.extent_of(&labels) } else { self.extent() };
        let start = |row: &Row| interval.start(zone, self.selection.time(row).unwrap());
        let buckets = sorted_by(&self.selection.rows, start);
        let starts = extent.into_iter().flat_map(|[first, last]| {
            let next = move |start: &i128| Some(interval.next(zone, *start));
            let starts = std::iter::successors(Some(interval.start(zone, first)), next);
            starts.take_while(move |start| *start <= last)
        });
        let starts: Vec<_> = starts.collect();
        let shown = starts.iter().filter(|start| buckets.contains_key(start)).count();
        if is_cut && shown < buckets.len() && (shown == 0 || !is_truncated) {
            return Err(format!("it has {shown} of the {} buckets with rows", buckets.len()));
        }
        let lines = starts.iter().flat_map(|start| {
            let rows = buckets.get(start).map_or(&[][..], Vec::as_slice);
            self.lines(Some(interval.label(zone, *start)), rows, &kept)
        });
        compare(lines.collect(), &got)
    }

    /// The span of the buckets that a truncated reply kept.
    fn extent_of(&self, labels: &[String]) -> Option<[i128; 2]> {
        let zone = self.selection.zone;
        let instants = |label: &String| match label.parse() {
            Ok(day) => Some(vec![clock::start_of_day(zone, day)]),
            Err(_) => Some(clock::instants(zone, label.replace(' ', "T").parse().ok()?)),
        };
        // A label in a repeated hour is of its first pass only if the second is there too.
        let is_twice = |label| labels.iter().filter(|other| *other == label).count() > 1;
        let (first, last) = (labels.first()?, labels.last()?);
        let (firsts, lasts) = (instants(first)?, instants(last)?);
        Some([
            *if is_twice(first) { firsts.first() } else { firsts.last() }?,
            *if is_twice(last) { lasts.last() } else { lasts.first() }?,
        ])
    }
}

fn sorted_by<'a, K: Ord>(rows: &[&'a Row], key: impl Fn(&Row) -> K) -> BTreeMap<K, Vec<&'a Row>> {
    let mut sorted = BTreeMap::<K, Vec<_>>::new();
    for row in rows {
        sorted.entry(key(row)).or_default().push(*row);
    }
    sorted
}

fn accepts(figures: &[Figure], cells: &[Value]) -> bool {
    figures.iter().zip(cells).all(|(figure, cell)| figure.accepts(cell))
}

/// The buckets must come in order, but a bucket's groups may come in any.
fn compare(lines: Vec<Line>, got: &[&[Value]]) -> Result<(), String> {
    let mut left: Vec<_> = got.iter().copied().enumerate().collect();
    for line in &lines {
        let width = usize::from(line.bucket.is_some()) + line.groups.len();
        let has_key = |row: &[Value]| {
            row.len() == width + line.metrics.len()
                && line.bucket.as_ref().is_none_or(|label| row[0] == *label)
                && accepts(&line.groups, &row[width - line.groups.len()..])
        };
        let is_in_order =
            |index: usize| lines.get(index).is_some_and(|it| it.bucket == line.bucket);
        let found = left.iter().position(|(index, row)| {
            is_in_order(*index) && has_key(row) && accepts(&line.metrics, &row[width..])
        });
        let Some(found) = found else {
            let figures = line.groups.iter().chain(&line.metrics).map(Figure::to_string);
            let figures: Vec<_> = line.bucket.clone().into_iter().chain(figures).collect();
            let nearest = left.iter().find(|(_, row)| has_key(row)).or(left.first());
            let nearest = nearest.map(|(_, row)| Value::from(*row)).unwrap_or_default();
            return Err(format!("expected [{}], but got {nearest}", figures.join(", ")));
        };
        left.remove(found);
    }
    left.first().map_or(Ok(()), |(_, row)| Err(format!("{} is extra", Value::from(*row))))
}
