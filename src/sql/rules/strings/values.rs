//! What an argument's value can be, where the statement's text and parameters settle that.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::positions::Position;
use crate::{
    error::Result,
    sql::{
        lexer::TokenKind,
        params::{self, Params},
        quote,
        tokens::Tokens,
        types::{Class, Type},
    },
};

pub(super) struct Values<'a> {
    tokens: &'a Tokens<'a>,
    /// Each parameter as ClickHouse will read it.
    params: HashMap<String, String>,
    /// The names that are arguments, and are otherwise only ever defined as `literal AS name`,
    /// each with where those literals start.
    names: Option<HashMap<Cow<'a, str>, Vec<usize>>>,
}

impl<'a> Values<'a> {
    pub(super) fn new(
        tokens: &'a Tokens<'a>,
        positions: &[Position],
        params: &Params,
    ) -> Result<Self> {
        let read = |text: &str| {
            String::from_utf8_lossy(&quote::unescape(text.as_bytes(), None)).into_owned()
        };
        let params =
            params::bind(tokens, params)?.into_iter().map(|(name, text)| (name, read(&text)));
        Ok(Self { tokens, params: params.collect(), names: Some(names(tokens, positions)) })
    }

    pub(super) fn forget_names(&mut self) {
        self.names = None;
    }

    pub(super) fn trusts_names(&self) -> bool {
        self.names.is_some()
    }

    /// Every text that the argument can stand for, or `None` if that is not known.
    pub(super) fn of(&self, argument: Range<usize>) -> Option<impl Iterator<Item = Cow<'_, str>>> {
        let at = argument.start;
        if self.tokens.after(at) != argument.end {
            return None;
        }
        let definitions = match is_literal(self.tokens, at) {
            true => &[][..],
            false => self.definitions(at).filter(|definitions| !definitions.is_empty())?,
        };
        // Where its alias is not in force, a table function takes the name itself for the text.
        Some(std::iter::once(at).chain(definitions.iter().copied()).map(|at| self.text(at)))
    }

    /// Every string and parameter in the statement.
    pub(super) fn all(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let strings =
            (0..self.tokens.len()).filter(|at| self.tokens.kind(*at) == Some(TokenKind::Text));
        strings.map(|at| self.text(at)).chain(self.params.values().map(Cow::from))
    }

    /// Whether the argument surely names a format other than Values, the only one with expressions.
    pub(super) fn is_plain_format(&self, argument: Range<usize>) -> bool {
        let name = self.text(argument.start);
        self.is_as_written(&argument)
            && !["Values", "auto"].iter().any(|other| name.eq_ignore_ascii_case(other))
    }

    /// Whether the argument is a literal, or a name that is no alias.
    pub(super) fn is_as_written(&self, argument: &Range<usize>) -> bool {
        let at = argument.start;
        self.tokens.after(at) == argument.end
            && (is_literal(self.tokens, at) || self.definitions(at).is_some_and(<[_]>::is_empty))
    }

    fn definitions(&self, at: usize) -> Option<&[usize]> {
        let names = self.names.as_ref().filter(|_| self.tokens.is_name(at))?;
        names.get(&self.tokens.value(at)).map(Vec::as_slice)
    }

    fn text(&self, at: usize) -> Cow<'_, str> {
        let param =
            params::placeholder_at(self.tokens, at).and_then(|found| self.params.get(found.name));
        param.map_or_else(|| self.tokens.value(at), Cow::from)
    }
}

/// A string, a number, or a parameter whose type leaves its text as it is.
fn is_literal(tokens: &Tokens, at: usize) -> bool {
    let keeps_text = |kind: Type| *kind.class() == Class::String || kind.class().is_number();
    matches!(tokens.kind(at), Some(TokenKind::Text | TokenKind::Number))
        || params::placeholder_at(tokens, at).is_some_and(|it| keeps_text(Type::of(it.type_name)))
}

fn names<'a>(tokens: &Tokens<'a>, positions: &[Position]) -> HashMap<Cow<'a, str>, Vec<usize>> {
    let arguments = positions.iter().map(|position| position.argument.as_ref());
    let is_word = |argument: &&Range<usize>| argument.len() == 1 && tokens.is_name(argument.start);
    let uses: HashSet<_> =
        arguments.flatten().filter(is_word).map(|argument| argument.start).collect();
    let mut names: HashMap<_, _> = uses.iter().map(|at| (tokens.value(*at), Vec::new())).collect();
    if names.is_empty() {
        return names;
    }
    let starts = (0..tokens.len()).filter(|at| tokens.follows(*at, &["WITH", "SELECT", ","]));
    let literals =
        starts.filter(|at| tokens.is(tokens.after(*at), "AS") && is_literal(tokens, *at));
    let defined: HashMap<_, _> = literals.map(|at| (tokens.after(at) + 1, at)).collect();
    for at in (0..tokens.len()).filter(|at| tokens.is_name(*at) && !uses.contains(at)) {
        let name = tokens.value(at);
        let names_other =
            tokens.follows(at, &["{"]) || tokens.follows(at, &["FORMAT"]) && at + 1 == tokens.len();
        match (defined.get(&at), names.get_mut(&name)) {
            (Some(literal), Some(known)) => known.push(*literal),
            // Any other mention may define it: a bare alias, a lambda's argument, a list of columns.
            (None, Some(_)) if !names_other => {
                names.remove(&name);
            }
            _ => {}
        }
    }
    names
}
