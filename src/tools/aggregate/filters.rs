//! The `filters` argument. Values are bound as parameters, never put into the SQL.

use serde_json::Value;

use super::{invalid, kind_of, source};
use crate::{
    error::Result,
    sql::{params::Params, types::Type},
    tools::table_argument::Subject,
};

pub(super) fn condition(filter: &Value, subject: &Subject, params: &mut Params) -> Result<String> {
    let malformed = |fault: &str| {
        invalid(
            format!("A filter {fault}."),
            "Write {\"column\": name, \"op\": op, \"value\": value}, with op one of =, !=, <, <=, >, >=, in, not in, like, not like, ilike, has, is null, is not null.",
        )
    };
    if filter
        .as_object()
        .into_iter()
        .flatten()
        .any(|(field, _)| !["column", "op", "value"].contains(&field.as_str()))
    {
        return Err(malformed("has an unknown field"));
    }
    let column =
        subject.column(filter["column"].as_str().ok_or_else(|| malformed("has no column"))?)?;
    let (name, kind) = (source(column), kind_of(column));
    let op = filter["op"]
        .as_str()
        .ok_or_else(|| malformed("has no op"))?
        .trim()
        .to_ascii_uppercase()
        .replace('_', " ");
    let op = match op.as_str() {
        "==" | "EQ" => "=",
        "<>" | "NE" | "NEQ" => "!=",
        "LT" => "<",
        "LTE" | "LE" => "<=",
        "GT" => ">",
        "GTE" | "GE" => ">=",
        op => op,
    };
    let mut bind = |value: Value, type_name: &str| {
        let parameter = format!("v{}", params.len());
        params.insert(parameter.clone(), value);
        format!("{{{parameter}:{type_name}}}")
    };
    let is_single = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    Ok(match (op, filter.get("value")) {
        ("IS NULL" | "IS NOT NULL", None | Some(Value::Null)) => format!("{name} {op}"),
        ("=", Some(Value::Null)) => format!("{name} IS NULL"),
        ("!=", Some(Value::Null)) => format!("{name} IS NOT NULL"),
        ("IN" | "NOT IN", Some(value)) => {
            let values = match value {
                Value::Array(values) => values.clone(),
                Value::String(text) => {
                    serde_json::from_str(text).unwrap_or_else(|_| vec![value.clone()])
                }
                _ => vec![value.clone()],
            };
            if !values.iter().all(is_single) {
                return Err(malformed("lists something other than strings and numbers"));
            }
            let type_name = format!("Array({})", parameter_type(&kind, &values));
            format!("{name} {op} {}", bind(values.into(), &type_name))
        }
        ("=" | "!=" | "<" | "<=" | ">" | ">=", Some(value)) if is_single(value) => {
            format!(
                "{name} {op} {}",
                bind(value.clone(), parameter_type(&kind, std::slice::from_ref(value)))
            )
        }
        ("LIKE" | "NOT LIKE" | "ILIKE" | "NOT ILIKE", Some(value)) if is_single(value) => {
            format!("{name} {op} {}", bind(value.clone(), "String"))
        }
        ("HAS", Some(value)) if is_single(value) => match &kind {
            Type::Array(item) => format!(
                "arrayExists(item -> item = {}, {name})",
                bind(value.clone(), parameter_type(item, std::slice::from_ref(value)))
            ),
            _ => return Err(malformed("uses `has` on a column that is not an array")),
        },
        _ => return Err(malformed("has an unknown op, or a value that does not suit it")),
    })
}

/// ClickHouse converts a string to the column's own type, which keeps Decimals and Float32 exact.
/// An integer column, though, must be comparable with -1, 300 or 2.5 whatever its width.
fn parameter_type(column: &Type, values: &[Value]) -> &'static str {
    let all = |test: fn(&str) -> bool| {
        values
            .iter()
            .all(|value| test(&value.as_str().map_or_else(|| value.to_string(), Into::into)))
    };
    match column {
        Type::Integer | Type::DateTime { .. } if all(|text| text.parse::<i64>().is_ok()) => "Int64",
        Type::Integer if all(|text| text.parse::<i128>().is_ok()) => "Int128",
        Type::Integer if values.iter().any(Value::is_f64) => "Float64",
        Type::Integer if all(|text| text.parse::<bool>().is_ok()) => "Bool",
        _ => "String",
    }
}
