//! Traces, as a collector and ClickHouse get them.

use std::net::TcpListener;

use crate::support::*;

const CLIENT_SPAN: &str = "00f067aa0ba902b7";
/// OTLP's numbers for a span's kind and status.
const SERVER: u8 = 2;
const CLIENT: u8 = 3;
const ERROR: u8 = 2;

fn traced(setup: Setup, url: &str) -> Setup {
    setup.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_BSP_SCHEDULE_DELAY", 20)
}

fn trace_id() -> String {
    unique()[1..].into()
}

fn traceparent(trace: &str, flags: &str) -> String {
    format!("00-{trace}-{CLIENT_SPAN}-{flags}")
}

fn under(parent: &str, mut message: Value) -> Value {
    message["params"]["_meta"] = json!({"traceparent": parent, "tracestate": "team=a1"});
    message
}

#[test]
fn a_call_is_a_span_under_its_clients_and_holds_no_secret() {
    let (collector, folder) = (Collector::start(), tempfile::tempdir().unwrap());
    let (env_file, audit) = (folder.path().join("env"), folder.path().join("audit"));
    let settings = format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT={}/otlp/\nOTEL_EXPORTER_OTLP_HEADERS=x-key=a%20b=,x-team=c\n\
         OTEL_SERVICE_NAME=gateway\nOTEL_RESOURCE_ATTRIBUTES=service.name=other,region=eu%2C1\n\
         OTEL_BSP_SCHEDULE_DELAY=20\nCLICKHOUSE_MCP_AUDIT_LOG={}",
        collector.url,
        audit.display()
    );
    std::fs::write(&env_file, settings).unwrap();
    let scopes = json!({"hush-key": {"name": "analyst", "deniedTables": ["billing"]}});
    let server =
        Setup::new().scopes(scopes).args(&["--env-file", env_file.to_str().unwrap()]).http();
    let [in_meta, in_header] = [trace_id(), trace_id()];
    let plain = server.client_with("hush-key");
    let client = plain.clone().header("traceparent", &traceparent(&in_header, "01"));
    let span_of = |client: &HttpClient, message: Value| {
        client.exchange(message.clone());
        collector.span_with("jsonrpc.request.id", &message["id"])
    };

    let call = under(&traceparent(&in_meta, "01"), query_call("SELECT id FROM users LIMIT 2"));
    let span = span_of(&client, call);
    assert_has(
        &span,
        json!({"traceId": in_meta, "parentId": CLIENT_SPAN, "traceState": "team=a1", "kind": SERVER,
            "name": "tools/call run_query", "status": 0, "error.type": null, "mcp.method.name": "tools/call",
            "gen_ai.tool.name": "run_query", "gen_ai.operation.name": "execute_tool", "network.transport": "tcp",
            "mcp.protocol.version": STATELESS, "clickhouse_mcp.caller": "analyst", "service.name": "gateway", "region": "eu,1"}),
    );
    assert_has(
        &collector.span_with("clickhouse.query_id", &server.wait_for_log("query_exec")["queryId"]),
        json!({"traceId": in_meta, "parentId": span["spanId"], "kind": CLIENT, "db.system.name": "clickhouse",
            "db.namespace": "shop", "db.query.text": "SELECT `id` FROM `shop`.`users` LIMIT 2", "db.response.returned_rows": 2}),
    );
    let line: Value = std::fs::read_to_string(&audit).unwrap().parse().unwrap();
    assert_has(&line, json!({"traceId": in_meta, "callId": span["clickhouse_mcp.call_id"]}));

    let unsampled = trace_id();
    client.exchange(under(&traceparent(&unsampled, "00"), query_call("SELECT 1")));
    for malformed in
        ["", "00-abc-def-01", &traceparent(&"0".repeat(32), "01"), &traceparent(&in_meta, "1")]
    {
        let call = || under(malformed, tool_call("cache_stats", json!({})));
        assert_eq!(span_of(&client, call())["traceId"], in_header);
        assert_eq!(span_of(&plain, call())["parentId"], "");
    }
    for (message, expected) in [
        (
            query_call("SELECT decrypt('aes-128-ecb', name, 'hush') FROM users"),
            json!({"status": ERROR, "error.type": "tool_error"}),
        ),
        (tool_call("made_up", json!({})), json!({"name": "tools/call", "error.type": "-32602"})),
        (
            request("resources/read", json!({"uri": "clickhouse://shop/users"})),
            json!({"name": "resources/read", "mcp.resource.uri": "clickhouse://shop/users", "status": 0}),
        ),
    ] {
        assert_has(&span_of(&client, message), expected);
    }
    assert!(collector.spans().iter().all(|span| span["traceId"] != unsampled));
    for (head, body) in collector.requests() {
        for part in
            ["post /otlp/v1/traces ", "x-key: a b=\r", "x-team: c\r", "application/x-protobuf"]
        {
            assert!(head.contains(part), "{head}");
        }
        assert!(!String::from_utf8_lossy(&body).contains("hush"));
    }
}

#[test]
fn clickhouse_continues_the_trace_of_a_sampled_call() {
    let config = "<clickhouse><opentelemetry_span_log><database>system</database><table>opentelemetry_span_log</table><engine>ENGINE MergeTree ORDER BY trace_id</engine></opentelemetry_span_log></clickhouse>";
    let engine = if ENGINE.is_full_server() { *ENGINE } else { Engine::V25_8 };
    let (clickhouse, collector) = (ClickHouse::empty(engine, &[config]), Collector::start());
    let setup = Setup::at(&clickhouse.url()).database("default").user("readonly1");
    let (client, trace) = (traced(setup, &collector.url).stdio(), trace_id());
    client.exchange(under(&traceparent(&trace_id(), "00"), query_call("SELECT 1")));
    client.exchange(under(&traceparent(&trace, "01"), query_call("SELECT 2")));
    let query = collector.span_with("kind", &CLIENT.into());
    let parent = u64::from_str_radix(query["spanId"].as_str().unwrap(), 16).unwrap();
    let spans = "SYSTEM FLUSH LOGS\nSELECT DISTINCT replaceAll(toString(trace_id), '-', '') FROM system.opentelemetry_span_log";
    let children = format!("{spans} WHERE parent_span_id = {parent}");
    eventually("ClickHouse logs a child", || !clickhouse.run(&children).is_empty());
    assert_eq!(clickhouse.run(spans), trace);
}

#[test]
fn the_last_spans_are_sent_at_exit_and_json_is_spoken() {
    let (collector, trace) = (Collector::start(), trace_id());
    let mut client = Setup::new()
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/in", collector.url))
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .env("OTEL_BSP_SCHEDULE_DELAY", 600_000)
        .env("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
        .env("OTEL_TRACES_SAMPLER_ARG", 0)
        .stdio();
    client.query("SELECT 1");
    client.exchange(under(&traceparent(&trace, "01"), tool_call("cache_stats", json!({}))));
    client.close_stdin();
    assert!(client.server.exit_status().success());
    eventually("the batch is read", || !collector.requests().is_empty());
    let [(head, body)] = collector.requests().try_into().unwrap();
    assert!(head.starts_with("post /in ") && head.contains("application/json"), "{head}");
    let body: Value = serde_json::from_slice(&body).unwrap();
    let spans = body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    assert_eq!(spans.len(), 1);
    assert_has(&spans[0], json!({"traceId": trace, "parentSpanId": CLIENT_SPAN, "kind": SERVER}));
}

#[test]
fn a_dead_or_hung_collector_holds_up_neither_calls_nor_exit() {
    let dead = traced(Setup::new(), &format!("http://127.0.0.1:{}", free_port())).stdio();
    dead.query("SELECT 1").says("ok", "[[1]]");
    dead.server.wait_for_log("traces_failed");

    // The export outlasts the test, so a call or an exit that waited for it would never come.
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let setup = traced(Setup::new(), &format!("http://{}", hung.local_addr().unwrap()));
    let mut client = setup.env("OTEL_EXPORTER_OTLP_TIMEOUT", 600_000).stdio();
    client.query("SELECT 1");
    let _export = hung.accept().unwrap();
    client.query("SELECT 2").says("ok", "[[2]]");
    client.close_stdin();
    assert!(client.server.exit_status().success());
}

#[test]
fn grpc_gets_a_warning_and_the_server_runs_without_traces() {
    let setup = traced(Setup::new(), &Collector::start().url);
    let client = setup.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").stdio();
    client.query("SELECT 1").says("ok", "[[1]]");
    assert!(client.server.wait_for_log("config").to_string().contains("gRPC is not supported"));
}
