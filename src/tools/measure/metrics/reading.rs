//! Reads a metric's text, and refuses what is not one value of a group of rows.

use super::{arithmetic::is_aggregate_call, function::Function};
use crate::{
    error::{Error, Result},
    sql::{
        select_item,
        tree::{self, Expr, Query, visit::VisitMut},
    },
    text::{QUOTED_CHARS, clip},
    tools::measure::invalid,
};

/// Each may cost a query, and is compared with all the others.
const MAX_AGGREGATES: usize = 100;

/// `function(argument)`, whose argument may be a column's name with no quotes, whatever is in it.
pub(super) struct ShortForm<'a> {
    /// In lower case.
    pub(super) name: String,
    pub(super) function: Function,
    pub(super) argument: &'a str,
}

impl<'a> ShortForm<'a> {
    /// This goes only by the text's two ends, so `argument` need not be one expression.
    pub(super) fn of(text: &'a str) -> Option<Self> {
        let (name, rest) = text.trim().split_once('(')?;
        let name = name.trim().to_ascii_lowercase();
        let function = Function::named(&name)?;
        Some(Self { name, function, argument: rest.strip_suffix(')')?.trim() })
    }
}

pub(super) struct Written {
    pub(super) expr: Expr,
    pub(super) alias: Option<String>,
    /// Each different aggregate. There is at least one.
    pub(super) calls: Vec<tree::Call>,
}

impl Written {
    pub(super) fn of(item: Expr, text: &str) -> Result<Self> {
        let (mut expr, alias) = match item {
            Expr::Alias(expr, alias) => (*expr, Some(alias)),
            expr => (expr, None),
        };
        let mut finder = Finder::default();
        finder.expr(&mut expr);
        match finder.fault {
            Some(fault) => Err(not_a_metric(text, &fault)),
            None if finder.calls.is_empty() => Err(not_a_metric(text, "it has no aggregate")),
            None => Ok(Self { expr, alias, calls: finder.calls }),
        }
    }
}

pub(super) fn parse(text: &str) -> Result<Expr> {
    select_item::parse(text).map_err(|fault| not_a_metric(text, fault))
}

pub(super) fn not_a_metric(text: &str, fault: &str) -> Error {
    invalid(
        format!("`{}` is not a metric: {fault}.", clip(text, QUOTED_CHARS)),
        "Give one expression in which each column is inside one aggregate, such as p95(latency) or countIf(status = 'Error') / count() AS rate.",
    )
}

/// Gathers the aggregates, and writes a bare `count` as the call that it stands for.
#[derive(Default)]
struct Finder {
    calls: Vec<tree::Call>,
    fault: Option<String>,
    is_in_aggregate: bool,
    lambda_parameters: Vec<String>,
}

impl Finder {
    fn is_free(&self, name: &tree::Name) -> bool {
        !self.is_in_aggregate
            && name.0.first().is_none_or(|it| !self.lambda_parameters.contains(it))
    }

    fn fault_of(&self, expr: &Expr) -> Option<String> {
        Some(match expr {
            _ if self.calls.len() > MAX_AGGREGATES => {
                format!("it has over {MAX_AGGREGATES} different aggregates")
            }
            Expr::Call(call) if call.over.is_some() => "it holds a window function".into(),
            _ if self.is_in_aggregate && is_aggregate_call(expr) => {
                "it has one aggregate inside another".into()
            }
            Expr::Alias(..) => "only the whole of it may have a name".into(),
            Expr::Matcher(_) => "only count takes `*`".into(),
            Expr::Call(call)
                if call.name == "untuple" || call.name == "arrayJoin" && !self.is_in_aggregate =>
            {
                format!("{} makes several values of it", call.name)
            }
            Expr::Name(name) if self.is_free(name) => {
                format!("`{}` is in no aggregate", clip(&name.0.join("."), QUOTED_CHARS))
            }
            _ => return None,
        })
    }
}

impl VisitMut for Finder {
    fn query(&mut self, _: &mut Query) {}

    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::Name(name) = &*expr
            && self.is_free(name)
            && name.single().is_some_and(|it| it.eq_ignore_ascii_case("count"))
        {
            *expr = Expr::call("count", Vec::new());
        }
        self.fault = self.fault.take().or_else(|| self.fault_of(expr));
        let (was_in_aggregate, parameters) = (self.is_in_aggregate, self.lambda_parameters.len());
        match &*expr {
            Expr::Lambda(names, _) => self.lambda_parameters.extend(names.clone()),
            Expr::Call(call) if is_aggregate_call(expr) => {
                self.is_in_aggregate = true;
                if self.fault.is_none() && !self.calls.contains(call) {
                    self.calls.push((**call).clone());
                }
            }
            _ => {}
        }
        self.walk_expr(expr);
        self.is_in_aggregate = was_in_aggregate;
        self.lambda_parameters.truncate(parameters);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Written> {
        Written::of(parse(text)?, text)
    }

    #[test]
    fn each_different_aggregate_is_found_once() {
        for (text, count) in [
            ("COUNT AS n", 1),
            ("sum(count) / count + count(*)", 2),
            ("arrayMap(x -> x * 2, groupArray(a))", 1),
            ("sum(a) / (SELECT sum(a) AS all FROM t)", 1),
        ] {
            assert_eq!(read(text).unwrap().calls.len(), count, "{text}");
        }
    }

    #[test]
    fn the_error_says_why_a_text_is_no_metric() {
        let many: Vec<_> = (0..=MAX_AGGREGATES).map(|at| format!("sum(a{at})")).collect();
        for (text, fault) in [
            (&*many.join(" + "), "over 100"),
            ("total", "`total` is in no aggregate"),
            ("sum(a) + b.c", "`b.c` is in no aggregate"),
            ("1 + 1", "no aggregate"),
            ("avg(sum(a))", "inside another"),
            ("count() FILTER (WHERE a > avg(a))", "inside another"),
            ("sum(a) OVER ()", "window function"),
            ("sum(a AS b)", "only the whole"),
            ("sum(*)", "only count"),
            ("arrayJoin(groupArray(a))", "several values"),
        ] {
            let message = read(text).err().unwrap().message;
            assert!(message.contains(fault), "{text}: {message}");
        }
    }
}
