use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::Sheet;
use crate::{
    output::chart::{
        draw::draw,
        model::{
            Chart,
            ChartKind::{self, *},
            Choice, Form, Unfit,
        },
        reading::{Context, Reading},
    },
    sql::{params::Params, tree::parse, types::Type},
};

/// `columns` is as in `x Date; n UInt8`.
fn chosen(sql: &str, choice: &Choice, columns: &str, rows: Value) -> Result<Chart, Unfit> {
    let columns = columns.split("; ").map(|column| column.split_once(' ').unwrap());
    let columns: Vec<_> = columns.map(|(name, it)| (name.to_owned(), Type::of(it))).collect();
    let names: Vec<_> = columns.iter().map(|it| it.0.clone()).collect();
    let tree = parse(sql);
    let sheet =
        Sheet::new(columns, serde_json::from_value(rows).unwrap(), Reading::of(&tree, &names));
    sheet.chart(&Context::of(&tree, &Params::new()), choice)
}

fn build(sql: &str, kind: ChartKind, columns: &str, rows: Value) -> Result<Chart, Unfit> {
    chosen(sql, &Choice { kind: Some(kind), ..Choice::default() }, columns, rows)
}

/// Each panel's marks, as `x/series=value`.
fn marks(chart: &Chart) -> String {
    let panels = chart.panels.iter().map(|panel| {
        let marks = panel.marks.iter().map(|mark| {
            let (x, series) = (&chart.x.places[mark.place], &chart.series[mark.series]);
            let value = mark.value.map_or("gap".into(), |value| value.to_string());
            format!("{}/{}={value}", x.label, series.name)
        });
        marks.collect::<Vec<_>>().join(" ")
    });
    panels.collect::<Vec<_>>().join(" | ")
}

#[test]
fn where_the_query_tells_nothing_columns_are_taken_by_position() {
    #[rustfmt::skip]
    let cases = [
        (Bar, "seen UInt64; bought UInt64", json!([[90, 7]]), "seen/=90 bought/=7"),
        (Line, "x UInt8; a Decimal(9, 2); b Int128", json!([[2, "1.5", "3"], [1, "2", 4]]), "1/a=2 1/b=4 2/a=1.5 2/b=3"),
        (Line, "x UInt8; n UInt64; r Float64", json!([[1, 900, 0.01], [2, 1, 0]]), "1/n=900 2/n=1 | 1/r=0.01 2/r=0"),
        (Line, "x UInt8; ok Bool", json!([[1, true], [2, false]]), "1/ok=1 2/ok=0"),
        (Line, "x Date; k UInt16; n UInt8", json!([["2026-01-01", 200, 5], ["2026-01-01", 500, 6], ["2026-01-02", 200, 7]]), "2026-01-01/200=5 2026-01-01/500=6 2026-01-02/200=7"),
        (Heatmap, "x String; w0 UInt8; w1 Nullable(UInt8)", json!([["a", 1, 2], ["b", 1, null]]), "w0/a=1 w0/b=1 w1/a=2 w1/b=gap"),
        (Bar, "id UInt8; name String; n UInt8", json!([[7, "a", 2], [3, "b", 1]]), "a/n=2 b/n=1"),
        (Bar, "x Nullable(String); n Float64", json!([[null, 1], ["", "nan"], ["(null)", "-inf"], ["a\n", 0]]), r#"(null)/n=1 (empty)/n=gap "(null)"/n=gap "a\n"/n=0"#),
        (Bar, "x String; n UInt8", json!([["a", 1], ["a", 2]]), "a/n=1 a/n=2"),
        (Stacked, "x String; n UInt8", json!([["a", 1], ["a", 2]]), "a/n=3"),
    ];
    for (kind, columns, rows, expected) in cases {
        assert_eq!(
            marks(&build("SELECT * FROM t", kind, columns, rows).unwrap()),
            expected,
            "{columns}"
        );
    }
}

#[test]
fn roles_come_from_the_query() {
    #[rustfmt::skip]
    let cases = [
        ("SELECT name, count() AS orders, sum(x) AS spent FROM t GROUP BY name ORDER BY spent DESC", "name String; orders UInt64; spent Float64",
         json!([["b", 1, 9], ["a", 2, 8]]), Form::Bar, "b/spent=9 a/spent=8 | b/orders=1 a/orders=2"),
        ("SELECT count() AS n, k FROM t GROUP BY k", "n UInt64; k String", json!([[1, "a"], [2, "b"]]), Form::Bar, "b/count=2 a/count=1"),
        ("SELECT row_number() OVER (ORDER BY n DESC) AS r, name, n FROM t", "r UInt64; name String; n UInt8",
         json!([[1, "b", 9], [2, "a", 8], [3, "c", 7]]), Form::Bar, "b/n=9 a/n=8 c/n=7"),
        ("SELECT step, kind, uniq(u) AS users FROM t GROUP BY ALL", "step UInt8; kind String; users UInt64",
         json!([[3, "c", 1], [1, "a", 8], [2, "b", 4]]), Form::Funnel, "a/users=8 b/users=4 c/users=1"),
        ("SELECT 'view' AS k, count() AS n FROM t UNION ALL SELECT 'cart', count() FROM u UNION ALL SELECT 'buy', count() FROM v", "k String; n UInt64",
         json!([["buy", 1], ["view", 8], ["cart", 4]]), Form::Funnel, "view/count=8 cart/count=4 buy/count=1"),
        ("SELECT toYYYYMM(t) AS m, avg(x) AS a FROM t GROUP BY m", "m UInt32; a Float64",
         json!([[202502, 3], [202411, 1], [202412, 2]]), Form::Line, "2024-11/a=1 2024-12/a=2 2025-01/a=gap 2025-02/a=3"),
        ("SELECT d, sum(x) AS s, min(x) AS m FROM t GROUP BY d HAVING s > 0", "d String; s UInt8; m Float64",
         json!([["2026-01-01", 1, 1], ["2026-01-02", 1, 1], ["2026-01-04", 3, 2]]), Form::Bar, "2026-01-01/s=1 2026-01-02/s=1 2026-01-04/s=3 | 2026-01-01/m=1 2026-01-02/m=1 2026-01-04/m=2"),
        ("SELECT k, uniq(user_id) FROM t GROUP BY k", "k String; uniq(user_id) UInt64", json!([["a", 2], ["b", 1]]), Form::Bar, "a/distinct user id=2 b/distinct user id=1"),
        ("SELECT k, quantiles(0.5, 0.9)(x) AS q FROM t GROUP BY k", "k String; q Array(Float64)", json!([["a", [3, 4]], ["b", [1, 2]]]), Form::Bar, "a/p50=3 a/p90=4 b/p50=1 b/p90=2"),
        ("SELECT s, k, sum(x) AS v FROM t GROUP BY ROLLUP(k, s)", "s String; k String; v UInt8",
         json!([["x", "a", 3], ["y", "a", 2], ["x", "b", 1], ["", "a", 5], ["", "b", 1], ["", "", 6]]), Form::Stacked, "x/a=3 x/b=1 y/a=2"),
        ("SELECT h, sum(x) AS v FROM t GROUP BY ROLLUP(h) ORDER BY h LIMIT 2", "h UInt8; v UInt8", json!([[0, 4], [1, 5]]), Form::Bar, "0/v=4 1/v=5"),
        ("SELECT h, avg(x) AS v FROM t GROUP BY ROLLUP(h)", "h UInt8; v UInt8", json!([[0, 4], [0, 3], [1, 5], [2, 6]]), Form::Bar, "1/v=5 2/v=6"),
        ("SELECT if(grouping(k) = 1, 'Everything', k) AS c, sum(x) AS v FROM t GROUP BY ROLLUP(k)", "c String; v UInt8",
         json!([["Everything", 3], ["a", 2], ["b", 1]]), Form::Bar, "a/v=2 b/v=1"),
        ("SELECT k, s, sum(x) AS v FROM t GROUP BY ALL UNION ALL SELECT k, 'Total', sum(x) FROM t GROUP BY k", "k String; s String; v UInt8",
         json!([["a", "x", 3], ["a", "y", 2], ["b", "x", 1], ["a", "Total", 5], ["b", "Total", 1]]), Form::Stacked, "a/x=3 a/y=2 b/x=1"),
        ("SELECT k, 'x' AS s, sum(x) AS v FROM t GROUP BY k UNION ALL SELECT k, 'y', avg(x) FROM t GROUP BY k", "k String; s String; v UInt8",
         json!([["a", "x", 3], ["a", "y", 2], ["b", "x", 1]]), Form::Bar, "a/x=3 a/y=2 b/x=1"),
        ("SELECT toYearWeek(t) AS w, sum(x) AS v FROM t GROUP BY w", "w UInt32; v UInt8", json!([[202602, 3], [202601, 1]]), Form::Bar, "202601/v=1 202602/v=3"),
        // Hour 0 is a real group, and also what stands for all hours.
        ("SELECT h, count() AS n FROM t GROUP BY h WITH ROLLUP", "h UInt8; n UInt64", json!([[0, 9], [0, 4], [1, 5]]), Form::Bar, "0/count=4 1/count=5"),
        ("SELECT k, count() AS c FROM t GROUP BY k UNION ALL SELECT 'Total', count() FROM t", "k String; c UInt64",
         json!([["Total", 3], ["a", 2], ["b", 1]]), Form::Bar, "a/count=2 b/count=1"),
        ("SELECT t, avg(x) AS a FROM t GROUP BY t ORDER BY t", "t DateTime('Europe/Berlin'); a Float64",
         json!([["2026-10-25 02:00:00", 1], ["2026-10-25 02:00:00", 2], ["2026-10-25 03:00:00", 3]]), Form::Line,
         "2026-10-25 02:00:00/a=1 2026-10-25 02:00:00 (again)/a=2 2026-10-25 03:00:00/a=3"),
        ("SELECT t, avg(x) AS a FROM t GROUP BY t ORDER BY t", "t DateTime('Europe/Berlin'); a Float64",
         json!([["2026-03-29 01:00:00", 1], ["2026-03-29 03:00:00", 2], ["2026-03-29 04:00:00", 3]]), Form::Line,
         "2026-03-29 01:00:00/a=1 2026-03-29 03:00:00/a=2 2026-03-29 04:00:00/a=3"),
    ];
    for (sql, columns, rows, form, expected) in cases {
        let chart = build(sql, Auto, columns, rows).unwrap();
        let marks = marks(&chart);
        assert_eq!((chart.form, &*marks), (form, expected), "{sql}");
    }
}

#[test]
fn a_day_with_no_row_is_zero_for_a_count_unless_it_may_have_been_dropped() {
    let rows = json!([["2026-01-01", 1], ["2026-01-02", 2], ["2026-01-04", 3]]);
    for (ending, third) in [
        ("GROUP BY d", Some(0.0)),
        ("GROUP BY d HAVING c > 0", None),
        ("GROUP BY d LIMIT 3", None),
        ("WHERE toDayOfWeek(d) < 6 GROUP BY d", None),
    ] {
        let sql = format!("SELECT d, count() AS c FROM t {ending}");
        let chart = build(&sql, Line, "d Date; c UInt64", rows.clone()).unwrap();
        assert_eq!(
            (&*chart.x.places[2].label, chart.panels[0].marks[2].value),
            ("2026-01-03", third)
        );
    }
}

#[test]
fn a_cohorts_size_goes_with_its_label_and_its_first_period_does_not_set_the_scale() {
    let rows = json!([["2026-01-05", 900, 100, 20, 10], ["2026-01-12", 800, 100, 15, 0]]);
    let chart = build(
        "SELECT * FROM t",
        Auto,
        "cohort Date; users UInt64; w0 UInt8; w1 UInt8; w2 UInt8",
        rows,
    )
    .unwrap();
    assert_eq!((chart.form, &*chart.series[1].name), (Form::Heatmap, "2026-01-12 (800)"));
    let shades: Vec<_> = chart.panels[0].marks.iter().map(|it| it.shade).collect();
    assert_eq!(shades, [1.0, 1.0, 1.0, 0.5, 0.0]);
}

#[test]
fn what_does_not_fit_says_why() {
    for (kind, columns, rows, unfit) in [
        (Bar, "x String; n UInt8", json!([]), Unfit::NoRows),
        (Line, "n UInt8", json!([[1], [2]]), Unfit::NoNumbers),
        (Heatmap, "x String; n UInt8", json!([["a", 1], ["b", 1]]), Unfit::NotAGrid),
        (Line, "x UInt8; n Nullable(UInt8)", json!([[1, null], [2, null]]), Unfit::NoValues),
        (
            Auto,
            "a String; b String; c String; n UInt8",
            json!([["a", "a", "a", 1], ["b", "a", "b", 1], ["c", "b", "b", 1]]),
            Unfit::Records,
        ),
    ] {
        assert_eq!(build("SELECT * FROM t", kind, columns, rows).unwrap_err(), unfit);
    }
}

#[test]
fn what_is_left_out_is_added_up_or_said() {
    let sql = "SELECT d, s, sum(x) AS n FROM t GROUP BY ALL";
    let rows: Value = (0..60)
        .map(|n| json!([format!("2026-01-0{}", 1 + n % 2), format!("s{}", n / 2), 1 + n / 2]))
        .collect();
    let stack = build(sql, Stacked, "d Date; s String; n UInt8", rows.clone()).unwrap();
    let ends: Vec<_> = stack.panels[0].ends.iter().map(|end| &*end.text).collect();
    // The numbers from 1 to 30 add up to 465.
    assert_eq!((ends, stack.rows, &*stack.series[9].name), (vec!["465", "465"], 60, "(other)"));
    let lines = build(sql, Line, "d Date; s String; n UInt8", rows).unwrap();
    assert_eq!(
        (&*lines.remarks.concat(), lines.rows),
        ("Only the 10 largest of 30 values of s are drawn.", 20)
    );

    let rows: Value = (0..1000).map(|n| json!([format!("k{n}"), 2])).collect();
    let bars =
        build("SELECT k, sum(x) AS n FROM t GROUP BY k", Auto, "k String; n UInt8", rows).unwrap();
    assert_eq!(
        bars.remarks,
        ["Only the first 40 of 1,000 values of k are drawn. The others have 1,920 of n."]
    );
}

#[test]
fn losses_stack_downwards_and_averages_do_not_stack() {
    let rows = json!([["x", 5, -2, null, 1, -4], ["y", 1, 1, 1, 1, 1]]);
    let chart =
        build("SELECT * FROM t", Stacked, "k String; a Int8; b Int8; c Int8; d Int8; e Int8", rows)
            .unwrap();
    let starts: Vec<_> = chart.panels[0].drawn().take(4).map(|(mark, _)| mark.from).collect();
    assert_eq!((starts, &*chart.panels[0].ends[0].text), (vec![0.0, 0.0, 5.0, -2.0], "0"));
    let rows = json!([["x", "a", 5], ["x", "b", 6], ["y", "a", 7]]);
    let chart = build(
        "SELECT k, s, avg(x) FROM t GROUP BY ALL",
        Stacked,
        "k String; s String; a Float64",
        rows,
    );
    assert_eq!(chart.unwrap().form, Form::Bar);
}

#[test]
fn the_person_may_add_up_only_what_adds_up() {
    let rows = json!([["x", "a", 5], ["x", "b", 6], ["y", "a", 7]]);
    let choice = Choice { x: Some(1), series: Some(Vec::new()), ..Choice::default() };
    let chart = |metric| {
        chosen(
            &format!("SELECT k, s, {metric}(x) FROM t GROUP BY ALL"),
            &choice,
            "k String; s String; v UInt8",
            rows.clone(),
        )
    };
    assert_eq!(marks(&chart("sum").unwrap()), "a/v=12 b/v=6");
    assert_eq!(
        [chart("avg").unwrap_err(), chart("uniq").unwrap_err()],
        [Unfit::Repeats, Unfit::Repeats]
    );
}

#[test]
fn the_heading_has_words_the_filters_and_the_zone() {
    let sql = "WITH r AS (SELECT * FROM shop.orders WHERE status = 'refunded' OR x) \
               SELECT toDate(at, 'Asia/Tokyo'), sum(net_fee) FROM r WHERE a > 1 GROUP BY 1";
    let rows = json!([["2026-01-01", 1], ["2026-01-02", 2]]);
    let chart = build(sql, Auto, "toDate(at) Date; sum(net_fee) UInt8", rows).unwrap();
    let subtitle = "orders · where (status = 'refunded' OR x) and a > 1 · time zone Asia/Tokyo";
    assert_eq!((&*chart.title, &*chart.subtitle), ("Total net fee by day", subtitle));
}

/// A type, and eight cells of it.
fn column() -> impl Strategy<Value = (&'static str, Vec<Value>)> {
    let kinds = [
        ("Float64", json!([0, -1.5, 1e-320, 3e-200, 1e289, -1e308, "nan", null])),
        ("Int64", json!([0, 1, 2, -7, "9223372036854775806", "9223372036854775807"])),
        ("Float64", json!([1.0, 1.000_000_000_000_3, 1.000_000_000_000_000_2])),
        ("Date32", json!(["1900-01-01", "2299-12-31", "2026-01-01", "2026-01-02", null])),
        (
            "DateTime64(9)",
            json!(["2026-01-01 00:00:00.000000001", "2026-01-01 00:00:00.0003", null]),
        ),
        ("String", json!(["", "東京", "a".repeat(300), null, {"hex": "ff"}])),
    ];
    select(kinds.to_vec()).prop_flat_map(|(name, cells)| {
        (Just(name), prop::collection::vec(select(cells.as_array().unwrap().clone()), 8))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_built_can_be_drawn(
        kind in select(vec![Auto, Line, Bar, Stacked, Scatter, Heatmap]),
        columns in prop::collection::vec(column(), 1..5),
        items in prop::array::uniform4(select(vec!["a", "a", "count()", "avg(a)", "uniq(a)", "rank() OVER ()"])),
        ending in select(vec!["", "GROUP BY ALL", "GROUP BY ALL WITH ROLLUP", "ORDER BY 2 DESC LIMIT 9"]),
        count in 1..8_usize,
    ) {
        let header: Vec<_> = columns.iter().map(|(name, _)| format!("c {name}")).collect();
        let row = |at: usize| Value::from_iter(columns.iter().map(|(_, cells)| cells[at].clone()));
        let items = items[..columns.len()].join(", ");
        let sql = format!("SELECT {items} FROM t {ending}");
        if let Ok(chart) = build(&sql, kind, &header.join("; "), (0..count).map(row).collect()) {
            let (png, _) = draw(&[chart]).unwrap();
            let height = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap().info().height;
            prop_assert!((30..2000).contains(&height), "{height}");
        }
    }
}
