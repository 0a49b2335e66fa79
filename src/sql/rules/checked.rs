//! A statement that has passed the read-only rules, and what they found out about it.

use std::sync::Arc;

use super::{
    calls::{self, FunctionCall, function_calls},
    outline::Outline,
    read_only,
    settings::{self, SettingsClause},
    strings,
};
use crate::{
    error::{Kind, Result},
    sql::{ParsedStatement, edits::Edits, params::Params, tokens::Tokens, tree::Tree},
    store::HeapBytes,
};

/// The strictest `readonly` level at which ClickHouse accepts a query.
#[derive(Debug, Clone)]
pub(crate) enum ReadOnly {
    /// Level 1 accepts a SETTINGS clause only if the request sets these same values.
    One(Vec<(String, String)>),
    Two,
}

/// What a statement asks for. Of an EXPLAIN, what the statement that it explains asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Verb {
    Select,
    Describe,
    Show,
    Exists,
    CurrentTransaction,
}

pub(crate) struct CheckedStatement {
    parsed: Arc<ParsedStatement>,
    verb: Verb,
    is_explain: bool,
    calls_in_strings: Vec<String>,
    /// The functions that it or its strings call, in lower case.
    pub(super) functions: Vec<String>,
    pub(super) settings: Vec<SettingsClause>,
    /// The `FORMAT` word of a closing FORMAT clause.
    pub(super) format: Option<usize>,
    pub(super) read_only: ReadOnly,
    /// Whether it is a SELECT from nothing but system tables.
    pub(super) selects_from_system: bool,
}

impl CheckedStatement {
    pub(in crate::sql) fn new(parsed: Arc<ParsedStatement>, params: &Params) -> Result<Self> {
        let tokens = parsed.tokens();
        let Findings { start, outline, calls, settings } = check_text(&tokens)?;
        let calls_in_strings = strings::check(&tokens, &outline, &calls, params)?;
        // After a dot the name is a view's, whatever else it may also be.
        let unqualified = calls.iter().filter(|call| !tokens.follows(call.token, &["."]));
        let functions = unqualified
            .map(|call| &*call.name)
            .chain(calls_in_strings.iter().map(String::as_str))
            .map(str::to_lowercase);
        let mut tables = outline.tables.iter();
        Ok(Self {
            verb: verb_at(&tokens, start),
            is_explain: (0..start).any(|at| tokens.is(at, "EXPLAIN")),
            functions: functions.collect(),
            format: outline.format,
            read_only: strictest_level(&parsed, &outline, &settings),
            selects_from_system: tokens.is(0, "SELECT")
                && tables.all(|table| table.parts.len() == 2 && table.parts[0] == "system"),
            calls_in_strings,
            settings,
            parsed: parsed.clone(),
        })
    }

    pub(crate) fn parsed(&self) -> &ParsedStatement {
        &self.parsed
    }

    pub(crate) fn tree(&self) -> &Tree {
        self.parsed.tree()
    }

    pub(crate) fn verb(&self) -> Verb {
        self.verb
    }

    pub(crate) fn is_explain(&self) -> bool {
        self.is_explain
    }

    /// Whether it is a SELECT, and not the EXPLAIN of one.
    pub(crate) fn is_select(&self) -> bool {
        self.verb == Verb::Select && !self.is_explain
    }

    pub(crate) fn is_about_catalogue(&self) -> bool {
        matches!(self.verb, Verb::Show | Verb::Exists)
    }

    /// The built-in functions that its strings call, as in `arrayReduce('f(g(1))', xs)`.
    pub(crate) fn calls_in_strings(&self) -> &[String] {
        &self.calls_in_strings
    }

    /// The last value that any SETTINGS clause gives to `name`.
    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        let mut values = self.settings.iter().flat_map(|clause| &clause.values);
        values.rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Its text without any FORMAT clause, and in brackets.
    pub(crate) fn as_subquery(&self) -> String {
        let mut edits = Edits::default();
        if let Some(keyword) = self.format {
            edits.replace(keyword..keyword + 2, " ");
        }
        format!("({}\n)", edits.apply(&self.parsed.tokens()))
    }
}

impl HeapBytes for CheckedStatement {
    fn heap_bytes(&self) -> usize {
        let values = self.settings.iter().flat_map(|clause| &clause.values);
        let settings: usize =
            values.map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len()).sum();
        // A setting is also among its clause's limits, and the values of the `readonly` level.
        self.parsed.heap_bytes()
            + self.calls_in_strings.heap_bytes()
            + self.functions.heap_bytes()
            + 3 * settings
    }
}

struct Findings<'a> {
    /// The token at which the statement proper starts, past any brackets and EXPLAIN.
    start: usize,
    outline: Outline<'a>,
    calls: Vec<FunctionCall<'a>>,
    settings: Vec<SettingsClause>,
}

/// Applies the rules that need no parameters.
fn check_text<'a>(tokens: &Tokens<'a>) -> Result<Findings<'a>> {
    if tokens.len() == 0 {
        return Err(Kind::InvalidArgument
            .because("The query is empty.")
            .hint("Send one SELECT statement."));
    }
    let start = read_only::check_statement(tokens)?;
    let outline = Outline::of(tokens);
    let calls = function_calls(tokens);
    calls::check_parameter_lists(tokens, &calls)?;
    read_only::check_functions(tokens, &outline, &calls)?;
    let settings = settings::checked_clauses(tokens, &outline)?;
    Ok(Findings { start, outline, calls, settings })
}

/// Whether the statement passes the rules that need no parameters.
pub(in crate::sql) fn is_read(statement: &ParsedStatement) -> bool {
    check_text(&statement.tokens()).is_ok()
}

/// The rules have refused any other word at `start`.
fn verb_at(tokens: &Tokens, start: usize) -> Verb {
    let verbs = [
        ("SHOW", Verb::Show),
        ("EXISTS", Verb::Exists),
        ("DESC", Verb::Describe),
        ("DESCRIBE", Verb::Describe),
        ("CURRENT", Verb::CurrentTransaction),
    ];
    let found = verbs.into_iter().find(|(word, _)| tokens.is(start, word));
    found.map_or(Verb::Select, |(_, verb)| verb)
}

fn strictest_level(
    statement: &ParsedStatement,
    outline: &Outline,
    settings: &[SettingsClause],
) -> ReadOnly {
    let tokens = statement.tokens();
    let top_level = || tokens.level(0..tokens.len());
    let is_of_whole_query = |clause: &SettingsClause| {
        !outline.has_set_operator
            && top_level().any(|at| at == clause.keyword)
            && !top_level().any(|at| tokens.is(at, "|>"))
    };
    // We cannot tell what a statement that we could not parse would do with the looser level.
    let loosest =
        if statement.tree().is_whole() { ReadOnly::Two } else { ReadOnly::One(Vec::new()) };
    match settings {
        _ if read_only::needs_level_two(&tokens, outline) => loosest,
        [] => ReadOnly::One(Vec::new()),
        // Sent with the request, an inner clause would change the meaning of the whole query.
        [only] if is_of_whole_query(only) => ReadOnly::One(only.values.clone()),
        _ => loosest,
    }
}
