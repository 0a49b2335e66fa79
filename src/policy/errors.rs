//! What a restricted caller is told of an error.
//!
//! An error that ClickHouse raises while it reads may quote any value, part or definition that it
//! has met, so the caller gets its code and our hint. To tell whether an error was raised before
//! that, the statement is planned again on empty tables. If that fails in the same way, the caller
//! gets that second error's text, which cannot depend on anything stored.

use super::{
    ScopedCatalogue, ScopedQuery, TableSchema,
    rewrite::{GivenNames, Reads, Rewritten, rewrite},
};
use crate::{
    clickhouse::{code, error_name, profile_sets},
    error::{Cause, Error, Kind},
    note::Note,
    sql::{
        Request, quote,
        tree::{Body, MAX_DEPTH, Unknown},
    },
    text::{QUOTED_CHARS, clip, list_some},
};

/// Whether the message is ClickHouse's. For these others it is ours, and made from the code alone.
fn is_from_clickhouse(error: &Error) -> bool {
    error.code.is_some() && error.kind != Kind::Unavailable && error.cause != Cause::OverBudget
}

/// Says which error it was. It goes by the code, since a query can plant any name in a message.
pub(crate) fn reported(code: u32) -> String {
    let name = error_name(code).map(|name| format!("{name}, ")).unwrap_or_default();
    format!("ClickHouse reported {name}error {code}.")
}

/// The error without ClickHouse's message, and without what was read from that message.
pub(super) fn withheld(error: Error) -> Error {
    let Some(code) = error.code.filter(|_| is_from_clickhouse(&error)) else { return error };
    let mut message = format!(
        "{} Its details are withheld, since they could show data outside your scope.",
        reported(code)
    );
    if let Cause::ProfileLimit(settings) = &error.cause {
        message = format!("{} {message}", profile_sets(settings));
    }
    let cause = match error.cause {
        cause @ (Cause::ShardDown | Cause::ProfileLimit(_)) => cause,
        _ => Cause::Other,
    };
    Error { message, name: None, cause, is_withheld: true, ..error }
}

/// `alternatives` has what the caller may use of each limited table.
pub(super) fn hidden_column(reason: impl Into<String>, alternatives: &[String]) -> Error {
    Kind::Forbidden.because(reason).hint(format!(
        "Name only these columns. {}. An operator opens another by listing it in allowedColumns.",
        list_some(alternatives)
    ))
}

pub(super) fn not_parsed(sql: &str, unknown: Unknown) -> Error {
    let Unknown::Syntax { at } = unknown else {
        return Kind::InvalidArgument
            .because(format!("The query nests more than {MAX_DEPTH} levels deep, or is otherwise too complex to be held to a scope."))
            .hint("Flatten the query, for example with WITH.");
    };
    let near = match sql.get(at..).unwrap_or_default().trim_end_matches([' ', '\n', ';']) {
        "" => "end of query".into(),
        rest => clip(rest, QUOTED_CHARS),
    };
    let message = format!(
        "Syntax error: failed at position {} ({near}). Under a scope, only syntax that this server knows can be run.",
        at + 1
    );
    Error { code: Some(code::SYNTAX_ERROR), ..Kind::QueryFailed.because(message) }
}

/// The error of a statement that read no stored row, less what quotes the SQL that we printed.
fn in_callers_terms(error: Error, given_names: &GivenNames) -> Error {
    // ClickHouse suggests any function or table whose name is near, hidden or not.
    let lower = error.message.to_ascii_lowercase();
    let end = ["maybe you meant", " in scope ", " in query "]
        .iter()
        .filter_map(|mark| lower.find(mark))
        .min();
    let message = match end {
        Some(end) => format!(
            "{}. ({})",
            error.message[..end].trim_end_matches([' ', '.', ':']),
            error.clickhouse_name()
        ),
        None => error.message.clone(),
    };
    let cause = match error.cause {
        Cause::Thrown(text) => Cause::Thrown(given_names.restore(&text).into()),
        cause => cause,
    };
    Error { message: given_names.restore(&message), cause, ..error }
}

/// ClickHouse's error for `query`, as the caller may see it.
pub(crate) async fn shown_error(
    scoped: &ScopedCatalogue,
    query: &ScopedQuery,
    error: Error,
) -> Error {
    let error = query.query.as_written(error);
    let Some(redactor) = query.redactor.as_ref().filter(|_| is_from_clickhouse(&error)) else {
        return error;
    };
    if redactor.reads_nothing {
        return in_callers_terms(error, &redactor.given_names);
    } else if let Some(text) = thrown_text(query, &error) {
        return Error { message: format!("{text}: while executing throwIf()."), ..error };
    }
    let is_of_data = error.cause == Cause::ShardDown || error.code.is_some_and(code::is_any_limit);
    let before_reading = match error.kind {
        Kind::QueryFailed | Kind::NotFound if !is_of_data => {
            error_of_empty_tables(scoped, &query.request).await
        }
        _ => None,
    };
    let is_of_columns = !redactor.alternatives.is_empty()
        && error.code.is_some_and(|it| code::NO_SUCH_COLUMN.contains(&it));
    match before_reading.filter(|(early, _)| early.code == error.code) {
        Some((early, rewritten)) if is_of_columns => {
            unknown_column(&early, &rewritten, &redactor.alternatives)
        }
        Some((early, rewritten)) => in_callers_terms(early, &rewritten.given_names),
        None if is_of_columns => {
            hidden_column(format!("{UNKNOWN_COLUMN}."), &redactor.alternatives)
        }
        None => withheld(error),
    }
}

async fn error_of_empty_tables(
    scoped: &ScopedCatalogue,
    request: &Request,
) -> Option<(Error, Rewritten)> {
    let statement = request.checked().ok()?;
    let is_query = matches!(statement.tree().body, Body::Query(_));
    if !statement.tree().is_whole() || statement.is_about_catalogue() {
        return None;
    }
    let rewritten = rewrite(scoped, statement, &request.params, Reads::Nothing).await.ok()?;
    let describes_table =
        matches!(&rewritten.tree.body, Body::Describe(it) if it.own_name().is_some());
    // A dictionary is not replaced, and its error may tell of its source.
    if rewritten.tables.has_opaque_dictionary() || describes_table {
        return None;
    }
    let verb = if is_query && !statement.is_explain() { "EXPLAIN " } else { "" };
    let sql = format!("{verb}{}", rewritten.tree.print()?);
    Some((scoped.reader.read_with(&sql, &request.params).await.err()?, rewritten))
}

const UNKNOWN_COLUMN: &str =
    "The query uses a column that is outside your scope, or does not exist";

/// A hidden column gets the same answer as one that does not exist.
fn unknown_column(early: &Error, rewritten: &Rewritten, alternatives: &[String]) -> Error {
    let quoted = early
        .message
        .split(['`', '\''])
        .nth(1)
        .filter(|_| early.code == Some(code::UNKNOWN_IDENTIFIER));
    let Some(name) = quoted.map(|name| rewritten.given_names.restore(name)) else {
        return hidden_column(format!("{UNKNOWN_COLUMN}."), alternatives);
    };
    let error =
        hidden_column(format!("{UNKNOWN_COLUMN}: `{}`.", clip(&name, QUOTED_CHARS)), alternatives);
    let near = TableSchema::near_columns(
        name.rsplit('.').next().unwrap_or_default(),
        &rewritten.tables.open_columns(),
    );
    match near {
        Some(near) => {
            let hint = Note::from(format!("{near} ")).then(error.next_step());
            error.hint(hint)
        }
        None => error,
    }
}

/// The text of a `throwIf()`, if it is a string of the statement's own or the operator wrote the statement.
fn thrown_text<'e>(query: &ScopedQuery, error: &'e Error) -> Option<&'e str> {
    let Cause::Thrown(text) = &error.cause else { return None };
    let is_operators =
        query.request.is_defined() && query.redactor.as_ref().is_some_and(|it| !it.is_opaque);
    let is_own = || query.query.sql().contains(&quote::literal(text));
    (is_operators || is_own()).then_some(text)
}
