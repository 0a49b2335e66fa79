//! A JSON Schema from placeholders' types, with no type lists or `$ref`, which clients reject.

use rmcp::model::JsonObject;
use serde_json::{Value, json};

use crate::{
    sql::params::{
        parameter_type::{ParameterType, integer_range},
        template::Parameter,
    },
    tools::framework::arguments::object_schema,
};

pub(super) fn of(parameters: &[Parameter]) -> JsonObject {
    let properties = parameters.iter().map(|it| (it.notes.name.clone(), property(it)));
    let required = parameters.iter().filter(|it| it.is_required());
    object_schema(properties.collect(), required.map(|it| it.notes.name.as_str()).collect())
}

fn property(Parameter { kind, notes }: &Parameter) -> Value {
    let mut property = of_type(kind);
    if let Some(values) = &notes.values {
        property["enum"] = values.clone().into();
    }
    if let Some(default) = &notes.default {
        property["default"] = default.clone();
    }
    let form = property["description"].as_str().filter(|_| notes.values.is_none());
    let null = (kind.is_nullable() && notes.default.is_none()).then_some("Left out, it is NULL.");
    let ours = form.into_iter().chain(null).collect::<Vec<_>>().join(" ");
    let description = match (&notes.description, ours.as_str()) {
        (None, ours) => ours.to_owned(),
        (Some(theirs), "") => theirs.clone(),
        (Some(theirs), ours) => format!("{}. {ours}", theirs.trim_end_matches('.')),
    };
    if let Some(property) = property.as_object_mut() {
        property.shift_remove("description");
        property
            .extend((!description.is_empty()).then(|| ("description".into(), description.into())));
    }
    property
}

fn of_type(kind: &ParameterType) -> Value {
    use ParameterType::*;
    let formatted = |format: &str| json!({"type": "string", "format": format});
    match kind {
        Integer { bits, is_signed } => match integer_range(*bits, *is_signed) {
            Some(range) if *bits < 64 => {
                json!({"type": "integer", "minimum": *range.start() as i64, "maximum": *range.end() as i64})
            }
            _ => {
                let mut number = json!({"type": "integer"});
                if !is_signed {
                    number["minimum"] = 0.into();
                }
                json!({"anyOf": [number, {"type": "string"}], "description": "Past 2^53, write it as a string."})
            }
        },
        Decimal { scale, .. } => json!({
            "anyOf": [{"type": "number"}, {"type": "string"}],
            "description": format!("At most {scale} decimals."),
        }),
        Float => json!({"type": "number"}),
        Bool => json!({"type": "boolean"}),
        Text { max_bytes: Some(bytes) } => json!({"type": "string", "maxLength": bytes}),
        Text { .. } | Identifier | Ipv6 | Other => json!({"type": "string"}),
        Date { .. } => formatted("date"),
        // The format `date-time` would demand an offset.
        DateTime { .. } => json!({
            "type": "string",
            "description": "Such as 2026-03-01 09:30:00, or 2026-03-01T09:30:00Z.",
        }),
        Uuid => formatted("uuid"),
        Ipv4 => formatted("ipv4"),
        Enum(labels) => json!({"type": "string", "enum": labels}),
        Nullable(inner) => of_type(inner),
        Array(item) => json!({"type": "array", "items": of_type(item)}),
        Map(_, value) => {
            json!({"type": "object", "properties": {}, "additionalProperties": of_type(value)})
        }
        Json => json!({"type": "object", "properties": {}, "additionalProperties": true}),
        Tuple(fields) => of_tuple(kind, fields),
    }
}

fn of_tuple(kind: &ParameterType, fields: &[(Option<String>, ParameterType)]) -> Value {
    let named = fields.iter().map(|(name, kind)| Some((name.clone()?, of_type(kind))));
    if let Some(properties) = named.collect::<Option<JsonObject>>() {
        let required: Vec<_> = properties.keys().collect();
        return json!({"type": "object", "properties": properties, "required": required});
    }
    // Few clients take `prefixItems`, so the order is given in words.
    let items: Vec<_> = fields.iter().map(|(_, kind)| of_type(kind)).collect();
    json!({
        "type": "array", "items": {"anyOf": items}, "minItems": fields.len(), "maxItems": fields.len(),
        "description": format!("It is {}.", kind.expected()),
    })
}
