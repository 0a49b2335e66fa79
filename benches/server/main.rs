//! The release binary on a real ClickHouse, end to end. docs/performance.md has the method.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

mod contenders;
mod database;
mod exports;
mod growth;
mod limits;
mod load;
mod memory;
mod race;
mod relay;
mod restricted;
#[path = "../../tests/it/corpora/suite.rs"]
mod suite;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;
#[path = "../../tests/it/corpora/warehouse.rs"]
mod warehouse;

use std::time::Duration;

use clap::Parser;

#[derive(Parser)]
struct Options {
    /// Run only the parts whose name holds this, such as "point" or "sessions"
    #[arg(default_value = "")]
    filter: String,
    /// Also run Google's MCP Toolbox and mcp-clickhouse, which pip installs into target/tmp
    #[arg(long)]
    peers: bool,
    /// Run only TPC-H, TPC-DS and the other comparisons of restricted callers with open ones
    #[arg(long, conflicts_with = "peers")]
    restricted: bool,
    /// How many rows the large table of those comparisons has
    #[arg(long, default_value_t = 5_000_000)]
    rows: u64,
    /// How many turns each contender gets at each load [default: 15, or 5 for restricted callers]
    #[arg(long)]
    rounds: Option<usize>,
    /// How long a turn lasts
    #[arg(long, default_value_t = 1)]
    seconds: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    // `cargo test --all-targets` runs benchmarks too, unoptimised and without the flag.
    if !options.bench {
        return;
    }
    if !options.restricted {
        let database = database::Database::start();
        let turn = Duration::from_secs(options.seconds);
        race::run(&database, &options.filter, options.peers, options.rounds.unwrap_or(15), turn);
        limits::run(&database, &options.filter);
    }
    restricted::run(&options.filter, options.rounds.unwrap_or(5), options.rows);
}
