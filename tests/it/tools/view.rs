//! The interactive view: who is told of it, who may read it, and how it behaves in a browser.

use std::process::Command;

use crate::support::*;

const URI: &str = "ui://clickhouse/result";
const MIME_TYPE: &str = "text/html;profile=mcp-app";
const DATA_TOOL: &str = "result_view_data";
const CONFIG: &str = "[tools.one]\ndescription = \"One.\"\nsql = \"SELECT 1\"";
const SALTED: &str = "[tools.salted]\ndescription = \"Users.\"\nsql = \"SELECT sipHash64(number, 'Salt/7f3k9') AS user, count() AS n FROM numbers(3) GROUP BY ALL\"";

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

pub(super) fn apps_tool_list(client: &HttpClient) -> Value {
    client.ask("tools/list", declaring(apps(MIME_TYPE)))["result"]["tools"].take()
}

/// A call by a client that has the view.
fn call_with_view(client: &HttpClient, tool: &str, arguments: &Value) -> Value {
    client.ask(
        "tools/call",
        merged(declaring(apps(MIME_TYPE)), json!({"name": tool, "arguments": arguments})),
    )
}

/// What the view gets for a call of `tool`. `more` may have the person's choice.
pub(super) fn view_data(client: &HttpClient, tool: &str, arguments: &Value, more: Value) -> Reply {
    Reply::of(&call_with_view(
        client,
        DATA_TOOL,
        &merged(json!({"tool": tool, "arguments": arguments}), more),
    ))
}

/// The tools that name the view, and whether it is among the resources.
fn offered(client: &impl Mcp, params: &Value) -> (Vec<Value>, bool) {
    let tools = client.ask("tools/list", params.clone())["result"]["tools"].take();
    let (own, others): (Vec<_>, Vec<_>) =
        tools.as_array().unwrap().iter().partition(|it| it["name"] == DATA_TOOL);
    let named = others.into_iter().filter(|tool| tool.get("_meta").is_some());
    assert!(own.iter().all(|tool| tool["_meta"] == json!({"ui": {"visibility": ["app"]}})));
    assert_eq!(own.len(), named.clone().count().min(1));
    let named =
        named.inspect(|tool| assert_eq!(tool["_meta"], json!({"ui": {"resourceUri": URI}})));
    let resources = client.ask("resources/list", params.clone())["result"]["resources"].take();
    let is_listed = resources.as_array().unwrap().iter().any(|it| it["uri"] == URI);
    (named.map(|tool| tool["name"].clone()).collect(), is_listed)
}

#[test]
fn only_clients_with_apps_are_told_of_the_view() {
    let all = (
        ["run_query", "aggregate", "explain_change", "find_anomalies", "one"]
            .map(Value::from)
            .into(),
        true,
    );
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
    assert_eq!(
        result.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["content", "isError", "_meta"]
    );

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
fn the_view_gets_the_models_own_result_again_and_all_rows_of_a_wide_one() {
    let server = Setup::new().config(&format!("{CONFIG}\n{SALTED}")).http();
    let client = server.client();
    let shown = |tool, arguments: &Value| {
        let reply = call_with_view(&client, tool, arguments);
        // A later call with the same arguments has a figure of its own.
        call_with_view(&client, tool, arguments);
        let source = reply["result"]["_meta"]["clickhouse/view"].clone();
        (Reply::of(&reply), view_data(&client, tool, arguments, source))
    };
    // No two runs of this give the same rows.
    let (result, view) =
        shown("run_query", &json!({"query": "SELECT toString(number), rand64() FROM numbers(3)"}));
    assert_eq!((&view["table"]["rows"], &view["rerun"]), (&result["rows"], &Value::Null));
    assert_eq!(result.json.get("chart"), None);

    let wide = json!({"query": "SELECT number, repeat('x', 300) FROM numbers(1000)"});
    let (result, view) = shown("run_query", &wide);
    assert!(result["row_count"].as_u64() < Some(300));
    assert_eq!(
        (view["table"]["rows"].as_array().unwrap().len(), &view["table"]["truncated"]),
        (1000, &json!(false))
    );
    let chosen = json!({"figure": view["rerun"], "choice": {"kind": "bar"}});
    let again = || view_data(&client, "run_query", &wide, chosen.clone());
    assert_has(&again().json, json!({"rerun": null, "table": null}));
    client.call("clear_cache", json!({}));
    let view = again();
    assert!(view["rerun"].is_string() && view["table"].is_object());

    let (_, view) = shown("one", &json!({}));
    assert_has(&view["charts"][0], json!({"form": "number", "subtitle": "one"}));
    assert_eq!(shown("salted", &json!({})).1["subtitle"], "salted");
    let filtered = json!({"table": "events", "timezone": "Asia/Tokyo", "filters": [{"column": "id", "op": ">", "value": 5}]});
    assert_has(
        &shown("aggregate", &filtered).1["charts"][0],
        json!({"title": "Count by day", "subtitle": "events · where id > 5 · time zone Asia/Tokyo"}),
    );
    view_data(&client, "run_query", &wide, json!({"choice": {"x": -1}}))
        .says("invalid_argument", "malformed");
    let beyond = json!({"choice": {"x": 9, "series": [9], "measures": [9], "hidden": [9]}});
    assert_eq!(view_data(&client, "run_query", &wide, beyond)["charts"], json!([]));
}

#[test]
fn the_views_call_has_its_callers_scope_limit_and_audit_and_makes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (log, exports) = (folder.path().join("audit.jsonl"), folder.path().join("exports"));
    std::fs::create_dir(&exports).unwrap();
    let scopes = json!({
        "narrow": {"name": "support", "allowedTables": ["events"], "maxRowLimit": 5, "maxExportRows": 9, "allowedTools": ["run_query", "list_tables"]},
        "open": {},
    });
    let server = Setup::new()
        .scopes(scopes)
        .env("CLICKHOUSE_MCP_AUDIT_LOG", log.display())
        .env("CLICKHOUSE_MCP_EXPORT_DIR", exports.display())
        .http();
    let [narrow, open] = ["narrow", "open"].map(|key| server.client_with(key));

    let hidden = json!({"query": "SELECT card, id FROM billing"});
    let others = call_with_view(&open, "run_query", &hidden)["result"]["_meta"].take();
    let others = json!({"figure": others["clickhouse/view"]["figure"].as_str().unwrap()});
    assert_eq!(view_data(&narrow, "run_query", &hidden, others).outcome(), "forbidden");
    let last_line = || -> Value {
        std::fs::read_to_string(&log).unwrap().lines().last().unwrap().parse().unwrap()
    };
    assert_has(&last_line(), json!({"tool": DATA_TOOL, "tables": ["shop.billing"]}));
    for (client, tool) in [(&narrow, "aggregate"), (&narrow, "list_tables"), (&open, DATA_TOOL)] {
        assert_eq!(
            call_with_view(client, DATA_TOOL, &json!({"tool": tool}))["error"]["code"],
            -32602,
            "{tool}"
        );
    }
    let without_view =
        open.ask("tools/call", json!({"name": DATA_TOOL, "arguments": {"tool": "run_query"}}));
    assert_eq!(without_view["error"]["code"], -32602);

    let arguments =
        json!({"query": "SELECT id, amount FROM events", "export": "csv", "chart": "line"});
    let mut source = json!({});
    for is_rerun in [true, false] {
        let view = view_data(&narrow, "run_query", &arguments, source);
        let counts = (view["table"]["rows"].as_array().unwrap().len(), &view["charts"][0]["rows"]);
        assert_eq!((counts, view["rerun"].is_string()), ((5, &json!(5)), is_rerun));
        source = json!({"figure": view["rerun"]});
        assert_has(
            &last_line(),
            json!({"tool": DATA_TOOL, "caller": "support", "rows": 5, "tables": ["shop.events"]}),
        );
    }
    assert_eq!(std::fs::read_dir(&exports).unwrap().count(), 0);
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
}
