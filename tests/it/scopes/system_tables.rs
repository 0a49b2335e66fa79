//! A scope with no table rules reads other users' SQL only if it has `systemTables`.

use std::sync::LazyLock;

use crate::support::*;

/// Another user's query holds this, and none of the callers' does.
const PLANTED: &str = "planted-by-another";

const OVER_THE_LOG: &str = "
    CREATE VIEW recent AS SELECT query FROM system.query_log
    CREATE VIEW above AS SELECT * FROM recent
    CREATE VIEW gathered AS SELECT query FROM merge('system', '^query_log')
    CREATE TABLE merged (query String) ENGINE = Merge('system', '^query_log')
    CREATE TABLE buffered (query String) ENGINE = Buffer('system', 'query_log', 1, 1, 1, 1, 1, 1, 1)
    CREATE DICTIONARY by_table (query_id String, query String) PRIMARY KEY query_id SOURCE(CLICKHOUSE(DB 'system' TABLE 'query_log')) LAYOUT(COMPLEX_KEY_DIRECT())
    CREATE DICTIONARY by_query (query_id String, query String) PRIMARY KEY query_id SOURCE(CLICKHOUSE(QUERY 'SELECT query_id, query FROM system.query_log')) LAYOUT(COMPLEX_KEY_DIRECT())
    CREATE FUNCTION last_logged AS () -> (SELECT max(query) FROM system.query_log)
    CREATE FUNCTION logged_after AS (x) -> concat(x, last_logged())
    CREATE VIEW by_function AS SELECT logged_after('') AS query
    CREATE VIEW sizes AS SELECT name, total_rows FROM system.tables
    CREATE TABLE hosts (system Tuple(cpu UInt8), tags Array(UInt8)) ENGINE = Memory
    CREATE VIEW any_column AS SELECT {name:Identifier} FROM hosts";

static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.run(&format!("SELECT '{PLANTED}'\nSYSTEM FLUSH LOGS"));
    CLICKHOUSE.database_with(OVER_THE_LOG)
});

const CLOSED: &str = r#"
    SELECT query FROM system.query_log
    SELECT query FROM `sys\x74em` . "query_log"
    SELECT query FROM {database:Identifier}.{table:Identifier}
    SELECT query FROM system.query_log_0
    SELECT query FROM system.processes
    SELECT last_logged()
    SELECT logged_after('a')
    SELECT query FROM by_function
    SELECT * FROM system.errors, system.mutations, system.asynchronous_inserts
    SELECT * FROM system.query_cache
    SELECT * FROM system.table_of_a_later_version
    FROM system.query_log SELECT query
    SELECT * APPLY (x -> (FROM system.query_log)) FROM numbers(1)
    WITH q AS (SELECT query FROM system.query_log) SELECT (SELECT max(query) FROM q)
    SELECT 1 IN system.query_log
    SELECT notIn(1, (system.query_log))
    SELECT query FROM view(SELECT query FROM system.query_log)
    SELECT query FROM merge('system', 'query_log')
    SELECT query FROM merge(system, '^query_log$')
    SELECT query FROM merge(REGEXP('^sys'), '_log')
    SELECT query FROM merge(REGEXP('(?i)^SYS'), '_log')
    SELECT query FROM merge(concat('sys', 'tem'), '^query_log$')
    SELECT query FROM merge({database:String}, {table:String})
    WITH 'system' AS shop SELECT query FROM merge(shop, '^query_log$')
    SELECT query FROM cluster('c', system.query_log)
    SELECT query FROM cluster(c, 'system.query_log')
    SELECT query FROM clusterAllReplicas('c', 'system', query_log)
    WITH lower('SYSTEM.QUERY_LOG') AS t SELECT query FROM cluster('c', t, one)
    SELECT * FROM mergeTreeIndex(system, query_log)
    DESCRIBE (SELECT (SELECT max(query) FROM system.query_log))
    EXPLAIN SYNTAX SELECT (SELECT max(query) FROM system.query_log)
    SELECT query FROM system.query_log WITH SYNTAX OF TOMORROW
    SELECT query FROM recent WITH SYNTAX OF TOMORROW
    SHOW PROCESSLIST
    SHOW ACCESS
    SHOW CREATE USERS
    SHOW SETTINGS PROFILES
    SHOW TABLES WHERE name IN (SELECT query FROM system.query_log)
    SELECT query FROM above
    SELECT query FROM gathered
    SELECT query FROM merged
    SELECT query FROM buffered
    SELECT query FROM merge('^rec')
    SELECT 'a' IN recent
    SELECT query FROM dictionary('by_table')
    SELECT dictGet('by_query', 'query', 'id')
    SELECT dictGet(concat('by_', 'table'), 'query', 'id')"#;

const OPEN: &str = "
    SELECT count(*) FROM system.tables JOIN system.columns USING database WHERE database = 'shop'
    SELECT sum(rows) FROM system.parts, system.one
    SELECT table_name FROM INFORMATION_SCHEMA.TABLES
    SELECT * FROM merge('system', '^one$')
    SELECT count() FROM merge('shop', 'users|billing') WHERE 'system.query_log' != ''
    SELECT * FROM sizes
    SELECT system.cpu FROM hosts WHERE has(tags, system.cpu)
    SELECT * FROM any_column(name = 'tags')
    DESCRIBE system.query_log
    SHOW CREATE TABLE system.query_log
    SHOW TABLES FROM system LIKE '%log'
    SHOW TABLES WHERE name = 'sizes'
    SHOW SETTINGS LIKE 'max_threads'";

fn setup() -> Setup {
    let scopes = json!({
        "empty": {},
        "limited": {"maxRowLimit": 100, "systemTables": false},
        "open": {"systemTables": true},
        "named": {"allowedTables": ["system.query_log"]},
        "ruled": {"deniedTables": ["billing"], "systemTables": true},
    });
    Setup::new().database(&DATABASE).scopes(scopes).env("CLICKHOUSE_MCP_AUTH_TOKEN", "unscoped")
}

#[test]
fn each_route_to_a_log_is_refused_and_the_rest_is_open() {
    let server = setup().http();
    let params = json!({"database": "system", "table": "query_log"});
    let client = server.client_with("empty");
    for sql in statements(CLOSED) {
        let reply = client.call("run_query", json!({"query": sql, "params": params}));
        assert!(
            reply.outcome() == "forbidden" && reply.text.contains("systemTables"),
            "{sql}: {}",
            reply.text
        );
    }
    for sql in statements(OPEN) {
        let reply = client.query(sql);
        assert_eq!(reply.outcome(), "ok", "{sql}: {}", reply.text);
    }
    client.query("SELECT 1 FROM hosts WHERE WHERE WHERE").says("query_failed", "Syntax error");
}

#[test]
fn the_field_opens_the_logs_only_to_a_scope_with_no_table_rules() {
    let server = setup().http();
    let read = |key, table: &str| {
        server
            .client_with(key)
            .query(&format!("SELECT query FROM {table} WHERE query LIKE '%by-another\\'' LIMIT 1"))
    };
    for key in ["unscoped", "open", "named"] {
        read(key, "system.query_log").says("ok", PLANTED);
    }
    read("open", "merge('system', '^query_log')").says("ok", PLANTED);
    read("open", "above").says("ok", PLANTED);
    server.client_with("open").query("SHOW PROCESSLIST").says("ok", "");
    read("limited", "system.query_log").says("forbidden", "systemTables");
    read("ruled", "system.query_log").says("forbidden", "outside your scope");
}

#[test]
fn every_tool_keeps_to_it_where_system_is_the_default_database() {
    let tool = "[tools.recent]\ndescription = 'd'\nsql = 'SELECT query FROM query_log LIMIT 9'";
    let server = setup().database("system").config(tool).http();
    let client = server.client_with("limited");
    let window = json!({"table": "query_log", "time_column": "event_time", "from": "2020-01-01", "to": "2020-01-02"});
    for (tool, arguments) in [
        ("run_query", json!({"query": "SELECT query FROM query_log"})),
        ("run_query", json!({"query": "SELECT query FROM merge('_log')"})),
        ("explain_query", json!({"query": "SELECT query FROM query_log"})),
        ("aggregate", json!({"table": "query_log", "group_by": ["query"]})),
        ("explain_change", window.clone()),
        ("find_anomalies", window),
        ("find_patterns", json!({"table": "query_log", "column": "query"})),
        ("recent", json!({})),
    ] {
        client.call(tool, arguments).says("forbidden", "systemTables");
    }
    let described = client.call("describe_table", json!({"table": "query_log", "profile": true}));
    assert!(
        described.notes().contains("systemTables") && !described.text.contains("SELECT '"),
        "{}",
        described.text
    );
    client.query("WITH [0] AS few SELECT dummy FROM one WHERE dummy IN few").says("ok", "[[0]]");
    server.client_with("open").call("recent", json!({})).says("ok", "query");
}
