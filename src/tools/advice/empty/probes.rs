//! Small queries, run as the caller, that tell what a column does hold.

use serde::de::DeserializeOwned;

use crate::{
    access::policy::TableSchema,
    actors::Call,
    sql::{Caps, Request, quote},
    text::{clip, list_some},
};

/// How many of a table's rows are searched for a text.
const SEARCHED_ROWS: u64 = 1_000_000;
/// A larger table's times are read only from its partitions' bounds.
const SCANNED_ROWS: u64 = 100_000_000;
/// Up to so many values are all listed.
const FEW: usize = 12;
const CAPS: Caps = Caps { rows: 1, bytes: 64 << 10 };

async fn ask<T: DeserializeOwned>(call: &Call, sql: String) -> Option<T> {
    call.query(Request::plain(sql).ok()?, CAPS).await.ok()?.first().ok()
}

fn from(schema: &TableSchema) -> String {
    quote::table(schema.table.database(), schema.table.name())
}

pub(super) enum Search {
    Found,
    /// With what to say of it, if anything is known.
    Missing(Option<String>),
}

/// Looks for `wanted` among `texts`, which is SQL for an array of them in each row. `place` and
/// `noun` are for the note, as in "`status` has no value".
pub(super) async fn search(
    call: &Call,
    schema: &TableSchema,
    texts: &str,
    wanted: &str,
    [place, noun]: [&str; 2],
) -> Option<Search> {
    let (exact, lower) = (quote::literal(wanted), quote::literal(&wanted.trim().to_lowercase()));
    let typos = if wanted.len() < 4 { 0 } else { 1 + usize::from(wanted.len() > 5) };
    let folded = "lowerUTF8(trimBoth(probe_text))";
    let distance = format!("editDistance({folded}, {lower})");
    // Codes such as 500 and 501 are near in spelling only.
    let is_near = format!(
        "extractAll(probe_text, '[0-9]+') = extractAll({exact}, '[0-9]+') AND ({distance} <= {typos} \
         OR least(length(probe_text), length({lower})) >= 3 AND (position({folded}, {lower}) > 0 OR position({lower}, {folded}) > 0))"
    );
    let sql = format!(
        "SELECT sum(probe_count), countIf(probe_text = {exact}), argMinIf(probe_text, ({distance}, -probe_count), probe_text != '' AND {is_near}), \
         arraySort(groupArrayIf({})(probe_text, probe_text != '')) FROM (\
         SELECT toValidUTF8(substring(probe_each, 1, 250)) AS probe_text, count() AS probe_count \
         FROM (SELECT {texts} AS probe_texts FROM {} LIMIT {SEARCHED_ROWS}) LEFT ARRAY JOIN probe_texts AS probe_each GROUP BY probe_text)",
        FEW + 1,
        from(schema),
    );
    let (searched, matches, near, some): (u64, u64, String, Vec<String>) = ask(call, sql).await?;
    if matches > 0 {
        return Some(Search::Found);
    }
    let is_whole = searched < SEARCHED_ROWS;
    let shown = |text: &str| quote::literal(&clip(text, 80));
    let next = if !near.is_empty() {
        Some(format!("Did you mean {}?", shown(&near)))
    } else if is_whole && (1..=FEW).contains(&some.len()) {
        Some(format!("It has: {}.", list_some(some.iter().map(|text| shown(text)))))
    } else {
        None
    };
    let extent = if is_whole { "" } else { " in the rows that were sampled" };
    let table = schema.table.short_name();
    let note =
        |next| format!("{place} in `{table}` has no {noun} {}{extent}. {next}", shown(wanted));
    Some(Search::Missing(next.map(note)))
}

pub(super) async fn time_range(call: &Call, schema: &TableSchema, column: &str) -> Option<String> {
    let is_partitioned = crate::text::find_word(&schema.partition_key, column).is_some();
    // A tenant's rows have no known number, so the time limit alone bounds their scan.
    let catalogue = call.catalogue();
    if !is_partitioned
        && !catalogue.is_for_tenant()
        && catalogue.total_rows(&schema.table).await.ok()?? > SCANNED_ROWS
    {
        return None;
    }
    let (name, table) = (quote::name(column), schema.table.short_name());
    let sql = format!("SELECT count(), min({name}), max({name}) FROM {}", from(schema));
    Some(match ask::<(u64, String, String)>(call, sql).await? {
        (0, ..) => format!("`{table}` has no rows."),
        (_, first, last) => format!("`{column}` in `{table}` runs from {first} to {last}."),
    })
}
