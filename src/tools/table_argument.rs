//! Looks up the `table` and `database` arguments.

use std::time::Duration;

use crate::{
    access::Sight,
    actors::Call,
    db::catalogue::{self, Column, Table, Tables},
    error::{Kind, Result},
    fuzzy,
    text::{clip, list_some},
};

/// A table and those of its columns that the caller sees.
pub(super) struct Subject<'a> {
    pub(super) table: &'a Table,
    pub(super) columns: Vec<Column>,
    /// Names that must be kept out of anything said about it.
    pub(super) hidden: Vec<String>,
    is_narrowed: bool,
}

/// A name with a dot may be the table's own, or `database.name`.
fn split<'a>(
    tables: &Tables,
    name: &'a str,
    database: Option<&'a str>,
    default: &'a str,
) -> (&'a str, &'a str) {
    let whole = (database.unwrap_or(default), name);
    let splits = name.match_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
    let mut readings =
        splits.filter(|(first, _)| database.is_none_or(|database| database == *first));
    let existing = [whole]
        .into_iter()
        .chain(readings.clone())
        .find(|(database, name)| tables.get(database, name).is_some());
    existing.or(readings.next()).unwrap_or(whole)
}

/// A sight that is new enough to know the table, if it exists.
pub(super) async fn sight_for(call: &Call, name: &str, database: Option<&str>) -> Result<Sight> {
    let has_table = |tables: &Tables| {
        let (database, name) = split(tables, name, database, call.default_database());
        tables.get(database, name).is_some()
    };
    Ok(call.sight_of(catalogue::tables_with(call, has_table).await?))
}

impl<'a> Subject<'a> {
    pub(super) async fn named(
        call: &Call,
        sight: &'a Sight,
        name: &str,
        database: Option<&str>,
        max_age: Duration,
    ) -> Result<Self> {
        let (database, name) = split(&sight.tables, name, database, call.default_database());
        Self::of(call, sight, sight.table(database, name)?, max_age).await
    }

    pub(super) async fn of(
        call: &Call,
        sight: &Sight,
        table: &'a Table,
        max_age: Duration,
    ) -> Result<Self> {
        let all = catalogue::columns(call, table, max_age).await?;
        let (columns, hidden) = sight.split_columns(table, &all, &sight.hidden_names());
        Ok(Self { table, columns, hidden, is_narrowed: sight.limits_columns(table) })
    }

    /// Where columns are limited, a hidden one gets the same answer as one that does not exist.
    pub(super) fn column(&self, name: &str) -> Result<&Column> {
        self.columns.iter().find(|column| column.name == name).ok_or_else(|| {
            let error = match self.is_narrowed {
                true => Kind::Forbidden
                    .because("A column that you named is outside your scope, or does not exist."),
                false => Kind::NotFound.because(format!(
                    "`{}` has no column `{}`.",
                    self.table.name,
                    clip(name, 100)
                )),
            };
            error.hint(suggest_columns(name, &self.columns))
        })
    }
}

/// The columns most like `name`, by their own names and by their comments.
pub(super) fn suggest_columns(name: &str, columns: &[Column]) -> String {
    let near = fuzzy::closest(
        name,
        columns.iter().map(|column| (column, column.name.as_str(), column.comment.as_str())),
    );
    let described = near.iter().map(|column| match column.comment.as_str() {
        "" => column.name.clone(),
        comment => format!("{} ({})", column.name, clip(comment, 60)),
    });
    match near.is_empty() {
        true => {
            format!("The columns are: {}.", list_some(columns.iter().map(|column| &column.name)))
        }
        false => format!("Did you mean: {}?", list_some(described)),
    }
}
