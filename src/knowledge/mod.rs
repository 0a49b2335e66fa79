//! What is known of a caller's data: which table holds what, its values, and how it joins.
//!
//! An [`index`] of each database is made of what the caller may see of its definitions. [`learning`]
//! adds to that from samples, which it reads as the caller. Nothing hidden gets into either, so
//! [`search`] and [`joins`] need no scope checks of their own.

mod around;
mod atlas;
mod index;
mod joins;
mod learning;
pub(crate) mod search;
pub(crate) mod spread;
mod values;
mod words;

pub(crate) use self::{
    around::{Elsewhere, elsewhere, neighbourhood},
    joins::{Join, JoinKind, Paths, comparable, known_joins, paths},
    learning::{Memory, forget},
};
use crate::sql::TableName;
