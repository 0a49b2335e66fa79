//! What a statement names in a database that takes a file's path as a table's name.
//!
//! Whatever could name a table there in a way that we cannot read is refused.

use std::collections::{BTreeSet, HashSet};

use super::{
    calls::{FunctionCall, function_calls},
    read_only::is_allowed_table_function,
};
use crate::{
    error::{Error, Kind, Result},
    sql::{ParsedStatement, lexer::TokenKind, tokens::Tokens, tree::Reference},
};

/// Functions whose first arguments name a table, in lower case.
#[rustfmt::skip]
const TAKE_TABLE_NAMES: &[&str] = &[
    "cluster", "clusterallreplicas", "hascolumnintable", "joinget", "joingetornull",
    "mergetreeindex", "mergetreeprojection",
];

/// What a statement names in the databases that take paths.
#[derive(Default)]
pub(crate) struct PathNames {
    /// Each as `database.table`.
    pub(crate) tables: BTreeSet<String>,
    /// The plain words on the right of an IN, which cannot be a path into another folder.
    pub(crate) sets: BTreeSet<String>,
}

/// `databases` are those that take paths, and `current` is the connection's default.
pub(crate) fn path_names(
    statement: &ParsedStatement,
    databases: &[String],
    current: &str,
) -> Result<PathNames> {
    let tokens = statement.tokens();
    let is_qualifier = |at| tokens.is(at + 1, ".") && is_in(databases, &tokens.value(at));
    check_calls(&tokens, databases, current)?;
    let tree = statement.tree();
    // A SHOW of two words, such as SHOW PROCESSLIST, names nothing.
    let may_name_more = !tree.is_whole() && tokens.len() > 2;
    if may_name_more && (is_in(databases, current) || (0..tokens.len()).any(is_qualifier)) {
        return Err(may_reach_files("a statement that this server cannot parse", databases)
            .hint("Check its syntax, or keep your tables in another database and make that CLICKHOUSE_DATABASE."));
    }
    let is_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let mut named = PathNames::default();
    for reference in tree.references() {
        let name = match reference {
            Reference::Set(name)
                if is_in(databases, current) && name.single().is_some_and(is_word) =>
            {
                named.sets.insert(name.last().into());
                continue;
            }
            Reference::Function { name, .. }
                if name.single().is_some_and(is_allowed_table_function) =>
            {
                continue;
            }
            Reference::Dictionary(None) => continue,
            Reference::Table(name)
            | Reference::Set(name)
            | Reference::Dictionary(Some(name))
            | Reference::Function { name, .. } => name,
        };
        let whole = name.as_table(current).map(|(database, table)| format!("{database}.{table}"));
        named.tables.extend(whole.filter(|table| is_in(databases, table)));
    }
    Ok(named)
}

fn may_reach_files(what: &str, databases: &[String]) -> Error {
    let databases = databases.join("` or `");
    Kind::NotReadOnly.because(format!(
        "The database `{databases}` takes a file's path as a table's name, so {what} is refused."
    ))
}

/// Whether `name` is one of `databases`, or a table in one.
fn is_in(databases: &[String], name: &str) -> bool {
    let mut rests = databases.iter().filter_map(|database| name.strip_prefix(database));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// An argument can be computed, so such a call must plainly name some other database.
fn check_calls(tokens: &Tokens, databases: &[String], current: &str) -> Result<()> {
    let mut calls = function_calls(tokens);
    calls.retain(|call| TAKE_TABLE_NAMES.contains(&&*call.name.to_ascii_lowercase()));
    if calls.is_empty() {
        return Ok(());
    }
    // An alias needs no AS, so any name counts that neither begins an item nor qualifies another.
    let may_be_alias = |at: &usize| {
        tokens.is_name(*at)
            && !tokens.follows(*at, &["(", ","])
            && !tokens.is_any(at + 1, &[".", "("])
    };
    let aliases: HashSet<_> =
        (0..tokens.len()).filter(may_be_alias).map(|at| tokens.value(at)).collect();
    let is_elsewhere = |call: &&FunctionCall| {
        let open = call.token + 1;
        // The read-only rules hold all the arguments of `cluster` to plain names.
        let at = open + if call.name.to_ascii_lowercase().starts_with("cluster") { 3 } else { 1 };
        let is_written = tokens.kind(at) == Some(TokenKind::Text)
            || tokens.is_name(at) && !aliases.contains(&tokens.value(at));
        let end = if tokens.is(at, "currentDatabase") { tokens.after(at + 1) } else { at + 1 };
        // Printed SQL gives the string an alias, which keeps the result column's name.
        let has_alias = tokens.kind(at) == Some(TokenKind::Text) && tokens.is(end, "AS");
        let end = if has_alias { end + 2 } else { end };
        tokens.is(open, "(")
            && is_written
            && tokens.is_any(end, &[",", ".", ")"])
            && !is_in(databases, &tokens.value(at))
            && !is_in(databases, current)
    };
    calls.iter().find(|call| !is_elsewhere(call)).map_or(Ok(()), |call| {
        Err(may_reach_files(&format!("this call of {}()", call.name), databases).hint(
            "Use it only from another database, and write its table's database as a plain string.",
        ))
    })
}
