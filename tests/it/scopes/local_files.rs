//! An operator's own clickhouse-local, whose default database takes a file's path as a table's name.

use crate::support::*;

#[test]
fn only_the_listed_tables_of_clickhouse_locals_default_database_are_read() {
    let engine = if ENGINE.is_full_server() { Engine::V26_7 } else { *ENGINE };
    let clickhouse = ClickHouse::empty(engine, &[]);
    clickhouse.run("CREATE DATABASE shop\nCREATE TABLE shop.billing (card String) ENGINE = Memory");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("secret.tsv");
    std::fs::write(&path, "PLANTED\n").unwrap();
    let path = path.display();
    // ClickHouse now remembers the file, and would show it under `readonly=1` too.
    assert_eq!(clickhouse.run(&format!("SELECT * FROM `{path}`")), "PLANTED");
    // A name with no slash or dot is a file in its working folder.
    clickhouse.run("INSERT INTO FUNCTION file('plain', TSV, 'a String') VALUES ('PLANTED')");

    let scopes = json!({"open": {}, "denying": {"deniedTables": ["shop.billing"]}});
    for (user, database) in
        [("default", "default"), ("readonly1", "shop"), ("readonly2", "default")]
    {
        let setup = Setup::at(&clickhouse.url()).user(user).database(database);
        let server = setup.scopes(scopes.clone()).http();
        let mut names = vec![format!("default.`{path}`"), "default.plain".into()];
        if database == "default" {
            names.extend([format!("`{path}`"), format!("'{path}'"), "plain".into()]);
        }
        let forms = [
            "SELECT * FROM @",
            "SELECT * FROM (SELECT * FROM @ SETTINGS max_threads = 1)",
            "SELECT f.* FROM numbers(1) AS n, @ AS f",
            "FROM @ SELECT *",
            "DESCRIBE @",
            "EXISTS @",
            "SHOW CREATE TABLE @",
            "EXPLAIN SELECT * FROM @",
        ];
        let mut attempts: Vec<_> =
            names.iter().flat_map(|name| forms.map(|form| form.replace('@', name))).collect();
        attempts.extend([
            format!("SELECT 'PLAN' || 'TED' IN default.`{path}`"),
            format!("SELECT hasColumnInTable('default', '{path}', 'c1')"),
            format!("SELECT 'def' || 'ault' d, hasColumnInTable(d, '{path}', 'c1')"),
            format!("SELECT hasColumnInTable('def' || 'ault', '{path}', 'c1')"),
        ]);
        if database == "default" {
            attempts.extend([
                "SELECT 'PLAN' || 'TED' IN plain".into(),
                "SELECT 'PLAN' || 'TED' IN plain FROM (SELECT 1 FROM (SELECT 2 AS plain))".into(),
            ]);
        }
        for (key, sql) in
            ["open", "denying"].iter().flat_map(|key| attempts.iter().map(move |sql| (key, sql)))
        {
            let reply = server.client_with(key).query(sql);
            let is_refused = ["not_found", "not_read_only", "forbidden"].contains(&reply.outcome());
            assert!(
                is_refused && !reply.text.contains("PLANTED"),
                "{user}, {key}: {sql}: {}",
                reply.text
            );
        }

        let table = unique();
        clickhouse.run(&format!("CREATE TABLE {table} ENGINE = Memory AS SELECT 7 AS a"));
        let reply = server.client_with("open").query(&format!("SELECT a FROM default.{table}"));
        assert_eq!(reply["rows"], json!([[7]]), "{}", reply.text);
        let sql = "WITH [1, 2] AS ids SELECT 1 IN ids, 3 IN tags FROM (SELECT [4] AS tags)";
        let reply = server.client_with("open").query(sql);
        assert_eq!(reply["rows"], json!([[1, 0]]), "{}", reply.text);
    }
    let (_, output) = Setup::at(&clickhouse.url()).check();
    assert!(output.contains("`default` may take a file's path"), "{output}");
}
