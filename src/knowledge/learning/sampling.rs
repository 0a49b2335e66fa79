//! What a sample shows of a table: which columns could be keys, and the values of those with few.

use std::sync::Arc;

use serde_json::Value;

use super::{Depth, readable::Readable};
use crate::{
    call::allowance::MAX_SCANNED,
    call::{Call, MAX_OWN_ROWS},
    catalogue::Column,
    clickhouse::code,
    error::{Error, Kind, Result},
    knowledge::{
        TableName,
        spread::SampledRows,
        values::{ColumnValues, Values},
    },
    policy::discovery,
    sql::{
        quote,
        types::{Class, Type},
    },
    store::HeapBytes,
    telemetry::audit::QueryRecord,
};

const FIRST_ROWS: u64 = 100_000;
/// A wide table gets fewer rows, so that the work stays about the same.
const MAX_CELLS: u64 = 2_000_000;
/// The same for the second look, at columns with few values.
const MAX_CELLS_OF_FEW: u64 = 16_000_000;
const MAX_COLUMNS: usize = 200;
const COLUMNS_AT_ONCE: usize = 20;
/// Every text of a table with no more rows is kept, and as many of any LowCardinality column.
const SMALL_ROWS: u64 = 10_000;
/// Of any other column, the texts are kept if there are no more than this.
const FEW_TEXTS: u64 = 1000;
/// An integer column with more values is a quantity or a key, and nobody would list them.
const FEW_INTEGERS: u64 = 25;
/// A longer text is prose.
const MAX_TEXT_BYTES: usize = 100;
const REPLY_BYTES: usize = 32 << 20;
/// What the audit log's record of a query takes.
const RECORD_BYTES: usize = 8 << 10;

pub(in crate::knowledge) struct Facts {
    pub(in crate::knowledge) depth: Depth,
    /// How many rows the keys were measured on.
    pub(in crate::knowledge) rows: u64,
    /// Whether those were all.
    pub(in crate::knowledge) is_whole: bool,
    pub(in crate::knowledge) keys: Vec<KeyFacts>,
    pub(in crate::knowledge) values: Values,
    /// For the audit line of each call that is shown any of this.
    pub(in crate::knowledge) origin: Vec<Arc<QueryRecord>>,
}

/// Of a column of texts, integers or UUIDs. NULL and the empty text count as no value.
pub(in crate::knowledge) struct KeyFacts {
    pub(in crate::knowledge) column: String,
    pub(in crate::knowledge) is_integer: bool,
    pub(in crate::knowledge) present: u64,
    pub(in crate::knowledge) distinct: u64,
    /// Of an integer its value, and of anything else its length.
    pub(in crate::knowledge) range: [f64; 2],
}

impl Facts {
    pub(in crate::knowledge) fn is_small(&self) -> bool {
        self.is_whole && self.rows <= SMALL_ROWS
    }

    pub(in crate::knowledge) fn key(&self, column: &str) -> Option<&KeyFacts> {
        self.keys.iter().find(|it| it.column == column)
    }
}

impl HeapBytes for Facts {
    fn heap_bytes(&self) -> usize {
        let keys: usize = self.keys.iter().map(|it| size_of::<KeyFacts>() + it.column.len()).sum();
        keys + self.values.heap_bytes() + self.origin.len() * RECORD_BYTES
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    Integer,
    /// A UUID, which nobody searches for.
    Identifier,
    /// An array's items, a Map's keys or a JSON column's paths.
    List,
}

/// A column, and what is asked of it.
struct Probe<'a> {
    column: &'a Column,
    form: Form,
    /// Its value as the form has it, from a row of the table.
    sql: String,
}

impl<'a> Probe<'a> {
    fn of(column: &'a Column) -> Option<Self> {
        let name = Readable::column(&column.name);
        let is_text = |it: &Type| *it.class() == Class::String || it.is_enum();
        let (form, sql) = match column.class() {
            // An ALIAS may cost any amount to work out.
            _ if column.is_alias() || column.is_ephemeral() => return None,
            Class::String => (Form::Text, name),
            Class::Integer { .. } => (Form::Integer, name),
            Class::Array(item) if is_text(item) => (Form::List, name),
            Class::Map(key, _) if is_text(key) => (Form::List, format!("mapKeys({name})")),
            Class::Json(_) if !column.kind().is_nullable() => {
                (Form::List, format!("JSONAllPaths({name})"))
            }
            _ if column.kind().unwrapped().name() == "UUID" => (Form::Identifier, name),
            _ => return None,
        };
        Some(Self { column, form, sql })
    }

    /// The most values that are kept in a table that is not small.
    fn few(&self) -> u64 {
        match self.form {
            Form::Identifier => 0,
            Form::Integer => FEW_INTEGERS,
            Form::Text if self.column.kind().has("LowCardinality") => SMALL_ROWS,
            Form::Text | Form::List => FEW_TEXTS,
        }
    }

    /// SQL for the figures of a [`KeyFacts`], where the value is called `v`.
    fn figures(&self, v: &str) -> String {
        let text = format!("ifNull(toString({v}), '')");
        let (is_set, size) = match self.form {
            Form::List => return "[0., 0., 0., 0.]".into(),
            Form::Integer => (format!("isNotNull({v})"), format!("toFloat64(assumeNotNull({v}))")),
            Form::Text | Form::Identifier => {
                (format!("{text} != ''"), format!("toFloat64(length({text}))"))
            }
        };
        let is_set = format!("is_current AND {is_set}");
        format!(
            "[toFloat64(countIf({is_set})), toFloat64(uniqExactIf(assumeNotNull({v}), {is_set})), minIf({size}, {is_set}), maxIf({size}, {is_set})]"
        )
    }

    /// SQL for its texts, of which one too many shows that there are more. A long one is cut, which
    /// shows too.
    fn texts(&self, v: &str, most: u64) -> String {
        let cut = |it: &str| {
            format!("substring(toString(assumeNotNull({it})), 1, {})", MAX_TEXT_BYTES + 1)
        };
        let most = most + 1;
        match self.form {
            Form::Identifier => "emptyArrayString()".into(),
            Form::List => format!(
                "groupUniqArrayArrayIf({most})(arrayMap(each -> {}, arrayFilter(each -> isNotNull(each), {v})), is_current)",
                cut("each")
            ),
            Form::Integer => format!(
                "arrayMap(each -> toString(each), groupUniqArrayIf({most})(assumeNotNull({v}), is_current AND isNotNull({v})))"
            ),
            Form::Text => {
                format!("groupUniqArrayIf({most})({}, is_current AND isNotNull({v}))", cut(v))
            }
        }
    }

    /// `None` if there were more than `most`.
    fn values(&self, texts: Vec<Value>, most: u64, is_whole: bool) -> Option<ColumnValues> {
        let count = texts.len();
        // A text that is not UTF-8 arrives as an object.
        let kept = texts.into_iter().filter_map(|text| match text {
            Value::String(text) if text.len() <= MAX_TEXT_BYTES => Some(text),
            _ => None,
        });
        let kept: Vec<_> = kept.collect();
        let is_complete = is_whole && kept.len() == count;
        (count as u64 <= most && !kept.is_empty())
            .then(|| ColumnValues::new(&self.column.name, kept, is_complete))
    }
}

/// The rows that were read, those of them that count, and each column's figures and texts.
type Reply = (u64, u64, Vec<[f64; 4]>, Vec<Vec<Value>>);

/// `None` if the table may not be read unasked.
pub(super) async fn facts(call: &Call, name: &TableName, depth: Depth) -> Result<Option<Facts>> {
    let Some(rows) = Readable::of(call, name).await? else { return Ok(None) };
    let call = &rows.limited(call);
    let probes = Vec::from_iter(rows.schema.columns.iter().filter_map(Probe::of).take(MAX_COLUMNS));
    let limit = FIRST_ROWS.min(MAX_CELLS / probes.len().max(1) as u64);
    let (mut count, mut is_whole) = (0, true);
    let (mut keys, mut found) = (Vec::new(), Vec::new());
    let mut pending: Vec<_> = probes.chunks(COLUMNS_AT_ONCE).rev().collect();
    while let Some(some) = pending.pop() {
        let (read, current, figures, texts) = match first_look(call, &rows, some, limit).await {
            Ok(reply) => reply,
            // Long values take more.
            Err(Error { code: Some(code::MEMORY_LIMIT_EXCEEDED), .. }) => {
                pending.extend(some.chunks(some.len().div_ceil(3)).filter(|_| some.len() > 1));
                continue;
            }
            Err(error) => return Err(error),
        };
        (count, is_whole) = (current, read <= limit);
        for ((probe, [present, distinct, least, most]), texts) in
            some.iter().zip(figures).zip(texts)
        {
            let is_small = probe.form == Form::Text && read <= SMALL_ROWS;
            let few = if is_small { SMALL_ROWS } else { probe.few() };
            found.extend(probe.values(texts, few, is_whole).map(|values| (probe, values)));
            keys.extend((probe.form != Form::List).then(|| KeyFacts {
                column: probe.column.name.clone(),
                is_integer: probe.form == Form::Integer,
                present: present as u64,
                distinct: distinct as u64,
                range: [least, most],
            }));
        }
    }
    if !is_whole && depth == Depth::Values && !found.is_empty() {
        // The first look still stands if a scope's budget, say, refuses the second.
        match Box::pin(second_look(call, &rows, &mut found)).await {
            Err(error) if error.may_pass() && error.kind != Kind::Timeout => {
                return Err(error);
            }
            _ => {}
        }
    }
    let values = Vec::from_iter(found.into_iter().map(|(_, values)| values));
    let values = tokio::task::spawn_blocking(|| Values::new(values));
    Ok(Some(Facts {
        depth: if is_whole { Depth::Values } else { depth },
        rows: count,
        is_whole,
        keys,
        values: values.await.map_err(|_| Error::internal())?,
        origin: call.audited_queries(),
    }))
}

fn items(probes: &[&Probe]) -> String {
    let items = probes.iter().enumerate().map(|(at, it)| format!("{} AS sampled_{at}", it.sql));
    Vec::from_iter(items).join(", ")
}

/// An array with SQL for each of `probes`, which is given the name of its value.
fn each(probes: &[&Probe], sql: impl Fn(&Probe, &str) -> String) -> String {
    let all = probes.iter().enumerate().map(|(at, it)| sql(it, &format!("sampled_{at}")));
    format!("[{}]", Vec::from_iter(all).join(", "))
}

async fn first_look(
    call: &Call,
    rows: &Readable,
    probes: &[Probe<'_>],
    limit: u64,
) -> Result<Reply> {
    let probes = Vec::from_iter(probes);
    // Texts that will not be kept are not sent.
    let texts = |probe: &Probe, v: &str| match probe.form {
        Form::Text => {
            let all = probe.texts(v, SMALL_ROWS);
            let is_kept = format!("count() <= {SMALL_ROWS} OR length({all}) <= {}", probe.few());
            format!("if({is_kept}, {all}, emptyArrayString())")
        }
        _ => probe.texts(v, probe.few()),
    };
    let sql = format!(
        "SELECT count(), countIf(is_current), {}, {} FROM ({})",
        each(&probes, |probe, v| probe.figures(v)),
        each(&probes, texts),
        rows.first(&items(&probes), None, limit + 1)
    );
    call.one_row(sql, REPLY_BYTES).await
}

/// Looks at more rows for the columns that have few values, since a sorted table's first rows hold
/// only the first of those.
async fn second_look(
    call: &Call,
    rows: &Readable,
    found: &mut Vec<(&Probe<'_>, ColumnValues)>,
) -> Result<()> {
    let probes = Vec::from_iter(found.iter().map(|it| it.0).take(COLUMNS_AT_ONCE));
    let limit = MAX_SCANNED.min(MAX_CELLS_OF_FEW / probes.len() as u64);
    let spread = spread(call, rows, &probes, limit).await;
    let read = async |call: &Call, source: &str| {
        let texts = each(&probes, |probe, v| probe.texts(v, probe.few()));
        let sql = format!("SELECT count(), {texts} FROM ({source})");
        call.one_row::<(u64, Vec<Vec<Value>>)>(sql, REPLY_BYTES).await
    };
    // A scope or a grant may close the virtual columns that a spread sample needs.
    let (is_whole, texts) = match spread {
        Some(sql) if let Ok((1.., texts)) = read(&call.bounded(MAX_OWN_ROWS), &sql).await => {
            (false, texts)
        }
        _ => {
            let (count, texts) = read(call, &rows.first(&items(&probes), None, limit + 1)).await?;
            (count <= limit, texts)
        }
    };
    let rest = found.split_off(probes.len());
    for ((probe, first), mut texts) in std::mem::take(found).into_iter().zip(texts) {
        texts.extend(first.texts.iter().filter(|_| !is_whole).map(|it| Value::from(&**it)));
        texts.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
        texts.dedup();
        found.extend(probe.values(texts, probe.few(), is_whole).map(|values| (probe, values)));
    }
    found.extend(rest);
    Ok(())
}

/// Short runs of rows from all over a table that has more than `limit`.
async fn spread(call: &Call, rows: &Readable, probes: &[&Probe<'_>], limit: u64) -> Option<String> {
    let table = &rows.schema.table;
    let has_parts = table.engine() != "View" && table.storage().engine().ends_with("MergeTree");
    let total = discovery::stored_rows(&call.catalogue(), table).await?;
    if !has_parts || total <= limit || !rows.is_as_stored {
        return None;
    }
    let sampled = SampledRows {
        table: table.quoted(),
        columns: Vec::from_iter(probes.iter().map(|it| quote::name(&it.column.name))).join(", "),
        is_start: false,
        total_rows: Some(total),
        parts: None,
        has_parts,
        is_distributed: table.engine() == "Distributed",
        limit: FIRST_ROWS,
    };
    let runs = sampled.runs_of_rows(call, table).await?.sql;
    Some(format!("SELECT {}, 1 AS is_current FROM ({runs}) AS src", items(probes)))
}
