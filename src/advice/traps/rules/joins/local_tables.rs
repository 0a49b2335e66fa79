//! A Distributed table that is joined to a local one, or filtered by IN over it.
//!
//! Each shard then reads its own table of that name. That is right if they all have the same rows,
//! or if both tables are sharded alike, which only a run of the correction shows. This check needs
//! the tables' engines and not their columns, so it is not among the rules.

use super::edit_join;
use crate::{
    advice::{
        findings::{Finding, Findings},
        fix::Edit,
        mentions::{MAX_TABLES, known, patiently},
        traps::blocks::Blocks,
    },
    call::Call,
    error::Result,
    policy::{VisibleTable, discovery},
    sql::{
        Request,
        tree::{
            Cte, CteName, Expr, JoinKind, Name, Operator, Reference, Relation, Source, visit::Visit,
        },
    },
};

const LOOKS_FOR: &str = "a local table that each shard reads on its own";
/// These are set up on each node, and are not read as a subquery is.
const LOOK_UPS: &[&str] = &["Dictionary", "Join", "Set"];

pub(in crate::advice::traps) async fn check(
    call: &Call,
    request: &Request,
    blocks: &Blocks<'_>,
    findings: &mut Findings,
) {
    match patiently(call, Tables::of(call, request)).await {
        Ok(Some(tables)) => {
            findings
                .found
                .extend((0..blocks.all.len()).filter_map(|id| finding(&tables, blocks, id)));
        }
        Ok(None) => {}
        Err(error) => findings.failed(LOOKS_FOR, &error),
    }
}

struct Tables<'a> {
    default_database: &'a str,
    distributed: Vec<VisibleTable>,
    local: Vec<Local>,
}

struct Local {
    table: VisibleTable,
    /// The Distributed table that it is a shard of.
    whole: Option<VisibleTable>,
}

impl<'a> Tables<'a> {
    /// `None` unless the statement reads tables of both kinds.
    async fn of(call: &'a Call, request: &Request) -> Result<Option<Self>> {
        let default_database = call.default_database();
        let references = request.tree().references();
        let names = references.iter().filter_map(|reference| match reference {
            Reference::Table(name) | Reference::Set(name) => name.as_table(default_database),
            _ => None,
        });
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names.dedup();
        names.truncate(MAX_TABLES);
        if names.len() < 2 {
            return Ok(None);
        }
        let (distributed, mut others): (Vec<_>, Vec<_>) =
            known(call, &names).await?.into_iter().partition(is_distributed);
        others
            .retain(|it| !it.is_sharded() && !it.is_internal() && !LOOK_UPS.contains(&it.engine()));
        if distributed.is_empty() || others.is_empty() {
            return Ok(None);
        }
        let mut local = Vec::new();
        for table in others {
            let mut whole = only_one_over(&table, &distributed);
            if whole.is_none() {
                let listed = discovery::tables(&call.catalogue(), Some(table.database())).await?;
                whole = only_one_over(&table, &listed);
            }
            local.push(Local { table, whole });
        }
        Ok(Some(Self { default_database, distributed, local }))
    }

    fn is_named(&self, table: &VisibleTable, name: &Name) -> bool {
        name.as_table(self.default_database) == Some((table.database(), table.name()))
    }
}

fn is_distributed(table: &VisibleTable) -> bool {
    table.engine() == "Distributed"
}

fn only_one_over(shard: &VisibleTable, tables: &[VisibleTable]) -> Option<VisibleTable> {
    let is_over =
        |it: &&VisibleTable| is_distributed(it) && it.storage().quoted() == shard.quoted();
    let mut over = tables.iter().filter(is_over);
    over.next().filter(|_| over.next().is_none()).cloned()
}

/// A SELECT runs on the shards if its first source is a Distributed table.
fn finding(tables: &Tables, blocks: &Blocks, id: usize) -> Option<Finding> {
    let block = &blocks.all[id];
    let first = block.sources.first()?.table()?;
    let distributed = tables.distributed.iter().find(|it| tables.is_named(it, first))?.short_name();
    let mut search = Search { tables, ctes: Vec::new(), found: Vec::new(), edits: Vec::new() };
    for (index, source) in block.sources.iter().enumerate().skip(1) {
        if !source.join.is_global && search.finds(&block.ctes, |it| it.source(source.written)) {
            search.edits.extend(edit_join(block, index, |join| {
                join.is_global = true;
                if join.kind == JoinKind::Comma {
                    join.kind = JoinKind::Cross;
                }
            }));
        }
    }
    for test in blocks.sites.iter().map(|site| site.subexpr).filter(|it| it.block == id) {
        if let Expr::Binary(_, Operator::In { is_global: false, .. }, set) = test.expr
            && search.finds(&block.ctes, |it| it.set(set.core()))
        {
            search.edits.push(Edit::expr(test.expr, |test| {
                if let Expr::Binary(_, Operator::In { is_global, .. }, _) = test {
                    *is_global = true;
                }
            }));
        }
    }
    let local = search.found.iter().min_by_key(|local| local.whole.is_none())?;
    let name = local.table.short_name();
    let fault = format!(
        "`{distributed}` is a Distributed table, so each of its shards sees only its own rows of the local table `{name}`."
    );
    let finding = match local.whole.as_ref().map(VisibleTable::short_name) {
        Some(whole) => Finding::new(format!(
            "{fault} Unless rows that match are always on one shard, read `{whole}` instead, with GLOBAL IN or GLOBAL JOIN."
        )),
        None => Finding::new(format!(
            "{fault} To give them all this server's rows, use GLOBAL IN or GLOBAL JOIN."
        ))
        .if_rows_change(),
    };
    Some(finding.fixed_by(search.edits))
}

/// Finds the local tables on the right of a JOIN or an IN. GLOBAL alone would give every shard the
/// rows of one, so a shard's table is replaced by its Distributed table.
struct Search<'a> {
    tables: &'a Tables<'a>,
    /// Those that have not been searched yet.
    ctes: Vec<&'a Cte>,
    found: Vec<&'a Local>,
    edits: Vec<Edit>,
}

impl<'a> Search<'a> {
    fn finds(&mut self, ctes: &[&'a Cte], walk: impl FnOnce(&mut Self)) -> bool {
        let before = self.found.len();
        self.ctes = ctes.to_vec();
        walk(self);
        self.found.len() > before
    }

    /// Gives the name to put in the place of `name`, if there is one.
    fn table(&mut self, name: &Name) -> Option<Name> {
        let local = self.tables.local.iter().find(|it| self.tables.is_named(&it.table, name))?;
        self.found.push(local);
        local.whole.as_ref().map(|whole| Name::of([whole.database(), whole.name()]))
    }

    fn cte(&mut self, name: &CteName) {
        if let Some(at) = self.ctes.iter().position(|cte| cte.name == *name) {
            let cte = self.ctes.swap_remove(at);
            self.query(&cte.query);
        }
    }

    fn set(&mut self, set: &Expr) {
        match set {
            Expr::Name(name) => {
                if let Some(whole) = self.table(name) {
                    self.edits.push(Edit::expr(set, move |set| *set = Expr::Name(whole.clone())));
                }
            }
            _ => self.expr(set),
        }
    }
}

impl Visit for Search<'_> {
    fn source(&mut self, source: &Source) {
        match &source.relation {
            Relation::Table(name) => {
                let Some(whole) = self.table(name) else { return };
                self.edits.push(Edit::source(source, move |source| {
                    source.alias = source.qualifier().map(Into::into);
                    source.relation = Relation::Table(whole.clone());
                }));
            }
            Relation::Cte(name) => self.cte(name),
            _ => self.walk_source(source),
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Cte(name) => self.cte(name),
            _ => self.walk_expr(expr),
        }
    }
}
