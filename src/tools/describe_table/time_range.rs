//! The first and last time in a table, over all its rows.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    call::{CacheUse, Call},
    error::{Kind, Result},
    note::Notes,
    policy::TableSchema,
    tools::measure::{
        choose_clock,
        coverage::{self, Coverage},
    },
};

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
    let span = coverage::of(call, schema, &clock, false, CacheUse::Bypass).await?;
    if span.as_ref().is_none_or(|span| span.clock.name != clock.name) {
        notes.push(format!("The range of `{}` is left out, as it takes a full scan.", clock.name));
    }
    let Some(Coverage { clock, ends }) = span else { return Ok(None) };
    notes.extend(clock.note());
    Ok(ends.map(|(min, max)| TimeRange { column: clock.name, min, max }))
}
