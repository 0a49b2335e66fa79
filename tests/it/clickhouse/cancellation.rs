//! However a call ends, its query does not go on inside ClickHouse.

use std::io::Read;

use rustix::process::Signal;

use crate::support::*;

/// `narrow2` may not KILL, so its queries are stopped by closing their connection.
fn under_each_account(test: impl Fn(Setup, &str) + Sync) {
    std::thread::scope(|scope| {
        for user in ["default", "readonly1", "readonly2", "narrow2"] {
            let test = &test;
            scope.spawn(move || {
                let mark = unique();
                // So that nothing but the cancellation can end the query while we wait.
                test(Setup::new().user(user).env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600), &mark);
                CLICKHOUSE.wait_for_running(&mark, 0);
            });
        }
    });
}

#[test]
fn a_timeout_stops_the_query() {
    under_each_account(|setup, mark| {
        let setup = setup.env("CLICKHOUSE_MCP_MAX_QUERY_TIMEOUT", 60);
        let client = setup.env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 2).stdio();
        // So that the limit is spent on the query, not on learning the account.
        client.query_within(60, "SELECT 1").says("ok", "[[1]]");
        client.query(&slow_query(mark)).says("timeout", "did not finish");
        assert_eq!(CLICKHOUSE.logged("count()", &format!("position(query, '{mark}')")), "1");
        CLICKHOUSE.wait_for_running(mark, 0);
    });
}

#[test]
fn each_way_of_leaving_over_http_stops_the_query() {
    under_each_account(|setup, mark| {
        let server = setup.http();
        let call = query_call(&slow_query(mark));
        let session = server.client().in_session();
        type Leave<'a> = &'a dyn Fn(&mut std::net::TcpStream);
        let ways: [(&HttpClient, Leave); 3] = [
            (&server.client(), &|socket| socket.shutdown(std::net::Shutdown::Both).unwrap()),
            (&session, &|_| {
                session.exchange(cancellation(&call));
            }),
            (&session, &|_| assert!(session.send("DELETE", Value::Null).status().is_success())),
        ];
        for (client, leave) in ways {
            let mut socket = client.clone().header("Connection", "close").begin(call.clone());
            CLICKHOUSE.wait_for_running(mark, 1);
            leave(&mut socket);
            CLICKHOUSE.wait_for_running(mark, 0);
            // The response ends too, so that no client is left waiting.
            let _ = socket.read_to_end(&mut Vec::new());
        }
        eventually("executors are free", || server.metric("executors_busy") == 0.0);
    });
}

#[test]
fn cancelling_or_closing_stdin_stops_the_query() {
    under_each_account(|setup, mark| {
        let mut client = setup.stdio();
        let call = query_call(&slow_query(mark));
        client.write(call.to_string().as_bytes());
        CLICKHOUSE.wait_for_running(mark, 1);
        client.exchange(cancellation(&call));
        CLICKHOUSE.wait_for_running(mark, 0);
        client.write(query_call(&slow_query(mark)).to_string().as_bytes());
        CLICKHOUSE.wait_for_running(mark, 1);
        client.close_stdin();
        assert!(client.server.exit_status().success());
    });
}

#[test]
fn reaching_the_cap_stops_the_query() {
    under_each_account(|setup, mark| {
        let client = setup.stdio();
        let reply = client.query(&format!(
            "SELECT number AS {mark} FROM numbers(200000) UNION ALL SELECT count() FROM slow"
        ));
        assert_eq!(reply["truncated"], true);
        assert_eq!(CLICKHOUSE.logged("count()", &format!("position(query, '{mark}')")), "1");
        CLICKHOUSE.wait_for_running(mark, 0);
    });
}

#[test]
fn a_shared_query_goes_on_until_its_last_caller_leaves() {
    let server = Setup::new().user("readonly1").http();
    let mark = unique();
    let [first, second] = [0; 2].map(|_| server.client().begin(query_call(&slow_query(&mark))));
    eventually("both wait", || server.metric("cache_misses_total") == 2.0);
    CLICKHOUSE.wait_for_running(&mark, 1);
    drop(first);
    eventually("one has left", || {
        server.metric("tool_calls_total{outcome=\"cancelled\",tool=\"run_query\"}") == 1.0
    });
    assert_eq!(
        (server.metric("queries_total{outcome=\"cancelled\"}"), CLICKHOUSE.running(&mark)),
        (0.0, 1)
    );
    drop(second);
    CLICKHOUSE.wait_for_running(&mark, 0);
}

#[test]
fn sigterm_lets_a_call_finish() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let mut server = Setup::at(&proxy.url()).env("CLICKHOUSE_MCP_SHUTDOWN_TIMEOUT", 600).http();
    let session = server.client().in_session();
    let _listening = session.send("GET", Value::Null);
    proxy.set(Fault::Hang);
    std::thread::scope(|scope| {
        let held = scope.spawn(|| server.client().query("SELECT 7"));
        eventually("the call is in", || server.metric("cache_misses_total") == 1.0);
        server.signal(Signal::TERM);
        server.wait_for_log("draining");
        proxy.set(Fault::None);
        assert_eq!(held.join().unwrap()["rows"], json!([[7]]));
    });
    assert!(server.exit_status().success());
}

#[test]
fn sigterm_stops_a_call_that_outlasts_the_shutdown_timeout() {
    let setup = Setup::new().user("readonly1").env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600);
    let mut server = setup.env("CLICKHOUSE_MCP_SHUTDOWN_TIMEOUT", 0.5).http();
    let mark = unique();
    let session = server.client().in_session();
    let _listening = session.send("GET", Value::Null);
    std::thread::scope(|scope| {
        let endless = scope.spawn(|| session.query(&slow_query(&mark)));
        CLICKHOUSE.wait_for_running(&mark, 1);
        server.signal(Signal::TERM);
        endless.join().unwrap().says("unavailable", "shutting down");
    });
    assert!(server.exit_status().success());
    CLICKHOUSE.wait_for_running(&mark, 0);
}

#[test]
fn an_account_that_cannot_cancel_is_warned_of_at_start_up() {
    // From 26.11, any account may KILL its own query by its id, which this proxy then drops.
    let without_id = |head: &str| Ok(head.replace("query_id=", "quota_key="));
    let port = if ENGINE.at_least(26, 11) {
        gateway(CLICKHOUSE.port, without_id)
    } else {
        CLICKHOUSE.port
    };
    let setup = Setup::at(&format!("http://127.0.0.1:{port}/{}", CLICKHOUSE.path));
    let warning = setup.user("narrow").http().wait_for_log("cannot_cancel");
    assert!(
        warning["level"] == "warn" && warning["message"].to_string().contains("system.processes")
    );
}
