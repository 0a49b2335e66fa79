//! What is known of a caller's data: which table holds what, its values, and how it joins.
//!
//! An [`index`] of each database is made of what the caller may see of its definitions. [`learning`]
//! adds to that from samples, which it reads as the caller. Nothing hidden gets into either, so
//! [`search`] and [`joins`] need no scope checks of their own.

mod atlas;
mod index;
mod joins;
mod learning;
mod lookups;
pub(crate) mod search;
pub(crate) mod spread;
mod values;
mod words;

use std::fmt;

use serde::{Serialize, Serializer};

pub(crate) use self::{
    joins::{Join, JoinKind, Paths, comparable, known_joins, paths},
    learning::{Memory, forget},
    lookups::{Elsewhere, elsewhere, neighbourhood},
};
use crate::policy::VisibleTable;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TableName {
    pub(crate) database: String,
    pub(crate) name: String,
}

impl TableName {
    fn new(database: &str, name: &str) -> Self {
        Self { database: database.into(), name: name.into() }
    }

    fn of(table: &VisibleTable) -> Self {
        Self::new(table.database(), table.name())
    }

    fn heap_bytes(&self) -> usize {
        self.database.len() + self.name.len()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.database, self.name)
    }
}

impl Serialize for TableName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
