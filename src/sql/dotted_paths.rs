//! The names with dots in a caller's expression, any of which may be another table's column.
//!
//! It goes by tokens, so that an expression may use syntax that the grammar lacks.

use std::ops::Range;

use super::{
    edits::Edits,
    lexer::TokenKind,
    quote,
    row_expression::{QUERY_STARTS, lambda_parameters},
    tokens::Tokens,
};

/// How the names begin of the functions whose first argument names a dictionary or a table.
const TAKE_A_TABLE: &[&str] = &["dict", "joinGet"];

/// Such as `users.attrs['plan']`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DottedPath {
    /// At least two, without their quotes.
    pub(crate) names: Vec<String>,
    /// The SQL of each constant key or position that follows them, such as `['plan']` or `.1`.
    pub(crate) keys: Vec<String>,
}

impl DottedPath {
    /// Those that are values of the row at hand. A text that cannot be read has none.
    pub(crate) fn all_in(text: &str) -> Vec<Self> {
        let found = Tokens::new(text).map(|tokens| find(&tokens));
        found.into_iter().flatten().map(|(_, path)| path).collect()
    }

    /// The path that is all of `text`, if there is one.
    pub(crate) fn whole(text: &str) -> Option<Self> {
        let tokens = Tokens::new(text).ok()?;
        find(&tokens).pop().filter(|(place, _)| *place == (0..tokens.len())).map(|(_, path)| path)
    }

    /// `text` with the SQL that `replacement` gives for each path. `None` if it gives none.
    pub(crate) fn replace_in(
        text: &str,
        mut replacement: impl FnMut(&Self) -> Option<String>,
    ) -> Option<String> {
        let tokens = Tokens::new(text).ok()?;
        let mut edits = Edits::default();
        for (place, path) in find(&tokens) {
            if let Some(sql) = replacement(&path) {
                // Only a quote may have kept the path apart from a keyword.
                let before = place.start.checked_sub(1).and_then(|at| tokens.kind(at));
                let space = if before == Some(TokenKind::Word) { " " } else { "" };
                edits.replace(place, format!("{space}{sql}"));
            }
        }
        (!edits.is_empty()).then(|| edits.apply(&tokens))
    }

    pub(crate) fn root(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    /// The SQL of what follows the first `skipped` names.
    pub(crate) fn sql_after(&self, skipped: usize) -> String {
        let names: Vec<_> = self.names.iter().skip(skipped).map(|it| quote::name(it)).collect();
        names.join(".") + &self.keys.concat()
    }
}

fn find(tokens: &Tokens) -> Vec<(Range<usize>, DottedPath)> {
    let parameters = lambda_parameters(tokens);
    let mut found = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        if tokens.is(at, "(") && tokens.is_any(at + 1, QUERY_STARTS) {
            at = tokens.after(at);
            continue;
        }
        let mut place = tokens.dotted_name(at).unwrap_or(at..at + 1);
        let names: Vec<String> =
            place.clone().step_by(2).map(|at| tokens.value(at).into()).collect();
        if names.len() > 1 && !parameters.contains(&names[0]) && is_value(tokens, &place) {
            let mut keys = Vec::new();
            while let Some((key, wider)) = constant_key(tokens, &place) {
                keys.push(key);
                place = wider;
            }
            found.push((place.clone(), DottedPath { names, keys }));
        }
        at = place.end;
    }
    found
}

/// A dotted name may also be a table, a dictionary, or the fields of what comes before it.
fn is_value(tokens: &Tokens, name: &Range<usize>) -> bool {
    let function = name.start.checked_sub(2).filter(|_| tokens.follows(name.start, &["("]));
    let is_table = function.is_some_and(|at| {
        TAKE_A_TABLE.iter().any(|start| tokens.value(at).starts_with(start))
            || tokens.is(at, "IN") && tokens.is(name.end, ")")
    });
    !is_table && !tokens.follows(name.start, &[".", "IN"]) && !tokens.is(name.end, "(")
}

/// The key that is taken of the tokens in `place`, in one spelling, and the tokens of both.
fn constant_key(tokens: &Tokens, place: &Range<usize>) -> Option<(String, Range<usize>)> {
    let (start, at) = (place.start, place.end);
    let key = match tokens.kind(at + 1)? {
        TokenKind::Text => quote::bytes(&tokens.bytes(at + 1)),
        TokenKind::Number => tokens.text(at + 1).parse::<u64>().ok()?.to_string(),
        _ => return None,
    };
    let is_position = tokens.kind(at + 1) == Some(TokenKind::Number);
    // A tree prints `point.1` as this call.
    let is_in_call = tokens.follows(start, &["("]) && tokens.follows(start - 1, &["tupleElement"]);
    match (tokens.text(at), tokens.text(at + 2)) {
        ("[", "]") => Some((format!("[{key}]"), start..at + 3)),
        (".", _) if is_position => Some((format!(".{key}"), start..at + 2)),
        (",", ")") if is_position && is_in_call => Some((format!(".{key}"), start - 2..at + 3)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        DottedPath::all_in(text).iter().map(|path| path.sql_after(0).replace('`', "")).collect()
    }

    #[test]
    fn a_path_takes_in_its_constant_keys() {
        assert_eq!(
            found("sum(qty * `p`.price) / p99.9(u.m[ $$k$$ ][2])"),
            ["p.price", "u.m['k'][2]"]
        );
        assert_eq!(found("u.m[key] || u.point.1"), ["u.m", "u.point.1"]);
        assert_eq!(found("tupleElement(u.point, 1)[2]"), ["u.point.1[2]"]);
        assert!(DottedPath::whole("u.m['k']").is_some() && DottedPath::whole("-u.n").is_none());
    }

    #[test]
    fn other_dotted_names_are_no_paths() {
        for text in [
            "id IN shop.vips OR id IN (shop.vips)",
            "id IN (SELECT v.id FROM shop.vips AS v)",
            "dictGet(shop.names, 'name', id)",
            "arrayMap(item -> item.price, items)",
            "items[1].size.width",
            "'u.name' || 1.5",
        ] {
            assert!(found(text).is_empty(), "{text}");
        }
    }
}
