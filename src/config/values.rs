//! The kinds of value that several parts of the config file take.

use super::file::Item;
use crate::{sql::quote, text::list_some};

/// The most characters of a text that a model has to read.
pub(crate) const MAX_PROSE: usize = 4000;

/// A multi-line string keeps the line ends that the file was saved with.
pub(super) fn text(item: &Item) -> Option<String> {
    Some(item.text()?.trim().replace("\r\n", "\n"))
}

pub(super) fn limited_text(item: &Item) -> Option<String> {
    let text = text(item)?;
    if text.chars().count() > MAX_PROSE {
        item.fault(format!("must be at most {MAX_PROSE} characters"));
    }
    Some(text)
}

/// `None` if it is empty.
pub(super) fn prose(item: &Item) -> Option<String> {
    limited_text(item).filter(|text| !text.is_empty())
}

pub(super) fn connection<'a>(item: &Item, connections: &[&'a str]) -> Option<&'a str> {
    let name = item.text()?.trim();
    let found = connections.iter().find(|known| known.eq_ignore_ascii_case(name));
    if found.is_none() {
        item.fault(match crate::fuzzy::near_miss(name, connections.iter().copied()) {
            Some(known) => format!("names no connection; did you mean `{known}`?"),
            None => format!("names no connection; the connections are {}", list_some(connections)),
        });
    }
    found.copied()
}

/// The database, if one is given, and the name. `text` is the key or the value of `item`.
pub(super) fn table_name(item: &Item, text: &str) -> Option<(Option<String>, String)> {
    let text = text.trim();
    let parts: Option<Vec<String>> = match text.contains(['`', '"']) {
        true => quote::split_name(text).filter(|parts| !parts.iter().any(|part| part == "*")),
        false if text.contains(['(', ' ', ';', '*']) => None,
        false => Some(text.split('.').map(Into::into).collect()),
    };
    let parts = parts.filter(|parts| parts.len() <= 2 && parts.iter().all(|it| !it.is_empty()));
    let Some(mut parts) = parts else {
        item.fault("must be `name` or `database.name`, with any unusual name in backticks");
        return None;
    };
    let name = parts.pop()?;
    Some((parts.pop(), name))
}
