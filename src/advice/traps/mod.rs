//! Notes on SQL that runs but does not mean what it seems to.
//!
//! Each of the [`rules`] looks at an expression's form first, then at its columns' types, and last
//! at the data, so a query with no suspect form costs no look-up and no probe.
//!
//! [`blocks`] numbers the statement's SELECTs and lists their expressions. A rule sees each of
//! those as a [`subexpr`], asks the [`resolver`] what its names stand for, and gives a [`suspect`],
//! which a [`probe`] may then confirm.

mod blocks;
mod probe;
mod resolver;
mod rules;
mod subexpr;
mod suspect;
#[cfg(test)]
mod testing;
mod type_class;

use std::collections::HashSet;

use self::{
    blocks::{BlockSource, Blocks},
    probe::SAMPLE_ROWS,
    resolver::{Resolver, TableColumns},
    rules::{RULES, TrapRule},
    suspect::{Evidence, Suspect},
};
use super::mentions::{PATIENCE, known};
use crate::{
    call::Call, catalogue::is_system_database, note::Note, policy::discovery, sql::Request,
    store::Age,
};

/// Longer statements are made by programs, and go unjudged.
const MAX_SQL_BYTES: usize = 32 * 1024;
const MAX_TABLES: usize = 16;
/// How many suspects one rule may find, with those that would repeat a probe.
const MAX_FOUND: usize = 32;
/// How many suspects of one rule are looked into.
const MAX_SUSPECTS: usize = 3;

/// At most one note for each rule.
pub(super) async fn notes(call: &Call, request: &Request) -> Vec<Note> {
    let is_short = request.sql.len() <= MAX_SQL_BYTES;
    let Some(blocks) = is_short.then(|| Blocks::of(request.tree())).flatten() else {
        return Vec::new();
    };
    let call = &call.with_time_limit(PATIENCE);
    let (mut found, needs_tables) = apply_rules(request, &blocks, &TableColumns::new());
    if needs_tables {
        let tables = table_columns(call, &blocks).await;
        (found, _) = apply_rules(request, &blocks, &tables);
    }
    let mut notes = Vec::new();
    for suspects in found {
        for Suspect { probe, write_note } in suspects {
            if let Some(note) = write_note(run_probe(call, request, probe).await) {
                notes.push(note.into());
                break;
            }
        }
    }
    notes
}

/// Each rule's suspects, and whether the columns of more tables could change them.
fn apply_rules(
    request: &Request,
    blocks: &Blocks,
    tables: &TableColumns,
) -> (Vec<Vec<Suspect>>, bool) {
    let resolver = Resolver::new(request, blocks, tables);
    let found = RULES.iter().map(|rule| suspects(&resolver, *rule)).collect();
    (found, resolver.needs_tables())
}

fn suspects(resolver: &Resolver, rule: TrapRule) -> Vec<Suspect> {
    let mut probes = HashSet::new();
    let found = resolver.blocks.sites.iter().filter_map(|site| rule(resolver, site));
    let distinct = found.take(MAX_FOUND).filter(|suspect| probes.insert(suspect.probe.clone()));
    distinct.take(MAX_SUSPECTS).collect()
}

/// The columns that the caller can see of the statement's tables.
async fn table_columns(call: &Call, blocks: &Blocks<'_>) -> TableColumns {
    let mut seen = HashSet::new();
    let names = blocks.sources().filter_map(BlockSource::table).filter(|name| seen.insert(*name));
    let names: Vec<_> = names.take(MAX_TABLES).collect();
    let mut tables = TableColumns::new();
    for written in names {
        if let Some((database, name)) = written.as_table(call.default_database())
            && !is_system_database(database)
            && let Some(table) = known(call, &[(database, name)]).await.pop()
            && let Ok(schema) = discovery::schema(&call.catalogue(), &table, Age::Any).await
        {
            tables.insert(written.clone(), schema.columns);
        }
    }
    tables
}

async fn run_probe(call: &Call, request: &Request, probe: Option<String>) -> Option<Evidence> {
    let probe = Request::new(probe?, request.params.clone()).ok()?;
    let rows = call.query(probe, call.caps()).await.ok()?;
    let (first, second, sampled): (_, _, u64) = rows.first().ok()?;
    // A join can fill the sample from few rows.
    Some(Evidence { values: (first, second), is_exact: rows.rows_read.max(sampled) < SAMPLE_ROWS })
}
