//! Why a statement about the system tables is refused, and what to do instead.

use crate::{
    error::{Error, Kind},
    sql::{
        targets::Target,
        tree::{Tree, Unknown},
    },
    text::{QUOTED_CHARS, clip},
};

const ASK_OPERATOR: &str = "Whoever runs the server can add \"systemTables\": true to your scope. Tables such as system.tables, system.columns and system.parts are open without it.";

fn private(what: &str) -> Error {
    Kind::Forbidden
        .because(format!(
            "{what} can show other users' SQL or values, and your scope lacks `systemTables`."
        ))
        .hint(ASK_OPERATOR)
}

pub(super) fn private_table(target: &Target, through: Option<&str>) -> Error {
    match (through, target.name()) {
        (Some(view), _) => {
            private(&format!("`{}` reads a system table that", clip(view, QUOTED_CHARS)))
        }
        (None, Some(_)) => private(&format!("`{}`", clip(&target.to_string(), QUOTED_CHARS))),
        (None, None) => private("A table function's arguments may take in a system table that")
            .hint(format!(
                "Name its database with a plain string, and not `system`. {ASK_OPERATOR}"
            )),
    }
}

pub(super) fn private_statement() -> Error {
    private("That SHOW statement")
}

pub(super) fn unparsed(tree: &Tree, is_closed: bool) -> Error {
    let fault = match tree.unknown {
        Some(Unknown::Syntax { at }) => format!("cannot be parsed at position {}", at + 1),
        _ => "is too complex to parse".into(),
    };
    let reason = if is_closed { "without `systemTables`" } else { "under a scope" };
    Kind::Forbidden
        .because(format!(
            "The SQL {fault}, and may read a system table, which must be checked {reason}."
        ))
        .hint("Correct the SQL there, or write it more simply.")
}

pub(super) fn unmasked_definitions() -> Error {
    Kind::Forbidden
        .because("This would read tables' definitions by a route on which their secrets cannot be masked.")
        .hint("Select from system.tables, system.databases or system.dictionaries itself, or name only columns other than create_table_query, engine_full, as_select, source and last_exception.")
}

pub(super) fn plan_of_view() -> Error {
    Kind::Forbidden
        .because("A plan in a subquery could show the secrets in a view's definition.")
        .hint("Begin the statement with EXPLAIN.")
}
