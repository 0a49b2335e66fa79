//! The audit log: what its lines say, and that no answer leaves without one.

use std::{
    fs::{self, File, Permissions},
    io::{BufRead, BufReader},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use jsonwebtoken::Algorithm;
use rustix::{fs::OFlags, process::Signal};
use tempfile::TempDir;

use crate::support::*;

const VERSION_1: &str = include_str!("../../data/audit_v1.jsonl");
const DOCS: &str = include_str!("../../../docs/monitoring.md");
const REFUSAL: &str = "cannot write its audit log";

struct Log {
    folder: TempDir,
    path: PathBuf,
}

impl Log {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("audit.jsonl"), folder }
    }

    fn setup(&self) -> Setup {
        Setup::new().env("CLICKHOUSE_MCP_AUDIT_LOG", self.path.display())
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn lines(&self) -> Vec<Value> {
        lines(&self.path)
    }

    /// Never waits: the line is there before the answer is.
    fn last(&self) -> Value {
        self.lines().pop().unwrap()
    }

    fn mode(&self) -> u32 {
        self.path.metadata().unwrap().permissions().mode() & 0o777
    }
}

fn lines(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| line.parse().expect(line)).collect()
}

fn column(lines: &[Value], field: &str) -> Value {
    lines.iter().map(|line| line[field].clone()).collect()
}

/// Runs the docs' query number `index` over `text`.
fn read_as_documented(index: usize, text: &str) -> String {
    let name = format!("{}.jsonl", unique());
    let insert = format!("INSERT INTO FUNCTION file('{name}', RawBLOB, 'a String') FORMAT RawBLOB");
    CLICKHOUSE.try_as("default", "default", &format!("{insert}\n{text}")).unwrap();
    let sql = DOCS.split("```sql").nth(index + 1).unwrap().split("```").next().unwrap();
    CLICKHOUSE.try_as("default", "default", &sql.replace("audit.jsonl", &name)).unwrap()
}

fn has_types_of(value: &Value, model: &Value) -> bool {
    match (value, model) {
        (Value::Array(items), Value::Array(models)) => {
            items.iter().all(|item| has_types_of(item, &models[0]))
        }
        (Value::Object(fields), Value::Object(models)) => {
            models.iter().all(|(name, model)| match (&**name, fields.get(name)) {
                ("params", Some(Value::Object(params))) => params.values().all(Value::is_string),
                (_, field) => field.is_some_and(|field| has_types_of(field, model)),
            })
        }
        _ => {
            std::mem::discriminant(value) == std::mem::discriminant(model)
                && value.is_f64() == model.is_f64()
        }
    }
}

#[track_caller]
fn assert_version_1(lines: &[Value]) {
    let model: Value = VERSION_1.lines().next().unwrap().parse().unwrap();
    for line in lines {
        assert!(line["version"] == 1 && has_types_of(line, &model), "{line}");
    }
}

#[test]
fn version_1_is_documented_and_the_documented_queries_read_it() {
    // The page's example goes on to the fields that were added within the version.
    assert!(DOCS.contains(VERSION_1.lines().next().unwrap().trim_end_matches('}')));
    assert_eq!(
        read_as_documented(0, VERSION_1),
        "analyst\tshop.billing\t0\t1\nanalyst\tshop.users\t1\t0"
    );
}

#[test]
fn a_line_says_who_read_what_and_by_which_query() {
    let log = Log::new();
    let scope = json!({"name": "analyst", "allowedTables": ["events", "users"]});
    let server = log.setup().scopes(json!({"hush-key": scope})).http();
    let client = server.client_with("hush-key");
    let sql = format!(
        "SELECT name FROM users WHERE id < {{n:UInt8}} /* {} */",
        "é\"\n\u{2028}".repeat(400)
    );
    let arguments = json!({"query": sql, "params": {"n": 3, "unused": "hush"}});
    client.call("run_query", arguments.clone());
    let first = log.last();
    assert_has(
        &first,
        json!({"event": "tool_call", "caller": "analyst", "connection": "default", "tool": "run_query",
            "sql": sql, "params": {"n": "3"}, "tables": ["shop.users"], "rows": 3, "cached": false,
            "outcome": "ok", "callId": server.wait_for_log("tool_call")["callId"]}),
    );
    let id = &first["queries"][0]["id"];
    assert!(first["queryIds"].as_array().unwrap().contains(id));
    let condition = format!("query_id = '{}'", id.as_str().unwrap());
    assert_eq!(CLICKHOUSE.logged("arrayStringConcat(tables)", &condition), "shop.users");

    client.call("run_query", arguments);
    assert_has(&log.last(), json!({"cached": true, "rows": 3, "queryIds": first["queryIds"]}));
    assert_has(&log.last()["queries"][0], json!({"id": id, "reused": true, "rows": 3}));

    let window = json!({"table": "events", "from": "2026-01-10", "to": "2026-01-20"});
    for (tool, arguments, part) in [
        ("aggregate", &window, "GROUP BY"),
        ("aggregate", &window, "GROUP BY"),
        ("explain_change", &window, "count()"),
        ("find_anomalies", &window, "count()"),
        ("find_patterns", &json!({"table": "events", "column": "id"}), "GROUP BY"),
        ("describe_table", &json!({"table": "events"}), "LIMIT 3"),
        ("explain_query", &json!({"query": "SELECT max(id) FROM events"}), "max(id)"),
    ] {
        assert_eq!(client.call(tool, arguments.clone()).outcome(), "ok");
        let line = log.last();
        assert_has(&line, json!({"tool": tool, "tables": ["shop.events"], "outcome": "ok"}));
        assert!(
            line["sql"].as_str().unwrap().contains(part) && line["queryIds"][0].is_string(),
            "{line}"
        );
    }
    client.ask("resources/read", json!({"uri": "clickhouse://shop/users"}));
    assert_has(
        &log.last(),
        json!({"event": "resource_read", "resource": "clickhouse://shop/users", "tables": ["shop.users"], "outcome": "ok"}),
    );
    client.query("SELECT card FROM billing");

    assert_version_1(&log.lines());
    assert!(!log.text().contains("hush") && !log.text().contains('\u{2028}'));
    assert_eq!(
        read_as_documented(0, &log.text()),
        "analyst\tshop.billing\t0\t1\nanalyst\tshop.events\t7\t0\nanalyst\tshop.users\t3\t0"
    );
    assert_eq!(log.mode(), 0o600);
}

#[test]
fn a_select_that_is_a_tools_source_is_recorded_as_sent() {
    let log = Log::new();
    let scopes = json!({"open": {}, "tools": {"allowedTools": ["aggregate"]}});
    let server = log.setup().scopes(scopes).http();
    let sql = "SELECT id FROM events /* mine */";
    for (key, outcome) in [("open", "ok"), ("tools", "forbidden")] {
        server.client_with(key).call("aggregate", json!({"query": sql, "interval": "none"}));
        assert_has(&log.last(), json!({"sql": sql, "tables": ["shop.events"], "outcome": outcome}));
    }
    let logged = server.wait_for_log("tool_call");
    assert!(logged["query"].as_str().unwrap().contains("FROM events"), "{logged}");
}

#[test]
fn every_refusal_has_a_line_without_its_secrets() {
    let log = Log::new();
    let scopes = log.folder.path().join("scopes.json");
    let scope = json!({"name": "intern", "deniedTables": ["billing"], "maxCallsPerMinute": 1});
    fs::write(
        &scopes,
        json!({"hush-key": {"deniedTables": ["billing"]}, "rated": scope}).to_string(),
    )
    .unwrap();
    let start = |key| {
        log.setup().env("MCP_AUTH_SCOPES_FILE", scopes.display()).env("MCP_API_KEY", key).stdio()
    };
    let client = start("hush-key");
    let sql = |sql: &str, params| tool_call("run_query", json!({"query": sql, "params": params}));
    let read = |uri| request("resources/read", json!({ "uri": uri }));
    let cases = [
        (
            tool_call("no\nsuch", json!({})),
            json!({"tool": "no\nsuch", "caller": "key-1", "outcome": "not_found"}),
        ),
        (
            tool_call("run_query", json!({"password": "hush"})),
            json!({"outcome": "invalid_argument"}),
        ),
        (
            request("resources/read", json!({"url": "hush"})),
            json!({"event": "resource_read", "outcome": "invalid_argument"}),
        ),
        (
            tool_call("list_tables", json!({"connection": "elsewhere"})),
            json!({"connection": "elsewhere", "queryIds": []}),
        ),
        (
            tool_call("describe_table", json!({"table": "billing"})),
            json!({"tables": ["shop.billing"], "outcome": "forbidden"}),
        ),
        (
            sql("SELECT * FROM {t:Identifier}", json!({"t": "billing"})),
            json!({"tables": ["shop.billing"], "outcome": "forbidden", "queries": []}),
        ),
        (query_call("CREATE USER u IDENTIFIED BY 'hush'"), json!({"outcome": "not_read_only"})),
        (
            sql("SELECT decrypt('aes-128-ecb', name, {k:String}) FROM users", json!({"k": "hush"})),
            json!({"params": {"k": "?"}, "tables": ["shop.users"], "rows": 0}),
        ),
        (
            sql("SELECT {q:Array(String)}, nope", json!({"q": ["remote('h', t, 'u', 'hush')"]})),
            json!({"params": {"q": "?"}}),
        ),
        (
            read("clickhouse://shop/billing"),
            json!({"tables": ["shop.billing"], "outcome": "forbidden"}),
        ),
        (
            read("https://u:hush@h/p?key=hush"),
            json!({"resource": "?@h/p?", "outcome": "not_found"}),
        ),
    ];
    for (count, (message, expected)) in (1..).zip(cases) {
        client.exchange(message);
        assert_has(&log.last(), expected);
        assert!(log.lines().len() == count && log.last()["outcome"] != "ok", "{}", log.last());
    }

    let rated = start("rated");
    rated.query("SELECT 1");
    rated.query("SELECT 2");
    assert_has(
        &log.last(),
        json!({"caller": "intern", "sql": "SELECT 2", "outcome": "rate_limited"}),
    );
    fs::write(&scopes, r#"{"other": {}}"#).unwrap();
    client.server.reload("scopes_reloaded");
    client.query("SELECT 3");
    assert_has(&log.last(), json!({"caller": "", "sql": "SELECT 3", "outcome": "forbidden"}));
    assert_version_1(&log.lines());
    assert!(!log.text().contains("hush"), "{}", log.text());
}

#[test]
fn a_line_has_the_tables_of_a_table_function_and_of_a_statement_with_a_key() {
    let log = Log::new();
    let client = log.setup().stdio();
    let keyed =
        "SELECT tryDecrypt('aes-128-ecb', card, 'hushhushhushhush') FROM billing WHERE id = 1";
    for (sql, recorded) in [
        (
            "SELECT card FROM merge('shop', '^billing$') -- decrypt(",
            "SELECT card FROM merge('shop', '^billing$') /*?*/",
        ),
        (keyed, &keyed.replace("hushhushhushhush", "?")),
    ] {
        client.query(sql).says("ok", "");
        assert_has(&log.last(), json!({"sql": recorded, "tables": ["shop.billing"]}));
    }
    for (sql, tables) in [
        ("SELECT id FROM merge('^(bill|use)')", json!(["shop.billing", "shop.users"])),
        ("SELECT id FROM merge(REGEXP('^sho+p$'), 'billing')", json!(["shop.billing"])),
        ("SELECT id FROM merge(lower('SHOP'), '^billing$')", json!(["?.billing"])),
        ("SELECT id FROM mergeTreeIndex(currentDatabase(), billing)", json!(["shop.billing"])),
        ("SELECT * FROM dictionary('shop.rates')", json!(["shop.rates"])),
        ("SELECT * APPLY (x -> (FROM billing)) FROM numbers(1)", json!(["shop.billing"])),
        ("SELECT card FROM billing WHERE WHERE WHERE", json!(["shop.billing"])),
    ] {
        client.query(sql);
        assert_has(&log.last(), json!({"sql": sql, "tables": tables}));
    }
}

/// A server for tokens whose `org` claim is their tenant, and a signer of such tokens.
fn for_tenants(setup: Setup) -> (Server, impl Fn(Value) -> String) {
    let key = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&key);
    let settings = json!({"log_comment": {"claim": "org"}, "max_threads": 1});
    let scope = json!({"name": "analyst", "clickhouseSettings": settings, "auth": "jwt", "maxExportRows": 9});
    let server = issuer.trusted_by(setup.scopes(json!({"analyst": scope, "admin": {}}))).http();
    (server, move |claims| key.sign(&issuer.claims(claims)))
}

#[test]
fn a_line_names_the_tenant_of_a_call_and_of_a_download() {
    let log = Log::new();
    let exports = log.folder.path().join("exports");
    let (server, sign) =
        for_tenants(log.setup().env("CLICKHOUSE_MCP_EXPORT_DIR", exports.display()));
    for (org, tenant) in [(json!("o'b\"\n"), "o'b\"\n"), (json!(42), "42")] {
        let client = server.client_with(&sign(json!({ "org": org })));
        let expected = json!({"caller": "analyst:one", "tenant": {"log_comment": tenant}});
        client.query("DROP TABLE users").says("not_read_only", "");
        assert_has(&log.last(), expected.clone());
        let reply = client.call("run_query", json!({"query": "SELECT 1", "export": "csv"}));
        assert_has(&log.last(), expected.clone());
        agent().get(reply["export"]["url"].as_str().unwrap()).call().unwrap();
        assert_has(&log.last(), merged(expected, json!({"event": "download"})));
    }
    server.client_with(&sign(json!({"scope": "admin"}))).query("SELECT 1");
    assert_has(&log.last(), json!({"caller": "jwt:one", "tenant": {}, "reason": ""}));
    assert_version_1(&log.lines());
}

#[test]
fn a_valid_token_that_is_refused_has_a_line_until_there_are_too_many() {
    let log = Log::new();
    let (mut server, sign) = for_tenants(log.setup());
    assert_eq!(server.client_with(&sign(json!({"exp": 1}))).status(), 401);
    assert_eq!(log.text(), "");
    for (claims, caller, reason) in [
        (json!({"scope": "hush"}), "jwt:one", "no_scope"),
        (json!({}), "analyst:one", "bad_claim"),
        (json!({"org": ["hush"]}), "analyst:one", "bad_claim"),
    ] {
        let token = sign(claims);
        assert_eq!(server.client_with(&token).status(), 403);
        assert_has(
            &log.last(),
            json!({"event": "token_refused", "caller": caller, "reason": reason, "outcome": "forbidden", "tenant": {}}),
        );
        assert!(token.split('.').chain(["hush"]).all(|part| !log.text().contains(part)));
    }
    let flood = server.client_with(&sign(json!({"sub": "flood"})));
    (0..50).for_each(|_| assert_eq!(flood.status(), 403));
    assert_eq!(log.lines().len(), 3 + 20);
    server.signal(Signal::TERM);
    assert!(server.exit_status().success());
    assert_has(&log.last(), json!({"event": "gap", "outcome": "forbidden", "missingLines": 30}));
    assert_version_1(&log.lines());
}

#[test]
fn shared_cancelled_and_cut_off_calls_name_their_query() {
    let log = Log::new();
    let mut client = log.setup().env("CLICKHOUSE_MCP_SHUTDOWN_TIMEOUT", 0.1).stdio();
    let send = |message: &Value| client.write(message.to_string().as_bytes());
    let shared = || query_call("SELECT sleep(0.5)").to_string();
    client.write(format!("{}\n{}", shared(), shared()).as_bytes());
    let _answers = [client.read(), client.read()];
    let queries = column(&log.lines(), "queries");
    assert!(queries[0][0]["id"].is_string() && queries[0][0]["id"] == queries[1][0]["id"]);
    assert_ne!(queries[0][0]["reused"], queries[1][0]["reused"]);

    let marks = [unique(), unique()];
    let calls = marks.each_ref().map(|mark| query_call(&slow_query(mark)));
    calls.iter().for_each(send);
    marks.iter().for_each(|mark| CLICKHOUSE.wait_for_running(mark, 1));
    send(&cancellation(&calls[0]));
    CLICKHOUSE.wait_for_running(&marks[0], 0);
    client.server.signal(Signal::TERM);
    assert!(client.server.exit_status().success());
    let lines = log.lines();
    assert_eq!(column(&lines, "outcome"), json!(["ok", "ok", "cancelled", "unavailable"]));
    for (line, mark) in lines[2..].iter().zip(&marks) {
        let id = CLICKHOUSE.logged("query_id", &format!("position(query, '{mark}')"));
        assert_eq!(line["queryIds"], json!([id]));
    }
}

#[test]
fn a_defined_tool_has_its_sql_and_connection_and_an_unlisted_one_is_recorded() {
    let log = Log::new();
    let file = log.folder.path().join("config.toml");
    let plain = "SELECT name FROM users WHERE name = {query:String}";
    let keyed = "SELECT hex(encrypt('aes-128-ecb', name, {secret:String})) FROM users LIMIT 1";
    let tool = |name, sql| {
        format!("[tools.{name}]\ndescription = 'd'\nconnection = 'copy'\nsql = \"{sql}\"\n")
    };
    let connection =
        format!("[connections.copy]\nurl = '{}'\ndatabase = 'shop'\n", CLICKHOUSE.url());
    fs::write(&file, [connection, tool("named", plain), tool("sealed", keyed)].concat()).unwrap();
    let scope = json!({"connections": ["default", "copy"], "allowedTools": ["named", "sealed", "describe_table"]});
    let setup = log.setup().env("CLICKHOUSE_MCP_CONFIG", file.display());
    let client = setup.stdio_scope(&scope).stdio();
    client.call("named", json!({"query": "user7"})).says("ok", "user7");
    assert_has(
        &log.last(),
        json!({"tool": "named", "connection": "copy", "sql": plain, "params": {"query": "user7"}, "rows": 1}),
    );
    client.call("sealed", json!({"secret": "hushhushhushhush"}));
    assert_has(
        &log.last(),
        json!({"params": {"secret": "?"}, "tables": ["shop.users"], "outcome": "ok"}),
    );
    client.exchange(query_call("SELECT 1"));
    assert_has(
        &log.last(),
        json!({"tool": "run_query", "sql": "SELECT 1", "outcome": "not_found"}),
    );
    let uri = "clickhouse://shop/users?connection=copy";
    client.ask("resources/read", json!({ "uri": uri }));
    assert_has(
        &log.last(),
        json!({"resource": uri, "connection": "copy", "tables": ["shop.users"]}),
    );
    assert!(!log.text().contains("hush"));
}

/// A limit on the size of files stands for a full disk: a write stops part-way, and then fails.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_calls_until_there_is_room_and_loses_no_line() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let log = Log::new();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#, BINARY]).current_dir(&log.folder);
    shell.env_clear().envs(log.setup().0.get_envs().filter_map(|(name, it)| Some((name, it?))));
    let server = Setup(shell).http();
    let limit = |current| {
        let limit = Rlimit { current, maximum: None };
        prlimit(Some(Pid::from_child(&server.child)), Resource::Fsize, limit).unwrap()
    };
    let client = server.client();
    let mark = unique();
    client.query("SELECT 1").says("ok", "[[1]]");
    limit(Some(log.text().len() as u64 + 50));
    client.query("SELECT 2").says("unavailable", REFUSAL);
    client.query(&format!("SELECT '{mark}'")).says("unavailable", REFUSAL);
    let read = client.ask("resources/read", json!({"uri": "clickhouse://shop/users"}));
    assert!(read["error"]["message"].as_str().unwrap().contains(REFUSAL));
    assert_eq!(CLICKHOUSE.logged("count()", &format!("position(query, '{mark}')")), "0");
    assert!(server.metric("audit_failures_total") >= 3.0 && server.get("/health").0 == 200);
    // Each is 1 MB, and only 16 MiB may wait.
    let large = json!({"query": "SELECT {p:UInt8}", "params": {"p": "9".repeat(1_000_000)}});
    (0..20).for_each(|_| client.call("run_query", large.clone()).says("unavailable", REFUSAL));

    limit(None);
    server.wait_for_log("audit_resumed");
    client.query("SELECT 3").says("ok", "[[3]]");
    let lines = log.lines();
    assert_version_1(&lines);
    assert_has(&lines[1], json!({"sql": "SELECT 2", "outcome": "audit_failed", "rows": 0}));
    assert!(lines[1]["queryIds"][0].is_string());
    assert_has(&lines[2], json!({"outcome": "audit_failed", "queryIds": []}));
    assert_has(&lines[21], json!({"event": "gap", "missingLines": 3}));
    assert_has(&lines[22], json!({"sql": "SELECT 3", "outcome": "ok"}));
    assert_eq!(server.logs("audit_failed").len(), 1);
}

#[test]
fn a_blocked_pipe_holds_back_answers_but_not_the_server() {
    let log = Log::new();
    run_program(Command::new("mkfifo").arg(&log.path));
    assert!(log.setup().output().1.contains("a pipe that has a reader"));
    let at_once = OFlags::NONBLOCK.bits().cast_signed();
    let _idle = File::options().read(true).custom_flags(at_once).open(&log.path).unwrap();
    let server = log.setup().http();
    let client = server.client();
    // Its line is larger than a pipe holds.
    let long = format!("SELECT 1 /* {} */", "x".repeat(100_000));
    std::thread::scope(|scope| {
        let held = scope.spawn(|| client.query(&long));
        server.wait_for_log("query_exec");
        assert_eq!(server.get("/health").0, 200);
        held.join().unwrap().says("unavailable", REFUSAL);
    });
    client.query("SELECT 2").says("unavailable", REFUSAL);
    let pipe = BufReader::new(File::open(&log.path).unwrap()).lines().take(2);
    let lines: Vec<Value> = pipe.map(|line| line.unwrap().parse().unwrap()).collect();
    assert_eq!(column(&lines, "sql"), json!([long, "SELECT 2"]));
    server.wait_for_log("audit_resumed");
    client.query("SELECT 3").says("ok", "[[3]]");
}

#[test]
fn rotation_and_deletion_lose_no_later_line() {
    let log = Log::new();
    let client = log.setup().stdio();
    let old = log.folder.path().join("audit.1");
    client.query("SELECT 1");
    fs::rename(&log.path, &old).unwrap();
    client.query("SELECT 2");
    fs::create_dir(&log.path).unwrap();
    client.server.reload("audit_reopen_failed");
    client.query("SELECT 3").says("ok", "[[3]]");
    fs::remove_dir(&log.path).unwrap();
    client.server.reload("audit_reopened");
    client.query("SELECT 4");
    assert_eq!(column(&lines(&old), "sql"), json!(["SELECT 1", "SELECT 2", "SELECT 3"]));
    assert_eq!((column(&log.lines(), "sql"), log.mode()), (json!(["SELECT 4"]), 0o600));
    fs::remove_file(&log.path).unwrap();
    client.query("SELECT 5");
    assert_eq!(column(&log.lines(), "sql"), json!(["SELECT 5"]));
}

#[test]
fn servers_share_a_file_that_a_crash_left_mid_line() {
    const CALLS: usize = 20;
    let log = Log::new();
    fs::write(&log.path, r#"{"version":1,"sql":"SELECT"#).unwrap();
    fs::set_permissions(&log.path, Permissions::from_mode(0o664)).unwrap();
    let sql = format!("SELECT 1 /* {} */", "x".repeat(10_000));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let client = log.setup().stdio();
                (0..CALLS).for_each(|_| client.query(&sql).says("ok", "[[1]]"));
            });
        }
    });
    assert_eq!((log.text().lines().count(), log.mode()), (3 * CALLS + 1, 0o600));
    let read = read_as_documented(1, &log.text());
    assert_eq!(
        read.lines().filter(|row| row.ends_with(&format!("\topen\t{sql}"))).count(),
        3 * CALLS
    );
}

#[test]
fn a_path_that_cannot_be_used_stops_start_up_and_fails_check() {
    let log = Log::new();
    let (is_well, report) = log.setup().check();
    assert!(is_well && report.contains("ok    The audit log"), "{report}");
    let at = |path: &str| Setup::new().env("CLICKHOUSE_MCP_AUDIT_LOG", path);
    let missing = format!("{}/none/audit.jsonl", log.folder.path().display());
    for (setup, part) in [
        (at(&missing), "CLICKHOUSE_MCP_AUDIT_LOG cannot be opened"),
        (at(&missing).args(&["check"]), "FAIL  CLICKHOUSE_MCP_AUDIT_LOG cannot be opened"),
        (at("/dev/stdout"), "carries MCP"),
    ] {
        let (is_well, printed) = setup.output();
        assert!(!is_well && printed.contains(part), "{printed}");
    }
}
