//! That an error's `fix.sql` runs, and gives the rows that its author meant.

use std::sync::LazyLock;

use super::{QUIET, setup};
use crate::support::*;

static DATABASE: LazyLock<String> = LazyLock::new(|| {
    QUIET.database_with(
        "CREATE TABLE people (id UInt8, name String, born Date32, seen DateTime64(3), `größe` UInt8) ENGINE = MergeTree ORDER BY id
        INSERT INTO people VALUES (1, 'Ann', '1990-01-01', '2026-01-01 10:05:00', 170), (2, 'Bob', '1990-01-20', '2026-01-02 00:00:00', 180), (3, 'Cy', '2000-03-04', '2026-01-03 10:05:00.5', 160)
        CREATE TABLE sales (id UInt8, person_id UInt8, price Decimal(9, 2), rate Float64, code Nullable(String)) ENGINE = MergeTree ORDER BY id
        INSERT INTO sales VALUES (1, 1, 1.5, 0.5, '5'), (2, 1, 2, 0.5, '7'), (3, 2, 3, 0.5, NULL)
        CREATE TABLE sale_items ENGINE = MergeTree ORDER BY () AS SELECT 1 AS sale_id, 'a' AS item
        CREATE TABLE cities ENGINE = MergeTree ORDER BY () AS SELECT 1 AS city_id, 'Rome' AS name
        CREATE TABLE readings ENGINE = MergeTree ORDER BY (id, at) AS SELECT 1 AS id, 2 AS at
        CREATE TABLE states ENGINE = AggregatingMergeTree ORDER BY k AS SELECT number % 2 AS k, sumState(number) AS total, maxState(number) AS top, uniqState(number) AS buyers FROM numbers(5) GROUP BY k",
    )
});

/// A line is a statement and its rows. After `?`, some versions run the statement as it is.
fn check_cases(client: &impl Mcp, step: usize) {
    let mut faults = Vec::new();
    for line in include_str!("../../data/corrections.txt").lines().step_by(step) {
        let (sql, expected) = line.split_once(" => ").unwrap();
        let first = client.query(sql.trim_start_matches("? "));
        let is_right = match first.json["fix"]["sql"].as_str() {
            _ if first.outcome() == "ok" => sql.starts_with('?'),
            Some(fixed) => expected.parse().ok() == Some(client.query(fixed).json["rows"].take()),
            None => expected == "no fix",
        };
        if !is_right {
            faults.push(format!("{line}\n{}", first.text));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_fix_gives_the_rows_that_were_meant() {
    check_cases(&setup().database(&DATABASE).stdio(), 1);
}

#[test]
fn a_scope_and_an_account_that_can_set_nothing_get_the_same_fixes() {
    let scopes = json!({"key": {"allowedTables": ["people", "sales", "states", "cities"]}});
    let server = setup().user("readonly1").database(&DATABASE).scopes(scopes).http();
    check_cases(&server.client_with("key"), 3);
}

#[test]
fn the_hint_says_what_the_fix_does_and_what_is_left() {
    let client = setup().database(&DATABASE).stdio();
    for (sql, part) in [
        (
            "SELECT date_trunc('month', seen) AS month FROM people GROUP BY MONTH",
            "`MONTH` is `month`",
        ),
        ("SELECT 1 FROM people p, LATERAL (SELECT nonsense(p.id)) s", "LATERAL"),
        ("SELECT sum(total) FROM states", "`sumMerge(total)`"),
        ("SELECT sum(buyers) FROM states", "`uniqMerge(buyers)`"),
        ("SELECT NAME, count() FROM people", "`NAME` is `name`. The query then has another fault."),
    ] {
        let reply = client.query(sql);
        assert!(reply["hint"].as_str().unwrap().contains(part), "{}", reply.text);
    }
}

#[test]
fn a_fix_knows_nothing_of_what_is_hidden() {
    let scopes =
        json!({"key": {"allowedTables": ["people"], "allowedColumns": {"people": ["id", "name"]}}});
    let server = setup().database(&DATABASE).scopes(scopes).http();
    let client = server.client_with("key");
    assert_eq!(client.query("SELECT NAME FROM PEOPLE")["fix"]["sql"], "SELECT name FROM people");
    for (sql, hidden, absent) in [
        ("SELECT NAME, ? FROM people", "BORN", "BXRN"),
        ("SELECT ID FROM ?", "SALES", "SXLES"),
        ("SELECT ID FROM people WHERE name = \"?\"", "born", "bxrn"),
    ] {
        let [for_hidden, for_absent] =
            [hidden, absent].map(|it| client.query(&sql.replace('?', it)));
        assert_eq!(for_hidden.text, for_absent.text.replace(absent, hidden));
    }
}

#[test]
fn checking_a_fix_runs_no_subquery_that_the_account_cannot_bound() {
    let scopes = json!({"open": {}, "key": {"allowedTables": ["people", "sales"]}});
    let server = setup().user("readonly1").database(&DATABASE).scopes(scopes).http();
    let query = "SELECT NAME, (SELECT max(throwIf(id > {n:UInt8})) FROM sales) FROM people";
    for client in ["open", "key"].map(|key| server.client_with(key)) {
        let reply = client.call("run_query", json!({"query": query, "params": {"n": 0}}));
        assert!(reply["fix"]["sql"].as_str().unwrap().starts_with("SELECT name, "));
    }
}
