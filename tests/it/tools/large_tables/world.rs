//! Tables of any size, calls of every tool on them, and what `system.query_log` says that each cost.
//!
//! Each table has ten days of [`DAY_ROWS`] rows. All its other rows are on one earlier day, in copies
//! of one part that share their files.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::*;

/// The limits in docs/operations.md.
pub(crate) const MOST_ROWS: u64 = 5_000_000;
pub(crate) const MOST_BYTES: u64 = 100_000_000;
pub(crate) const DAY_ROWS: u64 = 86_400;

const COLUMNS: &str = "id UInt32, kind LowCardinality(String), amount UInt8";
/// A name, the columns that hold the time, the engine, and a value for `ts` from the seconds `t`.
const TABLES: [(&str, &str, &str, &str); 6] = [
    ("timed", "ts DateTime('UTC')", "MergeTree PARTITION BY toDate(ts) ORDER BY (kind, ts)", "t"),
    (
        "derived",
        "ts DateTime('UTC'), day Date MATERIALIZED toDate(ts)",
        "MergeTree PARTITION BY day ORDER BY kind",
        "t",
    ),
    (
        "loaded",
        "ts DateTime('UTC'), day Date DEFAULT toDate(ts)",
        "MergeTree PARTITION BY day ORDER BY kind",
        "t",
    ),
    ("epoch", "ts UInt64", "MergeTree PARTITION BY intDiv(ts, 86400000) ORDER BY kind", "t * 1000"),
    ("sorted", "ts UInt32", "MergeTree ORDER BY ts", "t"),
    (
        "replacing",
        "ts DateTime('UTC')",
        "ReplacingMergeTree PARTITION BY toDate(ts) ORDER BY (id, ts)",
        "t",
    ),
];
const VIEWS: [(&str, &str); 6] = [
    ("plain_view", "SELECT * FROM epoch"),
    ("rare_view", "SELECT * FROM timed WHERE amount = 200"),
    ("grouped_view", "SELECT ts, kind, max(amount) AS amount FROM timed GROUP BY ts, kind"),
    ("scalar_view", "SELECT * FROM replacing WHERE amount < (SELECT max(amount) FROM timed)"),
    ("set_view", "SELECT * FROM timed WHERE id IN (SELECT id FROM derived WHERE amount = 1)"),
    ("joined_view", "SELECT r.* FROM replacing AS r LEFT JOIN derived AS d ON r.id = d.id"),
];

/// Makes the tables in a new database, each with `copies` of a part of `part_rows`, and names it.
pub(crate) fn build(clickhouse: &ClickHouse, part_rows: u64, copies: usize) -> String {
    let mut sql = Vec::new();
    for (name, time, engine, value) in TABLES {
        let insert = |table: &str, seconds: &str, rows: u64| {
            format!(
                "INSERT INTO {table} (ts, id, kind, amount) SELECT {value}, number, ['a', 'b', 'c'][number % 3 + 1], number % 5 + 1 FROM (SELECT number, {seconds} AS t FROM numbers({rows})) SETTINGS min_insert_block_size_rows = {rows}, min_insert_block_size_bytes = 0"
            )
        };
        // From 1 December 2025, and then from 1 January 2026.
        let (old, recent) =
            (format!("1764547200 + intDiv(number * 86400, {part_rows})"), "1767225600 + number");
        let partition = match name {
            "sorted" => "tuple()",
            "epoch" => "20423",
            _ => "'2025-12-01'",
        };
        sql.extend([
            format!("CREATE TABLE {name} ({time}, {COLUMNS}) ENGINE = {engine}"),
            format!("SYSTEM STOP MERGES {name}"),
            format!("CREATE TABLE seed AS {name}"),
            insert("seed", &old, part_rows),
            insert(name, recent, 10 * DAY_ROWS),
        ]);
        sql.extend(vec![
            format!("ALTER TABLE {name} ATTACH PARTITION {partition} FROM seed");
            copies
        ]);
        sql.push("DROP TABLE seed".into());
    }
    sql.extend(VIEWS.map(|(name, select)| format!("CREATE VIEW {name} AS {select}")));
    let dimensions = (0..24)
        .map(|at| format!("concat('value ', toString(cityHash64(number, {at}) % 1500)) AS c{at}"));
    sql.push(format!(
        "CREATE TABLE wide ENGINE = MergeTree ORDER BY ts AS SELECT toDateTime('2026-01-04', 'UTC') + number % 2 * 86400 + intDiv(number * 86400, 100000) AS ts, {} FROM numbers(100000)",
        dimensions.collect::<Vec<_>>().join(", ")
    ));
    // The cause of the change in `wide` is one pair of values.
    sql.push("INSERT INTO wide SELECT * REPLACE ('value 7' AS c0, 'value 9' AS c1) FROM wide WHERE ts >= '2026-01-05' ORDER BY c23, ts LIMIT 3000".into());
    clickhouse.database_with(&sql.join("\n"))
}

/// One call of a tool.
pub(crate) struct Case {
    pub(crate) tool: &'static str,
    pub(crate) arguments: Value,
    /// For how many days' rows the answer may read, if that is bounded.
    pub(crate) days: Option<u64>,
}

impl Case {
    /// What is in each query that computes the answer, and in none of the server's own.
    fn mark(&self) -> String {
        match self.tool {
            "aggregate" => "`sum(amount)`".into(),
            "explain_change" => "AS _current".into(),
            "run_query" => "AS asked".into(),
            _ => unique(),
        }
    }
}

/// The calls that need no SQL from their caller.
pub(crate) fn cases() -> Vec<Case> {
    let day = json!({"from": "2026-01-05", "to": "2026-01-06"});
    let aggregate = |table: &str, more: Value, days| {
        let base = json!({"table": table, "metrics": ["sum(amount)"]});
        Case {
            tool: "aggregate",
            arguments: merged(merged(base, day.clone()), more),
            days: Some(days),
        }
    };
    let explain = |table: &str, days| Case {
        tool: "explain_change",
        arguments: merged(json!({"table": table}), day.clone()),
        days,
    };
    let describe = |table: &str| Case {
        tool: "describe_table",
        arguments: json!({"table": table, "profile": true}),
        days: None,
    };
    let hourly = json!({"interval": "hour"});
    let on_date = json!({"filters": [{"column": "day", "op": "=", "value": "2026-01-05"}]});
    let mut cases = Vec::new();
    for (table, ..) in TABLES {
        cases.extend([describe(table), aggregate(table, json!({}), 1), explain(table, Some(4))]);
        // Nothing proves that its Date is the day of its time, so hours need a filter on the Date.
        let more = if table == "loaded" { on_date.clone() } else { json!({}) };
        cases.push(aggregate(table, merged(hourly.clone(), more), 1));
        cases.push(aggregate(table, json!({"from": "2026-02-01", "to": "2026-02-02"}), 1));
    }
    cases.extend(VIEWS.map(|(view, _)| describe(view)));
    cases.push(aggregate("plain_view", merged(hourly, json!({"group_by": ["upper(kind)"]})), 1));
    // This one fails once the group's type is known, which spares us the view's own scans.
    cases.push(aggregate("set_view", json!({"group_by": ["upper(kind)", "none"]}), 0));
    cases.extend([describe("wide"), explain("wide", None)]);
    cases
}

/// What a call gave, and what its queries took.
pub(crate) struct Cost {
    pub(crate) reply: Reply,
    /// The most of any query of the server's own.
    pub(crate) own_rows: u64,
    /// The most of any query, the answer's included.
    pub(crate) bytes: u64,
    /// Of all the queries that compute the answer.
    pub(crate) answer_rows: u64,
}

impl Cost {
    /// The limit that it breaks, if any. A day may be read to the ends of its granules.
    pub(crate) fn fault(&self, case: &Case) -> Option<&'static str> {
        if self.own_rows > MOST_ROWS {
            Some("too many rows")
        } else if self.bytes > MOST_BYTES {
            Some("too much memory")
        } else {
            let most = case.days.map_or(u64::MAX, |days| days * DAY_ROWS * 5 / 4);
            (self.answer_rows > most).then_some("more than its days")
        }
    }
}

fn micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as u64
}

/// Nothing else may be querying `clickhouse` through a server meanwhile.
pub(crate) fn measure(clickhouse: &ClickHouse, client: &impl Mcp, cases: &[Case]) -> Vec<Cost> {
    let call = |case: &Case| (micros(), client.call(case.tool, case.arguments.clone()), micros());
    let calls: Vec<_> = cases.iter().map(call).collect();
    clickhouse.wait_for_running("", 0);
    let began = "toUnixTimestamp64Micro(query_start_time_microseconds)";
    let log = clickhouse.query_log(
        &format!("{began}, read_rows, memory_usage, query"),
        &format!("type != 'QueryStart' AND {began} >= {}", calls[0].0),
    );
    let queries = log.lines().map(|line| {
        let fields: Vec<_> = line.splitn(4, '\t').collect();
        ([0, 1, 2].map(|at| fields[at].parse::<u64>().unwrap()), fields[3])
    });
    let queries: Vec<_> = queries.collect();
    let costs = calls.into_iter().zip(cases).map(|((start, reply, end), case)| {
        let mut cost = Cost { reply, own_rows: 0, bytes: 0, answer_rows: 0 };
        for ([_, rows, bytes], sql) in queries.iter().filter(|it| (start..end).contains(&it.0[0])) {
            cost.bytes = cost.bytes.max(*bytes);
            match sql.contains(&case.mark()) && !sql.starts_with("EXPLAIN") {
                true => cost.answer_rows += rows,
                false => cost.own_rows = cost.own_rows.max(*rows),
            }
        }
        cost
    });
    costs.collect()
}
