//! A whole result as a file.
//!
//! ClickHouse sends the same TSV as for any query, which needs no settings and in which an error
//! can be told from data. A thread turns it into the file as it arrives, so the rows that the model
//! is shown, the count and the cut are all the file's own.
//!
//! ```text
//! executor ─> sink ─> conversion ─> csv | jsonl | parquet ─> draft ─> folder ─> a path or a link
//! ```

mod cells;
mod conversion;
mod csv;
mod draft;
mod encoder;
mod exports;
mod fault;
mod folder;
mod format;
mod jsonl;
mod link;
mod name;
mod parquet;
mod sink;

pub(crate) use self::{
    conversion::Written,
    exports::{Export, Exports},
    format::Format,
    link::{Download, Missing, ROUTE},
    sink::{ExportOrder, FileSink},
};
