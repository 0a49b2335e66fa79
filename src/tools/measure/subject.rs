//! What is measured: a table with any that are joined to it, or a caller's SELECT.

use super::{
    clock::Clock,
    joins::{Joins, foreign_paths, own_names},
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
    sql::types::Class,
    store::Age,
    tools::framework::arguments::Sql,
};

/// Holds what a [`Subject`] refers to.
pub(in crate::tools) enum Origin {
    Table(Box<TableSchema>, Option<Box<Joins>>),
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
                let schema = discovery::schema(&catalogue, &table, Age::AtMost(TTL)).await?;
                Ok(Self::Table(schema.into(), None))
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

    /// Joins the tables whose columns the call's `texts` name. If they name none, this asks nothing.
    pub(in crate::tools) async fn join(&mut self, call: &Call, texts: &[&str]) -> Result<()> {
        match self.join_as_of(call, texts, Age::AtMost(TTL)).await {
            Err(error) if self.refresh_after(call, &error).await? => {
                self.join_as_of(call, texts, Age::FRESH).await
            }
            outcome => outcome,
        }
    }

    async fn join_as_of(&mut self, call: &Call, texts: &[&str], age: Age) -> Result<()> {
        let paths = foreign_paths(self.subject(), texts.iter().copied());
        match (self, paths.first()) {
            (_, None) => {}
            (Self::Table(schema, joins), _) => {
                *joins = Some(Box::pin(Joins::new(call, schema, &paths, age)).await?.into());
            }
            (Self::Select(selection), Some(path)) => return Err(selection.not_joined(path)),
        }
        Ok(())
    }

    /// Loads a table's columns again if that may mend `error`, as one may have changed a moment ago.
    /// Says whether it did.
    pub(in crate::tools) async fn refresh_after(
        &mut self,
        call: &Call,
        error: &Error,
    ) -> Result<bool> {
        let (Self::Table(schema, _), Kind::NotFound | Kind::Forbidden) = (self, error.kind) else {
            return Ok(false);
        };
        **schema = discovery::schema(&call.catalogue(), &schema.table, Age::FRESH).await?;
        Ok(true)
    }

    pub(in crate::tools) fn subject(&self) -> Subject<'_> {
        match self {
            Self::Table(schema, None) => Subject::Table(schema),
            Self::Table(schema, Some(joins)) => Subject::Joined(schema, joins),
            Self::Select(selection) => Subject::Select(selection),
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::tools) enum Subject<'a> {
    Table(&'a TableSchema),
    Joined(&'a TableSchema, &'a Joins),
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
            Self::Table(schema) | Self::Joined(schema, _) => Some(schema),
            Self::Select(_) => None,
        }
    }

    /// As [`Self::table`], for a question about the time. A joined time is not in the table.
    pub(in crate::tools) fn table_of(self, clock: &Clock) -> Option<&'a TableSchema> {
        self.table().filter(|_| !clock.is_joined)
    }

    pub(in crate::tools) fn joins(self) -> Option<&'a Joins> {
        match self {
            Self::Joined(_, joins) => Some(joins),
            Self::Table(_) | Self::Select(_) => None,
        }
    }

    /// What must follow the table in a query that reads joined columns.
    pub(in crate::tools) fn join_clauses(self) -> &'a str {
        self.joins().map_or("", Joins::sql)
    }

    /// For a chart.
    pub(in crate::tools) fn title(self) -> &'a str {
        self.table().map_or("query", |schema| schema.table.name())
    }

    pub(in crate::tools) fn columns(self) -> &'a [Column] {
        match self {
            Self::Table(schema) | Self::Joined(schema, _) => &schema.columns,
            Self::Select(selection) => &selection.columns,
        }
    }

    pub(in crate::tools) fn column(self, name: &str) -> Result<&'a Column> {
        match self {
            Self::Table(schema) | Self::Joined(schema, _) => schema.column(name),
            Self::Select(selection) => selection.column(name),
        }
    }

    /// Whether `name` is a column's name, or the part of one before a dot.
    pub(super) fn has_root(self, name: &str) -> bool {
        let is_root = |rest: &str| rest.is_empty() || rest.starts_with('.');
        self.columns().iter().any(|it| it.name.strip_prefix(name).is_some_and(is_root))
    }

    /// The classes of the columns that a dotted name may stand for, or be a part of.
    pub(super) fn classes(self, names: &[String]) -> Vec<&'a Class> {
        let own = own_names(self, names);
        let is_named = |it: &&Column| it.name == own.join(".") || own.first() == Some(&it.name);
        let joined = self.joins().into_iter().flat_map(|joins| joins.classes(names));
        self.columns().iter().filter(is_named).map(Column::class).chain(joined).collect()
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
            // To read a joined column is to tell the rows apart by the join's key.
            Self::Joined(schema, joins) => {
                let uses = Uses {
                    groups: uses.groups.iter().copied().chain(joins.own_keys()).collect(),
                    filters: uses.filters.clone(),
                    metrics: uses.metrics.clone(),
                    only_sums: uses.only_sums,
                };
                CurrentRows::of(call, schema).await?.reading(schema, ALIAS, &uses)
            }
            Self::Select(selection) => selection.reading(),
        })
    }
}
