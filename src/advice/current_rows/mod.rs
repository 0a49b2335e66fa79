//! Which of a table's stored rows count, and the SQL that reads only those.
//!
//! A table may store old versions of a row, rows that cancel others, rows that are marked as
//! deleted, and rows that the team does not count. What cannot be left out within the caller's scope becomes a caveat.

mod condition;
mod declared;
mod edits;
mod shards;
mod summing;
mod views;

use std::sync::Arc;

pub(super) use self::{
    declared::{chooses_rows_by, uncounted_rows_warning},
    edits::KeptRows,
    views::tests_column,
};

use self::{condition::Condition, declared::DeclaredCondition};
use crate::{
    call::{CacheUse, Call, QueryOptions},
    catalogue::{
        Column,
        engines::{DELETE_FLAGS, Merging, UNKNOWN_SHARDS},
    },
    clickhouse::RowSet,
    error::Result,
    policy::TableSchema,
    sql::{Caps, Request, quote},
    text::find_word,
};

/// How many tables beneath a view are looked at.
const MAX_TABLES: usize = 24;
const SMALL_ANSWER: Caps = Caps { rows: 1, bytes: 64 << 10 };

#[derive(Clone)]
pub(crate) struct CurrentRows {
    /// The table's name, as it goes in SQL.
    table: String,
    /// Each column that the caller can read, as it goes in SQL.
    columns: Vec<String>,
    /// The ALIAS and MATERIALIZED columns, which `*` leaves out.
    computed: Vec<String>,
    /// Whether `*` stands for the columns that the caller can read, less the computed ones.
    star_gives_stored_columns: bool,
    /// A SELECT that takes the table's place, where FINAL is not enough.
    subquery: Option<String>,
    is_final: bool,
    conditions: Vec<Condition>,
    /// The column in which change capture marks a row as deleted.
    flag: Option<Column>,
    declared: Option<DeclaredCondition>,
    /// What the team has declared of the tables beneath a view, and `subquery` applies.
    declared_beneath: Vec<String>,
    /// Whether the rows that a merge would add up may be on different shards.
    has_split_totals: bool,
    /// Why rows that do not count may be read all the same.
    caveats: Vec<String>,
}

/// The SQL of the parts of a query, by what each does with the rows.
#[derive(Default)]
pub(crate) struct Uses<'a> {
    /// The groups and the time.
    pub(crate) groups: Vec<&'a str>,
    pub(crate) filters: Vec<&'a str>,
    pub(crate) metrics: Vec<&'a str>,
    /// Whether each metric is a plain sum, which is the same however a key's rows are split.
    pub(crate) only_sums: bool,
}

impl Uses<'_> {
    fn all(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().chain(&self.filters).chain(&self.metrics).copied()
    }
}

/// The parts of a query that reads the current rows.
pub(crate) struct Reading {
    /// What follows FROM.
    pub(crate) from: String,
    pub(crate) conditions: Vec<String>,
    pub(crate) notes: Vec<String>,
}

impl CurrentRows {
    /// This asks ClickHouse nothing, unless the table is a view or may have a key on several shards.
    pub(crate) async fn of(call: &Call, schema: &TableSchema) -> Result<Self> {
        let mut tables_left = MAX_TABLES;
        Self::within(call, schema, &mut tables_left).await
    }

    async fn within(call: &Call, schema: &TableSchema, tables_left: &mut usize) -> Result<Self> {
        let mut rows = Self::of_one_node(schema);
        if schema.table.engine() == "View" {
            Box::pin(rows.look_through_view(call, schema, tables_left)).await?;
        } else if schema.table.may_split_keys() {
            Box::pin(rows.merge_shards(call, schema)).await?;
        }
        Ok(rows)
    }

    /// Going by the table's engine and columns alone.
    fn of_one_node(schema: &TableSchema) -> Self {
        let table = &schema.table;
        let name = table.short_name();
        let readable = schema.columns.iter().filter(|column| !column.is_ephemeral());
        let mut rows = Self {
            table: table.quoted(),
            columns: readable.map(|column| quote::name(&column.name)).collect(),
            computed: schema
                .columns
                .iter()
                .filter(|it| it.is_computed())
                .map(|it| it.name.clone())
                .collect(),
            star_gives_stored_columns: !schema.has_hidden_columns(),
            subquery: None,
            is_final: table.merging().is_some(),
            conditions: Vec::new(),
            flag: delete_flag(schema).cloned(),
            declared: DeclaredCondition::of(schema),
            declared_beneath: Vec::new(),
            has_split_totals: false,
            caveats: hidden_flag_caveat(schema)
                .into_iter()
                .chain(declared::hidden_caveat(schema))
                .collect(),
        };
        match (table.merging(), schema.engine_columns().as_slice()) {
            // Of the Collapsing engines, only the versioned one gives a lone cancel row under FINAL.
            (Some(Merging::Collapsing), [Some(sign), _]) => {
                rows.conditions.push(Condition::IsState(sign.name.clone()));
            }
            (Some(Merging::Collapsing), [None, _]) => rows.caveats.push(format!(
                "`{name}` marks cancelled rows in a column outside your scope, so one that has no matching row is counted. An operator opens that column in allowedColumns."
            )),
            (Some(Merging::Summing), _) => rows.conditions.extend(summing::keep_zeros(schema)),
            (None, _) if table.engine() != "View" => rows.leave_flag_untested(&name),
            _ => {}
        }
        rows.caveats
            .extend(table.has_unknown_shards().then(|| format!("`{name}` {UNKNOWN_SHARDS}")));
        rows
    }

    /// In a table that keeps every version, a deleted row's earlier versions have no flag. Leaving
    /// out only the flagged ones would give neither the stored figure nor the current one.
    fn leave_flag_untested(&mut self, table: &str) {
        self.caveats.extend(self.flag.take().map(|flag| {
            format!(
                "`{table}` marks deleted rows in `{}`, but does not merge a row's versions. So deleted rows and old versions are counted, unless you pick each row's newest version.",
                flag.name
            )
        }));
    }

    /// For a query that calls the table `alias`. One that names the delete flag asks about deleted
    /// rows, and so gets them.
    pub(crate) fn reading(&self, schema: &TableSchema, alias: &str, uses: &Uses) -> Reading {
        let mut rows = self.clone();
        let named = rows.flag.take_if(|flag| uses.all().any(|sql| names(sql, flag)));
        // Rows of zeros add nothing to a total, and keeping them means reading every summed column.
        if uses.only_sums && uses.groups.is_empty() {
            rows.conditions.retain(|condition| !matches!(condition, Condition::Reads(_)));
        }
        let mut notes = [rows.declared_notes(), rows.caveats.clone()].concat();
        notes.extend(named.map(|flag| {
            format!("Deleted rows are not left out, because the call names `{}`.", flag.name)
        }));
        notes.extend(summing::notes(schema, uses));
        if self.has_split_totals && !summing::takes_split_totals(schema, uses) {
            notes.push(summing::SPLIT_TOTALS.into());
        }
        Reading { from: rows.from(Some(alias)), conditions: rows.conditions(Some(alias)), notes }
    }

    /// A SELECT of the current rows, unless those are all the rows of the plain table.
    pub(crate) fn sql(&self, schema: &TableSchema) -> Option<String> {
        let items = if schema.has_hidden_columns() { self.columns.join(", ") } else { "*".into() };
        (self.is_final || self.needs_more_than_final()).then(|| self.select(&items))
    }

    /// Adds the caveats that depend on what is done with the rows, for when that is not known.
    pub(super) fn expect_any_use(&mut self) {
        self.caveats.extend(self.has_split_totals.then(|| summing::SPLIT_TOTALS.into()));
    }

    pub(crate) fn caveats(&self) -> &[String] {
        &self.caveats
    }

    /// A note for each of the team's conditions that it applies.
    pub(super) fn declared_notes(&self) -> Vec<String> {
        let own = self.declared.iter().map(DeclaredCondition::note);
        own.chain(self.declared_beneath.iter().cloned()).collect()
    }

    /// The columns whose values say nothing of a current row, or are not those that it was given.
    pub(crate) fn unfit_to_group_by(schema: &TableSchema) -> Vec<String> {
        let mut unfit = Vec::from_iter(delete_flag(schema));
        unfit.extend(match schema.table.merging() {
            Some(Merging::Summing) => summing::outside_key(schema),
            _ => schema.engine_columns().into_iter().flatten().collect(),
        });
        unfit.into_iter().map(|column| column.name.clone()).collect()
    }

    fn needs_more_than_final(&self) -> bool {
        self.subquery.is_some()
            || self.flag.is_some()
            || self.declared.is_some()
            || !self.conditions.is_empty()
    }

    fn from(&self, alias: Option<&str>) -> String {
        let relation = self.subquery.as_ref().map_or(self.table.clone(), |sql| format!("({sql})"));
        let alias = alias.map(|alias| format!(" AS {alias}")).unwrap_or_default();
        format!("{relation}{alias}{}", if self.is_final { " FINAL" } else { "" })
    }

    fn conditions(&self, alias: Option<&str>) -> Vec<String> {
        let undeleted = self.flag.clone().map(Condition::IsUndeleted);
        let declared = self.declared.clone().map(|it| Condition::Declared(it.sql));
        let has_test = undeleted.is_some()
            || declared.is_some()
            || self.conditions.iter().any(|it| matches!(it, Condition::IsState(_)));
        let marker = (self.is_final && has_test).then_some(Condition::OnlyUnderFinal);
        self.conditions
            .iter()
            .chain(&undeleted)
            .chain(&declared)
            .chain(&marker)
            .map(|it| it.sql(alias))
            .collect()
    }

    fn select(&self, items: &str) -> String {
        let select = format!("SELECT {items} FROM {}", self.from(None));
        match self.conditions(None).as_slice() {
            [] => select,
            conditions => format!("{select} WHERE {}", conditions.join(" AND ")),
        }
    }

    /// Reads `subquery` in the table's place, if the caller's scope and grants let it give every
    /// column. Says whether they do, going by `trial`, which is the same query or a cheaper one like it.
    async fn adopt(&mut self, call: &Call, subquery: String, trial: Option<&str>) -> Result<bool> {
        let trial =
            trial.map(|it| format!("SELECT {} FROM ({it}) LIMIT 0", self.columns.join(", ")));
        let works = match trial {
            Some(trial) => ask(call, trial).await?.is_some(),
            None => true,
        };
        if works {
            self.star_gives_stored_columns &= self.computed.is_empty();
            self.subquery = Some(subquery);
            self.is_final = false;
        }
        Ok(works)
    }
}

/// `None` if the query is refused.
async fn ask(call: &Call, sql: String) -> Result<Option<Arc<RowSet>>> {
    let options = QueryOptions::plain(SMALL_ANSWER).cache(CacheUse::Reuse);
    match async { call.sampling().fetch(Request::plain(sql)?, options).await }.await {
        Ok(answer) => Ok(Some(answer.rows)),
        Err(error) if error.may_pass() => Err(error),
        Err(_) => Ok(None),
    }
}

fn names(sql: &str, column: &Column) -> bool {
    find_word(sql, &column.name).is_some()
}

fn delete_flag(schema: &TableSchema) -> Option<&Column> {
    let is_flag = |column: &&Column| DELETE_FLAGS.contains(&&*column.name);
    schema.columns.iter().filter(|column| !column.is_ephemeral()).find(is_flag)
}

fn hidden_flag_caveat(schema: &TableSchema) -> Option<String> {
    schema.hides_delete_flag().then(|| {
        format!(
            "`{}` marks deleted rows in a column outside your scope, so they are counted too. An operator opens that column in allowedColumns.",
            schema.table.short_name()
        )
    })
}

/// The warning for a read of the table that takes in its deleted rows. `is_tested` says whether the
/// query tests a column.
pub(super) fn deleted_rows_warning(
    schema: &TableSchema,
    is_tested: impl Fn(&str) -> bool,
) -> Option<String> {
    let Some(flag) = delete_flag(schema) else { return hidden_flag_caveat(schema) };
    (!is_tested(&flag.name)).then(|| {
        format!(
            "`{}` keeps deleted rows, even under FINAL, so counts and sums can be too high. Add the condition {}.",
            schema.table.short_name(),
            Condition::IsUndeleted(flag.clone()).sql(None)
        )
    })
}
