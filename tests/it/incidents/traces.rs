//! `describe_table` on the tables of OpenTelemetry's exporter.

use crate::support::*;

#[test]
fn the_query_for_a_trace_runs_and_names_only_what_the_caller_sees() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE otel_traces (Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, SpanName LowCardinality(String), ServiceName LowCardinality(String), Duration UInt64, StatusCode LowCardinality(String)) ENGINE = MergeTree ORDER BY Timestamp
        CREATE TABLE otel_traces_trace_id_ts (TraceId String, Start DateTime, End DateTime) ENGINE = MergeTree ORDER BY TraceId
        CREATE TABLE otel_logs (Timestamp DateTime64(9), TraceId String, SpanId String, SeverityText LowCardinality(String), ServiceName LowCardinality(String), Body String) ENGINE = MergeTree ORDER BY Timestamp
        INSERT INTO otel_traces VALUES ('2026-03-04 10:00:00.5', 'a', 's', '', 'GET', 'web', 9, 'Ok'), ('2026-03-04 10:00:01', 'b', 't', '', 'PUT', 'web', 9, 'Ok')
        INSERT INTO otel_traces_trace_id_ts SELECT TraceId, min(Timestamp), max(Timestamp) FROM otel_traces GROUP BY TraceId
        INSERT INTO otel_logs VALUES ('2026-03-04 10:00:09', 'a', 's', 'INFO', 'web', 'done'), ('2026-03-04 11:00:00', 'c', '', 'INFO', 'web', 'alone')",
    );
    let open = ["Timestamp", "TraceId", "SpanName", "Duration"];
    let scopes = json!({
        "all": {"allowedTables": ["otel_traces", "otel_logs", "otel_traces_trace_id_ts"]},
        "spans": {"allowedTables": ["otel_traces"], "allowedColumns": {"otel_traces": open}},
    });
    let server = Setup::new().database(&database).scopes(scopes).http();
    for (key, table, trace, texts) in [
        ("all", "otel_traces", "a", &["GET", "done"][..]),
        ("all", "otel_logs", "c", &["alone"]),
        ("spans", "otel_traces", "a", &["GET"]),
    ] {
        let client = server.client_with(key);
        let described = client.call("describe_table", json!({"table": table}));
        assert_eq!(described.notes().contains("nanoseconds"), table == "otel_traces");
        let query = described["trace_query"].as_str().unwrap();
        for name in ["otel_logs", "_trace_id_ts", "ServiceName"] {
            assert_eq!(query.contains(name), key == "all", "{query}");
        }
        let reply =
            client.call("run_query", json!({"query": query, "params": {"trace_id": trace}}));
        assert_eq!(reply.outcome(), "ok", "{}", reply.text);
        let text = reply["columns"].as_array().unwrap().iter().position(|it| it == "text").unwrap();
        let found: Vec<_> =
            reply["rows"].as_array().unwrap().iter().map(|row| row[text].clone()).collect();
        assert_eq!(found, texts, "{query}");
    }
}
