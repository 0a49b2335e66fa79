//! Notes on SQL that runs but does not mean what it seems to.

use std::sync::LazyLock;

use super::{QUIET, setup};
use crate::support::*;

static DATABASE: LazyLock<String> =
    LazyLock::new(|| QUIET.database_with(include_str!("../../data/traps_fixture.sql")));

const REPEATS: &str = "SELECT sum(total) FROM orders o JOIN lines l ON l.oid = o.oid";
const UNMATCHED: &str =
    "SELECT count() FROM customers c LEFT JOIN orders o ON o.cid = c.cid WHERE o.oid IS NULL";

/// What the trap's note says, the trap, and its twin.
fn pairs() -> Vec<(&'static str, &'static str, &'static str)> {
    let lines = include_str!("../../data/traps.txt").lines();
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut pairs = Vec::new();
    let mut says = "";
    while let Some(line) = lines.next() {
        match line.strip_prefix('[') {
            Some(heading) => says = heading.trim_end_matches(']'),
            None => pairs.push((says, line, lines.next().unwrap())),
        }
    }
    pairs
}

#[test]
fn traps_are_noted_and_their_twins_are_not() {
    let client = setup().database(&DATABASE).stdio();
    let notes = |sql: &str| {
        let params = if sql.contains("{day:") { json!({"day": "2024-03-07"}) } else { json!({}) };
        client.call("run_query", json!({"query": sql, "params": params})).notes()
    };
    let pairs = pairs();
    let is_noted = |notes: &str| pairs.iter().any(|(says, ..)| notes.contains(says));
    let missed: Vec<_> = pairs
        .iter()
        .filter(|(says, trap, _)| !notes(trap).contains(says))
        .map(|pair| pair.1)
        .collect();
    let alarms: Vec<_> =
        pairs.iter().map(|pair| pair.2).filter(|twin| is_noted(&notes(twin))).collect();
    assert!(pairs.len() >= 60);
    assert!(missed.is_empty(), "traps with no note: {missed:#?}");
    assert!(alarms.is_empty(), "corrected queries with a note: {alarms:#?}");
}

#[test]
fn notes_give_a_measure_and_a_fix_under_any_key() {
    let limited = json!({"allowedColumns": {"orders": ["oid", "cid", "total", "placed", "d"], "logs": ["ms"]}, "deniedTables": ["invoices"]});
    let server = setup().database(&DATABASE).scopes(json!({"open": {}, "limited": limited})).http();
    // The last of the look-ups at start-up, which leave the catalogue warm.
    server.wait_for_log("scope_enforcement");
    for key in ["open", "limited"] {
        let client = server.client_with(key);
        for (sql, says) in [
            (REPEATS, "400 rows became 1600, 4.0 each"),
            (UNMATCHED, "(20 of 420 rows)"),
            ("SELECT min(total) / sum(total) FROM orders", "Divide toFloat64(min(total))"),
            // From 15 to 29 February.
            (
                "SELECT toStartOfMonth(d) AS d FROM orders WHERE d >= '2024-02-15' LIMIT 1",
                "differently: 15.",
            ),
            ("SELECT count() FROM orders WHERE placed <= '2024-03-07'", "Rows left out: 23."),
            ("SELECT toDateTime(ms) FROM logs LIMIT 1", "fromUnixTimestamp64Milli(toInt64(ms))"),
        ] {
            client.query(sql).says("ok", says);
        }
    }
    // A note would tell the limited key that a hidden column has this name.
    let hides = "SELECT oid * 2 AS weight FROM orders WHERE weight = 8";
    server.client_with("open").query(hides).says("ok", "hides the column");
    assert!(!server.client_with("limited").query(hides).text.contains("hides the column"));
}

#[test]
fn a_query_with_no_suspect_shape_costs_no_round_trip() {
    let server =
        setup().database(&DATABASE).scopes(json!({"open": {}, "k": {"deniedTables": []}})).http();
    // The last of the look-ups at start-up.
    server.wait_for_log("scope_enforcement");
    let client = server.client_with("open");
    client.query("SELECT count() FROM orders");
    let queries = || server.metric("queries_total{outcome=\"ok\"}");
    let before = queries();
    client.query("SELECT status, sum(total) AS t FROM orders WHERE d >= '2024-03-01' AND weight < 9000 GROUP BY status");
    client.query("SELECT o.oid, l.qty FROM orders o JOIN lines l ON l.oid = o.oid LIMIT 1");
    assert_eq!(queries(), before + 2.0);
}

#[test]
fn aliases_that_multiply_or_nest_deeply_are_given_up_on() {
    let client = setup().database(&DATABASE).stdio();
    let nested =
        format!("SELECT {}tax / total{} FROM orders LIMIT 1", "abs(".repeat(60), ")".repeat(60));
    // ClickHouse never expands an alias that nothing uses.
    let doubled: Vec<_> =
        (1..45).map(|level| format!("a{0} / a{0} AS a{level}", level - 1)).collect();
    let doubled = format!("WITH 1 AS a0, {} SELECT 1", doubled.join(", "));
    for sql in [nested, doubled] {
        assert_eq!(client.query(&sql).notes(), "");
    }
}

#[test]
fn the_sql_that_aggregate_writes_draws_no_note() {
    let client = setup().database(&DATABASE).stdio();
    for arguments in [
        json!({"table": "orders", "time_column": "placed", "metrics": ["sum(total)", "avg(total)"], "interval": "day", "from": "2024-03-01", "to": "2024-03-07"}),
        json!({"table": "orders", "time_column": "d", "metrics": ["count"], "group_by": ["status"], "interval": "month", "from": "2024-02-15", "to": "2024-06-07"}),
    ] {
        let notes = client.call("aggregate", arguments).notes();
        assert!(pairs().iter().all(|(says, ..)| !notes.contains(says)), "{notes}");
    }
}

#[test]
fn a_measure_from_a_join_that_fills_the_sample_says_so() {
    let database = QUIET.database_with(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT number AS id, 1 AS k FROM numbers(800)",
    );
    let sql = "SELECT sum(a.id) FROM t AS a JOIN t AS b ON a.k = b.k";
    let client = setup().database(&database).stdio();
    client.query(sql).says("ok", "may be more in the whole");
}
