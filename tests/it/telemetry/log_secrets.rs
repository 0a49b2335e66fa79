//! Secrets in a caller's SQL stay out of our log. Each here is `hush`.

use std::net::TcpListener;

use crate::support::*;

const STATEMENTS: &str = r#"
    SELECT * FROM mysql(host = '127.0.0.1', port = PORT, password = 'hush')
    SELECT * FROM mysql('127.0.0.1:PORT', 'db', 't', 'user', 'hush')
    SELECT * FROM postgresql(collection, password = $$hush$$)
    SELECT * FROM url('http://user:hush@127.0.0.1:PORT/')
    SELECT * FROM s3('http://127.0.0.1:PORT/b/k', 'id', 'hush')
    CREATE USER u IDENTIFIED BY "hush"
    CREATE USER u IDENTIFIED BY 'hush'
    alter user u identified with sha256_password by `hush`
    CREATE USER u IDENTIFIED BY 'hush
    SELECT 1; CREATE USER u IDENTIFIED BY 'hush'
    CREATE NAMED COLLECTION c AS secret_access_key = 'hush'
    SELECT decrypt('aes-128-ecb', 'not a block', 'hush456789abcdef')
    SELECT hex(encrypt('aes-128-ecb', 'text', 'hush456789abcdef')) AS h
    SELECT tryDecrypt('aes-128-ecb', 'text', concat('hush4567', '89abcdef')) AS d
    WITH 'hush456789abcdef' AS k SELECT hex(AES_ENCRYPT_MYSQL('aes-128-ecb', 'text', k))
    SELECT decrypt('aes-128-ecb', card, 'hush456789abcdef') FROM billing
    SELECT decrypt('aes-128-ecb', nowhere, 'hush456789abcdef') FROM users"#;

#[test]
fn secrets_are_masked_whatever_the_outcome() {
    let scopes = json!({"open": {}, "restricted": {"allowedTables": ["users"]}, "rated": {"maxCallsPerMinute": 1}});
    let server = Setup::new().scopes(scopes).env("LOG_LEVEL", "debug").http();
    server.client_with("rated").query("SELECT 1").says("ok", "[[1]]");
    let mut calls = 1;
    // The addresses in the SQL are the test's own, should a guard ever let one through.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    for sql in statements(&STATEMENTS.replace("PORT", &port)) {
        for tool in ["run_query", "explain_query"] {
            let [_, _, rated] = ["open", "restricted", "rated"]
                .map(|key| server.client_with(key).call(tool, json!({ "query": sql })));
            assert_eq!(rated.outcome(), "rate_limited");
            calls += 3;
        }
    }
    eventually("every call is logged", || server.logs("tool_call").len() == calls);
    let log = server.log_text();
    let leaks: Vec<_> = log.lines().filter(|line| line.contains("hush")).collect();
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
    for event in ["tool_call", "query_exec"] {
        let shows =
            |line: &Value| line["query"].as_str().is_some_and(|sql| sql.contains("hex(encrypt("));
        assert!(server.logs(event).iter().any(shows), "the rest of the SQL is in {event}");
    }
}

#[test]
fn a_call_and_its_query_share_an_id_and_plain_strings_are_kept() {
    let client = Setup::new().stdio();
    let ids = ["first", "second"].map(|word| {
        let sql = format!("SELECT '{word}'");
        client.query(&sql).says("ok", word);
        let id = |event| {
            let is_ours =
                |line: &Value| line["query"].as_str().is_some_and(|text| text.starts_with(&sql));
            client.server.logs(event).into_iter().find(is_ours).map(|line| line["callId"].clone())
        };
        eventually("both are logged", || id("tool_call").and(id("query_exec")).is_some());
        assert_eq!(id("tool_call"), id("query_exec"));
        id("tool_call").unwrap()
    });
    assert!(!ids[0].is_null() && ids[0] != ids[1], "{ids:?}");
}
