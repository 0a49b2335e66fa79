//! A query's SELECTs, joins and expressions, for advice only.
//!
//! It reads the SQL that people commonly write and gives up on the rest, so no rule that must hold
//! may rest on it.

mod parts;
mod reader;

pub(crate) use self::{
    parts::{Clause, ExprId, Node, Relation, SelectId, Shape, Source},
    reader::read,
};
