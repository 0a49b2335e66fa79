//! Keeps hidden names and values out of what ClickHouse says about a query.

use std::sync::Arc;

use super::{names::NameSet, tenancy::may_quote_rows};
use crate::{
    db::{RowSet, code, error_name, is_over_budget},
    error::{Error, Kind, Result},
    store::HeapBytes,
    text::list_some,
};

const WITHHELD: &str = "Its details are withheld, since they could show data outside your scope.";

/// Whether the caller is told only which error it was.
pub(crate) fn is_withheld(error: &Error) -> bool {
    error.message.ends_with(WITHHELD)
}

/// What must not show in one query's plan or errors.
#[derive(Default)]
pub(super) struct Redactor {
    /// The hidden columns of the tables that the query reads.
    pub(super) hidden_columns: NameSet,
    /// For each of those tables, what the caller may use instead.
    pub(super) alternatives: Vec<String>,
    /// Only for statements whose result is about tables. All of a scope's queries share it.
    pub(super) hidden_tables: Option<Arc<NameSet>>,
    /// Whether the query reads a view over something hidden.
    pub(super) is_opaque: bool,
    pub(super) is_for_tenant: bool,
    /// What we added to the names of CTEs.
    pub(super) suffix: Option<String>,
}

impl Redactor {
    pub(super) fn hidden_column(&self) -> Error {
        Kind::Forbidden
            .because(
                "The query uses a column outside your scope, by name or through * or COLUMNS().",
            )
            .hint(format!("Name only these columns. {}", list_some(&self.alternatives)))
    }

    pub(super) fn restore_names(&self, names: &mut [String]) {
        if let Some(suffix) = &self.suffix {
            names.iter_mut().for_each(|name| *name = name.replace(suffix, ""));
        }
    }

    pub(super) fn result(&self, mut rows: RowSet) -> Result<RowSet> {
        self.restore_names(&mut rows.columns);
        let Some(tables) = &self.hidden_tables else {
            return Ok(rows);
        };
        // An escaped line break must not join the word after it.
        let text = rows.json.replace("\\n", " ");
        if self.hidden_columns.is_in(&text) || tables.is_after_dot_in(&text.replace('`', "")) {
            return Err(Kind::Forbidden
                .because("The answer would show names outside your scope.")
                .hint("Use describe_table or explain_query, which leave them out."));
        }
        Ok(rows)
    }

    pub(super) fn error(&self, error: Error) -> Error {
        if error.code.is_none() || error.kind == Kind::Unavailable || is_over_budget(&error) {
            return error;
        }
        // ClickHouse suggests any name that is near, hidden or not.
        let suggestions = error.message.to_ascii_lowercase().find("maybe you meant");
        let said = error.message[..suggestions.unwrap_or(error.message.len())].trim_end();
        let has_hidden = self.hidden_columns.is_in(said);
        let message = match error.code {
            Some(code::ACCESS_DENIED) if !self.alternatives.is_empty() && has_hidden => {
                return self.hidden_column();
            }
            Some(code::UNKNOWN_IDENTIFIER) if has_hidden => return self.hidden_column(),
            // The text of a throwIf() is a constant, but what follows it names parts and marks.
            Some(code::FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)
                if self.is_for_tenant
                    && !self.is_opaque
                    && !has_hidden
                    && let Some((text, _)) = said.split_once(": while executing") =>
            {
                format!("{text}: while executing throwIf().")
            }
            Some(code)
                if code == code::MEMORY_LIMIT_EXCEEDED
                    || (self.is_for_tenant || self.is_opaque) && may_quote_rows(&error) =>
            {
                let name = error_name(code).map(|name| format!("{name}, ")).unwrap_or_default();
                format!("ClickHouse reported {name}error {code}. {WITHHELD}")
            }
            _ if self.is_opaque || has_hidden || error.kind == Kind::Forbidden => {
                format!("ClickHouse reported {}. {WITHHELD}", error.clickhouse_name())
            }
            _ => self.suffix.as_ref().map_or(said.into(), |suffix| said.replace(suffix, "")),
        };
        let lists_columns = error.kind == Kind::Forbidden && !self.alternatives.is_empty();
        let hint = if lists_columns { self.hidden_column().hint } else { error.hint.clone() };
        Error { message, hint, ..error }
    }
}

impl HeapBytes for Redactor {
    fn heap_bytes(&self) -> usize {
        self.hidden_columns.heap_bytes() + self.alternatives.heap_bytes()
    }
}
