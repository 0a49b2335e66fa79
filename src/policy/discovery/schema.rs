//! A table's columns, comments and keys, without the names that its caller may not know.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use crate::{
    auth::rules::ColumnRule,
    catalogue::{Column, Columns, TTL, Table, engines::DELETE_FLAGS, subcolumns},
    error::{Kind, Result},
    fuzzy,
    policy::{
        ScopedCatalogue, VisibleTable,
        names::{NameSet, blank_out},
    },
    sql::{
        definition::{Mention, expression, mentions},
        tree::Expr,
    },
    store::Age,
    text::{NAME_CHARS, QUOTED_CHARS, clip, list_some},
};

pub(crate) struct TableSchema {
    pub(crate) table: VisibleTable,
    pub(crate) columns: Vec<Column>,
    pub(crate) comment: String,
    /// The keys are those of the table that holds the rows, as far as the caller may know it.
    pub(crate) sorting_key: String,
    pub(crate) partition_key: String,
    pub(super) hidden_columns: NameSet,
    /// The other tables that its declared SQL reads, and that a restricted caller can see.
    pub(super) read_by_declared: Vec<VisibleTable>,
    hides_delete_flag: bool,
    hidden_tables: Vec<Arc<NameSet>>,
}

/// The columns that `rule` allows in their order, with allowed parts in place of the hidden whole.
pub(in crate::policy) fn visible_columns(rule: &ColumnRule, all: &[Column]) -> Vec<Column> {
    let mut shown = Vec::new();
    let names = rule.names();
    for column in all {
        if rule.allows(&column.name) {
            shown.push(column.clone());
            continue;
        }
        let is_part = |name: &&&str| {
            name.strip_prefix(&column.name).is_some_and(|rest| rest.starts_with('.'))
        };
        for name in names.iter().filter(is_part) {
            let part = subcolumns::of(column).into_iter().find(|part| part.name == *name);
            shown.extend(part.or_else(|| {
                (column.kind().name() == "JSON").then(|| Column::derived(name, "Dynamic"))
            }));
        }
    }
    shown
}

/// All that the login can read of what `rule` allows.
pub(in crate::policy) fn open_columns(rule: &ColumnRule, all: &Columns) -> Vec<Column> {
    [visible_columns(rule, &all.list), allowed_parts(rule, all)].concat()
}

/// A login that is granted only a field of a column is not shown that column.
fn allowed_parts(rule: &ColumnRule, all: &Columns) -> Vec<Column> {
    let hidden = all.ungranted.iter().filter(|column| !rule.allows(&column.name));
    let mut parts = visible_columns(rule, &hidden.cloned().collect::<Vec<_>>());
    parts.retain(|part| all.list.iter().all(|column| column.name != part.name));
    parts
}

/// The names of the columns that `rule` hides, but for those with a part that it allows.
pub(in crate::policy) fn hidden_names<'a>(
    rule: &ColumnRule,
    all: &'a Columns,
) -> impl Iterator<Item = &'a str> {
    let roots: Vec<_> =
        rule.names().into_iter().filter_map(|name| Some(name.split_once('.')?.0)).collect();
    let names = all.every().map(|column| &*column.name);
    names.filter(move |name| !rule.allows(name) && !roots.contains(name))
}

/// The shard table of a Distributed one, even if hidden, provided that its keys name only `columns`.
fn keys_of_shards(table: &VisibleTable, columns: &[Column]) -> Option<Arc<Table>> {
    let shard = table.catalogue.tables.storage(&table.table);
    let is_column = |name: &String| columns.iter().any(|column| column.name == *name);
    let is_open = |mention: &Mention| match mention {
        Mention::Name(name) => name.0.iter().all(is_column),
        Mention::Call(name) => name.single().is_some(),
        Mention::Literal(_) => true,
    };
    let names_only_columns =
        |key: &String| mentions(key).is_some_and(|all| all.iter().all(is_open));
    let keys = [&shard.sorting_key, &shard.partition_key];
    (table.table.is_distributed() && keys.into_iter().all(names_only_columns))
        .then(|| shard.clone())
}

impl TableSchema {
    pub(in crate::policy) fn new(
        table: VisibleTable,
        all: &Columns,
        hidden_tables: Vec<Arc<NameSet>>,
    ) -> Self {
        let rules = table.catalogue.rules.clone();
        let rule = rules.columns_of(table.database(), table.name());
        let storage = table.storage().table;
        let keys = keys_of_shards(&table, &all.list).unwrap_or(storage);
        let mut schema = Self {
            columns: open_columns(&rule, all),
            hidden_columns: hidden_names(&rule, all).collect(),
            hides_delete_flag: DELETE_FLAGS.iter().any(|flag| {
                all.ungranted.iter().any(|column| column.name == *flag)
                    || hidden_names(&rule, all).any(|name| name == *flag)
            }),
            comment: String::new(),
            sorting_key: String::new(),
            partition_key: String::new(),
            hidden_tables,
            read_by_declared: Vec::new(),
            table,
        };
        schema.table.describe(&mut schema.columns);
        let comment = schema.table.description_or(&schema.table.table.comment);
        let texts = [comment, &keys.sorting_key, &keys.partition_key];
        [schema.comment, schema.sorting_key, schema.partition_key] =
            texts.map(|text| schema.redact(text).into_owned());
        if rules.is_restricted() {
            let redacted = |column: &Column| {
                let mut column = column.clone();
                column.comment = schema.redact(&column.comment).into();
                column.default = schema.redact(&column.default).into();
                column
            };
            schema.columns = schema.columns.iter().map(redacted).collect();
        }
        schema
    }

    /// A text about this table, with each hidden name blanked out.
    pub(in crate::policy) fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let sets: Vec<_> =
            self.hidden_tables.iter().map(|set| &**set).chain([&self.hidden_columns]).collect();
        blank_out(text, &sets, |name| self.columns.iter().any(|column| column.name == name))
    }

    /// The parts of its sorting key, with `None` for each that is not a plain column.
    pub(crate) fn sorted_by(&self) -> Vec<Option<&str>> {
        let key = expression(&format!("tuple({})", self.sorting_key));
        let Some(Expr::Call(key)) = key else { return vec![None] };
        let column = |part: &Expr| match part {
            Expr::Name(name) => self.columns.iter().find(|it| it.name == name.0.join(".")),
            _ => None,
        };
        key.arguments.iter().map(|part| Some(&*column(part)?.name)).collect()
    }

    pub(crate) fn has_hidden_columns(&self) -> bool {
        self.table.has_hidden_columns()
    }

    /// Whether change capture marks deleted rows in a column that the caller cannot read.
    pub(crate) fn hides_delete_flag(&self) -> bool {
        self.hides_delete_flag
    }

    /// The columns that a merging engine names, in its order, with `None` for each hidden one.
    pub(crate) fn engine_columns(&self) -> Vec<Option<&Column>> {
        let storage = self.table.catalogue.tables.storage(&self.table.table);
        let engine = self.table.merging().and_then(|_| storage.parsed()?.engine.as_ref());
        let names = engine.map(|engine| engine.columns()).unwrap_or_default();
        names.iter().map(|name| self.columns.iter().find(|it| it.name == *name)).collect()
    }

    /// Where columns are limited, a hidden one gets the same answer as one that does not exist.
    pub(crate) fn column(&self, name: &str) -> Result<&Column> {
        self.columns.iter().find(|column| column.name == name).ok_or_else(|| {
            let error = match self.table.has_hidden_columns() {
                true => Kind::Forbidden
                    .because("A column that you named is outside your scope, or does not exist."),
                false => Kind::NotFound.because(format!(
                    "`{}` has no column `{}`.",
                    self.table.name(),
                    clip(name, NAME_CHARS)
                )),
            };
            let hint = Self::suggest_columns(name, &self.columns);
            match self.table.has_hidden_columns() {
                true => error.hint(format!("{hint} An operator opens another in allowedColumns.")),
                false => error.hint(hint),
            }
        })
    }

    /// The columns most like `name`, or else all of them.
    pub(crate) fn suggest_columns(name: &str, columns: &[Column]) -> String {
        Self::near_columns(name, columns).unwrap_or_else(|| {
            format!("The columns are: {}.", list_some(columns.iter().map(|column| &column.name)))
        })
    }

    /// A question that names the columns most like `name`, by their own names and by their comments.
    pub(in crate::policy) fn near_columns(name: &str, columns: &[Column]) -> Option<String> {
        let near = fuzzy::closest(
            name,
            columns.iter().map(|column| (column, column.name.as_str(), column.comment.as_str())),
        );
        let described = near.iter().map(|column| match column.comment.as_str() {
            "" => column.name.clone(),
            comment => format!("{} ({})", column.name, clip(comment, QUOTED_CHARS)),
        });
        (!near.is_empty()).then(|| format!("Did you mean: {}?", list_some(described)))
    }
}

/// The partition key and the sorting key, as in the table's schema but usually at no cost.
pub(crate) async fn keys(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
) -> Result<(String, String)> {
    if table.has_hidden_columns() || table.table.is_distributed() && !table.is_transparent() {
        let schema = schema(scoped, table, Age::AtMost(TTL)).await?;
        return Ok((schema.partition_key, schema.sorting_key));
    }
    let storage = table.storage().table;
    Ok((storage.partition_key.clone(), storage.sorting_key.clone()))
}

/// With its columns as they were no more than `age` ago.
pub(crate) async fn schema(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
    age: Age,
) -> Result<TableSchema> {
    let columns = all_columns(scoped, table, age).await?;
    let hidden_tables = vec![scoped.hidden_tables().await?];
    TableSchema::new(table.clone(), &columns, hidden_tables).with_declared_reads(scoped).await
}

/// With the hidden ones.
pub(in crate::policy) async fn all_columns(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
    age: Age,
) -> Result<Arc<Columns>> {
    let own = scoped.catalogue.columns(&table.table, table.has_hidden_columns(), age).await?;
    Ok(with_ungranted(scoped, table, own.value, age).await)
}

/// 26.11 shows no definition to a login that has a grant on only some of the columns, so the
/// connection's login is asked for the rest.
pub(super) async fn with_ungranted(
    scoped: &ScopedCatalogue,
    table: &VisibleTable,
    own: Arc<Columns>,
    age: Age,
) -> Arc<Columns> {
    let may_lack_some = table.has_hidden_columns() && own.ungranted.is_empty();
    let Some(usual) = scoped.logins.usual.as_ref().filter(|_| may_lack_some) else { return own };
    let Ok(all) = usual.columns(&table.table, false, age).await else { return own };
    let granted: HashSet<_> = own.list.iter().map(|column| &column.name).collect();
    let others = all.list.iter().filter(|column| !granted.contains(&column.name));
    let ungranted = others.map(|it| Column::derived(&it.name, &it.type_name)).collect();
    Columns { list: own.list.clone(), ungranted }.into()
}
