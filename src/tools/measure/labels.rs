//! The fields whose values are labels, by which rows can be split into segments.

use serde_json::Value;

use super::{field::Field, source::invalid, subject::Subject};
use crate::{
    advice::CurrentRows,
    call::Call,
    catalogue::Column,
    error::Result,
    sql::{params::binding::MAX_SAFE_INTEGER, quote::literal, types::Class},
    text::{QUOTED_CHARS, clip, find_word},
};

/// The caller's `dimensions`, of which there may be `most`, without repeats.
pub(in crate::tools) async fn given(
    call: &Call,
    subject: Subject<'_>,
    texts: &[String],
    most: usize,
) -> Result<Vec<Field>> {
    if texts.len() > most {
        return Err(invalid(
            format!("There are more than {most} dimensions."),
            "Give fewer, or leave `dimensions` out to have them chosen.",
        ));
    }
    let mut fields: Vec<Field> = Vec::new();
    for text in texts {
        let field = Field::new(call, subject, text).await?;
        if field.repeats_rows || !(field.class().is_scalar() || is_map(field.class())) {
            return Err(invalid(
                format!(
                    "`{}` does not have one plain value in each row.",
                    clip(text, QUOTED_CHARS)
                ),
                "Use an expression that does, such as has(tags, 'x') or tags[1].",
            ));
        }
        if !fields.iter().any(|it| it.sql == field.sql) {
            fields.push(field);
        }
    }
    Ok(fields)
}

/// The texts of the metric and the time, as splitting by either explains nothing.
pub(in crate::tools) struct Taken(pub(crate) Vec<String>);

impl Taken {
    /// The other columns that may hold labels, and the Maps that may.
    pub(crate) fn free_columns<'a>(&self, subject: Subject<'a>) -> Vec<&'a Column> {
        let unfit = subject.table().map(CurrentRows::unfit_to_group_by).unwrap_or_default();
        let is_usable = |column: &&Column| {
            let is_free = !self.0.iter().any(|text| find_word(text, &column.name).is_some());
            let is_coded =
                is_label(column.class()) || column.kind().is_enum() || column.kind().is_address();
            !column.is_ephemeral()
                && !column.is_alias()
                && !unfit.contains(&column.name)
                && (is_map(column.class()) || is_free && is_coded)
        };
        subject.columns().iter().filter(is_usable).collect()
    }

    pub(crate) fn has_key(&self, map: &str, key: &str) -> bool {
        self.0.iter().any(|text| find_word(text, map).is_some() && text.contains(&literal(key)))
    }
}

/// Whether it is a Map from names to labels.
pub(in crate::tools) fn is_map(kind: &Class) -> bool {
    matches!(kind, Class::Map(key, value) if *key.class() == Class::String && is_label(value.class()))
}

fn is_label(kind: &Class) -> bool {
    matches!(kind, Class::String | Class::Bool | Class::Integer { .. })
}

/// Whether it is an amount rather than a code, should it prove to have many values.
pub(in crate::tools) fn may_be_quantity(name: &str, kind: &Class) -> bool {
    matches!(kind, Class::Integer { .. }) && !name.to_ascii_lowercase().ends_with("id")
}

/// A label's text in the form that a filter takes.
pub(in crate::tools) fn value(kind: &Class, text: &str) -> Value {
    let exact = text.parse::<i64>().ok().filter(|it| it.unsigned_abs() <= MAX_SAFE_INTEGER);
    match (kind, exact) {
        (Class::Bool, _) => (text == "true").into(),
        (Class::Integer { .. }, Some(number)) => number.into(),
        _ => text.into(),
    }
}
