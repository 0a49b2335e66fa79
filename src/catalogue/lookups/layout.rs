//! How a table keeps its rows: its skip indexes, projections, TTL and parts.

use std::ops::Range;

use serde::Serialize;

use super::texts;
use crate::{
    catalogue::{Reader, Table},
    error::Result,
    sql::{quote::literal, tokens::Tokens},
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

#[derive(Serialize)]
pub(crate) struct SkipIndex {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) expression: String,
}

#[derive(Serialize)]
pub(crate) struct Projection {
    pub(crate) name: String,
    pub(crate) query: String,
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
    Ok(Layout { parts, granules, ..declared(&definition).unwrap_or_default() })
}

/// ClickHouse prints keywords in capitals, and a column's name in backticks in the column list.
fn declared(definition: &str) -> Option<Layout> {
    let tokens = Tokens::new(definition).ok()?;
    let keyword = |range: Range<usize>, words: &[&str]| {
        let mut level = tokens.level(range);
        level.find(|at| words.contains(&tokens.text(*at)) && !tokens.follows(*at, &["."]))
    };
    let until = |range: Range<usize>, words: &[&str]| {
        let end = keyword(range.clone(), words).unwrap_or(range.end);
        tokens.source(range.start..end).to_owned()
    };
    let list = keyword(0..tokens.len(), &["("])?;
    let end = keyword(list..tokens.len(), &["AS"]).unwrap_or(tokens.len());
    let mut layout = Layout::default();
    let own = keyword(list..end, &["TTL"]);
    layout.ttl.extend(own.map(|at| until(at + 1..end, &["SETTINGS", "COMMENT", "DEFINER", "SQL"])));
    for item in tokens.items(tokens.inside(list)) {
        let (name, rest) = (tokens.value(item.start + 1).into_owned(), item.start + 2..item.end);
        match tokens.text(item.start) {
            "INDEX" => {
                let kind = keyword(rest.clone(), &["TYPE"]).map_or(item.end, |at| at + 1);
                let kind = until(kind..item.end, &["GRANULARITY"]);
                layout.indexes.push(SkipIndex { name, kind, expression: until(rest, &["TYPE"]) });
            }
            "PROJECTION" => {
                let body =
                    if tokens.is(rest.start, "(") { tokens.inside(rest.start) } else { rest };
                layout.projections.push(Projection { name, query: tokens.source(body).into() });
            }
            column if column.starts_with('`') => {
                let rule = keyword(rest, &["TTL"]).map(|at| until(at + 1..item.end, &["SETTINGS"]));
                layout.ttl.extend(rule.map(|rule| format!("column {column}: {rule}")));
            }
            _ => {}
        }
    }
    Some(layout)
}
