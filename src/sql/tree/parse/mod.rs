//! The parser's place in the tokens, and the steps that every rule takes.
//!
//! ClickHouse reserves no word, so a few rules try one reading and then another. Each token that
//! is read is paid for from an allowance, which keeps the whole linear in the SQL's length.

mod call;
mod data_type;
mod foreign;
mod from;
mod matcher;
mod operand;
mod operators;
mod pipes;
mod query;
mod select;
mod statement;
mod words;

pub(crate) use self::foreign::{ORDERINGS, parse_foreign};
use super::*;
use crate::sql::{
    lexer::TokenKind,
    tokens::{MAX_SQL_BYTES, Tokens},
};

/// The most levels in a tree. ClickHouse's own default allows about as many.
pub(crate) const MAX_DEPTH: usize = 500;
/// How many levels a query counts for, as its rules take more of the stack than an expression's.
const QUERY_LEVELS: usize = 4;
/// How many times over the SQL may be read or copied.
const READINGS: usize = 32;

/// The tree of SQL that has not been split into tokens yet.
pub(crate) fn parse(sql: &str) -> Tree {
    match Tokens::within_limit(sql) {
        Ok(tokens) => parse_tokens(&tokens),
        Err(_) => Tree::MALFORMED,
    }
}

pub(in crate::sql) fn parse_tokens(tokens: &Tokens) -> Tree {
    let mut tree = Parser::new(tokens).statement();
    tree.find_ctes(false);
    tree
}

/// Each rule returns `None` if the tokens do not follow it, and may then have moved past some.
struct Parser<'t> {
    tokens: &'t Tokens<'t>,
    at: usize,
    /// The furthest token that any reading came to, which is where a mistake most likely is.
    furthest: usize,
    /// The level of the node that is being parsed, and the deepest level beneath it so far.
    depth: usize,
    deepest: usize,
    /// In bytes of SQL.
    allowance: usize,
    /// The part of that which may go on copies, since those take memory too.
    copy_allowance: usize,
    is_too_complex: bool,
    /// The token at the first part that was passed over.
    skipped: Option<usize>,
    /// Whether it takes the syntax in [`foreign`] too.
    reads_foreign: bool,
}

impl<'t> Parser<'t> {
    fn new(tokens: &'t Tokens<'t>) -> Self {
        Self {
            tokens,
            at: 0,
            furthest: 0,
            depth: 0,
            deepest: 0,
            allowance: tokens.sql.len() * READINGS,
            copy_allowance: MAX_SQL_BYTES,
            is_too_complex: false,
            skipped: None,
            reads_foreign: false,
        }
    }

    fn spend(&mut self, bytes: usize) {
        self.is_too_complex |= bytes > self.allowance;
        self.allowance = self.allowance.saturating_sub(bytes);
    }

    fn pay_for_copy(&mut self, price: usize) -> Option<()> {
        self.spend(price);
        self.is_too_complex |= price > self.copy_allowance;
        self.copy_allowance = self.copy_allowance.saturating_sub(price);
        (!self.is_too_complex).then_some(())
    }

    fn advance(&mut self) {
        self.spend(self.tokens.text(self.at).len());
        self.at += 1;
        self.furthest = self.furthest.max(self.at);
    }

    fn kind(&self) -> Option<TokenKind> {
        self.tokens.kind(self.at)
    }

    /// Whether the next tokens are these words or symbols, which are separated by spaces.
    fn is(&self, words: &str) -> bool {
        words.split(' ').zip(self.at..).all(|(word, at)| self.tokens.is(at, word))
    }

    fn is_any(&self, words: &[&str]) -> bool {
        self.tokens.is_any(self.at, words)
    }

    fn is_at_end(&self) -> bool {
        matches!(self.kind(), None | Some(TokenKind::Close))
    }

    fn take(&mut self, words: &str) -> bool {
        let is_there = self.is(words);
        if is_there {
            words.split(' ').for_each(|_| self.advance());
        }
        is_there
    }

    fn expect(&mut self, words: &str) -> Option<()> {
        self.take(words).then_some(())
    }

    fn take_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|words| self.take(words))
    }

    /// The meaning of whichever of `choices` is next.
    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(words, _)| self.take(words)).map(|(_, meaning)| *meaning)
    }

    /// What `rule` finds after `words`. The inner `None` says that they are not there.
    fn after<T>(&mut self, words: &str, rule: impl Rule<'t, T>) -> Option<Option<T>> {
        if self.take(words) { rule(self).map(Some) } else { Some(None) }
    }

    /// Leaves the parser as it was if `rule` fails.
    fn attempt<T>(&mut self, rule: impl Rule<'t, T>) -> Option<T> {
        let before = (self.at, self.depth, self.deepest, self.skipped);
        let found = rule(self);
        if found.is_none() {
            (self.at, self.depth, self.deepest, self.skipped) = before;
        }
        found
    }

    /// Runs `rule` for a node that is `levels` beneath the present one.
    fn beneath<T>(&mut self, levels: usize, rule: impl Rule<'t, T>) -> Option<T> {
        let depth = self.depth;
        let deepest = self.deepest;
        (self.depth, self.deepest) = (depth + levels, depth);
        let found = self.wrap(levels).and_then(|()| with_stack(|| rule(self)));
        (self.depth, self.deepest) = (depth, deepest.max(self.deepest));
        found
    }

    /// Notes that all of the present node so far is to go `levels` beneath a new one.
    fn wrap(&mut self, levels: usize) -> Option<()> {
        self.deepest += levels;
        self.is_too_complex |= self.deepest > MAX_DEPTH;
        (!self.is_too_complex).then_some(())
    }

    /// What `rule` finds, and what a copy of that is to cost.
    fn priced<T>(&mut self, rule: impl Rule<'t, T>) -> Option<(T, usize)> {
        let before = self.allowance;
        rule(self).map(|found| (found, before - self.allowance))
    }

    fn bracketed<T>(&mut self, rule: impl Rule<'t, T>) -> Option<T> {
        self.expect("(")?;
        let found = rule(self)?;
        self.expect(")").map(|()| found)
    }

    /// As [`Self::bracketed`], but passes over a bracket that `rule` cannot read, so that the rest
    /// of the statement is still known. The inner `None` says that it did.
    fn bracketed_or_skipped<T>(&mut self, rule: impl Rule<'t, T>) -> Option<Option<T>> {
        let end = self.tokens.after(self.at);
        let skipped = self.skipped;
        self.is("(").then_some(())?;
        let found = self.bracketed(rule);
        if found.is_none() {
            self.skipped = self.skipped.or(skipped).or(Some(self.furthest));
            // The rule may have looked ahead through all that is passed over.
            self.spend(end.saturating_sub(self.at));
            self.at = end;
        }
        (!self.is_too_complex).then_some(found)
    }

    /// One or more, separated by commas.
    fn list<T>(&mut self, rule: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.take(",") {
            items.push(rule(self)?);
        }
        Some(items)
    }

    fn token(&mut self, kind: TokenKind) -> Option<&'t str> {
        let text = (self.kind() == Some(kind)).then(|| self.tokens.text(self.at))?;
        self.advance();
        Some(text)
    }

    fn text(&mut self) -> Option<Vec<u8>> {
        let at = self.at;
        self.token(TokenKind::Text).map(|_| self.tokens.bytes(at).into())
    }

    /// One word or quoted name.
    fn identifier(&mut self) -> Option<String> {
        let bytes = self.tokens.is_name(self.at).then(|| self.tokens.bytes(self.at))?;
        let name = String::from_utf8(bytes.into()).ok().filter(|name| !name.is_empty())?;
        self.advance();
        Some(name)
    }

    fn identifiers(&mut self) -> Option<Vec<String>> {
        self.list(Self::identifier)
    }
}

trait Rule<'t, T>: FnOnce(&mut Parser<'t>) -> Option<T> {}

impl<'t, T, F: FnOnce(&mut Parser<'t>) -> Option<T>> Rule<'t, T> for F {}
