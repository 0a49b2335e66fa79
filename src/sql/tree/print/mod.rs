//! Writes a tree as SQL: every name in quotes, every string in our own escaping, and every operation
//! that is an operand in brackets. Each `Display` is of a node that holds nothing unknown.

mod expr;
mod query;
mod readable;

use std::fmt::{self, Display, Formatter, Write};

use super::*;
use crate::sql::quote;

/// Past this many items, a list has no space after its commas, so that it is no longer than it was.
const SPACED_ITEMS: usize = 100;

impl Tree {
    /// `None` unless the grammar has every part of it.
    pub(crate) fn print(&self) -> Option<String> {
        let mut sql = String::new();
        let written = match &self.body {
            _ if !self.is_whole() => return None,
            Body::Query(query) => write!(sql, "{query}"),
            Body::Describe(source) => write!(sql, "DESCRIBE TABLE {source}"),
            Body::Exists(kind, name) => write!(sql, "EXISTS {kind} {name}"),
            Body::Definition(kind, name) => write!(sql, "SHOW CREATE {kind} {name}"),
            Body::Columns(name) => write!(sql, "SHOW COLUMNS FROM {name}"),
            Body::List(list) => write!(sql, "{list}"),
            Body::Unknown => return None,
        };
        written.ok()?;
        // Only after a FORMAT does every version read a clause as the whole statement's.
        if !self.settings.is_empty() {
            write!(sql, " FORMAT TSV SETTINGS {}", list(&self.settings)).ok()?;
        }
        Some(sql)
    }
}

fn list<T: Display>(items: &[T]) -> impl Display {
    list_of(items, |item| item)
}

fn list_of<'a, T, D: Display>(items: &'a [T], show: impl Fn(&'a T) -> D) -> impl Display {
    joined(items, if items.len() > SPACED_ITEMS { "," } else { ", " }, show)
}

fn joined<'a, T, D: Display>(
    items: &'a [T],
    between: &str,
    show: impl Fn(&'a T) -> D,
) -> impl Display {
    fmt::from_fn(move |out| {
        for (index, item) in items.iter().enumerate() {
            write!(out, "{}{}", if index == 0 { "" } else { between }, show(item))?;
        }
        Ok(())
    })
}

fn names(names: &[String]) -> impl Display {
    list_of(names, |name| quote::name(name))
}

/// `words` and the value, if there is one.
fn clause<T: Display>(words: &str, value: Option<T>) -> impl Display {
    fmt::from_fn(move |out| value.iter().try_for_each(|value| write!(out, "{words}{value}")))
}

/// `words` and the list, if that is not empty.
fn list_clause<T: Display>(words: &str, items: &[T]) -> impl Display {
    clause(words, (!items.is_empty()).then(|| list(items)))
}

fn when(is_so: bool, words: &str) -> &str {
    if is_so { words } else { "" }
}

impl Display for Name {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        joined(&self.0, ".", |part| quote::name(part)).fmt(out)
    }
}

impl Display for TableKind {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Table => "TABLE",
            Self::View => "VIEW",
            Self::Dictionary => "DICTIONARY",
        })
    }
}

impl Display for List {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match &self.of {
            Listed::Databases => out.write_str("SHOW DATABASES")?,
            Listed::Tables { database } => {
                write!(
                    out,
                    "SHOW TABLES{}",
                    clause(" FROM ", database.as_deref().map(quote::name))
                )?;
            }
        }
        if let Some(NameFilter { pattern, is_negated, ignores_case }) = self.filter.clone() {
            write!(
                out,
                " {} {}",
                Operator::Like { is_negated, ignores_case },
                quote::literal(&pattern)
            )?;
        }
        clause(" LIMIT ", self.limit).fmt(out)
    }
}

impl Display for Setting {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} = {}", quote::name(&self.name), self.value)
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(self.name())?;
        self.arguments().iter().try_for_each(|arguments| write!(out, "({})", list(arguments)))
    }
}

impl Display for TypeArgument {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Type(kind) => kind.fmt(out),
            Self::Field(name, kind) => write!(out, "{name} {kind}"),
            Self::Literal(value) => value.fmt(out),
            Self::Member(name, value) => write!(out, "{} = {value}", quote::bytes(name)),
            Self::Option(name, value) => write!(out, "{name} = {value}"),
            Self::SkipPath(path) => write!(out, "SKIP {path}"),
            Self::SkipPattern(pattern) => write!(out, "SKIP REGEXP {}", quote::bytes(pattern)),
            Self::Unknown(text) => out.write_str(text),
        }
    }
}
