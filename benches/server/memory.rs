//! What a careless or greedy caller can make the server hold.

use std::{
    collections::BTreeMap,
    io::Write,
    net::TcpStream,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use crate::{contenders::Product, database::Database, support::*};

/// Long enough for the allocator to hand freed memory back.
const SETTLING: Duration = Duration::from_secs(2);

pub(crate) fn large_parameters(database: &Database) -> String {
    let call = |process: &Process, query: &str, value: &Value| {
        let arguments = json!({"query": query, "params": {"p": value}});
        process.client().call("run_query", arguments).outcome().to_owned()
    };
    // The smaller is within ClickHouse's own limit for a field.
    let kept = [100_000, 4_000_000].map(|bytes| {
        let (process, value) = (Process::ours(database.setup()), json!("x".repeat(bytes)));
        let before = process.megabytes("VmRSS");
        let outcomes: Vec<_> =
            (0..100).map(|n| call(&process, &format!("SELECT {n}"), &value)).collect();
        thread::sleep(SETTLING);
        let kept = process.megabytes("VmRSS") - before;
        format!("100 calls with {bytes} unused bytes ({}) keep {kept:.0} MB", outcomes[99])
    });
    let (process, array) = (Process::ours(database.setup()), json!(vec![1; 1_950_000]));
    let outcomes = thread::scope(|scope| {
        let queries =
            [0, 1, 2, 3, 4, 5, 6, 7].map(|n| format!("SELECT {n}, length({{p:Array(UInt8)}})"));
        let calls = queries.map(|query| {
            let (call, process, array) = (&call, &process, &array);
            scope.spawn(move || call(process, &query, array))
        });
        calls.map(|call| call.join().unwrap())
    });
    let peak = process.megabytes("VmHWM");
    format!(
        "{}; 8 at once with a 3.9 MB array ({}) peak at {peak:.0} MB",
        kept.join("; "),
        outcomes[0]
    )
}

pub(crate) fn exists_variants(_: &Database) -> String {
    let database = Database::start();
    database.add_tables("hidden", 11_000);
    let scopes = json!({KEY: {"allowedTables": ["events"]}});
    let process = Process::ours(database.setup().scopes(scopes));
    let client = process.client_with_key();
    let ask = |n: usize| client.query(&format!("EXISTS events /* {n} */")).says("ok", "[[1]]");
    ask(0);
    let before = process.megabytes("VmRSS");
    (1..=200).for_each(ask);
    thread::sleep(SETTLING);
    let after = process.megabytes("VmRSS");
    format!("with 11,000 hidden tables, {before:.0} MB after one and {after:.0} MB after 200 more")
}

pub(crate) fn half_sent_requests(database: &Database) -> String {
    const PATIENCE: Duration = Duration::from_secs(60);
    let filler = "x".repeat(400_000);
    let keyed = format!(
        "Authorization: Bearer {KEY}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream"
    );
    let figures = [
        ("short headers", "X: x".into()),
        ("long headers", format!("X: {filler}")),
        ("bodies with a key", format!("{keyed}\r\nContent-Length: 800000\r\n\r\n{filler}")),
    ]
    .map(|(name, rest)| {
        let process = Process::ours(database.setup().scopes(json!({KEY: {}})));
        thread::sleep(SETTLING);
        let (before, idle) = (process.megabytes("VmRSS"), process.descriptors());
        let request = format!("POST /mcp HTTP/1.1\r\nHost: {}\r\n{rest}", process.address);
        let open = |_| {
            let mut socket = TcpStream::connect(&process.address).unwrap();
            socket.set_write_timeout(Some(Duration::from_millis(100))).unwrap();
            // The server may refuse it, or stop reading, part-way.
            let _ = socket.write_all(request.as_bytes());
            socket
        };
        let _sockets: Vec<_> = (0..500).map(open).collect();
        let sent = Instant::now();
        thread::sleep(Duration::from_millis(500));
        while process.descriptors() > idle && sent.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(100));
        }
        let (peak, left) =
            (process.megabytes("VmHWM") - before, process.descriptors().saturating_sub(idle));
        format!(
            "\n  500 {name}: {peak:.0} MB more at the peak; {left} open after {:.0?}",
            sent.elapsed()
        )
    });
    figures.concat()
}

pub(crate) fn stdio_never_read(database: &Database) -> String {
    const REQUESTS: usize = 20_000;
    let mut command = database.setup().0;
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut stdin, written) = (child.stdin.take().unwrap(), AtomicUsize::new(0));
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    writeln!(stdin, "{}\n{initialized}", initialize()).unwrap();
    // Each reply is near the cap of 50 KB.
    let call = || query_call("SELECT note, note FROM events LIMIT 1000");
    let write = |_| writeln!(stdin, "{}", call()).is_ok();
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..REQUESTS).map(write).take_while(|sent| *sent).for_each(|_| {
                written.fetch_add(1, Ordering::Relaxed);
            })
        });
        let mut taken = usize::MAX;
        while taken != written.load(Ordering::Relaxed) {
            taken = written.load(Ordering::Relaxed);
            thread::sleep(SETTLING);
        }
        let peak = megabytes(child.id(), "VmHWM");
        let _ = (child.kill(), child.wait());
        format!("it took {taken} of {REQUESTS} requests, and peaked at {peak:.0} MB")
    })
}

/// The resident memory after each quarter of `count` steps.
fn by_quarters(process: &Process, count: u32, step: impl Fn(u32)) -> String {
    let sizes = [0, 1, 2, 3].map(|quarter| {
        (count / 4 * quarter..count / 4 * (quarter + 1)).for_each(&step);
        process.megabytes("VmRSS")
    });
    format!("{sizes:.0?} MB after each quarter of {count}")
}

/// They come at a rate that stays under the cap on subjects that are active at once.
pub(crate) fn many_subjects(database: &Database) -> String {
    let key = Key::new(jsonwebtoken::Algorithm::ES256);
    let issuer = Issuer::start(&key);
    let scopes = json!({KEY: {"auth": "key"}, "analyst": {"auth": "jwt", "maxCallsPerMinute": 9}});
    let process = Process::ours(issuer.trusted_by(database.setup().scopes(scopes)));
    let (client, started) = (process.client(), Instant::now());
    by_quarters(&process, 120_000, |number| {
        thread::sleep((Duration::from_millis(2) * number).saturating_sub(started.elapsed()));
        let claims = json!({"sub": format!("subject-{number}")});
        let token = format!("Bearer {}", key.sign(&issuer.claims(claims)));
        assert_eq!(client.clone().header("Authorization", &token).status(), 200);
    })
}

/// Each reload replaces one key with another, which then runs a query.
pub(crate) fn new_keys(database: &Database) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let write = |key: &str| {
        let scopes = json!({KEY: {}, key: {"allowedTables": ["events"]}});
        std::fs::write(&file, scopes.to_string()).unwrap();
    };
    write("first");
    let process =
        Process::ours(database.setup().env("MCP_AUTH_SCOPES_FILE", file.path().display()));
    let anonymous = process.client();
    by_quarters(&process, 4000, |number| {
        write(&format!("key-{number}"));
        process.reload();
        let client = anonymous.clone().header("Authorization", &format!("Bearer key-{number}"));
        eventually("the new key", || client.status() == 200);
        client.query("SELECT id FROM events WHERE id = 7").says("ok", "[[7]]");
    })
}

/// Each request is small, but its column's name has the parameter's value once for each use.
pub(crate) fn repeated_parameters(database: &Database) -> String {
    const CALLS: usize = 200;
    let process = Product::OursWithScopes.start(database);
    let sql = format!("SELECT length(concat({}))", ["{p:String}"; 600].join(","));
    let call = |number: usize| {
        let params = json!({"p": format!("{number:x>8000}")});
        let reply =
            process.client_with_key().call("run_query", json!({"query": sql, "params": params}));
        reply.outcome().to_owned()
    };
    let mut outcomes = BTreeMap::<_, usize>::new();
    thread::scope(|scope| {
        let calls: Vec<_> = (0..CALLS).map(|number| scope.spawn(move || call(number))).collect();
        calls.into_iter().for_each(|it| *outcomes.entry(it.join().unwrap()).or_default() += 1);
    });
    assert!(outcomes.contains_key("ok"), "{outcomes:?}");
    format!("{CALLS} calls at once peak at {:.0} MB: {outcomes:?}", process.megabytes("VmHWM"))
}
