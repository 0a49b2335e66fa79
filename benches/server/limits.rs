//! How our server behaves at its edges. Each part starts a server of its own.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Shutdown, TcpStream},
    process::Command,
    thread,
    time::Duration,
};

use crate::{
    contenders::Product,
    database::{Database, queries_during, scope},
    exports, growth, memory,
    race::point,
    support::*,
};

type Part = (&'static str, fn(&Database) -> String);

const PARTS: [Part; 19] = [
    ("first query", first_query),
    ("identical queries", identical_queries),
    ("busy executors", busy_executors),
    ("costly inputs", costly_inputs),
    ("sessions", sessions),
    ("huge result", huge_result),
    ("cancellation", cancellation_time),
    ("large parameters", memory::large_parameters),
    ("repeated parameters", memory::repeated_parameters),
    ("EXISTS variants", memory::exists_variants),
    ("half-sent requests", memory::half_sent_requests),
    ("stdio never read", memory::stdio_never_read),
    ("many subjects", memory::many_subjects),
    ("new keys", memory::new_keys),
    ("long rows", long_rows),
    ("exports", exports::run),
    ("many tables", growth::many_tables),
    ("long inputs", growth::long_inputs),
    // Last, since its tables would slow the others' catalogue.
    ("schema search", schema_search),
];

pub(crate) fn run(database: &Database, filter: &str) {
    println!();
    for (name, part) in PARTS.into_iter().filter(|(name, _)| name.contains(filter)) {
        println!("{name}: {}", part(database));
    }
}

/// One at a time, and never the same twice, so that no result is remembered.
fn first_query(database: &Database) -> String {
    let figures =
        [Product::Ours, Product::OursWithScopes, Product::OursWithGrants].map(|product| {
            let process = product.start(database);
            let client = product.client(&process);
            let time = |number| {
                let (sql, expected) = point(number);
                milliseconds(|| client.query(&sql).says("ok", &expected[0]))
            };
            time(0);
            let mut typical = 0.0;
            let queries =
                queries_during(&database.clickhouse, || typical = median((1..=500).map(time)));
            format!(
                "{}: {typical:.2} ms, {:.2} round trips",
                product.name(),
                queries as f64 / 500.0
            )
        });
    figures.join("; ")
}

fn identical_queries(database: &Database) -> String {
    let process = Process::ours(database.setup());
    let call = || process.client().query("SELECT sleep(1), 'shared'").says("ok", "shared");
    process.client().query("SELECT count() FROM events").says("ok", "2000000");
    let queries = queries_during(&database.clickhouse, || {
        thread::scope(|scope| (0..100).for_each(|_| drop(scope.spawn(call))));
    });
    format!("100 at once reached ClickHouse {queries} time(s)")
}

/// With queries that sleep, then with queries that take every core, and then with those held to
/// one core, which shows how much of the wait is for a core.
fn busy_executors(_: &Database) -> String {
    let database = Database::start();
    database.clickhouse.run(SLOW_VIEW);
    let spin = |mark: &str| format!("SELECT sum(sipHash64(number)) AS {mark} FROM system.numbers");
    let waiting = latency_beside(&database, slow_query);
    let computing = latency_beside(&database, spin);
    let id = database.clickhouse.process_id().to_string();
    run_program(Command::new("taskset").args(["--all-tasks", "--pid", "1", &id]));
    let confined = latency_beside(&database, spin);
    format!("\n  waiting: {waiting}\n  computing: {computing}\n  computing on one core: {confined}")
}

fn latency_beside(database: &Database, query: fn(&str) -> String) -> String {
    let process = Process::ours(database.setup().env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 120));
    let (client, agent, mark) = (process.client(), agent(), unique());
    client.query("SELECT 1");
    let begin = |number| client.begin(query_call(&query(&format!("{mark}_{number}"))));
    let held: Vec<_> = (0..32).map(begin).collect();
    database.clickhouse.wait_for_running(&mark, 16);
    let p99 = |work: &dyn Fn()| {
        let paced = (0..1000).inspect(|_| thread::sleep(Duration::from_millis(2)));
        quantile(paced.map(|_| milliseconds(work)), 0.99)
    };
    let before = process.running_and_queued();
    let hit = p99(&|| assert_eq!(client.query("SELECT 1")["cached"], true));
    let url = format!("http://{}/health", process.address);
    let health = p99(&|| {
        assert_eq!(agent.get(&url).call().unwrap().body_mut().read_to_string().unwrap(), "OK");
    });
    let after = process.running_and_queued();
    let [running, queued] =
        [0, 1].map(|index| after[index].saturating_sub(before[index]).as_millis());
    assert_eq!(database.clickhouse.running(&mark), 16);
    drop(held);
    database.clickhouse.wait_for_running(&mark, 0);
    let times = format!("we ran for {running} ms and queued for a core for {queued} ms");
    format!("p99 of a cache hit {hit:.2} ms, of /health {health:.2} ms; {times}")
}

/// A scoped caller sends each of the costliest inputs in a loop, while another reads the cache.
fn costly_inputs(database: &Database) -> String {
    let process = Process::ours(database.setup().scopes(json!({KEY: scope(), "other": {}})));
    let other = process.client().header("Authorization", "Bearer other");
    // Each connection goes to another thread, so some of these share the costly caller's.
    let readers = [0; 8].map(|_| other.clone().in_session());
    let hit = |at: usize| milliseconds(|| readers[at % 8].query("SELECT 1").says("ok", "[[1]]"));
    hit(0);
    let list = |count, item: &str| vec![item; count].join(",");
    let inputs = [
        (
            "JSON values",
            json!({"query": "SELECT 1", "params": {"p": vec![json!({"a": 1}); 49_000]}}),
        ),
        (
            "long SQL",
            json!({"query": format!("SELECT {} FROM events, nowhere", list(36_000, "id+1"))}),
        ),
        (
            "a long list",
            json!({"query": "SELECT length({p:Array(UInt32)}) FROM nowhere", "params": {"p": vec![123_456; 140_000]}}),
        ),
    ];
    let figures = inputs.map(|(name, arguments)| {
        let sender = process.client_with_key().in_session();
        let message = tool_call("run_query", arguments);
        let request = sender.prepare(message);
        let request = raw_post(&process.address, &request.0, &request.1);
        thread::scope(|scope| {
            let reading = scope.spawn(|| {
                let paced = (0..2000).inspect(|_| thread::sleep(Duration::from_millis(1)));
                quantile(paced.map(hit), 0.99)
            });
            while !reading.is_finished() {
                let mut socket = TcpStream::connect(&process.address).unwrap();
                socket.write_all(&request).unwrap();
                let mut lines = BufReader::new(socket).lines().map(Result::unwrap);
                assert!(lines.any(|line| line.contains("\"result\"")));
            }
            format!("{:.1} ms beside {name}", reading.join().unwrap())
        })
    });
    format!("p99 of a cache hit is {}", figures.join(", "))
}

fn long_rows(database: &Database) -> String {
    let folder = tempfile::tempdir().unwrap();
    let setup = database.setup().env("CLICKHOUSE_MCP_EXPORT_DIR", folder.path().display());
    let process = Process::ours(setup.env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 300));
    let arguments =
        json!({"query": "SELECT repeat(repeat('x', 1000), 48000)", "export": "parquet"});
    let export = || process.client().call("run_query", arguments.clone()).says("ok", "");
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(export)));
    format!("16 Parquet exports of a 48 MB row peak at {:.0} MB", process.megabytes("VmHWM"))
}

fn sessions(database: &Database) -> String {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();

    let process = Process::ours(database.setup());
    let client = process.client();
    let open = |_| client.clone().in_session();
    let sessions: Vec<_> = (0..5000).map(open).collect();
    sessions.iter().for_each(|session| session.query("SELECT 1").says("ok", "[[1]]"));
    let idle = process.megabytes("VmRSS");
    let streams: Vec<_> = sessions.iter().map(|session| session.send("GET", Value::Null)).collect();
    assert!(streams.iter().all(|stream| stream.status() == 200) && process.descriptors() > 5000);
    format!(
        "5,000 take {idle:.0} MB, and {:.0} MB with a GET stream each",
        process.megabytes("VmRSS")
    )
}

fn huge_result(database: &Database) -> String {
    database.clickhouse.run(
        "CREATE TABLE shop.huge ENGINE = MergeTree ORDER BY tuple() AS SELECT events.* FROM numbers(5) AS n, shop.events AS events",
    );
    let process = Process::ours(database.setup());
    let client = process.client();
    client.query("SELECT count() FROM huge").says("ok", "10000000");
    let before = process.megabytes("VmRSS");
    // No LIMIT can be added to the second, so ClickHouse sends rows until it is stopped.
    for sql in ["SELECT * FROM huge", "SELECT * FROM huge UNION ALL SELECT * FROM huge"] {
        assert_eq!(client.query(sql)["truncated"], true);
    }
    thread::sleep(Duration::from_secs(1));
    format!(
        "SELECT * on 10M rows raised peak memory by {:.1} MB",
        process.megabytes("VmHWM") - before
    )
}

/// From leaving until the query is gone from system.processes, polled every 20 ms.
fn cancellation_time(_: &Database) -> String {
    let clickhouse = ClickHouse::with_shop();
    let figures = ACCOUNTS.map(|user| {
        let server = Setup::at(&clickhouse.url()).user(user).http();
        let stop = |way: usize| {
            let (mark, session) = (unique(), server.client().in_session());
            let call = query_call(&slow_query(&mark));
            let socket =
                if way == 0 { server.client() } else { session.clone() }.begin(call.clone());
            clickhouse.wait_for_running(&mark, 1);
            milliseconds(|| {
                match way {
                    0 => socket.shutdown(Shutdown::Both).unwrap(),
                    1 => drop(session.exchange(cancellation(&call))),
                    _ => drop(session.send("DELETE", Value::Null)),
                }
                clickhouse.wait_for_running(&mark, 0);
            })
        };
        format!("{user} {:.0} ms", quantile((0..15).map(|number| stop(number % 3)), 1.0))
    });
    format!("the slowest of 15, by account: {}", figures.join(", "))
}

fn schema_search(database: &Database) -> String {
    const WORDS: [&str; 12] = [
        "order", "customer", "revenue", "session", "device", "region", "invoice", "refund",
        "latency", "status", "campaign", "stock",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut words = |joint: &str| [0; 2].map(|_| WORDS[random.usize(..WORDS.len())]).join(joint);
    let mut statements = String::from("CREATE DATABASE wide ENGINE = Memory\n");
    statements += "CREATE TABLE wide.hubs (id UInt32, city String) ENGINE = Memory\n";
    statements += "INSERT INTO wide.hubs VALUES (0, 'Oslo'), (1, 'Pune'), (2, 'Lima')\n";
    for table in 0..5000 {
        let mut columns: Vec<_> = (0..37)
            .map(|column| format!("{}_{column} UInt32 COMMENT '{}'", words("_"), words(" of ")))
            .collect();
        if table == 4321 {
            columns[0] = "churnProbability Float32".into();
        }
        let name = format!("wide.{}_{table}", words("_"));
        statements += &format!(
            "CREATE TABLE {name} (id UInt32, hub_id UInt32, label String, {}) ENGINE = Memory
             INSERT INTO {name} (id, hub_id, label) SELECT number, number % 3, concat('{} ', toString(cityHash64(number, {table}))) FROM numbers(20)\n",
            columns.join(", "),
            words(" "),
        );
    }
    database.clickhouse.run(&statements);
    thread::sleep(Duration::from_secs(1));
    let process = Process::ours(database.setup());
    let client = process.client();
    let search = |query: &str, found: &str| {
        milliseconds(|| client.call("search_schema", json!({ "query": query })).says("ok", found))
    };
    let first = search("churn probabilty", "churnProbability");
    let learning = milliseconds(|| {
        while client.call("search_schema", json!({"query": "lima"})).notes().contains(" yet") {
            thread::sleep(Duration::from_secs(2));
        }
    });
    let cpu = |query: &str, found: &str| {
        search(query, found);
        let before = process.cpu_time();
        let wait = median((0..50).map(|_| search(query, found)));
        let cpu = (process.cpu_time() - before).as_secs_f64() * 1000.0 / 50.0;
        format!("{cpu:.1} ms of CPU in {wait:.0} ms")
    };
    let question =
        "What was the average refund latency by device and region for each campaign in Lima?";
    format!(
        "among 5,000 tables and 200,000 columns, {first:.0} ms the first time, and {:.0} s to read their values; then {} for a rare name, {} for common words and {} for a question, in {:.0} MB",
        learning / 1000.0,
        cpu("churn probabilty", "churnProbability"),
        cpu("order revenue", "revenue"),
        cpu(question, "Lima"),
        process.megabytes("VmRSS")
    )
}
