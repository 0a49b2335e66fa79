//! Notices an error that follows the data with nothing to set it apart.
//!
//! ClickHouse 24.8 appends an error's text to the rows and ends the reply as if all were well. A row
//! of `system.query_log` can be the very same bytes, so this only says when to doubt a reply.

use memchr::memmem;

use crate::clickhouse::client::failure::MAX_EXCEPTION;

const CODE: &[u8] = b"Code: ";
/// What follows the code in ClickHouse's own exceptions, in Poco's, and in those of C++.
const AFTER_CODE: [&[u8]; 3] = [b". DB::", b", e.code()", b", type: "];
/// More than the opening of an error, and more than its closing ` (version ... (official build))`.
const TAIL: usize = 128;

#[derive(Default)]
pub(super) struct UnmarkedError {
    /// The last bytes seen, since an opening or closing may span chunks.
    tail: Vec<u8>,
    openings: usize,
    /// From the first opening on.
    text: Vec<u8>,
}

impl UnmarkedError {
    pub(super) fn feed(&mut self, chunk: &[u8]) {
        let old = self.tail.len();
        self.tail.extend_from_slice(chunk);
        let mut text_from = (self.openings > 0).then_some(old);
        for start in memmem::find_iter(&self.tail, CODE) {
            if opening_length(&self.tail[start..]).is_some_and(|length| start + length > old) {
                self.openings += 1;
                text_from.get_or_insert(start);
            }
        }
        let room = MAX_EXCEPTION - self.text.len();
        self.text.extend(text_from.map_or(&[][..], |from| &self.tail[from..]).iter().take(room));
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// Whether some of the bytes so far may belong to an error.
    pub(super) fn may_have_begun(&self) -> bool {
        self.openings > 0
    }

    /// Whether the bytes so far end as an error would.
    pub(super) fn may_have_ended(&self) -> bool {
        self.may_have_begun()
            && self.tail.ends_with(b")\n")
            && memmem::find(&self.tail, b" (version ").is_some()
    }

    /// The error's text, unless it could begin at more than one place.
    pub(crate) fn text(&self) -> Option<String> {
        (self.openings == 1).then(|| String::from_utf8_lossy(&self.text).into_owned())
    }
}

/// `bytes` start with [`CODE`].
fn opening_length(bytes: &[u8]) -> Option<usize> {
    let digits = bytes[CODE.len()..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let rest = &bytes[CODE.len() + digits..];
    let after = AFTER_CODE.iter().find(|after| digits > 0 && rest.starts_with(after))?;
    Some(CODE.len() + digits + after.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ERROR: &str = "Code: 395. DB::Exception: two\nlines. (THROWN) (version 24.8.4.1)\n";

    fn fed(reply: &str, size: usize) -> UnmarkedError {
        let mut error = UnmarkedError::default();
        reply.as_bytes().chunks(size).for_each(|chunk| error.feed(chunk));
        error
    }

    #[test]
    fn the_answer_is_the_same_however_the_reply_is_split() {
        let rows = "Code: 7 (version 1)\n".repeat(20);
        for size in 1..500 {
            assert!(!fed(&rows, size).may_have_begun());
            let once = fed(&format!("{rows}half a ro{ERROR}"), size);
            assert!(once.may_have_ended() && once.text().as_deref() == Some(ERROR));
            let twice = fed(&format!("{ERROR}{rows}{ERROR}"), size);
            assert!(twice.may_have_ended() && twice.text().is_none());
            assert!(!fed(&format!("{ERROR}another row\n"), size).may_have_ended());
        }
    }
}
