//! `run_query` with `export`. Files are read by the csv crate, serde_json, ClickHouse and pyarrow.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];
const VALUES: &str = r#"SELECT toUInt64(18446744073709551615) AS u, toInt8(-5) AS i,
    toInt128('-170141183460469231731687303715884105728') AS wide, toDecimal64('-0.05', 4) AS d,
    toDecimal128('12345678901234567890.123456789', 10) AS long, toFloat32(0.5) AS f, true AS b,
    CAST(NULL AS Nullable(String)) AS nothing, '' AS empty, '\\N' AS n, 'a,"b"\n\té' AS text,
    unhex('ff00') AS bytes, '=1+1' AS `@formula`, toDate32('1969-12-31') AS day,
    toDateTime64('1969-12-31 23:59:59.25', 2, 'UTC') AS utc,
    toDateTime('2026-03-01 09:00:00', 'Asia/Tokyo') AS local, CAST('x' AS Enum8('x' = 1)) AS e,
    toUUID('00000000-0000-4000-8000-000000000001') AS id, [[1, NULL], [], [3]] AS lists,
    map('k\'', [1]) AS m, CAST((1, 'z') AS Tuple(a UInt8, `b c` String)) AS t"#;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("exports")
    }

    fn on(&self, setup: Setup) -> Setup {
        setup.env("CLICKHOUSE_MCP_EXPORT_DIR", self.path().display())
    }

    fn count(&self) -> usize {
        fs::read_dir(self.path()).unwrap().count()
    }
}

fn export(client: &impl Mcp, format: &str, sql: &str) -> Reply {
    client.call("run_query", json!({"query": sql, "export": format}))
}

fn download(url: &str) -> (http::response::Parts, Vec<u8>) {
    let (head, mut body) = agent().get(url).call().unwrap().into_parts();
    (head, body.read_to_vec().unwrap())
}

#[track_caller]
fn url(reply: &Reply) -> &str {
    reply["export"]["url"].as_str().unwrap()
}

#[track_caller]
fn file(reply: &Reply) -> Vec<u8> {
    let bytes = match reply["export"]["path"].as_str() {
        Some(path) => fs::read(path).unwrap(),
        None => download(url(reply)).1,
    };
    assert_eq!(reply["export"]["bytes"], bytes.len());
    bytes
}

/// With the header.
fn csv_rows(bytes: &[u8]) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(bytes);
    reader.deserialize().map(Result::unwrap).collect()
}

fn json_rows(bytes: &[u8]) -> Vec<Value> {
    str::from_utf8(bytes).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn from_parquet(select: &str, bytes: &[u8]) -> String {
    let name = format!("{}.parquet", unique());
    let insert = format!("INSERT INTO FUNCTION file('{name}', RawBLOB, 'a String') FORMAT RawBLOB");
    let sent = agent().post(CLICKHOUSE.url()).query("query", insert).send(bytes).unwrap();
    assert_eq!(sent.status(), 200);
    // ClickHouse otherwise reads a file's row groups in parallel, and gives them in any order.
    let in_order = "input_format_parquet_preserve_order = 1, max_threads = 1";
    CLICKHOUSE.run(&format!("SELECT {select} FROM file('{name}', Parquet) SETTINGS {in_order}"))
}

/// The column `n` of the file, which must have as many rows as the reply says.
#[track_caller]
fn numbers(reply: &Reply, format: &str) -> Vec<u64> {
    let bytes = file(reply);
    let numbers: Vec<u64> = match format {
        "csv" => csv_rows(&bytes)[1..].iter().map(|row| row[0].parse().unwrap()).collect(),
        "jsonl" => json_rows(&bytes).iter().map(|row| row["n"].as_u64().unwrap()).collect(),
        _ => from_parquet("n", &bytes).lines().map(|line| line.parse().unwrap()).collect(),
    };
    assert_eq!(reply["export"]["rows"], numbers.len());
    numbers
}

#[test]
fn values_are_exact_in_each_format_under_an_account_that_can_set_nothing() {
    let folder = Folder::new();
    let client = folder.on(Setup::new().user("readonly1")).stdio();

    let reply = export(&client, "csv", VALUES);
    reply.says("ok", "would run as a formula");
    let rows = csv_rows(&file(&reply));
    assert_eq!(rows[0][12], "'@formula");
    #[rustfmt::skip]
    assert_eq!(rows[1], [
        "18446744073709551615", "-5", "-170141183460469231731687303715884105728", "-0.05",
        "12345678901234567890.123456789", "0.5", "true", "", "", "\\N", "a,\"b\"\n\té",
        r#"{"hex":"ff00"}"#, "'=1+1", "1969-12-31", "1969-12-31 23:59:59.25", "2026-03-01 09:00:00",
        "x", "00000000-0000-4000-8000-000000000001", "[[1,null],[],[3]]", r#"{"k'":[1]}"#,
        r#"{"a":1,"b c":"z"}"#,
    ]);
    assert!(String::from_utf8(file(&reply)).unwrap().contains(r#"true,,"","\N""#));
    let path = Path::new(reply["export"]["path"].as_str().unwrap());
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(path), mode(&folder.path())), (0o600, 0o700));

    assert_has(
        &json_rows(&file(&export(&client, "jsonl", VALUES)))[0],
        json!({
            "u": "18446744073709551615", "i": -5, "d": "-0.05", "nothing": null, "empty": "",
            "n": "\\N", "text": "a,\"b\"\n\té", "bytes": {"hex": "ff00"}, "@formula": "=1+1",
            "lists": [[1, null], [], [3]], "m": {"k'": [1]}, "t": {"a": 1, "b c": "z"},
        }),
    );

    let reply = export(&client, "parquet", VALUES);
    assert_eq!(from_parquet("toUnixTimestamp(local)", &file(&reply)), "1772323200");
    let select = "u, i, d, long, nothing, hex(bytes), day, toUnixTimestamp64Milli(utc), lists, t.1";
    assert_eq!(
        from_parquet(select, &file(&reply)),
        "18446744073709551615\t-5\t-0.05\t12345678901234567890.123456789\t\\N\tFF00\t1969-12-31\t-750\t[[1,NULL],[],[3]]\t1"
    );

    let csv = |sql: &str| String::from_utf8(file(&export(&client, "csv", sql))).unwrap();
    assert_eq!(
        csv("SELECT 1 AS a, a, nan AS x, -inf AS y FORMAT JSON"),
        "\"a\",\"a_2\",\"x\",\"y\"\n1,1,nan,-inf\n"
    );
    assert_eq!(csv("SELECT 1 AS a WHERE 0"), "\"a\"\n");
    assert_eq!(csv("SELECT arrayJoin([NULL, 1]) AS a"), "\"a\"\n\"\"\n1\n");
    let totals = "FROM numbers(2) GROUP BY number WITH TOTALS ORDER BY a";
    assert_eq!(csv(&format!("SELECT count() AS a {totals}")), "\"a\"\n1\n1\n");
    let text = format!("SELECT repeat('x', sum(number)) AS a {totals}");
    assert_eq!(csv(&text), "\"a\"\n\"\"\n\"x\"\n");
    assert_eq!(export(&client, "csv", &text)["totals"], json!(["x"]));
    let inner = "SELECT number = 1 ? '' : 'x' AS a FROM numbers(3) WHERE number NOT IN (SELECT 9 GROUP BY 1 WITH TOTALS)";
    assert_eq!(csv(inner), "\"a\"\n\"x\"\n\"\"\n\"x\"\n");
    let view = format!("{}.v", CLICKHOUSE.database_with(&format!("CREATE VIEW v AS {text}")));
    assert_eq!(csv(&format!("SELECT * FROM {view}")), "\"a\"\n\"\"\n\"x\"\n");
    assert_eq!(client.query(&format!("SELECT * FROM {view}"))["rows"], json!([[""], ["x"]]));
    let blanks = "SELECT number % 7 < 5 ? '' : 'x' AS n FROM numbers(1000000)";
    assert_eq!(export(&client, "csv", blanks)["export"]["rows"], 1_000_000);
    if ENGINE.at_least(25, 8) {
        let mixed = "SELECT CAST(['a'',''b'] AS Dynamic) AS a, CAST('+1' AS Dynamic) AS b, CAST('007' AS Dynamic) AS c, CAST(-5 AS Dynamic) AS d";
        assert_eq!(csv(mixed).lines().nth(1).unwrap(), r#""[""a','b""]","'+1","007",-5"#);
    }
    export(&client, "csv", "SELECT sum(total) FROM orders").says("ok", "FINAL");
    export(&client, "csv", "SELECT 1 INTO OUTFILE 'x'").says("not_read_only", "");
    export(&client, "xlsx", "SELECT 1").says("invalid_argument", "csv, jsonl, parquet");
    client.query("SELECT * FROM events").says("ok", "pass `export`");
}

#[test]
#[ignore = "needs pyarrow, which .ci/run installs"]
fn pyarrow_reads_parquet() {
    let folder = Folder::new();
    let client = folder.on(Setup::new()).stdio();
    let read = |sql| {
        let reply = export(&client, "parquet", sql);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/read_parquet.py");
        let path = reply["export"]["path"].as_str().unwrap();
        let output = Command::new("python3").args([script, path]).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        serde_json::from_slice::<Value>(&output.stdout).expect(&errors)
    };
    let table = read(VALUES);
    assert_eq!(
        table["rows"],
        json!([{
            "u": u64::MAX, "i": -5, "wide": i128::MIN.to_string(), "d": "-0.0500",
            "long": "12345678901234567890.1234567890", "f": 0.5, "b": true, "nothing": null,
            "empty": "", "n": "\\N", "text": "a,\"b\"\n\té", "bytes": "b'\\xff\\x00'",
            "@formula": "=1+1", "day": "1969-12-31", "utc": "1969-12-31 23:59:59.250000+00:00",
            "local": "2026-03-01 00:00:00+00:00", "e": "x", "id": "00000000-0000-4000-8000-000000000001",
            "lists": [[1, null], [], [3]], "m": [["k'", [1]]], "t": {"a": 1, "b c": "z"},
        }])
    );
    assert_has(&table["types"], json!({"i": "int8", "d": "decimal128(18, 4)", "f": "float"}));
    assert_eq!(read("SELECT 'x' AS a WHERE 0"), json!({"types": {"a": "string"}, "rows": []}));

    let nested = read("SELECT CAST([(1, 'a')] AS Nested(x UInt8, y String)) AS a");
    assert_eq!(nested["rows"], json!([{"a": [{"x": 1, "y": "a"}]}]));

    let maps = read("SELECT map('k', 1, number = 1 ? 'k' : 'l', 2) AS m FROM numbers(2)");
    let pairs = |second| json!({"m": [{"key": "k", "value": 1}, {"key": second, "value": 2}]});
    assert_eq!(maps["rows"], json!([pairs("l"), pairs("k")]));

    // Enough for several row groups.
    let table = read(
        "SELECT number % 3 = 0 ? true : false AS b, nullIf(number % 5, 0) AS o, repeat('x', 200) AS s,
        arrayMap(i -> (i, range(i)), range(number % 4)) AS a FROM numbers(40000)",
    );
    let row = |n: u64| {
        let list: Vec<_> = (0..n % 4).map(|i| json!({"1": i, "2": Vec::from_iter(0..i)})).collect();
        let optional = Some(n % 5).filter(|rest| *rest > 0);
        json!({"b": n.is_multiple_of(3), "o": optional, "s": "x".repeat(200), "a": list})
    };
    assert!(table["rows"] == (0..40_000).map(row).collect::<Value>());
}

#[test]
fn a_file_is_cut_only_past_a_limit_and_says_so() {
    let folder = Folder::new();
    let setup = folder.on(Setup::new()).env("CLICKHOUSE_MCP_MAX_EXPORT_ROWS", 2000);
    let client = setup.env("CLICKHOUSE_MCP_MAX_EXPORT_BYTES", 100_000).stdio();
    let count = |rows| format!("SELECT number AS n FROM numbers({rows})");
    let query = "SELECT number AS n, n * n AS y FROM numbers(1200)";
    let both = client.call("run_query", json!({"query": query, "export": "csv", "chart": "line"}));
    assert_eq!((numbers(&both, "csv").len(), &both.image["type"]), (1200, &json!("image")));
    assert_has(&both.json, json!({"row_count": 10, "truncated": true, "chart": {"rows": 1200}}));
    for format in FORMATS {
        for (sql, rows, is_cut) in [
            (count(2000), 2000, false),
            (count(2001), 2000, true),
            (count(9000) + " LIMIT 1500", 1500, false),
            (count(9000) + " LIMIT 5000", 2000, true),
            (format!("{} UNION ALL {} WHERE 0", count(9_000_000_000u64), count(1)), 2000, true),
        ] {
            let reply = export(&client, format, &sql);
            assert_eq!(numbers(&reply, format), Vec::from_iter(0..rows), "{sql}");
            assert_eq!(reply["export"]["truncated"], is_cut, "{sql}");
            assert_eq!(reply.notes().contains("cut short"), is_cut);
            assert_eq!(reply["rows"], (0..10).map(|n| json!([n])).collect::<Value>());
        }
        let wide = "SELECT number AS n, hex(randomString(100)) AS s FROM numbers(2000)";
        let reply = export(&client, format, wide);
        reply.says("ok", "all that fit in 100000 bytes");
        assert!(numbers(&reply, format).into_iter().zip(0..).all(|(n, place)| n == place));
        assert!((90_000..=100_000).contains(&file(&reply).len()), "{}", reply.text);
    }
}

#[test]
fn a_failed_retried_or_stopped_export_leaves_no_part_of_a_file() {
    let (folder, broken) = (Folder::new(), Proxy::to(CLICKHOUSE.port));
    let urls = format!("{},{}", broken.url(), CLICKHOUSE.url());
    let server = folder.on(Setup::at(&urls)).http();
    let client = server.client();
    client.query("SELECT 1").says("ok", "");
    broken.set(Fault::CutAfter(400_000));
    let reply = export(&client, "csv", "SELECT number AS n FROM numbers(150000)");
    assert!(numbers(&reply, "csv").into_iter().eq(0..150_000));
    let kept = folder.count();

    // The error comes after more than ClickHouse buffers.
    let failing = "repeat('x', 1000 + throwIf(number = 9000, 'boom')) FROM numbers(9999) SETTINGS max_block_size = 100";
    for (format, more) in FORMATS.into_iter().zip(["", "1, ", "1, "]) {
        export(&client, format, &format!("SELECT {more}{failing}")).says("query_failed", "boom");
    }
    broken.set(Fault::None);
    let (mark, held) = (unique(), || server.metric("export_disk_bytes"));
    let bytes = reply["export"]["bytes"].as_f64().unwrap();
    let slow = format!(
        "SELECT repeat('x', 500000 + number) AS {mark} FROM numbers(6000) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1"
    );
    let begin = || {
        eventually("the last file is given up", || held() == bytes);
        let socket = client.begin(tool_call("run_query", json!({"query": slow, "export": "csv"})));
        eventually("rows are written", || held() > bytes);
        socket
    };
    drop(begin());
    CLICKHOUSE.wait_for_running(&mark, 0);
    let late = json!({"query": slow, "export": "csv", "timeout": 1});
    client.call("run_query", late).says("timeout", "1 s");
    let _socket = begin();
    server.signal(Signal::KILL);
    CLICKHOUSE.wait_for_running(&mark, 0);
    assert_eq!(folder.count(), kept);
}

#[test]
fn exports_obey_the_scope_and_a_link_ends_with_it() {
    let folder = Folder::new();
    let (scopes, audit) = (folder.0.path().join("scopes"), folder.0.path().join("audit"));
    let write_scopes = |rows: usize| {
        let analyst = json!({
            "name": "analyst", "allowedTables": ["users", "events"], "maxRowLimit": 3,
            "allowedColumns": {"users": ["id", "name"]}, "maxExportRows": rows,
        });
        let all = json!({"a-key": analyst, "b-key": {"maxExportRows": 9000}, "c-key": {}});
        fs::write(&scopes, all.to_string()).unwrap();
    };
    write_scopes(50);
    let setup = || {
        let setup = folder.on(Setup::new()).env("MCP_AUTH_SCOPES_FILE", scopes.display());
        setup.env("CLICKHOUSE_MCP_EXPORT_DISK_BYTES", 100_000).env("LOG_LEVEL", "debug")
    };
    let server = setup().env("CLICKHOUSE_MCP_AUDIT_LOG", audit.display()).http();
    let [analyst, other, plain] = ["a-key", "b-key", "c-key"].map(|key| server.client_with(key));
    let is_offered = |client: &HttpClient| {
        let tools = client.ask("tools/list", json!({}));
        tools["result"]["tools"][0]["inputSchema"]["properties"].get("export").is_some()
    };
    assert!(is_offered(&analyst) && !is_offered(&plain));
    export(&plain, "csv", "SELECT 1").says("forbidden", "maxExportRows");
    assert!(!plain.query("SELECT * FROM events").notes().contains("export"));

    // One caller cannot take all the space.
    let large = "SELECT repeat('x', 1000) FROM numbers(40)";
    let others = export(&other, "csv", large);
    export(&other, "csv", large).says("rate_limited", "no room");

    export(&analyst, "csv", "SELECT * FROM billing").says("forbidden", "");
    export(&analyst, "csv", "SELECT email FROM users").says("forbidden", "");
    let rows = |sql| csv_rows(&file(&export(&analyst, "csv", sql)));
    assert_eq!(rows("SHOW TABLES"), [["name"], ["events"], ["users"]]);
    assert_eq!(rows("WITH c AS (SELECT 1 AS x) SELECT * FROM c, c AS d")[0].len(), 2);
    for sql in ["DESCRIBE users", "SHOW CREATE TABLE users", "EXPLAIN SELECT id FROM users"] {
        let reply = export(&analyst, "csv", sql);
        assert_eq!(reply.outcome(), analyst.query(sql).outcome(), "{sql}");
        assert!(
            reply.outcome() != "ok" || !String::from_utf8_lossy(&file(&reply)).contains("email")
        );
    }
    let sql = "SELECT id, name FROM users ORDER BY id LIMIT 80";
    let reply = export(&analyst, "csv", sql);
    assert_has(&reply["export"], json!({"rows": 50, "truncated": true, "path": null}));
    assert_has(&reply.json, json!({"row_count": 3, "truncated": true, "cached": false}));
    analyst.query(sql).says("limit_too_large", "");

    let (link, (head, body)) = (url(&reply), download(url(&reply)));
    assert_eq!(csv_rows(&body)[50], ["49", "user49"]);
    let [name, token, ..] = link.rsplit('/').collect::<Vec<_>>()[..] else { panic!("{link}") };
    let saved_as = head.headers["content-disposition"].to_str().unwrap();
    assert!(name.starts_with("users-") && saved_as.starts_with("attachment; filename=\"users-20"));
    assert_eq!(head.headers["content-length"], body.len().to_string());
    assert_eq!(head.headers["cache-control"], "no-store");
    assert_eq!(head.headers["x-content-type-options"], "nosniff");
    let others_token = url(&others).rsplit('/').nth(1).unwrap();
    for wrong in [link.replace(token, others_token), link.replace(name, "..%2Fscopes")] {
        assert_eq!(download(&wrong).0.status, 404);
    }
    let audited = fs::read_to_string(&audit).unwrap();
    let lines = json_rows(audited.as_bytes());
    let lines: Vec<_> = lines.iter().filter(|line| line["export"] == name).collect();
    assert_has(lines[0], json!({"event": "tool_call", "caller": "analyst", "rows": 50}));
    assert_has(lines[1], json!({"event": "download", "callId": lines[0]["callId"]}));
    assert!(![audited, server.log_text(), server.get("/metrics").1].concat().contains(token));

    let secure = export(&analyst.header("X-Forwarded-Proto", "https"), "csv", "SELECT 1");
    assert!(url(&secure).starts_with(&format!("https://{}/exports/", server.address)));
    let second = setup().env("CLICKHOUSE_MCP_PUBLIC_URL", "https://example.test/a/").http();
    let public = export(&second.client_with("a-key"), "csv", "SELECT 1");
    assert!(url(&public).starts_with("https://example.test/a/exports/"));
    assert_eq!(download(&link.replace(&server.address, &second.address)).1, body);

    write_scopes(49);
    server.reload("scopes_reloaded");
    assert_eq!([link, url(&others)].map(|link| download(link).0.status), [404, 200]);
}

#[test]
fn clean_up_removes_only_our_own_expired_files() {
    let folder = Folder::new();
    fs::create_dir(folder.path()).unwrap();
    let ours = |id: &str| folder.path().join(format!("export-1-{}-{}", "a".repeat(12), id));
    let hex = |digit: &str| digit.repeat(24);
    let (outside, stale) = (folder.0.path().join("outside"), ours(&format!("{}.csv", hex("0"))));
    let renamed = folder.path().join(format!("mine-1-{}-{}-0000.csv", "a".repeat(12), hex("3")));
    let foreign =
        [renamed, folder.path().join("export-1.csv"), ours(&format!("{} (1).csv", hex("1")))];
    foreign.iter().chain([&outside, &stale]).for_each(|path| fs::write(path, "x").unwrap());
    symlink(&outside, ours(&format!("{}.csv", hex("2")))).unwrap();

    let server = folder.on(Setup::new()).env("CLICKHOUSE_MCP_EXPORT_TTL", 1).http();
    assert!(!stale.exists());
    let reply = export(&server.client(), "jsonl", "SELECT 1");
    eventually("the file expires", || folder.count() == 4);
    let (head, body) = download(url(&reply));
    assert_eq!((head.status.as_u16(), body.starts_with(b"This link has expired")), (410, true));
    assert!(foreign.iter().chain([&outside]).all(|path| path.exists()));

    let (is_ok, printed) = Setup::new().env("CLICKHOUSE_MCP_EXPORT_DIR", outside.display()).check();
    assert!(!is_ok && printed.contains("must be a folder"), "{printed}");
    export(&Setup::new().stdio(), "csv", "SELECT 1").says("invalid_argument", "EXPORT_DIR");
}

#[test]
fn parquet_keeps_a_repeated_key() {
    let folder = Folder::new();
    let scopes = json!({"key": {"allowedTables": ["events"], "maxExportRows": 10}});
    let server = folder.on(Setup::new()).scopes(scopes).http();
    let reply = export(&server.client_with("key"), "parquet", "SELECT map('k', 1, 'k', 2) AS m");
    reply.says("ok", "lists of keys and values: `m`");
    assert_eq!(from_parquet("arrayMap(it -> it.2, m)", &file(&reply)), "[1,2]");
}

#[test]
fn parquet_keeps_a_repeated_hour() {
    // Both times are 02:30 in Berlin, on the night that its clocks go back.
    let sql = "SELECT toDateTime(1792888200 + number * 3600, 'Europe/Berlin') AS t,
        [(toDateTime64(t, 3, 'Europe/Berlin'), 1)] AS inner, toString([t]) AS text
        FROM numbers(2) ORDER BY number DESC FORMAT JSON";
    let select = "toUnixTimestamp(t), toUnixTimestamp(inner[1].1), substring(text, 14, 5)";
    let folder = Folder::new();
    let scopes = json!({"key": {"allowedTables": ["events"], "maxExportRows": 100_000}});
    let server = folder.on(Setup::new().user("readonly1")).scopes(scopes).http();
    let client = server.client_with("key");
    assert_eq!(
        from_parquet(select, &file(&export(&client, "parquet", sql))),
        "1792891800\t1792891800\t02:30\n1792888200\t1792888200\t02:30"
    );
    // The first run is still going when it is given up, and the second is cut.
    let long = "SELECT number AS n, toDateTime(n, 'Asia/Tokyo') AS t FROM numbers(1e9)";
    let reply = export(&client, "parquet", &format!("{long} UNION ALL {long}"));
    assert_eq!(from_parquet("countIf(toUnixTimestamp(t) = n)", &file(&reply)), "100000");
    let wide = "SELECT toInt256(1), toDateTime(0, 'Asia/Tokyo') AS t";
    export(&client, "parquet", wide).says("ok", "local times with no zone, as in `rows`: `t`.");
}

#[test]
fn a_parquet_file_is_the_same_in_whichever_zone_its_times_are_shown() {
    let folder = Folder::new();
    let client = folder.on(Setup::new()).stdio();
    let values = VALUES.replace("'Asia/Tokyo'", "'UTC'");
    let more = "toDateTime(1792891800) AS zoneless, toNullable(toDateTime64(zoneless, 6)) AS fine,
        toIPv4('1.2.3.4'), toIPv6('::ffff:1.2.3.4'), [toIPv6('2001:db8::1')], toUInt128(-1), NULL, [],
        [nan, -inf, 1e300, 0.1, -0., 1e-7, 3], toDecimal32(10, 0), toDecimal32(10, 2), INTERVAL -1 DAY,
        [toFixedString('\\r''', 3)], toLowCardinality(toNullable('x')), [toDate('2149-06-06')],
        [CAST(-300 AS Enum16('it''s' = -300))], CAST((1, 2) AS Point), repeat('long', 100)";
    let [utc, berlin] = ["UTC", "Europe/Berlin"].map(|zone| {
        export(
            &client,
            "parquet",
            &format!("{values}, {more} SETTINGS session_timezone = '{zone}'"),
        )
    });
    assert_eq!(utc["rows"], berlin["rows"]);
    assert!(file(&utc) == file(&berlin));

    // The text of an error is as good as any other bytes for a row of one time.
    let failing = "SELECT toDateTime(number + throwIf(number = 900000, 'boom'), 'Asia/Tokyo') FROM numbers(999999)";
    export(&client, "parquet", failing).says("query_failed", "boom");
}

#[test]
fn a_value_of_a_mixed_column_keeps_its_type() {
    // These types are experimental before then.
    if !ENGINE.at_least(25, 8) {
        return;
    }
    let zips =
        json!(["10115", 10115, "true", true, "[1]", [1], "null", null, "2026-01-01", "", "'\t"]);
    let zips = zips.as_array().unwrap();
    let rows =
        zips.iter().zip(0..).map(|(zip, id)| json!({"id": id, "j": {"zip": zip}}).to_string());
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE t (id UInt8, j JSON, secret String) ENGINE = MergeTree ORDER BY id
        INSERT INTO t FORMAT JSONEachRow {}",
        rows.collect::<String>()
    ));
    let folder = Folder::new();
    let limited = json!({"allowedColumns": {"t": ["id", "j"]}, "maxExportRows": 100});
    for user in ["default", "readonly1"] {
        let scopes = json!({"open": {"maxExportRows": 100}, "limited": limited});
        let server = folder.on(Setup::new().user(user)).database(&database).scopes(scopes).http();
        for client in ["open", "limited"].map(|key| server.client_with(key)) {
            let sql = "SELECT j.zip AS z, j.zip, 'a,b' AS s FROM t ORDER BY id FORMAT JSON;";
            let expected: Vec<_> = zips.iter().map(|zip| json!([zip, zip, "a,b"])).collect();
            assert_eq!(client.query(sql)["rows"], json!(expected));
            let lines = json_rows(&file(&export(&client, "jsonl", sql)));
            assert_eq!(Vec::from_iter(lines.iter().map(|line| line["z"].clone())), *zips);
            let totals = "SELECT any(j.zip) FROM t WHERE id = 1 GROUP BY id WITH TOTALS";
            let reply = client.query(totals);
            reply.says("ok", "all given as text");
            assert_has(&reply.json, json!({"rows": [["10115"]], "totals": ["10115"]}));
            let variants = "SELECT CAST(toInt64(7), 'Variant(String, Int64)'), CAST('7', 'Variant(String, Date)')";
            assert_eq!(client.query(variants)["rows"], json!([[7, "7"]]));
        }
    }
}

#[test]
fn several_exports_with_very_long_rows_at_once_are_all_whole() {
    let folder = Folder::new();
    let server = folder.on(Setup::new()).http();
    let query = "SELECT repeat(repeat('x', 1000), 8000) AS long";
    let export = || server.client().call("run_query", json!({"query": query, "export": "csv"}));
    std::thread::scope(|scope| {
        for running in [0; 3].map(|_| scope.spawn(export)) {
            assert!(running.join().unwrap()["export"]["bytes"].as_u64() > Some(8_000_000));
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_export_past_the_limit_on_file_size_fails_and_the_server_lives() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let folder = Folder::new();
    let server = folder.on(Setup::new()).http();
    let limit = Rlimit { current: Some(100_000), maximum: Some(100_000) };
    prlimit(Some(Pid::from_child(&server.child)), Resource::Fsize, limit).unwrap();
    let arguments = json!({"query": "SELECT * FROM numbers(100000)", "export": "csv"});
    server.client().call("run_query", arguments).says("unavailable", "could not be written");
    assert_eq!(server.client().query("SELECT 1")["rows"], json!([[1]]));
}
