//! A ClickHouse type as a tree of Parquet's leaves, and a cell's way into them.

use std::{ops::Range, sync::Arc};

use parquet::{
    basic::{LogicalType, Repetition},
    errors::Result,
    schema::types::Type as Field,
};

use super::leaf::{Leaf, Scalar};
use crate::{
    clickhouse::Nested,
    output::export::{cells::Cell, encoder::Column},
    sql::types::{Class, Type},
};

/// Deeper types are kept as JSON. Readers have limits of their own not far above.
const LONGEST_PATH: usize = 40;
/// Readers round a Decimal of more digits, or refuse it.
const MOST_DIGITS: usize = 38;

enum Shape {
    Leaf,
    /// Its child is the element.
    List,
    /// Its children are the key and the value.
    Map,
    Struct,
}

pub(super) struct Node {
    pub(super) name: String,
    shape: Shape,
    children: Vec<Self>,
    leaves: Range<usize>,
    /// How many lists and maps it is inside.
    depth: u8,
}

impl Node {
    /// Adds the column's leaves to `leaves`.
    pub(super) fn of(column: Column, leaves: &mut Vec<Leaf>) -> Self {
        let first = leaves.len();
        Self::typed(&column.name, &column.kind, 1, 0, leaves).unwrap_or_else(|| {
            leaves.truncate(first);
            leaves.push(Leaf::new(Scalar::Json(column.kind), true, 0));
            Self {
                name: column.name,
                shape: Shape::Leaf,
                children: Vec::new(),
                leaves: first..leaves.len(),
                depth: 0,
            }
        })
    }

    /// `None` if Parquet has no match for the type, or for one inside it. `path_length` counts the
    /// names in the schema from the column's down to this one.
    fn typed(
        name: &str,
        kind: &Type,
        path_length: usize,
        depth: u8,
        leaves: &mut Vec<Leaf>,
    ) -> Option<Self> {
        let first = leaves.len();
        // A list or a map has a repeated group between itself and its items.
        let mut item = |name, kind| Self::typed(name, kind, path_length + 2, depth + 1, leaves);
        // Points, the shapes that are made of them and QBit have these classes too, and stay JSON.
        let (shape, children) = match (kind.unwrapped().name(), kind.class()) {
            _ if path_length > LONGEST_PATH => return None,
            (_, Class::Array(_) | Class::Map(..) | Class::Tuple(_)) if kind.is_nullable() => {
                return None;
            }
            ("Nested", _) if path_length > 1 => return None,
            ("Array" | "Nested", Class::Array(element)) => {
                (Shape::List, vec![item("element", element)?])
            }
            ("Map", Class::Map(key, value)) => {
                (Shape::Map, vec![item("key", key)?, item("value", value)?])
            }
            ("Tuple", Class::Tuple(fields)) if !fields.is_empty() => {
                let children = fields.iter().zip(1usize..).map(|((name, kind), position)| {
                    let name = name.clone().unwrap_or_else(|| position.to_string());
                    Self::typed(&name, kind, path_length + 1, depth, leaves)
                });
                (Shape::Struct, children.collect::<Option<_>>()?)
            }
            _ => {
                leaves.push(Leaf::new(scalar(kind)?, kind.is_nullable(), depth));
                (Shape::Leaf, Vec::new())
            }
        };
        Some(Self { name: name.into(), shape, children, leaves: first..leaves.len(), depth })
    }

    /// Its own, of all the file's `leaves`.
    pub(super) fn leaves<'a>(&self, leaves: &'a [Leaf]) -> impl Iterator<Item = &'a Leaf> {
        leaves[self.leaves.clone()].iter()
    }

    /// `None` if the cell is not a value of the type.
    pub(super) fn push_cell(&self, cell: Cell, leaves: &mut [Leaf]) -> Option<()> {
        if let Shape::Leaf = self.shape {
            return leaves[self.leaves.start].push_cell(cell);
        }
        let mut text = Nested(cell.text);
        self.push(&mut text, 0, leaves)?;
        text.0.is_empty().then_some(())
    }

    /// `repetition` is the depth of the list that this value continues, or 0 for a new row.
    fn push(&self, text: &mut Nested, repetition: u8, leaves: &mut [Leaf]) -> Option<()> {
        let close = match self.shape {
            Shape::Leaf => {
                let value = match text.0.first()? {
                    b'\'' => Some(text.quoted(b'\'')?),
                    _ => Some(text.bare()?).filter(|bare| *bare != b"NULL"),
                };
                return leaves[self.leaves.start].push(value, repetition);
            }
            Shape::List => b']',
            Shape::Map => b'}',
            Shape::Struct => b')',
        };
        let mut count = 0;
        let mut keys = Vec::new();
        text.items(close, |text, index| {
            count += 1;
            if let Shape::Struct = self.shape {
                return self.children.get(index)?.push(text, repetition, leaves);
            }
            let repetition = if index == 0 { repetition } else { self.depth + 1 };
            let start = text.0;
            self.children[0].push(text, repetition, leaves)?;
            self.children.get(1).map_or(Some(()), |value| {
                keys.push(&start[..start.len() - text.0.len()]);
                text.eat(b':')?;
                value.push(text, repetition, leaves)
            })
        })?;
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            leaves[self.leaves.start].has_repeated_key = true;
        }
        if let Shape::Struct = self.shape {
            return (count == self.children.len()).then_some(());
        } else if count == 0 {
            let inside = &mut leaves[self.leaves.clone()];
            inside.iter_mut().for_each(|leaf| leaf.push_levels(repetition, self.depth));
        }
        Some(())
    }

    /// Its field in the schema. `zone` is that of the times whose type has none.
    pub(super) fn describe(&self, leaves: &[Leaf], zone: &str) -> Result<Arc<Field>> {
        let children = self.children.iter().map(|child| child.describe(leaves, zone));
        let children = children.collect::<Result<Vec<_>>>()?;
        let repeated = |name, fields| {
            let group = Field::group_type_builder(name).with_repetition(Repetition::REPEATED);
            group.with_fields(fields).build().map(|group| vec![Arc::new(group)])
        };
        let (logical, fields) = match self.shape {
            Shape::Leaf => {
                return leaves[self.leaves.start].describe(&self.name, zone).map(Arc::new);
            }
            Shape::Struct => (None, children),
            Shape::List => (Some(LogicalType::List), repeated("list", children)?),
            // A reader of a map keeps one value for each key. A list of pairs has the same leaves.
            Shape::Map if leaves[self.leaves.start].has_repeated_key => {
                (Some(LogicalType::List), repeated("key_value", children)?)
            }
            Shape::Map => (Some(LogicalType::Map), repeated("key_value", children)?),
        };
        let group = Field::group_type_builder(&self.name).with_repetition(Repetition::REQUIRED);
        group.with_logical_type(logical).with_fields(fields).build().map(Arc::new)
    }
}

fn scalar(kind: &Type) -> Option<Scalar> {
    Some(match kind.class().clone() {
        Class::Bool => Scalar::Bool,
        Class::Integer { bits: bits @ (8 | 16 | 32 | 64), is_signed } => {
            Scalar::Integer { bits, is_signed }
        }
        // An interval, which is a count.
        Class::Integer { bits: 0, .. } => Scalar::Integer { bits: 64, is_signed: true },
        Class::Integer { .. } => Scalar::WideNumber,
        Class::Float if kind.unwrapped().name() == "Float64" => Scalar::Float64,
        Class::Float => Scalar::Float32,
        Class::Decimal => match kind.precision_and_scale()? {
            (precision @ ..=MOST_DIGITS, scale) => {
                Scalar::Decimal { precision: precision as u32, scale: scale.try_into().ok()? }
            }
            _ => Scalar::WideNumber,
        },
        Class::Date { .. } => Scalar::Date,
        Class::DateTime { scale, zone, .. } => {
            Scalar::Time { scale: u32::from(scale).next_multiple_of(3).clamp(3, 9), zone }
        }
        Class::String | Class::Other => Scalar::Text { is_binary: false },
        _ => return None,
    })
}
