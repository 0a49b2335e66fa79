//! The `filters` argument. Values are bound as parameters, never put into the SQL.

use serde_json::Value;

use super::{
    field::Field,
    operand::{Operand, PlainNumber},
    source::invalid,
    subject::Subject,
};
use crate::{
    call::Call,
    error::Result,
    sql::{params::Params, types::Class},
};

/// One condition for each filter. A time with no offset is in `timezone`, or else its column's zone.
pub(crate) async fn conditions(
    call: &Call,
    subject: Subject<'_>,
    filters: &[Value],
    timezone: Option<&str>,
    params: &mut Params,
) -> Result<Vec<String>> {
    let mut conditions = Vec::new();
    for filter in filters {
        conditions.push(condition(call, subject, filter, timezone, params).await?);
    }
    Ok(conditions)
}

/// The column or expression of each filter.
pub(crate) fn filtered(filters: &[Value]) -> impl Iterator<Item = &str> {
    filters.iter().filter_map(|filter| filter["column"].as_str())
}

async fn condition(
    call: &Call,
    subject: Subject<'_>,
    filter: &Value,
    timezone: Option<&str>,
    params: &mut Params,
) -> Result<String> {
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
    let column = filter["column"].as_str().ok_or_else(|| malformed("has no column"))?;
    let field = Field::single(call, subject, column).await?;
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
    let value = &filter["value"];
    let field = match op {
        _ if value.is_null() => field.where_present(),
        // As text, '1000' is less than '500'.
        "<" | "<=" | ">" | ">=" if is_number(value) => field.as_number(),
        "=" | "!=" if value.is_f64() => field.as_number(),
        _ => field,
    };
    let name = &field.sql;
    let kind = field.class();
    let is_single = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    let condition = match (op, filter.get("value")) {
        ("IS NULL" | "IS NOT NULL", None | Some(Value::Null)) => format!("{name} {op}"),
        ("=", Some(Value::Null)) => format!("{name} IS NULL"),
        ("!=", Some(Value::Null)) => format!("{name} IS NOT NULL"),
        ("IN" | "NOT IN", Some(value)) => {
            let mut values = match value {
                Value::Array(values) => values.clone(),
                Value::String(text) => {
                    serde_json::from_str(text).unwrap_or_else(|_| vec![value.clone()])
                }
                _ => vec![value.clone()],
            };
            if !values.iter().all(is_single) {
                return Err(malformed("lists something other than strings and numbers"));
            }
            values.retain(|it| {
                !PlainNumber::of(it, &field.kind).is_some_and(|it| it.equals_no_row())
            });
            Operand::new(&values, kind, timezone)?.bind_list(name, op, params)
        }
        ("=" | "!=" | "<" | "<=" | ">" | ">=", Some(value)) if is_single(value) => {
            // Beside a finer number, a wide one would be rounded to a float, or overflow.
            let finer =
                PlainNumber::of(value, &field.kind).and_then(|it| Some((it.cut?, it.is_negative)));
            let (op, value) = match (op, &finer) {
                (_, None) => (op, value),
                ("=", _) => return Ok("0".into()),
                ("!=", _) => return Ok("1".into()),
                ("<" | "<=", Some((cut, is_negative))) => {
                    (if *is_negative { "<" } else { "<=" }, cut)
                }
                (_, Some((cut, is_negative))) => (if *is_negative { ">=" } else { ">" }, cut),
            };
            format!("{name} {op} {}", Operand::new([value], kind, timezone)?.bind_one(params))
        }
        ("LIKE" | "NOT LIKE" | "ILIKE" | "NOT ILIKE", Some(value)) if is_single(value) => {
            format!("{name} {op} {}", Operand::new([value], &Class::String, None)?.bind_one(params))
        }
        ("HAS", Some(value)) if is_single(value) => match kind {
            Class::Array(item) => {
                let wanted = Operand::new([value], item.class(), timezone)?.bind_one(params);
                format!("arrayExists(item -> item = {wanted}, {name})")
            }
            _ => return Err(malformed("uses `has` on a column that is not an array")),
        },
        _ => return Err(malformed("has an unknown op, or a value that does not suit it")),
    };
    // A row with no value is not one of those that the caller asked to leave out.
    let excludes = matches!(op, "!=" | "NOT IN" | "NOT LIKE" | "NOT ILIKE") && !value.is_null();
    Ok(match excludes && field.kind.is_nullable() {
        true => format!("({condition} OR {name} IS NULL)"),
        false => condition,
    })
}

fn is_number(value: &Value) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| text.parse().is_ok_and(f64::is_finite))
}
