//! `{name:Type}` placeholders and the JSON values bound to them.

pub(crate) mod binding;
mod exactness;
pub(crate) mod instant;
pub(crate) mod parameter_type;
mod parameter_value;
pub(crate) mod template;

use std::{
    collections::{BTreeMap, HashMap},
    io,
    ops::Range,
};

use serde_json::Value;

use self::parameter_type::ParameterType;
use super::{
    edits::Edits,
    lexer::TokenKind,
    quote,
    tokens::{Tokens, check_length},
    types::Type,
};
use crate::{
    error::{Error, Kind, Result},
    text::{QUOTED_CHARS, clip},
};

pub(crate) type Params = serde_json::Map<String, Value>;

/// The most that one call's parameters may take as compact JSON, whether or not the SQL uses them.
const MAX_PARAMS_BYTES: usize = 1024 * 1024;
/// The same, with each counted as often as it is used. We and ClickHouse may copy it for each use.
const MAX_USED_BYTES: usize = 16 * MAX_PARAMS_BYTES;
/// A value is checked once for each type that its name is given.
const MAX_TYPES_A_NAME: usize = 16;

/// Copies nothing, and stops reading at the limit.
pub(crate) fn check_size(params: &Params) -> Result<()> {
    serde_json::to_writer(Allowance(MAX_PARAMS_BYTES), params).map_err(|_| {
        Kind::InvalidArgument
            .because(format!("The parameters take more than {MAX_PARAMS_BYTES} bytes as JSON."))
            .hint("Leave out unused parameters, split the list over several calls, or select the values with a subquery.")
    })
}

pub(super) fn check_uses(tokens: &Tokens, params: &Params) -> Result<()> {
    let mut allowance = Allowance(MAX_USED_BYTES);
    let mut values = placeholders(tokens).filter_map(|it| params.get(it.name));
    values.try_for_each(|value| serde_json::to_writer(&mut allowance, value)).map_err(|_| {
        Kind::InvalidArgument
            .because(format!(
                "Counted once for each use, the parameters take more than {MAX_USED_BYTES} bytes."
            ))
            .hint("Name a long one once, as in WITH {name:String} AS name, and use that name.")
    })
}

/// Discards what is written, and fails once that is more than so many bytes.
struct Allowance(usize);

impl io::Write for Allowance {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Placeholder<'a> {
    pub(crate) name: &'a str,
    pub(crate) type_name: &'a str,
    /// Whether it stands for a name. The tree reads a type in quotes as it does a bare one.
    pub(crate) is_identifier: bool,
    tokens: Range<usize>,
}

pub(super) fn placeholders<'a>(tokens: &Tokens<'a>) -> impl Iterator<Item = Placeholder<'a>> {
    // ClickHouse takes no placeholder inside another, and each would be a long type to parse.
    let mut end = 0;
    (0..tokens.len()).filter_map(move |at| {
        let found = placeholder_at(tokens, at).filter(|_| at >= end)?;
        end = found.tokens.end;
        Some(found)
    })
}

pub(super) fn placeholder_at<'a>(tokens: &Tokens<'a>, open: usize) -> Option<Placeholder<'a>> {
    let is_one = tokens.is(open, "{")
        && tokens.kind(open + 1) == Some(TokenKind::Word)
        && tokens.is(open + 2, ":");
    is_one.then(|| Placeholder {
        name: tokens.text(open + 1),
        type_name: tokens.source(open + 3..tokens.inside(open).end),
        is_identifier: tokens.is_name(open + 3)
            && tokens.value(open + 3) == "Identifier"
            && tokens.is(open + 4, "}"),
        tokens: open..tokens.after(open),
    })
}

/// The SQL with each `{name:Identifier}` replaced by the quoted name, so that every later check
/// sees what ClickHouse will. `None` if there are none.
pub(super) fn inline_identifiers(tokens: &Tokens, params: &Params) -> Result<Option<String>> {
    let mut edits = None::<Edits>;
    let mut added = 0;
    for placeholder in placeholders(tokens).filter(|it| it.is_identifier) {
        let Value::String(name) = value_of(&placeholder, params)? else {
            return Err(invalid(placeholder.name, "names something, so it must be a string"));
        };
        added += name.len();
        check_length(added)?;
        // The spaces keep it from fusing with a quoted name beside it.
        let name = format!(" {} ", quote::name(name));
        edits.get_or_insert_default().replace(placeholder.tokens, name);
    }
    Ok(edits.map(|edits| edits.apply(tokens)))
}

/// Each placeholder's name and its value in the text form that ClickHouse parses.
pub(super) fn bind(tokens: &Tokens, params: &Params) -> Result<Vec<(String, String)>> {
    let mut bound = BTreeMap::new();
    let mut types_by_name = HashMap::<_, Vec<_>>::new();
    for placeholder in placeholders(tokens) {
        // ClickHouse reads the one text as each type that the name is given.
        let types = types_by_name.entry(placeholder.name).or_default();
        if types.contains(&placeholder.type_name) {
            continue;
        } else if types.len() == MAX_TYPES_A_NAME {
            let fault = format!("is given more than {MAX_TYPES_A_NAME} types");
            return Err(
                invalid(placeholder.name, &fault).hint("Keep to one, and convert it in the SQL.")
            );
        }
        types.push(placeholder.type_name);
        let kind = Type::of(placeholder.type_name).under_own_names();
        let value = value_of(&placeholder, params)?;
        if !bound.contains_key(placeholder.name) {
            let text = binding::text(value, kind.class())
                .map_err(|(fault, hint)| invalid(placeholder.name, fault).hint(hint))?;
            bound.insert(placeholder.name.to_owned(), text);
        }
        if let Some(kind) = ParameterType::of(&kind)
            && !exactness::is_exact(&kind, value)
        {
            return Err(invalid(placeholder.name, &format!("must be {}", kind.expected())).hint(
                "Correct the value, or give it a type that holds it: one with a wider range, a finer scale, or Nullable for null.",
            ));
        }
    }
    Ok(bound.into_iter().collect())
}

fn value_of<'p>(placeholder: &Placeholder, params: &'p Params) -> Result<&'p Value> {
    let value = params.get(placeholder.name);
    value.ok_or_else(|| invalid(placeholder.name, "has no value"))
}

fn invalid(name: &str, fault: &str) -> Error {
    let name = clip(name, QUOTED_CHARS);
    Kind::InvalidArgument
        .because(format!("The parameter `{name}` {fault}."))
        .hint(format!("Pass it in `params`, as {{\"{name}\": value}}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_limit_is_one_mebibyte_of_json() {
        let sized = |bytes: usize| {
            let text = "x".repeat(bytes - r#"{"p":""}"#.len());
            check_size(&Params::from_iter([("p".to_owned(), text.into())]))
        };
        assert!(sized(1_048_576).is_ok());
        assert!(sized(1_048_577).unwrap_err().message.contains("1048576"));
    }
}
