//! Notes on SQL that runs but does not mean what it seems to.
//!
//! Each rule looks at an expression's form first, then at its columns' types, and last at the data,
//! so a query with no suspect form costs no look-up and no probe.

mod decimal_division;
mod epoch_unit;
mod finding;
mod hidden_column;
mod kinds;
mod last_day;
mod query;
mod repeated_rows;
mod sample;
mod unmatched_rows;

use std::collections::BTreeSet;

use self::{
    finding::{Finding, Measures},
    query::{Query, Schemas},
    sample::SAMPLE_ROWS,
};
use super::mentions::{PATIENCE, known};
use crate::{
    call::Call,
    catalogue::is_system_database,
    sql::{
        Request, Statement,
        shape::{self, ExprId, Relation, Shape},
        tokens::Tokens,
    },
    store::Age,
};

/// Longer statements are made by programs, and go unjudged.
const MAX_SQL_BYTES: usize = 32 * 1024;
const MAX_TABLES: usize = 16;
/// How many suspects of one kind are looked into.
const MAX_SUSPECTS: usize = 3;

type Rule = fn(&Query, ExprId) -> Option<Finding>;

const RULES: [Rule; 6] = [
    repeated_rows::find,
    unmatched_rows::find,
    decimal_division::find,
    hidden_column::find,
    last_day::find,
    epoch_unit::find,
];

/// At most one note for each kind of trap.
pub(super) async fn traps(
    call: &Call,
    request: &Request,
    statement: &Statement<'_>,
) -> Vec<String> {
    if request.sql.len() > MAX_SQL_BYTES || !has_suspect_word(&statement.tokens) {
        return Vec::new();
    }
    Box::pin(notes(&call.with_time_limit(PATIENCE), request, statement)).await.unwrap_or_default()
}

/// Every trap needs a join, a filter, a comparison, arithmetic or a conversion to a time.
fn has_suspect_word(tokens: &Tokens) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "JOIN", "WHERE", "PREWHERE", "BETWEEN", "<", "<=", ">", ">=", "-", "/", "divide", "::", "CAST", "toDate", "toDate32",
        "toDateTime", "toDateTime64", "fromUnixTimestamp", "FROM_UNIXTIME",
    ];
    (0..tokens.len()).any(|at| tokens.is_any(at, WORDS))
}

async fn notes(call: &Call, request: &Request, statement: &Statement<'_>) -> Option<Vec<String>> {
    let shape = shape::read(&statement.tokens)?;
    let (mut found, needs_schemas) =
        findings(&Query::new(statement, &shape, &request.params, &Schemas::new()));
    if needs_schemas {
        let schemas = schemas(call, &shape).await;
        found = findings(&Query::new(statement, &shape, &request.params, &schemas)).0;
    }
    let mut notes = Vec::new();
    for suspects in found {
        for Finding { probe, write_note } in suspects {
            if let Some(note) = write_note(measure(call, request, probe).await) {
                notes.push(note);
                break;
            }
        }
    }
    Some(notes)
}

/// Each rule's suspects, and whether tables' columns could change them.
fn findings(query: &Query) -> ([Vec<Finding>; RULES.len()], bool) {
    let found = RULES.map(|rule| {
        let mut probes = BTreeSet::new();
        let all = (0..query.shape.exprs.len()).filter_map(|expr| rule(query, expr));
        all.filter(|finding| probes.insert(finding.probe.clone())).take(MAX_SUSPECTS).collect()
    });
    (found, query.needs_schemas())
}

/// The columns that the caller can see of the statement's tables.
async fn schemas<'a>(call: &Call, shape: &'a Shape) -> Schemas<'a> {
    let mut names = BTreeSet::new();
    for source in shape.selects.iter().flat_map(|select| &select.sources) {
        if let Relation::Table { database, name } = &source.relation {
            names.insert((database.as_deref(), name.as_str()));
        }
    }
    let mut schemas = Schemas::new();
    for (written, name) in names.into_iter().take(MAX_TABLES) {
        let database = written.unwrap_or(call.default_database());
        if !is_system_database(database)
            && let Some(table) = known(call, &[(database, name)]).await.pop()
            && let Ok(schema) = call.catalogue().schema(&table, Age::Any).await
        {
            schemas.insert((written, name), schema.columns);
        }
    }
    schemas
}

async fn measure(call: &Call, request: &Request, probe: Option<String>) -> Option<Measures> {
    let probe = Request::new(probe?, request.params.clone()).ok()?;
    let rows = call.query(probe, call.caps()).await.ok()?;
    let (first, second, sampled): (_, _, u64) = rows.first().ok()?;
    // A join can fill the sample from few rows.
    Some(Measures { values: (first, second), is_exact: rows.rows_read.max(sampled) < SAMPLE_ROWS })
}
