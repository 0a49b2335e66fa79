//! Measures a join: how many of one table's rows find a match in another, and how many matches.

use std::collections::HashMap;

use super::readable::Readable;
use crate::{
    call::allowance::MAX_SCANNED,
    call::{Call, MAX_OWN_ROWS},
    error::Result,
    knowledge::joins::Link,
    policy::discovery,
    sql::{quote::literal, types::Class},
};

/// Of the table that the join starts from.
const OWN_ROWS: u64 = 100_000;
/// Of the other. Each distinct key takes about 100 bytes of the query's memory.
const OTHER_ROWS: u64 = 300_000;
/// How many keys are looked up in a table with more. Each may cost a granule in every part.
const SOUGHT_KEYS: usize = 50;
const REPLY_BYTES: usize = 1 << 20;

/// Of a sample. A key with a NULL or an empty text in it is none.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::knowledge) struct Measure {
    pub(in crate::knowledge) rows: u64,
    pub(in crate::knowledge) rows_with_key: u64,
    pub(in crate::knowledge) keys: u64,
    /// `None` if there are no keys, or too little of the other table could be read to tell.
    pub(in crate::knowledge) matched: Option<Matched>,
    /// Whether the sample is the whole of the first table.
    pub(in crate::knowledge) is_whole: bool,
    pub(in crate::knowledge) other_keys: u64,
    /// Those of `other_keys` that are in more than one row.
    pub(in crate::knowledge) other_repeated: u64,
}

impl Measure {
    /// How many keys there are for each of the other table's.
    pub(in crate::knowledge) fn used(&self) -> f64 {
        self.keys as f64 / self.other_keys.max(1) as f64
    }
}

/// The shares that have a match.
#[derive(Clone, Copy, Debug)]
pub(in crate::knowledge) struct Matched {
    /// Of the rows that have a key.
    pub(in crate::knowledge) of_rows: f64,
    pub(in crate::knowledge) of_keys: f64,
}

impl Matched {
    /// Each argument is the number that match, and the number in all.
    fn new(rows: (u64, u64), keys: (u64, u64)) -> Option<Self> {
        let share = |(matched, all): (u64, u64)| (all > 0).then(|| matched as f64 / all as f64);
        Some(Self { of_rows: share(rows)?, of_keys: share(keys)? })
    }
}

struct Side<'a> {
    rows: Readable,
    columns: Vec<&'a str>,
    /// One number for a key, whatever the types of its parts. It is 0 for none.
    key: String,
}

impl<'a> Side<'a> {
    fn new(rows: Readable, columns: Vec<&'a str>) -> Result<Self> {
        let mut texts = Vec::new();
        for name in &columns {
            let sql = Readable::column(name);
            texts.push(match rows.schema.column(name)?.class() {
                Class::DateTime { .. } => {
                    format!("ifNull(toString(toDateTime64({sql}, 6, 'UTC')), '')")
                }
                _ => format!("ifNull(toString({sql}), '')"),
            });
        }
        let is_blank = Vec::from_iter(texts.iter().map(|it| format!("{it} = ''"))).join(" OR ");
        let key = format!("if({is_blank}, 0, cityHash64({}))", texts.join(", "));
        Ok(Self { rows, columns, key })
    }

    fn keys(&self, side: u8, limit: u64) -> String {
        self.rows.first(&format!("{} AS join_key, {side} AS join_side", self.key), None, limit + 1)
    }
}

/// `None` if either table may not be read unasked.
pub(super) async fn measure(call: &Call, link: &Link) -> Result<Option<Measure>> {
    let Some(own) = Readable::of(call, &link.from).await? else { return Ok(None) };
    let Some(other) = Readable::of(call, &link.to).await? else { return Ok(None) };
    let call = &other.limited(&own.limited(call));
    let own = Side::new(own, link.on.iter().map(|it| &*it.0).collect())?;
    let other = Side::new(other, link.on.iter().map(|it| &*it.1).collect())?;
    // One GROUP BY does the join, so no setting on joins can change the figures.
    let sql = format!(
        "SELECT sum(own_read), sum(other_read), sum(own_rows), \
         sumIf(own_rows, is_key), sumIf(own_rows, is_key AND other_rows > 0), \
         countIf(is_key AND own_rows > 0), countIf(is_key AND own_rows > 0 AND other_rows > 0), \
         countIf(is_key AND other_rows > 0), countIf(is_key AND other_rows > 1) \
         FROM (SELECT join_key != 0 AND NOT (join_key = cityHash64('0') AND other_rows = 0) AS is_key, \
         countIf(join_side = 0) AS own_read, countIf(join_side = 1) AS other_read, \
         countIf(join_side = 0 AND is_current) AS own_rows, countIf(join_side = 1 AND is_current) AS other_rows \
         FROM (({}) UNION ALL ({})) GROUP BY join_key)",
        own.keys(0, OWN_ROWS),
        other.keys(1, OTHER_ROWS)
    );
    let [
        own_read,
        other_read,
        rows,
        rows_with_key,
        matched_rows,
        keys,
        matched_keys,
        other_keys,
        other_repeated,
    ]: [u64; 9] = call.one_row(sql, REPLY_BYTES).await?;
    let mut matched = Matched::new((matched_rows, rows_with_key), (matched_keys, keys))
        .filter(|_| other_keys > 0);
    if other_read > OTHER_ROWS && matched_keys < keys {
        matched = Box::pin(look_up(call, &own, &other)).await.ok().flatten();
    }
    let is_whole = own_read <= OWN_ROWS;
    let other_repeated = if other.rows.merges_by(&other.columns) { 0 } else { other_repeated };
    Ok(Some(Measure { rows, rows_with_key, keys, matched, is_whole, other_keys, other_repeated }))
}

/// Seeks a few keys in a table that is too large to hold in memory.
async fn look_up(call: &Call, own: &Side<'_>, other: &Side<'_>) -> Result<Option<Matched>> {
    let leading = other.rows.schema.sorted_by().first().copied().flatten();
    let sorted_by = other.columns.iter().position(|it| Some(*it) == leading);
    let at = sorted_by.unwrap_or(0);
    let items = format!(
        "{} AS join_key, toString({}) AS join_text",
        own.key,
        Readable::column(own.columns[at])
    );
    let sql = format!(
        "SELECT groupArray((toString(join_key), join_part, join_rows)) FROM (SELECT join_key, any(assumeNotNull(join_text)) AS join_part, count() AS join_rows \
         FROM ({}) WHERE is_current AND join_key != 0 GROUP BY join_key ORDER BY join_key LIMIT {SOUGHT_KEYS})",
        own.rows.first(&items, None, OWN_ROWS)
    );
    let (sought,): (Vec<(String, String, u64)>,) = call.one_row(sql, REPLY_BYTES).await?;
    let list = |texts: Vec<String>| texts.join(", ");
    let keys = list(sought.iter().map(|it| literal(&it.0)).collect());
    let parts = list(sought.iter().map(|it| literal(&it.1)).collect());

    // Without a limit that ClickHouse keeps, a filter is safe only on what the table is sorted by.
    let table = &other.rows.schema.table;
    let can_prune = sorted_by.is_some()
        && table.stops_at_limit()
        && discovery::stored_rows(&call.catalogue(), table).await > Some(MAX_SCANNED);
    let filter = can_prune.then(|| format!("{} IN ({parts})", Readable::column(other.columns[at])));
    let sql = format!(
        "SELECT count(), groupUniqArrayIf(toString(join_key), is_current AND toString(join_key) IN ({keys})) FROM ({})",
        other.rows.first(&format!("{} AS join_key", other.key), filter.as_deref(), MAX_SCANNED)
    );
    let call = if can_prune { &call.bounded(MAX_OWN_ROWS) } else { call };
    let (read, found): (u64, Vec<String>) = call.one_row(sql, REPLY_BYTES).await?;
    if read >= MAX_SCANNED && found.len() < sought.len() {
        return Ok(None);
    }
    let rows: HashMap<_, _> = sought.iter().map(|(key, _, rows)| (key, *rows)).collect();
    let matched_rows = found.iter().filter_map(|key| rows.get(key)).sum();
    Ok(Matched::new((matched_rows, rows.values().sum()), (found.len() as u64, rows.len() as u64)))
}
