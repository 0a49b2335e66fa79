//! What needs no ClickHouse. `tests/it/sql/printing.rs` has its parser judge the printed SQL.

use super::*;

fn printed(sql: &str) -> String {
    parse(sql).print().unwrap_or_else(|| panic!("not parsed: {sql}"))
}

#[test]
fn nothing_of_the_text_is_printed_but_names_and_values() {
    for (sql, expected) in [
        (
            "select /* a */ count(*) n -- b\nfrom \"t\" format JSON",
            "SELECT `count`() AS `n` FROM `t`",
        ),
        ("SELECT $x$it's$x$, x'00ff', ‘\\’, `a\\x60`", r"SELECT 'it\'s', '\0\xFF', '\\', `a\``"),
        (
            "SELECT a OR b AND NOT c = d + e * -f",
            "SELECT `a` OR (`b` AND (NOT (`c` = (`d` + (`e` * (-`f`))))))",
        ),
        ("SELECT TOP 3 a, FROM t", "SELECT `a` FROM `t` LIMIT 3"),
        ("FROM t |> WHERE a", "SELECT * FROM (SELECT * FROM `t`) WHERE `a`"),
        ("SELECT [1, /* ' */ 2]::T", "SELECT [1, 2]::T"),
    ] {
        assert_eq!(printed(sql), expected);
    }
}

#[test]
fn what_the_grammar_lacks_is_a_node_with_a_position() {
    for (sql, rest) in [
        ("SELECT f(a => 1) FROM t", "> 1) FROM t"),
        ("SELECT (SELECT 1 FROM u PIVOT (a FOR b)) FROM t", "FOR b)) FROM t"),
        ("SELECT 1 FROM t |> TELEPORT", "TELEPORT"),
        ("SELECT 1 FROM t WHERE", ""),
        ("SELECT 0xe, 1e ", "1e "),
    ] {
        let tree = parse(sql);
        assert_eq!(tree.unknown, Some(Unknown::Syntax { at: sql.len() - rest.len() }), "{sql}");
        assert_eq!(tree.print(), None);
    }
    assert_eq!(parse("SELECT f(a => 1) FROM t").references(), [Reference::Table(Name::of(["t"]))]);
}

#[test]
fn a_name_means_a_cte_only_where_that_is_in_force() {
    for (sql, tables) in [
        ("WITH a AS (SELECT 1 FROM a) SELECT 1 FROM a UNION ALL SELECT 1 IN a", "a"),
        ("SELECT 1 FROM (WITH a AS (SELECT 1) SELECT 1 FROM a), a, d.a", "a d.a"),
        ("WITH RECURSIVE a AS (SELECT 1 UNION ALL SELECT 1 FROM a) SELECT 1 FROM a", ""),
        ("WITH a AS (SELECT 1 FROM b), b AS (SELECT 1) SELECT 1 FROM a", ""),
        ("WITH a AS (SELECT 1 FROM b), b AS (SELECT 1 FROM a) SELECT 1 FROM b", "b"),
        ("(WITH a AS (SELECT 1) SELECT 1) UNION ALL SELECT 1 FROM a", "a"),
        ("WITH a AS (SELECT 1 FROM a) FROM a |> WHERE 1 IN a", "a a"),
        ("WITH a AS (SELECT 1 FROM b), c AS (SELECT 1 FROM a, e) SELECT 1 FROM f", "f"),
    ] {
        let mut tree = parse(sql);
        tree.drop_unused_ctes();
        let names = tree.references().into_iter().map(|reference| match reference {
            Reference::Table(name) | Reference::Set(name) => name.0.join("."),
            other => panic!("{other:?}"),
        });
        assert_eq!(names.collect::<Vec<_>>().join(" "), tables, "{sql}");
    }
}

/// Each of these nests as deep as it is repeated, with `#` for what is inside.
#[rustfmt::skip]
const NESTINGS: [&str; 12] = [
    "(#)", "f(#)", "[#]", "NOT #", "- #", "# + 1", "x -> #", "CASE WHEN # THEN 1 END", "(SELECT #)",
    "CAST(# AS T)", "(FROM t |> WHERE #)", "f() OVER (ORDER BY #)",
];

fn nested(form: &str, times: usize) -> String {
    let (before, after) = form.split_once('#').unwrap();
    format!("SELECT {}x{}", before.repeat(times), after.repeat(times))
}

#[test]
fn depth_is_bounded_and_what_is_within_it_fits_the_stack() {
    for form in NESTINGS {
        let is_whole = |times: &usize| parse(&nested(form, *times)).is_whole();
        let most = Vec::from_iter(1..=MAX_DEPTH).partition_point(is_whole);
        assert!((50..MAX_DEPTH).contains(&most), "{form}: {most}");
        assert!(parse(&nested(form, most)).clone().print().is_some());
    }
    assert_eq!(parse(&nested("NOT #", 20_000)).unknown, Some(Unknown::TooComplex));
    assert!(parse(&nested("# OR x = 1", 20_000)).is_whole());
}

#[test]
fn readings_and_copies_that_would_multiply_are_cut_short() {
    for form in ["interval(#)", "case(#)", "(FROM t |> AGGREGATE 1 GROUP BY #)"] {
        assert_eq!(parse(&nested(form, 40)).unknown, Some(Unknown::TooComplex), "{form}");
    }
    let looks_ahead = format!("position({})", ",".repeat(10_000));
    let read_again = nested("case(#)", 6).replace('x', &looks_ahead);
    assert_eq!(parse(&read_again).unknown, Some(Unknown::TooComplex));
    let copied = format!("WITH [{}1] AS a FROM t{}", "1,".repeat(50_000), " |> DISTINCT".repeat(3));
    assert_eq!(parse(&copied).unknown, Some(Unknown::TooComplex));
}

#[test]
fn only_an_explain_that_is_the_whole_statement_reads_no_plan() {
    for (sql, expected) in [
        ("EXPLAIN SELECT 1", false),
        ("(EXPLAIN SELECT 1)", false),
        ("SELECT * FROM (EXPLAIN SELECT 1)", true),
        ("EXPLAIN SELECT (EXPLAIN SELECT 1)", true),
        ("(EXPLAIN SELECT 1) INTERSECT SELECT 'a'", true),
        ("DESCRIBE values(toFixedString('', length((EXPLAIN SELECT 1))))", true),
    ] {
        assert_eq!(parse(sql).reads_plan(), expected, "{sql}");
    }
}
