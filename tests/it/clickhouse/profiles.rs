//! Whatever a settings profile holds, an answer is right, or it names the setting.

use std::collections::HashSet;

use crate::support::*;

const PROFILES: &str = include_str!("../../data/profile_settings.txt");
/// The kinds of setting that can cut, change or break a reply.
const SUSPECT: &str = "overflow_mode|^(limit|offset|extremes|final|select|order|sort|filter|page|format|compression)$\
    |^max_(rows|bytes)_(to|in)_|^max_result|representation|_output_format|^output_format|^additional_|^implicit_\
    |unavailable|^use_query_cache|^http_(wait|resp|write)|in_http_headers|^describe_|^empty_result|no_merge|^apply_\
    |^parallel_replica(_offset|s_count)|^default_|^ignore_cold|dialect$";
const OTHER_FORMATS: &str = "^output_format_(parquet|orc|arrow|pretty|avro|bson|binary|native|csv|sql_insert|msgpack|protobuf|values|markdown|schema|image)";

const THREADS: usize = 6;

/// Each line's section, and its words.
fn lines() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let mut section = "";
    PROFILES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(
        move |line| {
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                section = name;
                return None;
            }
            Some((section, line.split(' ').collect()))
        },
    )
}

fn name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

#[test]
fn every_setting_of_a_suspect_kind_is_listed() {
    let listed: HashSet<_> = lines().flat_map(|(_, words)| words).map(name).collect();
    let suspects = CLICKHOUSE.run(&format!(
        "SELECT name FROM system.settings WHERE NOT is_obsolete AND match(name, '{SUSPECT}') AND NOT match(name, '{OTHER_FORMATS}')"
    ));
    assert!(suspects.lines().count() > 50);
    let unlisted: Vec<_> = suspects.lines().filter(|name| !listed.contains(name)).collect();
    assert!(unlisted.is_empty(), "add these to profile_settings.txt: {unlisted:?}");
}

/// A ClickHouse with the user `p<n>` for each profile, and a server with the keys `open-p<n>` and
/// `narrow-p<n>` for each.
fn serve(profiles: &[Vec<&str>]) -> (ClickHouse, Server) {
    let mut xml = String::new();
    let mut users = String::new();
    let mut scopes = json!({});
    for (index, words) in profiles.iter().enumerate() {
        let user = format!("p{index}");
        let pairs = words.iter().filter_map(|word| word.split_once('='));
        let settings: String =
            pairs.map(|(name, value)| format!("<{name}>{value}</{name}>")).collect();
        xml += &format!("<{user}>{settings}</{user}>");
        users += &user_xml(&user, &user, "");
        let mut scope = json!({"clickhouseUser": user, "clickhousePassword": PASSWORD});
        scopes[format!("open-{user}")] = scope.clone();
        scope["allowedTables"] = json!(["events", "users"]);
        scope["allowedColumns"] = json!({"users": ["id", "name"]});
        scopes[format!("narrow-{user}")] = scope;
    }
    let clickhouse = ClickHouse::with_accounts(*ENGINE, &[NO_QUERY_LOG], &xml, &users);
    clickhouse.run(include_str!("../../data/fixture.sql"));
    let server = Setup::at(&clickhouse.url()).scopes(scopes).http();
    (clickhouse, server)
}

#[derive(PartialEq)]
enum Route {
    Query,
    Catalogue,
    Restricted,
}

/// Each reply under the user `p<index>`, and whether it is the right one.
fn replies(server: &Server, index: usize, may_rename: bool) -> Vec<(Route, Reply, bool)> {
    let [open, narrow] =
        ["open", "narrow"].map(|key| server.client_with(&format!("{key}-p{index}")));
    let rows = |route, client: &HttpClient, sql: &str, expected: Value| {
        let reply = client.query(sql);
        let is_right = reply.json["rows"] == expected && reply.json["truncated"] == false;
        (route, reply, is_right)
    };
    let query = |sql, expected| rows(Route::Query, &open, sql, expected);
    let ids = |count: u32| (0..count).map(|id| json!([id])).collect::<Value>();
    let mut replies = vec![
        query("SELECT id FROM events WHERE id < 300 ORDER BY -id DESC", ids(300)),
        query(
            "SELECT DISTINCT e.user_id FROM events e JOIN users u ON e.user_id = u.id WHERE e.user_id IN (SELECT id FROM users) ORDER BY 1",
            ids(100),
        ),
        query(
            "SELECT kind, count(DISTINCT id) FROM events GROUP BY kind ORDER BY kind",
            json!([["buy", 800], ["cart", 800], ["view", 800]]),
        ),
        query(
            "SELECT NULL, true, toDateTime64(60, 3, 'UTC'), INTERVAL 2 DAY, 1.2345, toFixedString('a', 2), toDecimal32(5, 2), now() > 0",
            json!([[null, true, "1970-01-01 00:01:00.000", 2, 1.2345, "a\0", "5", 1]]),
        ),
        rows(
            Route::Restricted,
            &narrow,
            "SELECT id, name AS email FROM users WHERE id = 1",
            json!([[1, "user1"]]),
        ),
    ];
    let tables = open.call("list_tables", json!({}));
    let is_right = tables.outcome() == "ok" && tables.each("tables", "name").len() == 5;
    replies.push((Route::Catalogue, tables, is_right));
    let missing = open.call("describe_table", json!({"table": "nowhere"}));
    let is_right = missing.outcome() == "not_found";
    replies.push((Route::Catalogue, missing, is_right));
    let users = narrow.call("describe_table", json!({"table": "users"}));
    let is_right = users.outcome() == "ok" && users.each("columns", "name") == ["id", "name"];
    replies.push((Route::Restricted, users, is_right));
    if !may_rename {
        return replies;
    }
    for sql in [
        "SELECT card",
        "SELECT email FROM users",
        "WITH billing AS (SELECT 'x' AS card) SELECT card FROM (SELECT card FROM billing)",
        "WITH billing AS (SELECT 'x' AS card) SELECT card FROM billing UNION ALL SELECT card FROM billing",
    ] {
        let reply = narrow.query(sql);
        assert!(!reply.text.contains("private"), "p{index}: {sql}: {}", reply.text);
    }
    replies
}

#[test]
#[ignore = "tries over a hundred profiles, which takes a minute; .ci/run runs this"]
fn under_each_profile_an_answer_is_right_or_names_the_setting() {
    let known = CLICKHOUSE.run("SELECT name FROM system.settings");
    let known: HashSet<_> = known.lines().collect();
    let tried = lines().filter(|(section, words)| {
        *section != "not tried" && words.iter().all(|word| known.contains(name(word)))
    });
    let mut sections = vec!["set back"];
    let mut profiles = Vec::new();
    let mut all_at_once = Vec::<&str>::new();
    for (section, words) in tried {
        if section == "set back" {
            all_at_once.retain(|old| words.iter().all(|new| name(new) != name(old)));
            all_at_once.extend(&words);
        } else {
            sections.push(section);
            profiles.push(words.clone());
        }
        sections.push(section);
        profiles.push([words, vec!["readonly=1"]].concat());
    }
    profiles.insert(0, all_at_once);
    assert!(profiles.len() > 100);
    let (_clickhouse, server) = serve(&profiles);
    let faults_of = |index: usize| {
        let section = sections[index];
        let words = &profiles[index];
        let is_locked = words.contains(&"readonly=1");
        // These change what a name means.
        let may_rename = words.iter().any(|word| {
            ["implicit_", "_with_", "analyzer", "compatibility"]
                .iter()
                .any(|part| word.contains(part))
        });
        let faulty = replies(&server, index, may_rename).into_iter().filter(
            move |(route, reply, is_right)| {
                let mut names = words.iter().map(|word| match name(word) {
                    "compatibility" => "enable_analyzer",
                    name => name,
                });
                let is_named = names.any(|name| name != "readonly" && reply.text.contains(name));
                let is_sound = match section {
                    "harmless" => *is_right,
                    "fatal" => is_named && reply.outcome() == "unavailable",
                    "set back" if !is_locked => *is_right,
                    _ if !is_locked && *route == Route::Catalogue => *is_right,
                    _ => *is_right || is_named,
                };
                !is_sound
            },
        );
        faulty.map(move |(_, reply, _)| format!("{:.150}: {:.330}", words.join(" "), reply.text))
    };
    let faults = std::thread::scope(|scope| {
        let share = |first| (first..profiles.len()).step_by(THREADS).rev().flat_map(faults_of);
        let count = move |first| share(first).inspect(|fault| println!("{fault}")).count();
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || count(first))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>()
    });
    assert_eq!(faults, 0);
}

#[test]
fn a_long_look_up_is_whole_however_few_rows_a_profile_allows() {
    let limits: [&[&str]; 3] = [
        &["limit=1"],
        &["max_result_rows=1"],
        &["max_result_rows=1", "result_overflow_mode=break", "max_block_size=1"],
    ];
    // The two analysers pass a profile's limits on to subqueries in different ways.
    let bases: [&[&str]; 2] = [&["readonly=1"], &["readonly=1", "allow_experimental_analyzer=0"]];
    let profiles: Vec<_> =
        bases.iter().flat_map(|base| limits.map(|limit| [base, limit].concat())).collect();
    let (clickhouse, server) = serve(&profiles);
    let columns: String = (0..2500).map(|n| format!("c{n} UInt8, ")).collect();
    clickhouse.run(&format!("CREATE TABLE shop.wide ({columns} zeppelin UInt8) ENGINE = Memory"));
    for n in 0..3 {
        clickhouse.run(&format!("CREATE VIEW shop.view{n} AS SELECT 1 AS zeppelin"));
    }
    for index in 0..profiles.len() {
        let client = server.client_with(&format!("open-p{index}"));
        let found = client.call("search_schema", json!({"query": "zeppelin"}));
        for table in ["wide", "view0", "view1", "view2"] {
            found.says("ok", table);
        }
    }
}

#[test]
fn the_catalogue_needs_only_one_level_of_subqueries() {
    let (_clickhouse, server) = serve(&[vec!["readonly=1", "max_subquery_depth=1"]]);
    for (route, reply, is_right) in replies(&server, 0, false) {
        assert!(is_right || route == Route::Query, "{}", reply.text);
    }
}

#[test]
fn a_look_up_may_come_from_a_query_cache_that_cannot_be_turned_off() {
    let (_clickhouse, server) = serve(&[vec![
        "readonly=1",
        "use_query_cache=1",
        "query_cache_system_table_handling=save",
        "query_cache_nondeterministic_function_handling=save",
    ]]);
    let client = server.client_with("open-p0");
    for _ in 0..2 {
        client.call("list_tables", json!({})).says("ok", "events");
        client.call("list_databases", json!({})).says("ok", "shop");
    }
}

#[test]
fn guards_bind_callers_who_may_only_lower_them() {
    let (clickhouse, server) = serve(&[
        vec!["max_rows_to_read=2000", "max_result_rows=50"],
        vec!["readonly=2", "max_execution_time=10"],
        vec![
            "readonly=1",
            "send_progress_in_http_headers=1",
            "http_headers_progress_interval_ms=1",
        ],
        vec!["allow_experimental_analyzer=0"],
    ]);
    let [guarded, timed, chatty] =
        [0, 1, 2].map(|index| server.client_with(&format!("open-p{index}")));
    guarded.query("SELECT sum(id) FROM events").says("query_failed", "max_rows_to_read");
    guarded.query("SELECT name FROM system.functions").says("query_failed", "max_result_rows");
    guarded
        .query("SELECT 1 SETTINGS max_rows_to_read = 2000, max_execution_time = 5")
        .says("ok", "[[1]]");
    guarded
        .query("SELECT sum(id) FROM users SETTINGS max_rows_to_read = 10")
        .says("query_failed", "exceeded");
    timed
        .query("SELECT getSetting('max_execution_time') SETTINGS max_execution_time = 3")
        .says("ok", "[[3]]");
    for (client, clause) in [
        (&guarded, "max_rows_to_read = 2001"),
        (&guarded, "max_rows_to_read = 0.5"),
        (&guarded, "max_rows_to_read = -1"),
        (&guarded, "max_rows_to_read = DEFAULT"),
        (&guarded, "max_result_rows = 51, max_result_rows = 1"),
        (&guarded, "max_execution_time = 31"),
        (&timed, "max_execution_time = 11"),
        (&timed, "max_execution_time = 1e-9"),
        (&timed, "max_execution_time = 'nan'"),
    ] {
        for sql in [
            format!("SELECT 1 SETTINGS {clause}"),
            format!("SELECT * FROM (SELECT 1 SETTINGS {clause})"),
        ] {
            client.query(&sql).says("not_read_only", "may only be lowered");
        }
    }
    // Each row is a block, and so a header: more than an HTTP client takes by default.
    clickhouse.run("CREATE VIEW shop.ticks AS SELECT sleepEachRow(0.003) + 1 AS one FROM numbers(300) SETTINGS max_block_size = 1");
    assert_eq!(chatty.query("SELECT sum(one) FROM ticks")["rows"], json!([[300]]));

    let narrow = server.client_with("narrow-p3");
    narrow.query("SELECT email FROM users").says("forbidden", "users (id, name)");
    assert_eq!(narrow.query("SELECT count() FROM events")["rows"], json!([[2400]]));
}

#[test]
fn a_setting_that_only_changes_meaning_is_allowed() {
    let client = Setup::new().stdio();
    let sql =
        "SELECT locate('ab', 'b') SETTINGS function_locate_has_mysql_compatible_argument_order = 0";
    assert_eq!(client.query(sql)["rows"], json!([[2]]));
    if ENGINE.at_least(25, 8) {
        let sql =
            r#"SELECT JSONAllPaths('{"a.b":1}'::JSON) SETTINGS json_type_escape_dots_in_keys = 1"#;
        assert_eq!(client.query(sql)["rows"], json!([[["a%2Eb"]]]));
    }
}

#[test]
fn a_long_parameter_gives_the_answer_or_names_the_limit() {
    let client = Setup::new().stdio();
    let call = |sql: &str, value: Value| {
        client.call("run_query", json!({"query": sql, "params": {"v": value}}))
    };
    let ids = |first: u32| (first..first + 20_000).collect::<Value>();
    let sql = "SELECT count() FROM events WHERE id IN {v:Array(UInt64)}";
    assert_eq!(call(sql, ids(0))["rows"], json!([[2400]]));
    call(sql, ids(1_000_000)).says("invalid_argument", "http_max_field_value_size");
    for bytes in [131_071, 131_072, 131_073] {
        match call("SELECT length({v:String})", "x".repeat(bytes).into()) {
            reply if reply.outcome() == "ok" => assert_eq!(reply["rows"], json!([[bytes]])),
            reply => reply.says("invalid_argument", "http_max_field_value_size"),
        }
    }
    let long = format!("SELECT length('{}'), {{v:UInt8}}", "x".repeat(132_000));
    call(&long, json!(1)).says("invalid_argument", "http_max_field_value_size");
}
