//! Traces, as a collector and ClickHouse get them.

use std::{net::TcpListener, sync::Arc};

use rcgen::generate_simple_self_signed;
use rustls::{
    RootCertStore, ServerConfig, crypto::aws_lc_rs::default_provider, server::WebPkiClientVerifier,
};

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
    assert!(dead.server.wait_for_log("traces_failed").to_string().contains("refused"));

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

/// Makes a call that needs no ClickHouse, and returns the id that its span has.
fn call_id(client: &StdioClient) -> Value {
    let call = tool_call("cache_stats", json!({}));
    client.exchange(call.clone());
    call["id"].clone()
}

#[test]
fn a_batch_is_sent_again_only_if_the_collector_may_yet_take_it() {
    let busy = Collector::refusing(&[503]);
    let client = traced(Setup::new(), &busy.url).stdio();
    busy.span_with("jsonrpc.request.id", &call_id(&client));
    assert_eq!(busy.spans().len(), 1);
    assert!(client.server.logs("traces_failed").is_empty());

    let strict = Collector::refusing(&[401]);
    let client = traced(Setup::new(), &strict.url).stdio();
    call_id(&client);
    let failure = client.server.wait_for_log("traces_failed");
    assert_eq!(failure["error"], "The collector answered 401 Unauthorized.");
    strict.span_with("jsonrpc.request.id", &call_id(&client));
    client.server.wait_for_log("traces_resumed");
    assert_eq!(strict.spans().len(), 1);
}

#[test]
fn a_proxy_is_used_and_the_headers_for_traces_replace_the_general_ones() {
    let proxy = Collector::start();
    let env_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&env_file, "OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-key=own").unwrap();
    // This is 127.0.0.1, in a form that is not among those which always bypass a proxy.
    let collector = Collector::start();
    let behind = format!("http://[::ffff:7f00:1]:{}", collector.port);
    let client = traced(Setup::new(), &behind)
        .proxy("HTTP_PROXY", &proxy.url)
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=general,x-other=general")
        .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        .args(&["--env-file", env_file.path().to_str().unwrap()])
        .stdio();
    proxy.span_with("jsonrpc.request.id", &call_id(&client));
    let [(head, _)] = proxy.requests().try_into().unwrap();
    assert!(head.starts_with(&format!("post {behind}/v1/traces ")), "{head}");
    assert!(head.contains("x-key: own\r") && !head.contains("general"), "{head}");
}

/// A collector behind TLS that wants a client certificate, and the PEM files for a client of it.
struct SecureCollector {
    collector: Collector,
    front: Proxy,
    folder: tempfile::TempDir,
}

impl SecureCollector {
    fn start() -> Self {
        let [server, client] = ["127.0.0.1", "client.test"]
            .map(|name| generate_simple_self_signed([name.into()]).unwrap());
        let folder = tempfile::tempdir().unwrap();
        for (name, pem) in [
            ("ca", server.cert.pem()),
            ("cert", client.cert.pem()),
            ("key", client.signing_key.serialize_pem()),
            ("both", client.cert.pem() + &client.signing_key.serialize_pem()),
            ("other_key", server.signing_key.serialize_pem()),
        ] {
            std::fs::write(folder.path().join(name), pem).unwrap();
        }
        let provider = Arc::new(default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(client.cert.der().clone()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let key = server.signing_key.serialize_der().try_into().unwrap();
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier.build().unwrap())
            .with_single_cert(vec![server.cert.der().clone()], key)
            .unwrap();
        let collector = Collector::start();
        let front = Proxy::start(vec![collector.port], Some(Arc::new(config).into()));
        Self { collector, front, folder }
    }

    /// `files` is a list such as `CERTIFICATE=ca`, of the ends of variables' names and of files.
    fn setup(&self, files: &str) -> Setup {
        let setup = traced(Setup::new(), &format!("https://127.0.0.1:{}", self.front.port));
        let pairs = files.split(' ').map(|pair| pair.split_once('=').unwrap());
        pairs.fold(setup, |setup, (name, file)| {
            let path = self.folder.path().join(file);
            setup.env(&format!("OTEL_EXPORTER_OTLP_{name}"), path.display())
        })
    }
}

#[test]
fn the_tls_variables_name_whom_to_trust_and_a_client_certificate() {
    let secure = SecureCollector::start();
    for (files, cause) in
        [("CLIENT_CERTIFICATE=both", "invalid peer certificate"), ("CERTIFICATE=ca", "")]
    {
        let client = secure.setup(files).stdio();
        call_id(&client);
        let failure = client.server.wait_for_log("traces_failed");
        assert!(failure.to_string().contains(cause), "{failure}");
    }
    assert!(secure.collector.requests().is_empty());
    for files in [
        "CERTIFICATE=ca CLIENT_CERTIFICATE=cert CLIENT_KEY=key",
        "CERTIFICATE=ca CLIENT_CERTIFICATE=both",
        "CERTIFICATE=missing CLIENT_CERTIFICATE=missing CLIENT_KEY=missing \
         TRACES_CERTIFICATE=ca TRACES_CLIENT_CERTIFICATE=cert TRACES_CLIENT_KEY=key",
    ] {
        let client = secure.setup(files).stdio();
        secure.collector.span_with("jsonrpc.request.id", &call_id(&client));
    }
}

#[test]
fn an_unusable_certificate_gets_a_warning_that_quotes_no_value() {
    let secure = SecureCollector::start();
    for (files, name) in [
        ("CERTIFICATE=key", "OTEL_EXPORTER_OTLP_CERTIFICATE"),
        ("CLIENT_CERTIFICATE=cert", "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"),
        ("CLIENT_CERTIFICATE=cert CLIENT_KEY=other_key", "OTEL_EXPORTER_OTLP_CLIENT_KEY"),
    ] {
        let client = secure.setup(files).stdio();
        client.query("SELECT 1").says("ok", "[[1]]");
        let warning = client.server.wait_for_log("config").to_string();
        assert!(warning.contains(&format!("No traces are sent: {name} must")), "{warning}");
        assert!(!client.server.log_text().contains(secure.folder.path().to_str().unwrap()));
    }
}

#[test]
fn grpc_gets_a_warning_and_the_server_runs_without_traces() {
    let setup = traced(Setup::new(), &Collector::start().url);
    let client = setup.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").stdio();
    client.query("SELECT 1").says("ok", "[[1]]");
    assert!(client.server.wait_for_log("config").to_string().contains("gRPC is not supported"));
}
