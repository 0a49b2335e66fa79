//! What differs between ClickHouse's versions, and what `check` and the log say of a new one.

use crate::support::*;

#[test]
fn a_version_newer_than_any_tested_is_warned_of_once() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let setup = || Setup::at(&proxy.url()).user("readonly1");
    let (succeeded, output) = setup().check();
    assert!(succeeded && !output.contains("newer than"), "{output}");
    // From 26.11 on, the KILL that tests this is an error, since it matches nothing.
    assert!(output.contains("cancelled, with KILL QUERY"), "{output}");

    let version = CLICKHOUSE.run("SELECT version()").leak();
    let newer = format!("27{}", &version[2..]).leak();
    proxy.set(Fault::Replace(version, newer));
    let warning = format!("ClickHouse {newer} is newer than 26.11");
    let (succeeded, output) = setup().check();
    assert!(succeeded && output.contains(&warning), "{output}");

    let other_login = json!({"clickhouseUser": "readonly2", "clickhousePassword": PASSWORD});
    let server = setup().scopes(json!({"first": {}, "second": other_login})).http();
    for (key, user) in [("first", "readonly1"), ("second", "readonly2")] {
        assert_eq!(server.client_with(key).query("SELECT currentUser()")["rows"], json!([[user]]));
    }
    assert!(server.wait_for_log("untested_version")["message"].to_string().contains(&warning));
    assert_eq!(server.logs("untested_version").len(), 1);
}

#[test]
fn a_views_own_settings_are_followed_or_the_caller_is_told() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t ENGINE = Memory AS SELECT number AS n FROM numbers(3)
        CREATE VIEW nulls AS SELECT y FROM (SELECT 1 AS x) AS a LEFT JOIN (SELECT 2 AS x, 3 AS y) AS b USING x SETTINGS join_use_nulls = 1
        CREATE VIEW outer_nulls AS SELECT * FROM nulls
        CREATE VIEW hiding AS SELECT n FROM t
        CREATE VIEW outer_hiding AS SELECT * FROM hiding
        CREATE TABLE merged_hiding (n UInt64) ENGINE = Merge(currentDatabase(), '^hid')
        CREATE VIEW plain AS SELECT count() FROM t",
    );
    let hiding =
        format!("SELECT n FROM t SETTINGS additional_table_filters = {{'{database}.t': 'n = 2'}}");
    let replace = format!("CREATE OR REPLACE VIEW hiding AS {hiding}");
    CLICKHOUSE.try_as("default", &database, &replace).unwrap();
    for user in ["default", "readonly1", "readonly2"] {
        let views = json!({"allowedTables": ["nulls", "outer_nulls", "hiding", "outer_hiding", "merged_hiding", "plain"]});
        let setup = Setup::new().user(user).database(&database);
        let server = setup.scopes(json!({"open": {}, "views": views})).http();
        let are_dropped = user == "readonly1" && ENGINE.at_least(26, 11);
        for client in ["open", "views"].map(|key| server.client_with(key)) {
            let read = |view: &str| client.query(&format!("SELECT * FROM {view}"));
            assert_eq!(
                (&read("plain")["rows"], read("plain").notes()),
                (&json!([[3]]), String::new())
            );
            for (nulls, hiding) in
                [("nulls", "hiding"), ("outer_nulls", "outer_hiding"), ("nulls", "merged_hiding")]
            {
                let nulls = read(nulls);
                let hiding = read(hiding);
                if are_dropped {
                    nulls.says("ok", "ignores a view's own SETTINGS");
                    hiding.says("unavailable", "readonly=2");
                } else {
                    assert_eq!((&nulls["rows"], nulls.notes()), (&json!([[null]]), String::new()));
                    assert_eq!(hiding["rows"], json!([[2]]), "{user}");
                }
            }
        }
    }
}
