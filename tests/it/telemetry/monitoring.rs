//! Logs, metrics, and the files in `grafana/`.

use crate::support::*;

#[test]
fn logs_have_the_documented_fields_and_no_secrets() {
    let client = Setup::new().user("readonly1").env("LOG_LEVEL", "debug").stdio();
    client.query(&format!("SELECT 1 /* {} */", "é\n".repeat(600)));
    client.query("CREATE USER u IDENTIFIED BY 'hush'");
    eventually("both are logged", || client.server.logs("tool_call").len() == 2);
    let [good, bad] = client.server.logs("tool_call").try_into().unwrap();
    assert_eq!(
        json!(["level", "tool", "rowCount", "cacheHit", "caller"].map(|field| &good[field])),
        json!(["info", "run_query", 1, false, "open"])
    );
    assert!(
        good["durationMs"].is_number()
            && good["timestamp"].is_string()
            && good["query"].as_str().unwrap().chars().count() == 500
    );
    assert_eq!(bad["error"], "not_read_only");
    assert!(
        client
            .server
            .logs("query_exec")
            .iter()
            .any(|line| line["level"] == "info" && line["queryId"].is_string())
    );
    assert!(
        !client.server.log_text().contains("hush") && !client.server.log_text().contains(PASSWORD)
    );
}

#[test]
fn stdio_has_metrics_on_a_port_of_their_own() {
    let mut client = Setup::new().env("CLICKHOUSE_MCP_METRICS_PORT", 0).stdio();
    client.server.address =
        client.server.wait_for_log("metrics_listening")["address"].as_str().unwrap().into();
    let series = || client.server.get("/metrics").1.lines().count();
    let before = series();
    for sql in ["SELECT sum(id) FROM events", "SELECT sum(id) FROM events", "DROP TABLE events"] {
        client.query(sql);
    }
    client.ask("tools/call", json!({"name": "made_up"}));
    let server = &client.server;
    let figures = [
        "tool_calls_total{outcome=\"ok\",tool=\"run_query\"}",
        "refusals_total{kind=\"not_read_only\"}",
        "cache_hits_total",
        "executors",
    ];
    assert_eq!(figures.map(|name| server.metric(name)), [2.0, 1.0, 1.0, 16.0]);
    assert!(
        server.metric("rows_read_total") >= 2400.0
            && server.metric("query_duration_seconds_bucket{le=\"60\"}") >= 1.0
    );
    assert_eq!((series(), server.get("/health").0, server.get("/mcp").0), (before, 200, 404));
}

#[test]
fn each_figure_of_a_connection_has_one_name_and_the_connection_as_a_label() {
    let (_, text) = Setup::new().http().get("/metrics");
    let series = |name: &str| {
        let lines = text.lines().filter_map(|line| line.strip_prefix("clickhouse_mcp_"));
        lines.filter(|line| line.starts_with(name)).collect::<Vec<_>>()
    };
    for name in [
        "queries_total",
        "query_duration_seconds",
        "bytes_read_total",
        "queue_depth",
        "queue_capacity",
        "executors",
        "executors_busy",
    ] {
        let has_label = |line: &&str| line.contains("{connection=\"default\"");
        assert!(!series(name).is_empty() && series(name).iter().all(has_label), "{name}");
    }
    assert_eq!(series("connection_"), series("connection_up"));
}

#[test]
fn liveness_needs_neither_clickhouse_nor_a_token_on_either_port() {
    let setup = Setup::at(&format!("http://127.0.0.1:{}", free_port()));
    let mut server = setup.env("MCP_API_KEY", "key").env("CLICKHOUSE_MCP_METRICS_PORT", 0).http();
    let monitoring = server.wait_for_log("metrics_listening")["address"].as_str().unwrap().into();
    for address in [server.address.clone(), monitoring] {
        server.address = address;
        assert_eq!((server.get("/live"), server.get("/health").0), ((200, "OK".into()), 503));
    }
}

#[test]
#[ignore = "needs `prometheus` and `promtool`; .ci/run installs them and runs this"]
fn prometheus_scrapes_the_server_and_every_panel_has_data() {
    use std::process::{Command, Stdio};
    let (server, folder) = (Setup::new().http(), tempfile::tempdir().unwrap());
    let grafana = concat!(env!("CARGO_MANIFEST_DIR"), "/grafana");
    let read = |name| std::fs::read_to_string(format!("{grafana}/{name}")).unwrap();
    let config = read("prometheus.yml").replace("mcp:3001", &server.address).replace("15s", "1s");
    for (name, text) in [
        ("prometheus.yml", config),
        ("alerts.yml", read("alerts.yml")),
        ("metrics", server.get("/metrics").1),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for arguments in [
        &["check", "metrics"][..],
        &["check", "config", "prometheus.yml"],
        &["test", "rules", "alerts.test.yml"],
    ] {
        let metrics = std::fs::File::open(folder.path().join("metrics")).unwrap();
        run_program(Command::new("promtool").args(arguments).current_dir(grafana).stdin(metrics));
    }

    struct Prometheus(std::process::Child);
    impl Drop for Prometheus {
        fn drop(&mut self) {
            let _ = (self.0.kill(), self.0.wait());
        }
    }
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let arguments = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ];
    let _prometheus = Prometheus(
        Command::new("prometheus")
            .args(arguments)
            .current_dir(&folder)
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let has_data = |expression: &str| {
        let response =
            agent().get(format!("http://{address}/api/v1/query")).query("query", expression).call();
        let body = response
            .ok()
            .and_then(|mut response| {
                response.body_mut().read_to_string().ok()?.parse::<Value>().ok()
            })
            .unwrap_or_default();
        body["data"]["result"]
            .as_array()
            .is_some_and(|series| series.iter().any(|series| series["value"][1] != "NaN"))
    };
    let dashboard: Value = read("dashboards/clickhouse-mcp.json").parse().unwrap();
    let targets: Vec<_> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .collect();
    assert!(targets.len() >= 12);
    for target in targets {
        let expression = target["expr"]
            .as_str()
            .unwrap()
            .replace("$instance", &server.address)
            .replace("$connection", "default")
            .replace("$__rate_interval", "1m");
        eventually(&expression, || {
            for sql in [
                "SELECT 1",
                &format!("SELECT sum(id) AS {} FROM events", unique()),
                "DROP TABLE events",
                "SELECT nope",
            ] {
                server.client().query(sql);
            }
            has_data(&expression)
        });
    }
    // A rule over a metric that does not exist would never fire.
    for name in read("alerts.yml")
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("clickhouse_mcp_") || word.starts_with("process_"))
    {
        assert!(has_data(name), "{name}");
    }
}
