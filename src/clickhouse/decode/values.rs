//! One TSV cell to JSON, with nothing rounded or replaced.

use super::exact::QUOTED_MARK;
use crate::sql::{quote::unescape, types::Class};

/// Integers past this lose digits in a JavaScript client, so they become strings.
const MAX_SAFE: &[u8] = b"9007199254740991";
const STATE: &[u8] = b"\"<state>\"";
const MAX_DEPTH: usize = 100;

/// Appends the cell's JSON. Text that does not fit its type is passed on as a string.
pub(crate) fn write_cell(cell: &[u8], kind: &Class, out: &mut Vec<u8>) {
    let start = out.len();
    let written = match kind {
        _ if cell == b"\\N" => write_null(out),
        Class::State(_) => return out.extend(STATE),
        Class::Integer { .. } | Class::Float | Class::Bool => write_bare(cell, kind, out),
        Class::Json(decimals) => write_json(&unescape(cell, None), decimals, out),
        Class::Array(_) | Class::Tuple(_) | Class::Map(..) => Nested(cell).whole(kind, out),
        Class::Mixed => cell.strip_prefix(QUOTED_MARK).and_then(|it| Nested(it).whole(kind, out)),
        _ => None,
    };
    if written.is_none() {
        out.truncate(start);
        write_text(start_of_value(cell), out);
    }
}

/// The cell's text from where its value begins.
pub(super) fn start_of_value(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(QUOTED_MARK).map_or(cell, |it| it.strip_prefix(b"'").unwrap_or(it))
}

/// Escaped text as a JSON string.
pub(super) fn write_text(escaped: &[u8], out: &mut Vec<u8>) {
    // Without an early exit this loop vectorises.
    let is_plain = escaped
        .iter()
        .fold(true, |plain, b| plain & matches!(b, b' '..=b'~') & (*b != b'"') & (*b != b'\\'));
    if is_plain {
        return write_quoted(escaped, out);
    }
    let bytes = unescape(escaped, None);
    let _ = match str::from_utf8(&bytes) {
        Ok(text) => serde_json::to_writer(out, text),
        Err(_) => serde_json::to_writer(out, &serde_json::json!({ "hex": hex::encode(&bytes) })),
    };
}

fn write_null(out: &mut Vec<u8>) -> Option<()> {
    out.extend(b"null");
    Some(())
}

fn write_quoted(plain: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(plain);
    out.push(b'"');
}

/// A number or Bool. `None` if the text is neither.
fn write_bare(text: &[u8], kind: &Class, out: &mut Vec<u8>) -> Option<()> {
    let text = if text == b"-nan" { b"nan" } else { text };
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let whole = digits.iter().take_while(|b| b.is_ascii_digit()).count();
    let is_canonical = whole == 1 || whole > 1 && digits[0] != b'0';
    let is_exact = match digits {
        b"true" | b"false" if digits == text => true,
        b"nan" | b"inf" => false,
        _ if !is_canonical => return None,
        _ if whole == digits.len() => {
            matches!(kind, Class::Float) || (whole, digits) <= (MAX_SAFE.len(), MAX_SAFE)
        }
        _ if !is_fraction(&digits[whole..]) => return None,
        _ if matches!(kind, Class::Float) => true,
        // Of unknown type, it may be a Decimal: a number only if a float holds all its digits.
        _ => {
            let text = str::from_utf8(text).ok()?;
            text.contains('e') || text.parse::<f64>().ok()?.to_string() == text
        }
    };
    if is_exact && !matches!(kind, Class::Decimal) {
        out.extend_from_slice(text);
    } else {
        write_quoted(text, out);
    }
    Some(())
}

/// Whether this is what may follow a JSON number's whole part.
fn is_fraction(text: &[u8]) -> bool {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|b| b.is_ascii_digit()).count();
        (count > 0).then(|| &text[count..])
    }
    match text.strip_prefix(b".").map_or(Some(text), after_digits) {
        Some([b'e', b'-' | b'+', rest @ ..] | [b'e', rest @ ..]) => after_digits(rest) == Some(&[]),
        rest => rest == Some(&[]),
    }
}

fn write_json(text: &[u8], decimals: &[String], out: &mut Vec<u8>) -> Option<()> {
    let mut json = Nested(text);
    json.json(decimals, &mut Vec::new(), 0, out)?;
    json.0.is_empty().then_some(())
}

/// What is left of a cell in ClickHouse's notation for arrays, tuples and maps, or in JSON.
pub(crate) struct Nested<'a>(pub(crate) &'a [u8]);

impl<'a> Nested<'a> {
    fn whole(mut self, kind: &Class, out: &mut Vec<u8>) -> Option<()> {
        self.value(kind, 0, out)?;
        self.0.is_empty().then_some(())
    }

    pub(crate) fn eat(&mut self, byte: u8) -> Option<()> {
        self.0 = self.0.strip_prefix(&[byte])?;
        Some(())
    }

    pub(crate) fn bare(&mut self) -> Option<&'a [u8]> {
        let length = self.0.iter().take_while(|b| !b",:])}".contains(b)).count();
        self.0.split_off(..length)
    }

    /// The still escaped text between a pair of quotes.
    pub(crate) fn quoted(&mut self, quote: u8) -> Option<&'a [u8]> {
        self.eat(quote)?;
        let mut at = 0;
        loop {
            at += memchr::memchr2(quote, b'\\', self.0.get(at..)?)?;
            if self.0[at] == quote {
                return self.0.split_off(..=at).map(|text| &text[..at]);
            }
            at += 2;
        }
    }

    /// Calls `item` for each item between the opening bracket at the front and `close`.
    pub(crate) fn items(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self, usize) -> Option<()>,
    ) -> Option<()> {
        self.0.split_off_first()?;
        for index in 0.. {
            if self.eat(close).is_some() {
                break;
            } else if index > 0 {
                self.eat(b',')?;
            }
            item(self, index)?;
        }
        Some(())
    }

    fn value(&mut self, kind: &Class, depth: usize, out: &mut Vec<u8>) -> Option<()> {
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        match (*self.0.first()?, kind) {
            (b'\'', Class::State(_)) => self.quoted(b'\'').map(|_| out.extend(STATE)),
            (b'\'', Class::Json(decimals)) => {
                write_json(&unescape(self.quoted(b'\'')?, None), decimals, out)
            }
            (b'\'', _) => self.quoted(b'\'').map(|text| write_text(text, out)),
            (b'[', Class::Array(item)) => self.list(b']', &|_| (None, item.class()), depth, out),
            (b'(', Class::Tuple(fields)) => {
                let field = |index: usize| {
                    fields.get(index).map_or((None, &Class::Mixed), |(name, kind)| {
                        (name.as_deref(), kind.class())
                    })
                };
                self.list(b')', &field, depth, out)
            }
            (b'{', Class::Map(key, value)) => self.map(key.class(), value.class(), depth, out),
            (b'[', _) => self.list(b']', &|_| (None, &Class::Mixed), depth, out),
            (b'(', _) => self.list(b')', &|_| (None, &Class::Mixed), depth, out),
            (b'{', _) => self.map(&Class::Mixed, &Class::Mixed, depth, out),
            _ => match self.bare()? {
                b"NULL" => write_null(out),
                text => write_bare(text, kind, out),
            },
        }
    }

    /// An array, or an object if `field` gives names.
    fn list<'t>(
        &mut self,
        close: u8,
        field: &dyn Fn(usize) -> (Option<&'t str>, &'t Class),
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let is_named = field(0).0.is_some();
        out.push(if is_named { b'{' } else { b'[' });
        self.items(close, |this, index| {
            let (name, kind) = field(index);
            out.extend((index > 0).then_some(b','));
            if is_named {
                serde_json::to_writer(&mut *out, name?).ok()?;
                out.push(b':');
            }
            this.value(kind, depth, out)
        })?;
        out.push(if is_named { b'}' } else { b']' });
        Some(())
    }

    /// An object, or `[key, value]` pairs where an object would lose or garble a key.
    fn map(
        &mut self,
        key_kind: &Class,
        value_kind: &Class,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let mut entries = Vec::new();
        self.items(b'}', |this, _| {
            let mut key = Vec::new();
            let mut value = Vec::new();
            this.value(key_kind, depth, &mut key)?;
            this.eat(b':')?;
            this.value(value_kind, depth, &mut value)?;
            entries.push((key, value));
            Some(())
        })?;
        let mut seen = std::collections::HashSet::new();
        let is_object =
            entries.iter().all(|(key, _)| !matches!(key[0], b'[' | b'{') && seen.insert(key));
        out.push(if is_object { b'{' } else { b'[' });
        for (index, (key, value)) in entries.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            let parts: [&[u8]; 5] = match key[0] {
                _ if !is_object => [b"[", key, b",", value, b"]"],
                b'"' => [b"", key, b":", value, b""],
                _ => [b"\"", key, b"\":", value, b""],
            };
            parts.iter().for_each(|part| out.extend_from_slice(part));
        }
        out.push(if is_object { b'}' } else { b']' });
        Some(())
    }

    /// Copies a JSON column's value, quoting the numbers that a client would round.
    fn json(
        &mut self,
        decimals: &[String],
        path: &mut Vec<String>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        match *self.0.first()? {
            b'"' => self.json_string(out).map(drop),
            open @ (b'[' | b'{') => {
                let close = if open == b'[' { b']' } else { b'}' };
                out.push(open);
                self.items(close, |this, index| {
                    out.extend((index > 0).then_some(b','));
                    let parents = path.len();
                    if open == b'{' {
                        path.push(this.json_string(out)??);
                        this.eat(b':')?;
                        out.push(b':');
                    }
                    this.json(decimals, path, depth, out)?;
                    path.truncate(parents);
                    Some(())
                })?;
                out.push(close);
                Some(())
            }
            _ => match self.bare()? {
                b"null" => write_null(out),
                text if !decimals.is_empty() && decimals.contains(&path.join(".")) => {
                    write_bare(text, &Class::Decimal, out)
                }
                text => write_bare(text, &Class::Mixed, out),
            },
        }
    }

    /// Copies a JSON string and returns its text, which is `None` if that is not UTF-8.
    fn json_string(&mut self, out: &mut Vec<u8>) -> Option<Option<String>> {
        let start = self.0;
        let whole = &start[..self.quoted(b'"')?.len() + 2];
        // As bytes, serde_json undoes the escapes without requiring UTF-8.
        let bytes: bytes::Bytes = serde_json::from_slice(whole).ok()?;
        let text = String::from_utf8(bytes.to_vec()).ok();
        let value = text
            .as_deref()
            .map_or_else(|| serde_json::json!({ "hex": hex::encode(&bytes) }), Into::into);
        serde_json::to_writer(out, &value).ok()?;
        Some(text)
    }
}
