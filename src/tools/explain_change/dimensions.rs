//! What the rows can be split by, and which of those are worth it.

use serde_json::Value;

use crate::{
    advice::CurrentRows,
    call::Call,
    catalogue::Column,
    error::Result,
    sql::{params::binding::MAX_SAFE_INTEGER, quote::literal, types::Class},
    text::{QUOTED_CHARS, clip, find_word},
    tools::measure::{Field, Reads, Subject, invalid},
};

pub(super) const MAX_DIMENSIONS: usize = 24;
/// How many columns of a very wide table are surveyed.
const MAX_CANDIDATES: usize = 200;
/// More values than this make a column an identifier or free text.
pub(super) const MAX_VALUES: u64 = 2000;
/// More values than this make an integer a quantity, unless it is named as an id.
const MAX_CODES: u64 = 60;
/// With fewer rows to a value, no segment could stand out from noise.
const MIN_ROWS_PER_VALUE: u64 = 4;
/// Values that are alike in this many bytes count as one.
const MAX_VALUE_BYTES: usize = 200;

#[derive(Clone)]
pub(super) struct Dimension {
    pub(super) name: String,
    pub(super) sql: String,
    pub(super) kind: Class,
    /// About how many values it has in a period. It is 0 until the dimension has been chosen.
    pub(super) values: u64,
    is_joined: bool,
}

impl Dimension {
    fn of(field: Field) -> Self {
        let is_joined = field.reads != Reads::Own;
        Self { kind: field.class().clone(), name: field.name, sql: field.sql, values: 0, is_joined }
    }

    fn is_map(&self) -> bool {
        matches!(&self.kind, Class::Map(key, value) if *key.class() == Class::String && is_label(value.class()))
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
            is_joined: self.is_joined,
        }
    }

    /// A value that [`as_text`] gave, in the form that a filter takes.
    pub(super) fn value(&self, text: Option<&str>) -> Value {
        match (text, &self.kind) {
            (None, _) => Value::Null,
            (Some(text), Class::Bool) => (text == "true").into(),
            (Some(text), Class::Integer { .. }) => {
                let exact =
                    text.parse::<i64>().ok().filter(|it| it.unsigned_abs() <= MAX_SAFE_INTEGER);
                exact.map_or_else(|| text.into(), Value::from)
            }
            (Some(text), _) => text.into(),
        }
    }

    fn is_worth_trying(&self, values: u64, rows: u64) -> bool {
        let is_quantity = matches!(self.kind, Class::Integer { .. })
            && values > MAX_CODES
            && !self.name.to_ascii_lowercase().ends_with("id");
        (2..=MAX_VALUES).contains(&values) && values * MIN_ROWS_PER_VALUE <= rows && !is_quantity
    }
}

/// Any value as text that JSON can carry and that can be sent back as a parameter.
pub(super) fn as_text(sql: &str) -> String {
    format!(
        "CAST(toValidUTF8(substring(toString({sql}), 1, {MAX_VALUE_BYTES})), 'Nullable(String)')"
    )
}

fn is_label(kind: &Class) -> bool {
    matches!(kind, Class::String | Class::Bool | Class::Integer { .. })
}

/// What the survey counts the values of. A Map stands for its keys.
pub(super) struct Candidates {
    pub(super) list: Vec<Dimension>,
    pub(super) are_given: bool,
    /// The texts of the metric and the time, as splitting by either explains nothing.
    taken: Vec<String>,
}

/// For each candidate: its keys, or one empty key, each with its number of values.
pub(super) type ValueCounts = Vec<Vec<(Value, u64)>>;

impl Candidates {
    pub(super) async fn new(
        call: &Call,
        subject: Subject<'_>,
        given: &[String],
        taken: Vec<String>,
    ) -> Result<Self> {
        if given.len() > MAX_DIMENSIONS {
            return Err(invalid(
                format!("There are more than {MAX_DIMENSIONS} dimensions."),
                "Give fewer, or leave `dimensions` out to have them chosen.",
            ));
        }
        let mut list: Vec<Dimension> = Vec::new();
        for text in given {
            let field = Field::new(call, subject, text).await?;
            let repeats_rows = field.repeats_rows;
            let dimension = Dimension::of(field);
            if repeats_rows || !(dimension.kind.is_scalar() || dimension.is_map()) {
                return Err(invalid(
                    format!(
                        "`{}` does not have one plain value in each row.",
                        clip(text, QUOTED_CHARS)
                    ),
                    "Use an expression that does, such as has(tags, 'x') or tags[1].",
                ));
            }
            if !list.iter().any(|it| it.sql == dimension.sql) {
                list.push(dimension);
            }
        }
        if given.is_empty() {
            let unfit = subject.table().map(CurrentRows::unfit_to_group_by).unwrap_or_default();
            let usable = |column: &&Column| {
                !column.is_ephemeral() && !column.is_alias() && !unfit.contains(&column.name)
            };
            let columns = subject.columns().iter().filter(usable).filter_map(|column| {
                let dimension = Dimension::of(Field::column(column));
                let is_coded = column.kind().is_enum() || column.kind().is_address();
                let is_free = !taken.iter().any(|text| find_word(text, &column.name).is_some());
                (dimension.is_map() || is_free && (is_label(&dimension.kind) || is_coded))
                    .then_some(dimension)
            });
            list.extend(columns.take(MAX_CANDIDATES));
        }
        Ok(Self { list, are_given: !given.is_empty(), taken })
    }

    /// Whether the dimension of this name is a joined column, or a key of one.
    pub(super) fn is_joined(&self, name: &str) -> bool {
        self.list.iter().any(|it| it.is_joined && name.starts_with(&it.name))
    }

    /// Those to split by, with the fewest values first, from each period's counts.
    pub(super) fn choose(&self, periods: [&ValueCounts; 2], rows: u64) -> Vec<Dimension> {
        let mut chosen: Vec<(u64, Dimension)> = Vec::new();
        for (candidate, keys) in periods.into_iter().flat_map(|it| self.list.iter().zip(it)) {
            // A key that is not UTF-8 arrives as an object.
            for (key, values) in keys.iter().filter_map(|it| Some((it.0.as_str()?, it.1))) {
                let dimension =
                    if candidate.is_map() { candidate.key(key) } else { candidate.clone() };
                let is_taken = |text: &String| {
                    find_word(text, &candidate.name).is_some() && text.contains(&literal(key))
                };
                match chosen.iter_mut().find(|it| it.1.name == dimension.name) {
                    Some(known) => known.0 = known.0.max(values),
                    None if candidate.is_map() && self.taken.iter().any(is_taken) => {}
                    None => chosen.push((values, dimension)),
                }
            }
        }
        chosen.retain(|(values, dimension)| {
            self.are_given && self.list.iter().any(|it| it.name == dimension.name)
                || dimension.is_worth_trying(*values, rows)
        });
        chosen.sort_by_key(|(values, _)| *values);
        chosen.into_iter().map(|(values, dimension)| Dimension { values, ..dimension }).collect()
    }
}
