//! A table's name, with its database.

use std::fmt;

use serde::{Serialize, Serializer};

/// It is shown and serialised as `database.name`, with no quotes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TableName {
    pub(crate) database: String,
    pub(crate) name: String,
}

impl TableName {
    pub(crate) fn new(database: &str, name: &str) -> Self {
        Self { database: database.into(), name: name.into() }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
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
