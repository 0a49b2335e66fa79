//! Columns of other tables, which a call names as in `users.country`.
//!
//! Each name has a [`route`] of one or two joins, and each join becomes a [`look_up`], which
//! neither repeats nor drops a row. The [`names`] in the caller's text then give way to ours.

mod look_up;
mod names;
mod notes;
mod route;

pub(in crate::tools) use self::look_up::is_join_alias;
pub(super) use self::names::{Localised, foreign_paths, own_names};

use self::{look_up::LookUp, route::Route};
use super::{field::Field, subject::Subject};
use crate::{
    call::Call,
    error::{Error, Result},
    knowledge::Join,
    policy::{TableSchema, discovery},
    sql::{dotted_paths::DottedPath, types::Class},
    store::Age,
};

#[derive(Default)]
pub(in crate::tools) struct Joins {
    /// Each comes after the one that it starts from.
    look_ups: Vec<LookUp>,
    fields: Vec<(DottedPath, Field)>,
    /// What follows the table in FROM.
    sql: String,
    /// Why a figure may not be the one that was meant.
    caveats: Vec<String>,
}

impl Joins {
    /// Finds the table of each path, and checks that its key leaves no doubt about the values.
    pub(super) async fn new(
        call: &Call,
        base: &TableSchema,
        paths: &[DottedPath],
        age: Age,
    ) -> Result<Self> {
        let mut joins = Self::default();
        // The names that stand for a table, and the place of its look-up.
        let mut tables: Vec<(&[String], usize)> = Vec::new();
        for path in paths {
            let known = tables
                .iter()
                .find(|(table, _)| path.names.starts_with(table) && path.names.len() > table.len());
            let (table, at) = match known {
                Some(known) => *known,
                None => {
                    let route = Route::find(call, base, path).await?;
                    joins.caveats.extend(route.caveat());
                    let mut last = None;
                    for join in &route.joins {
                        last = Some(joins.add(call, base, last, join, age).await?);
                    }
                    let at = last.ok_or_else(Error::internal)?;
                    tables.push((route.table, at));
                    (route.table, at)
                }
            };
            let look_up = &mut joins.look_ups[at];
            let stored = stored_field(call, &look_up.schema, path, table.len()).await?;
            joins.fields.push((path.clone(), look_up.read(stored)));
        }
        for look_up in &joins.look_ups {
            let (sql, notes) = look_up.checked_sql(call, base.table.is_sharded()).await?;
            joins.sql += &sql;
            joins.caveats.extend(notes);
        }
        Ok(joins)
    }

    /// Adds the look-up unless it is there already, and gives its place.
    async fn add(
        &mut self,
        call: &Call,
        base: &TableSchema,
        parent: Option<usize>,
        join: &Join,
        age: Age,
    ) -> Result<usize> {
        let is_same =
            |it: &LookUp| it.parent == parent && it.join.to == join.to && it.join.on == join.on;
        if let Some(at) = self.look_ups.iter().position(is_same) {
            return Ok(at);
        }
        let catalogue = call.catalogue();
        let table = catalogue.table(&join.to.database, &join.to.name, age).await?;
        let schema = discovery::schema(&catalogue, &table, age).await?;
        let mut keys = Vec::new();
        for (own, other) in &join.on {
            let own = match parent.map(|at| &mut self.look_ups[at]) {
                Some(parent) => parent.read(Field::column(parent.schema.column(own)?)),
                None => Field::column(base.column(own)?),
            };
            keys.push([own, Field::column(schema.column(other)?)]);
        }
        let at = self.look_ups.len();
        self.look_ups.push(LookUp::new(at, parent, join.clone(), schema, &keys));
        Ok(at)
    }

    pub(super) fn sql(&self) -> &str {
        &self.sql
    }

    /// As [`Self::sql`], with the same columns but no table to read.
    pub(super) fn outline(&self) -> String {
        self.look_ups.iter().map(LookUp::outline).collect()
    }

    /// The SQL of the measured table's own columns on which the joins depend.
    pub(super) fn own_keys(&self) -> impl Iterator<Item = &str> {
        self.look_ups.iter().filter(|it| it.parent.is_none()).flat_map(LookUp::own_keys)
    }

    /// The class of each value that is read from the column which has these names.
    pub(super) fn classes(&self, names: &[String]) -> impl Iterator<Item = &Class> {
        self.fields.iter().filter(move |(path, _)| path.names == names).map(|(_, it)| it.class())
    }
}

/// What `path` names in its own table. Its first `skipped` names are those of that table.
async fn stored_field(
    call: &Call,
    schema: &TableSchema,
    path: &DottedPath,
    skipped: usize,
) -> Result<Field> {
    let subject = Subject::Table(schema);
    let column = path.names.get(skipped).map_or("", String::as_str);
    if !subject.has_root(column) {
        schema.column(column)?;
    }
    let field = Field::single(call, subject, &path.sql_after(skipped)).await?;
    Ok(field.where_present())
}
