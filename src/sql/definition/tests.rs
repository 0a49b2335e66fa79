use super::*;
use crate::sql::tree::{Expr, Name, Reference};

fn parsed(text: &str) -> Definition {
    Definition::parse(text).expect(text)
}

#[test]
fn an_engine_has_names_literals_and_expressions_for_arguments() {
    let text = "CREATE TABLE ENGINE.t (`a` UInt8 COMMENT ') ENGINE = Log') ENGINE = Distributed(c, 'd\\'b', `t 1`, rand())";
    let engine = parsed(text).engine.unwrap();
    assert_eq!(engine.name, "Distributed");
    assert_eq!(
        [0, 1, 2, 3].map(|at| engine.value(at)),
        [Some("c"), Some("d'b"), Some("t 1"), None]
    );
    assert_eq!(engine.sign_column(), None);
    assert_eq!(parsed("CREATE TABLE d.t (`a` UInt8) AS remote('h', d.u)").engine, None);
}

#[test]
fn the_sign_column_follows_the_replication_settings() {
    for text in [
        "ReplicatedVersionedCollapsingMergeTree('/path', '{replica}', s, v) ORDER BY a",
        "CREATE MATERIALIZED VIEW d.v (`s` Int8) ENGINE = CollapsingMergeTree(s) ORDER BY s AS SELECT s FROM d.t",
    ] {
        assert_eq!(parsed(text).engine.unwrap().sign_column(), Some("s"), "{text}");
    }
}

#[test]
fn only_the_head_of_a_view_names_its_target() {
    let to = |text| parsed(text).to;
    assert_eq!(
        to(
            "CREATE MATERIALIZED VIEW TO.AS REFRESH EVERY 1 DAY APPEND TO d.`t 1` (`a` UInt8) AS SELECT 1"
        ),
        Some(("d".into(), "t 1".into()))
    );
    assert_eq!(to("CREATE VIEW d.v AS SELECT a FROM d.t ORDER BY a WITH FILL TO t.b"), None);
    assert_eq!(
        to(
            "CREATE MATERIALIZED VIEW d.v (`a` Date) ENGINE = MergeTree ORDER BY a TTL a TO DISK 'x' AS SELECT 1"
        ),
        None
    );
}

#[test]
fn a_view_gives_its_query_wherever_its_comment_stands() {
    let sql = "SELECT f(a) FROM d.t WHERE a = {x:UInt8} OR b = {y:Array(String)} OR c = {x:UInt8}";
    for text in [
        format!("CREATE VIEW d.v AS {sql} COMMENT 'AS SELECT 1'"),
        format!("CREATE VIEW d.AS (`a` UInt8) COMMENT 'AS SELECT 1' AS {sql}"),
    ] {
        let query = parsed(&text).query.unwrap();
        assert_eq!(query.sql, sql);
        assert_eq!(
            query.parameters,
            [("x".into(), "UInt8".into()), ("y".into(), "Array(String)".into())]
        );
        assert!(!query.takes_identifier);
        let reads = query.reads().unwrap();
        assert_eq!(reads.references, [Reference::Table(Name::of(["d", "t"]))]);
        assert!(reads.functions.contains(&"f".into()));
    }
}

#[test]
fn a_query_that_the_grammar_lacks_has_no_tree_and_no_known_reads() {
    let query = parsed("CREATE VIEW d.v AS SELECT a FROM d.t NEW CLAUSE d.u").query.unwrap();
    assert!(query.parse().is_none());
    assert!(query.reads().is_none());
    assert!(Definition::parse("CREATE VIEW d.v AS SELECT 'a").is_none());
}

#[test]
fn a_dictionary_gives_its_source_and_layout() {
    let text = "CREATE DICTIONARY d.x (`source` UInt64, `b` String EXPRESSION lower(c)) PRIMARY KEY source \
        SOURCE(CLICKHOUSE(DB 'e' TABLE t WHERE 'a > 1')) LIFETIME(MIN 0 MAX 1) LAYOUT(HASHED(SHARDS 2))";
    let expected = Dictionary {
        source: "CLICKHOUSE".into(),
        database: Some("e".into()),
        table: Some("t".into()),
        filter: Some("a > 1".into()),
        has_expression: true,
        layout: Some("HASHED".into()),
        ..Dictionary::default()
    };
    assert_eq!(parsed(text).dictionary, Some(expected.into()));
    assert_eq!(parsed("CREATE TABLE d.t (`a` UInt8) ENGINE = Dictionary(x)").dictionary, None);
}

#[test]
fn a_column_list_gives_its_columns_indexes_projections_and_ttl() {
    let text = "CREATE TABLE d.t (`ttl` Date COMMENT ' DEFAULT ', `INDEX` Map(String, UInt8) ALIAS map('a', 1), \
        `c` UInt8 DEFAULT 1 CODEC(ZSTD(1)) TTL ttl + 1, INDEX i lower(x) TYPE set(10) GRANULARITY 4, \
        CONSTRAINT k CHECK c > 0, PROJECTION p (SELECT c ORDER BY c)) \
        ENGINE = MergeTree ORDER BY ttl TTL ttl + 2 TO DISK 'x' SETTINGS index_granularity = 8192";
    let column = |name: &str, type_name: &str, formula, ttl: Option<&str>| DeclaredColumn {
        name: name.into(),
        type_name: type_name.into(),
        formula,
        ttl: ttl.map(Into::into),
    };
    let expected = Elements {
        columns: vec![
            column("ttl", "Date", None, None),
            column("INDEX", "Map(String, UInt8)", Some(FormulaKind::Alias), None),
            column("c", "UInt8", Some(FormulaKind::Default), Some("ttl + 1")),
        ],
        indexes: vec![SkipIndex {
            name: "i".into(),
            kind: "set(10)".into(),
            expression: "lower(x)".into(),
        }],
        projections: vec![Projection { name: "p".into(), query: "SELECT c ORDER BY c".into() }],
        ttl: Some("ttl + 2 TO DISK 'x'".into()),
    };
    assert_eq!(Elements::parse(text), Some(expected));
    assert_eq!(Elements::parse("CREATE VIEW d.v AS SELECT f(`a b`)"), Some(Elements::default()));
}

#[test]
fn mentions_need_no_grammar() {
    let expected = [
        Mention::Call(Name::of(["f"])),
        Mention::Name(Name::of(["t", "a b"])),
        Mention::Name(Name::of(["SOMEHOW"])),
        Mention::Literal("it's".into()),
    ];
    assert_eq!(mentions("f(t.`a b`) SOMEHOW 'it\\'s'").unwrap(), expected);
    assert_eq!(mentions("f(a"), None);
}

#[test]
fn an_expression_is_read_whole_or_not_at_all() {
    let call = Expr::call("f", vec![Expr::Name(Name::of(["a"]))]);
    assert_eq!(expression("f(a)").unwrap().without_brackets(), &call);
    for sql in ["f(a b c)", "a), (b", "a) UNION ALL SELECT (b"] {
        assert_eq!(expression(sql), None, "{sql}");
    }
}

#[test]
fn a_view_has_its_own_rights_unless_it_leaves_them_to_the_invoker() {
    for (clause, expected) in [
        ("", false),
        ("SQL SECURITY INVOKER", false),
        ("SQL SECURITY NONE", true),
        ("DEFINER = u SQL SECURITY DEFINER", true),
    ] {
        let text = format!("CREATE VIEW d.AS (`a` UInt8) {clause} AS SELECT 1 AS a");
        assert_eq!(parsed(&text).has_own_rights, expected, "{clause}");
    }
}

#[test]
fn a_setting_is_found_at_any_depth_and_in_syntax_that_the_grammar_lacks() {
    let query =
        "SELECT a FROM t WHERE b IN (SELECT 1 SETTINGS x = 1) SETTINGS y = 'SETTINGS z = 1'";
    assert_eq!(settings_of(query).unwrap(), ["y", "x"]);
    assert!(settings_of("SELECT SETTINGS, x FROM t").unwrap().is_empty());
    assert!(
        settings_of("SELECT a FROM t NEW CLAUSE b SETTINGS x = 1").unwrap().contains(&"x".into())
    );
}
