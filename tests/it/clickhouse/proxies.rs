//! What stands between the server and ClickHouse: gateways, forward proxies and balancers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use crate::support::*;

fn behind(port: u16) -> Setup {
    Setup::at(&format!("http://127.0.0.1:{port}/{}", CLICKHOUSE.path))
}

/// As chproxy does: passes on only the `kept` URL parameters, gives each query an id of its own,
/// and refuses pings.
fn keep_only(kept: &[&str], head: &str) -> Result<String, (u16, String)> {
    let target = head.split(' ').nth(1).unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if path.ends_with("/ping") {
        return Err((403, "ping is not allowed".into()));
    }
    let is_kept = |pair: &&str| kept.iter().any(|name| pair.starts_with(&format!("{name}=")));
    let pairs: Vec<_> = query.split('&').filter(is_kept).collect();
    Ok(head.replacen(target, &format!("{path}?query_id={}&{}", unique(), pairs.join("&")), 1))
}

const USUAL: &[&str] =
    &["database", "default_format", "extremes", "max_result_rows", "result_overflow_mode"];

fn dropping(kept: &'static [&str]) -> Setup {
    behind(gateway(CLICKHOUSE.port, move |head| keep_only(kept, head)))
}

#[test]
fn behind_a_proxy_that_drops_settings_only_a_read_only_account_works() {
    let writable = dropping(USUAL).http();
    writable.client().query("SELECT 1").says("unavailable", "drops `readonly`");
    assert_eq!(writable.get("/health").0, 503);
    let (passes, output) = dropping(USUAL).check();
    assert!(!passes && output.contains("drops `readonly`"), "{output}");

    for user in ["readonly1", "readonly2"] {
        let server = dropping(USUAL).user(user).http();
        let sql = "SELECT count() FROM events WHERE id < {n:UInt8}";
        let reply = server.client().call("run_query", json!({"query": sql, "params": {"n": 7}}));
        assert_eq!(reply["rows"], json!([[7]]));
        eventually("healthy", || server.get("/health").0 == 200);
    }
    let (passes, output) = dropping(USUAL).user("readonly2").check();
    assert!(
        passes && output.contains("drops settings") && output.contains("replaces query ids"),
        "{output}"
    );
}

#[test]
fn nothing_that_a_proxy_drops_is_ignored() {
    let roles = || dropping(USUAL).user("roles").env("CLICKHOUSE_ROLE", "events_only");
    roles().stdio().query("SELECT card FROM billing").says("unavailable", "drops the role");
    let select = |setup: Setup| setup.stdio().query("SELECT 'a' UNION ALL SELECT 'String'");
    select(dropping(&["default_format"]).user("readonly1"))
        .says("unavailable", "drops the database");
    select(dropping(&["database"]).user("readonly1")).says("unavailable", "default_format");
    // Its profile breaks at five rows, and the setting that would make that an error is lost.
    let breaking = dropping(&["database", "default_format", "readonly"]).user("breaking");
    breaking.stdio().query("SELECT id FROM events").says("ok", "result_overflow_mode");
}

#[test]
fn a_proxy_that_begins_to_drop_settings_is_noticed_at_once() {
    let drops = Arc::new(AtomicBool::new(false));
    let is_dropping = drops.clone();
    let port = gateway(CLICKHOUSE.port, move |head| {
        if is_dropping.load(Ordering::Relaxed) { keep_only(USUAL, head) } else { Ok(head.into()) }
    });
    let server = behind(port).http();
    let level = || server.client().fresh("SELECT getSetting('readonly')");
    assert_eq!(level()["rows"], json!([[1]]));
    drops.store(true, Ordering::Relaxed);
    level().says("unavailable", "drops `readonly`");
    drops.store(false, Ordering::Relaxed);
    eventually("healthy again", || server.get("/health").0 == 200);
    assert_eq!(level()["rows"], json!([[1]]));
}

fn running(clickhouse: &ClickHouse, mark: &str) -> String {
    clickhouse.run(&format!(
        "SELECT count() FROM system.processes WHERE user != 'default' AND position(query, '{mark}')"
    ))
}

#[test]
fn a_query_whose_id_was_replaced_is_still_stopped() {
    let server = dropping(USUAL).user("readonly1").env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600).http();
    let mark = unique();
    let waiting = server.client().begin(query_call(&slow_query(&mark)));
    eventually("running", || running(&CLICKHOUSE, &mark) == "1");
    drop(waiting);
    eventually("stopped before its reply began", || running(&CLICKHOUSE, &mark) == "0");
    let sql =
        format!("SELECT number AS {mark} FROM numbers(200000) UNION ALL SELECT count() FROM slow");
    assert_eq!(server.client().query(&sql)["truncated"], true);
    eventually("stopped in mid-reply", || running(&CLICKHOUSE, &mark) == "0");
}

#[test]
fn a_gateway_gets_its_headers_which_are_never_shown() {
    let port = gateway(CLICKHOUSE.port, |head| {
        let token = "authorization: Bearer hush-1\r\n";
        let key = "x-api-key: hush-2\r\n";
        if head.contains(token) && head.contains(key) {
            return Ok(head.replace(token, ""));
        }
        Err((401, head.lines().filter(|line| line.contains("hush")).collect()))
    });
    let with =
        |headers: &str| behind(port).user("readonly1").env("CLICKHOUSE_HTTP_HEADERS", headers);
    let server = with(r#"{"Authorization": "Bearer hush-1", "X-Api-Key": "hush-2"}"#)
        .env("LOG_LEVEL", "debug")
        .http();
    assert_eq!(server.client().query("SELECT currentUser()")["rows"], json!([["readonly1"]]));
    eventually("healthy", || server.get("/health").0 == 200);
    assert!(!server.log_text().contains("hush"));
    for (headers, fault) in [
        (r#"{"X-Api-Key": "hush-2"}"#, "may want CLICKHOUSE_HTTP_HEADERS"),
        ("X-Api-Key: hush", "JSON object"),
        (r#"{"X-Api-Key": "hush\r\nHost: x"}"#, "line break"),
        (r#"{"Bearer hush": ""}"#, "not a header's name"),
        (r#"{"X-ClickHouse-User": "hush"}"#, "may not set"),
        (r#"{"A": "hush", "a": "hush"}"#, "twice"),
    ] {
        let (passes, output) = with(headers).check();
        assert!(!passes && output.contains(fault) && !output.contains("hush"), "{output}");
    }
}

#[test]
fn plain_http_goes_by_the_proxy_unless_it_is_for_loopback() {
    // It holds `me:p@ss`. The host name below is known to the proxy alone.
    let login = "proxy-authorization: Basic bWU6cEBzcw==\r\n";
    let port = gateway(CLICKHOUSE.port, move |head| match head.contains(login) {
        true if head.contains(" http://db.test:8123/") => {
            Ok(head.replacen("http://db.test:8123", "", 1))
        }
        _ => Err((407, String::new())),
    });
    let setup = || {
        Setup::at(&format!("http://db.test:8123/{}", CLICKHOUSE.path))
            .proxy("HTTP_PROXY", &format!("http://me:p%40ss@127.0.0.1:{port}"))
    };
    let server = setup().http();
    assert_eq!(server.client().query("SELECT count() FROM events")["rows"], json!([[2400]]));
    eventually("healthy", || server.get("/health").0 == 200);
    setup().env("CLICKHOUSE_URL", CLICKHOUSE.url()).stdio().query("SELECT 1").says("ok", "[[1]]");
    let socks = setup().env("HTTP_PROXY", format!("socks5://127.0.0.1:{port}"));
    socks.stdio().query("SELECT 1").says("unavailable", "only an http:// proxy");
    let (passes, output) = setup().env("HTTP_PROXY", "ftp://me:hush@x").check();
    assert!(
        !passes && output.contains("HTTP_PROXY must be") && !output.contains("hush"),
        "{output}"
    );
}

#[test]
#[ignore = "needs `nginx`; .ci/run installs it and runs this"]
fn behind_nginx_queries_are_stopped_and_fail_over() {
    let mut servers = [0; 2].map(|_| ClickHouse::with_shop());
    let port = free_port();
    // Each ClickHouse has a path of its own, so each gets a virtual server that adds it.
    let mut upstreams = String::new();
    let mut hosts = String::new();
    for clickhouse in &servers {
        let port = free_port();
        let url = clickhouse.url();
        upstreams += &format!("server 127.0.0.1:{port} max_fails=0;");
        hosts += &format!(
            "server {{ listen 127.0.0.1:{port}; location = / {{ proxy_pass {url}; }} location = /ping {{ proxy_pass {url}/ping; }} }}"
        );
    }
    let config = format!(
        "proxy_http_version 1.1; proxy_buffering off;
        upstream replicas {{ {upstreams} }} {hosts}
        server {{
            listen 127.0.0.1:{port};
            location / {{ proxy_pass http://replicas; proxy_next_upstream error http_502 non_idempotent; }}
        }}"
    );
    let _nginx = Nginx::start(&config, port);
    let start = |user| {
        Setup::at(&format!("http://127.0.0.1:{port}"))
            .user(user)
            .env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600)
            .http()
    };

    // The first can only KILL, and a KILL may reach the other replica. The last can only close.
    for user in ["readonly1", "readonly2", "narrow2"] {
        let server = start(user);
        for _ in 0..2 {
            let mark = unique();
            let waiting = server.client().begin(query_call(&slow_query(&mark)));
            eventually("running", || servers.iter().any(|it| running(it, &mark) == "1"));
            drop(waiting);
            eventually("stopped", || servers.iter().all(|it| running(it, &mark) == "0"));
        }
    }

    let server = start("default");
    let count = || server.client().fresh("SELECT count() FROM events");
    servers[0].kill();
    (0..4).for_each(|_| assert_eq!(count()["rows"], json!([[2400]])));
    eventually("healthy", || server.get("/health").0 == 200);
    servers[1].kill();
    count().says("unavailable", "502");
    eventually("unhealthy", || server.get("/health").0 == 503);
    servers[0].start_again();
    eventually("healthy again", || server.get("/health").0 == 200);
    assert_eq!(count()["rows"], json!([[2400]]));
}
