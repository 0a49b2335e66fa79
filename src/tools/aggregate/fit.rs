//! Runs a plan with as many buckets and groups as fit the caps.

use super::{
    extent::{Extent, Survey},
    notes::is_blank,
    plan::{AggregatePlan, Groups, OTHER},
};
use crate::{
    actors::Fetched,
    call::{Call, QueryOptions},
    error::Result,
    output::{Audience, Extras},
    sql::{Caps, Request},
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
    /// `None` if it has the whole window.
    pub(super) extent: Option<Extent>,
}

impl Fitted {
    /// Whether it has fewer groups than `top`, or fewer buckets than have rows.
    pub(super) fn is_reduced(&self, top: Groups) -> bool {
        self.kept != top || self.extent.as_ref().is_some_and(|extent| extent.leaves_out_rows)
    }
}

/// Runs the plan. If the caps would cut it short, runs it again with fewer groups or buckets.
pub(super) async fn run(
    call: &Call,
    plan: &AggregatePlan<'_>,
    top: Groups,
    caps: Caps,
) -> Result<Fitted> {
    let ask = async |kept: Groups, extent: Option<Extent>| {
        let sql = plan.sql(kept, extent.as_ref());
        let request = Request::new(sql.clone(), plan.params.clone())?;
        let answer = call.fetch(request, QueryOptions::advised(caps)).await?;
        Result::<_>::Ok(Fitted { sql, answer, kept, extent })
    };
    // How many rows can be shown, if not all can.
    let room = |Fitted { sql, answer, .. }: &Fitted| {
        let fields = vec![("sql", sql.clone().into()), ("params", plan.params.clone().into())];
        let extras = Extras { fields, ..Extras::default() };
        let bytes = caps.bytes - LATE_NOTES_BYTES.min(caps.bytes / 4);
        let shown = answer.rows.fitted(&extras, Audience::of(call.caller()), bytes).count;
        (answer.rows.is_partial() || shown < answer.rows.len()).then_some(shown)
    };
    let Some(buckets) = &plan.buckets else { return ask(top, None).await };
    let mut whole = None;
    if buckets.is_safe_to_fill() {
        whole = Some(ask(top, None).await?);
    } else if buckets.fill_guard().is_some() {
        // A blank answer may be the guard's doing.
        whole = Some(ask(top, None).await?).filter(|it| !is_blank(&it.answer.rows, plan));
    }
    if let Some(outcome) = whole.take_if(|outcome| room(outcome).is_none()) {
        return Ok(outcome);
    }

    let survey = Survey::take(call, plan, buckets, caps.rows).await?;
    let max_rows = caps.rows;
    let (mut outcome, count) = match (survey.count().filter(|count| *count <= max_rows), whole) {
        (Some(count), Some(whole)) => (whole, count),
        (Some(count), None) => (ask(top, None).await?, count),
        (None, _) => {
            let extent = survey.extent(max_rows);
            let count = extent.count();
            (ask(top, Some(extent)).await?, count)
        }
    };
    // The rows that are kept may be longer than the rows that were measured, hence the second tries.
    for _ in 0..2 {
        let has_groups_to_drop = !plan.groups.is_empty() && outcome.kept != Groups::Largest;
        let Some(rows) = room(&outcome).filter(|_| has_groups_to_drop) else { break };
        let fewer = outcome.kept.count().map_or(MAX_TOP, |before| before - 1);
        // One row of each bucket goes to the rest.
        outcome = match (rows / count.max(1)).saturating_sub(1).min(fewer) {
            0 => ask(Groups::Largest, outcome.extent).await?,
            groups => ask(Groups::Top(groups), outcome.extent).await?,
        };
    }
    for _ in 0..2 {
        let Some(rows) = room(&outcome) else { break };
        let rows_per_bucket = match outcome.kept {
            Groups::Top(groups) => groups + 1,
            _ => 1,
        };
        outcome = ask(outcome.kept, Some(survey.extent(rows / rows_per_bucket))).await?;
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
