//! Finds the SELECTs in which a table with hidden columns may stay as it is, so that its shards
//! still do the grouping. The tree alone must show that nothing there can reach a hidden column.

use std::collections::HashSet;

use super::{Readables, given_names::PREFIX, readable::Readable, survey::Survey};
use crate::{
    auth::rules::OPEN_VIRTUALS,
    sql::tree::{visit::Visit, *},
};

/// SELECTs by their addresses, which last while the tree is edited since each is boxed.
#[derive(Default)]
pub(super) struct Accounted(HashSet<usize>);

impl Accounted {
    pub(super) fn has(&self, select: &Select) -> bool {
        self.0.contains(&std::ptr::from_ref(select).addr())
    }
}

pub(super) fn selects_accounted_for(tree: &Tree, survey: &Survey, tables: &Readables) -> Accounted {
    if tables.limited().next().is_none()
        || tables.limited().any(|table| is_hidden_spelt(survey, table))
    {
        return Accounted::default();
    }
    let mut accounting = Accounting {
        survey,
        tables,
        columns: tables.open_roots(),
        selects: Vec::new(),
        parameters: Vec::new(),
        withs: 0,
        is_lost: false,
        accounted: Accounted::default(),
    };
    accounting.tree(tree);
    if accounting.is_lost { Accounted::default() } else { accounting.accounted }
}

fn is_open_virtual(name: &str) -> bool {
    OPEN_VIRTUALS.iter().any(|(open, _)| *open == name)
}

pub(super) fn is_spelt_like_closed_virtual(word: &str) -> bool {
    word.starts_with('_') && !word.starts_with(PREFIX) && !is_open_virtual(word)
}

/// Whether any part of any name is spelt like a hidden or a virtual column, whatever it may mean.
fn is_hidden_spelt(survey: &Survey, table: &Readable) -> bool {
    let is_suspect =
        |word: &String| table.hidden_roots.contains(word) || is_spelt_like_closed_virtual(word);
    let is_hidden = |path: &[String]| {
        let name = path.join(".");
        // ARRAY JOIN takes every array whose name begins so.
        is_suspect(&path[0]) && (!table.allows(&name) || table.hides_columns_under(&name))
    };
    survey.words.iter().any(is_suspect)
        && survey.paths.iter().any(|path| (0..path.len()).any(|at| is_hidden(&path[at..])))
}

/// The catalogue may be some seconds old, so a name that is not known to mean something else could
/// be a hidden column that was just added.
struct Accounting<'a> {
    survey: &'a Survey,
    tables: &'a Readables,
    columns: HashSet<&'a str>,
    selects: Vec<Open>,
    /// Those of each lambda that is being walked.
    parameters: Vec<HashSet<String>>,
    /// How many expressions of a WITH are being walked. ClickHouse may resolve one in any subquery.
    withs: usize,
    is_lost: bool,
    accounted: Accounted,
}

/// A SELECT that is being walked.
struct Open {
    /// Its aliases so far and, if it has no limited table, the columns of its subqueries.
    names: HashSet<String>,
    /// Whether a name in it, or in a subquery of it, is not accounted for.
    has_stray: bool,
}

impl Accounting<'_> {
    fn is_known(&self, word: &str) -> bool {
        self.columns.contains(word)
            || is_open_virtual(word)
            || word.starts_with(PREFIX)
            || self.parameters.iter().any(|parameters| parameters.contains(word))
            || self.selects.last().is_some_and(|select| select.names.contains(word))
    }

    fn is_accounted(&self, Name(parts): &Name) -> bool {
        let qualifiers =
            parts.iter().take(2).take_while(|part| self.survey.qualifiers.contains(*part)).count();
        parts.iter().take(qualifiers + 1).any(|part| self.is_known(super::readable::root(part)))
    }

    fn note_stray(&mut self) {
        self.is_lost |= self.withs > 0;
        self.selects.iter_mut().rev().take(1).for_each(|select| select.has_stray = true);
    }
}

fn is_plain_star(item: &Expr) -> bool {
    *item == Expr::star(Vec::new())
}

fn output_names(source: &Source) -> impl Iterator<Item = &str> {
    let select =
        if let Relation::Subquery(query) = &source.relation { query.first_select() } else { None };
    select.into_iter().flat_map(|select| &select.items).filter_map(|item| match item {
        Expr::Alias(_, alias) => Some(&**alias),
        _ => None,
    })
}

impl Visit for Accounting<'_> {
    fn select(&mut self, select: &Select) {
        let has_limited = select
            .sources()
            .any(|it| self.tables.get(&it.relation).is_some_and(|it| it.is_limited));
        let outputs = select.sources().filter(|_| !has_limited).flat_map(output_names);
        self.selects.push(Open { names: outputs.map(String::from).collect(), has_stray: false });
        for item in &select.with.items {
            match item {
                WithItem::Cte(cte) => self.query(&cte.query),
                WithItem::Expr(expr) => {
                    self.withs += 1;
                    self.expr(expr);
                    self.withs -= 1;
                }
            }
        }
        self.walk_from(select);
        self.exprs(select.items.iter().filter(|item| !is_plain_star(item)));
        self.walk_clauses(select);
        let takes_unnamed =
            select.items.iter().any(is_plain_star) || select.joins().any(|join| join.is_natural);
        match self.selects.pop() {
            // A name that a subquery lacks is looked for in the queries round it.
            Some(Open { has_stray: true, .. }) => self.note_stray(),
            _ if takes_unnamed => {}
            _ => {
                self.accounted.0.insert(std::ptr::from_ref(select).addr());
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Name(name) if !self.is_accounted(name) => self.note_stray(),
            Expr::Matcher(_) => self.is_lost = true,
            Expr::Lambda(parameters, body) => {
                self.parameters.push(parameters.iter().cloned().collect());
                self.expr(body);
                self.parameters.pop();
            }
            // Inside its own expression, an alias's name still means the column.
            Expr::Alias(inner, alias) => {
                self.expr(inner);
                self.selects.iter_mut().rev().take(1).for_each(|select| {
                    select.names.insert(alias.clone());
                });
            }
            _ => self.walk_expr(expr),
        }
    }
}
