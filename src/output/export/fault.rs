//! Why a file could not be made.

use std::io::{self, ErrorKind};

use crate::{
    error::{Error, Kind},
    text::{QUOTED_CHARS, clip},
};

#[derive(Debug, thiserror::Error)]
pub(super) enum ExportFault {
    #[error("The export could not be written: {0}.")]
    Disk(#[from] io::Error),
    #[error("There is no room for this export in your share of the space for exports.")]
    NoRoom,
    #[error("You have {0} exports already, which is the most that are kept.")]
    TooManyFiles(usize),
    #[error("This export cannot be made to fit in {0} bytes, the most for one file.")]
    TooLarge(u64),
    #[error("A row is longer than {0} bytes, the most that can be exported.")]
    LongRow(usize),
    #[error("A value of `{}` cannot be written exactly in Parquet.", clip(.0, QUOTED_CHARS))]
    Value(String),
    #[error("The Parquet file could not be made: {0}.")]
    Parquet(#[from] parquet::errors::ParquetError),
    /// The reply is not what ClickHouse would send.
    #[error("The reply is malformed.")]
    Malformed,
}

impl From<ExportFault> for Error {
    fn from(fault: ExportFault) -> Self {
        let message = fault.to_string();
        match fault {
            ExportFault::Disk(error) => {
                tracing::error!(event = "export_failed", %error);
                match error.kind() {
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Kind::Unavailable
                        .because("The disk that holds the exports is full.")
                        .hint("Export less, or ask whoever runs the server to free some space."),
                    _ => Kind::Unavailable
                        .because(message)
                        .hint("Ask whoever runs the server to check CLICKHOUSE_MCP_EXPORT_DIR."),
                }
            }
            ExportFault::NoRoom => Kind::RateLimited.because(message).hint(
                "Export less, use parquet, or wait for earlier exports to expire. The space is set by CLICKHOUSE_MCP_EXPORT_DISK_BYTES.",
            ),
            ExportFault::TooManyFiles(_) => {
                Kind::RateLimited.because(message).hint("Wait for earlier exports to expire.")
            }
            ExportFault::TooLarge(_) | ExportFault::LongRow(_) => {
                Kind::LimitTooLarge.because(message).hint("Select fewer or shorter columns.")
            }
            ExportFault::Value(_) => Kind::QueryFailed
                .because(message)
                .hint("Select it with toString(), or export csv or jsonl. A time with more than 6 decimals must be before 2262: use toDateTime64(column, 6). If the account's profile changes how values are written, `clickhouse-mcp-server check` names the setting."),
            ExportFault::Parquet(error) => {
                tracing::error!(event = "export_failed", %error);
                Error::internal()
            }
            ExportFault::Malformed => crate::clickhouse::unreadable(),
        }
    }
}
