//! Many clients of two instances of the server in docs/team-server.md, on a cluster of two shards, with
//! mixed calls, random cancels, reloads, a rolling restart and three ClickHouse restarts. It fails on a
//! wrong or missing answer or audit line, a query left behind, or growth in memory or descriptors.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout)]

#[allow(dead_code)]
mod support;

use std::{
    collections::BTreeMap,
    io::Read,
    sync::RwLock,
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use clap::Parser;
use fastrand::Rng;
use support::*;

const RESTARTS: u32 = 3;
const SAMPLES: u32 = 40;
/// The sample at which each instance is replaced. The second half of the run is left to show growth.
const REPLACED_AT: [u32; 2] = [4, 6];
/// As in the Helm chart, an instance gets no new calls for this long before it is stopped.
const STOP_DELAY: Duration = Duration::from_secs(5);
/// It takes seven seconds, so an instance that is stopped has to finish it while it drains.
const OUTLASTS_STOP_DELAY: &str = "SELECT count() FROM (SELECT number FROM slow LIMIT 70)";
/// What a sound server may answer while a ClickHouse node is away.
const EXCUSES: [&str; 3] = ["busy", "timeout", "unavailable"];
/// How long after a node's return the server may still remember it as away.
const RECOVERY: Duration = Duration::from_secs(30);
/// Well short of the query's timeout, which would end a call whose cancellation did nothing.
const CANCEL_PATIENCE: Duration = Duration::from_secs(10);

/// A call that began before this moment may have met an outage.
static OUTAGE_ENDS: RwLock<Option<Instant>> = RwLock::new(None);

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    #[arg(long, default_value_t = 200)]
    clients: u64,
    /// The most seconds that a client waits between calls
    #[arg(long, default_value_t = 1)]
    pause: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Open,
    Analyst,
    /// Has only the defined tool, and should get this sum from it.
    Invoices(u32),
    Tenant(u32),
}

type Tally = BTreeMap<String, u64>;

fn main() {
    let options = Options::parse();
    // `cargo test --all-targets` runs benchmarks too, unoptimised and without the flag.
    if !options.bench {
        return;
    }
    let Cluster { mut shards, gateway, zookeeper: _zookeeper } = Cluster::start();
    let mut company = Company::on(gateway, &shards);
    distribute(&company.production, &shards);
    let start_server = |company: &Company, name: &str| {
        let setup = company.setup().with_binary_from("BENCH_BINARY");
        let setup = setup.env("CLICKHOUSE_MCP_AUTH_TOKEN", KEY);
        let command = |port: u16| setup.args(&["--http", &port.to_string()]).0;
        Process::reached_by(name, command, |it| company.certificate.tunnel(it))
    };
    let mut servers = ["first", "second"].map(|name| start_server(&company, name));
    let addresses = &servers.each_ref().map(|it| RwLock::new(it.address.clone()));
    let callers = &[
        (Role::Open, KEY.to_owned()),
        (Role::Analyst, ANALYST.to_owned()),
        (Role::Invoices(430), REPORTS.to_owned()),
        (Role::Tenant(30), company.token(Some("acme"))),
        (Role::Tenant(400), company.token(Some("bolt"))),
    ];
    let (length, started) = (Duration::from_secs(options.seconds), Instant::now());
    let pause = Duration::from_secs(options.pause);
    let (mut tally, mut samples) = (Tally::new(), Vec::new());
    scope(|scope| {
        let start = |number: u64| {
            let (role, key) = &callers[number as usize % callers.len()];
            scope.spawn(move || client(addresses, *role, key, number, pause, started + length))
        };
        let clients: Vec<_> = (0..options.clients).map(start).collect();
        for step in 1..=SAMPLES {
            sleep((length * step / SAMPLES).saturating_sub(started.elapsed()));
            let memory = servers.iter().map(|it| it.megabytes("VmRSS")).sum();
            samples.push((memory, servers.iter().map(Process::descriptors).sum::<usize>() as f64));
            servers.iter().for_each(Process::reload);
            if let Some(at) = REPLACED_AT.iter().position(|it| *it == step) {
                let new = start_server(&company, &format!("replacement-{at}"));
                let last_client = servers[at].client_with_key().in_session();
                let last_call = scope.spawn(move || last_client.fresh(OUTLASTS_STOP_DELAY));
                *addresses[at].write().unwrap() = new.address.clone();
                sleep(STOP_DELAY);
                std::mem::replace(&mut servers[at], new).stop();
                last_call.join().unwrap().says("ok", "[[70]]");
                *tally.entry("right".into()).or_default() += 1;
            }
            if step % (SAMPLES / (RESTARTS + 1)) == 0 && step < SAMPLES {
                let clickhouse = match step / (SAMPLES / (RESTARTS + 1)) {
                    1 => &mut shards[0],
                    2 => &mut company.staging,
                    _ => &mut company.production,
                };
                *OUTAGE_ENDS.write().unwrap() = Some(started + length);
                clickhouse.kill();
                sleep(Duration::from_secs(2));
                clickhouse.start_again();
                *OUTAGE_ENDS.write().unwrap() = Some(Instant::now() + RECOVERY);
            }
        }
        for (outcome, count) in clients.into_iter().flat_map(|client| client.join().unwrap()) {
            *tally.entry(outcome).or_default() += count;
        }
    });

    sleep(Duration::from_secs(1));
    let nodes = shards.iter().chain([&company.production, &company.staging]);
    let of_ours = "SELECT count() FROM system.processes WHERE startsWith(initial_query_id, 'mcp-')";
    let left: usize = nodes.map(|node| node.run(of_ours).parse::<usize>().unwrap()).sum();
    println!("{} calls: {tally:?}", tally.values().sum::<u64>());
    let lines = company.audit_lines();
    let audited =
        lines.iter().filter(|line| !line["sql"].to_string().contains("soak")).count() as u64;
    let batches = company.collector.requests().len();
    println!("Audit lines: {}, {audited} of them for calls not cancelled", lines.len());
    println!("Batches of spans: {batches}");
    println!("Queries left in ClickHouse: {left}");
    let quarters = |figure: fn(&(f64, f64)) -> f64| -> Vec<f64> {
        samples
            .chunks(samples.len() / 4)
            .map(|quarter| median(quarter.iter().map(figure)))
            .collect()
    };
    let (memory, descriptors) = (quarters(|sample| sample.0), quarters(|sample| sample.1));
    println!(
        "Median MB of both in each quarter: {memory:.1?}, and of each at most {:.1?}",
        servers.each_ref().map(|it| it.megabytes("VmHWM"))
    );
    println!("Median descriptors in each quarter: {descriptors:?}");
    // Idle connections to ClickHouse are kept for a while.
    sleep(Duration::from_secs(20));
    println!("Descriptors once idle: {:?}", servers.each_ref().map(Process::descriptors));
    let late = tally.get("cancelled late").unwrap_or(&0);
    assert_eq!((left, audited), (0, tally.values().sum::<u64>() - tally["cancelled"] - late));
    assert!(batches > 0 && !tally.contains_key("wrong or lost"));
    // Outages cover most of a short run, and so excuse most of its calls.
    assert!(tally["right"] > tally.values().sum::<u64>() / 2);
    // A cancellation may overtake its call, which has a connection to open first.
    assert!(late * 100 < tally["cancelled"]);
    assert!(memory[3] < memory[2] * 1.03 && descriptors[3] < descriptors[2] * 1.1);
}

/// Leaves each shard half of `events` and `invoices`, and has `gateway` read those from the shards.
fn distribute(gateway: &ClickHouse, shards: &[ClickHouse; 2]) {
    for (table, key) in [("events", "id"), ("invoices", "toDayOfMonth(issued)")] {
        for (index, shard) in shards.iter().enumerate() {
            shard.run(&format!(
                "ALTER TABLE shop.{table} DELETE WHERE {key} % 2 = {index} SETTINGS mutations_sync = 1"
            ));
        }
        gateway.run(&format!(
            "RENAME TABLE shop.{table} TO default.{table}
            CREATE TABLE shop.{table} AS default.{table} ENGINE = Distributed(two, shop, {table})
            DROP TABLE default.{table}"
        ));
    }
}

/// Half of the clients hold sessions, which they end and open again now and then. Each call goes to
/// either instance, and a cancellation follows its call.
fn client(
    addresses: &[RwLock<String>; 2],
    role: Role,
    key: &str,
    number: u64,
    pause: Duration,
    until: Instant,
) -> Tally {
    let (mut random, mut tally) = (Rng::with_seed(number), Tally::new());
    let connect = |address: &str| {
        let client =
            HttpClient::stateless(address).header("Authorization", &format!("Bearer {key}"));
        if number.is_multiple_of(2) { client.in_session() } else { client }
    };
    let first = addresses[0].read().unwrap().clone();
    let mut client = connect(&first);
    while Instant::now() < until {
        sleep(pause.mul_f64(random.f64()));
        let address = addresses[random.usize(..2)].read().unwrap().clone();
        client = client.at(&address);
        let outcome = if matches!(role, Role::Open | Role::Analyst) && random.u8(..100) < 10 {
            let call = query_call(&slow_query(&format!("soak{}", random.u8(..8))));
            let mut socket = client.clone().header("Connection", "close").begin(call.clone());
            sleep(Duration::from_millis(random.u64(50..500)));
            let began = Instant::now();
            if client.session.is_some() {
                if random.bool() {
                    client.exchange(cancellation(&call));
                } else {
                    client.send("DELETE", Value::Null);
                    client = connect(&address);
                }
                socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
                socket.read_to_end(&mut Vec::new()).expect("a cancelled call's response ends");
            }
            if began.elapsed() < CANCEL_PATIENCE { "cancelled" } else { "cancelled late" }.into()
        } else {
            checked_call(&client, role, &mut random)
        };
        *tally.entry(outcome).or_default() += 1;
    }
    tally
}

/// `right`, `wrong or lost`, or the error that an outage excuses.
fn checked_call(client: &HttpClient, role: Role, random: &mut Rng) -> String {
    let query = |sql: String| ("run_query", json!({ "query": sql }));
    let n = random.u32(1..2400);
    let ((tool, arguments), outcome, expected) = match random.u8(..20) {
        choice
            if let Role::Tenant(sum) = role
                && choice < 10 =>
        {
            let sql = format!("SELECT sum(amount), {} FROM invoices WHERE NOT is_void", n % 200);
            (query(sql), "ok", format!("[[{sum},{}]]", n % 200))
        }
        _ if let Role::Tenant(sum) | Role::Invoices(sum) = role => {
            let since = json!({"since": format!("2025-{:02}-{:02}", n % 12 + 1, n % 25 + 1)});
            (("invoiced_since", since), "ok", format!("[[{sum}]]"))
        }
        0..2 => {
            let sql = format!("SELECT count(), {n} FROM events");
            let arguments = json!({"query": sql, "connection": "staging"});
            (("run_query", arguments), "ok", format!("[[100,{n}]]"))
        }
        2..5 => (query("SELECT count() FROM events".into()), "ok", "[[2400]]".into()),
        5..11 => (
            query(format!("SELECT id, user_id FROM events WHERE id = {n}")),
            "ok",
            format!("[[{n},{}]]", n % 100),
        ),
        11 => (
            query(format!("SELECT number + {n} FROM numbers(100000) UNION ALL SELECT 1")),
            "ok",
            "\"row_count\":1000,\"truncated\":true".into(),
        ),
        12 => (
            query(format!("INSERT INTO billing VALUES ({n}, '')")),
            "not_read_only",
            "INSERT".into(),
        ),
        13 => (query(format!("SELECT amuont, {n} FROM events")), "not_found", "amuont".into()),
        14 if role == Role::Analyst => {
            (query(format!("SELECT email, {n} FROM users")), "forbidden", "name".into())
        }
        14 => {
            (query(format!("SELECT email, {n} FROM users WHERE id = 7")), "ok", "private7@".into())
        }
        15 => {
            let filters = json!([{"column": "id", "op": "<", "value": n}]);
            let arguments = json!({"table": "events", "interval": "year", "filters": filters, "chart": n % 10 == 0});
            (("aggregate", arguments), "ok", format!("[[\"2026-01-01\",{n}]]"))
        }
        16 => (("describe_table", json!({"table": "users"})), "ok", "\"total_rows\":100".into()),
        17 => (("list_tables", json!({})), "ok", "ReplacingMergeTree".into()),
        18 => (("search_schema", json!({"query": "revenue"})), "ok", "\"total\"".into()),
        _ => (
            ("explain_query", json!({"query": "SELECT max(name) FROM users"})),
            "ok",
            "\"total_rows\":100".into(),
        ),
    };
    let began = Instant::now();
    let reply = client.call(tool, arguments);
    if reply.outcome() == outcome && reply.text.contains(&expected) {
        return "right".into();
    }
    let met_outage = OUTAGE_ENDS.read().unwrap().is_some_and(|end| began < end);
    if let Some(excuse) = excuse(&reply, outcome).filter(|_| met_outage) {
        return excuse.into();
    }
    println!("{tool}: expected {outcome} with {expected}: {}", reply.text);
    "wrong or lost".into()
}

fn excuse<'a>(reply: &'a Reply, expected: &str) -> Option<&'a str> {
    let says = |part| reply.text.contains(part);
    match reply.outcome() {
        // No outage of ClickHouse is to blame for these.
        _ if says("shutting down") || says("session has ended") => None,
        outcome if EXCUSES.contains(&outcome) => Some(outcome),
        "query_failed" if says("is not answering") => Some("shard down"),
        _ if says("Not searched, being remote or unreadable") => Some("unavailable"),
        // A restricted caller gets an error's details only if a second query shows them to be safe.
        outcome if outcome == expected && says("details are withheld") => Some("unavailable"),
        _ => None,
    }
}
