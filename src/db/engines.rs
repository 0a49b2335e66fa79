//! What a table's engine means for someone reading it.

/// Engines that combine rows with equal sorting keys, but only when parts happen to merge.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Merging {
    Replacing,
    Collapsing,
    Summing,
    Aggregating,
    Coalescing,
}

impl Merging {
    pub(crate) fn of(engine: &str) -> Option<Self> {
        let family = engine.trim_start_matches("Replicated").trim_start_matches("Shared");
        Some(match family.strip_suffix("MergeTree")? {
            "Replacing" => Self::Replacing,
            "Collapsing" | "VersionedCollapsing" => Self::Collapsing,
            "Summing" => Self::Summing,
            "Aggregating" => Self::Aggregating,
            "Coalescing" => Self::Coalescing,
            _ => return None,
        })
    }

    /// Completes "The table ...", with the fix.
    pub(crate) fn caveat(self) -> &'static str {
        match self {
            Self::Replacing => {
                "keeps old versions of a row until parts merge, so counts and sums can be too high. Add FINAL after the table name."
            }
            Self::Collapsing => {
                "keeps cancelled rows until parts merge. Add FINAL after the table name, or weigh each row by its sign column."
            }
            Self::Summing => {
                "keeps several partial rows a key until parts merge. Add FINAL after the table name, or use sum() with GROUP BY."
            }
            Self::Aggregating => {
                "keeps several partial rows a key until parts merge. Add FINAL after the table name, or use -Merge functions with GROUP BY."
            }
            Self::Coalescing => {
                "keeps several partial rows a key until parts merge. Add FINAL after the table name."
            }
        }
    }
}

/// Reading one of these can consume its messages.
pub(crate) fn is_stream(engine: &str) -> bool {
    matches!(engine, "Kafka" | "RabbitMQ" | "NATS" | "FileLog" | "S3Queue" | "AzureQueue")
}

/// Whether the table's rows are its own, rather than another ClickHouse table's. This is an
/// allow-list: URL, MySQL and the like can point back at this very server.
pub(super) fn has_own_rows(engine: &str) -> bool {
    #[rustfmt::skip]
    const OWN: &[&str] = &[
        "Log", "TinyLog", "StripeLog", "Memory", "Set", "Join", "Null", "EmbeddedRocksDB", "KeeperMap",
        "GenerateRandom", "File", "S3", "AzureBlobStorage", "HDFS", "Hudi", "MongoDB", "Redis", "SQLite",
        "SharedSet", "SharedJoin",
    ];
    let starts = |prefix| engine.starts_with(prefix);
    engine.ends_with("MergeTree")
        || OWN.contains(&engine)
        || is_stream(engine)
        || ["System", "Iceberg", "DeltaLake"].into_iter().any(starts)
}
