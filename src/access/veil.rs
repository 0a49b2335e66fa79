//! Keeps hidden names and values out of what ClickHouse says about a query.

use std::borrow::Cow;

use crate::{
    db::{RowSet, code},
    error::{Error, Kind, Result},
    text::{find_word, list_some},
};

/// What must not show in one query's plan or errors.
#[derive(Default)]
pub(crate) struct Veil {
    /// The hidden columns of the tables that the query reads.
    pub(super) hidden_columns: Vec<String>,
    /// For each of those tables, what the caller may use instead.
    pub(super) alternatives: Vec<String>,
    /// Hidden tables, as `database.name`. Only for statements whose result is about tables.
    pub(super) hidden_tables: Option<Vec<String>>,
    /// Whether the query reads a view over something hidden.
    pub(super) is_opaque: bool,
}

impl Veil {
    pub(crate) fn is_opaque(&self) -> bool {
        self.is_opaque
    }

    pub(super) fn hidden_column(&self) -> Error {
        Kind::Forbidden
            .because(
                "The query uses a column outside your scope, by name or through * or COLUMNS().",
            )
            .hint(format!("Name only these columns. {}", list_some(&self.alternatives)))
    }

    fn has_hidden_column(&self, text: &str) -> bool {
        self.hidden_columns.iter().any(|name| find_word(text, name).is_some())
    }

    pub(crate) fn result(&self, rows: RowSet) -> Result<RowSet> {
        let Some(tables) = &self.hidden_tables else {
            return Ok(rows);
        };
        // An escaped line break must not join the word after it.
        let text = rows.json().replace("\\n", " ").replace('`', "");
        if self.has_hidden_column(&text)
            || tables.iter().any(|name| find_word(&text, name).is_some())
        {
            return Err(Kind::Forbidden
                .because("The answer would show names outside your scope.")
                .hint("Use describe_table or explain_query, which leave them out."));
        }
        Ok(rows)
    }

    pub(crate) fn error(&self, error: Error) -> Error {
        if error.code.is_none() || error.kind == Kind::Unavailable {
            return error;
        }
        // The error's name, such as UNKNOWN_IDENTIFIER, closes every message.
        let name = error.message.rsplit_once('(').and_then(|(_, end)| end.strip_suffix(')'));
        let name = name
            .filter(|name| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'))
            .unwrap_or("an error");
        let said = error.message.split("Maybe you meant").next().unwrap_or_default();
        let message = match error.code {
            Some(code::UNKNOWN_IDENTIFIER) if self.has_hidden_column(said) => {
                return self.hidden_column();
            }
            _ if self.is_opaque
                || self.has_hidden_column(said)
                || error.kind == Kind::Forbidden =>
            {
                format!(
                    "ClickHouse reported {name}. Its details are withheld, since they could show data outside your scope."
                )
            }
            _ => said.trim_end().to_owned(),
        };
        Error { message, ..error }
    }
}

/// A comment, key or default expression, with each of `hidden` blanked out.
pub(crate) fn redact<'a>(text: &'a str, hidden: &[String]) -> Cow<'a, str> {
    const BLANK: &str = "…";
    if hidden.is_empty() || text.is_empty() {
        return text.into();
    }
    // ASCII case only, so that positions in the two texts stay the same.
    let (mut lower, mut text) = (text.to_ascii_lowercase(), Cow::from(text));
    for name in
        hidden.iter().filter(|name| !name.contains(BLANK)).map(|name| name.to_ascii_lowercase())
    {
        while let Some(start) = find_word(&lower, &name) {
            lower.replace_range(start..start + name.len(), BLANK);
            text.to_mut().replace_range(start..start + name.len(), BLANK);
        }
    }
    text
}
