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
    /// The type that holds the same values with no dictionary. A Variant stays as it is, since its
    /// values go by their types' names.
    pub(crate) fn without_low_cardinality(self) -> Self {
        match self.arguments.as_deref() {
            Some([TypeArgument::Type(inner)]) if self.name == "LowCardinality" => inner.clone(),
            _ if self.name == "Variant" => self,
            _ => self.with_parts(Self::without_low_cardinality),
        }
    }

    /// The type in which each Variant or Dynamic value is stored by itself, and not among the others
    /// of its type.
    pub(crate) fn with_variants_unsorted(self) -> Self {
        match self.name.as_str() {
            "Variant" | "Dynamic" => {
                let none = TypeArgument::Option("max_types".into(), Expr::number(0));
                Self { name: "Dynamic".into(), arguments: Some(vec![none]) }
            }
            _ => self.with_parts(Self::with_variants_unsorted),
        }
    }

    /// The types among its arguments.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        self.arguments.iter().flatten().filter_map(|argument| match argument {
            TypeArgument::Type(part) | TypeArgument::Field(_, part) => Some(part),
            _ => None,
        })
    }

    fn with_parts(mut self, change: fn(Self) -> Self) -> Self {
        // A state's arguments are part of its function's signature, and hold no values.
        if self.name != "AggregateFunction" {
            let changed = |argument| match argument {
                TypeArgument::Type(part) => TypeArgument::Type(change(part)),
                TypeArgument::Field(name, part) => TypeArgument::Field(name, change(part)),
                other => other,
            };
            self.arguments = self.arguments.map(|all| all.into_iter().map(changed).collect());
        }
        self
    }
}
