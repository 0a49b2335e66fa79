//! What is in and around a table, beyond its columns.

use serde::Serialize;

use crate::{
    note::Notes,
    policy::{Neighbour, ScopedCatalogue, TableSchema, discovery},
    sql::definition::{Projection, SkipIndex},
    text::{clip, clip_json, how_many_fit, to_json},
};

/// A table with at least so many parts, of fewer rows than this on average, has too many.
const MANY_PARTS: u64 = 100;
const SMALL_PART_ROWS: u64 = 1_000_000;
const QUERY_CHARS: usize = 4000;

#[derive(Serialize, Default)]
pub(super) struct Related {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) parts: Option<u64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    ttl: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    indexes: Vec<SkipIndex>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    projections: Vec<Projection>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reads_from: Vec<Neighbour>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    feeds: Vec<Neighbour>,
    #[serde(skip_serializing_if = "String::is_empty")]
    query: String,
}

impl Related {
    /// What cannot be read is left out, with a note.
    pub(super) async fn of(
        catalogue: &ScopedCatalogue,
        schema: &TableSchema,
        total_rows: Option<u64>,
        notes: &mut Notes,
    ) -> Self {
        let (layout, neighbours) = tokio::join!(
            discovery::layout(catalogue, schema),
            discovery::neighbours(catalogue, &schema.table)
        );
        // ClickHouse's message could name something hidden.
        if layout.is_err() {
            notes.push("Its indexes, projections, TTL and parts could not be read.");
        }
        if neighbours.is_err() {
            notes.push("What it reads from and feeds could not be read.");
        }
        let layout = layout.unwrap_or_default();
        let neighbours = neighbours.unwrap_or_default();
        if neighbours.is_partial {
            notes.push("More materialized views use this table than are listed.");
        }
        if let (Some(parts @ MANY_PARTS..), Some(rows)) = (layout.parts, total_rows)
            && rows / parts < SMALL_PART_ROWS
        {
            notes.push(format!(
                "This table has too many parts for its size ({parts}, averaging {} rows), which slows reads. The usual causes are small inserts and too fine a partition key.",
                rows / parts
            ));
        }
        Self {
            parts: layout.parts,
            ttl: layout.ttl.join("; "),
            indexes: layout.indexes,
            projections: layout.projections,
            reads_from: neighbours.reads_from,
            feeds: neighbours.feeds,
            query: clip(&schema.query().unwrap_or_default(), QUERY_CHARS).into(),
        }
    }

    /// Cuts each list and text to `bytes`, and says whether that lost anything.
    pub(super) fn cut(&mut self, bytes: usize) -> bool {
        let before = to_json(self).len();
        self.indexes.truncate(how_many_fit(&self.indexes, bytes));
        self.projections.truncate(how_many_fit(&self.projections, bytes));
        self.reads_from.truncate(how_many_fit(&self.reads_from, bytes));
        self.feeds.truncate(how_many_fit(&self.feeds, bytes));
        for text in [&mut self.ttl, &mut self.query] {
            *text = if bytes == 0 { String::new() } else { clip_json(text, bytes).into() };
        }
        to_json(self).len() != before
    }
}
