//! The only way to make a query that an executor will run.

use std::collections::HashSet;

use super::{
    limit,
    outline::Outline,
    read_only,
    settings::{self, SettingsClause},
    strings,
};
use crate::{
    error::{Error, Kind, Result},
    sql::{
        FunctionCall,
        edits::Edits,
        function_calls,
        params::{self, Params},
        tokens::{Tokens, check_length},
        tree::{Tree, parse_tokens},
    },
};

/// Lossless with no settings, which a `readonly=1` account could not send, and it carries totals.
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

/// The strictest `readonly` level at which ClickHouse accepts a query.
#[derive(Debug)]
pub(crate) enum ReadOnly {
    /// Level 1 accepts a SETTINGS clause only if the request sets these same values.
    One(Vec<(String, String)>),
    Two,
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

/// One statement that has passed the read-only rules.
pub(crate) struct Statement<'a> {
    pub(crate) tokens: Tokens<'a>,
    pub(crate) tree: Tree,
    pub(crate) outline: Outline<'a>,
    pub(crate) calls: Vec<FunctionCall<'a>>,
    /// The token at which the statement proper starts, past any brackets and EXPLAIN.
    pub(crate) start: usize,
    /// The built-in functions that its strings call, as in `arrayReduce('f(g(1))', xs)`.
    pub(crate) calls_in_strings: Vec<String>,
    settings: Vec<SettingsClause>,
}

impl<'a> Statement<'a> {
    /// Checks `sql`. If it has Identifier parameters, `inlined` holds it with those filled in.
    pub(crate) fn read(
        sql: &'a str,
        params: &Params,
        inlined: &'a mut Option<String>,
    ) -> Result<Self> {
        check_length(sql.len())?;
        let tokens = Tokens::new(sql)?;
        *inlined = params::inline_identifiers(&tokens, params)?;
        let statement = Self::new(inlined.as_deref().map_or(Ok(tokens), Tokens::new)?)?;
        let Self { tokens, outline, calls, .. } = &statement;
        Ok(Self { calls_in_strings: strings::check(tokens, outline, calls, params)?, ..statement })
    }

    /// Applies the rules that need no parameters.
    pub(in crate::sql) fn new(tokens: Tokens<'a>) -> Result<Self> {
        if tokens.len() == 0 {
            return Err(Kind::InvalidArgument
                .because("The query is empty.")
                .hint("Send one SELECT statement."));
        }
        let start = read_only::check_statement(&tokens)?;
        let outline = Outline::of(&tokens);
        let calls = function_calls(&tokens);
        super::calls::check_parameter_lists(&tokens, &calls)?;
        read_only::check_functions(&tokens, &outline, &calls)?;
        let settings = settings::checked_clauses(&tokens, &outline)?;
        Ok(Self {
            tree: parse_tokens(&tokens),
            tokens,
            outline,
            calls,
            start,
            calls_in_strings: Vec::new(),
            settings,
        })
    }

    /// Whether it is a SHOW or an EXISTS.
    pub(crate) fn is_about_catalogue(&self) -> bool {
        self.tokens.is_any(self.start, &["SHOW", "EXISTS"])
    }

    pub(crate) fn is_explain(&self) -> bool {
        (0..self.start).any(|at| self.tokens.is(at, "EXPLAIN"))
    }

    /// Whether the statement proper is a SELECT.
    pub(crate) fn is_query(&self) -> bool {
        read_only::is_query_start(&self.tokens, self.start)
    }

    /// The last value that any SETTINGS clause gives to `name`.
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        let mut values = self.settings.iter().flat_map(|clause| &clause.values);
        values.rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn read_only(&self) -> ReadOnly {
        let outermost = |keyword: usize| {
            self.outline.set_operators.is_empty()
                && self.tokens.level(0..self.tokens.len()).any(|at| at == keyword)
        };
        // We cannot tell what a statement that we could not parse would do with the looser level.
        let loosest = if self.tree.is_whole() { ReadOnly::Two } else { ReadOnly::One(Vec::new()) };
        match self.settings.as_slice() {
            _ if read_only::needs_level_two(&self.tokens, &self.outline) => loosest,
            [] => ReadOnly::One(Vec::new()),
            // Sent with the request, an inner clause would change the meaning of the whole query.
            [only] if outermost(only.keyword) && !self.has_pipe() => {
                ReadOnly::One(only.values.clone())
            }
            _ => loosest,
        }
    }

    fn has_pipe(&self) -> bool {
        self.tokens.level(0..self.tokens.len()).any(|at| self.tokens.is(at, "|>"))
    }
}

/// A read-only statement, ready to send. Only [`validate`] makes one.
#[derive(Debug)]
pub(crate) struct ValidatedQuery {
    sql: String,
    params: Vec<(String, String)>,
    caps: Caps,
    read_only: ReadOnly,
    is_parsed: bool,
    functions: Vec<String>,
    timezone: Option<String>,
    limits: Vec<(String, f64)>,
    setting_names: Vec<String>,
    purpose: Purpose,
    selects_from_system: bool,
    bounded: bool,
    has_our_limit: bool,
    may_have_totals: bool,
    reads_hidden_rows: bool,
}

pub(crate) fn validate(sql: &str, params: &Params, caps: Caps) -> Result<ValidatedQuery> {
    validate_cutting(sql, params, caps, false)
}

/// With `cuts_large_limit`, a LIMIT above the cap gives a truncated result rather than a refusal.
pub(crate) fn validate_cutting(
    sql: &str,
    params: &Params,
    caps: Caps,
    cuts_large_limit: bool,
) -> Result<ValidatedQuery> {
    let mut inlined = None;
    let statement = &Statement::read(sql, params, &mut inlined)?;
    let Statement { tokens, outline, calls, .. } = statement;
    let mut edits = Edits::default();
    let bounded = !statement.is_query()
        || statement.is_explain()
        || limit::apply(&statement.tree, caps.rows, cuts_large_limit, &mut edits)?;
    let has_our_limit = !edits.is_empty();
    if let Some(keyword) = outline.format {
        edits.replace(keyword + 1..keyword + 2, FORMAT);
    }
    // After a dot the name is a view's, whatever else it may also be.
    let unqualified = calls.iter().filter(|call| !tokens.follows(call.token, &["."]));
    Ok(ValidatedQuery {
        sql: edits.apply(tokens),
        params: params::bind(tokens, params)?,
        caps,
        read_only: statement.read_only(),
        is_parsed: statement.tree.is_whole(),
        functions: unqualified
            .map(|call| &*call.name)
            .chain(statement.calls_in_strings.iter().map(String::as_str))
            .map(str::to_lowercase)
            .collect(),
        timezone: statement.setting("session_timezone").map(str::to_owned),
        limits: statement.settings.iter().flat_map(|clause| clause.limits.clone()).collect(),
        setting_names: statement
            .settings
            .iter()
            .flat_map(|clause| &clause.values)
            .map(|(name, _)| name.clone())
            .collect(),
        purpose: Purpose::Answer,
        selects_from_system: tokens.is(0, "SELECT")
            && outline
                .tables
                .iter()
                .all(|table| table.parts.len() == 2 && table.parts[0] == "system"),
        bounded,
        has_our_limit,
        reads_hidden_rows: false,
        may_have_totals: (0..tokens.len())
            .any(|at| tokens.is(at, "WITH") && tokens.is(at + 1, "TOTALS")),
    })
}

impl ValidatedQuery {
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
        let purpose =
            if self.selects_from_system { Purpose::Catalogue } else { Purpose::Inspection };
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
    pub(crate) fn limits(&self) -> &[(String, f64)] {
        &self.limits
    }

    /// Each name in its SETTINGS clauses, at any depth.
    pub(crate) fn setting_names(&self) -> &[String] {
        &self.setting_names
    }

    pub(crate) fn sql(&self) -> &str {
        &self.sql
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
        self.is_parsed
    }

    pub(crate) fn read_only(&self) -> &ReadOnly {
        &self.read_only
    }

    /// The time zone that the query sets for itself.
    pub(crate) fn timezone(&self) -> Option<&str> {
        self.timezone.as_deref()
    }

    /// Whether the result ends by itself at about the row cap.
    pub(crate) fn is_bounded(&self) -> bool {
        self.bounded
    }

    pub(crate) fn may_have_totals(&self) -> bool {
        self.may_have_totals
    }

    /// Refuses the query if it calls a function that only the server could tell us about.
    /// Both sets hold lower-case names.
    pub(crate) fn check_against(
        &self,
        table_functions: &HashSet<String>,
        programs: &HashSet<String>,
    ) -> Result<()> {
        for name in &self.functions {
            if table_functions.contains(name) && !read_only::is_allowed_table_function(name) {
                return Err(read_only::closed_table_function(name));
            } else if programs.contains(name) {
                return Err(read_only::closed_function(name));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
