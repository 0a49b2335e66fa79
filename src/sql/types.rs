//! ClickHouse's types, as a column or a statement writes them, with nothing left out.

use std::{fmt, sync::Arc};

use super::{
    quote,
    tree::{Expr, Name},
};

/// A clone shares its parts. It is read by [`Type::parse`], and `Display` writes it as SQL.
#[derive(Clone)]
pub(crate) struct Type {
    /// One word, or several as in `DOUBLE PRECISION`.
    name: String,
    arguments: Option<Arc<[TypeArgument]>>,
    /// Worked out once, since a decoder asks for it at every cell.
    class: Arc<Class>,
    is_whole: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum TypeArgument {
    /// An AggregateFunction's function is written like a type too.
    Type(Type),
    /// A tuple's field, or a JSON path with a declared type.
    Field(Name, Type),
    Literal(Expr),
    /// `'name' = 1`, in an Enum.
    Member(Vec<u8>, Expr),
    /// `max_types = 1`.
    Option(String, Expr),
    SkipPath(Name),
    SkipPattern(Vec<u8>),
    /// The text of an argument that the grammar lacks. A statement's tree never holds one.
    Unknown(String),
}

/// What a type's values are. Nullable, LowCardinality and SimpleAggregateFunction make no
/// difference here, and a type is known only as ClickHouse itself spells it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Class {
    Integer {
        /// 0 where the name does not say.
        bits: u16,
        is_signed: bool,
    },
    Float,
    Decimal,
    Bool,
    /// Any bytes, so an empty line or a leading bracket can be a value.
    String,
    Date {
        wide: bool,
    },
    DateTime {
        wide: bool,
        /// Digits after the second.
        scale: u8,
        zone: Option<String>,
    },
    /// UUID, IP address, Enum, Time and whatever else is passed on as ClickHouse prints it.
    Other,
    /// Nested, QBit and the shapes that are made of points are arrays too.
    Array(Type),
    /// With the fields' names, if it has them.
    Tuple(Vec<(Option<String>, Type)>),
    Map(Type, Type),
    /// With the paths that are declared as Decimal.
    Json(Vec<String>),
    /// Dynamic and Variant, whose text does not say which type each value has.
    Mixed,
    /// An AggregateFunction state, with its function: `uniq`, `quantile(0.9)`.
    State(Type),
}

impl Type {
    /// About what a type's text and its parsed form take together, for each byte of the text.
    pub(crate) const BYTES_PER_CHAR: usize = 16;

    pub(crate) fn new(name: impl Into<String>, arguments: Option<Vec<TypeArgument>>) -> Self {
        let name = name.into();
        let class = match wrapped(&name, arguments.as_deref()) {
            Some(inner) => inner.class.clone(),
            None => Class::of(&name, arguments.as_deref()).unwrap_or(Class::Other).into(),
        };
        let is_whole = arguments.iter().flatten().all(|argument| match argument {
            TypeArgument::Unknown(_) => false,
            other => other.as_type().is_none_or(Self::is_whole),
        });
        Self { name, arguments: arguments.map(Arc::from), class, is_whole }
    }

    /// As [`Self::parse`], but text that is no type gives one of which nothing is known.
    pub(crate) fn of(text: &str) -> Self {
        Self::parse(text).unwrap_or_else(|| Self {
            name: text.into(),
            arguments: None,
            class: Class::Other.into(),
            is_whole: false,
        })
    }

    /// The outermost name, such as `Nullable`.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// `None` if it has no brackets.
    pub(crate) fn arguments(&self) -> Option<&[TypeArgument]> {
        self.arguments.as_deref()
    }

    pub(crate) fn class(&self) -> &Class {
        &self.class
    }

    /// Whether the grammar has every part of it.
    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The types among its arguments.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        self.arguments().into_iter().flatten().filter_map(TypeArgument::as_type)
    }

    /// This type, and then what each Nullable, LowCardinality or SimpleAggregateFunction holds.
    fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |outer| wrapped(&outer.name, outer.arguments()))
    }

    /// The type inside any Nullable, LowCardinality or SimpleAggregateFunction.
    pub(crate) fn unwrapped(&self) -> &Self {
        self.layers().last().unwrap_or(self)
    }

    /// Whether a whole value can be NULL, as opposed to a part of one.
    pub(crate) fn is_nullable(&self) -> bool {
        self.layers().any(|layer| layer.name == "Nullable")
    }

    /// Whether it or any type inside it has this name. Where a part is unknown, whether one may.
    pub(crate) fn has(&self, name: &str) -> bool {
        if self.is_whole {
            self.name == name || self.parts().any(|part| part.has(name))
        } else {
            self.to_string().contains(name)
        }
    }

    pub(crate) fn is_enum(&self) -> bool {
        matches!(self.unwrapped().name(), "Enum" | "Enum8" | "Enum16")
    }

    /// All that an Enum can hold.
    pub(crate) fn members(&self) -> Option<Vec<String>> {
        let name = |member: &TypeArgument| match member {
            TypeArgument::Member(name, _) => Some(String::from_utf8_lossy(name).into_owned()),
            _ => None,
        };
        self.unwrapped().arguments().filter(|_| self.is_enum())?.iter().map(name).collect()
    }

    /// Whether it is a UUID or an IP address.
    pub(crate) fn is_address(&self) -> bool {
        matches!(self.unwrapped().name(), "UUID" | "IPv4" | "IPv6")
    }

    /// The argument at `index`, if that is a whole number, as FixedString's length is.
    pub(crate) fn number(&self, index: usize) -> Option<usize> {
        self.arguments()?.get(index)?.as_number()
    }

    /// A Decimal's number of digits, and how many of them follow the point.
    pub(crate) fn precision_and_scale(&self) -> Option<(usize, usize)> {
        let decimal = self.unwrapped();
        let first = decimal.number(0);
        Some(match decimal.name() {
            "Decimal" => (first.unwrap_or(10), decimal.number(1).unwrap_or(0)),
            "Decimal32" => (9, first?),
            "Decimal64" => (18, first?),
            "Decimal128" => (38, first?),
            "Decimal256" => (76, first?),
            _ => return None,
        })
    }

    /// The type that holds the same values with no dictionary. A Variant stays as it is, since its
    /// values go by their types' names.
    pub(crate) fn without_low_cardinality(&self) -> Self {
        match self.arguments() {
            Some([TypeArgument::Type(inner)]) if self.name == "LowCardinality" => inner.clone(),
            _ if self.name == "Variant" => self.clone(),
            _ => self.with_parts(Self::without_low_cardinality),
        }
    }

    /// The type in which each Variant or Dynamic value is stored by itself, and not among the others
    /// of its type.
    pub(crate) fn with_variants_unsorted(&self) -> Self {
        match self.name() {
            "Variant" | "Dynamic" => {
                let none = TypeArgument::Option("max_types".into(), Expr::number(0));
                Self::new("Dynamic", Some(vec![none]))
            }
            _ => self.with_parts(Self::with_variants_unsorted),
        }
    }

    /// The type whose times are the same instants, shown in UTC.
    pub(crate) fn with_times_in_utc(&self) -> Self {
        let utc = TypeArgument::Literal(Expr::Text(b"UTC".to_vec()));
        match (self.name(), self.arguments()) {
            ("DateTime", _) => Self::new("DateTime", Some(vec![utc])),
            ("DateTime64", Some([scale, ..])) => {
                Self::new("DateTime64", Some(vec![scale.clone(), utc]))
            }
            _ => self.with_parts(Self::with_times_in_utc),
        }
    }

    /// The type with the usual aliases of numbers, times and text, such as `INT`, replaced.
    pub(crate) fn under_own_names(&self) -> Self {
        let name = match self.name.to_ascii_uppercase().as_str() {
            "TINYINT" => "Int8",
            "SMALLINT" => "Int16",
            "INT" | "INTEGER" | "MEDIUMINT" => "Int32",
            "BIGINT" => "Int64",
            "FLOAT" | "REAL" => "Float32",
            "DOUBLE" | "DOUBLE PRECISION" => "Float64",
            "DECIMAL" | "DEC" | "NUMERIC" | "FIXED" => "Decimal",
            "DATE" => "Date",
            "DATE32" => "Date32",
            "DATETIME" | "TIMESTAMP" => "DateTime",
            "DATETIME64" => "DateTime64",
            "TEXT" | "CHAR" | "VARCHAR" => "String",
            _ => return self.with_parts(Self::under_own_names),
        };
        Self::new(name, self.arguments().map(<[_]>::to_vec))
    }

    fn with_parts(&self, change: fn(&Self) -> Self) -> Self {
        // A state's arguments are part of its function's signature, and hold no values.
        let Some(arguments) = self.arguments().filter(|_| self.name != "AggregateFunction") else {
            return self.clone();
        };
        let changed = |argument: &TypeArgument| match argument {
            TypeArgument::Type(part) => TypeArgument::Type(change(part)),
            TypeArgument::Field(name, part) => TypeArgument::Field(name.clone(), change(part)),
            other => other.clone(),
        };
        Self::new(self.name(), Some(arguments.iter().map(changed).collect()))
    }

    /// The type as ClickHouse shows it, where `Display` puts every field's name in quotes.
    pub(crate) fn shown(&self) -> String {
        let Some(arguments) = self.arguments() else { return self.name.clone() };
        // ClickHouse quotes these words too, as they would be taken for keywords.
        let keywords = ["all", "distinct", "from", "null", "select", "table", "values"];
        let is_bare = |name: &str| {
            quote::is_plain_word(name) && !keywords.iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        let shown = |argument: &TypeArgument| match argument {
            TypeArgument::Type(part) => part.shown(),
            TypeArgument::Field(Name(path), part) => match path.join(".") {
                name if is_bare(&name) => format!("{name} {}", part.shown()),
                name => format!("{} {}", quote::name(&name), part.shown()),
            },
            TypeArgument::Option(name, value) => format!("{name}={value}"),
            other => other.to_string(),
        };
        format!("{}({})", self.name, arguments.iter().map(shown).collect::<Vec<_>>().join(", "))
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.arguments == other.arguments
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

pub(crate) fn is_utc(zone: &str) -> bool {
    ["UTC", "UCT", "GMT", "Universal", "Zulu"].contains(&zone.trim_start_matches("Etc/"))
}

/// The type that a Nullable, LowCardinality or SimpleAggregateFunction holds.
fn wrapped<'a>(name: &str, arguments: Option<&'a [TypeArgument]>) -> Option<&'a Type> {
    match (name, arguments?) {
        ("Nullable" | "LowCardinality", [inner]) | ("SimpleAggregateFunction", [_, inner]) => {
            inner.as_type()
        }
        _ => None,
    }
}

impl TypeArgument {
    fn as_type(&self) -> Option<&Type> {
        match self {
            Self::Type(part) | Self::Field(_, part) => Some(part),
            _ => None,
        }
    }

    fn as_number<N: std::str::FromStr>(&self) -> Option<N> {
        match self {
            Self::Literal(Expr::Number(digits)) => digits.parse().ok(),
            _ => None,
        }
    }

    fn as_field(&self) -> Option<(Option<String>, Type)> {
        match self {
            Self::Type(part) => Some((None, part.clone())),
            Self::Field(Name(path), part) => Some((Some(path.join(".")), part.clone())),
            _ => None,
        }
    }
}

impl Class {
    /// `None` for a name that has no class of its own, or arguments that do not suit the name.
    fn of(name: &str, arguments: Option<&[TypeArgument]>) -> Option<Self> {
        let part = |index: usize| arguments?.get(index)?.as_type().cloned();
        let array_of = |name| Self::Array(Type::new(name, None));
        let starts = |prefix| name.starts_with(prefix);
        Some(match name {
            "String" | "FixedString" => Self::String,
            "Bool" => Self::Bool,
            "Date" | "Date32" => Self::Date { wide: name == "Date32" },
            "DateTime" | "DateTime64" => Self::date_time(name == "DateTime64", arguments),
            "Array" | "QBit" => Self::Array(part(0)?),
            "Nested" => Self::Array(Type::new("Tuple", Some(arguments?.to_vec()))),
            "Map" => Self::Map(part(0)?, part(1)?),
            "Tuple" => {
                Self::Tuple(arguments?.iter().map(TypeArgument::as_field).collect::<Option<_>>()?)
            }
            "JSON" => {
                let paths = arguments.into_iter().flatten().filter_map(TypeArgument::as_field);
                let decimals = paths.filter(|(_, it)| it.class.any(&|it| *it == Self::Decimal));
                Self::Json(decimals.filter_map(|(path, _)| path).collect())
            }
            // A version number may come before the function.
            "AggregateFunction" => {
                Self::State(arguments?.iter().find_map(TypeArgument::as_type)?.clone())
            }
            "Dynamic" | "Variant" | "Geometry" => Self::Mixed,
            "Point" => Self::Tuple(vec![(None, Type::new("Float64", None)); 2]),
            "Ring" | "LineString" | "MultiPoint" => array_of("Point"),
            "Polygon" | "MultiLineString" => array_of("Ring"),
            "MultiPolygon" => array_of("Polygon"),
            // Intervals print as their count, and start with `Int` too.
            _ if starts("Int") || starts("UInt") => Self::Integer {
                bits: name.trim_start_matches(char::is_alphabetic).parse().unwrap_or_default(),
                is_signed: starts("Int"),
            },
            _ if starts("Float") || starts("BFloat") => Self::Float,
            _ if starts("Decimal") => Self::Decimal,
            _ => return None,
        })
    }

    fn date_time(is_64: bool, arguments: Option<&[TypeArgument]>) -> Self {
        let scale = match arguments {
            Some(arguments) => arguments.first().and_then(TypeArgument::as_number).unwrap_or(0),
            None if is_64 => 3,
            None => 0,
        };
        let zone = match arguments {
            Some([.., TypeArgument::Literal(Expr::Text(zone))]) => {
                Some(String::from_utf8_lossy(zone).into())
            }
            _ => None,
        };
        Self::DateTime { wide: is_64 || scale > 0, scale, zone }
    }

    /// Whether a value's text can be empty.
    pub(crate) fn can_be_blank(&self) -> bool {
        matches!(self, Self::String | Self::Mixed | Self::State(_) | Self::Other)
    }

    /// This class, or the first one among its items, keys and fields that `test` accepts.
    pub(crate) fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        match self {
            _ if test(self) => Some(self),
            Self::Array(item) => item.class.find(test),
            Self::Map(key, value) => key.class.find(test).or_else(|| value.class.find(test)),
            Self::Tuple(fields) => fields.iter().find_map(|(_, field)| field.class.find(test)),
            _ => None,
        }
    }

    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        self.find(test).is_some()
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Float | Self::Decimal)
    }

    pub(crate) fn is_time(&self) -> bool {
        matches!(self, Self::Date { .. } | Self::DateTime { .. })
    }

    /// Whether values are single, comparable things.
    pub(crate) fn is_scalar(&self) -> bool {
        self.is_number()
            || self.is_time()
            || matches!(self, Self::Bool | Self::String | Self::Other)
    }
}

/// The function that finishes a state: `quantile(0.9)` gives `quantileMerge(0.9)`.
pub(crate) fn merge_function(state: &Type) -> String {
    Type::new(format!("{}Merge", state.name), state.arguments().map(<[_]>::to_vec)).shown()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_shown_as_clickhouse_wrote_it() {
        for text in [
            "LowCardinality(Nullable(FixedString(2)))",
            "Tuple(a UInt8, `b c` Map(String, Decimal(18, 2)), SKIP String)",
            "Enum8('it\\'s' = -1, '' = 2)",
            "DateTime64(6, 'Asia/Tokyo')",
            "JSON(max_dynamic_paths=8, `a.b` UInt8)",
            "AggregateFunction(1, sumMapFiltered([(1, 2)]), Array(UInt8))",
            "Tuple(`select` UInt8, `FROM` String)",
            "not a type",
        ] {
            assert_eq!(Type::of(text).shown(), text);
        }
    }

    #[test]
    fn wrappers_make_no_difference_to_the_class() {
        let kind = Type::of("SimpleAggregateFunction(max, Nullable(Decimal64(4)))");
        assert_eq!(*kind.class(), Class::Decimal);
        assert_eq!(kind.precision_and_scale(), Some((18, 4)));
        assert!(kind.is_nullable());
        assert!(!Type::of("Array(Nullable(UInt8))").is_nullable());
    }

    #[test]
    fn a_label_or_a_field_is_not_taken_for_a_type() {
        assert!(Type::of("Map(String, Array(Nullable(UInt8)))").has("Nullable"));
        assert!(!Type::of("Tuple(Dynamic Enum8('Nullable(' = 1))").has("Nullable"));
        assert!(!Type::of("Tuple(Dynamic Enum8('Nullable(' = 1))").has("Dynamic"));
    }

    #[test]
    fn an_unknown_argument_keeps_its_text_and_may_hold_anything() {
        let kind = Type::of("Array(AggregateFunction(f(CAST(1, 'Nullable(UInt8)') + 1), UInt8))");
        assert!(!kind.is_whole());
        assert!(kind.has("Nullable"));
        let Some(Class::State(state)) = kind.class().find(&|it| matches!(it, Class::State(_)))
        else {
            panic!("{kind} holds a state");
        };
        assert_eq!(merge_function(state), "fMerge(CAST(1, 'Nullable(UInt8)') + 1)");
    }
}
