//! Joins the edits of all findings into one corrected query, and tries it if that is cheap.
//!
//! A finding whose edits change no row was a false alarm, and is dropped with its note.

mod cost;
mod edit;
mod same_rows;

use std::{collections::HashMap, sync::Arc, time::Duration};

use self::same_rows::same_rows;
pub(super) use self::{
    cost::{estimated_rows, may_be_cheap},
    edit::{Edit, corrected},
};
use super::findings::{Finding, Findings};
use crate::{
    call::{Call, MAX_OWN_ROWS},
    clickhouse::{Fix, RowSet, code},
    error::Error,
    sql::Request,
};

/// For all the runs of one answer's corrections.
const PATIENCE: Duration = Duration::from_secs(5);
/// How many different corrections of one query are run, to learn which of its findings matter.
const MAX_RUNS: usize = 8;

#[derive(Clone)]
enum Outcome {
    Rows(Arc<Request>, Arc<RowSet>),
    /// The correction may well be right, but it did not give its rows. An error says why.
    Untried(Option<Error>),
    /// The edits do not make a query that this caller can run.
    Broken,
}

/// Leaves in `findings` only those that still need saying. The first `traps` of them are about the
/// SQL, and the rest about the values that it looks for.
pub(super) async fn of_findings(
    call: &Call,
    request: &Request,
    rows: &RowSet,
    findings: &mut Findings,
    traps: usize,
) -> Option<Box<Fix>> {
    let call = &call.with_time_limit(PATIENCE).bounded(MAX_OWN_ROWS);
    let found = std::mem::take(&mut findings.found);
    let mut trials = Trials { call, request, found: &found, is_cheap: false, seen: HashMap::new() };
    let mut chosen: Vec<_> = (0..found.len()).filter(|at| !found[*at].edits.is_empty()).collect();
    // Only the first rows of an export are at hand, so they could not be compared.
    if let Some(fixed) = trials.request(&chosen).filter(|_| !request.is_export()) {
        trials.is_cheap = cost::is_cheap(call, &fixed, rows).await;
    }
    let mut outcome = trials.run(&chosen).await;
    if matches!(outcome, Outcome::Broken) {
        chosen = trials.that_work_alone(&chosen).await;
        outcome = trials.run(&chosen).await;
    }
    let changes_nothing = |outcome: &Outcome| matches!(outcome, Outcome::Rows(sql, fixed) if same_rows((sql, fixed), (request, rows)));
    let mut harmless = Vec::new();
    // Two corrections of one comparison can undo each other, as in `lower(city) = 'århus'`.
    if changes_nothing(&outcome) && chosen.first().is_some_and(|at| *at < traps) {
        harmless.extend(chosen.extract_if(.., |at| *at >= traps));
        outcome = trials.run(&chosen).await;
    }
    // Other rows prove nothing if the query itself gives others each time, as with now() in it.
    if matches!(outcome, Outcome::Rows(..))
        && !changes_nothing(&outcome)
        && chosen.iter().any(|at| found[*at].needs_proof)
    {
        let again = trials.run_sql(request.with_sql(request.sql.clone()).ok()).await;
        if !changes_nothing(&again) {
            leave_unproven(&mut chosen, &found, &again, findings);
            outcome = trials.run(&chosen).await;
        }
    }
    let fixed_rows = match outcome {
        _ if changes_nothing(&outcome) => {
            harmless.append(&mut chosen);
            None
        }
        Outcome::Rows(sql, fixed) => {
            // Those that stay chosen are due all the same.
            harmless.extend(&chosen);
            Some(trials.drop_needless(&mut chosen, (sql, fixed)).await)
        }
        Outcome::Untried(_) => {
            leave_unproven(&mut chosen, &found, &outcome, findings);
            None
        }
        Outcome::Broken => {
            chosen.clear();
            None
        }
    };
    let sql = trials.sql(&chosen);
    let is_due = |(at, finding): &(usize, Finding)| {
        chosen.contains(at) || !finding.needs_proof && !harmless.contains(at)
    };
    findings.found = found.into_iter().enumerate().filter(is_due).map(|(_, it)| it).collect();
    Some(Box::new(Fix { sql: sql?, rows: fixed_rows }))
}

/// Takes out of `chosen` the findings that need a proof which `outcome` does not give.
fn leave_unproven(
    chosen: &mut Vec<usize>,
    found: &[Finding],
    outcome: &Outcome,
    findings: &mut Findings,
) {
    for at in chosen.extract_if(.., |at| found[*at].needs_proof) {
        let check = found[at].rule.unwrap_or("misleading SQL");
        match outcome {
            Outcome::Untried(Some(error)) => findings.failed(check, error),
            _ => findings.skipped(check),
        }
    }
}

/// Runs the query with the edits of some of the findings, which are chosen by their places.
struct Trials<'a> {
    call: &'a Call,
    request: &'a Request,
    found: &'a [Finding],
    is_cheap: bool,
    seen: HashMap<String, Outcome>,
}

impl Trials<'_> {
    fn sql(&self, chosen: &[usize]) -> Option<String> {
        corrected(self.request, chosen.iter().flat_map(|at| &self.found[*at].edits))
    }

    fn request(&self, chosen: &[usize]) -> Option<Arc<Request>> {
        self.request.with_sql(self.sql(chosen)?).ok()
    }

    async fn run(&mut self, chosen: &[usize]) -> Outcome {
        self.run_sql(self.request(chosen)).await
    }

    async fn run_sql(&mut self, fixed: Option<Arc<Request>>) -> Outcome {
        let Some(fixed) = fixed else { return Outcome::Broken };
        if let Some(outcome) = self.seen.get(&fixed.sql) {
            return outcome.clone();
        }
        let caps = self.call.caps();
        let result = match self.is_cheap && self.seen.len() < MAX_RUNS {
            true => self
                .call
                .query(fixed.clone(), caps)
                .await
                .map(|rows| Outcome::Rows(fixed.clone(), rows)),
            false => self.call.prepare(fixed.clone(), caps).await.map(|_| Outcome::Untried(None)),
        };
        let outcome = result.unwrap_or_else(|error| match is_too_costly(&error) {
            true => Outcome::Untried(Some(error)),
            false => Outcome::Broken,
        });
        self.seen.insert(fixed.sql.clone(), outcome.clone());
        outcome
    }

    /// The findings of one rule stand or fall together, so that no twin of a trap is left in a fix.
    fn by_rule(&self, chosen: &[usize]) -> Vec<Vec<usize>> {
        let rule = |at: &usize| self.found[*at].rule;
        let groups = chosen.chunk_by(|one, other| rule(one).is_some() && rule(one) == rule(other));
        groups.map(Vec::from).collect()
    }

    async fn that_work_alone(&mut self, chosen: &[usize]) -> Vec<usize> {
        let mut working = Vec::new();
        for group in self.by_rule(chosen) {
            if !matches!(self.run(&group).await, Outcome::Broken) {
                working.extend(group);
            }
        }
        working
    }

    /// Takes out of `chosen` each rule without which the rows are still `fixed`, and gives the
    /// rows of what is left. The last go first, since an earlier note is the more particular.
    async fn drop_needless(
        &mut self,
        chosen: &mut Vec<usize>,
        (sql, fixed): (Arc<Request>, Arc<RowSet>),
    ) -> Arc<RowSet> {
        let mut last = fixed.clone();
        for group in self.by_rule(chosen).into_iter().rev() {
            let others: Vec<_> = chosen.iter().copied().filter(|at| !group.contains(at)).collect();
            if let Outcome::Rows(other_sql, rows) = self.run(&others).await
                && same_rows((&other_sql, &rows), (&sql, &fixed))
            {
                *chosen = others;
                last = rows;
            }
        }
        last
    }
}

fn is_too_costly(error: &Error) -> bool {
    error.may_pass() || error.code.is_some_and(code::is_any_limit)
}
