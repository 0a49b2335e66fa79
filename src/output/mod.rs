//! What a result becomes on its way out. A tool returns an [`Answer`], which [`Answer::write`] words
//! for the caller, fits to the caps and serialises.

mod answer;
mod audience;
pub(crate) mod chart;
pub(crate) mod export;
mod fit;
pub(crate) mod view;

pub(crate) use self::{
    answer::{Answer, Object, Summary, ToolResult},
    audience::{Audience, WordedNotes},
    fit::{Extras, cut_cell},
};
