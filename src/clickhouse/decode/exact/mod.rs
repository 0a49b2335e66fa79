//! Gets the values that TSV loses: the type of a Dynamic or Variant value, and a local time's offset.
//!
//! The same SQL is sent again for another output format, which is then turned into TSV. No setting
//! would do: a `readonly=1` account can send none, and `date_time_output_format` also changes what
//! functions such as `toString` give inside the query.

mod binary;
mod quoted;
mod watch;

pub(in crate::clickhouse) use self::watch::Watch;
use self::{binary::Binary, quoted::Quoted};

/// Starts a cell whose value is written as it would be inside an array. TSV has no such escape.
pub(crate) const QUOTED_MARK: &[u8] = b"\\=";

/// Turns a reply in another format into TSV with names and types.
#[derive(Clone)]
pub(crate) enum Transcoder {
    Quoted(Quoted),
    Binary(Binary),
}

impl Transcoder {
    /// The output format to ask ClickHouse for.
    pub(in crate::clickhouse) fn format(&self) -> &'static str {
        match self {
            Self::Quoted(_) => "Values",
            Self::Binary(_) => "RowBinaryWithNamesAndTypes",
        }
    }

    /// The TSV that `chunk` completes.
    pub(crate) fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        match self {
            Self::Quoted(quoted) => quoted.feed(chunk),
            Self::Binary(binary) => binary.feed(chunk),
        }
    }

    /// The rest of the TSV. It ends in mid-line if the reply did.
    pub(crate) fn finish(self) -> Vec<u8> {
        match self {
            Self::Quoted(mut quoted) => quoted.feed(&[]),
            Self::Binary(binary) => binary.finish(),
        }
    }
}
