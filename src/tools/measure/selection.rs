//! The `query` argument: a caller's SELECT in the place of a table.

use super::source::{ALIAS, invalid};
use crate::{
    advice::{self, Correction, Reading},
    call::{Advice, CacheUse, Call, QueryOptions},
    catalogue::Column,
    error::{Error, Kind, Result},
    note::Note,
    output::chart::reading::Context,
    policy::TableSchema,
    sql::params::Params,
    sql::{
        Caps, Request,
        dotted_paths::DottedPath,
        tree::{Body, Expr, Query, Relation, Select, Tree, parse},
    },
    text::{NAME_CHARS, clip},
    tools::framework::raw_sql,
};

/// Room for the names and types of a very wide result.
const CAPS: Caps = Caps { rows: 1, bytes: 1 << 20 };

pub(in crate::tools) struct Selection {
    /// Printed from a tree, so it can stand in brackets.
    sql: String,
    pub(super) columns: Vec<Column>,
    /// How it was changed to read only current rows, and why it may read others all the same.
    notes: Vec<String>,
}

impl Selection {
    pub(super) fn context(&self) -> Context {
        Context::of(&parse(&self.sql), &Params::new())
    }

    /// This reads no rows, but for those of any subquery that gives one value.
    pub(super) async fn new(call: &Call, text: &str) -> Result<Self> {
        raw_sql::check_query(call)?;
        let request = Request::plain(text.into())?;
        call.set_request(&request);
        let is_select = request.checked()?.is_select();
        let tree = request.tree();
        let Some(written) = subquery(tree, text).filter(|_| is_select) else {
            return Err(match is_select {
                true => invalid(
                    "`query` has a mistake, or syntax that this server does not know.",
                    Note::from("Reword it")
                        .then_pointer(&["run_query"], ", or try it by itself with run_query")
                        .then("."),
                ),
                false => invalid("`query` is not a SELECT.", "Give a SELECT, or use `table`."),
            });
        };
        // A caller who sets `final` has made their own choice of rows.
        let Correction { sql: corrected, declared, caveats } =
            match tree.setting_names().iter().any(|name| name == "final") {
                true => Correction::default(),
                false => Box::pin(advice::on_current_rows(call, &request)).await?,
            };
        // A correction may need more than the caller's scope or grants allow. Notes then say so.
        if let Some(sql) = corrected.and_then(|sql| subquery(&parse(&sql), &sql)) {
            match columns(call, &sql, Advice::None).await {
                Ok(columns) => {
                    let change = match declared.is_empty() {
                        true => "current rows, with FINAL and without deleted ones",
                        false => "the rows that count",
                    };
                    let note = format!(
                        "`query` was changed to read only {change}. To read the rows as stored, end it with SETTINGS final = 0."
                    );
                    return Ok(Self {
                        sql,
                        columns,
                        notes: [vec![note], declared, caveats].concat(),
                    });
                }
                Err(error) if error.may_pass() => return Err(error),
                Err(_) => {}
            }
        }
        let columns = columns(call, &written, Advice::Hints).await?;
        Ok(Self { sql: written, columns, notes: caveats })
    }

    pub(super) fn column(&self, name: &str) -> Result<&Column> {
        self.columns.iter().find(|column| column.name == name).ok_or_else(|| {
            Kind::NotFound
                .because(format!("`query` gives no column `{}`.", clip(name, NAME_CHARS)))
                .hint(TableSchema::suggest_columns(name, &self.columns))
        })
    }

    /// The error for a path that begins with none of its columns.
    pub(super) fn not_joined(&self, path: &DottedPath) -> Error {
        let name = path.names.join(".");
        Kind::NotFound.because(format!("`query` gives no column `{}`.", clip(&name, NAME_CHARS))).hint(format!(
            "For another table's column, join that table in the SELECT and select the column. {}",
            TableSchema::suggest_columns(&name, &self.columns)
        ))
    }

    /// What follows FROM.
    pub(super) fn relation(&self) -> String {
        format!("({}) AS {ALIAS}", self.sql)
    }

    pub(super) fn reading(&self) -> Reading {
        Reading { from: self.relation(), conditions: Vec::new(), notes: self.notes.clone() }
    }
}

async fn columns(call: &Call, sql: &str, advice: Advice) -> Result<Vec<Column>> {
    let request = Request::plain(format!("SELECT * FROM ({sql}) AS {ALIAS} LIMIT 0"))?;
    let options = QueryOptions::plain(CAPS).cache(CacheUse::Reuse).advice(advice);
    let rows = call.fetch(request, options).await?.rows;
    Ok(rows.columns.iter().zip(&rows.types).map(|(name, it)| Column::derived(name, it)).collect())
}

/// The statement as SQL that means the same inside brackets. `None` if it cannot be printed.
fn subquery(tree: &Tree, written: &str) -> Option<String> {
    let mut query = tree.select_query()?.clone();
    // In a subquery, the settings at the end of a UNION would hold only for its last arm.
    let closing = tree.closing_settings();
    if !tree.settings.is_empty() || !closing.is_empty() && !query.rest.is_empty() {
        let all = Select::of(vec![Expr::star(Vec::new())], Relation::Subquery(query.into()).into());
        query = Query::from(Select { settings: closing.to_vec(), ..all });
    }
    Tree { body: Body::Query(query), settings: Vec::new(), unknown: tree.unknown }
        .print_like(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_a_statement_reaches_past_its_brackets() {
        let printed = |sql| subquery(&parse(sql), sql);
        assert_eq!(printed("SELECT a FROM t -- )").unwrap(), "SELECT a FROM t");
        assert_eq!(printed("SELECT a FROM t FORMAT JSON;").unwrap(), "SELECT a FROM t");
        assert_eq!(
            printed("SELECT 1 UNION ALL SELECT 2 SETTINGS x_y = 1").unwrap(),
            "SELECT * FROM (SELECT 1 UNION ALL SELECT 2 SETTINGS x_y = 1) SETTINGS x_y = 1"
        );
        for sql in ["SELECT 1) AS a, (SELECT 2", "SELECT 1; SELECT 2", "EXPLAIN SELECT 1"] {
            assert_eq!(printed(sql), None, "{sql}");
        }
    }
}
