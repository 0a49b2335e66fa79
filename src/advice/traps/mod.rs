//! Notes on SQL that runs but does not mean what it seems to.
//!
//! Each of the [`rules`] looks at an expression's form first, then at its columns' types, and last
//! at the data, so a query with no suspect form costs no look-up and no probe.
//!
//! [`blocks`] numbers the statement's SELECTs and lists their expressions. A rule sees each of
//! those as a [`subexpr`], asks the [`resolver`] what its names stand for, and gives a [`suspect`],
//! which a [`probe`] may then confirm.

mod blocks;
mod known_joins;
mod lineage;
mod probe;
mod resolver;
mod result;
mod rules;
mod subexpr;
mod suspect;
#[cfg(test)]
mod testing;
mod type_class;

use std::collections::{HashMap, HashSet, VecDeque};

pub(super) use self::lineage::{Lineage, Written};
use self::{
    blocks::{BlockSource, Blocks},
    known_joins::KnownJoins,
    resolver::{Context, Resolver, TableColumns},
    rules::{Find, RULES, Rule, joins::local_tables},
    suspect::{Evidence, Suspect, Verdict},
};
use super::{
    findings::{Finding, Findings},
    fix::{Edit, corrected},
    mentions::{PATIENCE, known, patiently},
};
use crate::{
    call::Call, catalogue::is_system_database, clickhouse::RowSet, error::Result,
    policy::discovery, sql::Request, store::Age,
};

/// Longer statements are made by programs, and go unjudged.
const MAX_SQL_BYTES: usize = 32 * 1024;
const MAX_TABLES: usize = 16;
/// How many suspects one rule may find.
const MAX_SUSPECTS: usize = 32;
/// How many different probes one rule may run.
const MAX_PROBES: usize = 8;
const TOO_LARGE: &str = "misleading SQL, because it is too large or unusual a statement";

pub(super) async fn check(
    call: &Call,
    request: &Request,
    lineage: Option<&Lineage<'_>>,
    rows: &RowSet,
    offers_fix: bool,
    findings: &mut Findings,
) {
    let is_short = request.sql.len() <= MAX_SQL_BYTES;
    let Some(Lineage { blocks, .. }) = lineage.filter(|_| is_short) else {
        if request.tree().select_query().is_some() {
            findings.skipped(TOO_LARGE);
        }
        return;
    };
    let context = Context {
        known: &Box::pin(KnownJoins::of(call, blocks)).await,
        request,
        blocks,
        result: Some(rows),
        takes_settings: takes_settings(call, request, blocks).await,
        uses_nulls: call.is_on("join_use_nulls"),
    };
    let mut found = Suspects::of(context, &TableColumns::new());
    if found.needs_tables {
        match patiently(call, table_columns(call, blocks)).await {
            Ok(tables) => found = Suspects::of(context, &tables),
            Err(error) => findings.failed("traps that depend on the columns' types", &error),
        }
    }
    if !found.is_complete {
        findings.skipped(TOO_LARGE);
    }
    Box::pin(local_tables::check(call, request, blocks, findings)).await;
    let call = &call.with_time_limit(PATIENCE);
    for (rule, suspects) in RULES.iter().zip(found.by_rule) {
        Box::pin(judge(call, (request, rows), rule, suspects, offers_fix, findings)).await;
    }
}

/// A scope too may refuse a setting, if it could change what a hidden view or formula gives.
async fn takes_settings(call: &Call, request: &Request, blocks: &Blocks<'_>) -> bool {
    if !call.account().is_some_and(|account| account.takes_settings()) {
        return false;
    }
    let has_outer_join = blocks.sources().any(|source| source.is_optional);
    let fixed = has_outer_join.then(|| corrected(request, [&Edit::Setting("join_use_nulls")]));
    match fixed.flatten().and_then(|sql| request.with_sql(sql).ok()) {
        Some(fixed) => call.prepare(fixed, call.caps()).await.is_ok(),
        None => true,
    }
}

struct Suspects {
    by_rule: Vec<Vec<Suspect>>,
    /// Whether the columns of more tables could change them.
    needs_tables: bool,
    /// Whether no limit on the work stopped a rule.
    is_complete: bool,
}

impl Suspects {
    fn of(context: Context, tables: &TableColumns) -> Self {
        let resolver = Resolver::new(context, tables);
        let by_rule = Vec::from_iter(RULES.iter().map(|rule| suspects(&resolver, rule.find)));
        let is_complete = !resolver.is_spent() && by_rule.iter().all(|it| it.len() < MAX_SUSPECTS);
        Self { by_rule, needs_tables: resolver.needs_tables(), is_complete }
    }
}

fn suspects(resolver: &Resolver, find: Find) -> Vec<Suspect> {
    let found: Box<dyn Iterator<Item = Suspect>> = match find {
        Find::InExpression(find) => {
            Box::new(resolver.blocks.sites.iter().filter_map(move |site| find(resolver, site)))
        }
        Find::InSelect(find) => {
            Box::new((0..resolver.blocks.all.len()).flat_map(move |block| find(resolver, block)))
        }
        Find::Once(find) => Box::new(find(resolver).into_iter()),
    };
    found.take(MAX_SUSPECTS).collect()
}

/// One note is enough for a rule, but a fix needs the edits of all its suspects.
async fn judge(
    call: &Call,
    (request, rows): (&Request, &RowSet),
    rule: &Rule,
    suspects: Vec<Suspect>,
    offers_fix: bool,
    findings: &mut Findings,
) {
    let mut probed: HashMap<String, Result<Option<Evidence>>> = HashMap::new();
    let mut suspects = VecDeque::from(suspects);
    let mut unchecked = Findings::default();
    while let Some(Suspect { probe, judge }) = suspects.pop_front() {
        if let Some(sql) = &probe
            && !probed.contains_key(sql)
            && probed.len() < MAX_PROBES
        {
            probed.insert(sql.clone(), probe::sampling::run(call, request, rows, sql).await);
        }
        let outcome = probe.as_ref().and_then(|sql| probed.get(sql));
        let evidence = outcome.and_then(|outcome| *outcome.as_ref().ok()?);
        match (judge(evidence), outcome) {
            (Verdict::Found(finding), _) => {
                let is_enough = !finding.needs_proof && (finding.edits.is_empty() || !offers_fix);
                findings.found.push(Finding { rule: Some(rule.looks_for), ..finding });
                if is_enough {
                    return;
                }
            }
            (Verdict::Further(suspect), _) => suspects.push_front(suspect),
            (Verdict::Clear, _) if probe.is_none() || evidence.is_some() => {}
            (_, Some(Err(error))) => unchecked.failed(rule.looks_for, error),
            _ => unchecked.skipped(rule.looks_for),
        }
    }
    findings.is_provisional |= unchecked.is_provisional;
    unchecked.unchecked.into_iter().for_each(|check| findings.skipped(check));
}

/// The columns that the caller can see of the statement's tables.
async fn table_columns(call: &Call, blocks: &Blocks<'_>) -> Result<TableColumns> {
    let mut seen = HashSet::new();
    let names = blocks.sources().filter_map(BlockSource::table).filter(|name| seen.insert(*name));
    let names: Vec<_> = names.take(MAX_TABLES).collect();
    // Only in a join are the columns of a system table needed, to tell whose a name is.
    let has_join = blocks.sources().any(|source| source.can_repeat);
    let mut tables = TableColumns::new();
    for written in names {
        if let Some((database, name)) = written.as_table(call.default_database())
            && (has_join || !is_system_database(database))
            && let Some(table) = known(call, &[(database, name)]).await?.pop()
        {
            let schema = discovery::schema(&call.catalogue(), &table, Age::Any).await?;
            tables.insert(written.clone(), schema.columns);
        }
    }
    Ok(tables)
}
