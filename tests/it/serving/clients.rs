//! What real clients send: extra arguments, odd headers, preflights, batches and ISO times.

use crate::support::*;

const BOTH: &str = "application/json, text/event-stream";

/// The headers are all that is sent, but for the content type.
fn send(
    server: &Server,
    target: &str,
    headers: &[(&str, &str)],
    body: &Value,
) -> http::Response<String> {
    let (method, path) = target.split_once(' ').unwrap();
    let request =
        http::Request::builder().method(method).uri(format!("http://{}{path}", server.address));
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).accept("");
    let request = request.header("Content-Type", "application/json").body(body).unwrap();
    ureq::Agent::from(config.build())
        .run(request)
        .unwrap()
        .map(|mut it| it.read_to_string().unwrap())
}

fn header<'a>(response: &'a http::Response<String>, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

fn initialize_as(revision: &str) -> Value {
    let mut message = initialize();
    message["params"]["protocolVersion"] = revision.into();
    message
}

#[test]
fn a_clients_own_arguments_are_ignored_and_a_models_mistakes_are_not() {
    let client = Setup::new().stdio();
    let added = json!({"toolCallId": "c1", "sessionId": "s", "action": "sendMessage", "chatInput": "hi", "wait_for_previous": true, "_trace": {}});
    let query = json!({"query": "SELECT 1"});
    let table = json!({"table": "events"});
    for (tool, arguments) in
        [("run_query", &query), ("aggregate", &table), ("list_databases", &json!({}))]
    {
        client.call(tool, merged(arguments.clone(), added.clone())).says("ok", "");
    }
    client.call("run_query", merged(query.clone(), json!({"vendorRunId": 1}))).says("ok", "[[1]]");
    for (tool, arguments, names) in [
        ("run_query", &query, "parms Params frsh sql limit maxRows database settings"),
        ("aggregate", &table, "filter fliters _filters groupBy where order_by kind action"),
        ("list_tables", &json!({}), "databse db pageSize pattern notlike"),
    ] {
        for name in names.split(' ') {
            let reply = client.call(tool, merged(arguments.clone(), json!({name: "x"})));
            reply.says("invalid_argument", &format!("no argument `{name}`"));
        }
    }
}

#[test]
fn zero_and_null_are_as_if_left_out_and_a_junk_cursor_is_refused() {
    fn check(client: &dyn Mcp) {
        for arguments in [json!({"page_size": 0}), json!({"page_size": "0"}), Value::Null] {
            assert_eq!(client.call("list_tables", arguments).each("tables", "name").len(), 6);
        }
        client.call("search_schema", json!({"query": "events", "limit": 0})).says("ok", "events");
        client.call("run_query", Value::Null).says("invalid_argument", "`query` is missing");
        assert_eq!(client.ask("resources/read", json!({"uri": 5}))["error"]["code"], -32602);
        for list in ["tools/list", "prompts/list", "resources/list", "resources/templates/list"] {
            for junk in [json!("junk"), json!(7), json!({})] {
                let reply = client.ask(list, json!({"cursor": junk}));
                assert_eq!(reply["error"]["code"], -32602, "{list} {junk}: {reply}");
            }
            for none in [json!(""), Value::Null] {
                assert!(client.ask(list, json!({"cursor": none}))["result"].is_object(), "{list}");
            }
        }
    }
    on_each_transport(Setup::new, check);
}

#[test]
fn the_answer_comes_in_a_form_that_the_client_accepts() {
    let server = Setup::new().http();
    for (accept, kind) in [
        (None, "application/json"),
        (Some("*/*"), "application/json"),
        (Some("Application/JSON; charset=utf-8"), "application/json"),
        (Some("application/*, text/event-stream;q=0"), "application/json"),
        (Some("text/event-stream"), "text/event-stream"),
    ] {
        let post = |more: &[(&str, &str)], body: &Value| {
            let headers: Vec<_> =
                accept.map(|it| ("Accept", it)).into_iter().chain(more.to_vec()).collect();
            let response = send(&server, "POST /mcp", &headers, body);
            assert_eq!(header(&response, "content-type"), kind, "{accept:?}: {response:?}");
            assert_eq!(response.body().parse::<Value>().is_ok(), kind == "application/json");
            response
        };
        let greeting = post(&[], &initialize());
        let mut call = query_call("SELECT 1");
        let in_session = post(&[("Mcp-Session-Id", header(&greeting, "mcp-session-id"))], &call);
        let headers = make_stateless(&mut call);
        let headers: Vec<_> = headers.iter().map(|(a, b)| (a.as_str(), b.as_str())).collect();
        for response in [in_session, post(&headers, &call)] {
            assert_eq!(Reply::of(&messages(response.body())[0])["rows"], json!([[1]]));
        }
    }
    assert_eq!(send(&server, "POST /mcp", &[("Accept", "text/html")], &initialize()).status(), 406);
}

#[test]
fn only_allowed_origins_get_cors_headers_and_a_refusal_names_its_setting() {
    let server = Setup::new()
        .env("CLICKHOUSE_MCP_AUTH_TOKEN", "t")
        .env("CLICKHOUSE_MCP_ALLOWED_ORIGINS", "https://app.test:443, http://[::1]:*")
        .http();
    let token = ("Authorization", "Bearer t");
    for (origin, is_allowed) in [
        ("https://app.test.other.test", false),
        ("https://app.test:8443", false),
        ("http://app.test", false),
        ("null", false),
        ("https://app.test", true),
        ("http://[::1]:6274", true),
    ] {
        let from = ("Origin", origin);
        let echoed = if is_allowed { origin } else { "" };
        for target in ["OPTIONS /mcp", "OPTIONS /.well-known/oauth-protected-resource/mcp"] {
            let asked = [
                from,
                ("Access-Control-Request-Method", "POST"),
                ("Access-Control-Request-Headers", "authorization"),
            ];
            let response = send(&server, target, &asked, &Value::Null);
            assert_eq!(header(&response, "access-control-allow-origin"), echoed);
            assert!(
                response.status() == 200
                    && header(&response, "access-control-allow-headers") == "authorization"
            );
        }
        for (headers, status) in [(&[from][..], 401), (&[from, token], 200)] {
            let response = send(&server, "POST /mcp", headers, &initialize());
            assert_eq!(response.status(), if is_allowed { status } else { 403 }, "{origin}");
            assert_eq!(header(&response, "access-control-allow-origin"), echoed);
            assert!(
                header(&response, "access-control-expose-headers")
                    .contains("mcp-session-id,www-authenticate")
            );
            assert_eq!(response.body().contains("CLICKHOUSE_MCP_ALLOWED_ORIGINS"), !is_allowed);
        }
    }
    let response = send(&server, "POST /mcp", &[token, ("Host", "mcp.test")], &initialize());
    assert!(response.status() == 403 && response.body().contains("CLICKHOUSE_MCP_ALLOWED_HOSTS"));
    eventually("both causes in the log", || {
        let log = server.log_text();
        ["ALLOWED_HOSTS", "mcp.test", "ALLOWED_ORIGINS"].iter().all(|part| log.contains(part))
    });
    assert!(server.logs("request_refused").len() < 10);
}

#[test]
fn a_batch_is_served_under_the_one_revision_that_has_them() {
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let allowed = query_call("SELECT count() FROM events");
    let hidden = query_call("SELECT 1 FROM users");
    let again = initialize();
    let batch = json!([allowed, notice, hidden, 5, again]);
    let check = |answers: Value| {
        let answers = answers.as_array().unwrap();
        let to = |id: &Value| answers.iter().find(|answer| answer["id"] == *id).unwrap();
        assert_eq!(answers.len(), 4);
        assert_eq!(Reply::of(to(&allowed["id"]))["rows"], json!([[2400]]));
        assert_eq!(Reply::of(to(&hidden["id"])).outcome(), "forbidden");
        assert_eq!([&Value::Null, &again["id"]].map(|id| &to(id)["error"]["code"]), [-32600; 2]);
    };
    let setup = || {
        Setup::new()
            .scopes(json!({"k": {"allowedTables": ["events", "slow"]}, "other": {}}))
            .env("MCP_API_KEY", "k")
    };

    let server = setup().http();
    let post = |revision, key, body: &Value| {
        let greeting =
            send(&server, "POST /mcp", &[("Authorization", "Bearer k")], &initialize_as(revision));
        let headers = [
            ("Authorization", key),
            ("Accept", BOTH),
            ("Mcp-Session-Id", header(&greeting, "mcp-session-id")),
        ];
        send(&server, "POST /mcp", &headers, body)
    };
    check(post("2025-03-26", "Bearer k", &batch).body().parse().unwrap());
    for (revision, key, body, status) in [
        ("2025-03-26", "Bearer k", &json!([notice]), 202),
        ("2025-03-26", "Bearer k", &json!([]), 400),
        ("2025-03-26", "Bearer k", &json!(vec![&notice; 101]), 400),
        ("2025-03-26", "Bearer other", &batch, 404),
        ("2025-06-18", "Bearer k", &batch, 400),
    ] {
        assert_eq!(post(revision, key, body).status(), status);
    }

    let client = setup().raw_stdio();
    let newer = setup().stdio();
    client.exchange(initialize_as("2025-03-26"));
    client.write(json!([notice]).to_string().as_bytes());
    client.write(batch.to_string().as_bytes());
    check(client.read_json());
    let slow = query_call(&slow_query(&unique()));
    let ping = request("ping", json!({}));
    client.write(json!([slow, ping]).to_string().as_bytes());
    client.exchange(cancellation(&slow));
    assert_eq!(client.read_json(), json!([{"jsonrpc": "2.0", "id": ping["id"], "result": {}}]));
    newer.write(batch.to_string().as_bytes());
    assert_eq!(newer.read()["error"]["code"], -32600);
}

#[test]
fn a_time_with_an_offset_is_that_instant_as_a_parameter() {
    let client = Setup::new().stdio();
    let ask = |kind: &str, path: &str, value: Value| {
        let query =
            format!("WITH {{t:{kind}}} AS t SELECT toString(toDateTime64({path}, 9), 'UTC')");
        client.call("run_query", json!({"query": query, "params": {"t": value}}))
    };
    let midnight = "2026-01-02T00:00:00Z";
    for (kind, path, value, expected) in [
        ("DateTime", "t", json!(midnight), "2026-01-02 00:00:00.000"),
        (
            "DateTime('Asia/Tokyo')",
            "t",
            json!("2026-01-02T05:30:00.000+05:30"),
            "2026-01-02 00:00:00.000",
        ),
        // The second 02:30 of that night in Berlin.
        (
            "DateTime('Europe/Berlin')",
            "t",
            json!("2026-10-25 02:30+0100"),
            "2026-10-25 01:30:00.000",
        ),
        ("DateTime", "t", json!("1970-01-01T00:00:05z"), "1970-01-01 00:00:05.000"),
        ("DateTime64(0)", "t", json!(midnight), "2026-01-02 00:00:00.000"),
        ("DateTime64", "t", json!("2026-01-01T19:00:00.12-05"), "2026-01-02 00:00:00.120"),
        (
            "DateTime64(9)",
            "t",
            json!("2026-01-02T00:00:00.123456789Z"),
            "2026-01-02 00:00:00.123456789",
        ),
        ("DateTime64(3)", "t", json!("1969-12-30T00:00:00.25Z"), "1969-12-30 00:00:00.250"),
        ("DateTime64(3)", "t", json!("1920-01-01T00:00:00Z"), "1920-01-01 00:00:00.000"),
        ("Nullable(DateTime)", "t", json!(midnight), "2026-01-02 00:00:00.000"),
        (
            "Array(Nullable(DateTime64(3)))",
            "t[2]",
            json!([null, midnight]),
            "2026-01-02 00:00:00.000",
        ),
        ("Tuple(UInt8, DateTime)", "t.2", json!([1, midnight]), "2026-01-02 00:00:00.000"),
        ("Map(String, DateTime)", "t['a']", json!({"a": midnight}), "2026-01-02 00:00:00.000"),
    ] {
        assert_eq!(ask(kind, path, value)["rows"], json!([[format!("{expected:0<29}")]]), "{kind}");
    }
    for (kind, value, part) in [
        ("DateTime", "2026-01-02T00:00:00.5Z", "finer"),
        ("DateTime64(3)", "2026-01-02T00:00:00.0005Z", "finer"),
        ("DateTime", "1969-01-01T00:00:00Z", "1970 to"),
        ("DateTime", "2200-01-01T00:00:00Z", "1970 to"),
        ("DateTime64(3)", "2400-01-01T00:00:00Z", "to 2299"),
    ] {
        ask(kind, "t", value.into()).says("invalid_argument", part);
    }
}

#[test]
fn a_time_with_an_offset_is_that_instant_as_a_filter() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (a DateTime('Asia/Tokyo'), b Nullable(DateTime64(3, 'America/Lima')), c Array(DateTime)) ENGINE = Memory
         INSERT INTO t SELECT toDateTime('2026-01-02 00:00:00', 'UTC') + number AS a, a, [a] FROM numbers(5)",
    );
    let client = Setup::new().database(&database).stdio();
    for (column, op, value, count) in [
        ("a", "=", json!("2026-01-02T00:00:00Z"), 1),
        ("a", ">=", json!("2026-01-02T01:00:02+01:00"), 3),
        ("a", ">=", json!("2026-01-02T00:00:02.001Z"), 2),
        ("b", "<", json!("2026-01-01T16:00:02-08:00"), 2),
        ("a", "in", json!(["2026-01-02T00:00:00Z", "2026-01-02 09:00:01"]), 2),
        ("b", "not in", json!(["2026-01-02T00:00Z"]), 4),
        ("c", "has", json!("2026-01-02T00:00:04Z"), 1),
    ] {
        let filters = json!([{"column": column, "op": op, "value": value}]);
        let reply = client.call(
            "aggregate",
            json!({"table": "t", "time_column": "a", "interval": "year", "filters": filters}),
        );
        assert_eq!(reply["rows"][0][1], count, "{filters}");
    }
}

#[test]
fn a_request_refused_for_its_size_is_counted() {
    let server = Setup::new().http();
    server
        .client()
        .call("run_query", json!({"params": vec![1; 150_000]}))
        .says("invalid_argument", "JSON values");
    for (header_bytes, body_bytes) in [(100_000, 0), (1, (4 << 20) + 1)] {
        let request = raw_post(
            &server.address,
            &[("A".into(), "a".repeat(header_bytes))],
            &" ".repeat(body_bytes),
        );
        let mut socket = std::net::TcpStream::connect(&server.address).unwrap();
        // The refusal may come before all is sent.
        let _ = std::io::Write::write_all(&mut socket, &request);
        let _ = std::io::Read::read(&mut socket, &mut [0]);
    }
    eventually("three refusals", || server.metric("refusals_total{kind=\"too_large\"}") == 3.0);
}

#[test]
fn a_key_that_restricts_nothing_on_stdio_gets_a_warning() {
    let client = Setup::new().env("MCP_API_KEY", "hush").env("MCP_AUTH_SCOPES", "").stdio();
    let warning = client.server.wait_for_log("config").to_string();
    assert!(warning.contains("MCP_API_KEY restricts nothing") && !warning.contains("hush"));
}
