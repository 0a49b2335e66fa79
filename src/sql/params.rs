//! `{name:Type}` placeholders and the JSON values bound to them.

use std::ops::Range;

use serde_json::Value;

use super::{binding, edits::Edits, lexer::TokenKind, quote, tokens::Tokens, types::Type};
use crate::{
    error::{Error, Kind, Result},
    text::clip,
};

pub(crate) type Params = serde_json::Map<String, Value>;

pub(crate) struct Placeholder<'a> {
    pub(crate) name: &'a str,
    pub(crate) type_name: &'a str,
    tokens: Range<usize>,
}

pub(crate) fn placeholders<'a>(tokens: &Tokens<'a>) -> impl Iterator<Item = Placeholder<'a>> {
    let opens = (0..tokens.len()).filter(|&at| {
        tokens.is(at, "{") && tokens.kind(at + 1) == Some(TokenKind::Word) && tokens.is(at + 2, ":")
    });
    opens.map(|open| Placeholder {
        name: tokens.text(open + 1),
        type_name: tokens.source(open + 3..tokens.inside(open).end),
        tokens: open..tokens.after(open),
    })
}

/// The SQL with each `{name:Identifier}` replaced by the quoted name, so that every later check
/// sees what ClickHouse will. `None` if there are none.
pub(super) fn inline_identifiers(tokens: &Tokens, params: &Params) -> Result<Option<String>> {
    let mut edits = None::<Edits>;
    let mut added = 0;
    for placeholder in placeholders(tokens).filter(|p| p.type_name == "Identifier") {
        let Value::String(name) = value_of(&placeholder, params)? else {
            return Err(invalid(placeholder.name, "names something, so it must be a string"));
        };
        added += name.len();
        super::validated::check_length(added)?;
        // The spaces keep it from fusing with a quoted name beside it.
        let name = format!(" {} ", quote::name(name));
        edits.get_or_insert_default().replace(placeholder.tokens, name);
    }
    Ok(edits.map(|edits| edits.apply(tokens)))
}

/// Each placeholder's name and its value in the text form that ClickHouse parses.
pub(super) fn bind(tokens: &Tokens, params: &Params) -> Result<Vec<(String, String)>> {
    let mut bound = std::collections::BTreeMap::new();
    for placeholder in placeholders(tokens) {
        if bound.contains_key(placeholder.name) {
            continue;
        }
        let kind = Type::parse(placeholder.type_name).unwrap_or(Type::Other);
        let text = binding::text(value_of(&placeholder, params)?, &kind)
            .map_err(|(fault, hint)| invalid(placeholder.name, fault).hint(hint))?;
        bound.insert(placeholder.name.to_owned(), text);
    }
    Ok(bound.into_iter().collect())
}

fn value_of<'p>(placeholder: &Placeholder, params: &'p Params) -> Result<&'p Value> {
    let value = params.get(placeholder.name);
    value.ok_or_else(|| invalid(placeholder.name, "has no value"))
}

fn invalid(name: &str, fault: &str) -> Error {
    let name = clip(name, 60);
    Kind::InvalidArgument
        .because(format!("The parameter `{name}` {fault}."))
        .hint(format!("Pass it in `params`, as {{\"{name}\": value}}."))
}
