//! The trap rules, one to a file.

mod decimal_division;
mod epoch_unit;
mod hidden_column;
mod last_day;
mod repeated_rows;
mod unmatched_rows;

use super::{blocks::Site, resolver::Resolver, suspect::Suspect};

/// A rule is asked about each expression of a statement. It does no I/O: to see the data, it gives
/// its suspect a probe. It should test the expression's form before it asks for any type, since a
/// type may cost a look-up.
pub(super) type TrapRule = fn(&Resolver, &Site) -> Option<Suspect>;

/// In the order of their notes.
pub(super) const RULES: &[TrapRule] = &[
    repeated_rows::find,
    unmatched_rows::find,
    decimal_division::find,
    hidden_column::find,
    last_day::find,
    epoch_unit::find,
];
