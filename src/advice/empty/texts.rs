//! The texts that a condition searches: a column's values, its items or its keys.

use std::collections::BTreeSet;

use super::{columns::Stored, samples::Sample};
use crate::sql::{
    tree::{Expr, Name, visit::VisitMut},
    types::{Class, Type},
};

pub(super) struct Texts {
    pub(super) stored: Stored,
    /// In terms of the stored column.
    pub(super) subject: Expr,
    shape: Shape,
    /// The type of each text, unless a function makes it.
    kind: Option<Type>,
}

#[derive(PartialEq)]
enum Shape {
    One,
    Items,
    Keys,
}

impl Texts {
    /// `None` unless `subject`, which is made of `stored`, is or holds text.
    pub(super) fn new(stored: Stored, subject: &Expr) -> Option<Self> {
        let column = &stored.column;
        let (shape, kind) = match (subject, column.class()) {
            (Expr::Name(_), Class::Array(item)) => (Shape::Items, item),
            (Expr::Name(_), Class::Map(key, _)) => (Shape::Keys, key),
            (_, Class::Map(_, value)) if subject.contains(|it| matches!(it, Expr::Index(..))) => {
                (Shape::One, value)
            }
            _ => (Shape::One, column.kind()),
        };
        if *kind.class() != Class::String && !kind.is_enum() {
            return None;
        }
        let kind = (!matches!(subject, Expr::Call(_))).then(|| kind.clone());
        Some(Self { subject: of_column(subject, &column.name), shape, kind, stored })
    }

    /// The SELECT that gives each text of the sample as `probe_value`.
    pub(super) fn rows(&self, sample: &Sample) -> String {
        let value = match self.shape {
            Shape::Keys => format!("mapKeys({})", self.subject),
            Shape::One | Shape::Items => self.subject.to_string(),
        };
        let rows = sample.sql(&self.stored.schema.table, &value);
        match self.shape {
            Shape::One => rows,
            // Outside the LIMIT, which would otherwise not count a row that has no items.
            Shape::Items | Shape::Keys => format!(
                "SELECT arrayJoin(probe_items) AS probe_value FROM (SELECT probe_value AS probe_items FROM ({rows}))"
            ),
        }
    }

    /// All that an Enum can hold.
    pub(super) fn members(&self) -> Option<BTreeSet<String>> {
        self.kind.as_ref()?.members().map(BTreeSet::from_iter)
    }

    pub(super) fn has_dictionary(&self) -> bool {
        self.kind.as_ref().is_some_and(|it| it.name() == "LowCardinality" || it.is_enum())
    }

    /// Whether any text can be compared with the column itself.
    pub(super) fn is_string_column(&self) -> bool {
        matches!(self.subject, Expr::Name(_))
            && self.stored.column.kind().unwrapped().name() == "String"
    }

    /// What a note calls one of them.
    pub(super) fn noun(&self) -> &'static str {
        if self.shape == Shape::Keys { "key" } else { "value" }
    }
}

/// A copy of `expr`, which has one name in it, with `column` in that name's place.
pub(super) fn of_column(expr: &Expr, column: &str) -> Expr {
    struct Renamer<'a>(&'a str);
    impl VisitMut for Renamer<'_> {
        fn expr(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Name(name) => *name = Name::of([self.0]),
                Expr::Alias(inner, _) => {
                    *expr = std::mem::take(inner);
                    self.expr(expr);
                }
                _ => self.walk_expr(expr),
            }
        }
    }
    let mut copy = expr.clone();
    Renamer(column).expr(&mut copy);
    copy
}
