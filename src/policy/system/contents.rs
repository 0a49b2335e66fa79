//! What each of ClickHouse's own tables holds.

use crate::{catalogue::is_system_database, sql::masking::url_secrets::Text};

/// The tables of `system` that hold nothing of other users' queries. This is an allow-list, so that
/// a table of a later version, or a log that an upgrade has renamed, is closed.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    // Rows that are made up.
    "generateSeries", "generate_series", "numbers", "numbers_mt", "one", "primes", "zeros", "zeros_mt",
    // What this build of ClickHouse offers.
    "aggregate_function_combinators", "build_options", "codecs", "collations", "completions",
    "contributors", "dashboards", "data_skipping_index_types", "data_type_families",
    "database_engines", "dictionary_layouts", "dictionary_sources", "disk_types", "documentation",
    "formats", "functions", "keywords", "licenses", "privileges", "settings_changes",
    "table_engines", "table_functions", "time_zones", "tokenizers", "unicode",
    // Tables and their storage.
    "columns", "constraints", "data_skipping_indices", "database_replicas", "detached_parts",
    "detached_tables", "disks", "dropped_tables", "dropped_tables_parts", "graphite_retentions",
    "merges", "moves", "parts", "parts_columns", "projection_parts", "projection_parts_columns",
    "projections", "replicas", "replicated_fetches", "rocksdb", "storage_policies",
    // The server's set-up and its counters.
    "asynchronous_metrics", "clusters", "dimensional_metrics", "events", "histogram_metrics",
    "macros", "merge_tree_settings", "metrics", "replicated_merge_tree_settings", "resources",
    "scheduler", "server_settings", "warnings", "workloads",
    // The caller's own account, and who is granted what.
    "current_roles", "enabled_roles", "grants", "quota_usage", "role_grants", "roles", "settings",
];

/// The same for `information_schema`, in lower case.
#[rustfmt::skip]
const HARMLESS_VIEWS: &[&str] = &[
    "character_sets", "collations", "columns", "engines", "key_column_usage",
    "referential_constraints", "schemata", "statistics", "tables",
];

/// A table that is harmless, but for columns that quote how tables were defined.
pub(super) struct Definitions {
    pub(super) table: &'static str,
    pub(super) columns: &'static [(&'static str, Text)],
    /// An ALIAS column, which `*` leaves out.
    pub(super) alias_column: Option<&'static str>,
}

pub(super) const DEFINITIONS: &[Definitions] = &[
    Definitions {
        table: "tables",
        columns: &[
            ("create_table_query", Text::Definition),
            ("engine_full", Text::Definition),
            ("as_select", Text::Definition),
        ],
        alias_column: Some("table"),
    },
    Definitions {
        table: "databases",
        columns: &[("engine_full", Text::Definition)],
        alias_column: Some("database"),
    },
    Definitions {
        table: "dictionaries",
        columns: &[("source", Text::Message), ("last_exception", Text::Message)],
        alias_column: None,
    },
    VIEWS,
];

const VIEWS: Definitions = Definitions {
    table: "views",
    columns: &[("view_definition", Text::Definition), ("VIEW_DEFINITION", Text::Definition)],
    alias_column: None,
};

#[derive(Clone, Copy)]
pub(super) enum TableContents {
    Harmless,
    Definitions(&'static Definitions),
    /// It may hold other users' SQL, parameters, settings or values.
    Private,
}

impl TableContents {
    /// `None` for a table that is not ClickHouse's own.
    pub(super) fn of(database: &str, table: &str) -> Option<Self> {
        let (table, harmless) = match database {
            "system" => (table.to_owned(), HARMLESS),
            _ if is_system_database(database) => (table.to_ascii_lowercase(), HARMLESS_VIEWS),
            _ => return None,
        };
        if harmless.contains(&table.as_str()) {
            return Some(Self::Harmless);
        }
        Some(
            DEFINITIONS
                .iter()
                .find(|it| it.table == table)
                .map_or(Self::Private, Self::Definitions),
        )
    }
}
