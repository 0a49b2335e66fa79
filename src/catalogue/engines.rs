//! What a table's engine means for someone reading it.

/// Engines that combine rows with equal sorting keys, but only when parts happen to merge.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Merging {
    Replacing,
    Collapsing,
    Summing,
    Aggregating,
    Coalescing,
    /// One of the others, on shards that will not say which.
    Unspecified,
}

/// Stands for the engine of a shard table of which it is known only that it takes FINAL.
pub(super) const SOME_MERGING_ENGINE: &str = "UnspecifiedMergeTree";

impl Merging {
    pub(crate) fn of(engine: &str) -> Option<Self> {
        let family = engine.trim_start_matches("Replicated").trim_start_matches("Shared");
        Some(match family.strip_suffix("MergeTree")? {
            "Replacing" => Self::Replacing,
            "Collapsing" | "VersionedCollapsing" => Self::Collapsing,
            "Summing" => Self::Summing,
            "Aggregating" => Self::Aggregating,
            "Coalescing" => Self::Coalescing,
            "Unspecified" => Self::Unspecified,
            _ => return None,
        })
    }

    /// Completes "The table ...", with the fix.
    pub(crate) fn caveat(self) -> &'static str {
        match self {
            Self::Replacing => {
                "keeps old versions of a row until parts merge, so counts and sums can be too high. Add FINAL after the table name and any alias."
            }
            Self::Collapsing => {
                "keeps cancelled rows until parts merge. Add FINAL after the table name and any alias, or weigh each row by its sign column."
            }
            Self::Summing => {
                "keeps several partial rows a key until parts merge. Add FINAL after the table name and any alias, or use sum() with GROUP BY."
            }
            Self::Aggregating => {
                "keeps several partial rows a key until parts merge. Add FINAL after the table name and any alias, or use -Merge functions with GROUP BY."
            }
            Self::Unspecified => {
                "keeps several rows a key until parts merge, so counts and sums can be wrong. Add FINAL after the table name and any alias."
            }
            Self::Coalescing => {
                "keeps several partial rows a key until parts merge. Add FINAL after the table name and any alias."
            }
        }
    }
}

/// The columns in which change capture marks a row as deleted. They are those of ClickPipes and
/// PeerDB, Fivetran, Airbyte and Debezium.
pub(crate) const DELETE_FLAGS: &[&str] =
    &["_peerdb_is_deleted", "_fivetran_deleted", "_ab_cdc_deleted_at", "__deleted"];

/// A condition on `system.tables`: that the engine's arguments say which rows count.
pub(super) const NAMES_COLUMNS_SQL: &str =
    "match(engine, '(Collapsing|Replacing|Summing)MergeTree$')";

/// Completes "The table ...".
pub(crate) const UNKNOWN_SHARDS: &str = "is on shards whose engine could not be read. If that is Replacing or the like, counts and sums can be too high without FINAL.";

/// Reading one of these can consume its messages.
const STREAMS: &[&str] = &["Kafka", "RabbitMQ", "NATS", "FileLog", "S3Queue", "AzureQueue"];

/// With streams and MergeTrees, the engines whose rows are their own rather than another ClickHouse
/// table's. This is an allow-list: URL, MySQL and the like can point back at this very server.
#[rustfmt::skip]
const OWN_ROWS: &[&str] = &[
    "Log", "TinyLog", "StripeLog", "Memory", "Set", "Join", "Null", "EmbeddedRocksDB", "KeeperMap",
    "GenerateRandom", "File", "S3", "AzureBlobStorage", "HDFS", "Hudi", "MongoDB", "Redis", "SQLite",
    "SharedSet", "SharedJoin",
];
const OWN_ROWS_PREFIXES: &[&str] = &["System", "Iceberg", "DeltaLake"];

pub(crate) fn is_stream(engine: &str) -> bool {
    STREAMS.contains(&engine)
}

pub(crate) fn has_own_rows(engine: &str) -> bool {
    engine.ends_with("MergeTree")
        || OWN_ROWS.contains(&engine)
        || is_stream(engine)
        || OWN_ROWS_PREFIXES.iter().any(|prefix| engine.starts_with(prefix))
}

/// Whether its rows are on ClickHouse's own disks or in its memory.
pub(crate) fn is_on_this_server(engine: &str) -> bool {
    engine.ends_with("MergeTree") || ["Log", "TinyLog", "StripeLog", "Memory"].contains(&engine)
}

/// Whether ClickHouse has its rows, provided that it has those of any tables that it reads.
pub(crate) fn may_be_at_hand(engine: &str) -> bool {
    is_on_this_server(engine)
        || passes_columns_on(engine)
        || ["View", "MaterializedView", "Dictionary", "Join"].contains(&engine)
}

/// Whether it gives the columns of other tables under their own names.
pub(crate) fn passes_columns_on(engine: &str) -> bool {
    ["Distributed", "Buffer", "Alias", "Merge"].contains(&engine)
}

/// [`has_own_rows`] as a condition on `system.tables`.
pub(super) fn has_own_rows_sql() -> String {
    let names = [OWN_ROWS, STREAMS].concat().join("|");
    let prefixes = OWN_ROWS_PREFIXES.join("|");
    format!("match(engine, 'MergeTree$|^({names})$|^({prefixes})')")
}

/// The engines of databases that keep their list of tables on the server itself.
#[rustfmt::skip]
pub(super) const LOCAL_DATABASES: &[&str] = &[
    "Atomic", "Ordinary", "Memory", "Lazy", "Replicated", "Shared", "Overlay", "Backup",
    "MaterializedMySQL", "MaterializedPostgreSQL",
];

/// The setting that, in the versions that have it, lets the system tables list a database of this engine.
pub(super) fn listing_switch(engine: &str) -> Option<&'static str> {
    match engine {
        "DataLakeCatalog" | "Iceberg" => Some("show_data_lake_catalogs_in_system_tables"),
        "MySQL" | "PostgreSQL" => Some("show_remote_databases_in_system_tables"),
        _ => None,
    }
}
