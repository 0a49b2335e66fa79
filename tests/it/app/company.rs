//! The example in docs/team-server.md.

use crate::support::*;

#[test]
#[ignore = "needs the full server of 25.8; .ci/run runs this"]
fn the_documented_example_serves_each_caller_their_own() {
    let company = Company::start();
    let (is_ok, printed) = company.setup().check();
    assert!(is_ok, "{printed}");
    let mut server = company.setup().http();
    server.address = company.certificate.tunnel(&server.address);
    let [acme, bolt, nobody] = [Some("acme"), Some("bolt"), None].map(|it| company.token(it));
    let [analyst, reports, acme, bolt] =
        [ANALYST, REPORTS, &acme, &bolt].map(|key| server.client_with(key).in_session());

    let count = |client: &HttpClient, table: &str, connection: &str| {
        let query = format!("SELECT count() FROM {table}");
        client.call("run_query", json!({"query": query, "connection": connection}))
    };
    assert_eq!(count(&analyst, "events", "default")["rows"], json!([[2400]]));
    assert_eq!(count(&analyst, "events", "staging")["rows"], json!([[100]]));
    assert_eq!(count(&analyst, "billing", "staging").outcome(), "forbidden");
    assert_eq!(count(&acme, "invoices", "default")["rows"], json!([[3]]));
    assert_eq!(count(&bolt, "invoices", "default")["rows"], json!([[1]]));
    assert_eq!(count(&bolt, "invoices", "staging").outcome(), "invalid_argument");
    assert_ne!(bolt.query("SELECT * FROM invoices SETTINGS SQL_tenant = 'acme'").outcome(), "ok");
    assert_eq!(server.client_with(&nobody).status(), 403);

    let invoiced = [&analyst, &reports, &acme, &bolt]
        .map(|client| client.call("invoiced_since", json!({}))["rows"][0][0].clone());
    assert_eq!(invoiced, [430, 430, 30, 400]);
    let tools = reports.tools();
    assert_eq!(json!([tools[0]["name"], tools[1]]), json!(["invoiced_since", null]));
    assert!(reports.exchange(query_call("SELECT 1"))[0]["error"].is_object());

    let lines = company.audit_lines();
    let facts =
        |line: &Value| json!(["caller", "connection", "tool", "outcome"].map(|it| &line[it]));
    assert_eq!(lines.len(), 13);
    assert_eq!(facts(&lines[2]), json!(["analyst", "staging", "run_query", "forbidden"]));
    assert_eq!(lines[3]["tenant"], json!({"SQL_tenant": "acme"}));
    assert_has(&lines[7], json!({"event": "token_refused", "reason": "bad_claim"}));
    assert_eq!(facts(&lines[9]), json!(["reports", "default", "invoiced_since", "ok"]));
    let span = company.collector.span_with("clickhouse_mcp.call_id", &lines[9]["callId"]);
    assert_eq!(span["name"], "tools/call invoiced_since");
}
