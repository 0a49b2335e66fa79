//! TPC-H, TPC-DS and ClickBench, for an open key, a column-limited key and a tenant.

use super::{excerpt, result, suite::Suite, warehouse::Warehouse};
use crate::support::*;

/// With one thread, ties and sums of floats come out the same each time.
const SETTINGS: &str =
    "<max_threads>1</max_threads><max_memory_usage>1000000000</max_memory_usage>";
/// The rows in each table for a query that would otherwise take hours.
const FEW_ROWS: usize = 100;

#[test]
#[ignore = "takes a minute"]
fn tpch_gives_every_caller_the_same_result() {
    compare("tpch", if ENGINE.at_least(25, 8) { 22 } else { 13 });
}

#[test]
#[ignore = "takes a minute"]
fn tpcds_gives_every_caller_the_same_result() {
    compare("tpcds", if ENGINE.at_least(25, 8) { 60 } else { 30 });
}

#[test]
#[ignore = "takes a minute"]
fn clickbench_gives_every_caller_the_same_result() {
    compare("clickbench", 43);
}

#[derive(Default)]
struct Tally {
    ran: usize,
    gave_rows: usize,
    differed: usize,
}

/// At least `least` of the queries must give the open key some rows.
fn compare(name: &'static str, least: usize) {
    let suite = Suite::load(name);
    let warehouse = Warehouse::with_suite(&suite, usize::MAX, SETTINGS);
    let (slow, quick): (Vec<_>, Vec<_>) =
        (1..).zip(&suite.queries).partition(|(_, sql)| is_cross_product(&warehouse, sql));
    let mut tally = Tally::default();
    tally.add(&warehouse, &quick);
    if !slow.is_empty() {
        println!("{} queries run on {FEW_ROWS} rows a table.", slow.len());
        tally.add(&Warehouse::with_suite(&suite, FEW_ROWS, SETTINGS), &slow);
    }
    let (Tally { ran, gave_rows, differed }, all) = (tally, suite.queries.len());
    println!("{} runs {ran} of {name}'s {all} queries, and {gave_rows} give rows.", *ENGINE);
    assert!(gave_rows >= least, "too few give rows");
    assert_eq!(differed, 0);
}

/// 24.8 misses many of the join conditions in a WHERE, and pairs every row with every other.
fn is_cross_product(warehouse: &Warehouse, sql: &str) -> bool {
    let plan =
        || warehouse.clickhouse.try_as("reader", "plain", &format!("EXPLAIN actions = 1 {sql}"));
    !ENGINE.at_least(25, 8) && plan().is_ok_and(|plan| plan.contains("Type: CROSS"))
}

impl Tally {
    /// Each query comes with its number in the suite.
    fn add(&mut self, warehouse: &Warehouse, queries: &[(usize, &String)]) {
        let open = warehouse.open_key(warehouse.setup("plain"));
        let restricted = [
            ("column-limited", warehouse.column_limited_key(warehouse.setup("wide"))),
            ("tenant", warehouse.tenant(warehouse.setup("shared"))),
        ];
        for (number, sql) in queries {
            let expected = open.client.query(sql);
            if expected.outcome() != "ok" {
                println!("Query {number} does not run: {}", excerpt(&expected.text));
                // Only ClickHouse's own refusal leaves a query out.
                assert!(["query_failed", "not_found"].contains(&expected.outcome()));
                continue;
            }
            self.ran += 1;
            self.gave_rows += usize::from(expected["row_count"] != 0);
            for (who, reader) in &restricted {
                let mut actual = reader.client.query(sql);
                // The result would have had `secret` in it, so the key is tried where it has every column.
                if actual.text.contains("outside your scope through *") {
                    println!("Query {number} would show a hidden column.");
                    assert!(sql.starts_with("SELECT * FROM hits"), "{sql}");
                    actual =
                        warehouse.column_limited_key(warehouse.setup("plain")).client.query(sql);
                }
                if result(&actual) != result(&expected) {
                    self.differed += 1;
                    let [expected, actual] = [&expected, &actual].map(|reply| excerpt(&reply.text));
                    println!("Query {number} differs\n  open: {expected}\n  {who}: {actual}");
                }
            }
        }
    }
}
