//! Each engine's function examples.

use std::collections::HashSet;

use super::{
    examples::{Example, examples},
    excerpt, result,
};
use crate::support::*;

/// A random function with few outcomes often gives the open caller the same one twice.
const RERUNS: usize = 20;

#[test]
#[ignore = "takes a minute"]
fn function_examples_give_a_restricted_caller_the_same_result() {
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    let least = if ENGINE.at_least(25, 8) { 800 } else { 50 };
    compare(&clickhouse, &examples(&clickhouse), least);
    // 24.8 documents few of its functions.
    if !ENGINE.at_least(25, 8) {
        compare(&clickhouse, &examples(&ClickHouse::empty(Engine::V26_7, &[])), 1200);
    }
}

/// An open caller must be able to run at least `least` of their queries.
fn compare(clickhouse: &ClickHouse, examples: &[Example], least: usize) {
    let database = clickhouse.database_with(
        "CREATE TABLE closed (id UInt8) ENGINE = Memory
        CREATE TABLE partly_open (id UInt8, secret String) ENGINE = Memory",
    );
    for sql in examples.iter().flat_map(|example| &example.set_up) {
        // If this fails, then so do the example's queries for the open caller.
        let _ = clickhouse.try_as("default", &database, sql);
    }
    // One example counts to ten billion.
    let open = json!({"clickhouseSettings": {"max_rows_to_read": 100_000_000}});
    let rules = json!({"deniedTables": ["closed"], "allowedColumns": {"partly_open": ["id"]}});
    let scopes = json!({"restricted-key": merged(rules, open.clone()), "open-key": open});
    let setup = Setup::at(&clickhouse.url()).database(&database).scopes(scopes);
    let server = setup.env("CACHE_TTL_MS", 0).http();
    let [open, restricted] = ["open-key", "restricted-key"].map(|key| server.client_with(key));
    restricted.query("SELECT * FROM closed").says("forbidden", "scope");

    let mut seen = HashSet::new();
    let queries = examples.iter().flat_map(|example| &example.queries);
    let mut same = 0;
    let mut unstable = 0;
    let mut failures = Vec::new();
    for sql in queries.filter(|sql| seen.insert(*sql)) {
        let expected = open.query(sql);
        if expected.outcome() != "ok" {
            continue;
        }
        let actual = restricted.query(sql);
        if result(&actual) == result(&expected) {
            same += 1;
        } else if actual.json["columns"] == expected["columns"]
            && (0..RERUNS).any(|_| result(&open.query(sql)) != result(&expected))
        {
            unstable += 1;
        } else {
            failures.push([sql, &expected.text, &actual.text].map(|text| excerpt(text)));
        }
    }
    for [sql, expected, actual] in &failures {
        println!("{sql}\n  open: {expected}\n  restricted: {actual}");
    }
    let compared = same + failures.len();
    println!(
        "{}: {same} of {compared} are the same. Left out: {unstable} unstable, and {} that an open caller cannot run.",
        *ENGINE,
        seen.len() - compared - unstable
    );
    assert!(compared >= least, "only {compared} could be compared");
    assert!(same * 1000 >= compared * 995, "under 99.5% are the same");
}
