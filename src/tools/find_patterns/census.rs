//! Counts every row by its shape, in bounded memory.
//!
//! A scan groups by a fixed number of buckets, so that endless shapes cannot exhaust ClickHouse.
//! If the shapes prove few but two share a bucket, one more scan groups by the shapes themselves.
//! If they prove many, the buckets are a sample from which families are learnt for the next scan.

use std::{cmp::Reverse, ops::Add};

use serde::Deserialize;
use serde_json::Value;

use super::{column::TextColumn, family::Family};
use crate::{
    blocking::off_thread,
    error::{Error, Result},
    sql::params::Params,
    tools::measure::{Clock, Queries},
};

const BUCKETS: u64 = 1 << 16;
/// The most groups that are fetched.
const MAX_GROUPS: usize = 5000;
/// So many of the commonest shapes get a group of their own, however full the buckets are.
const MAX_SPARED: usize = 1000;
/// Each costs a regular expression for a row, and room in the query.
const MAX_FAMILIES: usize = 32;
const MAX_SCANS: usize = 4;
const EXAMPLE_BYTES: usize = 1000;

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Counts {
    pub(super) current: u64,
    pub(super) baseline: u64,
}

impl Counts {
    pub(super) fn both(self) -> u64 {
        self.current + self.baseline
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { current: self.current + other.current, baseline: self.baseline + other.baseline }
    }
}

/// What a group's rows have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    /// The hash of their shape.
    Shape(u64),
    /// The place of the first family that holds their shapes.
    Family(usize),
}

pub(super) struct Group {
    pub(super) key: Key,
    pub(super) counts: Counts,
    /// For a family, one of its shapes.
    pub(super) shape: String,
    /// The start of two lines, far apart in order. The first is a current one, if there is any.
    pub(super) examples: [String; 2],
    /// Its Unix seconds, or days for a date, and the time to show.
    pub(super) first_seen: Option<(f64, Value)>,
}

pub(super) struct Census {
    pub(super) groups: Vec<Group>,
    pub(super) families: Vec<Family>,
    /// All of them, whether in a group or not.
    pub(super) rows: Counts,
}

impl Census {
    /// How many rows are in no group.
    pub(super) fn leftover(&self) -> u64 {
        self.rows.both().saturating_sub(self.groups.iter().map(|it| it.counts.both()).sum())
    }

    /// The least of the groups' numbers for `first_seen`.
    pub(super) fn start(&self) -> Option<f64> {
        self.groups.iter().filter_map(|it| Some(it.first_seen.as_ref()?.0)).min_by(f64::total_cmp)
    }

    pub(super) fn leftover_note(&self) -> Option<String> {
        let (leftover, all) = (self.leftover(), self.rows.both());
        (leftover > 0).then(|| format!(
            "{leftover} of the {all} lines read are too varied to group, and are in no pattern. A rare pattern, or more lines like a listed one, may be among them. Narrow the window or the filters."
        ))
    }
}

/// The rows that are counted.
pub(super) struct Rows<'a> {
    pub(super) table: String,
    pub(super) conditions: Vec<String>,
    pub(super) params: Params,
    pub(super) column: &'a TextColumn,
    pub(super) clock: Option<&'a Clock>,
    pub(super) is_current: &'a str,
}

/// How a scan groups.
#[derive(Default)]
struct Plan {
    families: Vec<Family>,
    /// The ids that are kept out of the buckets.
    spared: Vec<String>,
    is_bucketed: bool,
}

/// One row of a scan.
#[derive(Deserialize)]
struct Bucket {
    /// Of one of its shapes, or the place of its family.
    id: String,
    is_mixed: u8,
    counts: Counts,
    shape: String,
    examples: [String; 2],
    first_number: Option<f64>,
    first_time: Value,
    all_buckets: usize,
    all_rows: Counts,
}

impl Rows<'_> {
    pub(super) async fn census(&self, queries: &mut Queries<'_>) -> Result<Census> {
        let mut plan = Plan { is_bucketed: true, ..Plan::default() };
        let mut scans = 0;
        loop {
            let buckets = queries.rows::<Bucket>(self.sql(&plan), &self.params).await?;
            scans += 1;
            // Thousands of shapes take long enough to hold up other calls.
            let improving = move || (scans < MAX_SCANS && plan.improve(&buckets), plan, buckets);
            let (is_improved, next, buckets) = off_thread(improving).await?;
            plan = next;
            if !is_improved {
                let rows = buckets.first().map(|it| it.all_rows).unwrap_or_default();
                let unmixed = buckets.into_iter().filter(|it| it.is_mixed == 0);
                let groups = unmixed.map(|it| it.into_group(&plan)).collect::<Result<_>>()?;
                return Ok(Census { groups, families: plan.families, rows });
            }
        }
    }

    fn sql(&self, plan: &Plan) -> String {
        let shape = &self.column.in_scan;
        let tests = plan.families.iter().map(|family| shape.matches(&family.regex()));
        let cases: String = tests.enumerate().map(|(at, test)| format!("{test}, {at}, ")).collect();
        let id = match cases.is_empty() {
            true => shape.id(),
            false => format!("multiIf({cases}{})", shape.id()),
        };
        let bucket = format!("_id % {BUCKETS} + {MAX_FAMILIES}");
        let key = match (plan.is_bucketed, plan.spared.is_empty()) {
            (false, _) => "_id".into(),
            (true, true) => bucket,
            (true, false) => {
                let spared = plan.spared.join(", ");
                format!("if(_id < {MAX_FAMILIES} OR _id IN ({spared}), _id, {bucket})")
            }
        };
        let (time, first) = match self.clock {
            Some(clock) if clock.is_date => {
                (clock.value(), "toInt32(min(_time)), min(_time)".into())
            }
            Some(clock) => (
                clock.value(),
                format!("toFloat64(min(_time)), toDateTime64(min(_time), 0{})", clock.zone),
            ),
            None => ("0".into(), "NULL, NULL".into()),
        };
        let conditions = match self.conditions.is_empty() {
            true => String::new(),
            false => format!(" WHERE {}", self.conditions.join(" AND ")),
        };
        format!(
            "SELECT toString(any(_id)), min(_id) != max(_id), [countIf(_current), countIf(NOT _current)], \
             toValidUTF8(any(_shape)), [toValidUTF8(minIf(_line, _current)), toValidUTF8(max(_line))], {first}, \
             count() OVER (), [sum(countIf(_current)) OVER (), sum(countIf(NOT _current)) OVER ()] \
             FROM (SELECT {id} AS _id, {} AS _shape, left({}, {EXAMPLE_BYTES}) AS _line, {time} AS _time, \
             toUInt8(ifNull({}, 0)) AS _current FROM {}{conditions}) \
             GROUP BY {key} ORDER BY count() DESC, min(_id) LIMIT {MAX_GROUPS}",
            shape.bytes(),
            self.column.sql,
            self.is_current,
            self.table
        )
    }
}

impl Plan {
    /// Changes the plan if another scan would group more of the rows, and says whether it did.
    fn improve(&mut self, buckets: &[Bucket]) -> bool {
        let is_any_mixed = buckets.iter().any(|it| it.is_mixed != 0);
        if buckets.first().is_none_or(|it| it.all_buckets <= MAX_GROUPS) {
            // Shapes fall into the buckets at random, so few full buckets mean few shapes.
            self.is_bucketed = false;
            return is_any_mixed;
        }
        let mut loose: Vec<_> = buckets.iter().filter(|it| it.family(self).is_none()).collect();
        let mut learnt = Family::common(loose.iter().map(|it| &*it.shape));
        learnt.truncate(MAX_FAMILIES - self.families.len());
        if learnt.is_empty() && !(is_any_mixed && self.spared.is_empty()) {
            return false;
        }
        loose.retain(|it| !learnt.iter().any(|family| family.holds(&it.shape)));
        // The first id stands for no shape, and keeps the list from being empty.
        let ids = loose.iter().take(MAX_SPARED).map(|it| it.id.clone());
        self.spared = ["0".to_owned()].into_iter().chain(ids).collect();
        self.families.extend(learnt);
        // A shape goes to the first family that holds it, which should be the narrowest.
        self.families.sort_by_key(|family| Reverse(family.fixed_bytes()));
        self.is_bucketed = true;
        true
    }
}

impl Bucket {
    fn family(&self, plan: &Plan) -> Option<usize> {
        self.id.parse().ok().filter(|at| *at < plan.families.len())
    }

    fn into_group(self, plan: &Plan) -> Result<Group> {
        let key = match self.family(plan) {
            Some(at) => Key::Family(at),
            None => Key::Shape(self.id.parse().map_err(|_| Error::internal())?),
        };
        let [current, any] = self.examples;
        Ok(Group {
            key,
            counts: self.counts,
            shape: self.shape,
            examples: [if self.counts.current == 0 { any.clone() } else { current }, any],
            first_seen: self.first_number.map(|number| (number, self.first_time)),
        })
    }
}
