//! ClickHouse judges the SQL that we print: it must give the tree, names and rows of the original.

use clickhouse_mcp_server::internals::print;
use regex_lite::Regex;

use crate::{corpora::examples::examples, support::*};

fn own_statements() -> impl Iterator<Item = String> {
    let files = [
        include_str!("../../data/valid.sql"),
        include_str!("../../data/in_scope.sql"),
        include_str!("../../data/grammar.sql"),
    ];
    files.into_iter().flat_map(str::lines).map(|line| line.replace('⏎', "\n"))
}

#[test]
fn printed_sql_has_the_tree_of_the_original() {
    let is_query = Regex::new(r"(?i)^[(\s]*(SELECT|WITH|FROM)\b").unwrap();
    // The printer leaves these out on purpose.
    let is_changed = Regex::new(r"(?i)\bFORMAT \w|count\w*\(\s*\*\s*\)").unwrap();
    let tree = |sql: &str| CLICKHOUSE.try_as("default", "shop", &format!("EXPLAIN AST {sql}"));
    let theirs = examples(&CLICKHOUSE).into_iter().flat_map(|example| example.queries);
    let mut same = 0;
    let mut wrong = String::new();
    for sql in own_statements().chain(theirs) {
        let is_judged = is_query.is_match(&sql) && !is_changed.is_match(&sql);
        let Some(Ok(expected)) = is_judged.then(|| tree(&sql)) else { continue };
        match print(&sql) {
            Some(printed) if tree(&printed).as_ref() == Ok(&expected) => same += 1,
            printed => wrong += &format!("{sql}\n  {printed:?}\n"),
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    assert!(same > 300, "{same}");
}

#[test]
fn each_form_of_the_grammar_gives_a_restricted_caller_the_same_answer() {
    let columns = json!({"users": ["id", "name"], "events": ["id", "kind", "amount"]});
    let scopes = json!({"narrow": {"allowedColumns": columns}, "open": {}});
    let server = Setup::new().scopes(scopes).http();
    let forms = include_str!("../../data/grammar.sql").lines();
    let valid: Vec<_> = forms.filter(|sql| !ENGINE.is_too_old_for(sql)).collect();
    let [open, narrow] = ["open", "narrow"].map(|key| server.client_with(key));
    crate::scopes::vault::assert_same_answers(&open, &narrow, &valid.join("\n"));
}

#[test]
fn any_keyword_that_clickhouse_takes_as_an_alias_is_one() {
    let keywords =
        CLICKHOUSE.run("SELECT DISTINCT arrayJoin(splitByChar(' ', keyword)) FROM system.keywords");
    let mut checked = 0;
    for template in [
        "SELECT x # FROM a",
        "SELECT abs(x) #, 1 # FROM a, b",
        "SELECT 1 FROM a # JOIN b ON 1, c",
        "SELECT 1 FROM (SELECT 1 # FROM a) #, b",
        "WITH 1 AS # SELECT (WITH 2 AS # SELECT 3 AS # FROM a AS #) FROM b",
    ] {
        // ClickHouse's formatter writes each alias with AS.
        let aliases = CLICKHOUSE.run(&format!(
            "SELECT word FROM (SELECT arrayJoin(splitByChar(' ', '{}')) AS word) \
             WHERE countSubstrings(replaceAll(formatQuerySingleLineOrNull(replaceAll('{template}', '#', word)), '`', ''), ' AS ' || word) = {}",
            keywords.replace('\n', " "),
            template.matches('#').count(),
        ));
        // Before JOIN, these words are aliases or keywords according to the version.
        for word in aliases.lines().filter(|word| !["NATURAL", "LOCAL"].contains(word)) {
            let printed = print(&template.replace('#', word)).unwrap_or_default();
            let found = printed.matches(&format!(" AS `{word}`")).count();
            assert_eq!(found, template.matches('#').count(), "{word} in {template}: {printed}");
            checked += 1;
        }
    }
    assert!(checked > 1800, "{checked}");
}
