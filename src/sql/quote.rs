//! ClickHouse's quoting and escapes, in both directions.

use std::borrow::Cow;

use super::{
    lexer::{Token, TokenKind, tag_at},
    tokens::Tokens,
};

/// `name` as an identifier that cannot be taken for anything else.
pub(crate) fn name(name: &str) -> String {
    quoted(name, '`')
}

/// Whether `name` is ASCII letters, digits and underscores, and does not start with a digit.
pub(crate) fn is_plain_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `database.table`, with both parts quoted.
pub(crate) fn table(database: &str, table: &str) -> String {
    format!("{}.{}", name(database), name(table))
}

/// `text` as a string literal.
pub(crate) fn literal(text: &str) -> String {
    quoted(text, '\'')
}

/// Any bytes as a string literal.
pub(crate) fn bytes(bytes: &[u8]) -> String {
    let mut literal = String::from("'");
    for chunk in bytes.utf8_chunks() {
        literal += &escape(chunk.valid()).replace('\'', "\\'");
        literal.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    literal + "'"
}

fn quoted(text: &str, quote: char) -> String {
    let inner = escape(text).replace(quote, &format!("\\{quote}"));
    format!("{quote}{inner}{quote}")
}

/// `text` in the escaped form of TSV, which query parameters are read in too.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\\' => escaped.push_str("\\\\"),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            '\0' => escaped.push_str("\\0"),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Undoes backslash escapes and, inside quotes, the doubling of `quote`.
pub(crate) fn unescape(escaped: &[u8], quote: Option<u8>) -> Cow<'_, [u8]> {
    let special = |bytes: &[u8]| memchr::memchr2(b'\\', quote.unwrap_or(b'\\'), bytes);
    if special(escaped).is_none() {
        return escaped.into();
    }
    let mut plain = Vec::with_capacity(escaped.len());
    let mut rest = escaped;
    while let Some(at) = special(rest) {
        plain.extend_from_slice(&rest[..at]);
        let mut length = 2;
        match rest[at..] {
            [b'\\', b'x', high, low, ..] => {
                // ClickHouse does not check the digits: a bad one counts as 0xFF.
                let digit = |b: u8| char::from(b).to_digit(16).map_or(0xff, |d| d as u8);
                plain.push(digit(high).wrapping_mul(16).wrapping_add(digit(low)));
                length = 4;
            }
            [b'\\', b'N', ..] => {}
            [b'\\', letter, ..] => match escaped_byte(letter) {
                Some(byte) => plain.push(byte),
                // An unknown escape keeps its backslash, so that regular expressions stay readable.
                None => plain.extend([b'\\', letter]),
            },
            _ => plain.push(rest[at]),
        }
        rest = rest.get(at + length..).unwrap_or_default();
    }
    plain.extend_from_slice(rest);
    plain.into()
}

fn escaped_byte(letter: u8) -> Option<u8> {
    Some(match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b'e' => 0x1b,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        b'0' => 0,
        b'\\' | b'\'' | b'"' | b'`' | b'/' | b'=' | 0..=0x1f => letter,
        _ => return None,
    })
}

/// The parts of a dotted name in a setting, without their quotes. A part may be any one token, such
/// as `*` or a number.
pub(crate) fn split_name(text: &str) -> Option<Vec<String>> {
    let tokens = Tokens::new(text).ok()?;
    let is_dotted =
        tokens.len() % 2 == 1 && (1..tokens.len()).step_by(2).all(|at| tokens.is(at, "."));
    is_dotted.then(|| (0..tokens.len()).step_by(2).map(|at| tokens.value(at).into()).collect())
}

/// What a name or string token stands for; any other token as it is written.
pub(super) fn unquote<'a>(token: &Token<'a>) -> Cow<'a, str> {
    if !matches!(token.kind, TokenKind::Text | TokenKind::QuotedName) {
        return token.text.into();
    }
    match unquote_bytes(token) {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

pub(super) fn unquote_bytes<'a>(token: &Token<'a>) -> Cow<'a, [u8]> {
    let text = token.text.as_bytes();
    if !matches!(token.kind, TokenKind::Text | TokenKind::QuotedName) {
        return text.into();
    }
    let inside = |width: usize| &text[width..text.len() - width];
    match text[0] {
        quote @ (b'\'' | b'"' | b'`') => unescape(inside(1), Some(quote)),
        b'$' => inside(tag_at(token.text).map_or(0, str::len)).into(),
        b'x' | b'X' => from_digits(&text[2..text.len() - 1], 16).into(),
        b'b' | b'B' => from_digits(&text[2..text.len() - 1], 2).into(),
        _ => inside('‘'.len_utf8()).into(),
    }
}

/// The bytes of a hex or binary string. Digits that do not fill a byte make up the first one.
fn from_digits(digits: &[u8], radix: u8) -> Vec<u8> {
    let value = |digit: &u8| char::from(*digit).to_digit(radix.into()).unwrap_or_default() as u8;
    let bytes = digits.rchunks((u8::BITS / radix.ilog2()) as usize).rev();
    bytes.map(|digits| digits.iter().fold(0, |byte, d| byte * radix + value(d))).collect()
}
