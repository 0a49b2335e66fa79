//! One declaration of a tool's arguments gives their schema, their checking and their struct.
//!
//! The schemas are written here rather than derived, because clients reject what derivation makes
//! of optional and nested fields: type lists and `$ref`.

use rmcp::model::JsonObject;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::unknown_arguments::{can_be_ignored, refusal};
use crate::{
    error::{Error, Kind, Result},
    note::Note,
    output::{Audience, chart::ChartKind},
};

const MAX_LIST_ITEMS: usize = 100;
/// For names, patterns and search words. SQL has its own limit.
const MAX_TEXT_BYTES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Sql,
    Text,
    Flag,
    Count,
    Seconds,
    Texts,
    Object,
    Filters,
    /// One of these words, which are in lower case.
    OneOf(&'static [&'static str]),
}

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(in crate::tools) description: fn() -> Note,
    pub(in crate::tools) is_required: bool,
}

pub(in crate::tools) const DATABASE: &str = "Default: the current one.";
pub(in crate::tools) const TABLE: &str = "name or database.name.";
pub(in crate::tools) const QUERY: &str = "A SELECT, in place of table.";
pub(in crate::tools) const PARAMS: &str = "Values for {name:Type} placeholders.";

/// A tool's arguments as a struct, which [`arguments!`] declares.
pub(in crate::tools) trait Arguments {
    const PARAMETERS: &[Parameter];

    fn take(checked: Checked) -> Self;
}

/// Declares the struct `Arguments` from `name: Type = description` items. A description is a text,
/// or a [`Note`] if it points to another tool.
macro_rules! arguments {
    ($($name:ident: $kind:ty = $description:expr,)*) => {
        pub(in crate::tools) struct Arguments {
            $($name: $kind,)*
        }

        impl $crate::tools::framework::arguments::Arguments for Arguments {
            const PARAMETERS: &[$crate::tools::framework::arguments::Parameter] = &[$(
                $crate::tools::framework::arguments::Parameter {
                    name: stringify!($name),
                    shape: <$kind as $crate::tools::framework::arguments::Argument>::SHAPE,
                    is_required: <$kind as $crate::tools::framework::arguments::Argument>::IS_REQUIRED,
                    description: || $description.into(),
                },
            )*];

            fn take(mut checked: $crate::tools::framework::arguments::Checked) -> Self {
                Self { $($name: checked.take(stringify!($name)),)* }
            }
        }
    };
}
pub(crate) use arguments;

impl Arguments for () {
    const PARAMETERS: &[Parameter] = &[];

    fn take(_: Checked) {}
}

/// A type that an argument can have. One that is not required is its default when left out.
pub(in crate::tools) trait Argument: DeserializeOwned + Default {
    const SHAPE: Shape;
    const IS_REQUIRED: bool = false;
}

/// Unlike other text, it may be as long as SQL may.
#[derive(Deserialize, Default)]
pub(in crate::tools) struct Sql(pub(crate) String);

impl Argument for Sql {
    const SHAPE: Shape = Shape::Sql;
    const IS_REQUIRED: bool = true;
}

/// A tool that can do without its SQL does not offer it to a key that has no raw SQL.
impl Argument for Option<Sql> {
    const SHAPE: Shape = Shape::Sql;
}

impl Argument for String {
    const SHAPE: Shape = Shape::Text;
    const IS_REQUIRED: bool = true;
}

impl Argument for Option<String> {
    const SHAPE: Shape = Shape::Text;
}

impl Argument for bool {
    const SHAPE: Shape = Shape::Flag;
}

impl Argument for Option<usize> {
    const SHAPE: Shape = Shape::Count;
}

impl Argument for Option<f64> {
    const SHAPE: Shape = Shape::Seconds;
}

impl Argument for Vec<String> {
    const SHAPE: Shape = Shape::Texts;
}

impl Argument for JsonObject {
    const SHAPE: Shape = Shape::Object;
}

impl Argument for Vec<Value> {
    const SHAPE: Shape = Shape::Filters;
}

/// An enum that an argument names a variant of. The argument's type is an `Option` of it.
pub(in crate::tools) trait Choice: DeserializeOwned {
    /// What it is deserialised from, in lower case.
    const NAMES: &[&str];
}

impl Choice for ChartKind {
    const NAMES: &[&str] = &["auto", "line", "bar", "stacked", "scatter", "heatmap"];
}

impl<T: Choice> Argument for Option<T> {
    const SHAPE: Shape = Shape::OneOf(T::NAMES);
}

pub(crate) fn schema(tool: &str, parameters: &[Parameter], audience: Audience) -> JsonObject {
    // Every model reads the schema, so the form of a filter is spelt out only once.
    let spells_out_filters = |parameter: &Parameter| {
        parameter.name == "filters" && (tool == "aggregate" || !audience.has_tool("aggregate"))
    };
    let property = |parameter: &Parameter| {
        let mut property = match parameter.shape {
            Shape::Sql | Shape::Text => json!({"type": "string"}),
            Shape::OneOf(names) => json!({"type": "string", "enum": names}),
            Shape::Flag => json!({"type": "boolean"}),
            Shape::Seconds => json!({"type": "number"}),
            Shape::Count => json!({"type": "integer", "minimum": 1}),
            Shape::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Shape::Object => {
                json!({"type": "object", "properties": {}, "additionalProperties": true})
            }
            Shape::Filters if !spells_out_filters(parameter) => {
                json!({"type": "array", "items": {"type": "object", "properties": {}, "additionalProperties": true}})
            }
            Shape::Filters => {
                json!({"type": "array", "items": {"type": "object", "required": ["column", "op"], "properties": {
                    "column": {"type": "string"},
                    "op": {"type": "string", "description": "=, !=, <, <=, >, >=, in, not in, like, not like, ilike, has, is null, is not null"},
                    "value": {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "number"}]}}]},
                }}})
            }
        };
        property["description"] =
            audience.words(&(parameter.description)()).unwrap_or_default().into();
        (parameter.name.to_owned(), property)
    };
    let required: Vec<_> = parameters.iter().filter(|p| p.is_required).map(|p| p.name).collect();
    let is_offered =
        |it: &&Parameter| it.shape != Shape::Sql || it.is_required || audience.has_raw_sql();
    object_schema(parameters.iter().filter(is_offered).map(property).collect(), required)
}

pub(in crate::tools) fn object_schema(properties: JsonObject, required: Vec<&str>) -> JsonObject {
    let mut schema = JsonObject::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    schema
}

/// Arguments that have the shapes their parameters ask for.
pub(in crate::tools) struct Checked(JsonObject);

impl Checked {
    pub(crate) fn take<T: Argument>(&mut self, name: &str) -> T {
        self.0.swap_remove(name).and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
    }
}

pub(in crate::tools) fn check(mut given: JsonObject, parameters: &[Parameter]) -> Result<Checked> {
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name).collect();
    let filters_rows = parameters.iter().any(|parameter| parameter.shape == Shape::Filters);
    given.retain(|name, value| match parameters.iter().find(|parameter| parameter.name == name) {
        // Clients send null, "", 0 or false for an argument that they mean to leave out.
        _ if value.is_null() || value == "" => false,
        Some(Parameter { shape: Shape::Count | Shape::Seconds, .. }) => {
            value.as_f64() != Some(0.0) && value != "0"
        }
        Some(Parameter { shape: Shape::OneOf(_), .. }) => *value != false,
        Some(_) => true,
        None => !can_be_ignored(name, value, &names, filters_rows),
    });
    for (name, value) in &mut given {
        let Some(parameter) = parameters.iter().find(|parameter| parameter.name == name) else {
            return Err(refusal(name, &names));
        };
        *value = coerce(value.take(), parameter.shape).ok_or_else(|| parameter.fault("must be"))?;
    }
    match parameters
        .iter()
        .find(|parameter| parameter.is_required && !given.contains_key(parameter.name))
    {
        Some(missing) => Err(missing.fault("is missing; it must be")),
        None => Ok(Checked(given)),
    }
}

impl Parameter {
    fn fault(&self, verb: &str) -> Error {
        let expected = match self.shape {
            Shape::Sql => "a string".into(),
            Shape::Text => format!("a string of at most {MAX_TEXT_BYTES} bytes"),
            Shape::OneOf(names) => format!("one of {}", names.join(", ")),
            Shape::Flag => "true or false".into(),
            Shape::Seconds => "a number of seconds above 0".into(),
            Shape::Count => "a whole number above 0".into(),
            Shape::Texts => format!("a list of at most {MAX_LIST_ITEMS} strings"),
            Shape::Object => "an object".into(),
            Shape::Filters => format!("a list of at most {MAX_LIST_ITEMS} objects"),
        };
        Kind::InvalidArgument
            .because(format!("`{}` {verb} {expected}.", self.name))
            .hint((self.description)())
    }
}

/// Clients also send "25" for 25, "[\"a\"]" for a list, and one item in place of a list of one.
fn coerce(value: Value, shape: Shape) -> Option<Value> {
    let is_short_text =
        |value: &Value| value.as_str().is_some_and(|text| text.len() <= MAX_TEXT_BYTES);
    let value = match (value, shape) {
        (Value::Number(number), Shape::Text) => number.to_string().into(),
        (Value::String(text), Shape::Flag) => text.trim().to_ascii_lowercase().parse().ok()?,
        (Value::String(text), Shape::Count | Shape::Seconds | Shape::Object | Shape::Filters) => {
            text.parse().ok()?
        }
        (Value::String(text), Shape::Texts) if text.trim_start().starts_with('[') => {
            text.parse().ok()?
        }
        (value, _) => value,
    };
    match (shape, value) {
        (Shape::Sql, value @ Value::String(_))
        | (Shape::Flag, value @ Value::Bool(_))
        | (Shape::Object, value @ Value::Object(_)) => Some(value),
        (Shape::OneOf(names), Value::String(text)) => names
            .iter()
            .find(|name| name.eq_ignore_ascii_case(text.trim()))
            .map(|&name| name.into()),
        (Shape::Text, value) => Some(value).filter(is_short_text),
        (Shape::Seconds, value) => Some(value).filter(|it| it.as_f64().is_some_and(|n| n > 0.0)),
        (Shape::Count, value) => {
            value.as_f64().filter(|n| *n >= 1.0 && n.fract() == 0.0).map(|n| (n as u32).into())
        }
        (Shape::Texts | Shape::Filters, value) => {
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            let fits = |item: &Value| {
                if shape == Shape::Texts { is_short_text(item) } else { item.is_object() }
            };
            (items.len() <= MAX_LIST_ITEMS && items.iter().all(fits)).then(|| items.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Arguments as _, ChartKind, JsonObject, Note, check, schema};
    use crate::{error::Result, output::Audience};

    arguments! {
        table: String = "A table.",
        top: Option<usize> = "How many.",
        timeout: Option<f64> = "Seconds.",
        fresh: bool = "Anew.",
        metrics: Vec<String> = Note::from("Metrics."),
        filters: Vec<Value> = "Conditions.",
        params: JsonObject = "Values.",
        chart: Option<ChartKind> = "A chart.",
    }

    /// The arguments `given`, with a table unless they name one.
    fn read(given: Value) -> Result<Arguments> {
        let mut given = given.as_object().unwrap().clone();
        given.entry("table").or_insert(json!("t"));
        check(given, Arguments::PARAMETERS).map(Arguments::take)
    }

    #[test]
    fn values_that_clients_send_as_text_are_read_as_their_types() {
        let read = read(json!({
        "table": 2026, "top": "25", "timeout": "0.5", "fresh": " True", "metrics": "[\"a\", \"b\"]",
        "filters": "{\"column\": \"a\"}", "params": "{\"id\": 1}", "chart": "Bar",
    }))
    .unwrap();
        assert_eq!(
            (&*read.table, read.top, read.timeout, read.fresh),
            ("2026", Some(25), Some(0.5), true)
        );
        assert_eq!(read.metrics, ["a", "b"]);
        assert_eq!(read.filters, [json!({"column": "a"})]);
        assert_eq!(read.params["id"], 1);
        assert!(matches!(read.chart, Some(ChartKind::Bar)));
    }

    #[test]
    fn blank_values_stand_for_arguments_left_out() {
        let read =
            read(json!({"top": 0, "timeout": "0", "metrics": "", "params": null, "chart": false}))
                .unwrap();
        assert!(read.top.is_none() && read.timeout.is_none() && read.chart.is_none());
        assert!(read.metrics.is_empty() && read.params.is_empty());
    }

    #[test]
    fn a_value_of_the_wrong_shape_is_refused_with_the_arguments_description() {
        for (name, value, hint) in [
            ("table", json!(""), "A table."),
            ("table", json!("x".repeat(2001)), "A table."),
            ("top", json!(1.5), "How many."),
            ("top", json!(-1), "How many."),
            ("timeout", json!("soon"), "Seconds."),
            ("fresh", json!("yes"), "Anew."),
            ("metrics", json!(vec!["a"; 101]), "Metrics."),
            ("filters", json!(["a = 1"]), "Conditions."),
            ("chart", json!("pie"), "A chart."),
        ] {
            let error = read(json!({name: value})).err().unwrap();
            assert!(error.message.starts_with(&format!("`{name}` ")), "{}", error.message);
            assert_eq!(error.whole_hint().unwrap(), hint);
        }
    }

    #[test]
    fn an_unknown_argument_is_ignored_only_if_it_cannot_change_the_answer() {
        for name in ["sessionId", "toolCallId", "_trace"] {
            assert!(read(json!({name: "x"})).is_ok(), "{name}");
        }
        // A slip, a word that asks for other rows, and what may be a column to filter on.
        for name in ["fliters", "where", "_limit", "country"] {
            assert!(read(json!({name: "x"})).is_err(), "{name}");
        }
    }

    #[test]
    fn the_schema_gives_each_argument_one_plain_type() {
        assert_eq!(
            Value::from(schema("tool", &Arguments::PARAMETERS[..2], Audience::default())),
            json!({"type": "object", "required": ["table"], "properties": {
                "table": {"type": "string", "description": "A table."},
                "top": {"type": "integer", "minimum": 1, "description": "How many."},
            }})
        );
    }
}
