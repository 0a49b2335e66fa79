//! What a query says about its result: what was grouped by, what was aggregated, and in what order.

mod context;
mod meaning;
mod reader;
mod subtotals;

use serde_json::Value;

use self::reader::{Reader, output_name, select_of};
pub(crate) use self::{
    context::Context,
    meaning::{Family, Meaning, Quantity, Role},
};
use crate::sql::{
    tree::{Arm, Expr, Operator, Query, Select, Tree, visit::Visit},
    vocabulary::listed,
};

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Order {
    /// ClickHouse gave the groups in no order.
    None,
    /// The first key is this column.
    By { column: usize, is_descending: bool },
    /// The rows have an order, by something that they do not show.
    #[default]
    Other,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    /// One for each column, or none if the tree tells nothing.
    pub(crate) columns: Vec<Meaning>,
    pub(crate) order: Order,
    /// For each kind of row of totals, the columns in which it stands for all values.
    pub(crate) subtotals: Vec<Vec<usize>>,
    pub(crate) has_limit: bool,
    /// Whether a group with no row in the result may have had rows all the same.
    pub(crate) drops_groups: bool,
    /// Whether the rows begin at a moment that is no bucket's start, such as a week ago.
    pub(crate) starts_midway: bool,
    /// The text that each arm of a UNION selects, in the order written.
    pub(crate) arms: Vec<String>,
    /// The buckets that are cut short, where the tool has found that out.
    pub(crate) partial: Option<Vec<Value>>,
    /// Whether a bucket with no rows has one row, whose other keys are NULL.
    pub(crate) has_fillers: bool,
}

impl Reading {
    /// `names` are those of the result's columns.
    pub(crate) fn of(tree: &Tree, names: &[String]) -> Self {
        let Some(query) = tree.select_query() else { return Self::default() };
        let reader = Reader::new(query);
        let columns = reader.columns(query, names);
        // A SELECT that only passes on the rows of another keeps its order, its limit and its subtotals.
        let mut chain = vec![query];
        while let Some(outer) = chain.last().and_then(|it| it.only_select())
            && outer.group.keys.is_empty()
            && let [(_, inner)] = reader.inner(outer)[..]
            && reader.step(chain.len())
        {
            chain.push(inner);
        }
        let selects = || chain.iter().filter_map(|query| query.only_select());
        let is_grouped = columns.iter().any(|it| it.role == Role::Key);
        let order = match selects().find_map(|select| Some((select, select.order.first()?))) {
            Some((select, first)) => {
                column_of(&first.key, select, names).map_or(Order::Other, |column| Order::By {
                    column,
                    is_descending: first.is_descending,
                })
            }
            None if is_grouped => Order::None,
            None => Order::Other,
        };
        let subtotals = selects().map(|it| subtotals::of(it, names)).find(|it| !it.is_empty());
        let mut conditions = Conditions::default();
        conditions.exprs(selects().flat_map(|it| it.filter.iter().chain(&it.prewhere)));
        let has_limit = selects().any(|it| it.limit.count.is_some() || it.limit_by.is_some());
        let filters_groups = |(at, it): (usize, &Select)| {
            it.having.is_some()
                || it.qualify.is_some()
                || at + 1 < chain.len() && it.filter.is_some()
        };
        Self {
            columns,
            order,
            subtotals: subtotals.unwrap_or_default(),
            has_limit,
            starts_midway: conditions.starts_midway,
            drops_groups: has_limit
                || conditions.picks_times
                || selects().enumerate().any(filters_groups),
            arms: chain.last().map(|query| arm_labels(query)).unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// The column of the result that a key of ORDER BY or GROUP BY stands for.
fn column_of(key: &Expr, select: &Select, names: &[String]) -> Option<usize> {
    let by_name = |name: &str| names.iter().position(|it| it == name);
    let by_item = || {
        let at = select.items.iter().position(|item| item.core() == key.core())?;
        match output_name(&select.items[at]).and_then(by_name) {
            None if select.items.len() == names.len() => Some(at),
            found => found,
        }
    };
    let column = match key.core() {
        Expr::Number(digits) => digits.parse::<usize>().ok().and_then(|it| it.checked_sub(1)),
        Expr::Name(name) => name.single().and_then(by_name).or_else(by_item),
        _ => by_item(),
    };
    column.filter(|at| *at < names.len())
}

/// What a query's filters do to its buckets of time.
#[derive(Default)]
struct Conditions {
    /// Whether they keep only some days or hours, so that the others are not zero but left out.
    picks_times: bool,
    starts_midway: bool,
}

impl Visit for Conditions {
    fn query(&mut self, _: &Query) {}

    fn expr(&mut self, expr: &Expr) {
        let is_call = |expr: &Expr, names: &[&str]| matches!(expr.core(), Expr::Call(call) if listed(names, &call.name));
        self.picks_times |=
            is_call(expr, &["toDayOfWeek", "toHour", "toDayOfMonth", "toMonth", "dateName"]);
        if let Expr::Binary(_, Operator::Greater | Operator::GreaterOrEqual, start) = expr
            && let Expr::Binary(end, Operator::Minus, _) = start.core()
        {
            self.starts_midway |= is_call(end, &["now", "now64"]);
        }
        self.walk_expr(expr);
    }
}

fn arm_labels(query: &Query) -> Vec<String> {
    let label = |arm: &Arm| {
        let select = select_of(arm)?;
        select.items.iter().find_map(|item| match item.core() {
            Expr::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            _ => None,
        })
    };
    query.arms().filter(|_| !query.rest.is_empty()).filter_map(label).collect()
}
