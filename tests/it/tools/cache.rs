//! The result cache, and queries shared in flight.

use crate::support::*;

/// Gives another number each time that it runs, though its text does not say so.
const ROLL: &str = "SELECT n FROM dice";

fn with_dice() -> Setup {
    Setup::new().database(&CLICKHOUSE.database_with("CREATE VIEW dice AS SELECT rand64() AS n"))
}

#[test]
fn hits_say_so_and_the_oldest_entry_goes_first() {
    let client = with_dice().env("CACHE_MAX_ENTRIES", 2).stdio();
    let first = client.query(ROLL);
    let again = client.query(ROLL);
    assert_eq!(
        (&first["cached"], &again["cached"], &first["rows"]),
        (&json!(false), &json!(true), &again["rows"])
    );
    assert!(again["age_ms"].is_u64() && first.json.get("age_ms").is_none());
    client.query("SELECT 2");
    // A hit does not renew an entry.
    client.query(ROLL);
    client.query("SELECT 3");
    assert_eq!(client.query("SELECT 2")["cached"], true);
    let mut stats = client.call("cache_stats", json!({})).json;
    assert!(stats["bytes"].take().as_u64() > Some(0));
    assert_eq!(
        stats,
        json!({"entries": 2, "max_entries": 2, "ttl_ms": 60000, "bytes": null, "hits": 3, "misses": 3, "evictions": 1})
    );
    assert_eq!(client.call("clear_cache", json!({}))["cleared"], 2);
    assert_eq!(client.query("SELECT 2")["cached"], false);
}

#[test]
fn fresh_replaces_an_entry_and_parameters_tell_entries_apart() {
    let client = with_dice().stdio();
    let old = client.query(ROLL);
    let new = client.fresh(ROLL);
    assert_ne!(old["rows"], new["rows"]);
    assert_eq!(client.query(ROLL)["rows"], new["rows"]);
    for n in [1, 2] {
        assert_eq!(
            client.call("run_query", json!({"query": "SELECT {n:UInt8}", "params": {"n": n}}))["rows"],
            json!([[n]])
        );
    }
}

#[test]
fn errors_and_catalogue_look_ups_are_not_kept() {
    let database = CLICKHOUSE.database_with("");
    let client = Setup::new().database(&database).stdio();
    assert_eq!(client.query("SELECT * FROM late").outcome(), "not_found");
    CLICKHOUSE.run(&format!("CREATE TABLE {database}.late (a UInt8) ENGINE = Memory"));
    assert_eq!(client.call("describe_table", json!({"table": "late"}))["engine"], "Memory");
    assert_eq!(client.call("list_tables", json!({}))["total_tables"], 1);
    assert_eq!(client.call("cache_stats", json!({}))["entries"], 0);
    assert_eq!(client.query("SELECT * FROM late")["row_count"], 0);
}

#[test]
fn entries_expire_and_a_zero_ttl_keeps_none() {
    let off = with_dice().env("CACHE_TTL_MS", 0).stdio();
    assert_ne!(off.query(ROLL)["rows"], off.query(ROLL)["rows"]);
    let brief = with_dice().env("CACHE_TTL_MS", 200).stdio();
    let first = brief.query(ROLL);
    eventually("expiry", || brief.query(ROLL)["rows"] != first["rows"]);
}

#[test]
fn a_hundred_identical_queries_reach_clickhouse_once() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let mark = unique();
    let server = Setup::at(&proxy.url()).env("CACHE_TTL_MS", 0).http();
    server.client().query("SELECT 1");
    proxy.set(Fault::Hang);
    std::thread::scope(|scope| {
        let calls: Vec<_> = (0..100)
            .map(|_| scope.spawn(|| server.client().query(&format!("SELECT 7 AS {mark}"))))
            .collect();
        eventually("all are waiting", || server.metric("cache_misses_total") == 101.0);
        proxy.set(Fault::None);
        calls.into_iter().for_each(|call| assert_eq!(call.join().unwrap()["rows"], json!([[7]])));
    });
    assert_eq!(CLICKHOUSE.logged("count()", &format!("position(query, '{mark}')")), "1");
}

#[test]
fn a_call_that_joins_a_query_late_outlives_the_one_that_began_it() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let server = Setup::at(&proxy.url()).http();
    server.client().query("SELECT 1").says("ok", "[[1]]");
    proxy.set(Fault::Hang);
    std::thread::scope(|scope| {
        let first = scope.spawn(|| server.client().query_within(1, "SELECT 7"));
        eventually("the first is in", || server.metric("cache_misses_total") == 2.0);
        let late = scope.spawn(|| server.client().query("SELECT 7"));
        assert_eq!(first.join().unwrap().outcome(), "timeout");
        proxy.set(Fault::None);
        assert_eq!(late.join().unwrap()["rows"], json!([[7]]));
    });
}

/// Here ClickHouse has the query, and its own time limit is the first call's.
#[test]
fn a_call_that_joins_a_slow_query_late_has_its_own_deadline() {
    let server = Setup::new().http();
    server.client().query("SELECT 1").says("ok", "[[1]]");
    // It sleeps for two and a half seconds.
    let sql = "SELECT count() FROM (SELECT * FROM slow LIMIT 25)";
    std::thread::scope(|scope| {
        let first = scope.spawn(|| server.client().query_within(1, sql));
        eventually("the first is in", || server.metric("cache_misses_total") == 2.0);
        assert_eq!(server.client().query(sql)["rows"], json!([[25]]));
        assert_eq!(first.join().unwrap().outcome(), "timeout");
    });
}

#[test]
fn a_moving_value_is_never_kept_and_a_window_that_ends_now_is() {
    let client = Setup::new().stdio();
    for (query, is_kept) in [
        ("SELECT now64()", false),
        ("SELECT NOW() - max(ts) FROM events WHERE ts < now()", false),
        ("SELECT t FROM (SELECT now() AS t) WHERE t > 0", false),
        ("SELECT today() FROM events WHERE id = 0 UNION ALL SELECT today()", false),
        ("SELECT rand()", false),
        ("SELECT generateUUIDv4()", false),
        ("SELECT id FROM events WHERE id < 9 ORDER BY rand() LIMIT 1", false),
        ("SELECT count() FROM system.processes", false),
        ("SELECT 1 WHERE 1 IN (SELECT value FROM `system`.metrics)", false),
        ("SELECT count() FROM system.{live:Identifier}", false),
        ("SHOW PROCESSLIST", false),
        ("SELECT count() FROM events WHERE ts > now() - INTERVAL 1 DAY", true),
        ("SELECT count() FROM events WHERE ts > (SELECT today() - 1)", true),
        ("SELECT 'now()' AS rand, 1 AS now FROM system.one", true),
    ] {
        let ask =
            || client.call("run_query", json!({"query": query, "params": {"live": "merges"}}));
        assert_eq!([&ask()["cached"], &ask()["cached"]], [false, is_kept], "{query}");
    }
    let recent = || client.call("aggregate", json!({"table": "events", "last": "7d"}));
    assert_eq!([&recent()["cached"], &recent()["cached"]], [false, true]);
}
