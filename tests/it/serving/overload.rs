//! The pool, its queue, and the caps on sessions.

use crate::support::*;

#[test]
fn the_pool_bounds_clickhouse_and_a_full_queue_is_busy_only_for_whoever_filled_it() {
    let setup =
        Setup::new().env("CLICKHOUSE_MCP_MAX_WORKERS", 2).env("CLICKHOUSE_MCP_QUEUE_DEPTH", 3);
    let server = setup.scopes(json!({"greedy": {}, "modest": {}})).http();
    let mark = unique();
    let [greedy, modest] = ["greedy", "modest"].map(|key| server.client_with(key));
    greedy.query("SELECT count() FROM events");
    let begin = |n| greedy.begin(query_call(&slow_query(&format!("{mark}_{n}"))));
    let [first, _second] = [0, 1].map(begin);
    CLICKHOUSE.wait_for_running(&mark, 2);
    let _queued = [2, 3, 4].map(begin);
    eventually("the queue is full", || server.metric("queue_depth") == 3.0);
    assert_eq!((CLICKHOUSE.running(&mark), server.metric("executors_busy")), (2, 2.0));
    assert_eq!(greedy.query("SELECT 2").outcome(), "busy");
    assert_eq!(
        (&greedy.query("SELECT count() FROM events")["cached"], server.get("/health").0),
        (&json!(true), 200)
    );

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| modest.query("SELECT 3"));
        eventually("a greedy query made way", || {
            server.metric("refusals_total{kind=\"busy\"}") == 2.0
        });
        drop(first);
        assert_eq!(waiting.join().unwrap()["rows"], json!([[3]]));
    });
    assert_eq!(server.logs("overload").len(), 1);
}

#[test]
fn the_deadline_counts_time_in_the_queue() {
    let setup = Setup::new().env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600);
    let server = setup.env("CLICKHOUSE_MCP_MAX_WORKERS", 1).http();
    let mark = unique();
    let _holding_the_executor = server.client().begin(query_call(&slow_query(&mark)));
    CLICKHOUSE.wait_for_running(&mark, 1);
    assert_eq!(server.client().query_within(1, "SELECT 1").outcome(), "timeout");
    assert_eq!(CLICKHOUSE.running(&mark), 1);
}

#[test]
fn sessions_are_capped_but_one_caller_cannot_take_them_all() {
    let server =
        Setup::new().env("CLICKHOUSE_MCP_MAX_SESSIONS", 3).scopes(json!({"a": {}, "b": {}})).http();
    let held = [0; 3].map(|_| server.client_with("a").in_session());
    assert_eq!(server.client_with("a").send("POST", initialize()).status(), 503);
    assert_eq!(
        (server.client_with("a").status(), server.client_with("b").in_session().status()),
        (200, 200)
    );
    assert_eq!(held.map(|session| session.status()), [200; 3]);
    assert_eq!(server.metric("sessions"), 3.0);
}

#[test]
fn an_idle_session_is_freed_and_then_goes_on() {
    let server = Setup::new().env("CLICKHOUSE_MCP_SESSION_IDLE_TIMEOUT", 2).http();
    let listening = server.client().in_session();
    let stream = listening.send("GET", Value::Null);
    assert_eq!(stream.headers()["content-type"], "text/event-stream");
    let idle = server.client().in_session();
    eventually("expiry", || server.metric("sessions") == 1.0);
    assert_eq!((idle.status(), listening.status()), (200, 200));
}

#[test]
fn a_caller_who_fills_the_queue_and_lists_databases_holds_up_nobody_else() {
    const QUEUED: usize = 100;
    for greedy_scope in [json!({}), json!({"deniedTables": ["billing"]})] {
        let database = CLICKHOUSE.database_with("");
        let mark = unique();
        let server = Setup::new()
            .database(&database)
            .env("CLICKHOUSE_MCP_MAX_WORKERS", 2)
            .env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 100)
            .scopes(json!({"greedy": greedy_scope, "modest": {"allowedTables": ["late"]}}))
            .http();
        let [greedy, modest] = ["greedy", "modest"].map(|key| server.client_with(key));
        let begin = |n| greedy.begin(query_call(&format!("SELECT sleep(0.5) AS {mark}_{n}")));
        let _queued: Vec<_> = (0..QUEUED).map(begin).collect();
        let finished = || {
            let calls = server.logs("tool_call");
            calls.iter().filter(|line| line["query"].to_string().contains(&mark)).count()
        };
        eventually("most are queued", || server.metric("queue_depth") > QUEUED as f64 / 2.0);
        let _listing = greedy.begin(tool_call("list_databases", json!({})));
        let before = finished();
        eventually("the listing has had time to queue", || finished() > before);

        // A new table, so that this call needs the catalogue to be read again.
        CLICKHOUSE.run(&format!("CREATE TABLE {database}.late ENGINE = Memory AS SELECT 3 AS a"));
        assert_eq!(modest.query("SELECT a FROM late")["rows"], json!([[3]]));
        assert!(finished() < QUEUED * 3 / 4, "it waited for {} of theirs", finished());
    }
}

#[test]
fn the_largest_queries_are_answered_or_refused() {
    let list =
        |count, item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(",");
    let scope = json!({"allowedTables": ["users"], "allowedColumns": {"users": ["id"]}});
    let server = Setup::new().scopes(json!({ "k": scope })).http();
    let client = server.client_with("k");
    let ctes = list(6000, |n| format!("c{n} AS(SELECT 1)"));
    for (sql, outcomes) in [
        (
            format!("SELECT 1 IN {}a", "a.".repeat(78_000)),
            &["forbidden", "invalid_argument", "query_failed"][..],
        ),
        (
            format!("SELECT 1 FROM {}a", "a.".repeat(78_000)),
            &["forbidden", "invalid_argument", "query_failed"],
        ),
        (
            format!("WITH {ctes} SELECT 1 FROM {},billing", list(30_000, |_| "c1".into())),
            &["forbidden", "invalid_argument"],
        ),
        (
            format!("SELECT 1 FROM {}", list(30_000, |n| format!("t{n}"))),
            &["forbidden", "invalid_argument"],
        ),
        (
            format!("WITH {} SELECT * FROM c7", list(2000, |n| format!("c{n} AS(SELECT 1)"))),
            &["ok"],
        ),
    ] {
        let reply = client.query(&sql);
        assert!(outcomes.contains(&reply.outcome()), "{}: {}", &sql[..40], reply.text);
        assert!(reply.text.len() < 5000, "{}", &sql[..40]);
    }
    assert_eq!(client.query("SELECT count() FROM users")["rows"], json!([[100]]));
}

#[test]
fn a_long_parameter_may_be_used_often_but_not_without_end() {
    let server = Setup::new().scopes(json!({"k": {"allowedTables": ["events"]}})).http();
    let call = |uses: usize| {
        let query = format!("SELECT length({})", vec!["{p:String}"; uses].join(") + length("));
        let arguments = json!({"query": query, "params": {"p": "x".repeat(120_000)}});
        server.client_with("k").call("run_query", arguments)
    };
    assert_eq!(call(10)["rows"], json!([[1_200_000]]));
    call(2000).says("invalid_argument", "once for each use");
}
