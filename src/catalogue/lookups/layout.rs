//! How a table keeps its rows: its skip indexes, projections, TTL and parts.

use super::texts;
use crate::{
    catalogue::{Reader, Table},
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

/// From `system.tables` alone, which unlike `system.parts` needs no grant. `cluster` is where to
/// ask if this node lacks the table.
pub(crate) async fn of(reader: &Reader, table: &Table, cluster: Option<&str>) -> Result<Layout> {
    let place = cluster
        .map_or("system.tables".into(), |it| format!("cluster({}, system.tables)", literal(it)));
    let sql = format!(
        "SELECT {} FROM {place} WHERE database = {} AND name = {}",
        texts(&[
            "create_table_query",
            "ifNull(toString(active_parts), '')",
            "ifNull(toString(total_marks), '')"
        ]),
        literal(&table.database),
        literal(&table.name)
    );
    let (mut rows,): (Vec<[String; 3]>,) = reader.read(&sql).await?.first()?;
    let [definition, parts, marks] = rows.pop().unwrap_or_default();
    let (parts, marks) = (parts.parse::<u64>().ok(), marks.parse::<u64>().ok());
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
