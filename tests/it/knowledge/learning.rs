//! What learning reads, and what it leaves alone.

use std::net::TcpListener;

use crate::support::*;

#[test]
fn it_reads_only_when_needed_and_only_what_is_cheap() {
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = elsewhere.local_addr().unwrap().port();
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE teas (id UInt8, leaf String) ENGINE = Memory AS SELECT 1, 'oolong'
         CREATE TABLE sales (tea_id UInt8, shop String) ENGINE = MergeTree ORDER BY () AS SELECT 1, 'kiosk' FROM numbers(250000)
         CREATE VIEW by_shop AS SELECT shop, count() FROM sales GROUP BY shop
         CREATE VIEW endless AS SELECT toString(number) AS word FROM system.numbers WHERE word = ''
         CREATE DICTIONARY shops (tea_id UInt64, shop String) PRIMARY KEY tea_id SOURCE(CLICKHOUSE(DB currentDatabase() TABLE 'sales')) LAYOUT(HASHED()) LIFETIME(0)
         CREATE TABLE far (tea_id UInt8, word String) ENGINE = URL('http://127.0.0.1:{port}/', CSV)
         CREATE VIEW over_far AS SELECT * FROM far
         CREATE DICTIONARY far_words (id UInt64, word String) PRIMARY KEY id SOURCE(HTTP(URL 'http://127.0.0.1:{port}/' FORMAT 'CSV')) LAYOUT(FLAT()) LIFETIME(0)"
    ));
    let reads = format!(
        "arrayExists(name -> startsWith(name, '{database}.'), tables) AND query_kind = 'Select'"
    );
    let search = json!({"query": "oolong sales", "database": database});

    let off = Setup::new().env("CLICKHOUSE_MCP_VALUE_INDEX", false).stdio();
    let reply = off.call("search_schema", search.clone());
    assert_eq!(reply["matches"][0]["table"], "sales");
    assert!(!reply.text.contains("oolong") && !is_still_learning(&reply.text), "{}", reply.text);
    let finder = Setup::new().stdio_scope(&json!({"allowedTools": ["search_schema"]})).stdio();
    assert_eq!(finder.call("search_schema", search.clone()).text, reply.text);
    let client = Setup::new().stdio();
    client.query("SELECT 1").says("ok", "1");
    assert_eq!(CLICKHOUSE.logged("count()", &reads), "0");

    once_learnt(&client, "search_schema", search.clone()).says("ok", r#""value":"oolong""#);
    let names =
        "arraySort(groupUniqArrayArray(arrayMap(name -> splitByChar('.', name)[2], tables)))";
    assert_eq!(CLICKHOUSE.logged(names, &reads), "['sales','teas']");
    let settings = "groupUniqArray((Settings['max_threads'], Settings['priority']))";
    assert_eq!(CLICKHOUSE.logged(settings, &reads), "[('1','1000')]");
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());

    CLICKHOUSE.run(&format!("TRUNCATE TABLE {database}.teas"));
    client.call("clear_cache", json!({}));
    assert!(!once_learnt(&client, "search_schema", search).text.contains("oolong"));
}

#[test]
fn a_search_does_not_wait_for_a_slow_table_and_only_one_is_read_at_a_time() {
    let mark = unique();
    let slow = |name: &str| {
        format!(
            "CREATE VIEW {name}_{mark} AS SELECT concat(word, toString(sleepEachRow(0.1))) AS said FROM words"
        )
    };
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE words (word String) ENGINE = Log AS SELECT 'x' FROM numbers(29)\n{}\n{}",
        slow("first"),
        slow("second")
    ));
    let server = Setup::new()
        .database(&database)
        .scopes(json!({"a": {}, "b": {"deniedTables": ["none"]}}))
        .http();
    let search = |key| {
        server
            .client_with(key)
            .call("search_schema", json!({"query": "word", "database": database}))
    };
    let replies = std::thread::scope(|scope| {
        ["a", "b"].map(|key| scope.spawn(move || search(key))).map(|it| it.join().unwrap())
    });
    for reply in replies {
        reply.says("ok", "not been read yet");
        assert!(reply.notes().contains(&format!("second_{mark}")), "{}", reply.text);
    }
    CLICKHOUSE.wait_for_running(&mark, 1);
    assert_eq!(server.metric("executors_busy"), 1.0);
}
