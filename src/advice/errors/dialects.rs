//! Says in ClickHouse's SQL what a query said in PostgreSQL's, MySQL's, BigQuery's or Snowflake's.

use crate::{
    clickhouse::code,
    error::{Cause, Error, Kind},
    sql::{
        Request, Spelling,
        tree::{Expr, visit::Visit},
        vocabulary,
    },
    text::{NAME_CHARS, clip, find_word},
};

/// On each line, the other dialects' names in lower case, then ClickHouse's way. `s` is a text,
/// `t` and `t2` are an earlier and a later time, `x` and `y` numbers, `xs` an array and `j` JSON.
const TRANSLATIONS: &str = include_str!("translations.txt");
/// So that one more try can mend them all, and the hint stays short.
const MOST_TRANSLATED: usize = 4;
/// A query may call thousands of functions.
const MOST_CALLS: usize = 500;

/// Runs of words and symbols that ClickHouse does not parse, and what to write.
const SYNTAX: [(&[&str], &str); 9] = [
    (&["AT", "TIME", "ZONE"], "For AT TIME ZONE, write `toTimeZone(t, 'Asia/Tokyo')`."),
    (&["SIMILAR", "TO"], "For SIMILAR TO, write `match(s, '^a.b')`."),
    (&["~"], "For a regular expression, write `match(s, '^a.b')`."),
    (&["RLIKE"], "For a regular expression, write `match(s, '^a.b')`."),
    (&["->", ">"], "For ->>, write `JSONExtractString(j, 'a', 'b')`."),
    (
        &["LATERAL"],
        "For LATERAL, join a subquery on its GROUP BY, or unroll an array with `arrayJoin(xs)`.",
    ),
    (&["WITHIN", "GROUP"], "There is no WITHIN GROUP. Sort with `arraySort(groupArray(x))`."),
    (&["PIVOT", "("], "There is no PIVOT. Give each column a condition: `sumIf(x, y = 4)`."),
    (&["ARRAY", "["], "An array needs no keyword: `[x, y]`."),
];

pub(super) fn hint(request: &Request, error: &Error) -> Option<String> {
    let spelling = Spelling::of(&request.sql)?;
    let has_bare_unit = error.code == Some(code::UNKNOWN_IDENTIFIER) && has_bare_unit(request);
    let is_syntax = error.code == Some(code::SYNTAX_ERROR)
        || error.kind == Kind::NotReadOnly && spelling.has(&[",", "LATERAL", "("]);
    let mut sentences = Vec::from_iter(is_syntax.then(|| syntax(&spelling)).flatten());
    let mut seen = Vec::new();
    for name in spelling.called_names().take(MOST_CALLS) {
        let Some((synonyms, translation)) = translation(&name) else { continue };
        if seen.len() < MOST_TRANSLATED
            && !seen.contains(&translation)
            && (is_at_fault(&name, synonyms, error) || has_bare_unit && takes_unit(&name))
        {
            seen.push(translation);
            sentences.push(format!("For {name}(), write `{translation}`."));
        }
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn translation(name: &str) -> Option<(&'static str, &'static str)> {
    let mut lines = TRANSLATIONS.lines().filter_map(|line| line.split_once(" | "));
    lines.find(|(names, _)| names.split(' ').any(|it| it.eq_ignore_ascii_case(name)))
}

/// ClickHouse has some of these names too, on newer versions or with other arguments.
fn is_at_fault(name: &str, synonyms: &str, error: &Error) -> bool {
    let said: &str = match (&error.cause, error.kind) {
        (Cause::RefusedFunction(function), _) => function,
        (_, Kind::QueryFailed | Kind::NotFound) => &error.message,
        _ => return false,
    };
    // After the words "in scope", ClickHouse quotes the whole query.
    let said = said.to_ascii_lowercase().replace('_', "");
    let cause = said.split("in scope").next().unwrap_or_default();
    let is_named = error.code != Some(code::SYNTAX_ERROR)
        && synonyms.split(' ').any(|name| find_word(cause, &name.replace('_', "")).is_some());
    is_named || !vocabulary::is_function(name)
}

fn takes_unit(function: &str) -> bool {
    ["trunc", "diff"].iter().any(|end| function.to_ascii_lowercase().ends_with(end))
}

/// BigQuery writes the unit last and bare, which ClickHouse takes for a column.
fn has_bare_unit(request: &Request) -> bool {
    struct Search(bool);
    impl Visit for Search {
        fn expr(&mut self, expr: &Expr) {
            if let Expr::Call(call) = expr
                && let [first, .., Expr::Name(last)] = call.arguments.as_slice()
                && !matches!(first, Expr::Text(_))
            {
                self.0 |= takes_unit(&call.name) && vocabulary::listed(&UNITS, last.last());
            }
            self.walk_expr(expr);
        }
    }
    let mut search = Search(false);
    search.tree(request.tree());
    search.0
}

const UNITS: [&str; 8] = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];

/// What is wrong with the way that `sql` is written, of the things that printing its tree mends.
pub(super) fn respellings(sql: &str) -> Vec<String> {
    let Some(spelling) = Spelling::of(sql) else {
        return vec!["A name with letters outside ASCII goes in `backticks`.".into()];
    };
    let mended = SYNTAX.iter().filter(|(run, _)| ["AT", "ARRAY"].contains(&run[0]));
    let found = mended.filter(|(run, _)| spelling.has(run)).map(|(_, hint)| (*hint).to_owned());
    alias_after_final(&spelling).into_iter().chain(found).collect()
}

fn alias_after_final(spelling: &Spelling) -> Option<String> {
    let (table, alias) = spelling.alias_after_final()?;
    let [table, alias] = [table, alias].map(|name| clip(name, NAME_CHARS));
    Some(format!("The alias goes before FINAL: `{table} AS {alias} FINAL`."))
}

fn syntax(spelling: &Spelling) -> Option<String> {
    let listed = || SYNTAX.iter().find(|(run, _)| spelling.has(run)).map(|it| it.1.to_owned());
    alias_after_final(spelling).or_else(listed)
}
