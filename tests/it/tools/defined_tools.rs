//! Tools that the config file defines, and `allowedTools`.

use std::{
    fs,
    io::{BufRead, BufReader},
};

use tempfile::NamedTempFile;

use crate::support::*;

const TOOLS: &str = include_str!("../../data/tools.toml");
const CHANGED: &str = "notifications/tools/list_changed";

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn with(setup: Setup, config: &NamedTempFile) -> Setup {
    setup.env("CLICKHOUSE_MCP_CONFIG", config.path().display())
}

fn listed(client: &impl Mcp) -> Vec<Value> {
    client.tools().as_array().unwrap().clone()
}

fn names(client: &impl Mcp) -> Vec<String> {
    listed(client).iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

/// A list leaves out a tool that is slow to judge. A call waits for the judgement, so one goes first.
#[track_caller]
fn tool(client: &impl Mcp, name: &str) -> Value {
    client.exchange(tool_call(name, json!({})));
    listed(client).into_iter().find(|tool| tool["name"] == name).expect(name)
}

#[track_caller]
fn assert_unknown(client: &impl Mcp, name: &str) {
    let error = |name: &str| {
        let reply = client.exchange(tool_call(name, json!({}))).pop().unwrap();
        reply["error"].to_string().replace(name, "NAME")
    };
    assert_eq!(error(name), error("never_defined"));
    assert!(error(name).contains("There is no tool"));
}

fn events(response: http::Response<ureq::Body>) -> impl Iterator<Item = Value> {
    let lines = BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok);
    lines.flat_map(|line| messages(&line))
}

fn constant(name: &str, value: u8) -> String {
    format!("[tools.{name}]\ndescription = 'A number'\nsql = 'SELECT {value}'\n")
}

#[test]
fn values_are_held_to_their_types_and_bound() {
    // As Notepad saves it.
    let config = file(&format!("\u{feff}{}", TOOLS.replace('\n', "\r\n")));
    let server = with(Setup::new(), &config).http();
    let client = server.client();
    assert_eq!(
        tool(&client, "events_of_kind")["inputSchema"],
        json!({"type": "object", "required": ["kind"], "properties": {
            "kind": {"type": "string", "enum": ["view", "cart", "buy", ""], "description": "What the user did"},
            "since": {"type": "string", "format": "date", "default": "2026-01-01"},
        }})
    );
    let schema = tool(&client, "echo")["inputSchema"].take();
    assert_eq!(
        schema["properties"]["small"],
        json!({"type": "integer", "minimum": -128, "maximum": 127, "default": 5})
    );
    assert_eq!(
        schema["required"],
        json!(["big", "ratio", "fresh", "id", "level", "connection", "pairs", "point"])
    );
    let list = client.ask("tools/list", json!({}))["result"].take();
    assert_eq!((&list["ttlMs"], &list["cacheScope"]), (&json!(0), &json!("private")));

    let id = "123e4567-e89b-12d3-a456-426614174000";
    let given = json!({
        "small": 0, "big": "18446744073709551615", "ratio": 0.5, "fresh": false, "id": id, "level": "high",
        "connection": ["a'b", "c\\\t"], "pairs": {"k": 1}, "point": {"y": "up", "x": 1}, "toolCallId": "1",
    });
    assert_eq!(
        client.call("echo", given.clone())["rows"][0],
        json!([0, "18446744073709551615", "123456789012345678.25", 0.5, false, 1767225600, id, "high", ["a'b", "c\\\t"], null, {"k": 1}, "up"])
    );
    for (name, value) in [
        ("small", json!(128)),
        ("price", json!("1.005")),
        ("at", json!("")),
        ("level", json!("top")),
        ("big", Value::Null),
    ] {
        let mut arguments = given.clone();
        arguments[name] = value;
        client.call("echo", arguments).says("invalid_argument", &format!("`{name}`"));
    }

    let count = |arguments| client.call("events_of_kind", arguments);
    assert_eq!(count(json!({"kind": "buy"}))["rows"], json!([[800]]));
    assert_eq!(count(json!({"kind": "buy", "since": "2026-1-1"}))["cached"], true);
    assert_eq!(count(json!({"kind": "buy", "fresh": true}))["cached"], false);
    assert_eq!(count(json!({"kind": ""}))["rows"], json!([[0]]));
    count(json!({"kind": "refund"})).says("invalid_argument", "one of");
    count(json!({"kind": "buy", "country": "NZ"}))
        .says("invalid_argument", "no argument `country`");
    let by_name = |name| client.call("user_by_name", json!({ "query": name }))["rows"].clone();
    assert_eq!([by_name("user7"), by_name("' OR 1 = 1 --")], [json!([[7]]), json!([])]);
    client.call("user_field", json!({"field": "id"})).says("invalid_argument", "one of");

    let found = client.call("search_schema", json!({"query": "payment cards"}));
    assert_eq!(found.each("tools", "name"), ["card_count"]);
    assert_eq!(server.metric(r#"tool_calls_total{outcome="ok",tool="user_by_name"}"#), 2.0);
    let logged = || server.logs("tool_call").into_iter().find(|it| it["tool"] == "user_by_name");
    eventually("the call's line", || logged().is_some());
    assert!(logged().unwrap()["query"].as_str().unwrap().starts_with("SELECT id FROM users"));
}

#[test]
fn a_caller_is_shown_only_what_they_can_run() {
    let other = format!(
        "[connections.other]\nurl = '{}'\n{}connection = 'Other'\n",
        CLICKHOUSE.url(),
        constant("elsewhere", 1)
    );
    let config = file(&format!("{TOOLS}{other}"));
    let scopes = json!({
        "narrow": {"allowedTables": ["events", "users"], "allowedColumns": {"users": ["id", "name"]}, "maxRowLimit": 2, "maxConcurrentQueries": 1},
        "account": {"clickhouseUser": "narrow", "clickhousePassword": PASSWORD},
        "tools": {"name": "kiosk", "allowedTools": ["user_by_name", "checked", "elsewhere", "card_cont"]},
        "finder": {"allowedTools": ["search_schema", "aggregate"]},
        "there": {"connections": ["other"], "allowedTools": ["elsewhere"]},
        "none": {"allowedTools": []},
    });
    let server = with(Setup::new(), &config).scopes(scopes).http();

    let narrow = server.client_with("narrow");
    assert_eq!(
        tool(&narrow, "user_by_name")["description"],
        "One user's id. It leaves out the `…`, ….id and all billing."
    );
    assert_eq!(
        tool(&narrow, "user_field")["inputSchema"],
        json!({"type": "object", "properties": {"field": {"type": "string", "enum": ["name"]}}, "required": ["field"]})
    );
    assert!(!tool(&narrow, "events_of_kind").to_string().contains("billing"));
    let cut = narrow.call("user_field", json!({"field": "name"}));
    assert_eq!((&cut["rows"], &cut["truncated"]), (&json!([["user0"], ["user1"]]), &json!(true)));
    narrow.call("user_field", json!({"field": "email"})).says("invalid_argument", "name");
    for client in [narrow, server.client_with("account")] {
        tool(&client, "user_by_name");
        for hidden in ["card_count", "elsewhere"] {
            assert_unknown(&client, hidden);
            assert!(!names(&client).contains(&hidden.into()));
        }
        assert!(
            !client
                .call("search_schema", json!({"query": "card count"}))
                .text
                .contains("card_count")
        );
    }

    let kiosk = server.client_with("tools");
    assert_eq!(names(&kiosk), ["user_by_name", "checked"]);
    ["run_query", "echo", "elsewhere"].into_iter().for_each(|name| assert_unknown(&kiosk, name));
    assert_eq!(kiosk.call("user_by_name", json!({"query": "User7"})).notes(), "");
    assert_eq!(kiosk.call("checked", json!({"n": 1}))["message"], "Choose another n");
    let failed = kiosk.call("checked", json!({"n": 2}));
    assert_eq!(failed["message"], "ClickHouse reported CANNOT_PARSE_TEXT.");
    assert!(!failed.text.contains("describe_table"), "{}", failed.text);
    let read = json!({"uri": "clickhouse://shop/users"});
    let complete = json!({"ref": {"type": "ref/resource", "uri": "clickhouse://{database}/{table}"}, "argument": {"name": "table", "value": "use"}});
    assert_eq!(kiosk.ask("resources/list", json!({}))["result"]["resources"], json!([]));
    assert_eq!(
        kiosk.ask("resources/templates/list", json!({}))["result"]["resourceTemplates"],
        json!([])
    );
    assert_eq!(
        kiosk.ask("completion/complete", complete.clone())["result"]["completion"]["values"],
        json!([])
    );
    assert_eq!(kiosk.ask("resources/read", read.clone())["error"]["data"]["error"], "forbidden");
    for hello in [kiosk.exchange(initialize()).remove(0), kiosk.ask("server/discover", json!({}))] {
        let instructions = hello["result"]["instructions"].as_str().unwrap();
        assert!(instructions.contains("`notes`") && !instructions.contains('_'), "{instructions}");
    }

    let finder = server.client_with("finder");
    assert_eq!(
        finder.ask("completion/complete", complete)["result"]["completion"]["values"],
        json!(["users"])
    );
    assert_eq!(finder.ask("resources/read", read)["error"]["data"]["error"], "forbidden");
    let nothing = finder.call("search_schema", json!({"query": "zzqqzz", "database": "shop"}));
    assert_eq!(
        nothing["notes"].as_array().unwrap().last().unwrap(),
        "Nothing matched. Try other words."
    );
    let missing = finder.call("aggregate", json!({"table": "zzqqzz"}));
    assert_eq!(missing["hint"], "Find it with search_schema.");

    assert_eq!(server.client_with("there").call("elsewhere", json!({}))["rows"], json!([[1]]));
    assert_eq!(names(&server.client_with("none")), [""; 0]);
    assert!(server.log_text().contains(
        "`kiosk` allows tools that do not exist: `card_cont` (did you mean `card_count`?)"
    ));
}

#[test]
fn grants_that_enforce_a_scope_hide_tools_too() {
    let config = file(
        "[tools.named]\ndescription = 'a'\nsql = 'SELECT name FROM users'\n\
         [tools.filtered]\ndescription = 'b'\nsql = 'SELECT name FROM users WHERE length(email) > 1'",
    );
    let mut site = Administered::new(ClickHouse::with_shop());
    let user = site.add_account(&["GRANT SELECT(id, name) ON shop.users"], &[]);
    let scope = json!({"allowedTables": ["users"], "allowedColumns": {"users": ["id", "name"]}});
    let server = with(Setup::at(&site.clickhouse.url()).user(&user), &config)
        .scopes(json!({ "k": scope }))
        .http();
    assert_eq!(server.wait_for_log("scope_enforcement")["enforced"], true);
    let client = server.client_with("k");
    tool(&client, "named");
    assert_unknown(&client, "filtered");
}

#[test]
fn a_view_is_followed_as_it_appears_and_changes() {
    let database = unique();
    let config = file(&format!(
        "[tools.greet]\nview = '{database}.greet'\nparams.times.default = 2\n{}",
        constant("one", 1)
    ));
    let proxy = Proxy::to(CLICKHOUSE.port);
    proxy.set(Fault::Hang);
    let client = with(Setup::at(&proxy.url()), &config).stdio();
    assert_eq!(names(&client)[BUILT_IN..], ["one"]);
    proxy.set(Fault::None);
    client.call("greet", json!({})).says("unavailable", "missing");
    assert_eq!(client.server.wait_for_log("tool_unavailable")["tool"], "greet");

    let create = |select: &str| {
        CLICKHOUSE.run(&format!("CREATE OR REPLACE VIEW {database}.greet AS (SELECT {select} FROM numbers(9) LIMIT {{times:UInt8}}) COMMENT 'Says hello'"));
    };
    CLICKHOUSE.run(&format!("CREATE DATABASE {database}"));
    create("{who:String} AS a, {others:Array(String)} AS b");
    assert_eq!(client.read()["method"], CHANGED);
    let greet = tool(&client, "greet");
    assert_eq!(greet["description"], "Says hello");
    assert_eq!(greet["inputSchema"]["required"], json!(["who", "others"]));
    let awkward = "o'\\n\t\\') --";
    let arguments = json!({"who": awkward, "others": [awkward]});
    let row = json!([awkward, [awkward]]);
    assert_eq!(client.call("greet", arguments.clone())["rows"], json!([row, row]));

    create("{who:String} != '' AS a, length({others:Array(String)}) AS b");
    client.server.reload("tools_reloaded");
    assert_eq!(client.call("greet", arguments)["rows"], json!([[1, 1], [1, 1]]));
}

#[test]
fn a_view_is_a_tool_only_for_scopes_that_can_read_it() {
    let database = unique();
    CLICKHOUSE.run(&format!(
        "CREATE DATABASE {database}
         CREATE VIEW {database}.paid AS (SELECT count() AS n FROM shop.billing WHERE id >= {{least:UInt8}}) COMMENT 'Counts `billing` rows'
         CREATE VIEW {database}.field AS SELECT {{name:Identifier}} AS value FROM shop.users WHERE id = 1"
    ));
    let config = file(&format!(
        "[tools.paid]\nview = '{database}.paid'\n[tools.open]\nview = '{database}.field'\n\
         [tools.field]\nview = '`{database}`.field'\nparams.name.values = ['name']"
    ));
    let scopes = json!({
        "all": {},
        "published": {"allowedTables": [format!("{database}.paid")], "allowedTools": ["paid"]},
        "denied": {"deniedTables": ["billing"]},
    });
    let server = with(Setup::new(), &config).scopes(scopes).http();
    let [all, published, denied] =
        ["all", "published", "denied"].map(|key| server.client_with(key));
    assert_eq!(tool(&published, "paid")["description"], "Counts `…` rows");
    assert_eq!(published.call("paid", json!({"least": 1}))["rows"], json!([[1]]));
    assert_unknown(&denied, "paid");
    assert_eq!(all.call("field", json!({"name": "name"}))["rows"], json!([["user1"]]));
    all.call("field", json!({"name": "email"})).says("invalid_argument", "one of");
    all.call("open", json!({"name": "email"})).says("unavailable", "definition");
}

#[test]
fn every_fault_stops_start_up_with_its_tool_and_line() {
    let cases = [
        ("run_query", "sql = 'SELECT 1'", 0, "built-in"),
        ("'two words'", "sql = 'SELECT 1'", 0, "needs a name"),
        ("empty", "", 0, "needs `sql`"),
        ("wipe", "sql = 'DROP TABLE users'", 2, "is refused"),
        ("fetch", "sql = \"SELECT * FROM file('a')\"", 2, "is refused"),
        ("long", "sql = 'SELECT 1 LIMIT 5000'", 2, "above the cap"),
        ("open", "sql = 'SELECT * FROM {t:Identifier}'", 2, "values = [...]"),
        ("typo", "sql = 'SELECT {a:Strng}'", 2, "unknown type `Strng`"),
        ("twice", "sql = 'SELECT {a:Date}, {a:UInt8}'", 2, "second type"),
        ("spare", "sql = 'SELECT {a:UInt8}'\nparams.b = {}", 3, "names no placeholder"),
        ("wide", "sql = 'SELECT {a:UInt8}'\nparams.a = { default = 300 }", 3, "0 to 255"),
        ("odd", "sql = 'SELECT {a:Date}'\nparams.a = { values = ['soon'] }", 3, "a date"),
        (
            "out",
            "sql = 'SELECT {a:UInt8}'\nparams.a = { values = [1], default = 2 }",
            3,
            "one of: 1",
        ),
        ("lost", "sql = 'SELECT 1'\nconnection = 'defualt'", 3, "did you mean `default`"),
        ("slip", "sql = 'SELECT 1'\nparms = {}", 3, "did you mean `params`"),
        ("called", "view = 'v(a = 1)'", 2, "`database.name`"),
    ];
    let mut text = String::new();
    let mut expected = Vec::new();
    for (name, body, offset, fault) in cases {
        let line = text.lines().count() + 1 + offset;
        expected.push((format!("line {line}: `tools.{}", name.trim_matches('\'')), fault));
        text += &format!("[tools.{name}]\ndescription = 'd'\n{body}\n");
    }
    let config = file(&text);
    let (succeeded, printed) = with(Setup::new(), &config).output();
    assert!(!succeeded && printed.lines().count() == cases.len(), "{printed}");
    for (line, (place, fault)) in printed.lines().zip(expected) {
        let path = config.path().to_str().unwrap();
        assert!([path, &place, fault].iter().all(|part| line.contains(part)), "{place}: {line}");
    }
}

#[test]
fn check_has_clickhouse_analyse_each_tool() {
    let check = |text: &str| {
        let scopes =
            json!({"k": {"allowedTables": ["events"], "allowedTools": ["card_count", "nope"]}});
        with(Setup::new(), &file(text)).scopes(scopes).check()
    };
    let (succeeded, printed) = check(TOOLS);
    assert!(succeeded && printed.matches("passes ClickHouse's analysis").count() == 6, "{printed}");
    assert!(
        printed.contains("do not exist: `nope`") && printed.contains("from running: card_count"),
        "{printed}"
    );
    let (succeeded, printed) = check(
        "[tools.slip]\ndescription = 'd'\nsql = 'SELECT nmae FROM users FORMAT JSON'\n\
         [tools.gone]\nview = 'no_such_view'\n\
         [tools.twice]\ndescription = 'd'\nsql = 'SELECT sum(total) FROM orders'\n\
         [tools.zoned]\ndescription = 'd'\nsql = 'SELECT toDate({day:String})'",
    );
    assert!(!succeeded);
    for (start, part) in [
        ("FAIL  The tool `slip`", "Did you mean: name"),
        ("FAIL  The tool `gone`", "no table"),
        ("warn  The tool `twice`", "FINAL"),
        ("warn  The tool `zoned`", "made-up values for day"),
    ] {
        assert!(printed.lines().any(|it| it.starts_with(start) && it.contains(part)), "{printed}");
    }
}

#[test]
fn a_reload_tells_each_client_whose_list_changed() {
    let config = file(&constant("a", 1));
    let scopes = file(r#"{"all": {}, "few": {"allowedTools": ["a"]}}"#);
    let setup = || with(Setup::new(), &config).env("MCP_AUTH_SCOPES_FILE", scopes.path().display());
    let server = setup().http();
    let few = setup().env("MCP_API_KEY", "few").raw_stdio();
    assert_eq!(few.handshake()["capabilities"]["tools"], json!({"listChanged": true}));
    let client = server.client_with("all");
    let mut in_session = events(client.clone().in_session().send("GET", Value::Null));
    let listen =
        request("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let mut stateless = events(client.send("POST", listen));
    assert_eq!(
        stateless.next().unwrap()["params"]["notifications"],
        json!({"toolsListChanged": true})
    );
    let reload_both = |event| [&server, &few.server].map(|server| server.reload(event));
    let a_gives = |value: u8| {
        assert_eq!(client.call("a", json!({}))["rows"], json!([[value]]));
        // A notification would come before the answer.
        let received = few.exchange(tool_call("a", json!({})));
        assert_eq!((received.len(), &Reply::of(&received[0])["rows"]), (1, &json!([[value]])));
    };
    a_gives(1);

    fs::write(&config, constant("a", 2) + &constant("b", 3)).unwrap();
    reload_both("tools_reloaded");
    assert_eq!(
        [in_session.next(), stateless.next()].map(|it| it.unwrap()["method"].take()),
        [CHANGED; 2]
    );
    a_gives(2);

    fs::write(&config, constant("a", 4) + "[tools.c]\ndescription = 'd'\nsql = 'DROP TABLE t'")
        .unwrap();
    reload_both("tools_reload_failed");
    assert_eq!(names(&client)[BUILT_IN..], ["a", "b"]);
    a_gives(2);

    let connection = format!("[connections.new]\nurl = '{}'\n", CLICKHOUSE.url());
    fs::write(&config, connection + &constant("a", 2) + &constant("b", 3)).unwrap();
    fs::write(&scopes, r#"{"all": {"allowedTools": ["b"]}, "few": {"allowedTools": ["a", "b"]}}"#)
        .unwrap();
    reload_both("tools_reloaded");
    assert_eq!(few.read()["method"], CHANGED);
    assert_eq!((names(&few), names(&client)), (vec!["a".into(), "b".into()], vec!["b".into()]));
    // The streams of a changed scope end, so these are all that were sent.
    for rest in [in_session.collect::<Vec<_>>(), stateless.collect()] {
        assert_eq!(rest.iter().filter(|message| message["method"] == CHANGED).count(), 1);
    }
    eventually("the warning", || server.log_text().contains("take effect at the next restart"));
}

#[test]
fn unused_it_changes_nothing() {
    let client = Setup::new().raw_stdio();
    assert_eq!(client.handshake()["capabilities"]["tools"], json!({}));
    assert_eq!(names(&client).len(), BUILT_IN);
}

#[test]
fn a_views_comment_is_whole_for_a_key_that_names_its_tool() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE orders (id UInt8) ENGINE = MergeTree ORDER BY id
         CREATE VIEW paid AS (SELECT count() AS n FROM orders) COMMENT 'Paid orders, from `orders`'",
    );
    let config = file("[tools.paid]\nview = 'paid'");
    let scopes = json!({
        "named": {"allowedTables": ["paid"], "allowedTools": ["paid"]},
        "other": {"allowedTables": ["paid"]},
    });
    let server = with(Setup::new().database(&database), &config).scopes(scopes).http();
    for (key, text) in [("named", "Paid orders, from `…`"), ("other", "Paid …, from `…`")] {
        assert_eq!(tool(&server.client_with(key), "paid")["description"], text);
    }
}

#[test]
fn a_tool_whose_settings_the_scope_refuses_is_not_listed() {
    let tools = [
        ("threads", "max_threads = 2"),
        ("large", "max_bytes_to_read = 2000"),
        ("small", "max_bytes_to_read = 500"),
    ];
    let config = file(
        &tools
            .map(|(name, clause)| {
                format!("[tools.{name}]\ndescription = 'd'\nsql = 'SELECT 1 SETTINGS {clause}'\n")
            })
            .concat(),
    );
    let scope = json!({"allowedTools": ["threads", "large", "small"], "maxBytesToRead": 1000, "clickhouseSettings": {"max_threads": 4}});
    let setup = || with(Setup::new(), &config).stdio_scope(&scope);
    let client = setup().stdio();
    assert_eq!(names(&client), ["small"]);
    assert_unknown(&client, "threads");
    let (_, printed) = setup().check();
    for reason in [
        "from running: threads. The setting `max_threads`",
        "from running: large. The setting `max_bytes_to_read`",
    ] {
        assert!(printed.contains(reason), "{printed}");
    }
}
