//! From a tool's result to a chart.

mod aggregate;
mod cells;
mod columns;
mod comparison;
mod limits;
mod rows;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    aggregate::{Layout, of_aggregate},
    comparison::{of_comparison, of_values},
    rows::of_rows,
};
