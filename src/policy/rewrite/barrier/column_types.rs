//! The types of the columns that a view's own SQL names.

use std::collections::{HashMap, HashSet};

use crate::{
    catalogue::{Column, Table},
    sql::{
        tree::*,
        types::{Class, Type},
    },
};

/// A source of a SELECT: its qualifier, and the database and name of its table if it is one.
pub(super) type Place = (String, Option<Name>);

#[derive(Default)]
pub(in crate::policy::rewrite) struct ColumnTypes {
    by_table: HashMap<Name, HashMap<String, Type>>,
    /// The type of the first column that was seen with each name, in any of the tables.
    by_name: HashMap<String, Type>,
    /// The names that have types of more than one kind.
    conflicting: HashSet<String>,
    /// The names that the views give to expressions, or to other columns.
    pub(in crate::policy::rewrite) aliases: HashSet<String>,
    /// Whether a view reads something of which the caller's login knows nothing.
    pub(super) has_unseen: bool,
}

impl ColumnTypes {
    pub(in crate::policy::rewrite) fn add(&mut self, table: &Table, column: &Column) {
        let name = &column.name;
        let kind = column.kind();
        let of_table = self.by_table.entry(Name::of([&table.database, &table.name])).or_default();
        of_table.insert(name.clone(), kind.clone());
        if !are_alike(self.by_name.entry(name.clone()).or_insert(kind.clone()), kind) {
            self.conflicting.insert(name.clone());
        }
    }

    pub(in crate::policy::rewrite) fn has_old_object(&self) -> bool {
        self.by_table.values().flat_map(HashMap::values).any(|kind| kind.has("Object"))
    }

    pub(in crate::policy::rewrite) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub(in crate::policy::rewrite) fn first(&self, name: &str) -> Option<&Type> {
        self.by_name.get(name)
    }

    /// What `name` is in a SELECT with these sources. `None` if that is in doubt, as for a tuple's field.
    pub(in crate::policy::rewrite) fn of(&self, name: &Name, sources: &[Place]) -> Option<&Type> {
        let (last, qualifiers) = name.0.split_last()?;
        let is_value =
            |name: &String| self.by_name.contains_key(name) || self.aliases.contains(name);
        if qualifiers.iter().any(is_value) {
            return None;
        }
        let is_meant =
            |(own, _): &&Place| qualifiers.last().is_none_or(|qualifier| qualifier == own);
        let tables: Option<Vec<_>> = sources
            .iter()
            .filter(is_meant)
            .map(|(_, table)| self.by_table.get(table.as_ref()?))
            .collect();
        let is_alias = self.aliases.contains(last);
        match tables.into_iter().flatten().find_map(|columns| columns.get(last)) {
            Some(kind) if !is_alias || !qualifiers.is_empty() => Some(kind),
            _ => self.first(last).filter(|_| !is_alias && !self.conflicting.contains(last)),
        }
    }
}

/// Whether ClickHouse compares values of these types with no conversion that could fail.
pub(super) fn are_alike(first: &Type, second: &Type) -> bool {
    first == second
        || matches!(
            (first.class(), second.class()),
            (Class::Integer { .. }, Class::Integer { .. }) | (Class::String, Class::String)
        )
}
