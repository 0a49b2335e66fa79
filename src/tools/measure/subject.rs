//! What is measured: a table, or a caller's SELECT.

use super::{
    selection::Selection,
    source::{ALIAS, invalid},
};
use crate::{
    advice::{CurrentRows, Reading, Uses},
    call::Call,
    catalogue::{Column, TTL},
    error::{Error, Kind, Result},
    note::Note,
    policy::{TableSchema, discovery},
    store::Age,
    tools::framework::arguments::Sql,
};

/// Holds what a [`Subject`] refers to.
pub(in crate::tools) enum Origin {
    Table(Box<TableSchema>),
    Select(Selection),
}

impl Origin {
    pub(in crate::tools) async fn find(
        call: &Call,
        table: Option<&str>,
        database: Option<&str>,
        query: Option<&Sql>,
    ) -> Result<Self> {
        match (table, query) {
            (Some(name), None) => {
                let catalogue = call.catalogue();
                let table = catalogue.find(name, database, Age::AtMost(TTL)).await?;
                Ok(Self::Table(
                    discovery::schema(&catalogue, &table, Age::AtMost(TTL)).await?.into(),
                ))
            }
            (None, Some(_)) if database.is_some_and(|it| it != call.default_database()) => {
                Err(invalid(
                    "`database` goes only with `table`.",
                    "Write database.table in the SELECT.",
                ))
            }
            (None, Some(Sql(text))) => Box::pin(Selection::new(call, text)).await.map(Self::Select),
            (Some(_), Some(_)) => {
                Err(invalid("`table` and `query` are both given.", "Give only one of them."))
            }
            (None, None) => Err(invalid(
                "`table` is missing.",
                Note::from("Give a table's name")
                    .then_pointer(&["run_query"], ", or a SELECT as `query`")
                    .then("."),
            )),
        }
    }

    /// Loads a table's columns again if that may mend `error`, as one may have changed a moment ago.
    /// Says whether it did.
    pub(in crate::tools) async fn refresh_after(
        &mut self,
        call: &Call,
        error: &Error,
    ) -> Result<bool> {
        let (Self::Table(schema), Kind::NotFound | Kind::Forbidden) = (self, error.kind) else {
            return Ok(false);
        };
        **schema = discovery::schema(&call.catalogue(), &schema.table, Age::FRESH).await?;
        Ok(true)
    }

    pub(in crate::tools) fn subject(&self) -> Subject<'_> {
        match self {
            Self::Table(schema) => Subject::Table(schema),
            Self::Select(selection) => Subject::Select(selection),
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::tools) enum Subject<'a> {
    Table(&'a TableSchema),
    Select(&'a Selection),
}

impl<'a> From<&'a TableSchema> for Subject<'a> {
    fn from(schema: &'a TableSchema) -> Self {
        Self::Table(schema)
    }
}

impl<'a> Subject<'a> {
    /// `None` for a SELECT, which may cost any amount, and so is not run for a check or a note.
    pub(in crate::tools) fn table(self) -> Option<&'a TableSchema> {
        match self {
            Self::Table(schema) => Some(schema),
            Self::Select(_) => None,
        }
    }

    /// For a chart.
    pub(in crate::tools) fn title(self) -> &'a str {
        self.table().map_or("query", |schema| schema.table.name())
    }

    pub(in crate::tools) fn columns(self) -> &'a [Column] {
        match self {
            Self::Table(schema) => &schema.columns,
            Self::Select(selection) => &selection.columns,
        }
    }

    pub(in crate::tools) fn column(self, name: &str) -> Result<&'a Column> {
        match self {
            Self::Table(schema) => schema.column(name),
            Self::Select(selection) => selection.column(name),
        }
    }

    /// How a query with these parts reads the rows that count.
    pub(in crate::tools) async fn current_rows(
        self,
        call: &Call,
        uses: &Uses<'_>,
    ) -> Result<Reading> {
        Ok(match self {
            Self::Table(schema) => {
                CurrentRows::of(call, schema).await?.reading(schema, ALIAS, uses)
            }
            Self::Select(selection) => selection.reading(),
        })
    }
}
