//! ClickHouse as the wall: `grants`, what `check` and the log say, and queries that run as written.

use rustix::process::Signal;

use crate::{
    scopes::vault::{self, assert_each_gets},
    support::*,
};

const ENFORCED: &str = "is enforced by ClickHouse too";
const NOT_ENFORCED: &str = "is not enforced by ClickHouse";
const KEY: &str = "hush-key";

fn setup(site: &Administered, scope: &Value) -> Setup {
    Setup::at(&site.clickhouse.url()).database("vault").scopes(json!({ KEY: scope }))
}

/// The vault with a user `analyst`, who has no grants.
fn site() -> Administered {
    let mut site = vault::start(&[]);
    site.create_user("analyst", &[("readonly", "2")]);
    site.apply("");
    site
}

/// Follows the operator's steps, and returns the scope with its role.
fn enforce(site: &mut Administered, rules: Value) -> Value {
    let mut scope = vault::as_user(rules, "analyst");
    site.apply(&setup(site, &scope).grants());
    scope["clickhouseRole"] = "mcp_analyst".into();
    scope
}

/// The one line of `check` about enforcement.
#[track_caller]
fn enforcement_line(setup: Setup) -> String {
    let (_, report) = setup.check();
    let lines: Vec<_> =
        report.lines().filter(|line| line.contains("enforced by ClickHouse")).collect();
    assert!(lines.len() == 1 && !report.contains(KEY), "{report}");
    lines[0].into()
}

#[track_caller]
fn verified_server(site: &Administered, scope: &Value) -> Server {
    let server = setup(site, scope).http();
    let line = server.wait_for_log("scope_enforcement");
    assert_eq!(line["enforced"], true, "{line}");
    server
}

/// What we send to ClickHouse that holds a new mark, when the caller's query does.
fn sent_for_a_query(site: &Administered, client: &HttpClient) -> Vec<String> {
    let mark = unique();
    let sql = format!("SELECT max(name) AS {mark} FROM people WHERE id IN open_ids");
    assert_eq!(client.query(&sql)["rows"], json!([["person2"]]));
    let sent = site.clickhouse.logged("query", &format!("position(query, '{mark}')"));
    sent.lines().map(Into::into).collect()
}

/// Asks ClickHouse itself, with no server of ours between.
#[track_caller]
fn assert_role_mirrors_the_vault_scopes(clickhouse: &ClickHouse) {
    for (sql, expected) in [
        ("SELECT max(name), sum(length(tags)) FROM people", "person4\t10"),
        ("SELECT sum(tags.size0) FROM people", "10"),
        ("SELECT max(doubled), max(shout), max(place.city) FROM purchases FINAL", "80\tPEN\tPune"),
        ("SELECT count() FROM visit_view WHERE id IN open_ids", "4"),
        ("SELECT count() FROM visit_by_id(wanted = 1)", "2"),
        ("SELECT dictGet('contact_dict', 'name', 1)", "person1"),
    ] {
        assert_eq!(clickhouse.try_as("analyst", "vault", sql).as_deref(), Ok(expected), "{sql}");
    }
    for sql in statements(
        "SELECT name FROM cards
         SELECT 3 IN closed_ids
         SELECT ssn FROM people
         SELECT place.doorcode FROM purchases
         SELECT markup_copy FROM purchases
         SELECT name FROM card_view
         SELECT name FROM card_copy
         SELECT name FROM card_buffer
         SELECT name FROM card_lookup
         SELECT dictGet('card_dict', 'name', 1)
         SELECT first_card()",
    ) {
        let answer = clickhouse.try_as("analyst", "vault", sql);
        assert!(
            answer.as_ref().is_err_and(|error| error.contains("ACCESS_DENIED")),
            "{sql}: {answer:?}"
        );
    }
}

#[test]
fn the_printed_roles_mirror_an_allow_list_and_a_deny_list() {
    for rules in [vault::allow_list(), vault::deny_list()] {
        let mut site = site();
        let mut scope = vault::as_user(rules, "analyst");
        let printed = setup(&site, &scope).grants();
        println!("{printed}");
        assert!(!printed.contains(KEY) && !printed.contains(PASSWORD));
        assert_eq!(
            site.clickhouse.run("SELECT count() FROM system.roles WHERE name LIKE 'mcp%'"),
            "0"
        );
        site.apply(&printed.repeat(2));
        assert_role_mirrors_the_vault_scopes(&site.clickhouse);
        scope["clickhouseRole"] = "mcp_analyst".into();
        let line = enforcement_line(setup(&site, &scope));
        assert!(line.contains(ENFORCED) && line.contains("analyst"), "{line}");
    }
}

#[test]
fn running_grants_again_takes_away_what_a_scope_has_lost() {
    let mut site = site();
    enforce(&mut site, json!({"allowedTables": ["vault.*"]}));
    assert_eq!(site.clickhouse.try_as("analyst", "vault", "SELECT id FROM cards").unwrap(), "1");
    enforce(&mut site, vault::allow_list());
    assert_role_mirrors_the_vault_scopes(&site.clickhouse);
}

#[test]
fn scopes_that_share_the_servers_account_each_keep_to_their_own_role() {
    let mut site = site();
    let mut scopes = json!({
        "hush-1": {"allowedTables": ["visits"], "name": "web"},
        "hush-2": {"allowedTables": ["contacts"]},
        "hush-3": {"maxRowLimit": 5, "name": "unrestricted"},
    });
    let url = site.clickhouse.url();
    let setup =
        |scopes: &Value| Setup::at(&url).user("analyst").database("vault").scopes(scopes.clone());
    let printed = setup(&scopes).grants();
    assert!(!printed.contains("hush"), "{printed}");
    site.apply(&printed);
    assert_eq!(
        site.clickhouse.run("SELECT name FROM system.roles WHERE name LIKE 'mcp%' ORDER BY name"),
        "mcp_key-2\nmcp_web"
    );
    // Until a scope names its role, the account's other role is in force too.
    let (_, report) = setup(&scopes).check();
    assert_eq!(report.matches(NOT_ENFORCED).count(), 2, "{report}");
    scopes["hush-1"]["clickhouseRole"] = "mcp_web".into();
    scopes["hush-2"]["clickhouseRole"] = "mcp_key-2".into();
    let (_, report) = setup(&scopes).check();
    assert_eq!(
        [ENFORCED, NOT_ENFORCED].map(|text| report.matches(text).count()),
        [2, 0],
        "{report}"
    );
    let server = setup(&scopes).http();
    for (key, own, other) in [("hush-1", "visits", "contacts"), ("hush-2", "contacts", "visits")] {
        assert_each_gets(&server.client_with(key), &["ok"], &format!("SELECT id FROM {own}"));
        assert_each_gets(
            &server.client_with(key),
            &["forbidden"],
            &format!("SELECT id FROM {other}"),
        );
    }
}

#[test]
fn odd_names_stay_names() {
    let mut site = site();
    site.clickhouse.run("CREATE TABLE vault.`收成 a\\`b` (`c, d` UInt8, e UInt8) ENGINE = Null");
    let names = [
        "two words",
        "é'\"`\\",
        "x; GRANT ALL ON *.* TO analyst; --",
        "a\nGRANT ALL ON *.* TO analyst;\n--",
    ];
    for name in names {
        let table = "`收成 a\\`b`";
        let rules = json!({"allowedTables": [table], "allowedColumns": {table: ["c, d"]}});
        let mut scope = vault::as_user(rules, "analyst");
        scope["name"] = name.into();
        let printed = setup(&site, &scope).grants();
        for statement in statements(&printed) {
            let parsed = site
                .clickhouse
                .run(&format!("SELECT formatQuerySingleLine(unhex('{}'))", hex::encode(statement)));
            assert!(!parsed.starts_with("GRANT ALL"), "{printed}");
        }
        // The embedded engine's roles are XML elements, which cannot have such names.
        if ENGINE.is_full_server() {
            site.apply(&printed);
            scope["clickhouseRole"] = format!("mcp_{name}").into();
            let server = verified_server(&site, &scope);
            assert_each_gets(
                &server.client_with(KEY),
                &["ok"],
                &format!("SELECT `c, d` FROM {table}"),
            );
            let hidden =
                site.clickhouse.try_as("analyst", "vault", &format!("SELECT e FROM {table}"));
            assert!(hidden.unwrap_err().contains("ACCESS_DENIED"));
        }
    }
}

#[test]
fn with_grants_too_printed_sql_runs_in_one_round_trip() {
    for rules in [vault::allow_list(), vault::deny_list()] {
        let mut site = site();
        let scope = enforce(&mut site, rules);
        let server = verified_server(&site, &scope);
        let client = server.client_with(KEY);
        let sent = sent_for_a_query(&site, &client);
        assert!(sent.len() == 1 && sent[0].contains("`vault`.`people`"), "{sent:?}");
        assert_eq!(site.clickhouse.logged("count()", "startsWith(query, 'EXPLAIN AST')"), "0");

        assert_each_gets(
            &client,
            &["forbidden"],
            "SELECT name FROM cards
             SELECT ssn FROM people
             SELECT * FROM people
             SELECT * FROM purchases
             SELECT 3 IN closed_ids
             SELECT first_card()
             SELECT * APPLY(x -> (SELECT max(name) step FROM cards)) FROM numbers(1)
             SELECT name FROM system.tables
             SELECT name FROM system.columns
             SELECT query FROM system.processes
             SELECT column_name FROM information_schema.columns
             SELECT * APPLY(x -> (SELECT groupArray(name) step FROM system.columns)) FROM numbers(1)
             SELECT * FROM merge('system', '^columns$')
             SELECT hasColumnInTable('vault', 'people', 'ssn')
             SELECT _partition_id FROM people
             SHOW CREATE TABLE people
             DESCRIBE people",
        );
        // ClickHouse would suggest the hidden name that each of these nearly is.
        assert_each_gets(
            &client,
            &["forbidden", "not_found", "query_failed"],
            "SELECT salar FROM people
             SELECT people.sssn_ FROM people
             SELECT place.doorcod FROM purchases
             SELECT marku FROM purchases
             SELECT 1 FROM card
             SELECT name FROM card_view
             SELECT 3 IN closed_id
             SELECT name FROM people SETTINGS force_primary_key = 1
             SELECT toUInt8((SELECT any(toString(tuple(*))) FROM people))",
        );
        for (tool, arguments) in [
            ("list_tables", json!({"include_detailed_columns": true})),
            ("describe_table", json!({"table": "people", "profile": true})),
            ("search_schema", json!({"query": "people"})),
            ("explain_query", json!({"query": "SELECT name FROM people"})),
        ] {
            let reply = client.call(tool, arguments);
            reply.says("ok", "people");
            assert!(vault::is_discreet("", &reply), "{}", reply.text);
        }
        // Two comments name this column, and a match on either would confirm its spelling.
        client.call("search_schema", json!({"query": "ssn"})).says("ok", "Nothing matched");
    }
}

#[test]
fn what_clickhouse_reads_without_a_grant_is_still_refused() {
    let mut site = site();
    let scope = enforce(&mut site, vault::allow_list());
    for (sql, is_checked) in [
        ("SELECT joinGet('card_join', 'name', toUInt64(1))", ENGINE.at_least(26, 7)),
        ("SELECT 3 IN closed_set", ENGINE.at_least(26, 11)),
    ] {
        let answer = site.clickhouse.try_as("analyst", "vault", sql);
        assert_eq!(answer.is_err(), is_checked, "{sql}: {answer:?}");
    }
    let server = setup(&site, &scope).http();
    server.wait_for_log("scope_enforcement");
    assert_each_gets(
        &server.client_with(KEY),
        &["forbidden"],
        "SELECT joinGet('card_join', 'name', toUInt64(1))
         SELECT joinGetOrNull(vault.card_join, 'name', toUInt64(1))
         SELECT joinGet(concat('card', '_join'), 'name', toUInt64(1))
         SELECT * APPLY(x -> joinGet('card_join', 'name', x)) FROM numbers(2)
         SELECT 3 IN closed_set
         SELECT number GLOBAL NOT IN (vault.closed_set) FROM numbers(4)
         SELECT in(3, `closed_set`)
         SELECT * APPLY(x -> x IN closed_set) FROM numbers(4)
         SELECT count() OVER (PARTITION BY number IN closed_set) FROM numbers(4)
         WITH closed_set AS ids SELECT 3 IN ids
         SELECT in(number, COLUMNS('none'), closed_set) FROM numbers(4)
         WITH 3 AS `select` SELECT in(select % 5, closed_set)
         SELECT * APPLY toTypeName FROM people
         SELECT throwIf(1, hex(toTypeName(tuple(*)))) FROM (SELECT * FROM people)",
    );
}

#[test]
fn check_and_the_log_say_what_more_the_account_can_read() {
    let mut site = site();
    let scope = enforce(&mut site, vault::allow_list());
    site.apply("CREATE ROLE wider");
    for (grant, grantee, named) in [
        ("SELECT ON vault.cards", "analyst", "cards"),
        ("SELECT(ssn) ON vault.people", "analyst", "ssn"),
        ("dictGet ON vault.card_dict", "mcp_analyst", "card_dict"),
        ("SELECT ON elsewhere.*", "mcp_analyst", "elsewhere"),
    ] {
        site.apply(&format!("GRANT {grant} TO {grantee}"));
        let line = enforcement_line(setup(&site, &scope));
        assert!(line.contains(NOT_ENFORCED) && line.contains(named), "{grant}: {line}");
        let server = setup(&site, &scope).http();
        let logged = server.wait_for_log("scope_enforcement");
        assert_eq!((&logged["enforced"], &logged["caller"]), (&json!(false), &json!("analyst")));
        assert!(line.contains(logged["message"].as_str().unwrap()), "{line}\n{logged}");
        assert_each_gets(
            &server.client_with(KEY),
            &["forbidden"],
            "SELECT name FROM cards\nSELECT * FROM people\nSELECT dictGet('card_dict', 'name', 1)",
        );
        site.apply(&format!("REVOKE {grant} FROM {grantee}"));
    }
    // A role that the scope does not take is not in force, unless the scope's own role holds it.
    site.apply("GRANT SELECT ON vault.cards TO wider\nGRANT wider TO analyst");
    assert!(enforcement_line(setup(&site, &scope)).contains(ENFORCED));
    site.apply("CREATE ROLE inner_role\nGRANT SELECT ON vault.cards TO inner_role\nGRANT inner_role TO mcp_analyst");
    let line = enforcement_line(setup(&site, &scope));
    assert!(line.contains(NOT_ENFORCED) && line.contains("cards"), "{line}");
}

#[test]
fn an_account_that_may_read_everything_enforces_nothing() {
    let setup =
        Setup::new().database("vault").scopes(json!({KEY: vault::allow_list(), "open": {}}));
    let line = enforcement_line(setup);
    assert!(line.contains(NOT_ENFORCED) && line.contains("key-1"), "{line}");
}

#[test]
fn a_reload_verifies_the_new_scopes() {
    let mut site = site();
    let mut scope = enforce(&mut site, vault::allow_list());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ KEY: scope }).to_string()).unwrap();
    let setup = Setup::at(&site.clickhouse.url()).database("vault");
    let server = setup.env("MCP_AUTH_SCOPES_FILE", file.path().display()).http();
    let first = server.wait_for_log("scope_enforcement");
    assert!(
        first["enforced"] == true && first["message"].as_str().unwrap().contains(ENFORCED),
        "{first}"
    );
    let client = server.client_with(KEY);
    assert_each_gets(&client, &["ok"], "SELECT tags FROM people");

    scope["allowedColumns"]["people"] = json!(["id", "name"]);
    std::fs::write(&file, json!({ KEY: scope }).to_string()).unwrap();
    server.signal(Signal::HUP);
    eventually("a second report", || server.logs("scope_enforcement").len() > 1);
    let second = server.logs("scope_enforcement").remove(1);
    assert!(
        second["enforced"] == false && second["message"].as_str().unwrap().contains("tags"),
        "{second}"
    );
    assert_each_gets(
        &client,
        &["forbidden"],
        "SELECT tags FROM people\nSELECT COLUMNS('^t') FROM people",
    );
}

#[test]
fn grants_that_widen_later_open_nothing() {
    let mut site = site();
    let scope = enforce(&mut site, vault::allow_list());
    let server = verified_server(&site, &scope);
    let client = server.client_with(KEY);
    assert_eq!(sent_for_a_query(&site, &client).len(), 1);
    site.apply("GRANT SELECT ON vault.* TO mcp_analyst");
    client.fresh("SELECT 1").says("ok", "[[1]]");
    assert_each_gets(
        &client,
        &["forbidden"],
        "SELECT name FROM cards\nSELECT 1 FROM visits, vault.cards",
    );
    assert_each_gets(
        &client,
        &["forbidden"],
        "SELECT ssn FROM people\nSELECT * FROM people\nSELECT 3 IN closed_ids",
    );
}

#[test]
fn a_real_column_named_like_a_virtual_one_is_the_scopes_to_allow() {
    let mut site = site();
    site.clickhouse
        .run("CREATE TABLE vault.copied (id UInt8, _table String) ENGINE = MergeTree ORDER BY id");
    let rules = json!({"allowedTables": ["copied"], "allowedColumns": {"copied": ["id"]}});
    let scope = enforce(&mut site, rules);
    let answer = site.clickhouse.try_as("analyst", "vault", "SELECT _table FROM copied");
    assert!(answer.as_ref().is_err_and(|error| error.contains("ACCESS_DENIED")), "{answer:?}");
    assert!(enforcement_line(setup(&site, &scope)).contains(ENFORCED));

    site.apply("GRANT SELECT(_table) ON vault.copied TO mcp_analyst;");
    let line = enforcement_line(setup(&site, &scope));
    assert!(line.contains(NOT_ENFORCED) && line.contains("vault.copied (_table)"), "{line}");
}

#[test]
fn a_grant_on_the_system_database_is_beyond_any_restricted_scope() {
    let mut site = site();
    let scope = enforce(&mut site, vault::deny_list());
    site.apply("GRANT SELECT ON system.* TO mcp_analyst;");
    let line = enforcement_line(setup(&site, &scope));
    assert!(line.contains(NOT_ENFORCED) && line.contains("the tables of system"), "{line}");
}

#[test]
fn an_allowed_field_of_a_hidden_column_is_described_under_a_role() {
    let mut site = site();
    let scope = enforce(&mut site, vault::allow_list());
    let server = verified_server(&site, &scope);
    let described = server.client_with(KEY).call("describe_table", json!({"table": "purchases"}));
    // Nor does `*` take an ALIAS column that the role is not shown.
    let sql = "SELECT * EXCEPT (email, ssn, salary, home) APPLY(toString) FROM people";
    assert_eq!(server.client_with(KEY).query(sql)["row_count"], 5);
    let text = described.text;
    assert!(text.contains("place.city") && !text.contains("doorcode"), "{text}");
}
