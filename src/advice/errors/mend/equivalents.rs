//! Replaces the functions and operators of other databases that have an exact equivalent.

use std::{collections::HashMap, sync::LazyLock};

use super::{Fault, Mender, kinds::ValueKind};
use crate::sql::{
    tree::{Call, Expr, Operator, Over, parse_foreign, visit::VisitMut},
    vocabulary::{self, is_aggregate, is_callable, listed},
};

/// An argument may be used twice, so nested calls could double in size at each level.
const MAX_BYTES: usize = 16 * 1024;
#[rustfmt::skip]
const DATE_PARTS: [&str; 13] = [
    "YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "EPOCH", "DOW", "DOY", "ISODOW", "ISOYEAR",
];

struct Equivalent {
    fault: Fault,
    foreign: Expr,
    own: Expr,
}

static EQUIVALENTS: LazyLock<Vec<Equivalent>> = LazyLock::new(|| {
    let expr = |text: &str| {
        let tree = parse_foreign(&format!("SELECT {text}"));
        tree.select_query().filter(|_| tree.is_whole())?.only_select()?.items.first().cloned()
    };
    let mut fault = Fault::Function;
    let equivalent = |line: &str| {
        match line {
            "[syntax]" => fault = Fault::Syntax,
            "[type]" => fault = Fault::Type,
            _ => {}
        }
        let (foreign, own) = line.split_once(" => ")?;
        Some(Equivalent { fault, foreign: expr(foreign)?, own: expr(own)? })
    };
    include_str!("equivalents.txt").lines().filter_map(equivalent).collect()
});

type Bound<'a> = HashMap<&'a str, &'a Expr>;

impl Mender<'_> {
    pub(super) fn translate(&mut self, expr: &mut Expr) {
        if !matches!(self.fault, Fault::Function | Fault::Syntax | Fault::Type) {
            return;
        }
        // This version may lack a function that others have, or take other arguments for it.
        let is_unknown = match &*expr {
            Expr::Call(call) if self.scopes.iter().any(|it| it.alias(&call.name).is_some()) => {
                false
            }
            Expr::Call(call) if self.fault == Fault::Function && !is_callable(&call.name) => true,
            Expr::Call(call) => self.fault != Fault::Syntax && self.blames(&call.name),
            _ => self.fault == Fault::Function,
        };
        if let Some(extract) = as_extract(expr).filter(|_| self.fault != Fault::Syntax) {
            self.changes.replace(expr, extract);
        }
        let applies = |it: &&Equivalent| match it.fault {
            Fault::Function => is_unknown,
            fault => fault == self.fault,
        };
        let listed = EQUIVALENTS.iter().filter(applies).find_map(|it| self.instance(it, expr));
        let own = listed.or_else(|| match &*expr {
            Expr::Call(call) if is_unknown => self.with_own_format(call),
            _ if self.fault == Fault::Syntax => similar_as_match(expr),
            _ => None,
        });
        if let Some(own) = own {
            self.changes.is_open |= own.to_string().len() > MAX_BYTES;
            if own.contains(|it| matches!(it, Expr::Call(call) if call.name == "arrayJoin"))
                && !expr.contains(|it| matches!(it, Expr::Call(call) if call.name == "arrayJoin"))
                && let Some(scope) = self.scopes.last_mut()
            {
                // PostgreSQL pairs the rows of two such calls, where ClickHouse multiplies them.
                scope.unrolled += 1;
                self.changes.is_open |= scope.unrolled > 1;
            }
            self.changes.replace(expr, own);
        } else if let Expr::Call(call) = expr
            && is_unknown
            && !is_callable(&call.name)
            // Other databases' FORMAT takes other patterns.
            && let Some(name) = vocabulary::function_in_any_case(&call.name).filter(|it| it != "format")
        {
            self.changes.respell(&call.name, &name);
            call.name = name;
        }
    }

    fn instance(&self, equivalent: &Equivalent, expr: &Expr) -> Option<Expr> {
        let mut bound = Bound::new();
        let mut suffixes = None;
        match (&equivalent.foreign, expr) {
            (Expr::Call(pattern), Expr::Call(call)) => {
                self.bind_call(pattern, call, &mut bound)?;
                suffixes = Some(&**call).filter(|call| has_suffixes(call));
            }
            (_, Expr::Brackets(_)) => return None,
            (pattern, _) => self.bind(pattern, expr, &mut bound)?,
        }
        let mut own = equivalent.own.clone();
        // The equivalent's frame cannot be put in a named window, which other calls may share.
        let has_frame = own.is_window();
        if has_frame && suffixes.is_some_and(|call| matches!(call.over, Some(Over::Named(_)))) {
            return None;
        }
        let mut filler = Filler { bound, suffixes, has_aggregate: false };
        filler.expr(&mut own);
        (suffixes.is_none() || filler.has_aggregate).then_some(own)
    }

    fn bind<'e>(&self, pattern: &'e Expr, expr: &'e Expr, bound: &mut Bound<'e>) -> Option<()> {
        match (pattern.without_brackets(), expr.without_brackets()) {
            (Expr::Name(name), _) => {
                self.suits(name.last(), expr).then(|| bound.extend([(name.last(), expr)]))
            }
            (Expr::Call(pattern), Expr::Call(call)) if !has_suffixes(call) => {
                self.bind_call(pattern, call, bound)
            }
            (Expr::Binary(a, operator, b), Expr::Binary(left, its, right)) if operator == its => {
                self.bind(a, left, bound).and_then(|()| self.bind(b, right, bound))
            }
            (Expr::Index(a, b), Expr::Index(left, right)) => {
                self.bind(a, left, bound).and_then(|()| self.bind(b, right, bound))
            }
            (Expr::Extract(unit, a), Expr::Extract(its, time)) if unit == its => {
                self.bind(a, time, bound)
            }
            (Expr::Test(a, test), Expr::Test(value, its)) if test == its => {
                self.bind(a, value, bound)
            }
            (pattern, expr) => (pattern == expr).then_some(()),
        }
    }

    fn bind_call<'e>(
        &self,
        pattern: &'e Call,
        call: &'e Call,
        bound: &mut Bound<'e>,
    ) -> Option<()> {
        let is_alike = pattern.name.eq_ignore_ascii_case(&call.name)
            && pattern.arguments.len() == call.arguments.len()
            && call.parameters.is_none()
            && call.respects_nulls.is_none();
        is_alike.then_some(())?;
        let mut pairs = pattern.arguments.iter().zip(&call.arguments);
        pairs.try_for_each(|(pattern, argument)| self.bind(pattern, argument, bound))
    }

    /// Whether `expr` is what the name in a pattern stands for.
    fn suits(&self, name: &str, expr: &Expr) -> bool {
        use ValueKind::*;
        match name.trim_end_matches('2') {
            "day" => self.kind(expr) == Date,
            "time" => matches!(self.kind(expr), Date | Time),
            "integer" => self.kind(expr) == Integer,
            "text" => self.kind(expr) == Text,
            "nontext" => matches!(self.kind(expr), Date | Time | Integer),
            "string" => matches!(expr.without_brackets(), Expr::Text(_)),
            "nullable" => expr.contains(|it| self.is_nullable_column(it)),
            _ => !matches!(expr, Expr::Call(call) if call.name.starts_with("ORDER BY")),
        }
    }
}

fn has_suffixes(call: &Call) -> bool {
    call.is_distinct || call.filter.is_some() || call.over.is_some()
}

/// Puts the arguments into an equivalent, and the call's DISTINCT, FILTER and OVER on its aggregates.
struct Filler<'a> {
    bound: Bound<'a>,
    suffixes: Option<&'a Call>,
    has_aggregate: bool,
}

impl VisitMut for Filler<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::Name(name) = expr
            && let Some(argument) = self.bound.get(name.last())
        {
            return expr.clone_from(argument);
        }
        self.walk_expr(expr);
        if let (Expr::Call(call), Some(from)) = (expr, self.suffixes)
            && is_aggregate(&call.name)
        {
            self.has_aggregate = true;
            (call.is_distinct, call.filter) = (from.is_distinct, from.filter.clone());
            let frame = call.over.take();
            call.over = from.over.clone();
            if let (Some(Over::Window(own)), Some(Over::Window(window))) = (frame, &mut call.over) {
                window.frame = own.frame;
            }
        }
    }
}

/// `date_part('day', t)`.
fn as_extract(expr: &Expr) -> Option<Expr> {
    let Expr::Call(call) = expr else { return None };
    let [Expr::Text(unit), time] = call.arguments.as_slice() else { return None };
    let unit = DATE_PARTS.into_iter().find(|it| it.as_bytes().eq_ignore_ascii_case(unit))?;
    listed(&["date_part"], &call.name).then(|| Expr::Extract(unit, time.clone().into()))
}

fn similar_as_match(expr: &Expr) -> Option<Expr> {
    let Expr::Binary(text, Operator::Similar { is_negated }, pattern) = expr else { return None };
    let Expr::Text(pattern) = &**pattern else { return None };
    let mut regex = String::new();
    let mut is_in_class = false;
    for letter in str::from_utf8(pattern).ok()?.chars() {
        match letter {
            '\\' => return None,
            '%' if !is_in_class => regex += ".*",
            '_' if !is_in_class => regex += ".",
            '.' | '^' | '$' if !is_in_class => regex.extend(['\\', letter]),
            _ => regex.push(letter),
        }
        is_in_class = letter == '[' || is_in_class && letter != ']';
    }
    let test = Expr::call("match", vec![Expr::clone(text), Expr::text(&format!("^({regex})$"))]);
    Some(if *is_negated { Expr::Not(test.into()) } else { test })
}

#[cfg(test)]
#[test]
fn every_line_of_the_list_is_read() {
    assert_eq!(EQUIVALENTS.len(), include_str!("equivalents.txt").matches(" => ").count());
}
