//! Finds the meaning of each column in the expression that made it.

use std::cell::Cell;

use super::meaning::{Family, Meaning, Quantity, Role};
use crate::sql::tree::{
    Arm, Bound, Call, Expr, Frame, Operator, Over, Query, Relation, Select, WithItem, visit::Visit,
};

/// Aliases can be chained so that following them all takes exponential time.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 48;
/// These give their first argument back in the same unit.
#[rustfmt::skip]
const WRAPPERS: [&str; 11] = [
    "round", "roundbankers", "floor", "ceil", "truncate", "ifnull", "nullif", "coalesce",
    "assumenotnull", "ifnotfinite", "tonullable",
];
const CASTS: [&str; 4] = ["tofloat", "todecimal", "toint", "touint"];
const RANKS: [&str; 5] = ["row_number", "rank", "dense_rank", "denserank", "rownumberinallblocks"];
/// Aggregates whose value is of the same kind as each row's.
#[rustfmt::skip]
const LEVELS: [&str; 11] = [
    "avg", "min", "max", "median", "quantile", "any", "argmax", "argmin", "first_value", "last_value",
    "stddev",
];

/// Follows names through aliases, subqueries and CTEs.
pub(super) struct Reader<'a> {
    ctes: Vec<(usize, &'a Query)>,
    steps: Cell<usize>,
}

/// Where an expression stands, and the aliases that were followed to reach it.
#[derive(Clone)]
struct Site<'a> {
    select: &'a Select,
    is_grouped: bool,
    followed: Vec<&'a str>,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(query: &'a Query) -> Self {
        let mut reader = Self { ctes: Vec::new(), steps: Cell::new(0) };
        reader.add_ctes(query, 0);
        reader
    }

    fn add_ctes(&mut self, query: &'a Query, depth: usize) {
        let Some(select) = query.first_select().filter(|_| depth < MAX_DEPTH) else { return };
        for item in &select.with.items {
            if let WithItem::Cte(cte) = item {
                self.ctes.push((cte.name.number, &cte.query));
                self.add_ctes(&cte.query, depth + 1);
            }
        }
        for source in select.sources() {
            if let Relation::Subquery(inner) = &source.relation {
                self.add_ctes(inner, depth + 1);
            }
        }
    }

    /// The queries that a SELECT reads, each with the name that it has there.
    pub(super) fn inner(&self, select: &'a Select) -> Vec<(Option<&'a str>, &'a Query)> {
        let query = |relation: &'a Relation| match relation {
            Relation::Subquery(query) | Relation::View(query) => Some(&**query),
            Relation::Cte(cte) => self.ctes.iter().find(|it| it.0 == cte.number).map(|it| it.1),
            Relation::Table(_) | Relation::Function { .. } => None,
        };
        select.sources().filter_map(|it| Some((it.qualifier(), query(&it.relation)?))).collect()
    }

    /// Says whether there is time for one more step.
    pub(super) fn step(&self, depth: usize) -> bool {
        self.steps.set(self.steps.get() + 1);
        self.steps.get() < MAX_STEPS && depth < MAX_DEPTH
    }

    /// What `exprs` are made of. Each node counts as a step.
    fn parts(&self, exprs: &[Expr]) -> Parts {
        let mut parts = Parts::default();
        parts.exprs(exprs);
        self.steps.set(self.steps.get() + parts.nodes);
        parts
    }

    fn site(&self, select: &'a Select, depth: usize) -> Site<'a> {
        let has_keys = !select.group.keys.is_empty() || !select.group.sets.is_empty();
        let is_grouped = has_keys || self.parts(&select.items).has_plain_aggregate;
        Site { select, is_grouped, followed: Vec::new(), depth }
    }

    /// Of the result's columns, whose names are `names`.
    pub(super) fn columns(&self, query: &'a Query, names: &[String]) -> Vec<Meaning> {
        let Some(select) = query.first_select() else { return Vec::new() };
        let own = self.own_columns(select, names).into_iter().enumerate();
        own.map(|(at, meaning)| self.in_all_arms(query, at, meaning, 0)).collect()
    }

    /// A column of a UNION is a count or a sum only if it is one in every arm.
    fn in_all_arms(&self, query: &'a Query, at: usize, first: Meaning, depth: usize) -> Meaning {
        let Role::Measure(own) = &first.role else { return first };
        let agrees = |arm: &'a Arm| {
            let select = select_of(arm).filter(|_| self.step(depth))?;
            let other = self.quantity(select.items.get(at)?, &self.site(select, depth))?;
            Some((other.family, other.adds_up) == (own.family, own.adds_up))
        };
        match query.rest.iter().all(|(_, arm)| agrees(arm) == Some(true)) {
            true => first,
            false => Quantity::new(Family::Level, "", false).into(),
        }
    }

    fn own_columns(&self, select: &'a Select, names: &[String]) -> Vec<Meaning> {
        let site = self.site(select, 0);
        let has_matcher = select.items.iter().any(|item| matches!(item, Expr::Matcher(_)));
        match select.items.len() == names.len() && !has_matcher {
            true => select.items.iter().map(|item| self.expr(item, &site)).collect(),
            false => {
                names.iter().map(|name| self.output(select, name, 0).unwrap_or_default()).collect()
            }
        }
    }

    /// The column of this name that a SELECT gives, if it has one.
    fn output(&self, select: &'a Select, name: &str, depth: usize) -> Option<Meaning> {
        let site = self.step(depth).then(|| self.site(select, depth))?;
        let has_matcher = || select.items.iter().any(|item| matches!(item, Expr::Matcher(_)));
        match select.items.iter().find(|item| output_name(item) == Some(name)) {
            Some(item) => Some(self.expr(item, &site)),
            None => has_matcher().then(|| self.in_sources(None, name, &site)).flatten(),
        }
    }

    fn in_sources(&self, qualifier: Option<&str>, name: &str, site: &Site<'a>) -> Option<Meaning> {
        let named = self.inner(site.select).into_iter();
        let mut named = named.filter(|(own, _)| qualifier.is_none() || *own == qualifier);
        named.find_map(|(_, query)| {
            let select = query.first_select()?;
            let first = self.output(select, name, site.depth + 1)?;
            let at = select.items.iter().position(|item| output_name(item) == Some(name));
            Some(self.in_all_arms(query, at.unwrap_or(usize::MAX), first, site.depth + 1))
        })
    }

    fn expr(&self, expr: &'a Expr, site: &Site<'a>) -> Meaning {
        if !self.step(site.depth) {
            return Meaning::default();
        }
        let mut site = Site { depth: site.depth + 1, ..site.clone() };
        match expr {
            Expr::Alias(inner, alias) => {
                site.followed.push(alias);
                self.expr(inner, &site)
            }
            Expr::Brackets(inner) | Expr::Cast(inner, _) | Expr::Negate(inner) => {
                self.expr(inner, &site)
            }
            Expr::Name(name) => {
                let is_aliased = |item: &&Expr| matches!(item, Expr::Alias(_, alias) if name.single() == Some(alias) && !site.followed.contains(&&**alias));
                if let Some(item) = site.select.items.iter().find(is_aliased) {
                    return self.expr(item, &site);
                }
                let inner =
                    self.in_sources(name.qualifier(), name.last(), &site).unwrap_or_default();
                if site.is_grouped { Meaning { role: Role::Key, ..inner } } else { inner }
            }
            Expr::Call(call) => self.call(expr, call, &site),
            Expr::Binary(left, operator, right) => self
                .operation([left, right], *operator, &site)
                .unwrap_or_else(|| self.mixture(expr, &site)),
            Expr::Subquery(_) => Quantity::default().into(),
            Expr::Number(_) if !site.is_grouped => Meaning::default(),
            _ => self.mixture(expr, &site),
        }
    }

    fn quantity(&self, expr: &'a Expr, site: &Site<'a>) -> Option<Quantity> {
        match self.expr(expr, site).role {
            Role::Measure(quantity) => Some(quantity),
            _ => None,
        }
    }

    fn call(&self, whole: &'a Expr, call: &'a Call, site: &Site<'a>) -> Meaning {
        let name = call.name.to_ascii_lowercase();
        let first = call.arguments.first();
        if RANKS.contains(&&*name) {
            return Role::Rank.into();
        } else if name == "grouping" {
            return Role::Subtotal.into();
        } else if let Some(over) = &call.over {
            let is_bounded = |frame: &Frame| frame.start != Bound::Preceding(None);
            let is_ordered = !matches!(over, Over::Window(it) if it.order.is_empty() || it.frame.as_ref().is_some_and(is_bounded));
            let inner = first.and_then(|it| self.quantity(it, site));
            let inner = inner.unwrap_or_else(|| Quantity::new(Family::Other, "", false)).inexact();
            let is_running = is_ordered && (name.starts_with("sum") || name == "count");
            return if is_running { Quantity { family: Family::Running, ..inner } } else { inner }
                .into();
        } else if whole.is_aggregate() {
            let levels = call.parameters.iter().flatten().filter(|_| name.starts_with("quantiles"));
            let quantiles = levels.filter_map(|it| it.readable().parse().ok()).collect();
            return Meaning { quantiles, ..self.aggregate(call, &name, site).into() };
        }
        let is_wrapper = WRAPPERS.contains(&&*name) || CASTS.iter().any(|it| name.starts_with(it));
        let operator = match &*name {
            "divide" | "dividedecimal" | "intdiv" => Some(Operator::Divide),
            "multiply" => Some(Operator::Multiply),
            _ => None,
        };
        if let (Some(operator), [left, right, ..]) = (operator, &call.arguments[..])
            && let Some(meaning) = self.operation([left, right], operator, site)
        {
            return meaning;
        } else if let Some(first) = first.filter(|_| is_wrapper) {
            return self.expr(first, site);
        } else if let ("if", [_, branches @ ..]) = (&*name, &call.arguments[..])
            && let Some(quantity) = branches.iter().find_map(|it| self.quantity(it, site))
        {
            return quantity.inexact().into();
        }
        let zone = call.arguments.iter().skip(1).find_map(|argument| match argument {
            Expr::Text(text) => String::from_utf8(text.clone()).ok().filter(|it| is_zone(it)),
            _ => None,
        });
        // With a mode, the days of the week are numbered from another day.
        let has_mode = name == "todayofweek" && call.arguments.len() > 1;
        let function = if has_mode { String::new() } else { name };
        Meaning { function, zone, ..self.mixture(whole, site) }
    }

    fn aggregate(&self, call: &'a Call, name: &str, site: &Site<'a>) -> Quantity {
        let argument = call.arguments.first();
        let of = argument.map(Expr::readable).unwrap_or_default();
        let ungrouped = Site { is_grouped: false, ..site.clone() };
        let inner = argument.and_then(|it| self.quantity(it, &ungrouped));
        let is_test = matches!(argument.map(Expr::core), Some(Expr::Binary(_, operator, _)) if !is_arithmetic(*operator));
        let quantity = match name {
            _ if name.starts_with("uniq") || call.is_distinct => Quantity::distinct(),
            _ if name.starts_with("count") => Quantity::new(Family::Count, "", true),
            _ if name.starts_with("sum") && is_test => Quantity::new(Family::Count, "", true),
            _ if name.starts_with("sum") => match inner {
                Some(inner) if inner.family == Family::Count => {
                    Quantity::new(Family::Count, "", true)
                }
                _ => Quantity::new(Family::Sum, of, true),
            },
            _ if name.starts_with("avg") && is_test => Quantity::new(Family::Ratio, "", false),
            _ if LEVELS.iter().any(|it| name.starts_with(it)) => {
                Quantity::new(Family::Level, of, false)
            }
            _ => Quantity::new(Family::Other, of, false),
        };
        Quantity {
            is_conditional: name.ends_with("if") || call.filter.is_some() || is_test,
            ..quantity
        }
    }

    /// `None` unless it is arithmetic on a measure.
    fn operation(
        &self,
        sides: [&'a Expr; 2],
        operator: Operator,
        site: &Site<'a>,
    ) -> Option<Meaning> {
        let [left, right] = sides.map(|side| self.quantity(side, site));
        let is_constant = |at: usize| matches!(sides[at].core(), Expr::Number(_));
        let quantity = match (operator, left, right) {
            (Operator::Divide, Some(left), Some(right)) => match (left.family, right.family) {
                (Family::Sum, Family::Count) => Quantity::new(Family::Level, left.of, false),
                _ => Quantity::new(Family::Ratio, "", false),
            },
            (Operator::Divide, None, Some(_)) => Quantity::new(Family::Ratio, "", false),
            (Operator::Plus | Operator::Minus, Some(left), Some(right))
                if left.family == right.family =>
            {
                if left.adds_up && right.adds_up {
                    left
                } else {
                    left.inexact()
                }
            }
            (Operator::Multiply | Operator::Divide, Some(left), None) if is_constant(1) => left,
            (Operator::Multiply, None, Some(right)) if is_constant(0) => right,
            (Operator::Plus | Operator::Minus, Some(one), None)
            | (Operator::Plus | Operator::Minus, None, Some(one)) => one.inexact(),
            _ => return None,
        };
        Some(quantity.into())
    }

    /// Any other expression is a measure if a part of it is, and otherwise a key if the rows are grouped.
    fn mixture(&self, expr: &'a Expr, site: &Site<'a>) -> Meaning {
        let parts = self.parts(std::slice::from_ref(expr));
        let role_of = |name: &String| {
            let is_aliased = |item: &&Expr| matches!(item, Expr::Alias(_, alias) if alias == name && !site.followed.contains(&&**alias));
            match site.select.items.iter().find(is_aliased) {
                Some(item) => self.expr(item, site).role,
                None if site.is_grouped => Role::Key,
                None => self.in_sources(None, name, site).unwrap_or_default().role,
            }
        };
        let roles: Vec<_> = parts.names.iter().take_while(|_| self.step(0)).map(role_of).collect();
        if parts.has_aggregate || roles.iter().any(|role| matches!(role, Role::Measure(_))) {
            Quantity::default().into()
        } else if site.is_grouped
            || !roles.is_empty() && roles.iter().all(|role| *role == Role::Key)
        {
            Meaning {
                total_label: parts.first_text.filter(|_| parts.has_grouping),
                ..Role::Key.into()
            }
        } else {
            Meaning::default()
        }
    }
}

/// What an expression is made of, apart from its subqueries.
#[derive(Default)]
struct Parts {
    names: Vec<String>,
    nodes: usize,
    first_text: Option<String>,
    has_grouping: bool,
    has_aggregate: bool,
    /// One that has no OVER.
    has_plain_aggregate: bool,
}

impl Visit for Parts {
    fn query(&mut self, _: &Query) {}

    fn expr(&mut self, expr: &Expr) {
        self.nodes += 1;
        self.has_aggregate |= expr.is_aggregate() || expr.is_window();
        self.has_plain_aggregate |= expr.is_aggregate();
        match expr {
            Expr::Name(name) => self.names.push(name.last().into()),
            Expr::Text(text) if self.first_text.is_none() => {
                self.first_text = String::from_utf8(text.clone()).ok()
            }
            Expr::Call(call) if call.name.eq_ignore_ascii_case("grouping") => {
                self.has_grouping = true
            }
            _ => self.walk_expr(expr),
        }
    }
}

fn parts_of(expr: &Expr) -> Parts {
    let mut parts = Parts::default();
    parts.expr(expr);
    parts
}

pub(super) fn aggregates(item: &Expr) -> bool {
    parts_of(item).has_aggregate
}

/// Whether it shows the value of this name, and is no aggregate of it.
pub(super) fn mentions(item: &Expr, name: &str) -> bool {
    let parts = parts_of(item);
    !parts.has_aggregate && parts.names.iter().any(|it| it == name)
}

pub(super) fn select_of(arm: &Arm) -> Option<&Select> {
    match arm {
        Arm::Select(select) => Some(select),
        Arm::Brackets(query) => query.first_select(),
        Arm::Explain(_) | Arm::Unknown => None,
    }
}

/// The name that an item gives to its column, unless that is the text of an expression.
pub(super) fn output_name(item: &Expr) -> Option<&str> {
    match item {
        Expr::Alias(_, alias) => Some(alias),
        Expr::Name(name) => Some(name.last()),
        _ => None,
    }
}

fn is_arithmetic(operator: Operator) -> bool {
    use Operator::{Divide, IntegerDivide, Minus, Modulo, Multiply, Plus};
    matches!(operator, Plus | Minus | Multiply | Divide | Modulo | IntegerDivide)
}

fn is_zone(text: &str) -> bool {
    let is_named = text.split_once('/').is_some_and(|(area, _)| {
        area.starts_with(|it: char| it.is_ascii_uppercase())
            && area.chars().all(char::is_alphabetic)
    });
    text == "UTC" || is_named
}
