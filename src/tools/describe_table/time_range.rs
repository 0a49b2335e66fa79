//! The first and last time in a table, over all its rows.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    call::Call,
    error::{Kind, Result},
    note::Notes,
    policy::TableSchema,
    text::find_word,
    tools::measure::{
        choose_clock,
        time_span::{self, TimeSpan},
    },
};

/// Past this many rows, only a range that the partition key's metadata holds is worth asking for.
const MOST_ROWS_SCANNED: u64 = 500_000_000;

#[derive(Serialize)]
pub(super) struct TimeRange {
    pub(super) column: String,
    pub(super) min: Box<RawValue>,
    pub(super) max: Box<RawValue>,
}

/// `None` if the table has no time column, or no row with a time.
pub(super) async fn of(
    call: &Call,
    schema: &TableSchema,
    total_rows: Option<u64>,
    notes: &mut Notes,
) -> Result<Option<TimeRange>> {
    let clock = match choose_clock(call, schema, None, None).await {
        // The range names its column, so where several would do, the first misleads nobody.
        Err(error) if error.kind == Kind::InvalidArgument => {
            let mut columns = schema.columns.iter();
            let Some(first) = columns.find(|it| it.class().is_time() && !it.is_ephemeral()) else {
                return Ok(None);
            };
            choose_clock(call, schema, Some(&first.name), None).await?
        }
        chosen => chosen?,
    };
    if total_rows > Some(MOST_ROWS_SCANNED)
        && find_word(&schema.partition_key, &clock.name).is_none()
    {
        notes.push(format!("The range of `{}` is left out, as it takes a full scan.", clock.name));
        return Ok(None);
    }
    let sql = time_span::sql(&schema.table, &clock.value(), "");
    let span: TimeSpan<_> = call.one_row(sql, time_span::REPLY_BYTES).await?;
    notes.extend(clock.note());
    Ok(span.ends().map(|(min, max)| TimeRange { column: clock.name, min, max }))
}
