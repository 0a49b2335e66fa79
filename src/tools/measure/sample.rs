//! A look at the first values of an integer or text, to learn how it holds a time.

use super::{
    field::{Field, Reads},
    source::{ALIAS, ask, invalid, unmerged},
    subject::Subject,
};
use crate::{
    advice::FirstRows,
    call::Call,
    call::allowance::{affords, is_large},
    clickhouse::code,
    error::{Error, Result},
};

/// How many values are looked at to learn what a column holds.
pub(super) const SAMPLE_ROWS: usize = 1000;
/// How many rows are searched for those values, as the first ones may have none.
const SEARCHED_ROWS: u64 = 2_000_000;

/// The number of sampled values, which meet `is_set`, and then two `figures` of them as `v`.
pub(super) async fn sample(
    call: &Call,
    subject: Subject<'_>,
    field: &Field,
    is_set: &str,
    figures: &str,
) -> Result<[f64; 3]> {
    let value = &field.sql;
    let read = async |call: &Call, source: String| -> Result<[f64; 3]> {
        let rows = format!("SELECT {value} AS v FROM {source} LIMIT {SEARCHED_ROWS}");
        let values = format!("SELECT v FROM ({rows}) WHERE v {is_set} LIMIT {SAMPLE_ROWS}");
        ask(call, format!("SELECT count(), {figures} FROM ({values})")).await?.rows.first()
    };
    let schema = match subject {
        Subject::Joined(schema, joins) if field.reads != Reads::Own => {
            return read(call, unmerged(schema) + joins.sql()).await;
        }
        Subject::Table(schema) | Subject::Joined(schema, _) => schema,
        // A caller's SELECT may need more memory than the server allows its own queries.
        Subject::Select(selection) => return read(call, selection.relation()).await,
    };
    let (table, whole, sampling) = (&schema.table, unmerged(schema), &call.sampling());
    if table.engine() != "View" {
        // Rows with no time sort first, and the index passes over any number of them.
        let leads = schema.sorting_key.split(',').next() == Some(&field.name);
        let skip = if leads { format!(" WHERE {value} {is_set}") } else { String::new() };
        return read(sampling, whole + &skip).await;
    }

    // Even a view of few rows may need too much memory, and one that filters may give no row from
    // the start of its table.
    let of_view = async |source| match read(sampling, source).await {
        Err(Error { code: Some(code::MEMORY_LIMIT_EXCEEDED), .. }) => Ok(None),
        found => found.map(Some),
    };
    let is_large = is_large(call, table).await;
    if !is_large && let Some(found) = of_view(whole.clone()).await? {
        return Ok(found);
    }
    let start = match FirstRows::of_any(call, table).await {
        FirstRows::Table => of_view(whole.clone()).await?,
        FirstRows::Subquery { sql, .. } => of_view(format!("{sql} AS {ALIAS}")).await?,
        FirstRows::Unbounded => None,
    };
    let mut found = start.filter(|[count, ..]| *count > 0.0);
    if found.is_none()
        && is_large
        && affords(call, table, &format!("SELECT {value} FROM {whole}")).await
    {
        found = of_view(whole).await?;
    }
    found.ok_or_else(|| {
        invalid(
            format!(
                "How `{}` holds a time cannot be learnt without running this large view.",
                field.name
            ),
            "Set time_column to an expression that gives a time, such as toDateTime(column).",
        )
    })
}
