//! Holds a restricted caller to the functions that are known to stay within a scope.

use std::collections::{BTreeSet, HashSet};

use super::{
    check::Check,
    refusal::{Judged, Refusal},
};
use crate::{
    db::catalogue::{TTL, lookups},
    error::Kind,
    sql::{Statement, is_allowed_table_function, is_generator, is_revealing_function},
    store::Age,
    text::{QUOTED_CHARS, clip},
};

fn unknown(name: &str) -> Refusal {
    Kind::Forbidden
        .because(format!(
            "The function {}() is not one of those known to stay within a scope.",
            clip(name, QUOTED_CHARS)
        ))
        .hint("Check its spelling, or use ClickHouse's built-in functions for this.")
        .into()
}

pub(super) async fn check(check: &mut Check<'_>) -> Judged<()> {
    let (statement, scoped) = (check.statement, check.scoped);
    let unswept: BTreeSet<_> = statement.unswept_functions().collect();
    if !unswept.is_empty() {
        let aliases = lambda_aliases(statement);
        if let Some(name) = unswept.iter().find(|name| !aliases.contains(**name)) {
            return Err(unknown(name));
        }
        // Where a lambda's name is out of reach, ClickHouse would call a function of that name.
        check.is_reusable = false;
        if let Some(name) =
            lookups::functions_among(&*scoped.reader, &Vec::from_iter(unswept)).await?.first()
        {
            return Err(unknown(name));
        }
    }
    if statement.calls.is_empty() {
        return Ok(());
    }
    // A user's function may have a keyword's name, or that of another version's built-in one.
    let overview = scoped.catalogue.overview(Age::AtMost(TTL)).await?;
    let called = statement.calls.iter().map(|call| &*call.name);
    for name in called.chain(statement.calls_in_strings.iter().map(String::as_str)) {
        if overview.user_functions.contains(name) {
            return Err(unknown(name));
        } else if is_revealing_function(name)
            || is_allowed_table_function(name) && !is_generator(name)
        {
            return Err(Refusal::because(format!(
                "The function {name}() could read outside your scope."
            )));
        }
    }
    Ok(())
}

/// The aliases of a statement that has a lambda, any of which may be that lambda's.
fn lambda_aliases(Statement { tokens, .. }: &Statement) -> HashSet<String> {
    let has_lambda = (0..tokens.len()).any(|at| tokens.is(at, "->"));
    tokens.aliases().filter(|_| has_lambda).map(Into::into).collect()
}
