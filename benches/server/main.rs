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
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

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
    /// How many turns each contender gets at each load
    #[arg(long, default_value_t = 15)]
    rounds: usize,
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
    if options.bench {
        let database = database::Database::start();
        let turn = Duration::from_secs(options.seconds);
        race::run(&database, &options.filter, options.peers, options.rounds, turn);
        limits::run(&database, &options.filter);
    }
}
