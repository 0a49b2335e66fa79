//! What a model needs to know of a table that is laid out as OpenTelemetry's exporter does it.

use super::description::Description;
use crate::{
    call::Call,
    catalogue::TTL,
    note::Note,
    policy::{TableSchema, VisibleTable, discovery},
    sql::types::Class,
    store::Age,
};

/// The most tables whose columns are looked at, in search of the other signal.
const MOST_TRIED: usize = 4;
/// Each column of the query, with its source in the spans and in the logs.
const COLUMNS: [(&str, [Option<&str>; 2]); 6] = [
    ("service", [Some("ServiceName"), Some("ServiceName")]),
    ("text", [Some("SpanName"), Some("Body")]),
    ("status", [Some("StatusCode"), Some("SeverityText")]),
    ("nanoseconds", [Some("Duration"), None]),
    ("span", [Some("SpanId"), Some("SpanId")]),
    ("parent", [Some("ParentSpanId"), None]),
];
const IS_WANTED: &str = "TraceId = {trace_id:String}";

#[derive(Clone, Copy, PartialEq)]
enum Signal {
    Span,
    Log,
}

impl Signal {
    fn of(schema: &TableSchema) -> Option<Self> {
        let is_timed = schema.column("Timestamp").is_ok_and(|it| it.class().is_time());
        let is_traced = is_timed && has(schema, "TraceId");
        let signal = [(Self::Span, "SpanName"), (Self::Log, "Body")];
        signal.into_iter().find(|(_, column)| is_traced && has(schema, column)).map(|it| it.0)
    }

    /// What the name of its table is likely to hold.
    fn words(self) -> &'static [&'static str] {
        match self {
            Self::Span => &["trace", "span"],
            Self::Log => &["log"],
        }
    }
}

/// Whether `Duration` is as the exporter makes it. One with a comment may say otherwise.
fn has_nanoseconds(schema: &TableSchema) -> bool {
    schema.column("Duration").is_ok_and(|it| {
        matches!(it.class(), Class::Integer { bits: 64, .. })
            && (it.comment.is_empty() || it.comment.contains("nano"))
    })
}

impl Description {
    pub(super) async fn add_telemetry(&mut self, call: &Call, schema: &TableSchema) {
        if Signal::of(schema) == Some(Signal::Span) && has_nanoseconds(schema) {
            self.notes.push("`Duration` is in nanoseconds. Divide it by 1e6 for milliseconds.");
        }
        let Some(signal) = Signal::of(schema).filter(|_| call.caller().has_raw_sql()) else {
            return;
        };
        let database = Some(schema.table.database());
        // Without the list, the query still follows a trace within this table.
        let tables = discovery::tables(&call.catalogue(), database).await.unwrap_or_default();
        let other = partner(call, schema, signal, &tables).await;
        let [spans, logs] = match signal {
            Signal::Span => [Some(schema), other.as_ref()],
            Signal::Log => [other.as_ref(), Some(schema)],
        };
        let times = match spans {
            Some(spans) => times_of_traces(call, spans, &tables).await,
            None => None,
        };
        self.trace_query = Some(query([spans, logs], times));
        self.notes.push(Note::pointer(
            &["run_query"],
            "To follow a trace, give `trace_query` to run_query with the parameter `trace_id`.",
        ));
    }
}

fn has(schema: &TableSchema, column: &str) -> bool {
    schema.columns.iter().any(|it| it.name == column)
}

async fn schema_of(call: &Call, table: &VisibleTable) -> Option<TableSchema> {
    discovery::schema(&call.catalogue(), table, Age::AtMost(TTL)).await.ok()
}

/// The table of the other signal whose name is most like this one's.
async fn partner(
    call: &Call,
    schema: &TableSchema,
    signal: Signal,
    tables: &[VisibleTable],
) -> Option<TableSchema> {
    let wanted = if signal == Signal::Span { Signal::Log } else { Signal::Span };
    let is_likely = |table: &&VisibleTable| {
        let name = table.name().to_lowercase();
        table.engine() != "MaterializedView" && wanted.words().iter().any(|it| name.contains(it))
    };
    let mut likely: Vec<_> = tables.iter().filter(is_likely).collect();
    likely.sort_by_cached_key(|table| strsim::levenshtein(table.name(), schema.table.name()));
    for table in likely.into_iter().take(MOST_TRIED) {
        let other = schema_of(call, table).await;
        if other.as_ref().and_then(Signal::of) == Some(wanted) {
            return other;
        }
    }
    None
}

/// The exporter's table of when each trace's first and last span began.
async fn times_of_traces<'a>(
    call: &Call,
    spans: &TableSchema,
    tables: &'a [VisibleTable],
) -> Option<&'a VisibleTable> {
    let name = format!("{}_trace_id_ts", spans.table.name());
    let table = tables.iter().find(|table| table.name() == name)?;
    let schema = schema_of(call, table).await?;
    ["TraceId", "Start", "End"].iter().all(|column| has(&schema, column)).then_some(table)
}

/// `tables` are those of the spans and of the logs.
fn query(tables: [Option<&TableSchema>; 2], times: Option<&VisibleTable>) -> String {
    let source = |sources: &[Option<&'static str>; 2], at: usize| {
        sources[at].filter(|column| {
            tables[at].is_some_and(|table| {
                if *column == "Duration" { has_nanoseconds(table) } else { has(table, column) }
            })
        })
    };
    let bound = times.map_or("", |_| " AND Timestamp BETWEEN earliest AND latest");
    let select = |(at, kind): (usize, &str)| {
        let table = tables[at]?.table.quoted();
        let known = COLUMNS.iter().filter(|(_, of)| source(of, 0).or(source(of, 1)).is_some());
        let item =
            |(name, of): &(&str, _)| format!(", {} AS {name}", source(of, at).unwrap_or("NULL"));
        let items: String = known.map(item).collect();
        Some(format!(
            "SELECT Timestamp, '{kind}' AS kind{items} FROM {table} WHERE {IS_WANTED}{bound}"
        ))
    };
    let selects: Vec<_> = ["span", "log"].into_iter().enumerate().filter_map(select).collect();
    // Clocks differ, a line may be logged long after its span began, and a trace may have no spans.
    let with = times.map(VisibleTable::quoted).map(|times| format!(
        "WITH (SELECT toDateTime64(min(Start), 0) - INTERVAL 1 MINUTE FROM {times} WHERE {IS_WANTED}) AS earliest, \
         (SELECT ifNull(maxOrNull(`End`), now()) + INTERVAL 1 HOUR FROM {times} WHERE {IS_WANTED}) AS latest "
    ));
    format!(
        "{}SELECT * FROM ({}) ORDER BY Timestamp",
        with.unwrap_or_default(),
        selects.join(" UNION ALL ")
    )
}
