//! ClickHouse down, restarted, hung or cut off.

use std::{sync::atomic::Ordering, time::Instant};

use crate::support::*;

#[test]
fn the_server_starts_while_clickhouse_is_down_and_survives_restarts() {
    let mut clickhouse = ClickHouse::with_shop();
    clickhouse.kill();
    let server = Setup::at(&clickhouse.url()).http();
    let mark = unique();
    let client = server.client().in_session();
    for _ in 0..2 {
        assert_eq!(client.tools().as_array().unwrap().len(), BUILT_IN);
        client.fresh("SELECT 1").says("unavailable", "cannot be reached");
        eventually("unhealthy", || server.get("/health").0 == 503);
        clickhouse.start_again();
        assert_eq!(client.fresh("SELECT count() FROM events")["rows"], json!([[2400]]));
        eventually("healthy", || server.get("/health") == (200, "OK".into()));
        std::thread::scope(|scope| {
            let running = scope.spawn(|| client.query(&slow_query(&mark)));
            clickhouse.wait_for_running(&mark, 1);
            clickhouse.kill();
            assert_eq!(running.join().unwrap().outcome(), "unavailable");
        });
    }
}

#[test]
fn a_reply_cut_off_anywhere_is_never_a_success() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let client = Setup::at(&proxy.url()).stdio();
    let sql = "SELECT number + 1000 FROM numbers(900)";
    assert_eq!(client.fresh(sql)["row_count"], 900);
    // Each row is five bytes, so one of any five cuts in a row falls between two rows.
    for bytes in [1, 100, 2000, 2001, 2002, 2003, 2004, 4500] {
        proxy.set(Fault::CutAfter(bytes));
        assert_eq!(client.fresh(sql).outcome(), "unavailable", "{bytes}");
        proxy.set(Fault::None);
        assert_eq!(client.fresh(sql)["row_count"], 900);
    }
}

#[test]
fn a_look_up_cut_off_anywhere_is_never_a_shorter_list() {
    let creates: String = (0..20)
        .map(|n| format!("CREATE TABLE t{n} (a UInt8) ENGINE = Memory COMMENT '{n:0200}'\n"))
        .collect();
    let database = CLICKHOUSE.database_with(&creates);
    let proxy = Proxy::to(CLICKHOUSE.port);
    let client = Setup::at(&proxy.url()).stdio();
    let list = || client.call("list_tables", json!({"database": database}));
    assert_eq!(list()["total_tables"], 20);
    // The comments alone take 4,000 bytes.
    for bytes in [1, 100, 1000, 2000, 3000, 4000] {
        proxy.set(Fault::CutAfter(bytes));
        assert_eq!(list().outcome(), "unavailable", "{bytes}");
        proxy.set(Fault::None);
        assert_eq!(list()["total_tables"], 20);
    }
}

#[test]
fn a_stale_connection_is_retried() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let client = Setup::at(&proxy.url()).stdio();
    client.query("SELECT count() FROM events");
    let before = proxy.connections.load(Ordering::Relaxed);
    proxy.set(Fault::StaleBefore(Instant::now()));
    assert_eq!(client.query("SELECT 1")["rows"], json!([[1]]));
    assert!(proxy.connections.load(Ordering::Relaxed) > before);
}

#[test]
fn a_service_that_is_slow_to_wake_times_out_and_then_works() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    proxy.set(Fault::Hang);
    let [hasty, patient] = [0; 2].map(|_| Setup::at(&proxy.url()).http());
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| patient.client().query("SELECT 1"));
        hasty.client().query_within(1, "SELECT 1").says("timeout", "wake");
        assert_eq!(hasty.get("/health").0, 503);
        proxy.set(Fault::None);
        assert_eq!(waiting.join().unwrap()["rows"], json!([[1]]));
        assert_eq!(hasty.client().query("SELECT 1")["rows"], json!([[1]]));
    });
}

#[test]
fn a_caller_who_leaves_does_not_end_the_probe_that_others_wait_for() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let probes = || {
        String::from_utf8_lossy(&proxy.sent.lock().unwrap())
            .matches("version(), timezone()")
            .count()
    };
    proxy.set(Fault::Hang);
    let client = Setup::at(&proxy.url()).stdio();
    client.query_within(1, "SELECT 1").says("timeout", "wake");
    client.query_within(1, "SELECT 2").says("timeout", "wake");
    proxy.set(Fault::None);
    client.query("SELECT 3").says("ok", "[[3]]");
    assert_eq!(probes(), 1);
}

#[test]
fn a_dead_or_hung_replica_is_skipped_and_later_tried_again() {
    let [first, second] = [0; 2].map(|_| Proxy::to(CLICKHOUSE.port));
    let server = Setup::at(&format!("{}, {}", first.url(), second.url())).http();
    let goes_to = |proxy: &Proxy| {
        let mark = unique();
        server.client().query(&format!("SELECT '{mark}'")).outcome() == "ok"
            && String::from_utf8_lossy(&proxy.sent.lock().unwrap()).contains(&mark)
    };
    assert!(goes_to(&first));
    for fault in [
        Fault::Down,
        Fault::Answer("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n"),
        Fault::Hang,
    ] {
        let before = server.logs("replica_down").len();
        first.set(fault);
        if fault == Fault::Hang {
            // A query that a hung replica has taken cannot be told from a slow one, and is lost.
            assert_eq!(server.client().query_within(1, "SELECT 1").outcome(), "timeout");
            eventually("it is given up", || server.logs("replica_down").len() > before);
        }
        assert!(goes_to(&second) && server.get("/health").0 == 200);
        first.set(Fault::None);
        eventually("the first is used again", || goes_to(&first));
    }
}

#[test]
fn queries_that_wait_for_a_frozen_shard_keep_their_workers() {
    use rustix::process::{Pid, Signal, kill_process};

    let [front, frozen] = two_shards();
    let signal = |signal| kill_process(Pid::from_raw(frozen.process_id() as i32).unwrap(), signal);
    for node in [&front, &frozen] {
        node.run(
            "CREATE TABLE own ENGINE = Memory AS SELECT 1 AS n
             CREATE TABLE whole AS own ENGINE = Distributed(two, default, own)",
        );
    }
    let setup = Setup::at(&front.url()).database("default").env("CLICKHOUSE_MCP_MAX_WORKERS", 2);
    let server = setup.scopes(json!({"single": {"maxConcurrentQueries": 1}, "free": {}})).http();
    let [single, free] = ["single", "free"].map(|key| server.client_with(key));
    let sql = |number| format!("SELECT sum(n) + {number} AS stuck FROM whole");
    assert_eq!(free.query(&sql(0))["rows"], json!([[2]]));
    signal(Signal::STOP).unwrap();
    for number in 1..=3 {
        assert_eq!(single.query_within(1, &sql(number)).outcome(), "timeout");
    }
    assert_eq!(free.query("SELECT 8")["rows"], json!([[8]]));
    for number in 4..=6 {
        assert_eq!(free.query_within(1, &sql(number)).outcome(), "timeout");
    }
    let ours = front.run("SELECT count() FROM system.processes WHERE startsWith(query_id, 'mcp-')");
    signal(Signal::CONT).unwrap();
    assert!(["1", "2"].contains(&&*ours), "{ours}");
    assert_eq!(single.query("SELECT 9")["rows"], json!([[9]]));
}
