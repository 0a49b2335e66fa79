//! How a table keeps its rows: its skip indexes, projections, TTL and parts.

use clickhouse::Row;
use serde::Deserialize;

use crate::{
    catalogue::{Reader, Table},
    clickhouse::lossy,
    error::Result,
    sql::{
        definition::{Elements, Projection, SkipIndex},
        quote::{self, literal},
    },
};

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) indexes: Vec<SkipIndex>,
    pub(crate) projections: Vec<Projection>,
    /// The table's own rules, then each column's.
    pub(crate) ttl: Vec<String>,
    /// The active parts on this node.
    pub(crate) parts: Option<u64>,
    pub(crate) granules: Option<u64>,
}

#[derive(Row, Deserialize, Default)]
struct LayoutRow {
    #[serde(deserialize_with = "lossy")]
    create_table_query: String,
    active_parts: Option<u64>,
    total_marks: Option<u64>,
}

/// From `system.tables` alone, which unlike `system.parts` needs no grant. `cluster` is where to
/// ask if this node lacks the table.
pub(crate) async fn of(reader: &Reader, table: &Table, cluster: Option<&str>) -> Result<Layout> {
    let place = cluster
        .map_or("system.tables".into(), |it| format!("cluster({}, system.tables)", literal(it)));
    let sql = format!(
        "SELECT create_table_query, active_parts, total_marks FROM {place} WHERE database = {} AND name = {}",
        literal(&table.database),
        literal(&table.name)
    );
    let LayoutRow { create_table_query: definition, active_parts: parts, total_marks: marks } =
        reader.rows(&sql).await?.pop().unwrap_or_default();
    // Each part ends in a mark that starts no granule.
    let granules = marks.zip(parts).map(|(marks, parts)| marks.saturating_sub(parts).max(parts));
    let Elements { columns, indexes, projections, ttl } =
        Elements::parse(&definition).unwrap_or_default();
    let of_columns = columns.into_iter().filter_map(|column| {
        Some(format!("column {}: {}", quote::name(&column.name), column.ttl?))
    });
    let ttl = ttl.into_iter().chain(of_columns).collect();
    Ok(Layout { indexes, projections, ttl, parts, granules })
}
