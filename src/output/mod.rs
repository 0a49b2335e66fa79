//! What a result becomes on its way out.

pub(crate) mod chart;
pub(crate) mod export;
mod fit;
pub(crate) mod view;

pub(crate) use self::fit::{Extras, cut_cell};
