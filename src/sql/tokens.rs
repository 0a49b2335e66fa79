//! The significant tokens of one statement, with their brackets matched.

use std::{borrow::Cow, ops::Range};

use super::{
    lexer::{Lexer, Token, TokenKind},
    quote,
};
use crate::{
    error::{Kind, Result},
    store::HeapBytes,
    text::clip,
};

/// ClickHouse's own default `max_query_size`.
pub(crate) const MAX_SQL_BYTES: usize = 256 * 1024;

/// Deeper than ClickHouse's own parser goes with subqueries, and shallow enough for our stack.
const MAX_NESTING: usize = 400;
/// Of the token at a fault. An unclosed quote's runs to the end of the SQL.
const NEAR_CHARS: usize = 20;

/// Where a token lies in its SQL.
#[derive(Clone, Copy)]
struct Place {
    kind: TokenKind,
    start: usize,
    end: usize,
    /// For an opening bracket the index of its partner; for any other token its own.
    partner: usize,
}

/// Every method takes any index: past either end there is simply no match.
pub(super) struct Tokens<'a> {
    pub(super) sql: &'a str,
    list: Cow<'a, [Place]>,
}

/// Tokens with their own copy of the SQL.
pub(super) struct OwnedTokens {
    sql: String,
    list: Vec<Place>,
}

impl OwnedTokens {
    pub(super) fn borrowed(&self) -> Tokens<'_> {
        Tokens { sql: &self.sql, list: Cow::Borrowed(&self.list) }
    }
}

impl HeapBytes for OwnedTokens {
    fn heap_bytes(&self) -> usize {
        self.sql.len() + self.list.capacity() * size_of::<Place>()
    }
}

impl<'a> Tokens<'a> {
    pub(super) fn new(sql: &'a str) -> Result<Self> {
        let mut list: Vec<_> = Lexer::new(sql).filter(Token::is_significant).collect();
        if let Some(token) = list.iter().find(|t| t.kind == TokenKind::Invalid) {
            return Err(malformed("an unclosed quote or comment, or a stray character", token));
        }
        while list.pop_if(|t| matches!(t.text, ";" | "\\G")).is_some() {}

        let place = |(partner, token): (usize, &Token)| Place {
            kind: token.kind,
            start: token.start,
            end: token.end(),
            partner,
        };
        let mut places: Vec<_> = list.iter().enumerate().map(place).collect();
        let mut open = Vec::new();
        for (index, token) in list.iter().enumerate() {
            match token.kind {
                TokenKind::Open if open.len() == MAX_NESTING => {
                    return Err(Kind::InvalidArgument
                        .because(format!("Brackets nest more than {MAX_NESTING} deep."))
                        .hint("Flatten the query, for example with WITH."));
                }
                TokenKind::Open => open.push(index),
                TokenKind::Close => match open.pop().map(|at| (at, list[at].text, token.text)) {
                    Some((at, "(", ")") | (at, "[", "]") | (at, "{", "}")) => {
                        places[at].partner = index
                    }
                    _ => return Err(malformed("a bracket that closes nothing", token)),
                },
                TokenKind::Symbol if token.text == ";" => return Err(several_statements()),
                _ => {}
            }
        }
        match open.pop() {
            Some(at) => Err(malformed("a bracket that is never closed", &list[at])),
            None => Ok(Self { sql, list: places.into() }),
        }
    }

    /// As [`Self::new`], for SQL whose length has not been checked.
    pub(super) fn within_limit(sql: &'a str) -> Result<Self> {
        check_length(sql.len())?;
        Self::new(sql)
    }

    pub(super) fn into_owned(self) -> OwnedTokens {
        OwnedTokens { sql: self.sql.into(), list: self.list.into_owned() }
    }

    fn get(&self, at: usize) -> Option<Token<'a>> {
        let Place { kind, start, end, .. } = *self.list.get(at)?;
        Some(Token { kind, start, text: self.sql.get(start..end)? })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Token<'a>> {
        (0..self.len()).filter_map(|at| self.get(at))
    }

    /// The comments before, between and after the tokens.
    pub(super) fn comments(&self) -> impl Iterator<Item = Token<'a>> {
        let starts = [0].into_iter().chain(self.list.iter().map(|place| place.end));
        let ends = self.list.iter().map(|place| place.start).chain([self.sql.len()]);
        let gaps = starts.zip(ends).filter_map(|(start, end)| self.sql.get(start..end));
        let gaps = gaps.filter(|gap| !gap.trim_ascii().is_empty());
        gaps.flat_map(Lexer::new).filter(|token| token.kind == TokenKind::Comment)
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(super) fn kind(&self, at: usize) -> Option<TokenKind> {
        self.list.get(at).map(|token| token.kind)
    }

    pub(super) fn text(&self, at: usize) -> &'a str {
        self.get(at).map_or("", |token| token.text)
    }

    /// Whether the token is this keyword or symbol. Quoted text never is, having its quotes.
    pub(super) fn is(&self, at: usize, text: &str) -> bool {
        // Most tests fail on the length alone, which is quicker than taking the token's text.
        self.list.get(at).is_some_and(|place| place.end - place.start == text.len())
            && self.text(at).eq_ignore_ascii_case(text)
    }

    pub(super) fn is_any(&self, at: usize, texts: &[&str]) -> bool {
        let text = self.text(at);
        texts.iter().any(|other| text.eq_ignore_ascii_case(other))
    }

    pub(super) fn follows(&self, at: usize, texts: &[&str]) -> bool {
        at > 0 && self.is_any(at - 1, texts)
    }

    pub(super) fn is_name(&self, at: usize) -> bool {
        matches!(self.kind(at), Some(TokenKind::Word | TokenKind::QuotedName))
    }

    /// What a name or a string stands for.
    pub(super) fn value(&self, at: usize) -> Cow<'a, str> {
        self.get(at).map_or("".into(), |token| quote::unquote(&token))
    }

    /// As [`Self::value`], but exact where that is not UTF-8.
    pub(super) fn bytes(&self, at: usize) -> Cow<'a, [u8]> {
        self.get(at).map_or(Cow::default(), |token| quote::unquote_bytes(&token))
    }

    /// Every name in the statement, keywords included.
    pub(super) fn names(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let names = (0..self.len()).filter(|at| self.is_name(*at));
        names.map(|at| self.value(at))
    }

    /// The tokens of the name at `start`, with its further parts if it has dots.
    pub(super) fn dotted_name(&self, start: usize) -> Option<Range<usize>> {
        let mut end = start + 1;
        while self.is(end, ".") && self.is_name(end + 1) {
            end += 2;
        }
        self.is_name(start).then_some(start..end)
    }

    /// Every name in the statement, keywords included, each with its dotted parts.
    pub(super) fn dotted_names(&self) -> impl Iterator<Item = Range<usize>> {
        let from =
            |start: usize| self.dotted_name((start..self.len()).find(|at| self.is_name(*at))?);
        std::iter::successors(from(0), move |last| from(last.end))
    }

    /// The index after this token or, for an opening bracket, after its partner.
    pub(super) fn after(&self, at: usize) -> usize {
        self.list.get(at).map_or(at, |place| place.partner) + 1
    }

    /// The tokens between the bracket at `open` and its partner.
    pub(super) fn inside(&self, open: usize) -> Range<usize> {
        open + 1..self.after(open) - 1
    }

    /// The tokens of `range` that are in no deeper bracket.
    pub(super) fn level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let steps = std::iter::successors(Some(range.start), |at| Some(self.after(*at)));
        steps.take_while(move |at| *at < range.end)
    }

    /// `range` split at its own commas.
    pub(super) fn items(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let commas = self.level(range.clone()).filter(|at| self.is(*at, ","));
        let mut start = range.start;
        let items = commas.chain([range.end]);
        let items = items.map(|end| std::mem::replace(&mut start, end + 1)..end);
        items.filter(|item| !item.is_empty()).collect()
    }

    /// Where a run of tokens lies in the SQL. An empty run lies just after the token before it.
    pub(super) fn span(&self, range: Range<usize>) -> Range<usize> {
        let last = range.end.min(self.len()).checked_sub(1);
        let end = last.map_or(0, |last| self.list[last].end);
        let start = self.list.get(range.start).map_or(end, |token| token.start);
        start.min(end)..end
    }

    pub(super) fn source(&self, range: Range<usize>) -> &'a str {
        &self.sql[self.span(range)]
    }
}

pub(super) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_SQL_BYTES {
        return Ok(());
    }
    Err(Kind::InvalidArgument
        .because(format!("The SQL is longer than {MAX_SQL_BYTES} bytes."))
        .hint("Pass long lists as an Array parameter, or use a subquery."))
}

pub(super) fn several_statements() -> crate::error::Error {
    Kind::NotReadOnly
        .because("The query holds more than one statement.")
        .hint("Send one statement a call.")
}

fn malformed(fault: &str, token: &Token) -> crate::error::Error {
    let position = token.start + 1;
    let near = clip(token.text, NEAR_CHARS);
    Kind::InvalidArgument
        .because(format!("The SQL has {fault} at position {position}: {near}"))
        .hint("Correct the SQL. Names with unusual characters go in `backticks`.")
}
