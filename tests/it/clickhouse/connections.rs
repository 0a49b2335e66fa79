//! Named connections.

use std::sync::LazyLock;

use crate::support::*;

/// Has the shared server's names with other contents, so that a mix-up shows.
static STAGING: LazyLock<ClickHouse> = LazyLock::new(|| {
    let staging = ClickHouse::empty(*ENGINE, &[]);
    staging.run(
        "CREATE DATABASE shop
        CREATE TABLE shop.events ENGINE = MergeTree ORDER BY id AS SELECT number AS id, 'x' AS draft FROM numbers(3)
        CREATE TABLE shop.trial ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id",
    );
    staging
});

const COUNT: &str = "SELECT count() FROM events";

fn staging_at(url: &str) -> String {
    format!(
        "[connections.staging]
        description = \"Last night's copy\"
        url = '{url}'
        user = 'readonly2'
        password_env = 'STAGING_PASSWORD'
        database = 'shop'
        workers = 2\n"
    )
}

fn setup(config: &str) -> Setup {
    Setup::new().env("STAGING_PASSWORD", PASSWORD).config(config).scopes(json!({
        "old": {},
        "both": {"connections": ["default", "staging"], "allowedTables": ["events"], "name": "wide"},
        "tester": {"connections": ["Staging"], "allowedTables": ["trial"], "name": "qa"},
    }))
    .env("CLICKHOUSE_MCP_AUTH_TOKEN", "all")
}

fn on(client: &HttpClient, connection: &str, sql: &str) -> Reply {
    client.call("run_query", json!({"query": sql, "connection": connection}))
}

fn resources(client: &HttpClient) -> Vec<String> {
    let (mut uris, mut cursor) = (Vec::new(), json!(""));
    while cursor.is_string() {
        let page = client.ask("resources/list", json!({"cursor": cursor}))["result"].take();
        let listed = page["resources"].as_array().unwrap().iter();
        uris.extend(listed.map(|resource| resource["uri"].as_str().unwrap().to_owned()));
        cursor = page["nextCursor"].clone();
    }
    uris
}

#[test]
fn each_caller_has_their_own_connections_and_nothing_crosses() {
    let server = setup(&staging_at(&STAGING.url())).http();
    let [old, both, tester, all] =
        ["old", "both", "tester", "all"].map(|it| server.client_with(it));
    for client in [&both, &all] {
        for is_cached in [false, true] {
            let answers = [client.query(COUNT), on(client, "staging", COUNT)];
            let found = answers.map(|answer| json!([answer["rows"][0][0], answer["cached"]]));
            assert_eq!(found, [json!([2400, is_cached]), json!([3, is_cached])]);
        }
        let columns = |connection| {
            let arguments = json!({"table": "events", "connection": connection});
            client.call("describe_table", arguments).each("columns", "name")
        };
        assert_eq!(columns("staging"), ["id", "draft"]);
        assert!(!columns("default").contains(&json!("draft")));
    }
    on(&both, "staging", "SELECT * FROM trial").says("forbidden", "You may read: events.");
    assert_eq!(tester.query("SELECT * FROM trial")["rows"], json!([[1]]));
    on(&tester, "default", COUNT).says("invalid_argument", "Your connections: staging.");
    let on_staging = |line: &Value| line["caller"] == "qa" && line["connection"] == "staging";
    eventually("it is logged", || server.logs("tool_call").iter().any(on_staging));
    let refusal = |name| on(&old, name, COUNT).text.replace(name, "");
    assert_eq!(refusal("staging"), refusal("nowhere"));

    let offered = |client: &HttpClient| {
        let tools = client.tools();
        assert_eq!(
            tools.to_string().matches("Last night").count(),
            usize::from(tools.to_string().contains("staging"))
        );
        let tools = tools.as_array().unwrap().iter();
        tools
            .map(|tool| tool["inputSchema"]["properties"]["connection"]["enum"].clone())
            .collect::<Vec<_>>()
    };
    // The last two tools, which are about the cache, take no connection.
    let listed = |names: Value| [vec![names; BUILT_IN - 2], vec![Value::Null; 2]].concat();
    assert_eq!(offered(&old), listed(Value::Null));
    assert_eq!(offered(&both), listed(json!(["default", "staging"])));
    assert_eq!(offered(&tester), listed(json!(["staging"])));

    let on_staging = "clickhouse://shop/events?connection=staging";
    assert_eq!(resources(&both), ["clickhouse://shop/events", on_staging]);
    assert_eq!(resources(&tester), ["clickhouse://shop/trial?connection=staging"]);
    assert!(!resources(&old).concat().contains("staging"));
    let read = |client: &HttpClient| client.ask("resources/read", json!({"uri": on_staging}));
    assert!(read(&both)["result"].to_string().contains("draft") && read(&old)["error"].is_object());
    let complete = |client: &HttpClient, name, given| {
        let uri = "clickhouse://{database}/{table}?connection={connection}";
        let request = json!({"ref": {"type": "ref/resource", "uri": uri}, "argument": {"name": name, "value": ""}, "context": {"arguments": given}});
        client.ask("completion/complete", request)["result"]["completion"]["values"].take()
    };
    assert_eq!(complete(&old, "connection", json!({})), json!(["default"]));
    assert_eq!(complete(&old, "table", json!({"connection": "staging"})), Value::Null);
    assert_eq!(
        complete(&all, "table", json!({"connection": "staging"})),
        json!(["events", "trial"])
    );
}

#[test]
fn an_export_reads_the_connection_that_it_names() {
    let folder = tempfile::tempdir().unwrap();
    let setup = setup(&staging_at(&STAGING.url()));
    let server = setup.env("CLICKHOUSE_MCP_EXPORT_DIR", folder.path().display()).http();
    let arguments =
        json!({"query": "SELECT id FROM events", "export": "csv", "connection": "staging"});
    assert_eq!(server.client_with("all").call("run_query", arguments)["export"]["rows"], 3);
}

#[test]
fn without_default_a_choice_must_be_made() {
    let config = staging_at(&STAGING.url()) + &staging_at(&STAGING.url()).replace("staging", "qa");
    let scopes = json!({"k": {"connections": ["staging", "qa"]}});
    let client = setup(&config).scopes(scopes).env("MCP_API_KEY", "k").stdio();
    client.query(COUNT).says("invalid_argument", "staging, qa");
    let tools = client.ask("tools/list", json!({}));
    assert_eq!(
        tools["result"]["tools"][0]["inputSchema"]["required"],
        json!(["query", "connection"])
    );
}

#[test]
fn a_hung_connection_costs_the_others_nothing() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let server = setup(&staging_at(&proxy.url())).http();
    let client = server.client_with("all");
    assert_eq!(on(&client, "staging", "SELECT 1").outcome(), "ok");
    proxy.set(Fault::Hang);
    let stuck = |n| json!({"query": format!("SELECT 10 + {n}"), "connection": "staging"});
    let _stuck: Vec<_> = (0..20).map(|n| client.begin(tool_call("run_query", stuck(n)))).collect();
    let of =
        |name: &str, connection| server.metric(&format!("{name}{{connection=\"{connection}\"}}"));
    eventually("they wait", || of("queue_depth", "staging") >= 18.0);
    assert_eq!(client.query(COUNT)["rows"], json!([[2400]]));
    let page = server.client_with("both").ask("resources/list", json!({}))["result"].take();
    assert!(
        page["resources"][0]["uri"] == "clickhouse://shop/events" && page["nextCursor"].is_string()
    );
    let health = ["", "?connection=staging", "?connection=nowhere"];
    assert_eq!(health.map(|query| server.get(&format!("/health{query}")).0), [200, 503, 404]);
    assert_eq!([of("connection_up", "default"), of("connection_up", "staging")], [1.0, 0.0]);
    assert_eq!([of("executors", "staging"), of("executors", "default")], [2.0, 16.0]);

    proxy.set(Fault::Down);
    on(&client, "staging", "SELECT 2").says("unavailable", "ClickHouse");
    proxy.set(Fault::None);
    eventually("it is up again", || of("connection_up", "staging") == 1.0);
}

#[test]
fn check_and_grants_cover_each_connection() {
    let setup = || setup(&staging_at(&STAGING.url()));
    let (is_ok, printed) = setup().check();
    let (default, staging) = printed.split_once("The connection `staging`").unwrap();
    assert!(
        is_ok && staging.contains("as `readonly2`") && staging.contains("2 table(s)"),
        "{printed}"
    );
    assert!(staging.contains("`qa`") && !default.contains("`qa`"), "{printed}");
    let (is_ok, printed) = setup().env("STAGING_PASSWORD", "wrong").check();
    assert!(!is_ok && printed.contains("under [connections.staging]"), "{printed}");

    let (_, printed) = setup().args(&["grants"]).output();
    let (default, staging) = printed.split_once("only on the connection `staging`").unwrap();
    assert!(
        default.contains("GRANT `mcp_wide` TO `default`;") && !default.contains("qa"),
        "{printed}"
    );
    assert!(staging.contains("GRANT `mcp_qa` TO `readonly2`;"), "{printed}");
    let (_, alone) = setup().args(&["grants", "--connection", "staging"]).output();
    assert!(alone.contains("mcp_qa") && !alone.contains("TO `default`"), "{alone}");
}

#[test]
fn a_config_file_is_read_as_saved_or_its_faults_are_named() {
    let good = staging_at(&STAGING.url());
    let client = setup(&format!("\u{feff}\r\n{}", good.replace('\n', "\r\n")))
        .env("MCP_API_KEY", "tester")
        .stdio();
    assert_eq!(client.query("SELECT * FROM trial").outcome(), "ok");
    for (extra, part) in [
        (
            "pasword = 'hush'",
            "line 8: `connections.staging.pasword` is not a key here; did you mean `password`?",
        ),
        ("password = 'hush'", "line 5: `connections.staging.password_env` and `password` are both"),
        ("role = hush", "line 8: not valid TOML"),
        ("role = 5", "`connections.staging.role` must be a string"),
        ("queue_depth = -1", "`connections.staging.queue_depth` is \"-1\""),
        ("headers = { X-ClickHouse-Key = 'hush' }", "may not set `x-clickhouse-key`"),
        ("headers_env = 'hush'", "names a variable, which is not set"),
        ("ca_cert = 'none.pem'", "`ca_cert` under [connections.staging]"),
        ("[connections.qa]", "`connections.qa` needs a `url`"),
        ("[connections.qa]\nurl = []", "`connections.qa.url` lists nothing"),
        (
            "[connections.qa]\nurl = 'tcp://u:hush@127.0.0.1'",
            "line 9: `connections.qa.url` must give",
        ),
        ("[connections.Staging]", "only in letter case"),
        ("[connections.'a\"b']", "needs a name"),
        ("[connections.default]\nuser = 'u'", "cannot be set here"),
        ("[Connections.qa]", "did you mean `connections`?"),
    ] {
        let (is_ok, printed) = setup(&format!("{good}{extra}")).check();
        assert!(!is_ok && printed.contains(part) && !printed.contains("hush"), "{part}: {printed}");
    }
    let (is_ok, printed) = setup("").check();
    assert!(!is_ok && printed.contains("Scope number 2 names a connection"), "{printed}");
}

#[test]
fn another_name_for_connection_is_refused() {
    let server = setup(&staging_at(&STAGING.url())).http();
    let ask = |key: &str, name: &str, value: &str| {
        server.client_with(key).call("run_query", json!({"query": COUNT, name: value}))
    };
    for key in ["all", "both"] {
        for name in ["source", "server", "environment", "dataSource", "host"] {
            ask(key, name, "copy").says("invalid_argument", "with `connection`");
        }
        ask(key, "place", "Staging").says("invalid_argument", "with `connection`");
        ask(key, "chatInput", "staging").says("ok", "");
        ask(key, "source", "").says("ok", "");
    }
    // This key has one connection, and must not learn of the other.
    ask("old", "source", "staging").says("ok", "");
}
