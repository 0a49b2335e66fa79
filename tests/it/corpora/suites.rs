//! TPC-H, TPC-DS and ClickBench, for an open key, a column-limited key and a tenant.

use super::{excerpt, result, suite::Suite, warehouse::Warehouse};
use crate::support::*;

/// With one thread, ties and sums of floats come out the same each time.
const SETTINGS: &str =
    "<max_threads>1</max_threads><max_memory_usage>1000000000</max_memory_usage>";

#[test]
#[ignore = "downloads the suite"]
fn tpch_gives_every_caller_the_same_result() {
    compare("tpch", 10);
}

#[test]
#[ignore = "downloads the suite"]
fn tpcds_gives_every_caller_the_same_result() {
    compare("tpcds", 40);
}

#[test]
#[ignore = "downloads the suite"]
fn clickbench_gives_every_caller_the_same_result() {
    compare("clickbench", 43);
}

/// At least `least` of the queries must give the open key some rows.
fn compare(name: &'static str, least: usize) {
    let suite = Suite::load(name);
    let warehouse = Warehouse::with_suite(&suite, SETTINGS);
    let open = warehouse.open_key(warehouse.setup("plain"));
    let restricted = [
        ("column-limited", warehouse.column_limited_key(warehouse.setup("wide"))),
        ("tenant", warehouse.tenant(warehouse.setup("shared"))),
    ];
    let (mut ran, mut with_rows, mut failures) = (0, 0, 0);
    for (number, sql) in (1..).zip(&suite.queries) {
        let expected = open.client.query(sql);
        if expected.outcome() != "ok" {
            println!("{name} {number} does not run: {}", excerpt(&expected.text));
            continue;
        }
        ran += 1;
        with_rows += usize::from(expected["row_count"] != 0);
        for (who, reader) in &restricted {
            let actual = reader.client.query(sql);
            if result(&actual) != result(&expected) {
                failures += 1;
                let [expected, actual] = [&expected, &actual].map(|reply| excerpt(&reply.text));
                println!("{name} {number} differs\n  open: {expected}\n  {who}: {actual}");
            }
        }
    }
    let all = suite.queries.len();
    println!("{} runs {ran} of {name}'s {all} queries, and {with_rows} give rows.", *ENGINE);
    assert!(with_rows >= least, "too few give rows");
    assert_eq!(failures, 0);
}
