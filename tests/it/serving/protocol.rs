//! The handshake, the tool list, and what the transports put up with.

use crate::support::*;

#[test]
fn the_tool_list_is_small_truthful_and_in_plain_json_schema() {
    fn check(schema: &Value) {
        assert!(
            schema.get("$ref").is_none()
                && (schema["type"].is_string() || schema["anyOf"].is_array()),
            "{schema}"
        );
        assert!(schema["type"] != "object" || schema["properties"].is_object(), "{schema}");
        let properties =
            schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
        let items = (schema["type"] == "array").then(|| &schema["items"]);
        properties
            .chain(schema["anyOf"].as_array().into_iter().flatten())
            .chain(items)
            .for_each(check);
    }
    let client = Setup::new().raw_stdio();
    let greeting = client.handshake();
    assert!(
        greeting["serverInfo"]["name"] == "clickhouse-mcp-server"
            && greeting["instructions"].to_string().contains("search_schema")
    );
    let list = client.ask("tools/list", json!({}));
    assert!(list.to_string().len() < 12_000, "{}", list.to_string().len());
    for tool in list["result"]["tools"].as_array().unwrap() {
        check(&tool["inputSchema"]);
        assert_eq!(tool["annotations"]["readOnlyHint"], tool["name"] != "clear_cache");
        assert_eq!(tool["annotations"]["destructiveHint"], false);
    }
}

#[test]
fn arguments_are_taken_as_clients_send_them() {
    let client = Setup::new().stdio();
    let reply = client.call(
        "run_query",
        json!({"query": "SELECT {a:UInt8}", "params": "{\"a\": 5}", "fresh": "True"}),
    );
    assert_eq!(reply["rows"], json!([[5]]));
    assert_eq!(
        client
            .call("list_tables", json!({"page_size": 2.0, "like": "", "database": null}))
            .each("tables", "name")
            .len(),
        2
    );
    assert!(
        client.ask("tools/call", json!({"name": "cache_stats"}))["result"]
            .get("structuredContent")
            .is_none()
    );
    client.call("run_query", json!({})).says("invalid_argument", "`query` is missing");
    client
        .call("run_query", json!({"query": 5}))
        .says("invalid_argument", "`query` must be a string");
    client.call("list_tables", json!({"page_size": -1})).says("invalid_argument", "page_size");
    assert_eq!(client.ask("tools/call", json!({"name": "nope"}))["error"]["code"], -32602);
}

#[test]
fn garbage_on_stdin_does_not_end_the_server() {
    let client = Setup::new().raw_stdio();
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let garbage: [&[u8]; 9] = [
        b"",
        b"hello",
        b"\xff\xfe\0",
        b"{\"a\":",
        b"[]",
        b"42",
        deep.as_bytes(),
        br#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
        br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    ];
    garbage.iter().for_each(|line| client.write(line));
    assert!(client.ask("server/discover", json!({}))["error"].is_object());
    assert!(client.exchange(initialize()).pop().unwrap()["result"].is_object());
    garbage.iter().for_each(|line| client.write(line));
    assert_eq!(client.query("SELECT 1")["rows"], json!([[1]]));
}

#[test]
fn stdio_serves_the_stateless_revision_too() {
    let client = Setup::new().raw_stdio();
    let mut call = query_call("SELECT 1");
    make_stateless(&mut call);
    assert_eq!(Reply::of(&client.exchange(call)[0])["rows"], json!([[1]]));
}

#[test]
fn host_origin_and_size_are_checked() {
    let server = Setup::new().http();
    let status = |server: &Server, name, value| server.client().header(name, value).status();
    assert_eq!(
        [
            status(&server, "Host", "evil.test"),
            status(&server, "Origin", "http://evil.test"),
            status(&server, "Origin", "null")
        ],
        [403; 3]
    );
    assert_eq!(
        [
            status(&server, "Host", "localhost:1"),
            status(&server, "Origin", "http://localhost:6274")
        ],
        [200; 2]
    );
    let mut answer = [0; 12];
    let mut socket = std::net::TcpStream::connect(&server.address).unwrap();
    let headers =
        [("Content-Type", "application/json"), ("Accept", "application/json, text/event-stream")]
            .map(|(a, b)| (a.into(), b.into()));
    // The refusal may come before all is sent.
    let _ = std::io::Write::write_all(
        &mut socket,
        &raw_post(&server.address, &headers, &" ".repeat((4 << 20) + 1)),
    );
    std::io::Read::read_exact(&mut socket, &mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413");

    let named = Setup::new()
        .env("CLICKHOUSE_MCP_ALLOWED_HOSTS", "mcp.test, 127.0.0.1:*")
        .env("CLICKHOUSE_MCP_ALLOWED_ORIGINS", "https://app.test")
        .http();
    assert_eq!(
        [
            status(&named, "Host", "mcp.test"),
            status(&named, "Origin", "https://app.test"),
            status(&named, "Origin", "http://localhost")
        ],
        [200, 200, 403]
    );
}

#[test]
fn many_sessions_work_at_once_and_end_on_delete() {
    let server = Setup::new().http();
    std::thread::scope(|scope| {
        for n in 0..30 {
            let client = server.client();
            scope.spawn(move || {
                let session = client.in_session();
                assert_eq!(session.query(&format!("SELECT {n}"))["rows"], json!([[n]]));
                assert_eq!(session.send("DELETE", Value::Null).status(), 204);
                assert_eq!(session.status(), 404);
            });
        }
    });
    assert_eq!(server.metric("sessions"), 0.0);
}

#[test]
fn two_instances_behind_a_round_robin_proxy_serve_stateless_clients() {
    let servers = [0; 2].map(|_| Setup::new().http());
    let proxy = Proxy::start(
        servers
            .iter()
            .map(|server| server.address.rsplit(':').next().unwrap().parse().unwrap())
            .collect(),
        None,
    );
    let mut names = Vec::new();
    let mut token = Value::Null;
    while names.is_empty() || !token.is_null() {
        let page = HttpClient::stateless(&format!("127.0.0.1:{}", proxy.port))
            .call("list_tables", json!({"page_size": 1, "page_token": token}));
        names.extend(page.each("tables", "name"));
        token = page["next_page_token"].clone();
    }
    assert_eq!(names, ["billing", "events", "orders", "slow", "users", "收成 log-v2"]);
    assert_eq!(
        servers
            .map(|server| server.metric("tool_calls_total{outcome=\"ok\",tool=\"list_tables\"}")),
        [3.0; 2]
    );
}

/// An idle session lets its service loop go, and the next request starts another.
#[test]
fn a_session_is_the_same_after_a_pause_of_any_length() {
    let server = Setup::new().http();
    std::thread::scope(|scope| {
        for pause in [0, 90, 95, 100, 105, 110, 400].map(std::time::Duration::from_millis) {
            let session = server.client().in_session();
            scope.spawn(move || {
                let tools = session.ask("tools/list", json!({}))["result"].take();
                for _ in 0..5 {
                    std::thread::sleep(pause);
                    assert_eq!(session.ask("tools/list", json!({}))["result"], tools);
                }
                let mark = unique();
                let call = query_call(&slow_query(&mark));
                let _socket = session.begin(call.clone());
                CLICKHOUSE.wait_for_running(&mark, 1);
                std::thread::sleep(pause);
                session.exchange(cancellation(&call));
                CLICKHOUSE.wait_for_running(&mark, 0);
            });
        }
    });
    assert_eq!(server.metric("sessions"), 7.0);
}

#[test]
fn requests_that_clients_send_whatever_the_capabilities_are_answered() {
    let client = Setup::new().stdio();
    assert_eq!(client.ask("prompts/list", json!({}))["result"]["prompts"], json!([]));
    assert_eq!(client.ask("logging/setLevel", json!({"level": "info"}))["result"], json!({}));
}

#[test]
fn a_bad_line_gets_its_error_with_its_id_where_that_can_be_told() {
    let client = Setup::new().stdio();
    let id_last = |value: &str| {
        format!(r#"{{"method":"ping","params":{{"id":1,"a":{value}}},"jsonrpc":"2.0","id":7}}"#)
    };
    let long = format!("\"{}\"", "x".repeat(9 << 20));
    let many = format!("[{}1]", "1,".repeat(150_000));
    for (line, code, id, part) in [
        ("hello".into(), -32700, json!(null), "Parse error"),
        (r#"{"id":12"#.into(), -32700, json!(null), "EOF"),
        (r#"{"id":"a","method":nope"#.into(), -32700, json!("a"), "Parse error"),
        (id_last("1e999"), -32700, json!(7), "out of range"),
        (id_last(r#""\ud800""#), -32700, json!(7), "Parse error"),
        ("42".into(), -32600, json!(null), "Invalid request"),
        ("[]".into(), -32600, json!(null), "Invalid request"),
        (r#"{"jsonrpc":"2.0","method":1}"#.into(), -32600, json!(null), "Invalid request"),
        (r#"{"jsonrpc":"1.0","id":3,"method":"ping"}"#.into(), -32600, json!(3), "2.0"),
        (r#"{"jsonrpc":"2.0","id":4}"#.into(), -32600, json!(4), "method"),
        (id_last(&long), -32600, json!(7), "4 MiB"),
        (format!(r#"{{"id":8,"params":{{"a":{long},"id":1}}}}"#), -32600, json!(8), "4 MiB"),
        (format!(r#"{{"params":{{"a":{long},"id":1}}}}"#), -32600, json!(null), "4 MiB"),
        (id_last(&many), -32600, json!(7), "150000 JSON values"),
    ] {
        client.write(line.as_bytes());
        let reply = client.read();
        assert!(
            reply["error"]["code"] == code
                && reply["id"] == id
                && reply["error"]["message"].to_string().contains(part),
            "{line:.80}: {reply}"
        );
    }
    for unanswered in [" \r", r#"{"jsonrpc":"2.0","method":"notifications/x","params":5}"#] {
        client.write(unanswered.as_bytes());
    }
    client.write(format!("\u{feff}{}\r", id_last("1")).as_bytes());
    assert_eq!(client.read(), json!({"jsonrpc": "2.0", "id": 7, "result": {}}));
}

#[test]
fn a_call_with_too_many_values_is_refused_on_both_transports() {
    fn check(client: &dyn Mcp) {
        let call = |ids: Value| {
            let sent = tool_call("run_query", json!({"query": "SELECT 1", "params": {"ids": ids}}));
            let response = client.exchange(sent.clone()).pop().unwrap();
            assert_eq!(response["id"], sent["id"]);
            Reply::of(&response)
        };
        call(json!(vec![1; 150_000])).says("invalid_argument", "150000 JSON values");
        for allowed in [json!(vec![1; 100_000]), json!(",".repeat(200_000))] {
            assert!(!call(allowed).text.contains("JSON values"));
        }
    }
    on_each_transport(Setup::new, check);
}

#[test]
fn a_client_may_write_everything_before_it_reads() {
    use std::{
        io::{BufRead, BufReader, Write},
        process::Stdio,
    };
    // The answers come to more than the server lets go unread.
    const REQUESTS: usize = 3000;
    let mut setup = Setup::new();
    let piped = setup.0.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = piped.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let stdout = child.stdout.take().unwrap();
    writeln!(stdin, "{}", initialize()).unwrap();
    for _ in 0..REQUESTS {
        stdin.write_all(format!("{}\n", request("tools/list", json!({}))).as_bytes()).unwrap();
    }
    let answers = BufReader::new(stdout).lines().skip(1).take(REQUESTS);
    assert_eq!(
        answers.filter(|line| line.as_ref().unwrap().contains("run_query")).count(),
        REQUESTS
    );
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn at_the_descriptor_limit_the_server_warns_once_and_lives_on() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let server = Setup::new().http();
    let limit = Rlimit { current: Some(40), maximum: Some(40) };
    prlimit(Some(Pid::from_child(&server.child)), Resource::Nofile, limit).unwrap();
    let sockets = [0; 100].map(|_| std::net::TcpStream::connect(&server.address).unwrap());
    assert_eq!(server.wait_for_log("accept_failed")["level"], "warn");
    drop(sockets);
    assert_eq!((server.client().status(), server.logs("accept_failed").len()), (200, 1));
}
