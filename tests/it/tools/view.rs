//! The interactive view: who is told of it, who may read it, and how it behaves in a browser.

use std::process::Command;

use crate::support::*;

const URI: &str = "ui://clickhouse/result";
const MIME_TYPE: &str = "text/html;profile=mcp-app";
const CONFIG: &str = "[tools.one]\ndescription = \"One.\"\nsql = \"SELECT 1\"";

fn apps(mime_type: &str) -> Value {
    json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": [mime_type]}}})
}

fn initialize_with_apps() -> Value {
    let mut message = initialize();
    message["params"]["capabilities"] = apps(MIME_TYPE);
    message
}

fn declaring(capabilities: Value) -> Value {
    json!({"_meta": {"io.modelcontextprotocol/clientCapabilities": capabilities}})
}

/// The tools that name the view, and whether it is among the resources.
fn offered(client: &impl Mcp, params: &Value) -> (Vec<Value>, bool) {
    let tools = client.ask("tools/list", params.clone())["result"]["tools"].take();
    let named = tools.as_array().unwrap().iter().filter(|tool| tool.get("_meta").is_some());
    let named =
        named.inspect(|tool| assert_eq!(tool["_meta"], json!({"ui": {"resourceUri": URI}})));
    let resources = client.ask("resources/list", params.clone())["result"]["resources"].take();
    let is_listed = resources.as_array().unwrap().iter().any(|it| it["uri"] == URI);
    (named.map(|tool| tool["name"].clone()).collect(), is_listed)
}

#[test]
fn only_clients_with_apps_are_told_of_the_view() {
    let all = (["run_query", "aggregate", "explain_change", "one"].map(Value::from).into(), true);
    let none = (Vec::new(), false);
    let plain = json!({});
    let server = Setup::new().config(CONFIG).http();

    let stateless = server.client();
    assert_eq!(offered(&stateless, &declaring(apps(MIME_TYPE))), all);
    assert_eq!(offered(&stateless, &declaring(apps("text/uri-list"))), none);
    assert_eq!(offered(&stateless, &plain), none);
    let discovered = |params| stateless.ask("server/discover", params)["result"].take();
    assert_has(&discovered(declaring(apps(MIME_TYPE)))["capabilities"], apps(MIME_TYPE));
    assert_eq!(discovered(json!({}))["capabilities"].get("extensions"), None);

    let session = server.client().in_session_from(initialize_with_apps());
    assert_eq!(offered(&session, &plain), all);
    // Long enough for the session to let its service loop go, which nothing outside it shows.
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(offered(&session, &plain), all);
    assert_eq!(offered(&server.client().in_session(), &plain), none);
    let result = session.ask("tools/call", json!({"name": "one"}))["result"].take();
    assert_eq!(result.as_object().unwrap().keys().collect::<Vec<_>>(), ["content", "isError"]);

    let stdio = Setup::new().config(CONFIG).raw_stdio();
    assert_has(
        &stdio.exchange(initialize_with_apps())[0]["result"]["capabilities"],
        apps(MIME_TYPE),
    );
    stdio.exchange(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert_eq!(offered(&stdio, &plain), all);
}

#[test]
fn any_valid_key_reads_the_whole_view_without_clickhouse() {
    let server = Setup::at(&format!("http://127.0.0.1:{}", free_port()))
        .scopes(json!({"tools-only-key": {"allowedTools": ["run_query"]}}))
        .env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 2000)
        .http();
    let client = server.client_with("tools-only-key");
    assert_eq!(offered(&client, &declaring(apps(MIME_TYPE))), (vec!["run_query".into()], true));
    let contents =
        client.ask("resources/read", json!({"uri": URI}))["result"]["contents"][0].take();
    assert_has(&contents, json!({"uri": URI, "mimeType": MIME_TYPE}));
    let document = contents["text"].as_str().unwrap();
    assert!(document.starts_with("<!doctype html>") && document.trim_end().ends_with("</html>"));
    for reader_of_markup in ["innerHTML", "outerHTML", "insertAdjacentHTML", "document.write"] {
        assert!(!document.contains(reader_of_markup), "{reader_of_markup}");
    }
    let table = client.ask("resources/read", json!({"uri": "clickhouse://shop/users"}));
    assert_eq!(table["error"]["data"]["error"], "forbidden");
    let read = request("resources/read", json!({"uri": URI}));
    assert_eq!(server.client_with("wrong-key").send("POST", read).status(), 401);
}

#[test]
#[ignore = "needs Chromium and tests/view/build, which .ci/run installs and runs"]
fn the_view_works_in_a_browser() {
    let server = Setup::bare()
        .args(&["--demo"])
        .scopes(json!({"narrow-key": {"allowedTables": ["events"], "maxRowLimit": 50}}))
        .env("CLICKHOUSE_MCP_AUTH_TOKEN", "open-key")
        .env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600)
        .http();
    let client = server.client_with("open-key");
    // The first call waits for the demo's data.
    assert_eq!(client.query("SELECT 1")["rows"], json!([[1]]));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/target/view/out/browser.mjs");
    let url = format!("http://{}/mcp", server.address);
    assert!(Command::new("node").args([script, &url]).status().unwrap().success());

    let tools = client.ask("tools/list", declaring(apps(MIME_TYPE)))["result"].to_string();
    assert!(tools.len() < 12_000, "with the view, the tool list has {} bytes", tools.len());
}
