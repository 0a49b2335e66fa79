//! From a tool's result to a chart.

mod aggregate;
mod cells;
mod columns;
mod comparison;
mod expectation;
mod limits;
mod rows;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    aggregate::{Layout, of_aggregate},
    comparison::{of_comparison, of_values},
    expectation::of_expectation,
    rows::of_rows,
};
