//! Settles the operands in which a name can mean a table: those after IN, and dictionaries' names.
//!
//! Each becomes either a table in the scope, with its database, or something that cannot be a table.
//! An alias keeps the name that ClickHouse gives to the result's column.

use std::collections::{HashMap, HashSet};

use super::{GivenNames, Readables, Reads, survey::Survey};
use crate::{
    error::Kind,
    policy::{
        ScopedCatalogue,
        refusal::{Judged, Refusal},
    },
    sql::{
        quote,
        tree::{visit::VisitMut, *},
    },
    text::{QUOTED_CHARS, clip},
};

/// How many aliases of aliases are followed to a table.
const MAX_STEPS: usize = 8;

pub(super) async fn settle(
    tree: &mut Tree,
    scoped: &ScopedCatalogue,
    survey: &Survey,
    tables: &mut Readables,
    reading: Reads,
    given_names: &mut GivenNames,
) -> Judged<()> {
    let default = &*scoped.default_database;
    let columns = tables.open_roots();
    // ClickHouse takes a column or an alias before a CTE, but only one that is in force there.
    let is_ambiguous = |name: &&String| survey.defines(name) || columns.contains(name.as_str());
    if let Some(name) = survey.cte_sets.iter().find(is_ambiguous) {
        let name = clip(name, QUOTED_CHARS);
        let error = Kind::InvalidArgument
            .because(format!("After IN, `{name}` could be the CTE or a column of that name."));
        return Err(error.hint("Give the CTE another name.").into());
    }
    let sets = tables_after_in(survey, &columns, default);
    if !sets.is_empty() {
        // In the statement's order, so that the first that is outside the scope is the one refused.
        let names: Vec<_> = survey.sets.iter().filter_map(|name| sets.get(name).copied()).collect();
        tables.add_sets(scoped, &names).await?;
    }
    let mut operands = Operands {
        default,
        sets,
        tables,
        reading,
        given_names,
        dictionaries: HashMap::new(),
        refusal: None,
    };
    operands.tree(tree);
    operands.refusal.map_or(Ok(()), Err)
}

/// The database and table for each name after IN that nothing in the statement defines.
fn tables_after_in<'a>(
    survey: &'a Survey,
    columns: &HashSet<&str>,
    default: &'a str,
) -> HashMap<&'a Name, (&'a str, &'a str)> {
    let aliased = |name: &&'a Name| survey.aliases.get(name.single()?)?.as_ref();
    let is_defined = |word: &str| survey.defines(word) || columns.contains(word);
    let as_table = |name: &'a Name| {
        let name = std::iter::successors(Some(name), aliased).take(MAX_STEPS).last()?;
        let is_value = match name.0.as_slice() {
            [only] => is_defined(only),
            [first, second] => {
                is_defined(first) || survey.qualifiers.contains(first) && is_defined(second)
            }
            _ => true,
        };
        name.as_table(default).filter(|_| !is_value)
    };
    survey.sets.iter().filter_map(|name| Some((name, as_table(name)?))).collect()
}

struct Operands<'a> {
    default: &'a str,
    sets: HashMap<&'a Name, (&'a str, &'a str)>,
    tables: &'a Readables,
    reading: Reads,
    given_names: &'a mut GivenNames,
    /// The alias of each dictionary, by its name as written.
    dictionaries: HashMap<String, String>,
    refusal: Option<Refusal>,
}

impl Operands<'_> {
    fn set(&mut self, name: &Name) -> Expr {
        let Some((database, table)) = self.sets.get(name) else {
            // Inside a function, a name is never taken for a table.
            let tuple = Expr::call("tuple", vec![Expr::Name(name.clone())]);
            return Expr::call("tupleElement", vec![tuple, Expr::number(1)]);
        };
        let name = Name::of([database, table]);
        if self.reading == Reads::Tables
            && self.tables.named(&name).is_some_and(|it| !it.hides_rows)
        {
            return Expr::Name(name);
        }
        let select = Select::of(vec![Expr::star(Vec::new())], Relation::Table(name).into());
        Expr::Subquery(Box::new(select.into()))
    }

    /// A bare name could mean a dictionary of the server's config, or an alias.
    fn dictionary(&mut self, argument: &mut Expr) {
        let Some(name) = argument.as_dictionary() else { return };
        let Some((database, dictionary)) = name.as_table(self.default) else { return };
        let written = name.0.join(".");
        let qualified = format!("{database}.{dictionary}");
        *argument = Expr::text(&qualified);
        if written != qualified {
            let alias = self
                .dictionaries
                .entry(written)
                .or_insert_with_key(|written| self.given_names.give(quote::literal(written)));
            *argument = Expr::text(&qualified).named(&*alias);
        }
    }
}

impl VisitMut for Operands<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        self.walk_expr(expr);
        for set in expr.sets_mut().iter_mut().map(Expr::core_mut) {
            match set {
                Expr::Name(name) => {
                    *set = self.set(name).named(self.given_names.give(name.0.join(".")))
                }
                Expr::Matcher(_) => {
                    self.refusal =
                        Some(Refusal::because("The right of an IN cannot be * or COLUMNS()."));
                }
                _ => {}
            }
        }
        if let Expr::Call(call) = expr
            && reads_dictionary(&call.name)
        {
            call.arguments.iter_mut().take(1).for_each(|first| self.dictionary(first));
        }
    }
}
