//! One statement, lexed and parsed, and what can be asked of it whether or not it may run.

mod show;
mod unparsed;
mod volatile;

use std::borrow::Cow;

pub(crate) use self::{show::is_private_show, unparsed::possible_reads, volatile::is_volatile};
use super::{
    params::{self, Params},
    rules::calls::function_calls,
    targets::{Target, targets},
    tokens::{OwnedTokens, Tokens},
    tree::{Tree, parse_tokens},
};
use crate::{error::Result, store::HeapBytes};

/// A statement with its Identifier parameters filled in, so that it is what ClickHouse will read.
pub(crate) struct ParsedStatement {
    /// For the read-only rules, and for whatever must also hold where the tree is not whole.
    tokens: OwnedTokens,
    tree: Tree,
}

impl ParsedStatement {
    /// Fails if `sql` is too long, does not split into the tokens of one statement, or lacks the
    /// value of an Identifier. Syntax that the grammar lacks is no failure.
    pub(crate) fn new(sql: &str, params: &Params) -> Result<Self> {
        let tokens = Tokens::within_limit(sql)?;
        params::check_uses(&tokens, params)?;
        Ok(match params::inline_identifiers(&tokens, params)? {
            Some(inlined) => Self::of(Tokens::new(&inlined)?),
            None => Self::of(tokens),
        })
    }

    /// Leaves the Identifiers as they are if they cannot all be filled in.
    pub(super) fn with_any_params(tokens: Tokens, params: &Params) -> Self {
        let inlined = params::inline_identifiers(&tokens, params).ok().flatten();
        Self::of(inlined.as_deref().and_then(|sql| Tokens::new(sql).ok()).unwrap_or(tokens))
    }

    pub(super) fn of(tokens: Tokens) -> Self {
        Self { tree: parse_tokens(&tokens), tokens: tokens.into_owned() }
    }

    pub(super) fn tokens(&self) -> Tokens<'_> {
        self.tokens.borrowed()
    }

    /// The text that positions in the tree refer to.
    pub(crate) fn sql(&self) -> &str {
        self.tokens().sql
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(super) fn into_tree(self) -> Tree {
        self.tree
    }

    /// All that its author spelt out: each name, string, number and keyword, without its quotes.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let tokens = self.tokens();
        (0..tokens.len()).map(move |at| tokens.value(at))
    }

    /// Each name that may be called as a function, even in a part that the grammar lacks. Keywords
    /// before a bracket are among them.
    pub(crate) fn called_names(&self) -> Vec<Cow<'_, str>> {
        function_calls(&self.tokens()).into_iter().map(|call| call.name).collect()
    }

    /// The tables that it names. Where the tree is not whole, this is a best effort.
    pub(crate) fn targets(&self, params: &Params, default_database: &str) -> Vec<Target> {
        let mut found = targets(&self.tree, params, default_database);
        if !self.tree.is_whole() {
            found.extend(unparsed::in_fragments(&self.tokens(), params, default_database));
        }
        found
    }
}

impl HeapBytes for ParsedStatement {
    fn heap_bytes(&self) -> usize {
        self.tokens.heap_bytes() + self.tree.heap_bytes()
    }
}
