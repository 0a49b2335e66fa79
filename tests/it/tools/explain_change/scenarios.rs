//! Seeded tables with a planted cause or with none, varied in metric, size and kind of change.

use fastrand::Rng;

use crate::support::*;

const SCENARIOS: usize = 100;
/// Each dimension as the tool names it, its alias while rows are made, and how many values it has.
const DIMENSIONS: [(&str, &str, u32); 5] = [
    ("service", "d0", 6),
    ("region", "d1", 3),
    ("attrs['os']", "d2", 4),
    ("attrs['tier']", "d3", 2),
    ("host", "d4", 10),
];

/// The metric, and what is changed. For `Mix`, a segment with unusual values gains rows.
const KINDS: [(&str, Lever); 10] = [
    ("count", Lever::Rows),
    ("sum(amount)", Lever::Rows),
    ("sum(amount)", Lever::Values),
    ("avg(amount)", Lever::Values),
    ("avg(amount)", Lever::Mix),
    ("avg(status = 'Error')", Lever::Errors),
    ("avg(status = 'Error')", Lever::Mix),
    ("p95(amount)", Lever::Values),
    ("median(amount)", Lever::Values),
    ("uniq(user)", Lever::Rows),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lever {
    Rows,
    Values,
    Errors,
    Mix,
}

#[derive(Debug)]
struct Scenario {
    id: usize,
    metric: &'static str,
    lever: Lever,
    rows: u32,
    /// Dimensions and their values. With none, the change is to every row.
    segment: Vec<(usize, u32)>,
    factor: f64,
}

impl Scenario {
    fn new(id: usize, has_cause: bool, rng: &mut Rng) -> Self {
        let (metric, lever) = KINDS[id % KINDS.len()];
        let mut order = [0, 1, 2, 3, 4];
        rng.shuffle(&mut order);
        let width = if has_cause { 1 + usize::from(rng.u8(..5) < 2) } else { 0 };
        // A pair takes common values, so that it has enough rows to move the whole.
        let values = |at: usize| if width == 2 { 2 } else { DIMENSIONS[at].2 };
        let segment = order[..width].iter().map(|at| (*at, rng.u32(..values(*at)))).collect();
        let factor = match (has_cause, lever) {
            (false, _) => [1.0, 1.0, 0.7, 1.3, 1.8][rng.usize(..5)],
            (true, Lever::Rows) if rng.bool() => 0.3 * rng.f64(),
            (true, Lever::Errors) => 4.0 + 4.0 * rng.f64(),
            (true, _) => 2.0 + 1.5 * rng.f64(),
        };
        let rows = [3000, 6000, 12_000][rng.usize(..3)];
        Self { id, metric, lever, rows, segment, factor }
    }

    /// Makes more rows than it needs and keeps each by chance, so that counts are noisy too.
    /// Values and error rates differ between services and regions in both periods.
    fn insert(&self) -> String {
        let Self { id, rows, factor, lever, .. } = *self;
        let chance =
            |salt: &str| format!("(cityHash64(number, {id}, '{salt}') % 1000000 / 1000000)");
        let dimensions = DIMENSIONS.map(|(_, alias, values)| {
            format!("toUInt8(pow({}, 1.5) * {values}) AS {alias}", chance(alias))
        });
        let terms =
            self.segment.iter().map(|(at, value)| format!(" AND {} = {value}", DIMENSIONS[*at].1));
        let inside = format!("(1{})", terms.collect::<String>());
        let pull = |levers: &[Lever]| match levers.contains(&lever) {
            true => format!("if(is_late AND {inside}, {factor}, 1)"),
            false => "1".into(),
        };
        let unusual = if lever == Lever::Mix { format!("if({inside}, 5, 1)") } else { "1".into() };
        let spare = factor.max(1.0) + 0.5;
        format!(
            "INSERT INTO t SELECT {id}, toDateTime('2026-03-03 00:00:00', 'UTC') + toUInt32(86400 * (is_late + {})), \
             concat('v', toString(d0)), concat('v', toString(d1)), concat('v', toString(d4)), \
             map('os', concat('v', toString(d2)), 'tier', concat('v', toString(d3)), 'request', toString(number)), \
             cityHash64(d0, d1, d2, d3, d4, is_late, intDiv(number, {rows})), \
             (10 - 30 * log(1 - {})) * (1 + d0 / 5) * {unusual} * {}, \
             if({} < 0.03 * (1 + d1 / 2) * {unusual} * {}, 'Error', 'Ok') \
             FROM (SELECT number, number % 2 AS is_late, {} FROM numbers({})) WHERE {} * {spare} < {}",
            chance("time"),
            chance("amount"),
            pull(&[Lever::Values]),
            chance("status"),
            pull(&[Lever::Errors]),
            dimensions.join(", "),
            (f64::from(2 * rows) * spare) as u32,
            chance("keep"),
            pull(&[Lever::Rows, Lever::Mix]),
        )
    }

    fn planted(&self) -> Value {
        self.segment.iter().map(|(at, value)| (DIMENSIONS[*at].0, format!("v{value}"))).collect()
    }
}

/// `SCENARIO_SEED` gives other scenarios, and other rows.
fn seed() -> usize {
    number_from_env("SCENARIO_SEED", 0) as usize
}

fn replies(has_cause: bool) -> Vec<(Scenario, Reply)> {
    let first = (2 * seed() + usize::from(!has_cause)) * SCENARIOS;
    let mut rng = Rng::with_seed(first as u64);
    let scenarios: Vec<_> =
        (first..first + SCENARIOS).map(|id| Scenario::new(id, has_cause, &mut rng)).collect();
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt32, at DateTime('UTC'), service LowCardinality(String), region LowCardinality(String), host String, attrs Map(String, String), user UInt64, amount Float64, status LowCardinality(String)) ENGINE = MergeTree PARTITION BY id ORDER BY at",
    );
    let client = Setup::new().database(&database).stdio();
    let run =
        |scenario: Scenario| {
            CLICKHOUSE.try_as("default", &database, &scenario.insert()).unwrap();
            let reply = client.call("explain_change", json!({
            "table": "t", "metric": scenario.metric, "from": "2026-03-04", "to": "2026-03-05",
            "filters": [{"column": "id", "op": "=", "value": scenario.id}],
        }));
            reply.says("ok", "drivers");
            (scenario, reply)
        };
    scenarios.into_iter().map(run).collect()
}

fn assert_at_most_five(what: &str, wrong: &[(Scenario, Reply)]) {
    println!("{what}: {} of {SCENARIOS}", wrong.len());
    for (scenario, reply) in wrong {
        println!("{scenario:?}\n{}", reply.text);
    }
    assert!(wrong.len() <= 5);
}

#[test]
fn the_planted_cause_comes_first() {
    let mut missed = replies(true);
    missed.retain(|(scenario, reply)| {
        let first = &reply["drivers"][0];
        let is_taken_for_mix = first["cause"] == "mix";
        first["where"] != scenario.planted() || is_taken_for_mix != (scenario.lever == Lever::Mix)
    });
    assert_at_most_five("planted causes missed", &missed);
}

#[test]
fn noise_and_even_changes_have_no_driver() {
    let mut named = replies(false);
    named.retain(|(_, reply)| reply["drivers"] != json!([]));
    assert_at_most_five("causes named where there is none", &named);
}
