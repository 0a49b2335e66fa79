//! Corrects a statement that failed, one kind of fault at a time, until ClickHouse can plan it.

use std::{sync::Arc, time::Duration};

use super::{
    dialects,
    fault::{Fault, NO_COMMON_TYPE, complaint},
    mend::{Changes, mend},
    next_step, tables, without_guess,
};
use crate::{
    advice::mentions,
    call::{Call, MAX_OWN_ROWS},
    clickhouse::code,
    error::{Error, Result},
    note::Note,
    sql::{
        Caps, Request, Spelling,
        tree::{Arm, Body, Explain, Relation, Source, Tree, parse, parse_foreign},
    },
    text::clip,
};

/// Longer statements are made by programs.
const MAX_SQL_BYTES: usize = 32 * 1024;
const MAX_ROUNDS: usize = 8;
/// For all the rounds together.
const PATIENCE: Duration = Duration::from_secs(10);
/// Of the message of a fault that is left.
const MESSAGE_CHARS: usize = 200;
const PLAN_CAPS: Caps = Caps { rows: 1000, bytes: 256 << 10 };

/// How far the corrections got.
enum Outcome {
    Fixed(String),
    /// They mended the caller's fault, and this statement then has another.
    Further(Arc<Request>, Error),
    Stuck,
}

/// The error with its next step, and with the corrected statement if there is just one.
pub(crate) async fn with_correction(call: &Call, request: &Arc<Request>, error: Error) -> Error {
    let mut changes = Changes::default();
    let own_call = call.with_time_limit(PATIENCE).bounded(MAX_OWN_ROWS);
    let outcome = correct(&own_call, request, &error, &mut changes).await;
    let mut hint = Note::from(changes.described());
    match &outcome {
        Outcome::Fixed(_) => {}
        Outcome::Further(fixed, further) => {
            let left = clip(complaint(further), MESSAGE_CHARS);
            hint = hint.then(format!(" The query then has another fault. {left}. ")).then(
                match changes.remark.clone() {
                    Some(remark) => remark.into(),
                    None => next_step(call, fixed, further.clone()).await.next_step(),
                },
            );
        }
        Outcome::Stuck => {
            return match changes.remark {
                Some(remark) => error.hint(remark),
                None => next_step(call, request, error).await,
            };
        }
    }
    // The usual hint for a misspelling names the same column or table, and says more of it.
    if changes.began_with_guess {
        let usual = next_step(call, request, error.clone()).await.next_step();
        hint = if changes.len() == 1 && matches!(outcome, Outcome::Fixed(_)) {
            usual
        } else {
            usual.then(" ").then(hint)
        };
    }
    let error = without_guess(error).hint(hint);
    match outcome {
        Outcome::Fixed(sql) => error.with_fix(sql),
        _ => error,
    }
}

async fn correct(
    call: &Call,
    request: &Arc<Request>,
    error: &Error,
    changes: &mut Changes,
) -> Outcome {
    let mut outcome = Outcome::Stuck;
    let Some(mut tree) = tree_of(request, error, changes) else { return outcome };
    let quoted = Spelling::double_quoted_names(&request.sql);
    // These may come from the rows, and the corrections then have nothing to do with them.
    let may_be_late = error.code == Some(code::NOT_IMPLEMENTED)
        || Fault::of(error) == Some(Fault::Type) && error.code != Some(NO_COMMON_TYPE);
    // A keyword that was a bare name needs no quotes in another case either.
    let written = format!("{}\n{}", request.sql, request.sql.to_lowercase());
    let mut error = error.clone();
    for round in 0..MAX_ROUNDS {
        let Some(fault) = Fault::of(&error) else { break };
        let before = if round == 0 { 0 } else { changes.count };
        changes.remark = None;
        if fault == Fault::Name {
            tables::mend_names(call, &mut tree, changes).await;
        }
        let Ok(tables) = tables::of(call, &tree).await else { break };
        mend(&mut tree, fault, complaint(&error), &tables, &quoted, changes);
        changes.began_with_guess |= round == 0 && changes.has_guess;
        if changes.count == before || changes.is_open {
            break;
        }
        let sql = tree.print_like(&written).filter(|sql| sql.len() <= 2 * MAX_SQL_BYTES);
        let Some(fixed) = sql.and_then(|sql| request.with_sql(sql).ok()) else { break };
        let Err(next) = check(call, &fixed).await else {
            return match may_be_late && check(call, request).await.is_ok() {
                true => Outcome::Stuck,
                false => Outcome::Fixed(fixed.sql.clone()),
            };
        };
        // A check that did not finish has shown no fault.
        if next.may_pass() {
            return Outcome::Stuck;
        }
        // Only an error of another kind shows that the corrections mended something.
        if next.code.is_some() && next.code != error.code && next.kind == error.kind
            || Fault::of(&next).is_some_and(|next| next != fault)
            || matches!(outcome, Outcome::Further(..))
        {
            outcome = Outcome::Further(fixed.clone(), next.clone());
        }
        (tree, error) = (parse(&fixed.sql), next);
    }
    outcome
}

/// The statement's tree, if it is a SELECT and this is an error that may have a correction.
fn tree_of(request: &Request, error: &Error, changes: &mut Changes) -> Option<Tree> {
    let fault = Fault::of(error).filter(|_| request.sql.len() <= MAX_SQL_BYTES)?;
    let tree = match request.tree() {
        tree if tree.is_whole() => tree.clone(),
        _ => parse_foreign(&request.sql),
    };
    tree.select_query().filter(|_| tree.is_whole())?;
    // Printing the tree mends these.
    if fault == Fault::Syntax {
        dialects::respellings(&request.sql).into_iter().for_each(|it| changes.add(it));
    }
    Some(tree)
}

/// Fails unless the caller may run the statement, and ClickHouse can analyse it.
async fn check(call: &Call, fixed: &Arc<Request>) -> Result<()> {
    call.prepare(fixed.clone(), call.caps()).await?;
    let tree = fixed.tree();
    let query = tree.select_query().ok_or_else(Error::internal)?;
    let ask = async |body: Body| {
        let sql = Tree { body, settings: tree.settings.clone(), unknown: None }.print();
        let request = fixed.with_sql(sql.ok_or_else(Error::internal)?)?;
        call.query(request, PLAN_CAPS).await.map(drop)
    };
    if may_plan(call, fixed).await? {
        let explain = Explain { kind: "PLAN", options: Vec::new(), query: query.clone() };
        match ask(Body::Query(Arm::Explain(explain.into()).into())).await {
            Err(error) if error.code.is_some_and(code::is_any_limit) => {}
            planned => return planned,
        }
    }
    // DESCRIBE runs the scalar subqueries of a plain subquery too, but not those of `view(…)`.
    ask(Body::Describe(Source::from(Relation::View(query.clone().into())).into())).await
}

/// EXPLAIN finds more faults than DESCRIBE, but it runs scalar subqueries and sets, a view's too.
async fn may_plan(call: &Call, fixed: &Request) -> Result<bool> {
    let tables = mentions::all_tables(call, fixed).await?;
    let may_read =
        fixed.tree().has_value_subquery() || tables.iter().any(|table| table.query().is_some());
    let is_bounded = call.can_bound_reads();
    let catalogue = call.catalogue();
    Ok((is_bounded || !may_read) && !tables.iter().any(|table| catalogue.hides_size_of(table)))
}
