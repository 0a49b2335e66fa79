//! The text that is grouped: the `column` argument, or a choice in its place.

use super::shape::ShapeSql;
use crate::{
    call::Call,
    catalogue::Column,
    error::Result,
    sql::{quote, types::Class},
    text::{list_some, words},
    tools::measure::{ALIAS, Field, Reads, Subject, invalid},
};

/// The likeliest first.
const USUAL_NAMES: [&str; 10] =
    ["body", "message", "msg", "line", "log", "content", "text", "exception", "error", "raw"];

pub(super) struct TextColumn {
    pub(super) name: String,
    /// A String that is never NULL.
    pub(super) sql: String,
    pub(super) in_scan: ShapeSql,
    /// Without our alias of the table, which a caller's query lacks.
    pub(super) in_filter: ShapeSql,
}

impl TextColumn {
    pub(super) async fn choose(
        call: &Call,
        subject: Subject<'_>,
        name: Option<&str>,
    ) -> Result<Self> {
        let field = match name {
            Some(name) => Field::new(call, subject, name).await?,
            None => Field::column(likeliest(subject.columns())?),
        };
        if field.repeats_rows || field.reads != Reads::Own {
            return Err(invalid(
                "`column` must give one text for each row, from the table's own columns.",
                "Leave out arrayJoin and joined columns. For an array, use arrayStringConcat.",
            ));
        }
        let is_string = !field.kind.is_nullable() && field.kind.unwrapped().to_string() == "String";
        let as_text = |sql: &str| match is_string {
            true => sql.to_owned(),
            false => format!("ifNull(toString({sql}), '')"),
        };
        let unqualified = match subject.column(&field.name) {
            Ok(column) => quote::name(&column.name),
            // The alias cannot be told from the caller's own text, which may be in a string.
            Err(_) if field.name.contains(ALIAS) => format!("({})", field.name),
            Err(_) => field.sql.replace(&format!("{ALIAS}."), ""),
        };
        let can_delete = call.account().is_some_and(|account| account.can_translate_to_nothing());
        let sql = as_text(&field.sql);
        Ok(Self {
            in_scan: ShapeSql::new(&sql, can_delete),
            in_filter: ShapeSql::new(&as_text(&unqualified), can_delete),
            name: field.name,
            sql,
        })
    }
}

/// The text column with a usual name, or else with a name that ends in one, or else the only one.
fn likeliest(columns: &[Column]) -> Result<&Column> {
    let is_text = |it: &&Column| *it.class() == Class::String && !it.is_ephemeral();
    let texts: Vec<_> = columns.iter().filter(is_text).collect();
    let rank = |column: &Column| {
        let words = words(&column.name);
        let last = words.last()?;
        // A LowCardinality column such as `SeverityText` holds labels.
        let is_label = words.len() > 1 && column.type_name.starts_with("LowCardinality");
        let place = USUAL_NAMES.iter().position(|name| last.eq_ignore_ascii_case(name));
        place.filter(|_| !is_label).map(|place| (words.len() > 1, place))
    };
    let named = texts.iter().filter_map(|it| Some((rank(it)?, *it))).min_by_key(|it| it.0);
    match (named, &texts[..]) {
        (Some((_, column)), _) | (None, &[column]) => Ok(column),
        (None, []) => Err(invalid(
            "The table has no text column.",
            "Set `column` to an expression that gives text, such as attrs['message'].",
        )),
        (None, _) => Err(invalid(
            "It is not plain which column holds the text.",
            format!("Set `column` to one of: {}.", list_some(texts.iter().map(|it| &it.name))),
        )),
    }
}
