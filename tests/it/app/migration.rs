//! mcp-clickhouse's settings and calls work here unchanged.

use crate::support::*;

#[test]
fn its_variables_and_calls_work_and_its_write_switches_do_not() {
    let setup = Setup::bare()
        .env("CLICKHOUSE_HOST", "127.0.0.1")
        .env("CLICKHOUSE_PORT", CLICKHOUSE.port)
        .env("CLICKHOUSE_PROXY_PATH", format!("/{}", CLICKHOUSE.path))
        .env("CLICKHOUSE_SECURE", "false")
        .env("CLICKHOUSE_VERIFY", "true")
        .env("CLICKHOUSE_CONNECT_TIMEOUT", 30)
        .env("CLICKHOUSE_SEND_RECEIVE_TIMEOUT", 30)
        .env("CLICKHOUSE_ROLE", "events_only")
        .env("CLICKHOUSE_ALLOW_WRITE_ACCESS", "true")
        .env("CLICKHOUSE_MCP_SERVER_TRANSPORT", "stdio");
    let client = setup.user("roles").stdio();
    assert_eq!(client.call("list_databases", json!({})).json, json!(["shop"]));
    let arguments = json!({"database": "shop", "like": "ev%", "not_like": null, "page_token": null, "page_size": 50, "include_detailed_columns": true});
    let page = client.call("list_tables", arguments);
    assert_eq!(
        (&page["tables"][0]["columns"][0]["name"], &page["total_tables"], &page["next_page_token"]),
        (&json!("id"), &json!(1), &json!(null))
    );
    let result = client.query("SELECT count() AS n FROM shop.events");
    assert_eq!((&result["columns"], &result["rows"]), (&json!(["n"]), &json!([[2400]])));
    assert_eq!(client.query("CREATE TABLE t (a UInt8) ENGINE = Memory").outcome(), "not_read_only");
    assert!(
        json!(client.server.logs("config"))
            .to_string()
            .contains("CLICKHOUSE_ALLOW_WRITE_ACCESS is ignored")
    );
}
