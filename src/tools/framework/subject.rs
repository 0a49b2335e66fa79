//! What a call asks for, as it may be recorded.

use crate::text::clip;

/// The most characters kept of a name or URI, which a caller may have made up.
pub(super) const LONGEST_NAME: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Tool(&'a str),
    Resource(&'a str),
}

impl Subject<'_> {
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tool(_) => "tools/call",
            Self::Resource(_) => "resources/read",
        }
    }

    /// A URI loses the login and the query string that one which is not ours may have.
    pub(crate) fn name(self) -> String {
        let uri = match self {
            Self::Tool(name) => return clip(name, LONGEST_NAME).into(),
            Self::Resource(uri) => uri,
        };
        let (login, place) = uri.rsplit_once('@').map_or(("", uri), |(_, place)| ("?@", place));
        let is_connection =
            |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let place = match place.split_once('?').and_then(|(_, it)| it.strip_prefix("connection=")) {
            Some(name) if is_connection(name) => place,
            _ => place.split_inclusive(['?', '#']).next().unwrap_or_default(),
        };
        format!("{login}{}", clip(place, LONGEST_NAME))
    }
}
