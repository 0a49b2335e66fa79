//! Keys, sessions' owners, reloading, and per-caller limits.

use std::io::Read;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn the_documented_example_works_as_typed_in_a_windows_env_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let scopes = r#"{"analyst-key-1": {"allowedTables": ["events", "pageviews"], "maxRowLimit": 500}, "intern-key": {"deniedTables": ["billing", "secrets"], "allowedColumns": {"users": ["id", "name"]}}}"#;
    let text = format!(
        "\u{feff}CLICKHOUSE_USER=readonly1\r\nCLICKHOUSE_PASSWORD={PASSWORD}\r\n\r\nMCP_AUTH_SCOPES={scopes}\r\nMCP_API_KEY=intern-key\r\n"
    );
    std::fs::write(&file, text).unwrap();
    let setup = || Setup::new().args(&["--env-file", file.path().to_str().unwrap()]);
    let intern = setup().stdio();
    assert_eq!(
        intern.query("SELECT currentUser(), name FROM users WHERE id = 1")["rows"],
        json!([["readonly1", "user1"]])
    );
    assert_eq!(intern.query("SELECT card FROM billing").outcome(), "forbidden");
    // The real environment wins over the file.
    assert_eq!(
        setup().env("MCP_API_KEY", "analyst-key-1").stdio().query("SELECT id FROM events")["row_count"],
        500
    );
}

#[test]
fn an_http_caller_needs_a_key_of_their_own() {
    let server = Setup::new()
        .scopes(json!({"k": {"allowedTables": []}}))
        .env("MCP_API_KEY", "k")
        .env("CLICKHOUSE_MCP_AUTH_TOKEN", "full")
        .http();
    for (client, error) in [
        (server.client(), false),
        (server.client().header("Authorization", "Basic k"), false),
        (server.client_with("K"), true),
    ] {
        for method in ["POST", "GET", "DELETE"] {
            let response = client.send(method, initialize());
            let challenge = response.headers()["www-authenticate"].to_str().unwrap();
            assert!(
                response.status() == 401
                    && challenge.starts_with("Bearer ")
                    && challenge.contains("invalid_token") == error
            );
        }
    }
    assert_eq!(
        server.client().header("authorization", "bearer k").query("SELECT 1 FROM users").outcome(),
        "forbidden"
    );
    assert_eq!(server.client_with("full").query("SELECT 1 FROM users").outcome(), "ok");

    let single = Setup::new().env("MCP_API_KEY", "only").http();
    assert_eq!(
        (single.client().status(), single.client_with("only").status(), single.get("/health").0),
        (401, 200, 200)
    );
}

#[test]
fn a_session_belongs_to_whoever_opened_it() {
    let server = Setup::new().scopes(json!({"a": {}, "b": {}})).http();
    let owner = server.client_with("a").in_session();
    let mut other = server.client_with("b");
    other.session = owner.session.clone();
    assert_eq!(
        [
            other.status(),
            other.send("GET", Value::Null).status().into(),
            other.send("DELETE", Value::Null).status().into()
        ],
        [404; 3]
    );
    assert_eq!(owner.status(), 200);
}

#[test]
fn bad_auth_settings_stop_start_up_without_showing_a_key() {
    for (setup, part) in [
        (
            Setup::bare().env("MCP_AUTH_SCOPES", r#"{"hush": {"alowedTables": []}}"#),
            "allowedTables",
        ),
        (
            Setup::bare().env("MCP_AUTH_SCOPES", r#"{"hush": {"#),
            "MCP_AUTH_SCOPES is not valid JSON",
        ),
        (Setup::bare().scopes(json!({"hush": {}})), "MCP_API_KEY"),
        (Setup::bare().scopes(json!({"hush": {}})).env("MCP_API_KEY", "hush2"), "MCP_API_KEY"),
        (Setup::bare().env("MCP_AUTH_SCOPES_FILE", "missing.json"), "missing.json"),
        (Setup::bare().env("CLICKHOUSE_MCP_OIDC_AUDIENCE", "a"), "CLICKHOUSE_MCP_OIDC_ISSUER"),
        (Setup::bare().args(&["--env-file", "missing.env"]), "missing.env"),
    ] {
        let (succeeded, output) = setup.env("CLICKHOUSE_URL", CLICKHOUSE.url()).output();
        assert!(!succeeded && output.contains(part) && !output.contains("hush"), "{output}");
    }
}

#[test]
fn sighup_revokes_at_once_and_a_bad_file_changes_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mark = unique();
    std::fs::write(&file, "\u{feff}{\"kept\": {},\r\n\"gone\": {}, \"narrowed\": {}}").unwrap();
    let server = Setup::new().env("MCP_AUTH_SCOPES_FILE", file.path().display()).http();
    let [kept, gone, narrowed] =
        ["kept", "gone", "narrowed"].map(|key| server.client_with(key).in_session());
    assert_eq!(
        [&kept, &narrowed].map(|client| client.query("SELECT card FROM billing").outcome() == "ok"),
        [true; 2]
    );

    std::fs::write(&file, "{\"kept\": ").unwrap();
    server.reload("scopes_reload_failed");
    let mut stream = gone.send("GET", Value::Null).into_body().into_reader();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| gone.query(&slow_query(&mark)));
        CLICKHOUSE.wait_for_running(&mark, 1);
        std::fs::write(
            &file,
            json!({"kept": {}, "narrowed": {"deniedTables": ["billing"]}}).to_string(),
        )
        .unwrap();
        server.signal(Signal::HUP);
        assert_eq!(running.join().unwrap().outcome(), "forbidden");
    });
    stream.read_to_end(&mut Vec::new()).unwrap();
    CLICKHOUSE.wait_for_running(&mark, 0);
    assert_eq!(gone.status(), 401);
    assert_eq!(kept.query("SELECT card FROM billing")["cached"], true);
    assert_eq!(narrowed.query("SELECT card FROM billing").outcome(), "forbidden");
}

#[test]
fn one_callers_limits_do_not_touch_another() {
    let server = Setup::new().scopes(json!({"rated": {"maxCallsPerMinute": 2}, "single": {"maxConcurrentQueries": 1, "deniedTables": []}, "free": {}})).http();
    let [rated, single, free] = ["rated", "single", "free"].map(|key| server.client_with(key));
    assert_eq!(
        [0; 3].map(|_| rated.query("SELECT 1").outcome().to_owned()),
        ["ok", "ok", "rate_limited"]
    );
    for _ in 0..5 {
        assert_eq!(single.fresh("SELECT count() FROM orders").outcome(), "ok");
    }
    let mark = unique();
    let socket = single.begin(query_call(&format!("SELECT count() AS {mark} FROM slow")));
    CLICKHOUSE.wait_for_running(&mark, 1);
    single.query("SELECT 2").says("rate_limited", "1 queries at once");
    assert_eq!(free.query("SELECT 2").outcome(), "ok");
    drop(socket);
    eventually("the call has ended", || {
        server.logs("tool_call").iter().any(|line| line["query"].to_string().contains(&mark))
            && server.metric("executors_busy") == 0.0
    });
    assert_eq!(single.query("SELECT 2").outcome(), "ok");
}

#[test]
fn a_rule_that_hides_nothing_is_warned_of() {
    let scope = json!({"deniedTables": ["Billing", "biling", "nowhere.*"], "allowedColumns": {"users": [], "shop.user": []}});
    let setup = || Setup::new().scopes(json!({ "k": scope }));
    let warning = "check the spelling of: biling, nowhere.*, shop.user.";
    assert!(setup().check().1.contains(warning));
    assert!(setup().http().wait_for_log("config")["message"].as_str().unwrap().ends_with(warning));
}
