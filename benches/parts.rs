//! The parts of a call that are ours, with no ClickHouse behind them.
#![allow(clippy::unwrap_used)]

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use clickhouse_mcp_server::internals::{Actors, decode, validate, validate_with};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use serde_json::{Value, json};

const QUERY: &str = "SELECT toStartOfDay(e.ts) AS day, u.country, count() AS n, sum(e.amount) AS total \
    FROM shop.events AS e JOIN shop.users AS u ON u.id = e.user_id /* the last week's */ \
    WHERE e.kind IN ('cart', 'buy') AND e.ts >= now() - INTERVAL 7 DAY GROUP BY day, u.country ORDER BY day";

const ONE_ROW: &[u8] = b"n\nUInt64\n1\n";

fn validation(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("validate");
    for copies in [1, 10, 100] {
        let sql = vec![QUERY; copies].join(" UNION ALL ");
        group.throughput(Throughput::Bytes(sql.len() as u64));
        group.bench_function(BenchmarkId::new("bytes", sql.len()), |bencher| {
            bencher.iter(|| assert!(validate(black_box(&sql))))
        });
    }
    // The same throughput at both sizes shows that the cost is linear.
    for bytes in [25_000, 250_000] {
        for (shape, sql, params) in repetitive(bytes) {
            let params = params.as_object().unwrap();
            group.throughput(Throughput::Bytes(bytes as u64));
            group.bench_function(BenchmarkId::new(shape, bytes), |bencher| {
                bencher.iter(|| assert!(validate_with(black_box(&sql), params)))
            });
        }
    }
}

/// Statements of about `bytes` that pass the rules, with parameters of up to four times that.
fn repetitive(bytes: usize) -> Vec<(&'static str, String, Value)> {
    let fill = |piece: &str| piece.repeat(bytes / piece.len());
    let half = |piece: &str| piece.repeat(bytes / 2 / piece.len());
    // At two brackets a level, the larger size is just within the limit on nesting.
    let depth = bytes / 1300;
    let placeholders: String = (0..depth).map(|n| format!("{{p{n}:Array(")).collect();
    let plain = [
        ("offsets", format!("SELECT 1{}", fill(" OFFSET 1"))),
        ("unions", format!("SELECT 1{}", fill(" UNION a"))),
        ("ctes", format!("WITH {}b AS (a) SELECT 1 FROM a{}", half("a AS (b),"), half(",a"))),
        ("tables", format!("SELECT 1 FROM a{}", fill(",a"))),
        ("calls", format!("SELECT 1{}", fill(",f()"))),
        ("dotted_name", format!("SELECT 1 IN a{}", fill(".a"))),
        ("settings", format!("SELECT 1{}", fill(" SETTINGS final=1"))),
        ("dollars", format!("SELECT 1{}", fill(",$a"))),
        (
            "nested_queries",
            format!(
                "{}WITH {}1 SELECT 1{}",
                "SELECT(".repeat(depth),
                fill("a AS (b),"),
                ")".repeat(depth)
            ),
        ),
        ("aggregate_names", format!("WITH 'f(1)' AS f SELECT 1{}", fill(",arrayReduce(f,a)"))),
        ("structure", format!("SELECT 1 FROM null('{}')", fill("a ALIAS 1,"))),
    ];
    let mut shapes = Vec::from(plain.map(|(shape, sql)| (shape, sql, json!({}))));
    shapes.extend([
        ("identifiers", format!("SELECT 1{}", fill(",{p:Identifier}")), json!({"p": "a"})),
        (
            "nested_placeholders",
            format!("SELECT {placeholders}{}{}", half("a,"), ")}".repeat(depth)),
            json!({"p0": []}),
        ),
        ("array_parameter", "SELECT {p:Array(UInt8)}".into(), json!({"p": vec![1; 2 * bytes]})),
        (
            "tuple_parameter",
            "SELECT {p:Array(Tuple(a UInt8))}".into(),
            json!({"p": vec![json!({"a": 1}); bytes / 2]}),
        ),
        (
            "rows_parameter",
            "SELECT 1 FROM format(Values, {p:String})".into(),
            json!({"p": "(1),".repeat(bytes)}),
        ),
    ]);
    shapes
}

fn decoding(criterion: &mut Criterion) {
    let plain = |n| format!("{n}\t2026-03-01 10:00:00\t{n}.25\tnote number {n}\n");
    let nested = |n| format!("[{n},2,3]\t{{'a':{n},'b':2}}\t(1.5,'it\\'s')\tcafé\\n{n}\n");
    let shapes: [(_, _, &dyn Fn(usize) -> String); 2] = [
        ("plain", "UInt64\tDateTime\tFloat64\tString", &plain),
        ("nested", "Array(UInt64)\tMap(String, UInt32)\tTuple(Float64, String)\tString", &nested),
    ];
    let mut group = criterion.benchmark_group("decode");
    for (shape, types, row) in shapes {
        for rows in [1000, 10_000] {
            let reply = format!("a\tb\tc\td\n{types}\n") + &(0..rows).map(row).collect::<String>();
            let result = || decode(black_box(reply.as_bytes()), 10 << 20).unwrap();
            assert!(result().contains(&format!("\"row_count\":{rows},")));
            group.throughput(Throughput::Elements(rows as u64));
            group.bench_function(BenchmarkId::new(shape, rows), |bencher| bencher.iter(result));
        }
    }
}

fn actors(criterion: &mut Criterion) {
    let system = actix::System::new();
    let actors = system.block_on(async { Actors::start().unwrap() });
    assert!(system.block_on(actors.cached(QUERY, true, ONE_ROW)).is_some());
    criterion.bench_function("cache/hit", |bencher| {
        let hit = async |_| actors.cached(black_box(QUERY), false, ONE_ROW).await == Some(true);
        bencher.iter_custom(|count| system.block_on(timed(count, &hit)))
    });
    let queries: Vec<_> = (0..1000).map(|number| format!("{QUERY} LIMIT {number}")).collect();
    criterion.bench_function("cache/fill_and_evict", |bencher| {
        let fill = async |number: usize| {
            actors.cached(&queries[number % queries.len()], true, ONE_ROW).await.is_some()
        };
        bencher.iter_custom(|count| system.block_on(timed(count, &fill)))
    });
    criterion.bench_function("actors/round_trip", |bencher| {
        let trip = async |_| actors.round_trip("SELECT 1").await;
        bencher.iter_custom(|count| system.block_on(timed(count, &trip)))
    });
}

async fn timed(count: u64, step: &impl AsyncFn(usize) -> bool) -> Duration {
    let started = Instant::now();
    for number in 0..count as usize {
        assert!(step(number).await);
    }
    started.elapsed()
}

criterion_group! {
    name = parts;
    config = Criterion::default().warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(2));
    targets = validation, decoding, actors
}
criterion_main!(parts);
