//! The only way to make a query that an executor will run.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use super::{
    checked::{CheckedStatement, ReadOnly},
    limit, read_only,
};
use crate::{
    error::{Error, Result},
    sql::{
        ParsedStatement,
        edits::Edits,
        params::{self, Params},
    },
    store::HeapBytes,
};

/// It loses least with no settings, which a `readonly=1` account could not send, and it has totals.
const FORMAT: &str = "TabSeparatedWithNamesAndTypes";

/// The most that is read of one result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Caps {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl Caps {
    /// For results that the server reads itself and no model sees.
    pub(crate) const INTERNAL: Self = Self { rows: 5_000_000, bytes: 256 << 20 };
}

/// Whom a query is for, which decides how much of the account's profile applies to it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A caller gets its rows.
    Answer,
    /// The server reads the result, but the query may hold a caller's SQL or read their tables.
    Inspection,
    /// The server's own SELECT from system tables.
    Catalogue,
}

/// A read-only statement, ready to send.
pub(crate) struct ValidatedQuery {
    statement: Arc<CheckedStatement>,
    /// The statement, with our own LIMIT and format.
    sql: String,
    params: Vec<(String, String)>,
    caps: Caps,
    read_only: ReadOnly,
    purpose: Purpose,
    is_bounded: bool,
    has_our_limit: bool,
    reads_hidden_rows: bool,
}

/// What becomes of a query whose own LIMIT is above the row cap.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LargeLimit {
    Refuse,
    /// It runs, and its result is truncated.
    Cut,
}

/// For SQL that the server wrote. A caller's goes through [`crate::sql::Request::validate`].
pub(crate) fn validate(sql: &str, params: &Params, caps: Caps) -> Result<ValidatedQuery> {
    ValidatedQuery::of_text(sql, params, caps, LargeLimit::Refuse)
}

impl ValidatedQuery {
    pub(crate) fn of_text(
        sql: &str,
        params: &Params,
        caps: Caps,
        large_limit: LargeLimit,
    ) -> Result<Self> {
        let statement = CheckedStatement::new(ParsedStatement::new(sql, params)?.into(), params)?;
        Self::new(statement.into(), params, caps, large_limit)
    }

    /// `params` are those that `statement` was checked with.
    pub(in crate::sql) fn new(
        statement: Arc<CheckedStatement>,
        params: &Params,
        caps: Caps,
        large_limit: LargeLimit,
    ) -> Result<Self> {
        let mut edits = Edits::default();
        let is_bounded = !statement.is_select()
            || limit::apply(statement.tree(), caps.rows, large_limit, &mut edits)?;
        let has_our_limit = !edits.is_empty();
        if let Some(keyword) = statement.format {
            edits.replace(keyword + 1..keyword + 2, FORMAT);
        }
        let tokens = statement.parsed().tokens();
        Ok(Self {
            sql: edits.apply(&tokens),
            params: params::bind(&tokens, params)?,
            caps,
            read_only: statement.read_only.clone(),
            purpose: Purpose::Answer,
            is_bounded,
            has_our_limit,
            reads_hidden_rows: false,
            statement: statement.clone(),
        })
    }

    /// What [`Self::sql`] holds, without the LIMIT, format and switch that we add.
    pub(crate) fn statement(&self) -> &CheckedStatement {
        &self.statement
    }

    /// Turns a setting on for a SELECT of the server's own that has no SETTINGS clause.
    pub(crate) fn with_switch(mut self, switch: Option<&'static str>) -> Self {
        if let (Some(name), ReadOnly::One(values)) = (switch, &mut self.read_only) {
            self.sql += &format!(" SETTINGS {name} = 1");
            values.push((name.into(), "1".into()));
        }
        self
    }

    pub(crate) fn with_hidden_rows(self, reads_hidden_rows: bool) -> Self {
        Self { reads_hidden_rows, ..self }
    }

    /// Whether some of the rows that ClickHouse reads for it are not the caller's to see.
    pub(crate) fn reads_hidden_rows(&self) -> bool {
        self.reads_hidden_rows
    }

    /// Marks the query as the server's own.
    pub(crate) fn into_lookup(self) -> Self {
        let purpose = if self.statement.selects_from_system {
            Purpose::Catalogue
        } else {
            Purpose::Inspection
        };
        Self { purpose, ..self }
    }

    /// ClickHouse's error, as it would be for the query without the LIMIT that we added.
    pub(crate) fn as_written(&self, error: Error) -> Error {
        match self.has_our_limit {
            true => Error { message: limit::remove_from(&error.message, self.caps.rows), ..error },
            false => error,
        }
    }

    pub(crate) fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// The limits that the query sets for itself, which must not be above those in force.
    pub(crate) fn limits(&self) -> impl Iterator<Item = &(String, f64)> {
        self.statement.settings.iter().flat_map(|clause| &clause.limits)
    }

    /// Each name in its SETTINGS clauses, at any depth.
    pub(crate) fn setting_names(&self) -> impl Iterator<Item = &String> {
        self.statement.settings.iter().flat_map(|clause| &clause.values).map(|(name, _)| name)
    }

    pub(crate) fn sql(&self) -> &str {
        &self.sql
    }

    /// The same SQL, with `format` in its FORMAT clause if it has one.
    pub(crate) fn sql_for(&self, format: &str) -> Result<Cow<'_, str>> {
        let Some(keyword) = self.statement.format.filter(|_| format != FORMAT) else {
            return Ok(self.sql().into());
        };
        let mut edits = Edits::default();
        if self.has_our_limit {
            limit::apply(self.statement.tree(), self.caps.rows, LargeLimit::Cut, &mut edits)?;
        }
        edits.replace(keyword + 1..keyword + 2, format);
        Ok(edits.apply(&self.statement.parsed().tokens()).into())
    }

    pub(crate) fn format(&self) -> &'static str {
        FORMAT
    }

    pub(crate) fn params(&self) -> &[(String, String)] {
        &self.params
    }

    pub(crate) fn caps(&self) -> Caps {
        self.caps
    }

    /// Whether our grammar has all of it.
    pub(crate) fn is_parsed(&self) -> bool {
        self.statement.tree().is_whole()
    }

    pub(crate) fn read_only(&self) -> &ReadOnly {
        &self.read_only
    }

    /// The time zone that the query sets for itself.
    pub(crate) fn timezone(&self) -> Option<&str> {
        self.statement.setting("session_timezone")
    }

    /// Whether the result ends by itself at about the row cap.
    pub(crate) fn is_bounded(&self) -> bool {
        self.is_bounded
    }

    pub(crate) fn may_have_totals(&self) -> bool {
        let tokens = self.statement.parsed().tokens();
        (0..tokens.len()).any(|at| tokens.is(at, "WITH") && tokens.is(at + 1, "TOTALS"))
    }

    /// Refuses the query if it calls a function that only the server could tell us about.
    /// Both sets hold lower-case names.
    pub(crate) fn check_against(
        &self,
        table_functions: &HashSet<String>,
        programs: &HashSet<String>,
    ) -> Result<()> {
        for name in &self.statement.functions {
            if table_functions.contains(name) && !read_only::is_allowed_table_function(name) {
                return Err(read_only::closed_table_function(name));
            } else if programs.contains(name) {
                return Err(read_only::closed_function(name));
            }
        }
        Ok(())
    }
}

impl HeapBytes for ValidatedQuery {
    fn heap_bytes(&self) -> usize {
        let params = self.params.iter().map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len());
        self.statement.heap_bytes() + self.sql.len() + params.sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Kind;

    fn sent(sql: &str) -> Result<String> {
        let caps = Caps { rows: 10, bytes: 1000 };
        let query = validate(sql, &Params::new(), caps)?;
        Ok(query.sql.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn adds_a_limit_only_where_it_is_safe() {
        for (sql, expected) in [
            ("SELECT a FROM t; -- end", "SELECT a FROM t LIMIT 11"),
            ("(SELECT a FROM t)", "(SELECT a FROM t LIMIT 11 )"),
            ("SELECT a FROM t SETTINGS final = 1", "SELECT a FROM t LIMIT 11 SETTINGS final = 1"),
            ("SELECT a FROM t LIMIT 50 BY a", "SELECT a FROM t LIMIT 50 BY a LIMIT 11"),
            ("SELECT limit FROM t ORDER BY offset", "SELECT limit FROM t ORDER BY offset LIMIT 11"),
        ] {
            assert_eq!(sent(sql).unwrap(), expected);
        }
        for sql in [
            "SELECT 1 UNION ALL SELECT 2",
            "SELECT a FROM t OFFSET 5",
            "SELECT a FROM t LIMIT 500, 3",
            "SELECT a FROM t LIMIT 500 - 499",
            "SELECT a FROM t EXCEPT SELECT a FROM u LIMIT 500",
            "EXPLAIN SELECT a FROM t LIMIT 500",
            "SELECT a FROM t WHERE",
            "SELECT a FROM t PIVOT (b FOR c)",
            "SELECT a FROM t SETTINGS final = 1 |> AGGREGATE count()",
            "FROM t |> SELECT a |> LIMIT 2",
            "DESCRIBE t",
        ] {
            assert_eq!(sent(sql).unwrap(), sql);
        }
    }

    #[test]
    fn only_a_statement_that_is_wholly_parsed_gets_the_looser_level() {
        let level = |sql| validate(sql, &Params::new(), Caps::INTERNAL).unwrap().read_only;
        assert!(matches!(level("SELECT * FROM (SELECT 1 SETTINGS final = 1)"), ReadOnly::Two));
        assert!(matches!(
            level("SELECT * FROM (SELECT 1 SETTINGS final = 1) |> NEW"),
            ReadOnly::One(_)
        ));
    }

    #[test]
    fn an_error_loses_only_the_limit_that_we_added() {
        let quoted = "in scope SELECT nope FROM (SELECT 1 LIMIT 10010), (SELECT 2 LIMIT 1001)";
        assert_eq!(
            limit::remove_from(&format!("{quoted} LIMIT 1001. (NAME)"), 1000),
            format!("{quoted}. (NAME)")
        );
    }

    #[test]
    fn refuses_a_large_limit_in_any_spelling() {
        for clause in [
            "LIMIT 11",
            "LIMIT 1e3",
            "LIMIT 0xFF",
            "LIMIT 1_000",
            "LIMIT 1, 11",
            "LIMIT (11) OFFSET 1",
            "LIMIT 1 BY a LIMIT 11",
            "ORDER BY a FETCH FIRST 11 ROWS ONLY",
        ] {
            let error = sent(&format!("SELECT a FROM t {clause}")).unwrap_err();
            assert_eq!(error.kind, Kind::LimitTooLarge, "{clause}");
        }
        assert_eq!(sent("SELECT TOP 11 * FROM t").unwrap_err().kind, Kind::LimitTooLarge);
    }
}
