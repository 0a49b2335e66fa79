//! Small queries, run as the caller, that tell what a column does hold.

use crate::{
    call::Call,
    policy::TableSchema,
    sql::quote,
    text::{clip, list_some},
    tools::measure::time_span::{self, TimeSpan},
};

/// How many of a table's rows are searched for a text.
const SEARCHED_ROWS: u64 = 1_000_000;
/// A larger table's times are read only from its partitions' bounds.
const SCANNED_ROWS: u64 = 100_000_000;
/// Up to so many values are all listed.
const FEW: usize = 12;
/// The part of each text that is compared, which is more than any that is looked for has.
const COMPARED_BYTES: usize = 250;
const SHOWN_CHARS: usize = 80;
const REPLY_BYTES: usize = 64 << 10;
/// The fewest bytes of a text in which one typo is allowed for, and two.
const SHORTEST_WITH_TYPOS: [usize; 2] = [4, 6];
/// A shorter text is a part of too many others.
const SHORTEST_PART: usize = 3;

pub(super) enum TextPresence {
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
) -> Option<TextPresence> {
    let exact = quote::literal(wanted);
    let lower = quote::literal(&wanted.trim().to_lowercase());
    let typos = SHORTEST_WITH_TYPOS.iter().filter(|least| wanted.len() >= **least).count();
    let folded = "lowerUTF8(trimBoth(probe_text))";
    let distance = format!("editDistance({folded}, {lower})");
    // Codes such as 500 and 501 are near in spelling only.
    let is_near = format!(
        "extractAll(probe_text, '[0-9]+') = extractAll({exact}, '[0-9]+') AND ({distance} <= {typos} \
         OR least(length(probe_text), length({lower})) >= {SHORTEST_PART} AND (position({folded}, {lower}) > 0 OR position({lower}, {folded}) > 0))"
    );
    let sql = format!(
        "SELECT sum(probe_count), countIf(probe_text = {exact}), argMinIf(probe_text, ({distance}, -probe_count), probe_text != '' AND {is_near}), \
         arraySort(groupArrayIf({})(probe_text, probe_text != '')) FROM (\
         SELECT toValidUTF8(substring(probe_each, 1, {COMPARED_BYTES})) AS probe_text, count() AS probe_count \
         FROM (SELECT {texts} AS probe_texts FROM {} LIMIT {SEARCHED_ROWS}) LEFT ARRAY JOIN probe_texts AS probe_each GROUP BY probe_text)",
        FEW + 1,
        schema.table.quoted(),
    );
    let (searched, matches, near, some): (u64, u64, String, Vec<String>) =
        call.one_row(sql, REPLY_BYTES).await.ok()?;
    if matches > 0 {
        return Some(TextPresence::Found);
    }
    let is_whole = searched < SEARCHED_ROWS;
    let shown = |text: &str| quote::literal(&clip(text, SHOWN_CHARS));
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
    Some(TextPresence::Missing(next.map(note)))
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
    let sql = time_span::sql(&schema.table, &format!("src.{}", quote::name(column)), "");
    let span: TimeSpan<String> = call.one_row(sql, time_span::REPLY_BYTES).await.ok()?;
    let table = schema.table.short_name();
    if span.rows == 0 {
        return Some(format!("`{table}` has no rows."));
    }
    span.ends().map(|(first, last)| format!("`{column}` in `{table}` runs from {first} to {last}."))
}
