//! The few dimensions, and the commonest values of each, that get a series of their own.

use serde_json::Value;

use super::{period::Period, scan::Scan};
use crate::{
    call::Call,
    error::Result,
    sql::{quote::literal, types::Class},
    tools::measure::{
        Field, MAX_CELLS, Queries, Subject,
        labels::{self, Taken},
    },
};

const MAX_DIMENSIONS: usize = 8;
/// Of one dimension. Its other values are summed together.
const MAX_SEGMENTS: usize = 24;
/// How many columns of a very wide table are surveyed.
const MAX_CANDIDATES: usize = 100;
/// With more values than this, even the commonest hold few of the rows.
const MAX_VALUES: u64 = 300;
/// More values than this make an integer a quantity, unless it is named as an id.
const MAX_CODES: u64 = 12;
/// A longer value or key is data rather than a name.
const MAX_NAME_BYTES: usize = 100;
/// These first rows rule out identifiers and free text, which are costly to read.
const SAMPLED: u64 = 20_000;

#[derive(Clone)]
pub(super) struct Dimension {
    pub(super) name: String,
    sql: String,
    kind: Class,
    /// As [`Self::text`] gives them.
    pub(super) values: Vec<String>,
}

impl Dimension {
    fn of(field: Field) -> Self {
        Self { kind: field.class().clone(), name: field.name, sql: field.sql, values: Vec::new() }
    }

    fn is_map(&self) -> bool {
        labels::is_map(&self.kind)
    }

    fn key(&self, key: &str) -> Self {
        let Class::Map(_, value) = &self.kind else { return self.clone() };
        let [name, sql] = [&self.name, &self.sql].map(|map| format!("{map}[{}]", literal(key)));
        Self { name, sql, kind: value.class().clone(), values: Vec::new() }
    }

    pub(super) fn text(&self) -> String {
        as_text(&self.sql)
    }

    /// In the form that a filter takes.
    pub(super) fn value(&self, at: usize) -> Value {
        labels::value(&self.kind, &self.values[at])
    }

    /// The SQL for an array of each key and value in a row. Any but a Map has one, with an empty key.
    fn entries(&self, at: usize) -> String {
        let sql = &self.sql;
        match self.is_map() {
            true => format!(
                "arrayMap((_k, _v) -> (toUInt16({at}), CAST(_k, 'String'), {}), mapKeys({sql}), mapValues({sql}))",
                as_text("_v")
            ),
            false => format!("[(toUInt16({at}), '', {})]", self.text()),
        }
    }
}

fn as_text(sql: &str) -> String {
    format!("CAST(toString({sql}), 'Nullable(String)')")
}

pub(super) struct Candidates {
    /// A Map stands for its keys.
    list: Vec<Dimension>,
    are_given: bool,
    taken: Taken,
}

/// A candidate or one of its keys, with its commonest values.
struct Surveyed {
    dimension: Dimension,
    distinct: u64,
    rows: u64,
}

impl Candidates {
    pub(super) async fn new(
        call: &Call,
        subject: Subject<'_>,
        given: &[String],
        taken: Taken,
    ) -> Result<Self> {
        let mut fields = labels::given(call, subject, given, MAX_DIMENSIONS).await?;
        if given.is_empty() {
            let columns = taken.free_columns(subject).into_iter().take(MAX_CANDIDATES);
            fields.extend(columns.map(Field::column));
        }
        let list = fields.into_iter().map(Dimension::of).collect();
        Ok(Self { list, are_given: !given.is_empty(), taken })
    }

    pub(super) fn given_sql(&self) -> impl Iterator<Item = &str> {
        self.list.iter().filter(|_| self.are_given).map(|it| &*it.sql)
    }

    pub(super) async fn choose(
        &self,
        queries: &mut Queries<'_>,
        scan: &Scan<'_>,
        period: &Period,
    ) -> Result<Vec<Dimension>> {
        // The buckets just before the window have any value that has since gone.
        let first = period.timeline.first_examined.saturating_sub(period.timeline.memory());
        let rows = scan.rows(&period.conditions(first..period.len()));
        let sampled = format!("{rows} LIMIT {SAMPLED}");
        let mut found = self.survey(queries, scan, &self.list, &sampled).await?;
        if found.iter().any(|it| it.rows >= SAMPLED) || self.list.iter().all(Dimension::is_map) {
            // A column with one value in the first rows may be the one that they are sorted by.
            found.truncate(3 * MAX_DIMENSIONS);
            let list: Vec<_> = found.into_iter().map(|it| it.dimension).collect();
            found = self.survey(queries, scan, &list, &rows).await?;
        }
        found.retain(|it| it.distinct > 1 && !it.dimension.values.is_empty());
        found.truncate(MAX_DIMENSIONS);
        let mut chosen: Vec<_> = found.into_iter().map(|it| it.dimension).collect();
        let series =
            |chosen: &[Dimension]| chosen.iter().map(|it| it.values.len() + 1).sum::<usize>();
        while (series(&chosen) + 1) * period.len() > MAX_CELLS {
            chosen.iter_mut().max_by_key(|it| it.values.len()).and_then(|it| it.values.pop());
            chosen.retain(|it| !it.values.is_empty());
        }
        chosen.iter_mut().for_each(|it| it.values.sort());
        Ok(chosen)
    }

    /// Those of `list` that are worth a series, the likeliest first.
    async fn survey(
        &self,
        queries: &mut Queries<'_>,
        scan: &Scan<'_>,
        list: &[Dimension],
        rows: &str,
    ) -> Result<Vec<Surveyed>> {
        if list.is_empty() {
            return Ok(Vec::new());
        }
        let entries: Vec<_> = list.iter().enumerate().map(|(at, it)| it.entries(at)).collect();
        let sql = format!(
            "SELECT _entry.1 AS _at, _entry.2 AS _key, count() AS _rows, ifNull(uniq(_entry.3), 0), topK({MAX_SEGMENTS}, 20)(substring(_entry.3, 1, {})) \
             FROM (SELECT arrayJoin(_entries) AS _entry FROM (SELECT arrayConcat({}) AS _entries {rows})) \
             WHERE length(_key) <= {MAX_NAME_BYTES} GROUP BY _at, _key ORDER BY _rows DESC, _at, _key LIMIT {}",
            MAX_NAME_BYTES + 1,
            entries.join(", "),
            2 * MAX_CANDIDATES
        );
        let mut found: Vec<Surveyed> = Vec::new();
        let answer =
            queries.rows::<(usize, Value, u64, u64, Vec<Value>)>(sql, &scan.params).await?;
        let most = answer.first().map_or(0, |row| row.2);
        for (at, key, rows, distinct, values) in answer {
            // Text that is not UTF-8 arrives as an object.
            let Some((candidate, key)) = list.get(at).zip(key.as_str()) else { continue };
            let mut dimension = candidate.key(key);
            let values =
                values.iter().filter_map(Value::as_str).filter(|it| it.len() <= MAX_NAME_BYTES);
            dimension.values = values.map(String::from).collect();
            let is_quantity =
                distinct > MAX_CODES && labels::may_be_quantity(&dimension.name, &dimension.kind);
            let is_fit = distinct <= MAX_VALUES.min(rows / 10)
                && !is_quantity
                && rows * 50 >= most
                && !(candidate.is_map() && self.taken.has_key(&candidate.name, key));
            let is_named = self.are_given && self.list.iter().any(|it| it.name == dimension.name);
            if (is_fit || is_named) && !found.iter().any(|it| it.dimension.sql == dimension.sql) {
                found.push(Surveyed { dimension, distinct, rows });
            }
        }
        found.sort_by_key(|it| {
            let is_number = matches!(it.dimension.kind, Class::Integer { .. });
            (it.distinct > MAX_SEGMENTS as u64, is_number, it.rows * 2 < most)
        });
        Ok(found)
    }
}
