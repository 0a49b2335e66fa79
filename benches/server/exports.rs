//! Ten million rows as a file, against fetching the same format straight from ClickHouse.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Write},
};

use crate::{database::Database, support::*};

const ROWS: u64 = 10_000_000;
const ROUNDS: usize = 3;
const QUERY: &str = "SELECT id, ts, kind, amount, note FROM shop.exported";
const BUFFER_BYTES: usize = 1 << 20;

pub(crate) fn run(database: &Database) -> String {
    database.clickhouse.run(&format!(
        "CREATE TABLE shop.exported AS shop.events
        INSERT INTO shop.exported SELECT number, toDateTime('2026-01-01', 'UTC') + number, ['view', 'cart', 'buy', 'refund'][number % 4 + 1], number % 1000 / 4, concat('note-', toString(number), '-end'), '' FROM numbers({ROWS})
        OPTIMIZE TABLE shop.exported FINAL"
    ));
    let formats = [("csv", "CSVWithNames"), ("jsonl", "JSONEachRow"), ("parquet", "Parquet")];
    let figures = formats.map(|(ours, theirs)| compare(database, ours, theirs));
    database.clickhouse.run("DROP TABLE shop.exported");
    figures.concat()
}

fn compare(database: &Database, format: &str, own_name: &str) -> String {
    let folder = tempfile::tempdir_in(scratch("")).unwrap();
    let setup = database.setup().env("CLICKHOUSE_MCP_EXPORT_DIR", folder.path().display());
    let process = Process::ours(setup.env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 120));
    let client = process.client();
    client.query("SELECT 1").says("ok", "[[1]]");
    let before = process.megabytes("VmRSS");
    let (mut our_bytes, mut direct_bytes) = (0, 0);
    let rounds = [(); ROUNDS].map(|()| {
        let direct = milliseconds(|| {
            let request = agent().post(database.clickhouse.url());
            let reply = request.send(format!("{QUERY} FORMAT {own_name}")).unwrap();
            assert_eq!(reply.status(), 200);
            let mut body = BufReader::with_capacity(BUFFER_BYTES, reply.into_body().into_reader());
            let file = File::create(folder.path().join("direct")).unwrap();
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, file);
            direct_bytes = io::copy(&mut body, &mut file).unwrap();
            file.flush().unwrap();
        });
        let empty = || {
            let files = fs::read_dir(folder.path()).unwrap();
            files.for_each(|file| fs::remove_file(file.unwrap().path()).unwrap());
        };
        empty();
        let ours = milliseconds(|| {
            let reply = client.call("run_query", json!({"query": QUERY, "export": format}));
            assert_has(&reply["export"], json!({"rows": ROWS, "truncated": false}));
            our_bytes = reply["export"]["bytes"].as_u64().unwrap();
        });
        empty();
        [ours, direct]
    });
    let [ours, direct] = [0, 1].map(|side| median(rounds.map(|round| round[side])));
    format!(
        "\n  {format}: {ours:.0} ms for {} MB; direct {direct:.0} ms for {} MB; {:.0}% of its speed; {:.1} MB more memory at the peak",
        our_bytes / 1_000_000,
        direct_bytes / 1_000_000,
        direct / ours * 100.0,
        process.megabytes("VmHWM") - before
    )
}
