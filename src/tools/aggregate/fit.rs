//! Runs a plan with as many groups as fit the caps.

use serde_json::Value;

use super::plan::{AggregatePlan, Groups, OTHER};
use crate::{
    actors::Fetched,
    call::{Call, QueryOptions},
    error::Result,
    output::{Audience, Extras},
    sql::Request,
};

/// Each row is compared with each of the top groups.
pub(super) const MAX_TOP: usize = 1000;
/// Set aside for `partial` and the notes that are written once the rows are known.
const LATE_NOTES_BYTES: usize = 1000;

/// The query that ran, and what it gave.
pub(super) struct Fitted {
    pub(super) sql: String,
    pub(super) answer: Fetched,
    pub(super) kept: Groups,
}

/// Runs the plan. If the caps would cut off its later buckets, runs it again with fewer groups.
pub(super) async fn run(call: &Call, plan: &AggregatePlan<'_>, top: Groups) -> Result<Fitted> {
    let fetch = async |sql: String| {
        call.fetch(Request::new(sql, plan.params.clone())?, QueryOptions::advised(call.caps()))
            .await
    };
    let ask = async |kept: Groups| {
        let sql = plan.sql(kept);
        let answer = fetch(sql.clone()).await?;
        Result::<_>::Ok(Fitted { sql, answer, kept })
    };
    // How many rows can be shown, if not all can.
    let room = |Fitted { sql, answer, .. }: &Fitted| {
        let fields = vec![("sql", sql.clone().into()), ("params", plan.params.clone().into())];
        let extras = Extras { fields, ..Extras::default() };
        let bytes = call.max_bytes() - LATE_NOTES_BYTES.min(call.max_bytes() / 4);
        let shown = answer.rows.fitted(&extras, Audience::of(call.caller()), bytes).count;
        (answer.rows.is_partial() || shown < answer.rows.len()).then_some(shown)
    };
    let mut outcome: Fitted = ask(top).await?;
    let Some(count_sql) = plan.bucket_count_sql().filter(|_| !plan.groups.is_empty()) else {
        return Ok(outcome);
    };
    if room(&outcome).is_none() {
        return Ok(outcome);
    }
    let (buckets, _): (usize, Value) = fetch(count_sql).await?.rows.first()?;
    // The largest groups' rows may be longer than the rows that were measured, hence a second try.
    for _ in 0..2 {
        let Some(rows) = room(&outcome).filter(|_| outcome.kept != Groups::Largest) else { break };
        let fewer = outcome.kept.count().map_or(MAX_TOP, |before| before - 1);
        // One row of each bucket goes to the rest.
        outcome = match (rows / buckets.max(1)).saturating_sub(1).min(fewer) {
            0 => ask(Groups::Largest).await?,
            count => ask(Groups::Top(count)).await?,
        };
    }
    Ok(outcome)
}

pub(super) fn note(plan: &AggregatePlan, kept: Groups) -> String {
    let (largest, rest) = match kept {
        Groups::Top(count) => (format!("the {count} largest"), format!("\"{OTHER}\"")),
        _ => ("only the largest".into(), "left out".into()),
    };
    format!(
        "Not all groups would fit, so this has {largest} by `{}` over the whole window, and the rest are {rest}. For more, widen `interval`, or set it to \"none\".",
        plan.metrics[0].name
    )
}
