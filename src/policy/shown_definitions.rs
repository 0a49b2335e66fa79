//! What SHOW, DESCRIBE, EXPLAIN and logs say of a table, less its URL's secrets and hidden tables' names.

use std::{borrow::Cow, sync::Arc};

use super::{
    ScopedQuery,
    names::{NameSet, blank_out},
    system::may_quote_definitions,
};
use crate::{
    clickhouse::RowMask,
    sql::{
        Verb,
        masking::{strings::replace_strings, url_secrets::Text},
    },
};

/// What must be done to the reply as it is read. `None` for nearly every SELECT.
pub(super) fn row_mask(query: &ScopedQuery) -> Option<RowMask> {
    let statement = query.query.statement();
    if statement.is_explain() {
        Some(RowMask::new(Box::new(|_, line| changed(Text::Message.mask(line)))))
    } else if matches!(statement.verb(), Verb::Show | Verb::Describe) {
        let hidden = query.redactor.as_ref().and_then(|it| it.hidden_tables.clone());
        Some(RowMask::new(Box::new(move |column, text| described(column, text, &hidden))))
    } else if may_quote_definitions(statement.parsed()) {
        Some(RowMask::new(Box::new(|column, text| {
            let is_message =
                column == "source" || column.contains("exception") || column.contains("message");
            changed(if is_message { Text::Message } else { Text::Definition }.mask(text))
        })))
    } else {
        None
    }
}

fn changed(text: Cow<str>) -> Option<String> {
    match text {
        Cow::Owned(text) => Some(text),
        Cow::Borrowed(_) => None,
    }
}

fn described(column: &str, text: &str, hidden_tables: &Option<Arc<NameSet>>) -> Option<String> {
    // A caller needs these to write a query, and describe_table gives them whole too.
    if matches!(column, "name" | "field" | "type") {
        return None;
    }
    let masked = Text::Definition.mask(text);
    let shown = match hidden_tables {
        None => return changed(masked),
        Some(hidden) if column == "comment" => blank_out(&masked, &[hidden], |_| false).into(),
        Some(hidden) => blank_in_strings(&masked, hidden),
    };
    // A NULL must stay as it is.
    (shown != text).then_some(shown)
}

/// Comments are strings. Bare words are left, as a hidden table may be named like a keyword or a column.
fn blank_in_strings(sql: &str, hidden: &NameSet) -> String {
    replace_strings(sql, |value| changed(blank_out(value, &[hidden], |_| false)))
}
