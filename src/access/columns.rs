//! Enforces `allowedColumns`.

use std::collections::{HashMap, HashSet};

use super::{Sight, Veil};
use crate::{
    db::catalogue::{Column, Reader, Table},
    error::{Kind, Result},
    sql::{
        Statement,
        edits::Edits,
        outline::{Outline, TableRef},
        params::Params,
        quote,
        tokens::Tokens,
    },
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

    /// The allowed columns of the real table, and for each of `dummies` one that fails if read.
    fn confined<'c>(&self, tokens: &Tokens, dummies: impl Iterator<Item = &'c Column>) -> String {
        let names = self.shown.iter().map(|column| quote::name(&column.name));
        let dummies = dummies.map(|column| {
            format!(
                "[{}][throwIf(materialize(1))] AS {}",
                constant(column, ""),
                quote::name(&column.name)
            )
        });
        let columns: Vec<_> = names.chain(dummies).collect();
        let columns = if columns.is_empty() { "1".to_owned() } else { columns.join(", ") };
        let table = quote::table(&self.table.database, &self.table.name);
        // Token by token, so that no comment comes along.
        let modifiers: Vec<_> = self.mention.modifiers.clone().map(|at| tokens.text(at)).collect();
        format!("SELECT {columns} FROM {table} {}", modifiers.join(" "))
    }

    /// The columns and none of the data. The analyser runs scalar subqueries and quotes their
    /// values in its errors, so it is never shown the real table.
    fn stand_in(&self, number: usize, is_named: impl Fn(&Column) -> bool) -> String {
        // A star leaves computed columns out of a table, but not out of a subquery.
        let hidden = self.hidden.iter().filter(|column| !column.is_computed() || is_named(column));
        let mark = format!("{MARK}{number}*/");
        let columns =
            self.shown.iter().chain(hidden).map(|column| {
                format!("{} AS {}", constant(column, &mark), quote::name(&column.name))
            });
        // Where no column is used the analyser keeps the first, which must not be a hidden one.
        let filler = self.shown.is_empty().then(|| "1".to_owned());
        format!("SELECT {}", filler.into_iter().chain(columns).collect::<Vec<_>>().join(", "))
    }
}

fn constant(column: &Column, comment: &str) -> String {
    let type_name = quote::literal(&format!("{}{comment}", column.type_name));
    format!("defaultValueOfTypeName({type_name})")
}

/// Puts a subquery in each table's place, under the table's name.
fn replace_tables(
    outline: &Outline,
    narrowed: &[Narrowed],
    edits: &mut Edits,
    subquery: impl Fn(usize, &Narrowed) -> String,
) {
    let mut first_with_name = HashMap::new();
    for mention in outline.tables.iter().filter(|mention| mention.alias.is_empty()) {
        first_with_name.entry((mention.select, mention.parts.last())).or_insert(&mention.name);
    }
    for (number, it @ Narrowed { mention, table, .. }) in narrowed.iter().enumerate() {
        let alias = match mention.alias.is_empty() {
            true if first_with_name.get(&(mention.select, mention.parts.last()))
                == Some(&&mention.name) =>
            {
                format!("AS {}", quote::name(&table.name))
            }
            // A table can be joined to itself with no alias, but a subquery cannot.
            true => format!("AS {}", quote::name(&format!("{}_{number}", table.name))),
            false => String::new(),
        };
        edits.replace(mention.name.clone(), format!(" ({}) {alias} ", subquery(number, it)));
        if !mention.modifiers.is_empty() {
            edits.replace(mention.modifiers.clone(), " ");
        }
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
    let Statement { tokens, outline, .. } = statement;
    adapt_to_subqueries(statement, narrowed, edits);
    let names: HashSet<_> = tokens.names().map(|name| root(&name).to_owned()).collect();
    let is_named = |column: &Column| names.contains(root(&column.name));
    let is_natural = (0..tokens.len()).any(|at| tokens.is(at, "NATURAL"));
    let mut is_cleared = false;
    if has_matcher || is_natural || narrowed.iter().flat_map(|it| &it.hidden).any(is_named) {
        let mut probe = edits.clone();
        replace_tables(outline, narrowed, &mut probe, |number, it| it.stand_in(number, is_named));
        expose_subqueries(statement, &mut probe);
        let explain = async |options: &str| {
            let mut probe = probe.clone();
            probe.replace(0..statement.query_start(), format!("EXPLAIN QUERY TREE {options} "));
            reader.read_with(&probe.apply(tokens), params).await?.lines()
        };
        match explain("").await {
            Ok(tree) if uses_hidden(&tree, tree.iter(), narrowed) => {
                return Err(veil.hidden_column());
            }
            // ClickHouse runs a scalar subquery even if later passes drop it as unused.
            Ok(_) if outline.selects.len() > 1 => {
                let tree = explain("passes = 1").await.map_err(|error| veil.error(error))?;
                if uses_hidden(&tree, within_constants(&tree), narrowed) {
                    return Err(veil.hidden_column());
                }
                // That stands for a scalar subquery that the tree does not show.
                is_cleared = !tree.iter().any(|line| line.contains("__getScalar"));
            }
            Ok(_) => is_cleared = true,
            // The query is wrong, or needs real data. Either way, running it confined will tell.
            Err(error) if matches!(error.kind, Kind::QueryFailed | Kind::NotFound) => {}
            Err(error) => return Err(veil.error(error)),
        }
    }
    // Like ClickHouse's grants, we let a subquery select a hidden column that nothing then uses.
    replace_tables(outline, narrowed, edits, |_, it| {
        it.confined(tokens, it.hidden.iter().filter(|column| is_cleared && is_named(column)))
    });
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

/// Respells the subqueries whose use of columns a query tree would misreport. It does not look
/// inside `view(...)`, which reads all its columns, and it keeps those of EXISTS, which reads none.
fn expose_subqueries(statement: &Statement, probe: &mut Edits) {
    let Statement { tokens, outline, calls, .. } = statement;
    let views = outline.tables.iter().filter(|table| table.is_call() && table.parts == ["view"]);
    for view in views {
        probe.replace(view.name.clone(), "(SELECT DISTINCT * FROM ");
        probe.insert(view.arguments.end, ")");
    }
    for call in calls.iter().filter(|call| tokens.is(call.token, "EXISTS")) {
        probe.replace(call.token..call.token + 1, "(materialize(1) IN (SELECT 1 FROM ");
        probe.insert(tokens.after(call.token + 1), "))");
    }
}

/// The lines beneath each constant, which is what a scalar subquery becomes once it has run.
fn within_constants(tree: &[String]) -> impl Iterator<Item = &String> {
    let mut constant = None;
    tree.iter().filter(move |line| {
        let depth = line.len() - line.trim_start().len();
        let is_within = constant.is_some_and(|outer| depth > outer);
        if !is_within && !line.is_empty() {
            constant = line[depth..].starts_with("CONSTANT").then_some(depth);
        }
        is_within
    })
}

/// Whether any of `lines`, from `tree`, resolves a name to a stand-in's hidden column.
fn uses_hidden<'t>(
    tree: &[String],
    lines: impl Iterator<Item = &'t String>,
    narrowed: &[Narrowed],
) -> bool {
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
    let mut used = lines.filter_map(|line| {
        let (_, rest) =
            line.trim_start().strip_prefix("COLUMN id: ")?.split_once("column_name: ")?;
        let (rest, source) = rest.rsplit_once(", source_id: ")?;
        Some((stand_ins.get(source)?, rest.split_once(", result_type: ")?.0))
    });
    used.any(|(table, name)| table.hidden.iter().any(|column| column.name == name))
}
