//! A type as SQL writes it, with nothing left out.

use super::{Expr, Name};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct DataType {
    /// One word, or several as in `DOUBLE PRECISION`.
    pub(crate) name: String,
    pub(crate) arguments: Option<Vec<TypeArgument>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum TypeArgument {
    /// An AggregateFunction's function is written like a type too.
    Type(DataType),
    /// A tuple's field, or a JSON path with a declared type.
    Field(Name, DataType),
    Literal(Expr),
    /// `'name' = 1`, in an Enum.
    Member(Vec<u8>, Expr),
    /// `max_types = 1`.
    Option(String, Expr),
    SkipPath(Name),
    SkipPattern(Vec<u8>),
}

impl DataType {
    /// The type that holds the same values with no dictionary, at any depth.
    pub(crate) fn without_low_cardinality(mut self) -> Self {
        let mut arguments = self.arguments.take();
        // A state's arguments are part of its function's signature, and hold no dictionary.
        for argument in arguments.iter_mut().flatten().filter(|_| self.name != "AggregateFunction")
        {
            if let TypeArgument::Type(inner) | TypeArgument::Field(_, inner) = argument {
                let empty = Self { name: String::new(), arguments: None };
                *inner = std::mem::replace(inner, empty).without_low_cardinality();
            }
        }
        match arguments.as_deref() {
            Some([TypeArgument::Type(inner)]) if self.name == "LowCardinality" => inner.clone(),
            _ => Self { arguments, ..self },
        }
    }
}
