//! What to tell a model beyond the rows or the error. Advice never fails a call.

mod current_rows;
mod empty;
mod errors;
mod findings;
mod first_rows;
mod fix;
mod mentions;
mod on_result;
mod shortcuts;
mod traps;
mod unmerged;

pub(super) use self::{
    current_rows::{CurrentRows, Reading, Uses},
    errors::{keys_to_filter_on, next_step, with_correction},
    first_rows::{FirstRows, ROWS_BENEATH_VIEW},
    mentions::all_tables,
    on_result::on_result,
    shortcuts::shortcuts,
    unmerged::{Correction, on_current_rows, unmerged_rows, unmerged_view},
};
