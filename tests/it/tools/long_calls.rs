//! The `timeout` argument, and the executors that long calls leave free.

use crate::support::*;

fn setup() -> Setup {
    Setup::new()
        .env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 1)
        .env("CLICKHOUSE_MCP_MAX_QUERY_TIMEOUT", 120)
        .env("CLICKHOUSE_MCP_AUTH_TOKEN", "open")
        .scopes(json!({"narrow": {"allowedTables": ["slow", "events"]}}))
}

#[test]
fn a_call_may_outlast_the_usual_limit_up_to_the_ceiling() {
    let server = setup().http();
    let sql = "SELECT count() FROM (SELECT 1 FROM slow LIMIT 25)";
    std::thread::scope(|scope| {
        for client in ["open", "narrow"].map(|key| server.client_with(key)) {
            scope.spawn(move || {
                let mut call = tool_call("run_query", json!({"query": sql, "timeout": "60"}));
                call["params"]["_meta"] = json!({"progressToken": 1});
                let messages = client.exchange(call);
                assert_eq!(Reply::of(messages.last().unwrap())["rows"], json!([[25]]));
                assert_eq!(messages[0]["method"], "notifications/progress");
            });
        }
    });
    let client = server.client_with("open");
    client.fresh(sql).says("timeout", "a longer `timeout`, up to 120 s");
    let asking =
        |timeout: Value| client.call("run_query", json!({"query": "SELECT 1", "timeout": timeout}));
    asking(json!(121)).says("invalid_argument", "at most 120 s");
    asking(json!(1e300)).says("invalid_argument", "at most 120 s");
    asking(json!(-1)).says("invalid_argument", "number of seconds");
    asking(json!("soon")).says("invalid_argument", "number of seconds");
    assert_eq!(asking(json!(120)).outcome(), "ok");
    // Zero means the usual second, which is enough for a cached answer.
    assert_eq!(asking(json!(0)).outcome(), "ok");
    let slow = json!({"table": "slow", "interval": "none", "timeout": 1.5});
    client.call("aggregate", slow).says("timeout", "1.5 s");
    let tools = client.ask("tools/list", json!({}));
    assert_eq!(tools["result"]["tools"][0]["inputSchema"]["properties"]["timeout"]["maximum"], 120);
}

#[test]
fn long_calls_leave_executors_for_the_rest() {
    let server =
        setup().env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 30).env("CLICKHOUSE_MCP_MAX_WORKERS", 4).http();
    let client = server.client_with("open");
    let mark = unique();
    let long = |n| json!({"query": slow_query(&format!("{mark}_{n}")), "timeout": 100});
    let sockets: Vec<_> = (0..6).map(|n| client.begin(tool_call("run_query", long(n)))).collect();
    eventually("four wait", || server.metric("queue_depth") == 4.0);
    CLICKHOUSE.wait_for_running(&mark, 2);
    assert_eq!(client.query("SELECT count() FROM events")["rows"], json!([[2400]]));
    // It joins a long call's query, and still leaves at its own time.
    let joining = json!({"query": long(0)["query"], "timeout": 0.2});
    assert_eq!(client.call("run_query", joining).outcome(), "timeout");
    assert_eq!(CLICKHOUSE.running(&mark), 2);
    drop(sockets);
    CLICKHOUSE.wait_for_running(&mark, 0);
}

#[test]
fn the_ceiling_is_the_usual_limit_unless_raised() {
    let asking = |setup: Setup, timeout| {
        setup.stdio().call("run_query", json!({"query": "SELECT 1", "timeout": timeout}))
    };
    asking(Setup::new(), 31).says("invalid_argument", "CLICKHOUSE_MCP_MAX_QUERY_TIMEOUT");
    let alone = setup().env("MCP_API_KEY", "narrow").env("CLICKHOUSE_MCP_MAX_WORKERS", 1);
    asking(alone, 2).says("invalid_argument", "at most 1 s");
    let (is_ok, printed) = Setup::new().env("CLICKHOUSE_MCP_MAX_QUERY_TIMEOUT", 5).check();
    assert!(!is_ok && printed.contains("is below CLICKHOUSE_MCP_QUERY_TIMEOUT"), "{printed}");
}
