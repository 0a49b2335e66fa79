//! That each error's hint is a next step that works.

use super::{QUIET, setup};
use crate::support::*;

const ROW: &str = "(SELECT 'a,b,c' AS s, toDateTime('2026-03-04 05:06:07') AS t, t + INTERVAL 2 MONTH AS t2, \
     6 AS x, 4 AS y, [1, 2, 3] AS xs, '{\"a\": {\"b\": \"deep\"}}' AS j) SETTINGS session_timezone = 'UTC'";

#[test]
fn each_translation_runs_and_gives_what_the_other_dialect_would() {
    let client = setup().stdio();
    let select = |expression: &str| client.query(&format!("SELECT {expression} FROM {ROW}"));
    let lines = include_str!("../../../src/advice/errors/translations.txt").lines();
    let mut untried: Vec<_> = lines.map(|line| line.split_once(" | ").unwrap()).collect();
    let mut faults = Vec::new();
    for line in include_str!("../../data/dialects.txt").lines() {
        let (foreign, expected) = line.split_once(" => ").unwrap();
        let name = foreign.split('(').next().unwrap().to_lowercase();
        let is_its = |names: &str| names.split(' ').any(|other| other == name);
        let listed = untried.iter().find(|(names, _)| is_its(names)).map(|(_, ours)| *ours);
        untried.retain(|(names, _)| !is_its(names));
        let reply = select(foreign);
        // Where this version has the function itself, the translation is still run.
        let hinted = reply.json["hint"].as_str().map(|hint| hint.rsplit('`').nth(1));
        let Some(translation) = hinted.unwrap_or(listed.or(Some(foreign))) else {
            faults.push(format!("{foreign}: {}", reply.text));
            continue;
        };
        // A value that varies is compared with something.
        let rest = foreign.split_once("() ").or(foreign.split_once("(x) ")).map(|(_, rest)| rest);
        let rest = rest.filter(|rest| !rest.starts_with("OVER")).unwrap_or_default();
        let answer = select(&format!("({translation}) {rest}"));
        let got = &answer.json["rows"][0][0];
        let expected = expected.parse::<Value>().unwrap();
        let is_same = *got == expected || got.is_number() && got.as_f64() == expected.as_f64();
        if answer.outcome() != "ok" || !is_same {
            faults.push(format!("{foreign}, as {translation}: {}", answer.text));
        }
    }
    assert!(faults.is_empty() && untried.is_empty(), "{}\n{untried:?}", faults.join("\n"));
}

#[test]
fn a_translation_replaces_clickhouses_guess_for_every_caller() {
    let server = setup().scopes(json!({"open": {}, "k": {"allowedTables": ["events"]}})).http();
    for key in ["open", "k"] {
        let sql = "SELECT to_char(ts, 'YYYY'), listagg(kind, ',') FROM events GROUP BY 1";
        let reply = server.client_with(key).query(sql);
        let hint = reply["hint"].as_str().unwrap();
        assert!(hint.contains("formatDateTime(") && hint.contains("groupArray("), "{hint}");
        assert!(!reply.text.contains("toYear"), "{}", reply.text);
        let reply = server.client_with(key).query("SELECT sum(e.amount) FROM events FINAL e");
        assert!(reply.text.contains("`events AS e FINAL`"), "{}", reply.text);
    }
}

#[test]
fn common_mistakes_get_their_own_next_step_and_never_our_limit() {
    let client = setup().stdio();
    for (sql, part) in [
        ("SELECT kind, count() FROM events", "GROUP BY ALL"),
        ("SELECT count() FROM events WHERE count() > 1", "HAVING"),
        ("SELECT sum(kind) FROM events", "toFloat64OrNull"),
        ("SELECT count() FROM events WHERE ts > 'last week'", "parseDateTimeBestEffortOrNull"),
        ("SELECT toInt64(kind) FROM events", "toInt64OrNull"),
        ("SELECT intDiv(id, 0) FROM events", "nullIf"),
        ("SELECT (SELECT id FROM events)", "Use IN"),
        ("SELECT 1 UNION SELECT 2", "UNION ALL"),
        ("SELECT count() FROM events FINAL", "Remove FINAL"),
        ("SELECT count() FROM events SAMPLE 0.1", "Remove SAMPLE"),
        ("SELECT match(kind, '(?<=a)b') FROM events", "RE2"),
        ("SELECT tostartofday(ts) FROM events", "case-sensitive"),
        ("SELECT id FROM events GROUP", "position"),
        ("SELECT id FROM events e f", "position"),
        ("SELECT id kind note FROM events ORDER BY id", "position"),
        ("SELECT throwIf(id = 1) FROM events", "one at a time"),
    ] {
        let reply = client.query(sql);
        let is_hinted = reply["hint"].as_str().unwrap().contains(part);
        assert!(is_hinted && !reply.text.contains("LIMIT 100"), "{sql}: {}", reply.text);
    }
    for length in 135..150 {
        let sql = format!("SELECT id FROM events e f WHERE {} = 1", "a".repeat(length));
        let reply = client.query(&sql);
        assert!(!reply.text.contains(" LIM"), "{}", reply.text);
    }
}

#[test]
fn a_misspelt_table_is_first_looked_for_in_its_own_database() {
    let database = QUIET.database_with("CREATE TABLE order_facts (id UInt8) ENGINE = Null");
    let arguments = json!({"query": format!("SELECT 1 FROM {database}.order")});
    let reply = setup().stdio().call("run_query", arguments);
    assert_eq!(reply["hint"], format!("Did you mean: {database}.order_facts?"));
    assert!(!reply.text.contains("shop.orders"), "{}", reply.text);
}
