//! Why something is not given, before the hint that says what is.

use std::sync::Arc;

use super::visible::{VisibleCatalogue, VisibleTable};
use crate::{
    error::{Error, Kind},
    fuzzy,
    text::{NAME_CHARS, clip, list_some},
};

pub(super) type Judged<T> = Result<T, Refusal>;

/// A hint takes a listing of tables, which only a refusal needs to wait for.
pub(super) enum Refusal {
    /// The hint lists what may be read, starting with whatever is like `name`.
    Forbidden {
        reason: String,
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
        Self::Forbidden { reason: reason.into(), name: String::new() }
    }

    /// A name that the rules exclude gets the same answer whether or not the table exists.
    pub(super) fn outside(name: &str) -> Self {
        let reason = "A table that you named is outside your scope, or does not exist.".into();
        Self::Forbidden { reason, name: clip(name, fuzzy::MAX_NAME_CHARS).into() }
    }

    /// Whether the scope is the cause, rather than a fault in the query or in ClickHouse.
    pub(super) fn is_of_scope(&self) -> bool {
        !matches!(self, Self::Other(error) if error.kind != Kind::Forbidden)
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
        match self {
            Self::Other(error) => error,
            Self::Forbidden { reason, name } => {
                let near = near(&name, None);
                let others = listed
                    .all_listed()
                    .map(|table| table.short_name())
                    .filter(|name| !near.contains(name));
                let names = list_some(near.iter().cloned().chain(others));
                Kind::Forbidden.because(reason).hint(format!("You may read: {names}."))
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
                    near if near.is_empty() => {
                        error.hint("Find it with search_schema or list_tables.")
                    }
                    near => error.hint(format!("Did you mean: {}?", near.join(", "))),
                }
            }
        }
    }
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
