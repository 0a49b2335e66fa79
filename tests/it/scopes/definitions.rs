//! What a table's definition gives away: the secrets of its URL, which here all start with `hush`,
//! and the names of hidden tables in its comments.

use std::sync::LazyLock;

use crate::support::*;

const OVER_URLS: &str = "
    CREATE TABLE login (a UInt8) ENGINE = URL('http://user:hush1@HOST/feed.csv?sig=hush2&n=1', CSV)
    CREATE TABLE header (a UInt8) ENGINE = URL('http://HOST/feed.csv', CSV, headers('X-Key' = 'hush3'))
    CREATE TABLE called (a UInt8) AS url('http://hush4@HOST/feed.csv?hush5', CSV, 'a UInt8')
    CREATE TABLE bucket (a UInt8) ENGINE = S3('http://HOST/bucket/key?sig=hush6', 'id', 'hush7', 'CSV')
    CREATE VIEW plain (a UInt8) AS SELECT a FROM url('http://user:hush8@HOST/feed.csv?sig=hush9', CSV, 'a UInt8', headers('X-Key' = 'hushA'))
    CREATE VIEW computed (a UInt8) AS SELECT a FROM url(concat('http://HOST/feed.csv?sig=', 'hushB'), CSV, 'a UInt8')
    CREATE DICTIONARY words (a UInt64) PRIMARY KEY a SOURCE(HTTP(url 'http://user:hushC@HOST/feed.csv?sig=hushD' format 'CSV' headers(header(name 'X-Key' value 'hushE')))) LAYOUT(FLAT()) LIFETIME(0)
    CREATE VIEW searches AS SELECT 'https://shop.test/find?q=boots' AS page";
const TABLES: [&str; 7] = ["login", "header", "called", "bucket", "plain", "computed", "words"];

/// Its tables read from a server that refuses each request, and quotes it.
static DATABASE: LazyLock<String> = LazyLock::new(|| {
    let port = gateway(0, |head| Err((403, head.into())));
    CLICKHOUSE.database_with(&OVER_URLS.replace("HOST", &format!("127.0.0.1:{port}")))
});

/// A server on `database`, and the text of what a client of it exports.
fn exporting(database: &str, scopes: Value) -> (Server, impl Fn(&HttpClient, &str) -> String) {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup::new().database(database).scopes(scopes);
    let setup = setup.env("CLICKHOUSE_MCP_EXPORT_DIR", folder.path().join("files").display());
    let export = move |client: &HttpClient, sql: &str| {
        let _kept = &folder;
        let reply = client.call("run_query", json!({"query": sql, "export": "jsonl"}));
        let mut file = agent().get(reply["export"]["url"].as_str().unwrap()).call().unwrap();
        file.body_mut().read_to_string().unwrap() + &reply.text
    };
    (setup.env("CLICKHOUSE_MCP_AUTH_TOKEN", "unscoped").http(), export)
}

#[track_caller]
fn assert_no_secret(text: &str) {
    assert!(!text.contains("hush"), "{text}");
}

#[test]
fn no_statement_or_tool_shows_the_secrets_of_a_url() {
    let scopes = json!({"limited": {"maxExportRows": 99}, "named": {"allowedTables": TABLES}});
    let (server, export) = exporting(&DATABASE, scopes);
    let clients = ["unscoped", "limited", "named"].map(|key| server.client_with(key));
    for client in &clients[..2] {
        for table in TABLES {
            let sql = format!("SHOW CREATE {table}");
            client.query(&sql).says("ok", "[HIDDEN]");
            assert_no_secret(&(client.query(&sql).text + &export(client, &sql)));
        }
        client.query("SHOW CREATE login").says("ok", "/feed.csv?[HIDDEN]', 'CSV')");
        client.query("SHOW CREATE searches").says("ok", "https://shop.test/find?q=boots");
        client.call("describe_table", json!({"table": "plain"})).says("ok", "/feed.csv?[HIDDEN]");
        client.query("SELECT * FROM login").says("query_failed", "403");
    }
    for client in &clients {
        for table in TABLES.into_iter().filter(|table| *table != "bucket") {
            let sql = format!("SELECT * FROM {table}");
            assert_no_secret(&client.query(&sql).text);
            assert_no_secret(&client.query(&format!("EXPLAIN SYNTAX {sql}")).text);
            assert_no_secret(&client.call("describe_table", json!({ "table": table })).text);
            let uri = format!("clickhouse://{}/{table}", *DATABASE);
            assert_no_secret(&client.ask("resources/read", json!({ "uri": uri })).to_string());
        }
        assert_no_secret(&client.query("SHOW CREATE bucket").text);
        assert_no_secret(&client.call("search_schema", json!({"query": "feed sig"})).text);
    }
}

#[test]
fn no_expression_over_the_system_tables_sees_a_secret() {
    let named = ["system.tables", "system.dictionaries", "information_schema.views"];
    let scopes = json!({"limited": {"maxExportRows": 99}, "logs": {"systemTables": true}, "named": {"allowedTables": named}});
    let (server, export) = exporting(&DATABASE, scopes);
    let own = format!("database = '{}'", *DATABASE);
    server.client_with("unscoped").query("SELECT * FROM words").says("query_failed", "403");
    let direct = |sql: &str| CLICKHOUSE.run(&sql.replace("OWN", &own));
    // The probes below have something to find, except on 26.11, which hides more by itself.
    if !ENGINE.at_least(26, 11) {
        assert!(direct("SELECT engine_full FROM system.tables WHERE OWN").contains("hush"));
        assert!(
            direct("SELECT last_exception FROM system.dictionaries WHERE OWN").contains("hush")
        );
    }
    for key in ["unscoped", "limited", "logs", "named"] {
        let client = server.client_with(key);
        let query = |sql: &str| client.query(&sql.replace("OWN", &own));
        for probe in [
            "system.tables WHERE OWN AND hex(create_table_query) LIKE concat('%', hex('hush'), '%')",
            "`system`.tables AS t WHERE OWN AND position(t.engine_full || as_select, 'hush') > 0",
            "(SELECT toString(tuple(*)) AS whole FROM system.tables WHERE OWN) WHERE whole LIKE '%hush%'",
            "system.dictionaries WHERE OWN AND concat(source, last_exception) LIKE '%hush%'",
            "information_schema.views WHERE VIEW_DEFINITION LIKE '%hush%'",
        ] {
            assert_eq!(
                query(&format!("SELECT count() FROM {probe}"))["rows"],
                json!([[0]]),
                "{key}: {probe}"
            );
        }
        query("SELECT system.tables.engine_full FROM system.tables WHERE OWN AND table = 'login'")
            .says("ok", "/feed.csv?[HIDDEN]', 'CSV')");
        query("SELECT name FROM system.tables WHERE OWN AND as_select LIKE '%q=boots%'")
            .says("ok", r#"[["searches"]]"#);
        let shadowed = "WITH ((text, a, b) -> text) AS replaceRegexpAll SELECT groupArray(engine_full) FROM system.tables WHERE OWN";
        assert_no_secret(&query(shadowed).text);
        let names = direct(
            "SELECT arrayStringConcat(groupArray(name), ', ') FROM system.columns WHERE database = 'system' AND table = 'tables' AND default_kind != 'ALIAS'",
        );
        for count in ["count", "countState"] {
            let sql = format!(
                "WITH (({names}) -> hex(engine_full)) AS {count} SELECT {count}(*) AS r FROM system.tables WHERE OWN"
            );
            let sql = sql.replace("engine_full", "c");
            assert!(!query(&sql).text.contains(&hex::encode_upper("hush")), "{key}: {count}");
        }
        assert!(
            !query("SELECT engine_full, nope FROM system.tables").text.contains("replaceRegexpAll")
        );
    }
    let client = server.client_with("limited");
    let whole = format!("SELECT * FROM system.tables WHERE {own}");
    assert_no_secret(&export(&client, &whole));
    let header = direct(&format!("{whole} LIMIT 0 FORMAT TSVWithNames"));
    assert_eq!(client.query(&whole)["columns"], json!(header.split('\t').collect::<Vec<_>>()));

    let merged = format!("SELECT engine_full FROM merge('system', '^tables$') WHERE {own}");
    for sql in [&merged, "SHOW TABLES WHERE engine_full LIKE '%hush2%'"] {
        for key in ["limited", "logs"] {
            server.client_with(key).query(sql).says("forbidden", "cannot be masked");
        }
    }
    client
        .query("SELECT hex(explain) FROM (EXPLAIN SYNTAX SELECT * FROM plain)")
        .says("forbidden", "secrets");
    let unscoped = server.client_with("unscoped").query(&merged);
    unscoped.says("ok", "[HIDDEN]");
    assert_no_secret(&unscoped.text);
}

#[test]
fn a_hidden_tables_name_is_blanked_in_comments() {
    let database = CLICKHOUSE.database_with(
        r"CREATE TABLE payroll (id UInt8) ENGINE = Memory
          CREATE TABLE log (id UInt8) ENGINE = Memory
          CREATE TABLE staff (id UInt8 COMMENT 'it\'s in\nPayroll, hr.payroll', kind Enum8('log' = 1), origin String DEFAULT 'payroll') ENGINE = Log COMMENT 'joins `payroll`'",
    );
    let scopes = json!({
        "denied": {"deniedTables": ["payroll", "log"], "maxExportRows": 99},
        "allowed": {"allowedTables": ["staff"], "maxExportRows": 99},
    });
    let (server, export) = exporting(&database, scopes);
    for client in ["denied", "allowed"].map(|key| server.client_with(key)) {
        for sql in
            ["DESCRIBE staff", "desc table staff", "SHOW CREATE staff", "SHOW COLUMNS FROM staff"]
        {
            client.query(sql).says("ok", "Enum8('log' = 1)");
            let text = client.query(sql).text + &export(&client, sql);
            assert!(!text.to_lowercase().contains("payroll"), "{sql}: {text}");
        }
        assert_eq!(client.query("DESCRIBE staff")["rows"][0][4], "it's in\n…, hr.…");
        client.query("SHOW CREATE staff").says("ok", r"ENGINE = Log\nCOMMENT 'joins `…`'");
    }
    server.client_with("unscoped").query("SHOW CREATE staff").says("ok", "joins `payroll`");
}
