//! Why something is not given, before the hint that says what is.

use std::sync::Arc;

use super::visibility::visible::{VisibleCatalogue, VisibleTable};
use crate::{
    catalogue::{Table, lookups::row_policies::Filtering, shards::ShardTable},
    error::{Cause, Error, Kind},
    fuzzy,
    note::Note,
    text::{NAME_CHARS, clip, list_some},
};

pub(super) type Judged<T> = Result<T, Refusal>;

/// A hint takes a listing of tables, which only a refusal needs to wait for.
pub(super) enum Refusal {
    /// The hint lists what may be read, starting with whatever is like `name`.
    Forbidden {
        reason: String,
        name: String,
        cause: Cause,
    },
    /// The same whatever closes the table, and whether or not it exists.
    Outside {
        name: String,
    },
    NoSuchTable {
        database: String,
        name: String,
    },
    Other(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Refusal {
    pub(super) fn because(reason: impl Into<String>) -> Self {
        Self::Forbidden { reason: reason.into(), name: String::new(), cause: Cause::Other }
    }

    pub(super) fn of_function(function: &str, reason: String) -> Self {
        Self::Forbidden {
            reason,
            name: String::new(),
            cause: Cause::RefusedFunction(function.into()),
        }
    }

    /// A name that the rules exclude gets the same answer whether or not the table exists.
    pub(super) fn outside(name: &str) -> Self {
        Self::Outside { name: clip(name, fuzzy::MAX_NAME_CHARS).into() }
    }

    /// `listed` has the tables that the hint may name.
    pub(super) fn explained(self, listed: &Arc<VisibleCatalogue>) -> Error {
        let near = |name: &str, database: Option<&str>| -> Vec<_> {
            let is_candidate =
                |table: &VisibleTable| !table.table.is_system() || table.name() == name;
            let tables: Vec<_> = listed
                .all_listed()
                .filter(|table| database.is_none_or(|database| table.database() == database))
                .filter(|table| !name.is_empty() && is_candidate(table))
                .collect();
            let near = fuzzy::closest(name, tables.iter().map(|table| (table, table.name(), "")));
            near.into_iter().map(VisibleTable::short_name).collect()
        };
        let readable = |name: &str| {
            let near = near(name, None);
            let others = listed
                .all_listed()
                .map(|table| table.short_name())
                .filter(|name| !near.contains(name));
            format!("You may read: {}.", list_some(near.iter().cloned().chain(others)))
        };
        match self {
            Self::Other(error) => error,
            Self::Forbidden { reason, name, cause } => {
                Kind::Forbidden.because(reason).hint(readable(&name)).caused_by(cause)
            }
            Self::Outside { name } => {
                let fields = match listed.rules.written.is_tenant {
                    true => "allowedTables, and in sharedTables if it has no row policy",
                    false => "allowedTables",
                };
                Kind::Forbidden
                    .because("A table that you named is outside your scope, or does not exist.")
                    .hint(format!(
                        "{} An operator opens another by naming it in {fields}, or by correcting deniedTables or allowedColumns.",
                        readable(&name)
                    ))
            }
            Self::NoSuchTable { database, name } => {
                let error = Kind::NotFound.because(format!(
                    "There is no table `{}` in `{}`.",
                    clip(&name, NAME_CHARS),
                    clip(&database, NAME_CHARS)
                ));
                let name = clip(&name, fuzzy::MAX_NAME_CHARS);
                // A slip within the database that was named comes before a namesake elsewhere.
                let within = Some(near(&name, Some(&database))).filter(|near| !near.is_empty());
                match within.unwrap_or_else(|| near(&name, None)) {
                    near if near.is_empty() => error.hint(Note::choice(
                        "Find it with ",
                        &["search_schema", "list_tables"],
                        ".",
                    )),
                    near => error.hint(format!("Did you mean: {}?", near.join(", "))),
                }
            }
        }
    }
}

/// For a table that the scope itself names. What ClickHouse said is left out, as it may quote a policy.
fn without_policy(catalogue: &VisibleCatalogue, table: &Table) -> Error {
    if matches!(catalogue.filtering(table), Some(Filtering::Unknown(error)) if error.is_outage())
        || matches!(catalogue.tables.on_shards(table), Some(ShardTable::Unanswered))
    {
        return Kind::Unavailable
            .because("The row policy of a table that you named could not be tried, as ClickHouse or a shard is not answering.")
            .hint("Try again later.");
    }
    Kind::Forbidden
        .because(
            "No row policy is known to keep other tenants' rows out of a table that you named.",
        )
        .hint(
            "An operator can add one on every node, or list the table in the scope's sharedTables.",
        )
}

/// The table, or why the caller cannot have it. It must have been gathered, if the rules allow it.
pub(super) fn require(
    catalogue: &Arc<VisibleCatalogue>,
    database: &str,
    name: &str,
) -> Judged<VisibleTable> {
    let tables = &catalogue.tables;
    if let Some(table) = catalogue.get(database, name) {
        return Ok(table);
    } else if let Some(table) = tables.get(database, name)
        && catalogue.rules.allow_by_name(database, name, &tables.default_database)
        && catalogue.lacks_policy(table)
    {
        return Err(without_policy(catalogue, table).into());
    } else if tables.get(database, name).is_some()
        || !catalogue.rules.allow(database, name, &tables.default_database)
    {
        return Err(Refusal::outside(name));
    }
    Err(match tables.failure(database) {
        Some(error) => Refusal::Other(error.clone()),
        None => Refusal::NoSuchTable { database: database.into(), name: name.into() },
    })
}
