//! Splits SQL at the same places as ClickHouse does; tests compare it with `tokenizeQuery()`.

use std::collections::HashMap;

use memchr::{memchr, memchr2, memmem};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenKind {
    Space,
    Comment,
    Word,
    Number,
    /// A string literal in any spelling.
    Text,
    QuotedName,
    Open,
    Close,
    Dot,
    /// Any other operator or punctuation.
    Symbol,
    Invalid,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: TokenKind,
    pub(super) start: usize,
    pub(super) text: &'a str,
}

impl Token<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(super) fn is_significant(&self) -> bool {
        !matches!(self.kind, TokenKind::Space | TokenKind::Comment)
    }
}

/// Longest first, so that `<=>` is not read as `<=`.
const LONG_SYMBOLS: [&str; 16] = [
    "<=>", "!~*", "<=", "<>", ">=", "!=", "==", "->", "::", "||", "|>", "!~", "~*", "@@", "\\G",
    "−",
];

pub(super) struct Lexer<'a> {
    sql: &'a str,
    position: usize,
    previous: Option<Token<'a>>,
    /// Where each `$tag$` last occurs. Without it, many unclosed tags take quadratic time.
    last_tags: Option<HashMap<&'a str, usize>>,
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let start = self.position;
        let rest = self.sql.get(start..)?;
        let (kind, length) = self.measure(rest, rest.chars().next()?);
        let text = &rest[..length];
        let token = Token { kind, start, text };
        self.position += length;
        if token.is_significant() {
            self.previous = Some(token);
        }
        Some(token)
    }
}

impl<'a> Lexer<'a> {
    pub(super) fn new(sql: &'a str) -> Self {
        Self { sql, position: 0, previous: None, last_tags: None }
    }

    /// The kind and length of the token at the front of `rest`.
    fn measure(&mut self, rest: &'a str, first: char) -> (TokenKind, usize) {
        use TokenKind::*;
        let bytes = rest.as_bytes();
        match bytes {
            [b'x' | b'X', b'\'', _, ..] => digit_string(bytes, |b| b.is_ascii_hexdigit()),
            [b'b' | b'B', b'\'', _, ..] => digit_string(bytes, |b| matches!(b, b'0' | b'1')),
            [b'0'..=b'9', ..] => self.number(bytes),
            [b, ..] if is_word_byte(*b) => (Word, word_end(bytes)),
            [b, ..] if is_ascii_space(*b) => (Space, run_end(bytes, 0, is_ascii_space)),
            [b'\'', ..] => quoted(bytes, Text),
            [b'"' | b'`', ..] => quoted(bytes, QuotedName),
            [b'(' | b'[' | b'{', ..] => (Open, 1),
            [b')' | b']' | b'}', ..] => (Close, 1),
            [b',', ..] => (Symbol, 1),
            [b'.', ..] => self.dot(bytes),
            [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', b' ' | b'!', ..] => {
                (Comment, memchr(b'\n', bytes).unwrap_or(bytes.len()))
            }
            [b'/', b'*', ..] => block_comment(bytes),
            [b'$', ..] => self.dollar(rest),
            _ if first == '‘' && bytes.len() > 5 => curly_quoted(rest, '’', Text),
            _ if first == '“' && bytes.len() > 5 => curly_quoted(rest, '”', QuotedName),
            _ if is_space(first) => (Space, rest.len() - rest.trim_start_matches(is_space).len()),
            _ => match LONG_SYMBOLS.iter().find(|s| rest.starts_with(**s)) {
                Some(symbol) => (Symbol, symbol.len()),
                None if ";*+-/%=<>?^:|@~".contains(first) => (Symbol, 1),
                None => (Invalid, first.len_utf8()),
            },
        }
    }

    fn number(&self, bytes: &[u8]) -> (TokenKind, usize) {
        // After a dot only an integer can follow, so that `x.1.2` is two tuple accesses.
        let end = if self.previous.is_some_and(|t| t.kind == TokenKind::Dot) {
            digits_end(bytes, 0, false)
        } else {
            let (start, hex) = match bytes {
                [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (2, true),
                [b'0', b'b' | b'B', b'0' | b'1', ..] => (2, false),
                _ => (0, false),
            };
            let mut end = digits_end(bytes, start, hex);
            if bytes.get(end) == Some(&b'.') {
                end = digits_end(bytes, end + 1, hex);
            }
            exponent_end(bytes, end, if hex { b'p' } else { b'e' })
        };
        // A name may start with digits, as `2fa` does.
        match run_end(bytes, end, is_word_byte) {
            longer if longer == end => (TokenKind::Number, end),
            longer if bytes[..end].iter().all(|b| is_word_byte(*b)) => (TokenKind::Word, longer),
            longer => (TokenKind::Invalid, longer),
        }
    }

    fn dot(&self, bytes: &[u8]) -> (TokenKind, usize) {
        use TokenKind::*;
        let follows_operand = self.previous.is_some_and(|token| {
            matches!(token.kind, Word | QuotedName | Number) || matches!(token.text, ")" | "]")
        });
        let digit_follows = bytes.get(1).is_some_and(u8::is_ascii_digit);
        if self.position > 0 && (follows_operand || !digit_follows) {
            return (Dot, 1);
        }
        (Number, exponent_end(bytes, digits_end(bytes, 1, false), b'e'))
    }

    fn dollar(&mut self, rest: &'a str) -> (TokenKind, usize) {
        if let Some(tag) = tag_at(rest) {
            let sql = self.sql;
            let last_tags = self.last_tags.get_or_insert_with(|| {
                let starts = memchr::memchr_iter(b'$', sql.as_bytes());
                let tags = starts.filter_map(|start| Some((tag_at(&sql[start..])?, start)));
                tags.collect()
            });
            if last_tags.get(tag) >= Some(&(self.position + tag.len()))
                && let Some(body) = memmem::find(&rest.as_bytes()[tag.len()..], tag.as_bytes())
            {
                return (TokenKind::Text, body + 2 * tag.len());
            }
        }
        match rest.as_bytes() {
            [_, next, ..] if is_word_byte(*next) => (TokenKind::Word, word_end(rest.as_bytes())),
            _ => (TokenKind::Symbol, 1),
        }
    }
}

/// Each token's start, end and kind, for the test that compares them with ClickHouse's.
#[cfg(feature = "internals")]
pub(crate) fn token_spans(sql: &str) -> Vec<(usize, usize, String)> {
    Lexer::new(sql).map(|token| (token.start, token.end(), format!("{:?}", token.kind))).collect()
}

/// The `$tag$` at the front of `rest`, which starts with a dollar sign.
pub(super) fn tag_at(rest: &str) -> Option<&str> {
    let end = run_end(rest.as_bytes(), 1, is_word_byte);
    (rest.as_bytes().get(end) == Some(&b'$')).then(|| &rest[..=end])
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn is_ascii_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r' | '\u{85}' | '\u{a0}' | '\u{180e}' | '\u{2000}'..='\u{200d}')
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{202f}' | '\u{205f}' | '\u{2060}')
        || matches!(c, '\u{3000}' | '\u{feff}')
}

fn run_end(bytes: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|b| belongs(**b)).count()
}

fn word_end(bytes: &[u8]) -> usize {
    run_end(bytes, 0, |b| is_word_byte(b) || b == b'$')
}

/// Digits, with single underscores allowed between them.
fn digits_end(bytes: &[u8], start: usize, hex: bool) -> usize {
    let digit_at = |at: usize| {
        let byte = bytes.get(at);
        byte.is_some_and(|b| b.is_ascii_digit() || hex && b.is_ascii_hexdigit())
    };
    let mut end = start;
    while digit_at(end) || end > start && bytes.get(end) == Some(&b'_') && digit_at(end + 1) {
        end += 1;
    }
    end
}

fn exponent_end(bytes: &[u8], start: usize, marker: u8) -> usize {
    match &bytes[start..] {
        [m, b'+' | b'-', _, ..] if m.eq_ignore_ascii_case(&marker) => {
            digits_end(bytes, start + 2, false)
        }
        [m, _, ..] if m.eq_ignore_ascii_case(&marker) => digits_end(bytes, start + 1, false),
        _ => start,
    }
}

fn quoted(bytes: &[u8], kind: TokenKind) -> (TokenKind, usize) {
    let quote = bytes[0];
    let mut at = 1;
    while let Some(skip) = bytes.get(at..).and_then(|b| memchr2(quote, b'\\', b)) {
        at += skip;
        if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
            return (kind, at + 1);
        }
        at += 2;
    }
    (TokenKind::Invalid, bytes.len())
}

fn curly_quoted(rest: &str, closer: char, kind: TokenKind) -> (TokenKind, usize) {
    match rest.find(closer) {
        Some(at) => (kind, at + closer.len_utf8()),
        None => (TokenKind::Invalid, rest.len()),
    }
}

fn digit_string(bytes: &[u8], is_digit: impl Fn(u8) -> bool) -> (TokenKind, usize) {
    let end = run_end(bytes, 2, is_digit);
    match bytes.get(end) {
        Some(b'\'') => (TokenKind::Text, end + 1),
        _ => (TokenKind::Invalid, bytes.len()),
    }
}

fn block_comment(bytes: &[u8]) -> (TokenKind, usize) {
    let mut depth = 1;
    let mut at = 2;
    while let Some(pair) = bytes.get(at..at + 2) {
        match pair {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return (TokenKind::Comment, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    (TokenKind::Invalid, bytes.len())
}
