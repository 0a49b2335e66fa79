//! `find_patterns` against a plain GROUP BY of the same lines. docs/performance.md has the method.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod support;

use clap::Parser;

use self::support::*;

const MOST_RATIO: f64 = 3.0;
const RARE_LINE: &str = "Certificate of the gateway has expired";

#[derive(Parser)]
struct Options {
    /// How many lines each table has
    #[arg(long, default_value_t = 10_000_000)]
    rows: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Forty templates with numbers, addresses and hex ids, and one line that occurs once. One line in
/// ten is a sign-in by `user`.
fn lines(rows: u64, user: &str) -> String {
    format!(
        "WITH intHash64(number) AS n SELECT toDateTime(1767225600 + intDiv(number, 100)) AS Timestamp, multiIf(\
         number = {}, '{RARE_LINE}', number % 10 = 0, concat('User ', {user}, ' signed in from 10.0.', toString(n % 251), '.7'), \
         concat(['Received', 'Stored', 'Sent', 'Verified', 'Dropped', 'Queued', 'Merged', 'Copied', 'Read', 'Wrote'][1 + n % 10], \
         [' block ', ' a part of request ', ' the reply to a call for order ', ' message (no retry) with key '][1 + intDiv(n, 10) % 4], \
         lower(hex(n)), ' of ', toString(n % 9973), ' bytes in ', toString(n % 997), ' ms')) AS Body FROM numbers({rows})",
        rows / 2
    )
}

fn main() {
    let options = Options::parse();
    // `cargo test --all-targets` runs benchmarks too, without the flag.
    if !options.bench {
        return;
    }
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    let setup = Setup::at(&clickhouse.url()).database("default");
    let client = setup.env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 300).stdio();
    println!("ClickHouse {}, {} lines", *ENGINE, options.rows);
    println!(
        "{:<8} {:>12} {:>6} {:>15} {:>6} {:>6}",
        "users", "GROUP BY ms", "MB", "find_patterns ms", "MB", "ratio"
    );
    let names = "translate(toString(n), '0123456789', 'ghijklmnop')";
    let mut worst = 0.0_f64;
    for (table, user) in [("numbered", "toString(n)"), ("named", names)] {
        let lines = lines(options.rows, user);
        clickhouse
            .run(&format!("CREATE TABLE {table} ENGINE = MergeTree ORDER BY Timestamp AS {lines}"));
        clickhouse.run(&format!("SYSTEM STOP MERGES {table}"));
        let plain = format!(
            "SELECT Body, count() AS plain FROM {table} GROUP BY Body ORDER BY plain DESC LIMIT 10"
        );
        let plain = milliseconds(|| assert_eq!(client.query(&plain).outcome(), "ok"));
        let ours = milliseconds(|| {
            let reply = client.call("find_patterns", json!({"table": table, "limit": 50}));
            assert!(
                reply.each("patterns", "template").contains(&json!(RARE_LINE)),
                "{}",
                reply.text
            );
        });
        let [plain_memory, memory] = ["AS plain", "_shape"].map(|mark| {
            let queries = format!("position(query, '{mark}') AND has(tables, 'default.{table}')");
            clickhouse.query_log("intDiv(max(memory_usage), 1000000)", &queries)
        });
        let ratio = ours / plain;
        println!(
            "{table:<8} {plain:>12.0} {plain_memory:>6} {ours:>15.0} {memory:>6} {ratio:>6.2}"
        );
        worst = worst.max(ratio);
        clickhouse.run(&format!("DROP TABLE {table} SYNC"));
    }
    assert!(worst <= MOST_RATIO, "find_patterns took over {MOST_RATIO} times as long");
}
