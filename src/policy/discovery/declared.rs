//! What the team has declared of a table, as far as its caller may know it.

use std::sync::Arc;

use super::schema::{TableSchema, schema};
use crate::{
    catalogue::{Column, TTL},
    config::TableEntry,
    error::Result,
    policy::{ScopedCatalogue, VisibleTable},
    sql::{
        DeclaredSql,
        tree::{Name, Reference},
    },
    store::Age,
};

pub(crate) struct DeclaredJoin {
    /// The other table, which the caller may not be able to see.
    pub(crate) database: String,
    pub(crate) table: String,
    /// Each own column, with the other table's.
    pub(crate) on: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct DeclaredMetric {
    pub(crate) name: String,
    pub(crate) sql: String,
    pub(crate) description: String,
}

/// Which of a table's rows count, by the team's word.
pub(crate) enum DeclaredRows<'a> {
    All,
    Where(&'a DeclaredSql),
    /// The condition names something that the caller may not know.
    Hidden,
}

impl VisibleTable {
    pub(in crate::policy) fn declared(&self) -> Option<&Arc<TableEntry>> {
        self.catalogue.declared.as_ref()?.table(self.database(), self.name())
    }

    /// Whether the team has said that only some of its rows count.
    pub(crate) fn has_declared_rows(&self) -> bool {
        self.declared().is_some_and(|entry| entry.current_rows.is_some())
    }

    /// The same of any table that it reads, hidden or not.
    pub(crate) fn reads_declared_rows(&self) -> bool {
        let Some(declared) = &self.catalogue.declared else { return false };
        let all = self.catalogue.tables.with_sources(std::slice::from_ref(&self.table));
        let beneath = all.iter().filter(|table| !Arc::ptr_eq(table, &self.table));
        let mut entries = beneath.filter_map(|table| declared.table(&table.database, &table.name));
        entries.any(|entry| entry.current_rows.is_some())
    }

    /// The declared description, or else `comment`. Neither is redacted yet.
    pub(super) fn description_or<'a>(&'a self, comment: &'a str) -> &'a str {
        self.declared().and_then(|entry| entry.description.as_deref()).unwrap_or(comment)
    }

    /// Puts each declared description in the place of its column's comment.
    pub(super) fn describe(&self, columns: &mut [Column]) {
        let Some(entry) = self.declared() else { return };
        for column in columns {
            if let Some(text) =
                entry.columns.get(&column.name).and_then(|it| it.description.as_ref())
            {
                column.comment.clone_from(text);
            }
        }
    }
}

impl TableSchema {
    /// The other names of a column, or of the table. One that holds a hidden name is left out.
    pub(crate) fn synonyms(&self, column: Option<&str>) -> Vec<String> {
        let all = self.table.declared().and_then(|entry| match column {
            None => Some(&entry.synonyms),
            Some(name) => Some(&entry.columns.get(name).filter(|_| self.shows(name))?.synonyms),
        });
        all.into_iter().flatten().filter(|it| self.redact(it) == **it).cloned().collect()
    }

    /// All that a column may hold. A caller who sees only some rows is not told of the others' values.
    pub(crate) fn declared_values(&self, column: &str) -> Option<Vec<String>> {
        let values = self.table.declared()?.columns.get(column)?.values.as_ref()?;
        let has_all_rows =
            !self.table.catalogue.rules.written.is_tenant && !self.table.has_hidden_rows();
        (has_all_rows && self.shows(column)).then(|| values.clone())
    }

    /// Those that start at this table, from columns that the caller can see.
    pub(crate) fn declared_joins(&self) -> Vec<DeclaredJoin> {
        let joins = self.table.declared().into_iter().flat_map(|entry| &entry.joins);
        let shown = joins.filter(|join| join.on.iter().all(|(own, _)| self.shows(own)));
        shown
            .map(|join| DeclaredJoin {
                database: join.other.database.clone(),
                table: join.other.name.clone(),
                on: join.on.clone(),
            })
            .collect()
    }

    /// Those whose SQL names nothing hidden.
    pub(crate) fn metrics(&self) -> Vec<DeclaredMetric> {
        let metrics = self.table.declared().into_iter().flat_map(|entry| &entry.metrics);
        metrics
            .filter(|metric| self.may_know(&metric.sql))
            .map(|metric| DeclaredMetric {
                name: metric.name.clone(),
                sql: metric.sql.text.clone(),
                description: self.redact(&metric.description).into(),
            })
            .collect()
    }

    pub(crate) fn declared_rows(&self) -> DeclaredRows<'_> {
        match self.table.declared().and_then(|entry| entry.current_rows.as_ref()) {
            None => DeclaredRows::All,
            Some((sql, _)) if self.may_know(sql) => DeclaredRows::Where(sql),
            Some(_) => DeclaredRows::Hidden,
        }
    }

    /// The column that the team takes for the table's time, if the caller can see it.
    pub(crate) fn declared_time(&self) -> Option<&Column> {
        let (name, _) = self.table.declared()?.time_column.as_ref()?;
        self.columns.iter().find(|column| column.name == *name)
    }

    fn shows(&self, column: &str) -> bool {
        self.columns.iter().any(|it| it.name == column)
    }

    /// Whether the caller could have written `sql` themselves.
    fn may_know(&self, sql: &DeclaredSql) -> bool {
        if !self.table.catalogue.rules.is_restricted() {
            return true;
        }
        let has_hidden_part = |name: &Name| name.0.iter().any(|it| self.hidden_columns.names(it));
        let is_open = |name: &Name| {
            (1..=name.0.len()).any(|parts| self.shows(&name.0[..parts].join(".")))
                // In a metric, a bare `count` is the number of rows.
                || name.single() == Some("count") && !has_hidden_part(name)
        };
        !sql.is_revealing
            && (!self.has_hidden_columns() || sql.columns.iter().all(is_open))
            && !sql.other_names.iter().any(has_hidden_part)
            && sql.references.iter().all(|reference| self.may_read(reference, sql))
    }

    fn may_read(&self, reference: &Reference, sql: &DeclaredSql) -> bool {
        let name = table_of(reference, &self.table);
        let mut others = self.read_by_declared.iter();
        let Some(other) = others.find(|it| name == Some((it.database(), it.name()))) else {
            return false;
        };
        // Which table a name in a subquery belongs to is not known, so each must allow them all.
        let rule = other.catalogue.rules.columns_of(other.database(), other.name());
        !other.has_hidden_columns()
            || matches!(reference, Reference::Table(_))
                && sql.other_names.iter().all(|name| rule.allows(&name.0.join(".")))
    }

    /// Finds out which of the tables that the declared SQL reads are the caller's. Until then, a
    /// restricted caller is taken to have none of them.
    pub(super) async fn with_declared_reads(mut self, scoped: &ScopedCatalogue) -> Result<Self> {
        let Some(entry) = self.table.declared().filter(|_| scoped.rules.is_restricted()) else {
            return Ok(self);
        };
        let condition = entry.current_rows.iter().map(|(sql, _)| sql);
        let all = condition.chain(entry.metrics.iter().map(|metric| &metric.sql));
        let references = all.flat_map(|sql| &sql.references);
        let names: Vec<_> = references.filter_map(|it| table_of(it, &self.table)).collect();
        if !names.is_empty() {
            self.read_by_declared = Box::pin(scoped.known(&names)).await?;
        }
        Ok(self)
    }
}

/// `None` for a dictionary whose name is computed. `from` is any table of the same connection.
fn table_of<'a>(reference: &'a Reference, from: &'a VisibleTable) -> Option<(&'a str, &'a str)> {
    let name = match reference {
        Reference::Table(name) | Reference::Set(name) | Reference::Function { name, .. } => name,
        Reference::Dictionary(name) => name.as_ref()?,
    };
    name.as_table(&from.catalogue.tables.default_database)
}

/// The table of the metric with this name. One that the caller may not know has none.
pub(crate) async fn table_of_metric(
    scoped: &ScopedCatalogue,
    name: &str,
) -> Result<Option<VisibleTable>> {
    let is_named = |other: &str| other.eq_ignore_ascii_case(name);
    let mut tables = scoped.declared.iter().flat_map(|declared| declared.tables());
    let Some((database, table, _)) =
        tables.find(|(.., entry)| entry.metrics.iter().any(|it| is_named(&it.name)))
    else {
        return Ok(None);
    };
    let Some(table) = scoped.known(&[(database, table)]).await?.pop() else { return Ok(None) };
    let metrics = schema(scoped, &table, Age::AtMost(TTL)).await?.metrics();
    Ok(metrics.iter().any(|it| is_named(&it.name)).then_some(table))
}
