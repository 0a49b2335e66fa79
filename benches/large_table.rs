//! What the server reads unasked on tables of a billion rows. docs/performance.md has the method.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod support;
#[path = "../tests/it/tools/large_tables/world.rs"]
mod world;

use clap::Parser;

use self::{support::*, world::Case};

const PART_ROWS: u64 = 2_500_000;

#[derive(Parser)]
struct Options {
    /// About how many rows each table has
    #[arg(long, default_value_t = 1_000_000_000)]
    rows: u64,
    /// Also print each answer
    #[arg(long)]
    answers: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Queries that draw a note, a fix or a probe, and the tools that read only the catalogue.
fn other_cases() -> Vec<Case> {
    let day = "ts >= '2026-01-05' AND ts < '2026-01-06'";
    let queries = [
        "SELECT count() AS asked FROM replacing".to_owned(),
        format!("SELECT sum(amount) AS asked FROM replacing WHERE {day}"),
        "SELECT count() AS asked FROM timed WHERE ts BETWEEN '2026-01-05' AND '2026-01-05'".into(),
        format!("SELECT id AS asked FROM timed WHERE {day} AND kind = 'A'"),
        "SELECT id AS asked FROM timed WHERE ts > '2027-01-01'".into(),
        "SELECT id AS asked FROM derived WHERE day = '2027-01-01' AND ts > '2027-01-01'".into(),
        "SELECT id AS asked FROM epoch WHERE ts < 1767657600".into(),
        format!(
            "SELECT sum(t.amount) AS asked FROM timed AS t JOIN (SELECT kind FROM timed WHERE {day} LIMIT 4) AS k ON t.kind = k.kind WHERE {day}"
        ),
    ];
    let case = |tool, arguments| Case { tool, arguments, days: None };
    let mut cases = Vec::from(queries.map(|sql| case("run_query", json!({"query": sql}))));
    let hours = json!({"table": "loaded", "metrics": ["sum(amount)"], "interval": "hour", "from": "2026-01-05", "to": "2026-01-06"});
    cases.extend([
        // Its Date is trusted to within a day, on each side.
        Case { tool: "aggregate", arguments: hours, days: Some(3) },
        case("explain_query", json!({"query": "SELECT sum(amount) FROM loaded WHERE id = 5"})),
        case("list_databases", json!({})),
        case("list_tables", json!({})),
        case("search_schema", json!({"query": "amount by kind"})),
    ]);
    cases
}

fn main() {
    let options = Options::parse();
    // `cargo test --all-targets` runs benchmarks too, without the flag.
    if !options.bench {
        return;
    }
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    let database = world::build(&clickhouse, PART_ROWS, options.rows.div_ceil(PART_ROWS) as usize);
    let rows = clickhouse.run(&format!("SELECT count() FROM {database}.timed"));
    let mut cases = world::cases();
    cases.extend(other_cases());
    let mut faults = 0;
    for user in ["default", "readonly1"] {
        println!("\nClickHouse {}, {rows} rows a table, as {user}", *ENGINE);
        println!("{:>10} {:>6} {:>12}  call", "own rows", "MB", "answer rows");
        let client = Setup::at(&clickhouse.url()).database(&database).user(user).stdio();
        let costs = world::measure(&clickhouse, &client, &cases);
        for (case, cost) in cases.iter().zip(&costs) {
            let fault = cost.fault(case);
            faults += usize::from(fault.is_some());
            println!(
                "{:>10} {:>6.1} {:>12}  {} {} {} {}",
                cost.own_rows,
                cost.bytes as f64 / 1e6,
                cost.answer_rows,
                case.tool,
                case.arguments,
                cost.reply.outcome(),
                fault.unwrap_or_default().to_uppercase()
            );
            if options.answers {
                println!("{}", cost.reply.text);
            }
        }
        let most = |figure: fn(&world::Cost) -> u64| costs.iter().map(figure).max().unwrap();
        println!(
            "{:>10} {:>6.1} at most",
            most(|it| it.own_rows),
            most(|it| it.bytes) as f64 / 1e6
        );
    }
    assert_eq!(faults, 0, "some calls broke a limit");
}
