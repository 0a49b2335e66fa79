//! Any instance serves any request of a session.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use rustix::process::Signal;

use crate::support::*;

const OPERATIONS: &str = include_str!("../../../docs/operations.md");
const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/clients");

#[test]
fn a_session_goes_on_at_another_instance_for_its_own_caller_until_it_is_ended() {
    let scopes = json!({"own": {"allowedTables": ["events"]}, "other": {}});
    let [first, second] = [0; 2].map(|_| Setup::new().scopes(scopes.clone()).http());
    let mut greeting = initialize();
    greeting["params"]["capabilities"] = json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}});
    let session = first.client_with("own").in_session_from(greeting);
    let tools = session.ask("tools/list", json!({}))["result"].take();
    assert!(tools.to_string().contains("ui://"));

    let mut thief = second.client_with("other");
    thief.session = session.session.clone();
    assert_eq!(thief.status(), 404);
    let moved = session.at(&second.address);
    let mut altered = moved.clone();
    altered.session = session.session.as_ref().map(|id| id.replace(".1.", ".0."));
    assert_eq!(altered.status(), 404);

    assert_eq!(moved.ask("tools/list", json!({}))["result"], tools);
    assert_eq!(moved.query("SELECT count() FROM events")["rows"], json!([[2400]]));
    assert_eq!(moved.query("SELECT count() FROM users").outcome(), "forbidden");
    assert_eq!(thief.status(), 404);
    assert_eq!(moved.send("DELETE", Value::Null).status(), 204);
    assert_eq!(moved.status(), 404);
}

#[test]
fn a_second_greeting_in_one_session_changes_no_other() {
    let server = Setup::new().http();
    let [first, second] = [0; 2].map(|_| server.client().in_session());
    let mut greeting = initialize();
    greeting["params"]["capabilities"] = json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}});
    first.exchange(greeting);
    assert!(!second.tools().to_string().contains("ui://"));
}

#[test]
fn a_cancellation_at_another_instance_does_nothing_and_a_large_call_ends_with_its_session() {
    let start =
        |_| Setup::new().env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600).env("CLICKHOUSE_MCP_THREADS", 3);
    let [first, second] = [0; 2].map(start).map(Setup::http);
    let (session, mark) = (first.client().in_session(), unique());
    let call = query_call(&format!("{}{}", slow_query(&mark), " ".repeat(20_000)));
    let _waiting = session.begin(call.clone());
    CLICKHOUSE.wait_for_running(&mark, 1);
    assert_eq!(session.at(&second.address).send("POST", cancellation(&call)).status(), 202);
    assert_eq!(CLICKHOUSE.running(&mark), 1);
    session.send("DELETE", Value::Null);
    CLICKHOUSE.wait_for_running(&mark, 0);
}

#[test]
#[ignore = "needs `nginx` and the clients of tests/clients; .ci/run installs them and runs this"]
fn behind_round_robin_nginx_the_official_clients_lose_no_call_to_a_rolling_restart() {
    let (port, ports) = (free_port(), [free_port(), free_port()]);
    let mut servers = ports.map(|port| Setup::new().http_on(port));
    let documented = OPERATIONS.split("```").find_map(|it| it.strip_prefix("nginx\n")).unwrap();
    let config = documented
        .replace("mcp-1:3001", &servers[0].address)
        .replace("mcp-2:3001", &servers[1].address)
        .replace("listen 8080", &format!("listen 127.0.0.1:{port}"));
    let _nginx = Nginx::start(&config, port);
    let mut clients = [("node", "calls.mjs"), ("python3", "calls.py")].map(|(program, script)| {
        let mut child = Command::new(program)
            .args([format!("{CLIENTS}/{script}"), format!("http://127.0.0.1:{port}/mcp")])
            .env("PYTHONPATH", format!("{CLIENTS}/python"))
            .env("no_proxy", "127.0.0.1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        (child, answers)
    });
    clients.iter_mut().for_each(|(_, answers)| assert!(answers.nth(5).is_some()));

    let is_in_use = |server: &Server| server.logs("tool_call").len() > 20;
    for at in [0, 1, 0, 1] {
        eventually("both are in use", || servers.iter().all(is_in_use));
        servers[at].signal(Signal::TERM);
        assert!(servers[at].exit_status().success());
        servers[at] = Setup::new().http_on(ports[at]);
    }
    eventually("both are in use", || servers.iter().all(is_in_use));
    for (mut child, answers) in clients {
        drop(child.stdin.take());
        assert!(answers.count() > 0 && child.wait().unwrap().success());
    }
}
