//! What the rows can be split by, and which of those are worth it.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    call::Call,
    error::Result,
    sql::{quote::literal, types::Class},
    text::find_word,
    tools::measure::{
        Field, Reads, Subject,
        labels::{self, Taken},
    },
};

/// How many a caller may name.
const MAX_DIMENSIONS: usize = 24;
/// How many are examined, once Maps are taken apart.
pub(super) const MAX_EXAMINED: usize = 64;
/// How many columns of a very wide table are surveyed.
const MAX_CANDIDATES: usize = 200;
/// More values than this make a column an identifier or free text.
const MAX_VALUES: u64 = 2000;
/// More values than this make an integer a quantity, unless it is named as an id.
const MAX_CODES: u64 = 60;
/// With fewer rows to a value, no segment could stand out from noise.
const MIN_ROWS_PER_VALUE: u64 = 4;
/// Values that are alike in this many bytes count as one.
const MAX_VALUE_BYTES: usize = 200;

/// OpenTelemetry's names for where a row comes from, which not every such table is sorted by.
const LEADING_NAMES: [&str; 2] = ["ServiceName", "SpanName"];

/// The order in which a person would look. Of two dimensions that say the same, the earlier is named.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Leading,
    SortingKey,
    Coded,
    Column,
    /// A Map's key that a much greater or smaller part of the rows has than before.
    ShiftedKey,
    Key,
    /// Whether a row has a key, whatever its value.
    Presence,
}

#[derive(Clone)]
pub(super) struct Dimension {
    pub(super) name: String,
    pub(super) sql: String,
    pub(super) kind: Class,
    /// About how many values it has in a period. It is 0 until the dimension has been chosen.
    pub(super) values: u64,
    /// Whether it comes from a Map's key, so that a blank value is a row without that key.
    pub(super) is_key: bool,
    /// Whether it says only that a row has a key, whatever its value.
    pub(super) is_presence: bool,
    is_joined: bool,
    rank: Rank,
}

impl Dimension {
    fn of(field: Field) -> Self {
        let is_joined = field.reads != Reads::Own;
        let is_key = field.is_map_key;
        let (kind, rank) = (field.class().clone(), Rank::Column);
        Self {
            kind,
            name: field.name,
            sql: field.sql,
            values: 0,
            is_key,
            is_presence: false,
            is_joined,
            rank,
        }
    }

    fn is_map(&self) -> bool {
        labels::is_map(&self.kind)
    }

    fn key(&self, key: &str) -> Self {
        let kind = if let Class::Map(_, value) = &self.kind { value.class() } else { &self.kind };
        let (map, key) = (&self.sql, literal(key));
        Self {
            name: format!("{}[{key}]", self.name),
            // A filter on a joined Map's key finds null where the key or the whole row is missing.
            sql: match self.is_joined {
                true => format!("if(mapContains({map}, {key}), {map}[{key}], NULL)"),
                false => format!("{map}[{key}]"),
            },
            kind: kind.clone(),
            values: 0,
            is_key: true,
            is_presence: false,
            is_joined: self.is_joined,
            rank: Rank::Key,
        }
    }

    fn presence(&self, key: &str) -> Self {
        Self {
            name: format!("mapContains({}, {})", self.name, literal(key)),
            sql: format!("if(mapContains({}, {}), 'true', NULL)", self.sql, literal(key)),
            kind: Class::Bool,
            values: 2,
            is_presence: true,
            rank: Rank::Presence,
            ..self.key(key)
        }
    }

    /// A value that [`as_text`] gave, in the form that a filter takes.
    pub(super) fn value(&self, text: Option<&str>) -> Value {
        text.map_or(Value::Null, |text| labels::value(&self.kind, text))
    }

    fn is_worth_trying(&self, values: u64, rows: u64) -> bool {
        let is_quantity = values > MAX_CODES && labels::may_be_quantity(&self.name, &self.kind);
        (2..=MAX_VALUES).contains(&values) && values * MIN_ROWS_PER_VALUE <= rows && !is_quantity
    }
}

/// Any value as text that JSON can carry and that can be sent back as a parameter.
pub(super) fn as_text(sql: &str) -> String {
    format!(
        "CAST(toValidUTF8(substring(toString({sql}), 1, {MAX_VALUE_BYTES})), 'Nullable(String)')"
    )
}

/// What the survey counts the values of. A Map stands for its keys.
pub(super) struct Candidates {
    pub(super) list: Vec<Dimension>,
    pub(super) are_given: bool,
    taken: Taken,
}

/// What the survey saw of a column or of a Map's key, in one period.
#[derive(Deserialize)]
pub(super) struct ValueCount {
    /// Empty for a column. A key that is not UTF-8 arrives as an object.
    key: Value,
    values: u64,
    /// How many rows have the key.
    rows: u64,
    /// The sum of a hash of each row's value.
    hashes: u64,
}

/// For each candidate: its keys, or one empty key.
pub(super) type ValueCounts = Vec<Vec<ValueCount>>;

impl Candidates {
    pub(super) async fn new(
        call: &Call,
        subject: Subject<'_>,
        given: &[String],
        taken: Taken,
    ) -> Result<Self> {
        let fields = labels::given(call, subject, given, MAX_DIMENSIONS).await?;
        let mut list: Vec<_> = fields.into_iter().map(Dimension::of).collect();
        if given.is_empty() {
            let sorting_key = subject.table().map_or("", |it| &it.sorting_key);
            let columns = taken.free_columns(subject).into_iter().map(|column| {
                let rank = if LEADING_NAMES.contains(&&*column.name) {
                    Rank::Leading
                } else if find_word(sorting_key, &column.name).is_some() {
                    Rank::SortingKey
                } else if column.kind().is_enum() || column.kind().has("LowCardinality") {
                    Rank::Coded
                } else {
                    Rank::Column
                };
                Dimension { rank, ..Dimension::of(Field::column(column)) }
            });
            list.extend(columns);
            list.sort_by_key(|it| it.rank);
            list.truncate(MAX_CANDIDATES);
        }
        Ok(Self { list, are_given: !given.is_empty(), taken })
    }

    /// Whether the dimension of this name is a joined column, or a key of one.
    pub(super) fn is_joined(&self, name: &str) -> bool {
        self.list.iter().any(|it| it.is_joined && name.starts_with(&it.name))
    }

    /// Those to split by, in the order of their ranks, from each period's counts and rows.
    pub(super) fn choose(&self, periods: [&ValueCounts; 2], rows: [u64; 2]) -> Vec<Dimension> {
        let mut chosen = Vec::new();
        for (at, candidate) in self.list.iter().enumerate() {
            let counts = periods.map(|it| it.get(at).map_or(&[][..], Vec::as_slice));
            let mut keys: Vec<_> =
                counts.iter().copied().flatten().filter_map(|it| it.key.as_str()).collect();
            keys.sort_unstable();
            keys.dedup();
            for key in keys {
                let seen = counts.map(|it| it.iter().find(|it| it.key == key));
                let present = seen.map(|it| it.map_or(0, |it| it.rows));
                let dimensions = self.of_key(candidate, key, seen, rows).into_iter();
                chosen.extend(dimensions.map(|it| (present[0] + present[1], it)));
            }
        }
        chosen.sort_by_key(|(present, it)| (it.rank, Reverse(*present), it.values));
        chosen.into_iter().map(|(_, dimension)| dimension).collect()
    }

    /// What a column, or one key of a Map, gives to split by.
    fn of_key(
        &self,
        candidate: &Dimension,
        key: &str,
        seen: [Option<&ValueCount>; 2],
        rows: [u64; 2],
    ) -> Vec<Dimension> {
        let most = seen.iter().flatten().map(|it| it.values).max().unwrap_or(0);
        // One value in each period makes two if it was replaced.
        let hashes = seen.map(|it| it.map(|it| it.hashes / it.rows.max(1)));
        let values = if hashes[0] == hashes[1] { most } else { most.max(2) };
        let is_worth = |it: &Dimension| it.is_worth_trying(it.values, rows[0] + rows[1]);
        if !candidate.is_map() {
            let column = Some(Dimension { values, ..candidate.clone() });
            return column.filter(|it| self.are_given || is_worth(it)).into_iter().collect();
        }
        if self.taken.has_key(&candidate.name, key) {
            return Vec::new();
        }
        let shares = [0, 1].map(|at| seen[at].map_or(0, |it| it.rows) as f64 / rows[at] as f64);
        let has_shifted = shares[0].max(shares[1]) > 2.0 * shares[0].min(shares[1]);
        let rank = if has_shifted { Rank::ShiftedKey } else { Rank::Key };
        let mut dimensions = vec![Dimension { values, rank, ..candidate.key(key) }];
        // With one value and the blank, the key already says which rows have it.
        if values > 2 && shares[0].min(shares[1]) < 1.0 && !candidate.is_joined {
            let rank = if has_shifted { rank } else { Rank::Presence };
            dimensions.push(Dimension { rank, ..candidate.presence(key) });
        }
        dimensions.retain(is_worth);
        dimensions
    }
}
