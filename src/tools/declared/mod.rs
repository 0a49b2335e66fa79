//! What ClickHouse makes of the team's declarations, for `check`. It asks as the tools would.

mod joins;

use super::{
    ToolFinding,
    measure::{ALIAS, Metric, Subject, choose_clock},
};
use crate::{
    advice,
    call::Call,
    clickhouse::code,
    config::{Declarations, Place, TableEntry},
    error::{Error, Kind, Result},
    policy::{TableSchema, discovery},
    sql::{
        Caps, DeclaredSql, Request,
        types::{Class, Type},
    },
    store::Age,
    text::list_some,
};

const SMALL_ANSWER: Caps = Caps { rows: 1, bytes: 64 << 10 };

/// Nothing, if all is well. `logins` gives a new call on the connection for each login that is used
/// there, with no rules on tables. The error is one that would come again for each table.
pub(crate) async fn verify(
    declared: &Declarations,
    logins: impl Fn() -> Result<Vec<Call>>,
) -> Result<Vec<ToolFinding>> {
    let mut findings = Findings::default();
    for (database, name, entry) in declared.tables() {
        match first_to_see(logins()?, database, name).await {
            Ok((call, schema)) => verify_table(&call, &schema, entry, &mut findings).await,
            Err(error) if !is_missing(&error) => return Err(error),
            Err(error) => {
                let places = entry.place.iter().chain(entry.metrics.iter().map(|it| &it.place));
                places.clone().for_each(|place| findings.fault(place, &error));
                if places.count() == 0 {
                    findings.missing_tables.push(format!("{database}.{name}"));
                }
            }
        }
    }
    Ok(findings.into_list())
}

fn is_missing(error: &Error) -> bool {
    matches!(error.kind, Kind::NotFound | Kind::Forbidden)
}

/// A login with no grant on a table is not shown that it exists.
async fn first_to_see(calls: Vec<Call>, database: &str, name: &str) -> Result<(Call, TableSchema)> {
    let mut first_error = None;
    for call in calls {
        match schema_of(&call, database, name).await {
            Ok(schema) => return Ok((call, schema)),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(Error::internal))
}

async fn schema_of(call: &Call, database: &str, name: &str) -> Result<TableSchema> {
    let table = call.catalogue().table(database, name, Age::Any).await?;
    discovery::schema(&call.catalogue(), &table, Age::Any).await
}

async fn verify_table(call: &Call, schema: &TableSchema, entry: &TableEntry, found: &mut Findings) {
    let table = schema.table.short_name();
    for (name, column) in &entry.columns {
        match (schema.column(name), &column.place) {
            (Ok(_), _) => {}
            (Err(error), Some(place)) => found.fault(place, &error),
            (Err(_), None) => found.missing_columns.push(format!("{table}.{name}")),
        }
    }
    // To ask such a table anything would consume its messages.
    if schema.table.reads_stream() {
        return;
    }
    if let Some((sql, place)) = &entry.current_rows {
        found.record(place, verify_condition(call, schema, sql).await);
    }
    if let Some((name, place)) = &entry.time_column {
        let clock = async {
            schema.column(name)?;
            choose_clock(call, schema, None, None).await
        };
        found.record(place, clock.await);
    }
    for metric in &entry.metrics {
        let analysed = async {
            let sql = Metric::new(call, Subject::from(schema), &metric.name).await?.sql;
            type_in(call, schema, &sql).await
        };
        found.record(&metric.place, analysed.await);
    }
    for join in &entry.joins {
        joins::verify(call, schema, join, found).await;
    }
}

async fn verify_condition(call: &Call, schema: &TableSchema, sql: &DeclaredSql) -> Result<()> {
    let kind = type_in(call, schema, &sql.bracketed(Some(ALIAS))).await?;
    match kind.class() {
        Class::Bool | Class::Integer { bits: 8, .. } => Ok(()),
        _ => Err(Kind::InvalidArgument
            .because(format!("It gives a {}, not true or false.", kind.shown()))
            .hint("Compare it with a value.")),
    }
}

async fn type_in(call: &Call, schema: &TableSchema, sql: &str) -> Result<Type> {
    let select = format!("SELECT {sql} FROM {} AS {ALIAS} LIMIT 0", schema.table.quoted());
    let request = Request::plain(select)?;
    match call.sampling().query(request.clone(), SMALL_ANSWER).await {
        Ok(rows) => rows.kinds.first().cloned().ok_or_else(Error::internal),
        Err(error) => Err(Box::pin(advice::next_step(call, &request, error)).await),
    }
}

/// A manifest often runs ahead of the database, so what it gets wrong is only a warning.
#[derive(Default)]
struct Findings {
    list: Vec<ToolFinding>,
    /// Those that only the manifest names.
    missing_tables: Vec<String>,
    missing_columns: Vec<String>,
}

impl Findings {
    fn record<T>(&mut self, place: &Place, outcome: Result<T>) {
        if let Err(error) = outcome {
            self.fault(place, &error);
        }
    }

    fn fault(&mut self, place: &Place, error: &Error) {
        let text = error.message_and_hint();
        // A tenant's row policy reads a setting that only their scope sends.
        self.list.push(match error.may_pass() || error.code == Some(code::UNKNOWN_SETTING) {
            true => ToolFinding::Warning(format!("{place} could not be verified: {text}")),
            false => ToolFinding::Fault(format!("{place}: {text}")),
        });
    }

    fn warn(&mut self, text: String) {
        self.list.push(ToolFinding::Warning(text));
    }

    fn into_list(self) -> Vec<ToolFinding> {
        let Self { mut list, missing_tables, missing_columns } = self;
        for (kind, mut names) in [("table", missing_tables), ("column", missing_columns)] {
            names.sort_unstable();
            names.dedup();
            list.extend((!names.is_empty()).then(|| {
                ToolFinding::Warning(format!(
                    "dbt's manifest names {} {kind}(s) that ClickHouse does not show, which are ignored: {}. Was it made for another target?",
                    names.len(),
                    list_some(&names)
                ))
            }));
        }
        list
    }
}
