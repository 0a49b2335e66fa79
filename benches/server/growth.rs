//! How a restricted caller's costs grow with the catalogue and with the query.

use std::{thread, time::Duration};

use crate::{database::Database, support::*};

/// The median time and our mean CPU time for a call. The first call is shown apart, as it may
/// load the catalogue.
fn cost(process: &Process, call: impl Fn(usize)) -> String {
    const CALLS: usize = 21;
    let first = milliseconds(|| call(0));
    let [before, _] = process.running_and_queued();
    let time = median((1..=CALLS).map(|number| milliseconds(|| call(number))));
    let cpu = process.running_and_queued()[0].saturating_sub(before).as_secs_f64() * 1000.0
        / CALLS as f64;
    format!("{time:.1} ms, {cpu:.2} ms of our CPU (the first, {first:.0} ms)")
}

pub(crate) fn many_tables(_: &Database) -> String {
    let figures = [100, 1000, 10_000].map(|count| {
        let database = Database::start();
        database.add_tables("many", count);
        let tenth: Vec<_> = (0..count).step_by(10).map(|number| format!("t{number}")).collect();
        let scope = json!({"allowedTables": tenth, "allowedColumns": {"t0": ["id", "ts"]}});
        let setup = database.setup().database("many").env("CACHE_TTL_MS", 0);
        let process = Process::ours(setup.scopes(json!({KEY: scope, "open": {}})));
        let open = process.client().header("Authorization", "Bearer open");
        let scoped = process.client_with_key();
        let on_table = |client: &HttpClient, tool: &str, part: &str| {
            cost(&process, |_| client.call(tool, json!({"table": "t0"})).says("ok", part))
        };
        let query = |n| {
            scoped.query(&format!("SELECT count() + {n} FROM t0")).says("ok", &format!("[[{n}]]"))
        };
        let total = format!("\"total_tables\":{}", tenth.len());
        let lines = [
            ("describe_table, open", on_table(&open, "describe_table", "Null")),
            ("aggregate, open", on_table(&open, "aggregate", "bucket")),
            ("describe_table", on_table(&scoped, "describe_table", "Null")),
            ("aggregate", on_table(&scoped, "aggregate", "bucket")),
            ("a query", cost(&process, query)),
            (
                "list_tables",
                cost(&process, |_| scoped.call("list_tables", json!({})).says("ok", &total)),
            ),
            ("SHOW TABLES", cost(&process, |_| scoped.query("SHOW TABLES").says("ok", "t10"))),
        ];
        lines.map(|(name, cost)| format!("\n  {count} tables, {name}: {cost}")).concat()
    });
    figures.concat()
}

/// The most CPU time that the server spends on `work` while another caller's ping waits.
fn longest_hold(process: &Process, work: impl FnOnce() + Send) -> Duration {
    let other = process.client_with_key();
    thread::scope(|scope| {
        let (working, mut longest) = (scope.spawn(work), Duration::ZERO);
        while !working.is_finished() {
            let [before, _] = process.running_and_queued();
            other.exchange(request("ping", json!({})));
            longest = longest.max(process.running_and_queued()[0].saturating_sub(before));
        }
        longest
    })
}

/// Linear cost takes four times as long for the second size.
pub(crate) fn long_inputs(_: &Database) -> String {
    const SIZES: [usize; 2] = [62_000, 248_000];
    // The start, the part that repeats with `#` for its number, and the end.
    const INPUTS: [(&str, &str, &str); 12] = [
        ("SELECT 1", " OFFSET 1", ""),
        ("SELECT 1 IN ", "a.", "a"),
        ("WITH ", "c# AS(SELECT 1),", "z AS(SELECT 1) SELECT 1"),
        ("WITH a AS(SELECT 1)", ",c# AS(FROM a,a,a,a SELECT 1)", " SELECT 1"),
        ("SELECT 1 FROM ", "t#,", "events"),
        ("SELECT 1 FROM ", "events,", "hidden"),
        ("SELECT ", "1 IN n#,", "1"),
        ("SELECT ", "id a#,", "id FROM events LIMIT 1"),
        ("SELECT *", " APPLY(x->x)", " FROM numbers(1)"),
        ("SELECT ", "count()OVER(ORDER BY 1),", "1"),
        ("SELECT ", "arrayReduce('max',[1]),", "1"),
        ("SELECT 1", " UNION ALL(WITH c# AS(SELECT 1)FROM c# SELECT 1)", ""),
    ];
    // Its own, since ClickHouse may go on analysing one of these long after the call has ended.
    let database = Database::start();
    let scope = json!({"allowedTables": ["events"], "allowedColumns": {"events": ["id"]}});
    let setup = database.setup().env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 10);
    // With more, a ping would not wait for the work that is measured.
    let setup = setup.env("CLICKHOUSE_MCP_THREADS", 1);
    let process = Process::ours(setup.scopes(json!({ KEY: scope })));
    let client = process.client_with_key();
    client.query("SELECT count() FROM events").says("ok", "2000000");
    let figures = INPUTS.map(|(start, part, end)| {
        let [small, large] = SIZES.map(|size| {
            let mut sql = start.to_owned();
            for number in 0.. {
                if sql.len() >= size {
                    break;
                }
                sql += &part.replace('#', &number.to_string());
            }
            let [before, _] = process.running_and_queued();
            let reply = client.query(&format!("{sql}{end}"));
            let cpu = process.running_and_queued()[0].saturating_sub(before);
            // Another text, so that nothing remembered is used.
            let held = longest_hold(&process, || drop(client.query(&format!("{sql}{end} --"))));
            format!("{cpu:.1?}, at most {held:.1?} at a stretch ({})", reply.outcome())
        });
        format!("\n  {start}{part}…: {small}, then {large}")
    });
    format!("our CPU for {} and {} bytes{}", SIZES[0], SIZES[1], figures.concat())
}
