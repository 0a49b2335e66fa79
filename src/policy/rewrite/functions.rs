//! Holds a statement to the functions that are known to stay within a scope, and renames its lambdas.
//!
//! ClickHouse looks a function up among the caller's lambdas first, even in a table's ALIAS column.

use std::collections::HashMap;

use super::GivenNames;
use crate::{
    catalogue::Overview,
    error::{Cause, Kind},
    policy::refusal::{Judged, Refusal},
    sql::{
        is_allowed_table_function, is_generator, is_revealing_function, may_take_function,
        tree::{
            visit::{Visit, VisitMut},
            *,
        },
        vocabulary,
    },
    text::{QUOTED_CHARS, clip},
};

pub(super) fn settle(
    tree: &mut Tree,
    calls_in_strings: &[String],
    overview: &Overview,
    given_names: &mut GivenNames,
) -> Judged<()> {
    let mut functions = Functions { overview, given_names, lambdas: HashMap::new(), refusal: None };
    calls_in_strings.iter().for_each(|name| functions.check(name, true));
    functions.tree(tree);
    functions.refusal.map_or(Ok(()), Err)
}

struct Functions<'a> {
    overview: &'a Overview,
    given_names: &'a mut GivenNames,
    /// For each lambda's own name, the names given to those in force, the innermost last.
    lambdas: HashMap<String, Vec<String>>,
    refusal: Option<Refusal>,
}

impl Functions<'_> {
    fn refuse(&mut self, reason: String, hint: &str) {
        self.refusal.get_or_insert_with(|| Kind::Forbidden.because(reason).hint(hint).into());
    }

    fn refuse_function(&mut self, name: &str, reason: String, hint: &str) {
        let cause = Cause::RefusedFunction(name.into());
        let error = Kind::Forbidden.because(reason).hint(hint).caused_by(cause);
        self.refusal.get_or_insert(error.into());
    }

    fn check(&mut self, name: &str, is_built_in: bool) {
        let shown = clip(name, QUOTED_CHARS);
        if is_revealing_function(name) || is_allowed_table_function(name) && !is_generator(name) {
            let reason = format!("The function {shown}() could read outside your scope.");
            self.refusal.get_or_insert(Refusal::of_function(name, reason));
        // A user's function may have the name of another version's built-in one.
        } else if !is_built_in || self.overview.user_functions.contains_key(name) {
            self.refuse_function(
                name,
                format!("The function {shown}() is not one of those known to stay within a scope."),
                "Check its spelling, or use ClickHouse's built-in functions for this.",
            );
        }
    }

    /// Returns whether `name` is a lambda's.
    fn rename(&self, name: &mut String) -> bool {
        let given = self.lambdas.get(name).and_then(|names| names.last());
        given.map(|given| name.clone_from(given)).is_some()
    }

    /// For a function that is named without its arguments, which therefore cannot be checked.
    fn passed(&mut self, name: &mut String) {
        if self.rename(name) {
            return;
        }
        self.check(name, vocabulary::is_function(name));
        if is_membership(name) || reads_dictionary(name) {
            let reason = format!("The function {name}() needs its arguments written out.");
            self.refuse_function(name, reason, "Call it in a lambda, as in x -> f(x).");
        }
    }

    fn call(&mut self, call: &mut Call) {
        if self.rename(&mut call.name) {
            // The lambda's parameter would then be a function's name.
            if call.arguments.iter().any(|it| matches!(it.core(), Expr::Lambda(..))) {
                self.refuse(
                    "A lambda cannot be passed to another lambda.".into(),
                    "Give it a name with WITH, and call it by that.",
                );
            }
            return;
        }
        // ClickHouse reads `f(DISTINCT x)` as `fDistinct(x)`, and `f(x) FILTER (…)` as `fIf(x, …)`.
        let is_built_in = match call.is_distinct || call.filter.is_some() {
            true => vocabulary::is_aggregate(&call.name),
            false => vocabulary::is_callable(&call.name),
        };
        self.check(&call.name, is_built_in);
        let may_expand = call.arguments.iter().any(|it| match it.core() {
            Expr::Call(inner) => inner.name == "untuple",
            other => matches!(other, Expr::Matcher(_)),
        });
        let count = if may_expand { usize::MAX } else { call.arguments.len() };
        let Some(first) =
            call.arguments.first_mut().filter(|_| may_take_function(&call.name, count))
        else {
            return;
        };
        let has_alias = matches!(first.without_brackets(), Expr::Alias(..));
        if let Expr::Name(Name(parts)) = first.core_mut()
            && let [name] = parts.as_mut_slice()
        {
            self.passed(name);
            if has_alias {
                self.refuse(
                    "A function that is passed by its name cannot have an alias.".into(),
                    "Remove the alias.",
                );
            }
        }
    }

    fn within(&mut self, names: &[String], walk: impl FnOnce(&mut Self)) {
        for name in names {
            self.lambdas.entry(name.clone()).or_default().push(self.given_names.give(name));
        }
        walk(self);
        for name in names {
            self.lambdas.get_mut(name).and_then(Vec::pop);
        }
    }
}

impl VisitMut for Functions<'_> {
    fn query(&mut self, query: &mut Query) {
        // The first arm lends its WITH to the others, so its lambdas have one name in all of them.
        let Arm::Select(first) = &mut query.first else { return self.walk_query(query) };
        self.within(&lambda_names(first), |this| {
            this.walk_select(first);
            query.rest.iter_mut().for_each(|(_, arm)| this.walk_arm(arm));
        });
    }

    fn select(&mut self, select: &mut Select) {
        self.within(&lambda_names(select), |this| this.walk_select(select));
    }

    fn source(&mut self, source: &mut Source) {
        if let Relation::Function { name, .. } = &source.relation
            && let Some(name) = name.single().filter(|name| is_allowed_table_function(name))
        {
            self.check(name, true);
        }
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) => self.call(call),
            Expr::Alias(inner, name) if matches!(inner.core(), Expr::Lambda(..)) => {
                let is_in_force = self.rename(name);
                if !is_in_force {
                    *name = self.given_names.give(&*name);
                }
            }
            Expr::Matcher(matcher) => {
                for transformer in &mut matcher.transformers {
                    if let Transformer::Apply { function: Applied::Function { name, .. }, .. } =
                        transformer
                    {
                        self.passed(name);
                    }
                }
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}

/// The aliases that a SELECT gives to lambdas, outside its subqueries.
fn lambda_names(select: &Select) -> Vec<String> {
    struct Found(Vec<String>);
    impl Visit for Found {
        fn query(&mut self, _: &Query) {}

        fn expr(&mut self, expr: &Expr) {
            if let Expr::Alias(inner, name) = expr
                && matches!(inner.core(), Expr::Lambda(..))
            {
                self.0.push(name.clone());
            }
            self.walk_expr(expr);
        }
    }
    let mut found = Found(Vec::new());
    found.walk_select(select);
    found.0
}
