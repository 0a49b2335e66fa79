//! `describe_table`: what a model needs to know before it queries a table.

mod fit;
mod profile;

use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Output, Spec,
    arguments::{Arguments, DATABASE, Shape, TABLE, optional},
    table_argument::{Subject, sight_for},
};
use crate::{
    access::{Sight, redact},
    actors::Call,
    db::{
        catalogue::{Column, Table},
        engines,
    },
    error::Result,
    sql::{
        Caps,
        params::{Params, placeholders},
        quote,
        tokens::Tokens,
    },
    text::clip,
};

pub(super) const SPEC: Spec = Spec {
    name: "describe_table",
    title: "Describe a table",
    description: "Show a table's columns, types, comments, keys, size, three sample rows, and engine caveats that affect results.",
    parameters: &[
        TABLE,
        DATABASE,
        optional(
            "profile",
            Shape::Flag,
            "Add each column's null share, distinct count, range and common values.",
        ),
    ],
    read_only: true,
    run: |call, arguments| Box::pin(run(call, arguments)),
};

const SAMPLE_ROWS: usize = 3;
const SAMPLE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub(super) struct Description {
    database: String,
    table: String,
    engine: String,
    comment: String,
    sorting_key: String,
    partition_key: String,
    total_rows: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<ViewParameter>,
    columns: Vec<Described>,
    /// Each row has its values in the order of `columns`.
    sample: Vec<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

#[derive(Serialize, PartialEq)]
struct ViewParameter {
    name: String,
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Serialize)]
struct Described {
    #[serde(flatten)]
    column: Column,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<profile::Profile>,
}

async fn run(call: Call, arguments: Arguments) -> Result<Output> {
    let (name, database) = (arguments.required("table"), arguments.text("database"));
    let sight = call.sight(Duration::ZERO).await?;
    let subject = Subject::named(&call, &sight, name, database, Duration::ZERO).await?;
    let mut description = Description::of(&call, &sight, &subject).await?;
    if let Some(reason) = description.why_unreadable(&sight, subject.table) {
        description.notes.push(format!("No sample or profile was taken: {reason}."));
    } else {
        description.add_sample(&call.hurried(SAMPLE_PATIENCE), &subject).await;
        if arguments.flag("profile") {
            profile::add(&call.hurried(Duration::MAX), &subject, &mut description).await;
        }
    }
    Ok(Output::json(&description.fitted(call.max_bytes())))
}

/// The description without any data, for the table's resource.
pub(super) async fn schema(call: &Call, database: &str, name: &str) -> Result<Description> {
    let sight = sight_for(call, name, Some(database)).await?;
    let subject = Subject::named(call, &sight, name, Some(database), Duration::ZERO).await?;
    Ok(Description::of(call, &sight, &subject).await?.fitted(call.max_bytes()))
}

impl Description {
    async fn of(call: &Call, sight: &Sight, subject: &Subject<'_>) -> Result<Self> {
        let table = subject.table;
        let storage = if sight.is_transparent(table) { sight.tables.storage(table) } else { table };
        let shown = |text: &str| clip(&redact(text, &subject.hidden), 1000).into_owned();
        let mut description = Self {
            database: table.database.clone(),
            table: table.name.clone(),
            engine: table.engine.clone(),
            comment: shown(&table.comment),
            sorting_key: shown(&storage.sorting_key),
            partition_key: shown(&storage.partition_key),
            total_rows: table.total_rows(call).await?,
            parameters: view_parameters(table),
            columns: subject
                .columns
                .iter()
                .cloned()
                .map(|column| Described { column, profile: None })
                .collect(),
            sample: Vec::new(),
            notes: Vec::new(),
        };
        description.add_caveats(sight, table);
        Ok(description)
    }

    fn add_caveats(&mut self, sight: &Sight, table: &Table) {
        self.notes.extend(
            sight.tables.merging(table).map(|merging| format!("This table {}", merging.caveat())),
        );
        if !self.parameters.is_empty() {
            let arguments: Vec<_> =
                self.parameters.iter().map(|p| format!("{} = <{}>", p.name, p.type_name)).collect();
            self.notes.push(format!(
                "This is a parameterised view. Read it as {}({}).",
                sight.short_name(table),
                arguments.join(", ")
            ));
        }
        let caveat = match table.engine.as_str() {
            "Distributed" => Some(
                "This table reads from every shard. Use GLOBAL IN or GLOBAL JOIN with other Distributed tables.",
            ),
            "View" => Some("A view runs its query on every read."),
            "Null" => Some("This table discards what is written to it, so it is always empty."),
            _ => None,
        };
        self.notes.extend(caveat.map(String::from));
        if self.columns.iter().any(|it| it.column.type_name.starts_with("AggregateFunction")) {
            self.notes.push("Read AggregateFunction columns with -Merge functions: uniqMerge(column) for a uniq state.".into());
        }
    }

    fn why_unreadable(&self, sight: &Sight, table: &Table) -> Option<&'static str> {
        fn reads_stream(sight: &Sight, table: &Table, depth: usize) -> bool {
            let mut sources = sight
                .tables
                .sources(table)
                .into_iter()
                .flatten()
                .filter(|_| depth > 0 && table.engine != "MaterializedView");
            engines::is_stream(&table.engine)
                || sources.any(|source| reads_stream(sight, source, depth - 1))
        }
        match table.engine.as_str() {
            _ if reads_stream(sight, table, crate::db::catalogue::MAX_PROXY_DEPTH) => {
                Some("reading this table consumes its messages")
            }
            "Set" => Some("a Set table can only stand on the right of IN"),
            _ if !self.parameters.is_empty() => Some("the view needs its parameters"),
            _ => self.columns.is_empty().then_some("there are no columns to show"),
        }
    }

    async fn add_sample(&mut self, call: &Call, subject: &Subject<'_>) {
        let names: Vec<_> =
            subject.columns.iter().map(|column| quote::name(&column.name)).collect();
        let caps = Caps { rows: SAMPLE_ROWS.min(call.caller.max_rows()), bytes: 1 << 20 };
        let sql = format!(
            "SELECT {} FROM {} LIMIT {}",
            names.join(", "),
            quote::table(&self.database, &self.table),
            caps.rows
        );
        match call.query(&sql, &Params::new(), caps).await.and_then(|rows| rows.rows().collect()) {
            Ok(rows) => self.sample = rows,
            Err(error) => {
                self.notes.push(format!("No sample could be taken: {}", clip(&error.message, 200)))
            }
        }
    }
}

fn view_parameters(table: &Table) -> Vec<ViewParameter> {
    let tokens = Tokens::new(&table.definition).ok().filter(|_| table.engine == "View");
    let mut parameters = Vec::new();
    for placeholder in tokens.iter().flat_map(placeholders) {
        let parameter = ViewParameter {
            name: placeholder.name.into(),
            type_name: placeholder.type_name.into(),
        };
        parameters.extend(Some(parameter).filter(|new| !parameters.contains(new)));
    }
    parameters
}
