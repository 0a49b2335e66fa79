//! All the advice on a query that ran.

use super::{
    empty,
    findings::Findings,
    fix,
    traps::{self, Lineage},
    unmerged,
};
use crate::{
    call::{Advice, Call},
    clickhouse::{Checks, RowSet},
    sql::Request,
};

/// Adds notes to `rows`, says whether every check finished, and adds a fix if `advice` asks for one.
pub(crate) async fn on_result(call: &Call, request: &Request, rows: &mut RowSet, advice: Advice) {
    let mut findings = Findings::default();
    let offers_fix = advice == Advice::Fixes;
    unmerged::check(call, request, offers_fix, &mut findings).await;
    let lineage = Lineage::of(request);
    traps::check(call, request, lineage.as_ref(), rows, offers_fix, &mut findings).await;
    let traps = findings.found.len();
    if let Some(lineage) = &lineage {
        empty::check(call, request, lineage, rows, &mut findings).await;
    }
    if offers_fix && findings.found.iter().any(|finding| !finding.edits.is_empty()) {
        rows.fix = Box::pin(fix::of_findings(call, request, rows, &mut findings, traps)).await;
    } else {
        findings.found.retain(|finding| !finding.needs_proof);
    }
    rows.checks = match findings.unchecked.is_empty() {
        true => Checks::Finished,
        false if findings.is_provisional => Checks::Interrupted,
        false => Checks::Impossible,
    };
    rows.notes.extend(findings.into_notes());
}
