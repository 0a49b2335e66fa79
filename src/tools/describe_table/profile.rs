//! Per-column statistics, from a bounded sample of the rows.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    advice::ROWS_BENEATH_VIEW,
    call::{Call, MAX_OWN_ROWS},
    catalogue::Column,
    clickhouse::client::failure::code,
    error::Result,
    knowledge::spread::{Coverage, SampledRows, Selection},
    output::cut_cell,
    policy::VisibleTable,
    sql::{quote, types::Class},
    text::list_some,
};

const MAX_ROWS: usize = 100_000;
/// A wide table gets fewer rows, so that the work stays about the same.
const MAX_CELLS: usize = 3_000_000;
const MAX_COLUMNS: usize = 500;
/// Each column's values take several megabytes, so one query has only so many.
const COLUMNS_AT_ONCE: usize = 12;
const MAX_KEYS: usize = 30;
const VALUE_BYTES: usize = 80;
/// Values are cut only once they have arrived.
const REPLY_BYTES: usize = 16 << 20;
const OF_SAMPLE: &str = "`distinct`, `min` and `max` are the sample's: the table may have far more values, over a wider range.";

type Cell = Box<RawValue>;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum TableProfile {
    Values {
        /// If the figures are only those of a sample, its size.
        #[serde(skip_serializing_if = "Option::is_none")]
        sample_rows: Option<u64>,
        null_share: f64,
        distinct: u64,
        min: Cell,
        max: Cell,
        /// The commonest values, first to last. Left out where no value repeats.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        top: Vec<Cell>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        top_shares: Vec<f64>,
    },
    Keys {
        /// If the figures are only those of a sample, its size.
        #[serde(skip_serializing_if = "Option::is_none")]
        sample_rows: Option<u64>,
        distinct_keys: u64,
        /// The commonest keys of a Map or paths of a JSON column, first to last.
        keys: Vec<Key>,
    },
}

#[derive(Serialize)]
pub(super) struct Key {
    key: Cell,
    /// Of the rows, those that have it.
    share: f64,
}

pub(super) struct Measured {
    /// Each with its column's name.
    pub(super) profiles: Vec<(String, TableProfile)>,
    pub(super) note: String,
}

/// Those of `columns` that get a profile, and how many rows may go into it.
pub(super) fn choose<'a>(columns: impl Iterator<Item = &'a Column>) -> (Vec<&'a Column>, u64) {
    let chosen = columns.filter(|it| figures(it).is_some() && !it.is_ephemeral());
    let chosen: Vec<_> = chosen.take(MAX_COLUMNS).collect();
    let limit = MAX_ROWS.min(MAX_CELLS / chosen.len().max(1));
    (chosen, limit as u64)
}

pub(super) async fn measure(
    call: &Call,
    table: &VisibleTable,
    columns: &[&Column],
    source: &SampledRows,
) -> Result<Measured> {
    if let Some(runs) = source.runs_of_rows(call, table).await {
        // A scope or a grant may close the virtual columns, or a policy hide those rows.
        if let Ok((1.., measured)) = measure_in(&call.bounded(MAX_OWN_ROWS), columns, runs).await {
            return Ok(measured);
        }
    }
    let call = &call.sampling();
    Ok(measure_in(call, columns, source.random_rows(call).await?).await?.1)
}

/// Also gives the number of rows.
async fn measure_in(call: &Call, columns: &[&Column], from: Selection) -> Result<(u64, Measured)> {
    let mut pending: Vec<_> = columns.chunks(COLUMNS_AT_ONCE).collect();
    let (mut rows, mut profiles, mut too_large) = (0, Vec::new(), Vec::new());
    while let Some(some) = pending.pop() {
        match profiles_of(call, some, &from).await {
            Ok((count, more)) => {
                rows = count;
                profiles.extend(more);
            }
            Err(error) if error.code != Some(code::MEMORY_LIMIT_EXCEEDED) => return Err(error),
            // Long values take more.
            Err(_) if some.len() > 1 => pending.extend(some.chunks(some.len().div_ceil(3))),
            Err(error) => {
                too_large.extend(some.iter().map(|column| &column.name));
                if too_large.len() == columns.len() {
                    return Err(error);
                }
            }
        }
    }
    let mut note = match from.coverage {
        Coverage::Whole => format!("The profile covers all {rows} rows."),
        Coverage::Spread => format!(
            "The profile is from a sample of {rows} rows from all over the table, so rare values may be missing. {OF_SAMPLE}"
        ),
        Coverage::StartBeneath => format!(
            "The profile is from a sample: {rows} rows that the view makes of the first {ROWS_BENEATH_VIEW} in its table, which may not be typical of the rest. {OF_SAMPLE}"
        ),
        Coverage::Start(read) => format!(
            "The profile is from a sample: {rows} of the first {read} rows read, which may not be typical of the rest. {OF_SAMPLE}"
        ),
    };
    if !too_large.is_empty() {
        note +=
            &format!(" These columns take too much memory to profile: {}.", list_some(too_large));
    }
    Ok((rows, Measured { profiles, note }))
}

/// With the number of rows. ClickHouse reads none of the other columns that `from` names.
async fn profiles_of(
    call: &Call,
    columns: &[&Column],
    from: &Selection,
) -> Result<(u64, Vec<(String, TableProfile)>)> {
    let list: Vec<_> = columns.iter().filter_map(|column| figures(column)).collect();
    let sql = format!("SELECT count(), {} FROM ({})", list.join(", "), from.sql);
    let cells: Vec<Cell> = call.one_row(sql, REPLY_BYTES).await?;
    let rows: u64 = cells.first().and_then(|cell| cell.get().parse().ok()).unwrap_or_default();
    let sample_rows = (!matches!(from.coverage, Coverage::Whole)).then_some(rows);
    let each = columns.iter().zip(cells.get(1..).unwrap_or_default().chunks_exact(FIGURES));
    let profiles = each.filter_map(|(column, figures)| {
        let read = if column.class().is_scalar() { read_values } else { read_keys };
        Some((column.name.clone(), read(figures, rows, sample_rows)?))
    });
    Ok((rows, profiles.collect()))
}

/// The cells that [`figures`] selects for a column: counts, a range, common things and their counts.
const FIGURES: usize = 4;

fn figures(column: &Column) -> Option<String> {
    let c = quote::name(&column.name);
    let keys = match column.class() {
        kind if kind.is_scalar() => {
            // A count less its error is the least that it can be, and exact for up to 300 values.
            return Some(format!(
                "[count({c}), uniqExact({c})], [minOrNull({c}), maxOrNull({c})], topK(3, 100)({c}), \
                 arrayMap(_top -> _top.2 - _top.3, topK(3, 100, 'counts')({c}))"
            ));
        }
        Class::Map(..) => format!("arrayDistinct(CAST(mapKeys({c}), 'Array(String)'))"),
        Class::Json(_) => format!("JSONAllPaths({c})"),
        _ => return None,
    };
    let sums = format!("sumMap({keys}, arrayWithConstant(length({keys}), toUInt64(1)))");
    let commonest = |field| {
        format!(
            "arraySlice(arraySort((_item, _rows) -> -toInt64(_rows), {sums}.{field}, {sums}.2), 1, {MAX_KEYS})"
        )
    };
    Some(format!("length({sums}.1), NULL, {}, {}", commonest(1), commonest(2)))
}

fn values(cell: &RawValue) -> Option<Vec<Cell>> {
    let values: Vec<&RawValue> = serde_json::from_str(cell.get()).ok()?;
    let cut = |value: &&RawValue| RawValue::from_string(cut_cell(value.get(), VALUE_BYTES).into());
    values.iter().map(|value| cut(value).ok()).collect()
}

/// To five decimals, which tells one row of [`MAX_ROWS`] from none.
fn share(count: u64, rows: u64) -> f64 {
    (count as f64 / rows.max(1) as f64 * 1e5).round() / 1e5
}

fn shares(cell: &RawValue, rows: u64) -> Option<Vec<f64>> {
    let counts: Vec<u64> = serde_json::from_str(cell.get()).ok()?;
    Some(counts.into_iter().map(|count| share(count, rows)).collect())
}

fn read_values(figures: &[Cell], rows: u64, sample_rows: Option<u64>) -> Option<TableProfile> {
    let [present, distinct]: [u64; 2] = serde_json::from_str(figures[0].get()).ok()?;
    let [min, max] = values(&figures[1])?.try_into().ok()?;
    let (top, top_shares) = match distinct < present {
        true => (values(&figures[2])?, shares(&figures[3], rows)?),
        false => Default::default(),
    };
    let null_share = share(rows.saturating_sub(present), rows);
    Some(TableProfile::Values { sample_rows, null_share, distinct, min, max, top, top_shares })
}

fn read_keys(figures: &[Cell], rows: u64, sample_rows: Option<u64>) -> Option<TableProfile> {
    let keys = values(&figures[2])?.into_iter().zip(shares(&figures[3], rows)?);
    Some(TableProfile::Keys {
        sample_rows,
        distinct_keys: figures[0].get().parse().ok()?,
        keys: keys.map(|(key, share)| Key { key, share }).collect(),
    })
}
