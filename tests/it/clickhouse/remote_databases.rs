//! A database on another server costs only those who ask for it, whatever state that server is in.

use crate::support::*;

const LOCAL: &str = "CREATE DATABASE shop\nCREATE TABLE shop.orders ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id, 2 AS pin";

fn setup(clickhouse: &ClickHouse) -> Setup {
    let scopes = json!({
        "open": {},
        "deny": {"deniedTables": ["secrets"], "allowedColumns": {"orders": ["id"]}},
        "allow": {"allowedTables": ["orders", "far.*"]},
    });
    Setup::at(&clickhouse.url()).scopes(scopes)
}

fn assert_the_rest_works(server: &Server) {
    for key in ["open", "deny", "allow"] {
        let client = server.client_with(key);
        assert_eq!(client.fresh("SELECT id FROM orders")["rows"], json!([[1]]));
        client.call("list_databases", json!({})).says("ok", "far");
        client.call("list_tables", json!({})).says("ok", "orders");
        client.call("describe_table", json!({"table": "orders"})).says("ok", "MergeTree");
        let found = client.call("search_schema", json!({"query": "orders"}));
        assert_eq!(found.each("matches", "table")[0], "orders");
        assert!(found.notes().contains("remote or unreadable: far."), "{}", found.text);
    }
}

#[test]
fn a_database_whose_server_is_down_fails_alone() {
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    clickhouse.run(LOCAL);
    for engine in ["MySQL", "PostgreSQL"] {
        let port = free_port();
        clickhouse.run(&format!(
            "DROP DATABASE IF EXISTS far\nATTACH DATABASE far ENGINE = {engine}('127.0.0.1:{port}', 'd', 'hushuser', 'p')"
        ));
        let (is_well, printed) = setup(&clickhouse).check();
        assert!(is_well, "{printed}");
        let server = setup(&clickhouse).http();
        assert_the_rest_works(&server);
        let client = server.client_with("allow");
        for reply in [
            client.call("list_tables", json!({"database": "far"})),
            client.call("describe_table", json!({"table": "far.t"})),
            client.call("search_schema", json!({"query": "t", "database": "far"})),
            client.query("SELECT * FROM far.t"),
            client.query("SHOW TABLES FROM far"),
        ] {
            reply.says("unavailable", "`far`");
            let shows = |secret: &str| reply.text.contains(secret);
            assert!(!shows("hushuser") && !shows(&port.to_string()), "{}", reply.text);
        }
    }
}

/// The database `far` hangs for as long as the proxy lives.
fn with_a_database_that_hangs() -> (ClickHouse, Proxy) {
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    let far = Proxy::to(clickhouse.port);
    far.set(Fault::Hang);
    clickhouse.run(LOCAL);
    // A view is judged by what it reads, which must not hold up the list that it is in.
    clickhouse.run(
        "CREATE DATABASE far
         CREATE TABLE far.t (id UInt8) ENGINE = Memory
         CREATE VIEW shop.over_it AS SELECT id FROM far.t
         DROP DATABASE far",
    );
    clickhouse.run(&format!(
        "ATTACH DATABASE far ENGINE = PostgreSQL('127.0.0.1:{}', 'd', 'hushuser', 'p')",
        far.port
    ));
    (clickhouse, far)
}

#[test]
fn a_database_that_hangs_holds_one_executor() {
    let (clickhouse, _far) = with_a_database_that_hangs();
    let server = setup(&clickhouse).env("CLICKHOUSE_MCP_MAX_WORKERS", 2).http();
    // Both spend their time waiting, so they go at once. `check` has a ClickHouse of its own, so
    // that its look-ups are not counted below.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (clickhouse, _far) = with_a_database_that_hangs();
            let (is_well, printed) = setup(&clickhouse).check();
            assert!(is_well, "{printed}");
        });
        assert_the_rest_works(&server);
    });

    let client = server.client_with("open");
    let describe =
        |n| tool_call("describe_table", json!({"database": "far", "table": format!("t{n}")}));
    let calls = (0..4).map(describe).chain([tool_call("list_tables", json!({"database": "far"}))]);
    let _waiting: Vec<_> = calls.map(|call| client.begin(call)).collect();
    eventually("a look-up that hangs", || clickhouse.running("far") > 0);
    for _ in 0..5 {
        assert!(clickhouse.running("far") <= 1);
        assert_eq!(client.fresh("SELECT id FROM orders")["rows"], json!([[1]]));
    }
}

/// An Iceberg REST catalogue with the table `sales.ids`, and no data. Returns its port.
fn serve_lake() -> u16 {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let fields = json!([{"id": 1, "name": "id", "required": true, "type": "long"}]);
    let mut body = json!({
        "defaults": {}, "overrides": {}, "identifiers": [{"namespace": ["sales"], "name": "ids"}],
        "metadata": {
            "format-version": 2, "location": "s3://bucket/ids", "current-schema-id": 0,
            "schemas": [{"type": "struct", "schema-id": 0, "fields": fields}],
        },
    });
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            body["namespaces"] =
                if head.contains("parent=") { json!([]) } else { json!([["sales"]]) };
            let text = body.to_string();
            let head =
                format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}", text.len());
            let _ = write!(socket, "{head}\r\n\r\n{text}");
        }
    });
    port
}

#[test]
fn a_data_lake_catalogue_is_listed_when_asked_for() {
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    clickhouse.run(LOCAL);
    let list = |user: &str| {
        Setup::at(&clickhouse.url())
            .user(user)
            .stdio()
            .call("list_tables", json!({"database": "far"}))
    };
    // 24.8 has no such catalogues, so there the database is simply unknown.
    if !ENGINE.at_least(25, 8) {
        return list("default").says("not_found", "far");
    }
    let port = serve_lake();
    let create = format!(
        "CREATE DATABASE far ENGINE = DataLakeCatalog('{lake}/v1', 'k', 's') SETTINGS catalog_type = 'rest', \
         warehouse = 'w', vended_credentials = false, storage_endpoint = '{lake}/bucket'",
        lake = format_args!("http://127.0.0.1:{port}")
    );
    let request = agent().post(clickhouse.url()).query("allow_experimental_database_iceberg", "1");
    assert_eq!(request.send(create).unwrap().body_mut().read_to_string().unwrap(), "");

    for user in ["default", "readonly2"] {
        assert_eq!(list(user).each("tables", "name"), ["sales.ids"]);
    }
    // 25.8 lists them unless told otherwise.
    let setting = "show_data_lake_catalogs_in_system_tables";
    list("readonly1").says("ok", if ENGINE.at_least(26, 1) { setting } else { "sales.ids" });
    let server = setup(&clickhouse).http();
    assert_the_rest_works(&server);
    let client = server.client_with("allow");
    client
        .call("search_schema", json!({"query": "ids", "database": "far"}))
        .says("ok", "sales.ids");
    client
        .call("describe_table", json!({"database": "far", "table": "sales.ids"}))
        .says("ok", "Int64");
    let own = server
        .client_with("open")
        .query("SELECT count() FROM system.tables WHERE database = 'far'");
    assert_eq!(own["rows"], json!([[u8::from(!ENGINE.at_least(26, 1))]]));
}

#[test]
fn an_ephemeral_column_costs_neither_the_sample_nor_the_profile() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (raw String EPHEMERAL '', id UInt8, bare UInt8 EPHEMERAL) ENGINE = MergeTree ORDER BY id
         INSERT INTO t (id) VALUES (7)",
    );
    let client = Setup::new().database(&database).stdio();
    let described = client.call("describe_table", json!({"table": "t", "profile": true}));
    assert_eq!(described["sample"], json!([[null, 7, null]]));
    assert_eq!(described["columns"][1]["profile"]["max"], 7);
}
