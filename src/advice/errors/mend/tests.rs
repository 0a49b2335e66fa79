use super::*;
use crate::{
    catalogue::Column,
    sql::{
        Spelling,
        tree::{Name, parse_foreign},
    },
};

const TABLES: [(&str, &str); 2] = [
    ("users", "id UInt64, Name String, born Date32, seen DateTime"),
    (
        "orders",
        "id UInt64, user_id UInt64, total Decimal(9,2), rate Float64, n AggregateFunction(uniq,UInt8)",
    ),
];

fn mended(fault: Fault, complaint: &str, sql: &str) -> (Option<String>, Changes) {
    let table = |(name, columns): (&str, &str)| {
        let columns = columns.split(", ").map(|it| it.split_once(' ').unwrap());
        let columns = columns.map(|(name, kind)| Column::derived(name, kind)).collect();
        (Name::of([name]), Table { columns, may_be_final: false, id: Some(0) })
    };
    let (mut tree, mut changes) = (parse_foreign(sql), Changes::default());
    let quoted = Spelling::double_quoted_names(sql);
    mend(&mut tree, fault, complaint, &TABLES.map(table).into(), &quoted, &mut changes);
    (tree.print().filter(|_| changes.count > 0 && !changes.is_open), changes)
}

#[test]
fn a_name_keeps_the_meaning_that_it_has_in_standard_sql() {
    for (written, expected) in [
        (
            "SELECT Total * 2 AS total FROM orders WHERE TOTAL > 1 ORDER BY Total",
            "SELECT total * 2 AS total FROM orders WHERE orders.total > 1 ORDER BY total",
        ),
        (
            "SELECT -X AS x FROM (SELECT ID AS x FROM users) WHERE X > 1",
            "SELECT -x AS x FROM (SELECT id AS x FROM users) AS t1 WHERE t1.x > 1",
        ),
        (
            "SELECT U.* FROM users u WHERE EXISTS (SELECT 1 FROM orders WHERE User_Id = U.ID AND name = '')",
            "SELECT u.* FROM users u WHERE EXISTS (SELECT 1 FROM orders WHERE user_id = u.id AND Name = '')",
        ),
        (
            r#"SELECT "name" FROM users WHERE "NAME" IN ("Ann", "born") AND name LIKE "B%""#,
            "SELECT Name FROM users WHERE Name IN ('Ann', born) AND Name LIKE 'B%'",
        ),
    ] {
        assert_eq!(mended(Fault::Name, "", written).0, parse_foreign(expected).print());
    }
}

#[test]
fn open_intent_gets_no_correction() {
    for (fault, sql) in [
        (Fault::Name, r#"SELECT "city" FROM users WHERE "town" = 'Rome'"#),
        (Fault::Name, r#"SELECT 1 FROM users WHERE Name = "names""#),
        (Fault::Name, "SELECT ID FROM numbers(1) AS n WHERE Id IN (SELECT 1 FROM users)"),
        (Fault::NotGrouped, "SELECT rate, max(total) FROM orders GROUP BY user_id"),
        (Fault::NotGrouped, "SELECT Name, count() FROM users GROUP BY id WITH ROLLUP"),
        (
            Fault::NotGrouped,
            "SELECT rate FROM (SELECT user_id AS id, rate FROM orders) GROUP BY id",
        ),
        (Fault::MisplacedAggregate, "SELECT id FROM orders WHERE total > avg(total)"),
        (Fault::BareUnion, "SELECT id FROM users UNION SELECT id FROM orders ORDER BY total + 1"),
        (Fault::Function, "SELECT generate_series(1, 2), generate_series(3, 4)"),
        (Fault::Function, "SELECT to_char(seen, 'DDth'), FORMAT('%s', id) FROM users"),
        (Fault::Syntax, "SELECT mode() WITHIN GROUP (ORDER BY id), Name ~ 'a' FROM users"),
        (
            Fault::Type,
            "SELECT seen - born, rate * INTERVAL 1 DAY FROM users, orders WHERE Name > 5",
        ),
    ] {
        assert_eq!(mended(fault, "", sql).0, None, "{sql}");
    }
    let named_window = "SELECT lead(id) OVER w FROM users WINDOW w AS (ORDER BY id)";
    assert_eq!(mended(Fault::Function, "lead", named_window).0, None);
    let (sql, changes) = mended(Fault::Type, "", "SELECT sum(n) FROM orders");
    assert!(sql.is_none() && changes.remark.unwrap().contains("`uniqMerge(n)`"));
}

#[test]
fn the_work_is_bounded_for_a_statement_that_doubles_at_each_level() {
    let nested = |start: &str, wrap: fn(&str) -> String| {
        (0..60).fold(start.to_owned(), |inner, _| wrap(&inner))
    };
    let calls = nested("id", |inner| format!("div0(1, {inner})"));
    assert_eq!(mended(Fault::Function, "", &format!("SELECT {calls} FROM users")).0, None);
    let scalars = nested("ID", |inner| format!("(SELECT {inner} AS a FROM users)"));
    assert_eq!(mended(Fault::Name, "", &format!("SELECT {scalars}")).0, None);
}
