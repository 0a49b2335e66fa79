//! What a query says about its result: what was grouped by, what was aggregated, and in what order.

mod context;
mod meaning;
mod reader;

use serde_json::Value;

use self::reader::{Reader, output_name};
pub(crate) use self::{
    context::Context,
    meaning::{Family, Meaning, Quantity, Role},
};
use crate::sql::tree::{Arm, Expr, Query, Select, Tree};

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

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Subtotals {
    #[default]
    None,
    /// Only the last keys of a row can stand for all their values.
    Rollup,
    Any,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    /// One for each column, or none if the tree tells nothing.
    pub(crate) columns: Vec<Meaning>,
    pub(crate) order: Order,
    pub(crate) subtotals: Subtotals,
    pub(crate) has_limit: bool,
    /// Whether a group with no row in the result may have had rows all the same.
    pub(crate) drops_groups: bool,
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
        let Some((query, select)) =
            tree.select_query().and_then(|it| Some((it, it.first_select()?)))
        else {
            return Self::default();
        };
        let reader = Reader::new(query);
        let columns = reader.columns(select, names);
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
        let order = match selects().find(|select| !select.order.is_empty()) {
            Some(select) => order(select, names),
            None if is_grouped => Order::None,
            None => Order::Other,
        };
        let subtotals = selects().map(|it| &it.group).find_map(|group| match group {
            _ if group.has_cube || !group.sets.is_empty() => Some(Subtotals::Any),
            _ => group.has_rollup.then_some(Subtotals::Rollup),
        });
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
            drops_groups: has_limit || selects().enumerate().any(filters_groups),
            arms: chain.last().map(|query| arm_labels(query)).unwrap_or_default(),
            ..Self::default()
        }
    }
}

fn order(select: &Select, names: &[String]) -> Order {
    let Some(first) = select.order.first() else { return Order::None };
    let by_name = |name: &str| names.iter().position(|it| it == name);
    let by_item = || {
        let at = select.items.iter().position(|item| item.core() == first.key.core())?;
        match output_name(&select.items[at]).and_then(by_name) {
            None if select.items.len() == names.len() => Some(at),
            found => found,
        }
    };
    let column = match first.key.core() {
        Expr::Number(digits) => digits.parse::<usize>().ok().and_then(|it| it.checked_sub(1)),
        Expr::Name(name) => name.single().and_then(by_name).or_else(by_item),
        _ => by_item(),
    };
    let column = column.filter(|at| *at < names.len());
    column.map_or(Order::Other, |column| Order::By { column, is_descending: first.is_descending })
}

fn arm_labels(query: &Query) -> Vec<String> {
    let label = |arm: &Arm| {
        let select = match arm {
            Arm::Select(select) => select,
            Arm::Brackets(query) => query.first_select()?,
            Arm::Explain(_) | Arm::Unknown => return None,
        };
        select.items.iter().find_map(|item| match item.core() {
            Expr::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            _ => None,
        })
    };
    query.arms().filter(|_| !query.rest.is_empty()).filter_map(label).collect()
}
