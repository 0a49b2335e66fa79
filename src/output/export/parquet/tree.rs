//! A ClickHouse type as a tree of Parquet's leaves, and a cell's way into them.

use std::ops::Range;

use super::{
    leaf::{Leaf, Scalar},
    thrift::Structs,
};
use crate::{
    clickhouse::Nested,
    output::export::{cells::Cell, encoder::Column},
    sql::{
        tokens::Tokens,
        types::{Class, Type},
    },
};

/// Deeper types are kept as JSON. Readers have limits of their own not far above.
const LONGEST_PATH: usize = 40;
/// Readers round a Decimal of more digits, or refuse it.
const MOST_DIGITS: u32 = 38;

/// Numbers from the `FieldRepetitionType` and `ConvertedType` of parquet.thrift.
const REQUIRED: usize = 0;
const REPEATED: usize = 2;
const MAP: usize = 1;
const LIST: usize = 3;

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

/// `Nested(...)` is written as `Array(Tuple(...))` is.
fn without_nested(type_name: &str) -> String {
    let fields = type_name.strip_prefix("Nested");
    fields.map_or_else(|| type_name.into(), |fields| format!("Array(Tuple{fields})"))
}

impl Node {
    /// Adds the column's leaves to `leaves`.
    pub(super) fn of(column: Column, leaves: &mut Vec<Leaf>) -> Self {
        let (first, path) = (leaves.len(), vec![column.name.clone()]);
        let type_name = without_nested(&column.type_name);
        let typed = Tokens::new(&type_name)
            .ok()
            .and_then(|tokens| Self::read(&tokens, 0..tokens.len(), path.clone(), 0, leaves));
        typed.unwrap_or_else(|| {
            leaves.truncate(first);
            leaves.push(Leaf::new(Scalar::Json(column.kind), path, true, 0));
            let (name, leaves) = (column.name, first..first + 1);
            Self { name, shape: Shape::Leaf, children: Vec::new(), leaves, depth: 0 }
        })
    }

    /// `None` if Parquet has no match for the type, or for one inside it.
    fn read(
        tokens: &Tokens,
        mut range: Range<usize>,
        path: Vec<String>,
        depth: u8,
        leaves: &mut Vec<Leaf>,
    ) -> Option<Self> {
        let arguments = |at: usize| match tokens.is(at + 1, "(") {
            true => tokens.items(tokens.inside(at + 1)),
            false => Vec::new(),
        };
        let mut is_optional = false;
        while let wrapper @ ("Nullable" | "LowCardinality" | "SimpleAggregateFunction") =
            tokens.text(range.start)
        {
            is_optional |= wrapper == "Nullable";
            range = arguments(range.start).pop()?;
        }
        let (first, name, arguments) = (leaves.len(), path.last()?.clone(), arguments(range.start));
        let mut child = |range: &Range<usize>, names: &[&str], depth| {
            let path = path.iter().cloned().chain(names.iter().map(|name| name.to_string()));
            Self::read(tokens, range.clone(), path.collect(), depth, leaves)
        };
        let (shape, children) = match (tokens.text(range.start), arguments.as_slice()) {
            _ if path.len() > LONGEST_PATH => return None,
            ("Array" | "Map" | "Tuple", _) if is_optional => return None,
            ("Array", [item]) => (Shape::List, vec![child(item, &["list", "element"], depth + 1)?]),
            ("Map", [key, value]) => {
                let key = child(key, &["key_value", "key"], depth + 1)?;
                (Shape::Map, vec![key, child(value, &["key_value", "value"], depth + 1)?])
            }
            ("Tuple", items @ [_, ..]) => {
                let tuple = Type::parse(tokens.source(range))?;
                let Class::Tuple(fields) = tuple.class().clone() else { return None };
                let fields = items.iter().zip(fields).zip(1..);
                let children = fields.map(|((item, (name, _)), position): (_, usize)| match name {
                    Some(name) => child(&(item.start + 1..item.end), &[&name], depth),
                    None => child(item, &[&position.to_string()], depth),
                });
                (Shape::Struct, children.collect::<Option<_>>()?)
            }
            _ => {
                let scalar = scalar(tokens, range, &arguments)?;
                leaves.push(Leaf::new(scalar, path, is_optional, depth));
                (Shape::Leaf, Vec::new())
            }
        };
        Some(Self { name, shape, children, leaves: first..leaves.len(), depth })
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
        text.items(close, |text, index| {
            count += 1;
            if let Shape::Struct = self.shape {
                return self.children.get(index)?.push(text, repetition, leaves);
            }
            let repetition = if index == 0 { repetition } else { self.depth + 1 };
            self.children[0].push(text, repetition, leaves)?;
            self.children.get(1).map_or(Some(()), |value| {
                text.eat(b':')?;
                value.push(text, repetition, leaves)
            })
        })?;
        if let Shape::Struct = self.shape {
            return (count == self.children.len()).then_some(());
        } else if count == 0 {
            let inside = &mut leaves[self.leaves.clone()];
            inside.iter_mut().for_each(|leaf| leaf.push_levels(repetition, self.depth));
        }
        Some(())
    }

    /// Adds its `SchemaElement`s, depth first.
    pub(super) fn describe(&self, leaves: &[Leaf], zone: &str, schema: &mut Structs) {
        let mut group = |repetition, name: &str, children, converted: Option<usize>| {
            schema.push(|element| {
                element.i32(3, repetition);
                element.text(4, name);
                element.i32(5, children);
                converted.into_iter().for_each(|converted| element.i32(6, converted));
            })
        };
        match self.shape {
            Shape::Leaf => {
                schema.push(|it| leaves[self.leaves.start].describe(&self.name, zone, it))
            }
            Shape::Struct => group(REQUIRED, &self.name, self.children.len(), None),
            Shape::List => {
                group(REQUIRED, &self.name, 1, Some(LIST));
                group(REPEATED, "list", 1, None);
            }
            Shape::Map => {
                group(REQUIRED, &self.name, 1, Some(MAP));
                group(REPEATED, "key_value", 2, None);
            }
        }
        self.children.iter().for_each(|child| child.describe(leaves, zone, schema));
    }
}

fn scalar(tokens: &Tokens, range: Range<usize>, arguments: &[Range<usize>]) -> Option<Scalar> {
    let number = |index: usize| tokens.text(arguments.get(index)?.start).parse().ok();
    let name = tokens.text(range.start);
    Some(match Type::parse(tokens.source(range))?.class().clone() {
        Class::Bool => Scalar::Bool,
        Class::Integer { bits: bits @ (8 | 16 | 32 | 64), is_signed } => {
            Scalar::Integer { bits, is_signed }
        }
        // An interval, which is a count.
        Class::Integer { bits: 0, .. } => Scalar::Integer { bits: 64, is_signed: true },
        Class::Integer { .. } => Scalar::WideNumber,
        Class::Float if name == "Float64" => Scalar::Float64,
        Class::Float => Scalar::Float32,
        Class::Decimal => match (number(0)?, number(1)?) {
            (precision @ ..=MOST_DIGITS, scale) => Scalar::Decimal { precision, scale },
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
