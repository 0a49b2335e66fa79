//! What a string that runs as SQL may hold: constants, and built-in functions of them.

use super::{positions::runs_string, unknown_calls};
use crate::{
    sql::{
        lexer::{Lexer, TokenKind},
        params::placeholders,
        rules::{calls::function_calls, loose_heredoc::has_loose_heredoc, read_only},
        tokens::Tokens,
        tree::{is_membership, reads_dictionary},
        vocabulary::listed,
    },
    text::{QUOTED_CHARS, clip},
};

/// One parameter or alias can be used many times, so the strings' total has a limit of its own.
const MAX_BYTES: usize = 1024 * 1024;

/// What checking even an empty string costs, in bytes' worth of time.
const OVERHEAD_BYTES: usize = 8;

/// Functions that report on tables or on the server.
#[rustfmt::skip]
const REVEALING_FUNCTIONS: &[&str] = &[
    "hasColumnInTable", "getMacro", "getServerSetting", "getMergeTreeSetting", "assignCentroid",
    "showCertificate",
];

/// The words that bring an expression into a column's declaration.
const EXPRESSION_WORDS: &[&str] = &["DEFAULT", "ALIAS", "MATERIALIZED", "EPHEMERAL", "TTL"];

/// Completes "and here ...".
#[derive(Debug, thiserror::Error)]
pub(super) enum ContentFault {
    #[error("its value is computed, so it cannot be checked")]
    Unknown,
    #[error("it is malformed")]
    Malformed,
    #[error("it holds a comment, a quoted name or a string that is not in single quotes")]
    Ambiguous,
    #[error("it holds a subquery")]
    Subquery,
    #[error("it holds an IN that could read a table")]
    Set,
    #[error("it holds a parameter")]
    Placeholder,
    #[error("it calls {0}(), which is not allowed in a string")]
    Function(String),
    #[error("such strings come to more than {MAX_BYTES} bytes")]
    TooLong,
}

pub(crate) fn is_revealing_function(name: &str) -> bool {
    listed(REVEALING_FUNCTIONS, name)
}

/// What one statement's strings have held so far.
#[derive(Default)]
pub(super) struct StringContents {
    pub(super) functions: Vec<String>,
    pub(super) has_alias_column: bool,
    bytes: usize,
}

impl StringContents {
    /// ClickHouse cuts at the first bracket, whatever quotes or comments come before it.
    pub(super) fn aggregate(&mut self, text: &str) -> Result<(), ContentFault> {
        self.count(text)?;
        let (name, parameters) = text.split_once('(').unwrap_or((text, ""));
        let parameters = parameters.trim_end();
        self.functions.push(name.trim().into());
        self.expressions(parameters.strip_suffix(')').unwrap_or(parameters))
    }

    pub(super) fn structure(&mut self, text: &str) -> Result<(), ContentFault> {
        self.count(text)?;
        // This may be an ordinary value of `values()`, which need not be SQL at all.
        let capitals = text.to_ascii_uppercase();
        if !EXPRESSION_WORDS.iter().any(|word| capitals.contains(word)) {
            return Ok(());
        }
        let tokens = match split(text) {
            Ok(tokens) => tokens,
            Err(_) if is_prose(text) => return Ok(()),
            Err(fault) => return Err(fault),
        };
        let all = 0..tokens.len();
        self.has_alias_column |=
            all.clone().any(|at| tokens.is(at, "ALIAS") && at > 0 && !tokens.follows(at, &[","]));
        for column in tokens.items(all) {
            let mut declaration = tokens.level(column.clone()).skip(1);
            if let Some(start) = declaration.find(|at| tokens.is_any(*at, EXPRESSION_WORDS)) {
                self.expressions(tokens.source(start..column.end))?;
            }
        }
        Ok(())
    }

    /// Data that is, or that ClickHouse may take to be, in the Values format.
    pub(super) fn rows(&mut self, text: &str) -> Result<(), ContentFault> {
        self.count(text)?;
        let first = Lexer::new(text).find(|token| token.kind != TokenKind::Space);
        if first.is_none_or(|token| !token.text.starts_with(['(', '-', '/', '#', ',', ';']))
            || !text.contains('(')
        {
            return Ok(());
        }
        // Plain values are read by another parser, which knows nothing of these.
        let is_ambiguous = Lexer::new(text).any(|token| match token.kind {
            TokenKind::Comment | TokenKind::QuotedName => true,
            TokenKind::Text => !token.text.ends_with('\''),
            _ => false,
        });
        if is_ambiguous { Err(ContentFault::Ambiguous) } else { self.expressions(text) }
    }

    fn count(&mut self, text: &str) -> Result<(), ContentFault> {
        self.bytes += text.len() + OVERHEAD_BYTES;
        if self.bytes > MAX_BYTES { Err(ContentFault::TooLong) } else { Ok(()) }
    }

    fn expressions(&mut self, text: &str) -> Result<(), ContentFault> {
        let tokens = &split(text)?;
        for at in (0..tokens.len()).filter(|at| tokens.kind(*at) == Some(TokenKind::Word)) {
            let opens = at == 0 || tokens.follows(at, &["("]);
            if tokens.is(at, "SELECT") || opens && tokens.is_any(at, &["WITH", "FROM", "EXPLAIN"]) {
                return Err(ContentFault::Subquery);
            } else if tokens.is(at, "IN") && !is_list_of_literals(tokens, at) {
                return Err(ContentFault::Set);
            }
        }
        if placeholders(tokens).next().is_some() {
            return Err(ContentFault::Placeholder);
        }
        let calls = function_calls(tokens);
        let refused = calls.iter().find(|call| {
            read_only::is_closed_call(tokens, call)
                || is_revealing_function(&call.name)
                || reads_dictionary(&call.name)
                || runs_string(&call.name)
                || is_membership(&call.name) && !tokens.is(call.token, "IN")
        });
        let refused = refused.map(|call| &*call.name);
        if let Some(name) = refused.or_else(|| unknown_calls::functions(tokens, &calls).next()) {
            return Err(ContentFault::Function(clip(name, QUOTED_CHARS).into_owned()));
        }
        self.functions.extend(calls.into_iter().map(|call| call.name.into_owned()));
        Ok(())
    }
}

/// Only where every version of ClickHouse would find the same tokens.
fn split(text: &str) -> Result<Tokens<'_>, ContentFault> {
    Tokens::new(text).ok().filter(|_| !has_loose_heredoc(text)).ok_or(ContentFault::Malformed)
}

/// Whether `text` could call and read nothing, however it were split into tokens.
fn is_prose(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    !text.contains('(') && !words.any(|word| listed(&["in", "alias", "apply"], word))
}

/// Whether a bracket of nothing but strings and numbers follows the IN at `at`.
fn is_list_of_literals(tokens: &Tokens, at: usize) -> bool {
    let is_plain = |at| {
        tokens.is_any(at, &[",", "-"])
            || matches!(tokens.kind(at), Some(TokenKind::Text | TokenKind::Number))
    };
    tokens.is_any(at + 1, &["(", "["]) && tokens.inside(at + 1).all(is_plain)
}
