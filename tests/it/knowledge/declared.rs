//! What the team declares in the config file and in dbt's manifest.

use std::{fs, path::Path, sync::LazyLock};

use crate::support::*;

/// Of the orders, 1 and 2 count: 3 is a test, and 4 became one. Only user 2 is on the staff.
static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE orders (id UInt8, user_id UInt8, placed DateTime('UTC'), shipped DateTime('UTC'), stage String, total UInt32 COMMENT 'From ClickHouse.', refunded UInt32) ENGINE = ReplacingMergeTree ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         INSERT INTO orders VALUES (1, 1, '2026-01-01', '2026-02-01', 'paid', 100, 10), (2, 2, '2026-01-02', '2026-02-01', 'paid', 50, 0), (3, 1, '2026-01-02', '2026-02-01', 'test', 1000, 0), (4, 1, '2026-01-02', '2026-02-01', 'paid', 7000, 0)
         INSERT INTO orders VALUES (4, 1, '2026-01-02', '2026-02-01', 'test', 7000, 0)
         CREATE VIEW totals AS SELECT id, total FROM orders FINAL
         CREATE TABLE users (id UInt8, name String, plan String) ENGINE = MergeTree ORDER BY id
         INSERT INTO users VALUES (1, 'Ann', 'pro'), (2, 'Bo', 'pro'), (3, 'Cy', 'free')
         CREATE VIEW plans AS SELECT plan, count() AS people FROM users GROUP BY plan
         CREATE TABLE staff (id UInt8) ENGINE = Memory
         INSERT INTO staff VALUES (2)",
    )
});

const CONFIG: &str = r#"instructions = "Amounts are in USD."
dbt_manifest = "manifest.json"

[tables.orders]
description = "One row an order, at any stage."
current_rows = "stage != 'test'"
time_column = "shipped"
columns.total = { description = "Gross.", synonyms = ["GMV"] }

[tables.users]
current_rows = "id NOT IN (SELECT id FROM staff)"

[metrics.net]
table = "orders"
sql = "sum(total) - sum(refunded)"

[metrics.gross]
table = "orders"
sql = "sum(total)"
"#;

fn write_manifest(folder: &Path, description: &str) {
    let manifest = include_str!("../../data/dbt_manifest.json").replace("DATABASE", &DATABASE);
    let manifest = manifest.replace("One row a customer.", description);
    fs::write(folder.join("manifest.json"), format!("\u{feff}{manifest}")).unwrap();
}

fn setup(folder: &Path, config: &str) -> Setup {
    write_manifest(folder, "One row a customer.");
    fs::write(folder.join("config.toml"), config).unwrap();
    Setup::new()
        .database(&DATABASE)
        .env("CLICKHOUSE_MCP_CONFIG", folder.join("config.toml").display())
}

fn total(client: &impl Mcp, arguments: Value) -> Reply {
    client.call("aggregate", merged(json!({"interval": "none"}), arguments))
}

#[test]
fn declarations_reach_every_tool() {
    let folder = tempfile::tempdir().unwrap();
    let client = setup(folder.path(), CONFIG).raw_stdio();
    assert!(client.handshake()["instructions"].as_str().unwrap().ends_with("Amounts are in USD."));

    let orders = client.call("describe_table", json!({"table": "orders"}));
    assert_eq!(orders["comment"], "One row an order, at any stage.");
    assert_eq!(orders.each("columns", "comment")[5..], ["Gross.", "Paid back."]);
    assert_eq!(orders["time_range"]["column"], "shipped");
    let sum = format!("SELECT sum(total) FROM ({})", orders["current_rows"].as_str().unwrap());
    assert_eq!(client.query(&sum)["rows"], json!([[150]]));
    client.call("list_tables", json!({})).says("ok", "One row a customer.");

    let net = total(&client, json!({"metrics": ["net", "NET / count AS each", "gross - net"]}));
    assert_eq!(net["columns"], json!(["net", "each", "gross - net"]));
    assert_eq!(net["rows"], json!([[140, 70, 10]]));
    net.says("ok", "only the rows of `orders` where stage != 'test'");
    let change = json!({"metric": "net", "from": "2026-02-01", "to": "2026-02-02"});
    assert_has(&client.call("explain_change", change).json, json!({"current": 140}));
    total(&client, json!({"table": "users", "metrics": ["net"]}))
        .says("invalid_argument", "of the table `orders`");
    for (source, metric, expected) in [
        (json!({"table": "totals"}), "sum(total)", 150),
        (json!({"table": "plans"}), "sum(people)", 2),
        (json!({"query": "SELECT * FROM users WHERE id > 1"}), "count", 1),
        (json!({"query": "SELECT upper(stage) AS stage, total FROM orders"}), "sum(total)", 150),
    ] {
        let reply = total(&client, merged(source, json!({"metrics": [metric]})));
        assert_eq!(reply["rows"], json!([[expected]]), "{}", reply.text);
        reply.says("ok", "The team counts only");
    }

    for table in ["orders", "orders FINAL", "totals"] {
        let reply = client.query(&format!("SELECT sum(total) FROM {table}"));
        reply.says("ok", "stage != 'test'. Add that condition");
        assert_eq!(reply["fix"]["rows"], json!([[150]]), "{}", reply.text);
    }
    let tests = client.query("SELECT sum(total) FROM orders FINAL WHERE stage = 'test'");
    assert_eq!((&tests["rows"], &*tests.notes()), (&json!([[8000]]), ""));
}

#[test]
fn what_names_something_hidden_is_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let scopes = json!({
        "narrow": {
            "allowedTables": ["orders", "users", "totals"],
            "allowedColumns": {"orders": ["id", "placed", "total"]},
        },
        "wide": {"allowedTables": ["users", "staff"]},
    });
    let server = setup(folder.path(), CONFIG).scopes(scopes).http();
    let client = server.client_with("narrow");
    let gross = total(&client, json!({"metrics": ["gross"]}));
    assert_eq!(gross["rows"], json!([[8150]]));
    for reply in [
        gross,
        total(&client, json!({"table": "users"})),
        total(&client, json!({"table": "totals"})),
        client.call("describe_table", json!({"table": "orders"})),
        client.query("SELECT count() FROM users"),
    ] {
        reply.says("ok", "may count other rows");
        for hidden in ["stage", "staff", "shipped", "refunded"] {
            assert!(!reply.text.contains(hidden), "{}", reply.text);
        }
    }
    for source in [json!({}), json!({"table": "orders"}), json!({"table": "users"})] {
        let [hidden, absent] = ["net", "nut"]
            .map(|name| total(&client, merged(source.clone(), json!({"metrics": [name]}))).text);
        assert_eq!(hidden.replace("`net`", "`nut`"), absent);
    }
    assert_eq!(total(&server.client_with("wide"), json!({"table": "users"}))["rows"], json!([[2]]));
}

#[test]
fn a_reload_applies_a_sound_file_and_a_changed_manifest() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("config.toml");
    let server = setup(folder.path(), CONFIG).env("CLICKHOUSE_MCP_RELOAD_INTERVAL", 0.1).http();
    let client = server.client();
    let fixed = || client.query("SELECT sum(total) FROM orders FINAL")["fix"]["rows"].clone();
    assert_eq!(fixed(), json!([[150]]));

    write_manifest(folder.path(), "Everyone who has signed up.");
    server.wait_for_log("tools_reloaded");
    client.call("list_tables", json!({})).says("ok", "Everyone who has signed up.");

    fs::write(&config, CONFIG.replace("stage != 'test'", "stage = 'test'")).unwrap();
    server.reload("tools_reloaded");
    assert_eq!(fixed(), json!([[8000]]));
    fs::write(&config, CONFIG.replace("current_rows", "curent_rows")).unwrap();
    server.reload("tools_reload_failed");
    assert_eq!(fixed(), json!([[8000]]));
}

/// Each line of `config` that ends in a comment has a finding with its number and those words.
#[track_caller]
fn assert_faults(config: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (is_sound, report) = setup(folder.path(), config).check();
    assert!(!is_sound, "{report}");
    for (at, line) in config.lines().enumerate() {
        let place = format!("config.toml, line {}:", at + 1);
        let found = report.lines().find(|it| it.split('`').next().unwrap().contains(&place));
        match line.split_once(" # ") {
            Some((_, words)) => {
                assert!(found.is_some_and(|it| it.contains(words)), "{line}\n{report}")
            }
            None => assert_eq!(found, None),
        }
    }
}

#[test]
fn a_fault_in_the_file_is_reported_with_its_line() {
    assert_faults(
        r#"dbt_manifest = "config.toml" # is not a dbt manifest
        [tables.orders]
        instructions = "Late." # move it to the top
        synonym = ["sales"] # did you mean `synonyms`
        current_rows = "id IN (SELECT * FROM file('ids'))" # is refused
        joins = [
            { table = "users", on = { user_id = "id" } },
            { table = "users" }, # needs `table` and `on`
        ]
        [tables."`orders`"] # is a second entry
        current_rows = "sum(total) > 0" # holds an aggregate
        [tables.other.orders] # needs quotes
        [metrics.count] # needs a name
        table = "orders"
        sql = "count(); DROP TABLE orders" # one SQL expression"#,
    );
}

#[test]
fn check_has_clickhouse_verify_what_is_declared() {
    let folder = tempfile::tempdir().unwrap();
    let (is_sound, report) = setup(folder.path(), CONFIG).check();
    assert!(is_sound && report.contains(".unbuilt") && report.contains("users.gone"), "{report}");
    assert_faults(
        r#"[tables.order] # orders
        [tables.orders]
        time_column = "stage" # not a date or time
        columns.totl.description = "Gross." # Did you mean: total
        joins = [
            { table = "users", on = { user_id = "id" } },
            { table = "users", on = { user_id = "name" } }, # type
            { table = "users", on = { user_id = "key" } }, # no column `key`
            { table = "users", on = { stage = "plan" } }, # repeats
        ]
        [tables.totals]
        current_rows = "totl > 0" # totl
        [tables.plans]
        current_rows = "plan" # not true or false
        [tables.users]
        joins = [{ table = "orders", on = { id = "id" } }]
        [metrics.bare] # in no aggregate
        table = "orders"
        sql = "total"
        [metrics.lost] # no column `cost`
        table = "orders"
        sql = "sum(cost)""#,
    );
}
