use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{cells::CellGrid, rows::of_table};
use crate::{
    output::chart::{
        draw::draw,
        model::{
            Chart,
            ChartKind::{self, *},
            Scale, Unfit,
        },
    },
    sql::types::Type,
};

/// `columns` is as in `x Date; n UInt8`.
fn build(kind: ChartKind, columns: &str, rows: Value) -> Result<Chart, Unfit> {
    let columns = columns.split("; ").map(|column| column.split_once(' ').unwrap());
    let (names, types) =
        columns.map(|(name, it)| (name.into(), Type::of(it).class().clone())).unzip();
    let rows = serde_json::from_value(rows).unwrap();
    of_table(kind, &CellGrid { names, types, rows, is_cut: false, timezone: None })
}

/// Each panel's points, as `x/series=value`.
fn points(chart: &Chart) -> String {
    let panels = chart.panels.iter().map(|panel| {
        let points = panel.points.iter().map(|point| {
            let x = &chart.x.places[point.place];
            let series = &chart.series[point.series];
            let value = point.value.map_or("gap".into(), |value| value.to_string());
            format!("{}/{}={value}", x.label, series.name)
        });
        points.collect::<Vec<_>>().join(" ")
    });
    panels.collect::<Vec<_>>().join(" | ")
}

fn notes(chart: &Chart) -> String {
    chart.all_notes().collect()
}

#[test]
fn columns_are_taken_by_position() {
    #[rustfmt::skip]
    let cases = [
        (Bar, "seen UInt64; bought UInt64", json!([[90, 7]]), "seen/=90 bought/=7", ""),
        (Line, "x UInt8; a Decimal(9, 2); b Int128", json!([[2, "1.5", "3"], [1, "2", 4]]), "1/a=2 1/b=4 2/a=1.5 2/b=3", ""),
        (Line, "x UInt8; n UInt64; rate Float64", json!([[1, 900, 0.01]]), "1/n=900 | 1/rate=0.01", ""),
        (Line, "x UInt8; ok Bool; n UInt8", json!([[1, true, 5], [1, false, 6]]), "1/true=5 1/false=6", ""),
        (Line, "x UInt8; ok Bool", json!([[1, true], [2, false]]), "1/ok=1 2/ok=0", ""),
        (Line, "x UInt8; code UInt16; n UInt8", json!([[1, 200, 5], [1, 500, 6]]), "1/200=5 1/500=6", "`code` as the series"),
        (Scatter, "x UInt8; a UInt8; b UInt8", json!([[1, 2, 5], [1, 3, 6]]), "1/a=2 1/a=3 1/b=5 1/b=6", ""),
        (Heatmap, "x String; week UInt8; r Float64", json!([["b", 10, 0.5], ["b", 9, 1], ["a", 9, 1]]), "b/10=0.5 b/9=1 a/9=1", ""),
        (Heatmap, "x String; w0 UInt8; w1 Nullable(UInt8)", json!([["a", 1, 2], ["b", 1, null]]), "a/w0=1 a/w1=2 b/w0=1 b/w1=gap", ""),
        (Bar, "id UInt8; name String; n UInt8", json!([[7, "a", 2], [3, "b", 1]]), "7, a/n=2 3, b/n=1", ""),
        (Bar, "code UInt16; n UInt8", json!([[500, 2], [200, 1]]), "500/n=2 200/n=1", ""),
        (Bar, "x String; n UInt8; why String", json!([["a", 2, "b"]]), "a/n=2", "first number: why"),
        (Bar, "x Nullable(String); n Float64", json!([[null, 1], ["", "nan"], ["(null)", "-inf"], ["a\n", 0]]), r#"(null)/n=1 (empty)/n=gap "(null)"/n=gap "a\n"/n=0"#, "infinite values: 2"),
        (Line, "x Nullable(UInt8); n UInt8", json!([[null, 1], [3, 2]]), "3/n=2", "non-finite x: 1"),
        (Line, "x UInt8; n UInt8", json!([[1, 1], [1, 2]]), "1/n=1 1/n=2", "passes through each"),
        (Bar, "x Date; n UInt8", json!([["2026-01-01", 1], ["2026-01-01", 2]]), "2026-01-01/n=1 2026-01-01/n=2", "its own bar"),
        (Stacked, "x String; n UInt8", json!([["a", 1], ["a", 2]]), "a/n=1 a/n=2", "add up"),
        (Heatmap, "x UInt8; y UInt8; n UInt8", json!([[1, 1, 5], [1, 1, 6]]), "1/1=5", "the first of each"),
    ];
    for (kind, columns, rows, expected, note) in cases {
        let chart = build(kind, columns, rows).unwrap();
        let notes = notes(&chart);
        assert_eq!(points(&chart), expected, "{columns}");
        assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{columns}: {notes}");
    }
}

#[test]
fn what_does_not_fit_says_why() {
    for (kind, columns, rows, unfit) in [
        (Bar, "x String; n UInt8", json!([]), Unfit::NoRows),
        (Line, "n UInt8", json!([[1], [2]]), Unfit::NoNumbers),
        (Bar, "n UInt8; x String", json!([[1, "a"]]), Unfit::NoNumbers),
        (Heatmap, "x String; n UInt8", json!([["a", 1]]), Unfit::NotAGrid),
        (Line, "x UInt8; n Nullable(UInt8)", json!([[1, null]]), Unfit::NoValues),
    ] {
        assert_eq!(build(kind, columns, rows).unwrap_err(), unfit);
    }
}

#[test]
fn times_and_numbers_keep_their_distances() {
    let rows = json!([["1970-01-03 00:00:00.5", 1], ["1969-12-31 23:59:59.0", 2]]);
    let x = build(Line, "t DateTime64(1, 'Asia/Tokyo'); n UInt8", rows).unwrap().x;
    assert_eq!((&*x.name, x.places[0].at, x.places[1].at), ("t (Asia/Tokyo)", -1.0, 172_800.5));

    let rows = json!([["a", 10, 1], ["a", 9, 1], ["a", null, 1], ["a", -1, 1]]);
    let chart = build(Heatmap, "x String; y Nullable(Int8); n UInt8", rows).unwrap();
    assert_eq!(Vec::from_iter(chart.series.iter().map(|it| &it.name)), ["-1", "9", "10", "(null)"]);

    let [a, b] = ["18446744073709551614", "18446744073709551615"];
    let chart = build(Line, "x UInt64; n UInt64", json!([[a, a], [b, b]])).unwrap();
    assert_eq!((chart.x.scale, chart.x.places.len()), (Scale::Category, 2));
    assert!(notes(&chart).contains("`n` differ too little"));
}

#[test]
fn beyond_a_limit_the_note_says_what_is_drawn() {
    let rows: Value = (1..=20).map(|n| json!(["2026-01-01", format!("s{n}"), n])).collect();
    let lines = build(Line, "x Date; s String; n UInt8", rows.clone()).unwrap();
    assert_eq!(lines.panels[0].values().sum::<f64>(), f64::from((13..=20).sum::<u8>()));
    assert_eq!(notes(&lines), "The chart shows only the 8 largest of 20 series.");
    let stack = build(Stacked, "x Date; s String; n UInt8", rows).unwrap();
    assert_eq!(stack.panels[0].values().sum::<f64>(), 210.0);
    assert_eq!(stack.series[7].name, "(13 others)");

    let rows: Value = (0..1000).map(|n| json!([n, n])).collect();
    let named = build(Bar, "x String; n UInt16", rows.clone()).unwrap();
    assert_eq!(notes(&named), "The chart shows only the first 30 of 1000 values of x.");
    assert_eq!(build(Bar, "x UInt16; n UInt16", rows).unwrap().kind, Line);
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
    #![proptest_config(ProptestConfig { cases: 50, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_built_can_be_drawn(
        kind in select(vec![Line, Bar, Stacked, Scatter, Heatmap]),
        columns in prop::collection::vec(column(), 2..5),
        count in 1..8_usize,
    ) {
        let header: Vec<_> = columns.iter().map(|(name, _)| format!("c {name}")).collect();
        let row = |at: usize| Value::from_iter(columns.iter().map(|(_, cells)| cells[at].clone()));
        if let Ok(chart) = build(kind, &header.join("; "), (0..count).map(row).collect()) {
            let (png, _) = draw(&chart).unwrap();
            let height = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap().info().height;
            prop_assert!((30..2000).contains(&height), "{height}");
        }
    }
}
