//! The trap rules, one to a file.

mod ascii_only;
mod clauses;
mod defaults;
pub(super) mod joins;
mod nulls;
mod numbers;
mod times;

use super::{blocks::Site, resolver::Resolver, subexpr::BlockId, suspect::Suspect};

pub(super) struct Rule {
    /// Completes the sentence "This answer was not checked for …".
    pub(super) looks_for: &'static str,
    pub(super) find: Find,
}

/// A rule does no I/O: to see the data, it gives its suspect a probe. It should test the form of
/// the SQL before it asks for any type, since a type may cost a look-up.
#[derive(Clone, Copy)]
pub(super) enum Find {
    /// It is asked about each expression of a statement.
    InExpression(fn(&Resolver, &Site) -> Option<Suspect>),
    /// It is asked about each SELECT.
    InSelect(fn(&Resolver, BlockId) -> Vec<Suspect>),
    /// It is asked about the statement as a whole.
    Once(fn(&Resolver) -> Option<Suspect>),
}

/// In the order of their notes.
pub(super) const RULES: &[Rule] = &[
    // Joins.
    joins::other_key::RULE,
    joins::repeated_rows::RULE,
    joins::dropped_rows::RULE,
    joins::any_join::RULE,
    joins::unmatched_rows::RULE,
    // Clauses.
    clauses::hidden_column::RULE,
    clauses::set_operations::DUPLICATES,
    clauses::set_operations::LAST_ARM,
    // NULLs.
    nulls::never_null::RULE,
    nulls::no_rows::RULE,
    nulls::frame_edge::SHORT_FRAME,
    nulls::frame_edge::AT_EDGE,
    nulls::subtotals::RULE,
    // Numbers.
    numbers::casts::NARROW_TYPE,
    numbers::casts::NO_ROUNDING,
    numbers::decimal_division::RULE,
    numbers::wrapped_sum::RULE,
    numbers::float32::RULE,
    numbers::estimated_count::RULE,
    numbers::rounding::WHOLE_DIVISION,
    numbers::rounding::HALF_TO_EVEN,
    // Times.
    times::out_of_range::RULE,
    times::last_day::RULE,
    times::last_day::ONE_DAY,
    times::epoch_unit::RULE,
    times::day_of_week::RULE,
    // Text.
    ascii_only::RULE,
];
