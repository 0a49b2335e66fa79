//! Splits the input into lines, keeping only the ends of one that is too long.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::mcp::message::MAX_BYTES;

/// Enough of each end of a line to hold its id.
const END_BYTES: usize = 8 << 10;
/// What a pipe holds on Linux.
const READ_BYTES: usize = 64 << 10;

pub(super) enum Line {
    Whole(Vec<u8>),
    TooLong { start: Vec<u8>, end: Vec<u8> },
}

pub(super) struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// Set once the line has passed the limit.
    start: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(READ_BYTES, reader), line: Vec::new(), start: None }
    }

    /// `None` at the end of the input. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut piece = (&mut self.reader).take(READ_BYTES as u64);
            let is_at_end = piece.read_until(b'\n', &mut self.line).await? == 0;
            let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
            let is_too_long = line.strip_suffix(b"\r").unwrap_or(line).len() > MAX_BYTES;
            if is_too_long {
                self.start.get_or_insert_with(|| self.line[..END_BYTES].to_vec());
            }
            if self.start.is_some() {
                self.line.drain(..self.line.len().saturating_sub(END_BYTES));
            }
            if is_at_end || self.line.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                return Ok(match self.start.take() {
                    Some(start) => Some(Line::TooLong { start, end: line }),
                    None => (!line.is_empty()).then_some(Line::Whole(line)),
                });
            }
        }
    }
}
