//! What a result becomes on its way out.

pub(crate) mod chart;
pub(crate) mod export;
mod fit;
mod note;
pub(crate) mod view;

pub(crate) use self::{
    fit::{Extras, cut_cell},
    note::{Note, NoteKind},
};
