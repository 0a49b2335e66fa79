//! What a restricted caller's queries cost beside an open caller's.

use crate::{
    suite::{Suite, Table},
    support::*,
    warehouse::{Reader, Warehouse},
};

/// How many times a round runs each query on the large table.
const REPEATS: u64 = 5;

/// A title, and the query for a given key.
type Question = (&'static str, fn(u64) -> String);

/// An open caller and a restricted one, who read the same tables.
struct Pair {
    name: &'static str,
    readers: [Reader; 2],
}

pub(crate) fn run(filter: &str, rounds: usize, rows: u64) {
    let suites = [("tpch", "TPC-H"), ("tpcds", "TPC-DS")];
    for (name, title) in suites.into_iter().filter(|(_, title)| title.contains(filter)) {
        let suite = Suite::load(name);
        let warehouse = Warehouse::with_suite(&suite, usize::MAX, "");
        println!("\n{title}, {} queries", suite.queries.len());
        for pair in pairs(&warehouse) {
            println!("  {}", pair.compare(&suite.queries, rounds));
        }
    }
    if "large table".contains(filter) {
        large_table(rounds, rows);
    }
}

fn large_table(rounds: usize, rows: u64) {
    let columns = [
        ("id", "UInt64"),
        ("kind", "LowCardinality(String)"),
        ("amount", "Float64"),
        ("note", "String"),
    ];
    let columns = columns.map(|(name, kind)| (name.into(), kind.into())).into();
    let table = Table { name: "events".into(), columns };
    let warehouse = Warehouse::start(std::slice::from_ref(&table), "");
    warehouse.add(&table, &format!(
        "SELECT number, ['view', 'cart', 'buy', 'refund'][number % 4 + 1], number % 1000 / 4, concat('note-', toString(number)) FROM numbers({rows})"
    ));
    let pairs = pairs(&warehouse);
    let kinds: [Question; 4] = [
        ("A point query with a function", |id| {
            format!("SELECT id, upper(note) FROM events WHERE id = {id}")
        }),
        ("A range of 10,000 keys", |id| {
            let last = id + 9999;
            format!("SELECT sum(round(amount)) FROM events WHERE id BETWEEN {id} AND {last}")
        }),
        ("GROUP BY a function of a LowCardinality column", |_| {
            "SELECT upper(kind) AS k, count() FROM events GROUP BY k ORDER BY k".into()
        }),
        ("The top 10 by the sorting key", |_| {
            "SELECT id, upper(note) FROM events ORDER BY id DESC LIMIT 10".into()
        }),
    ];
    for (title, query) in kinds {
        let queries: Vec<_> = (0..REPEATS).map(|step| query(rows / REPEATS * step)).collect();
        println!("\n{title}, on {rows} rows");
        for pair in &pairs {
            println!("  {}", pair.compare(&queries, rounds));
        }
    }
}

fn pairs(warehouse: &Warehouse) -> [Pair; 2] {
    let setup = |database| warehouse.setup(database).with_binary_from("BENCH_BINARY");
    let open = |database| warehouse.open_key(setup(database));
    [
        Pair {
            name: "column-limited",
            readers: [open("wide"), warehouse.column_limited_key(setup("wide"))],
        },
        Pair { name: "tenant", readers: [open("shared"), warehouse.tenant(setup("shared"))] },
    ]
}

impl Pair {
    /// Times the queries that both callers can run. Finding those is also the warm-up.
    fn compare(&self, queries: &[String], rounds: usize) -> String {
        let (mut runnable, mut failed) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (number, sql) in (1..).zip(queries) {
            let fails = |reader: &Reader| reader.client.query(&reshaped(sql, 0)).outcome() != "ok";
            match self.readers.iter().position(fails) {
                Some(side) => failed[side].push(number),
                None => runnable.push(sql.as_str()),
            }
        }
        assert!(!runnable.is_empty(), "no query runs for both callers: {failed:?}");

        let totals: Vec<_> = (1..=rounds).map(|round| self.round(&runnable, round)).collect();
        let ratio = |share| quantile(totals.iter().map(|[open, other]| other / open), share);
        let [open, other] = [0, 1]
            .map(|side| median(totals.iter().map(|total| total[side])) / runnable.len() as f64);
        let mut line = format!(
            "{}: {:.2} times ({:.2} to {:.2}), {other:.1} ms a query against {open:.1}",
            self.name,
            ratio(0.5),
            ratio(0.0),
            ratio(1.0)
        );
        for (who, numbers) in ["the open caller", "only the restricted caller"].iter().zip(failed) {
            if !numbers.is_empty() {
                line += &format!("; without {numbers:?}, which {who} cannot run");
            }
        }
        line
    }

    /// Each caller's total time in milliseconds. They take turns to go first, since the second may
    /// find ClickHouse's caches warm.
    fn round(&self, queries: &[&str], round: usize) -> [f64; 2] {
        let mut totals = [0.0; 2];
        for (index, sql) in queries.iter().enumerate() {
            let sql = reshaped(sql, round * queries.len() + index);
            for side in [0, 1].map(|turn| (turn + index + round) % 2) {
                let client = &self.readers[side].client;
                totals[side] += milliseconds(|| client.query(&sql).says("ok", "\"cached\":false"));
            }
        }
        totals
    }
}

/// Adds an unused name, so that nothing remembered of an earlier query's shape can help.
fn reshaped(sql: &str, number: usize) -> String {
    match sql.split_at(4) {
        (first, rest) if first.eq_ignore_ascii_case("WITH") => {
            format!("WITH 0 AS unused_{number},{rest}")
        }
        _ => format!("WITH 0 AS unused_{number} {sql}"),
    }
}
