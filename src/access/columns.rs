//! Enforces `allowedColumns`.

use std::collections::{HashMap, HashSet};

use super::{Sight, Veil};
use crate::{
    db::catalogue::{Column, Reader, Table},
    error::{Kind, Result},
    sql::{Statement, edits::Edits, outline::TableRef, params::Params, quote},
    text::list_some,
};

/// Marks the stand-ins in a query tree, with each one's number after it.
const MARK: &str = "/*stand-in ";

/// One mention of a table that has hidden columns.
pub(super) struct Narrowed<'a> {
    mention: &'a TableRef<'a>,
    table: &'a Table,
    shown: Vec<Column>,
    hidden: Vec<Column>,
}

impl<'a> Narrowed<'a> {
    pub(super) fn new(
        mention: &'a TableRef,
        table: &'a Table,
        all: &[Column],
        sight: &Sight,
        veil: &mut Veil,
    ) -> Self {
        let (shown, hidden): (Vec<_>, Vec<_>) =
            all.iter().cloned().partition(|c| sight.shows_column(table, &c.name));
        let alternative =
            format!("{} ({})", sight.short_name(table), list_some(shown.iter().map(|c| &c.name)));
        if !veil.alternatives.contains(&alternative) {
            veil.alternatives.push(alternative);
            veil.hidden_columns.extend(hidden.iter().map(|column| column.name.clone()));
        }
        Self { mention, table, shown, hidden }
    }

    /// Puts `subquery` in the table's place, under the same name.
    fn replace(&self, subquery: &str, edits: &mut Edits) {
        let mention = self.mention;
        let alias = if mention.alias.is_empty() {
            format!("AS {}", quote::name(&self.table.name))
        } else {
            String::new()
        };
        edits.replace(mention.name.clone(), format!(" ({subquery}) {alias} "));
        if !mention.modifiers.is_empty() {
            edits.replace(mention.modifiers.clone(), " ");
        }
    }

    fn allowed_only(&self, statement: &Statement) -> String {
        let names: Vec<_> = self.shown.iter().map(|column| quote::name(&column.name)).collect();
        let names = if names.is_empty() { "1".to_owned() } else { names.join(", ") };
        let table = quote::table(&self.table.database, &self.table.name);
        // Token by token, so that no comment comes along.
        let modifiers: Vec<_> =
            self.mention.modifiers.clone().map(|at| statement.tokens.text(at)).collect();
        format!("SELECT {names} FROM {table} {}", modifiers.join(" "))
    }

    /// All the columns and none of the data. The analyser runs scalar subqueries and quotes their
    /// values in its errors, so it is never shown the real table.
    fn stand_in(&self, number: usize) -> String {
        let columns = self.shown.iter().chain(&self.hidden).map(|column| {
            let marked = quote::literal(&format!("{} {MARK}{number}*/", column.type_name));
            format!("defaultValueOfTypeName({marked}) AS {}", quote::name(&column.name))
        });
        format!("SELECT {}", columns.collect::<Vec<_>>().join(", "))
    }
}

/// Refuses the statement if it uses a hidden column, and edits it so that it could not.
pub(super) async fn confine(
    statement: &Statement<'_>,
    narrowed: &[Narrowed<'_>],
    has_matcher: bool,
    edits: &mut Edits,
    veil: &Veil,
    params: &Params,
    reader: &impl Reader,
) -> Result<()> {
    let tokens = &statement.tokens;
    adapt_to_subqueries(statement, narrowed, edits);
    let hidden: HashSet<_> = veil.hidden_columns.iter().map(|name| root(name)).collect();
    let may_use_hidden = has_matcher
        || tokens
            .names()
            .any(|name| hidden.contains(root(&name)) || name.eq_ignore_ascii_case("NATURAL"));
    if may_use_hidden {
        let mut probe = edits.clone();
        for (number, table) in narrowed.iter().enumerate() {
            table.replace(&table.stand_in(number), &mut probe);
        }
        probe.replace(0..statement.query_start(), "EXPLAIN QUERY TREE ");
        match reader.read_with(&probe.apply(tokens), params).await {
            Ok(tree) if uses_hidden(&tree.lines()?, narrowed) => return Err(veil.hidden_column()),
            // The query is wrong, or needs real data. Either way, running it confined will tell.
            Err(error) if !matches!(error.kind, Kind::QueryFailed | Kind::NotFound) => {
                return Err(veil.error(error));
            }
            _ => {}
        }
    }
    narrowed.iter().for_each(|table| table.replace(&table.allowed_only(statement), edits));
    Ok(())
}

/// `address` for `address.city`.
fn root(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Rewrites what works on a table but not on a subquery: PREWHERE, and `database.table.column`.
fn adapt_to_subqueries(statement: &Statement, narrowed: &[Narrowed], edits: &mut Edits) {
    let Statement { tokens, outline, .. } = statement;
    let selects: HashSet<_> = narrowed.iter().map(|table| table.mention.select).collect();
    for select in selects.into_iter().map(|index| &outline.selects[index]) {
        match (&select.prewhere, &select.filter) {
            (Some(prewhere), Some(filter)) => {
                edits.replace(prewhere.start..prewhere.start + 1, "WHERE (");
                edits.replace(filter.start..filter.start + 1, ") AND (");
                edits.insert(filter.end, ")");
            }
            (Some(prewhere), None) => edits.replace(prewhere.start..prewhere.start + 1, "WHERE"),
            (None, _) => {}
        }
    }
    for at in (0..tokens.len()).filter(|at| {
        tokens.is(at + 1, ".") && tokens.is(at + 3, ".") && !tokens.follows(*at, &["."])
    }) {
        let is_named = |it: &Narrowed| {
            tokens.value(at) == it.table.database && tokens.value(at + 2) == it.table.name
        };
        if narrowed.iter().any(is_named) {
            edits.replace(at..at + 2, " ");
        }
    }
}

/// Whether the analyser resolved any name to a stand-in's hidden column.
fn uses_hidden(tree: &[String], narrowed: &[Narrowed]) -> bool {
    let (mut query, mut stand_ins) = ("", HashMap::new());
    for line in tree.iter().map(|line| line.trim_start()) {
        if let Some(rest) = line.strip_prefix("QUERY id: ") {
            query = rest.split(',').next().unwrap_or_default();
        } else if let Some((_, rest)) =
            line.split_once(MARK).filter(|_| line.starts_with("CONSTANT"))
        {
            let number = rest.split('*').next().and_then(|number| number.parse::<usize>().ok());
            stand_ins
                .extend(number.and_then(|number| narrowed.get(number)).map(|table| (query, table)));
        }
    }
    let mut used = tree.iter().filter_map(|line| {
        let (_, rest) =
            line.trim_start().strip_prefix("COLUMN id: ")?.split_once("column_name: ")?;
        let (rest, source) = rest.rsplit_once(", source_id: ")?;
        Some((stand_ins.get(source)?, rest.split_once(", result_type: ")?.0))
    });
    used.any(|(table, name)| table.hidden.iter().any(|column| column.name == name))
}
