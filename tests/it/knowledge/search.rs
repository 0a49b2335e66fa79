//! Search by question and by value.

use std::sync::LazyLock;

use crate::support::*;

static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE artists (artist_id UInt8, name String) ENGINE = MergeTree ORDER BY artist_id
         INSERT INTO artists VALUES (1, 'Moon Harbour Trio'), (2, 'The Kettles'), (3, 'Zoë')
         CREATE TABLE albums (album_id UInt8, artist_id UInt8, title String) ENGINE = MergeTree ORDER BY album_id
         INSERT INTO albums VALUES (1, 1, 'First Light'), (2, 1, 'Second Wind'), (3, 2, 'Boiling')
         CREATE TABLE tracks (track_id UInt8, album_id UInt8, mood Enum8('gloomy' = 1, 'upbeat' = 2)) ENGINE = MergeTree ORDER BY track_id
         INSERT INTO tracks VALUES (1, 1, 1), (2, 1, 1), (3, 3, 1)
         CREATE TABLE plays (track_id UInt8, plat LowCardinality(String), dur_ms UInt32, listener String, attrs Map(String, String)) ENGINE = MergeTree ORDER BY plat
         INSERT INTO plays SELECT 1 + number % 3, if(number < 149990, 'android', 'wristwatch'), number, concat('fan', toString(number)), map('speaker.volume', '3') FROM numbers(150000)
         CREATE TABLE label_source (id UInt64, imprint String) ENGINE = Memory
         INSERT INTO label_source VALUES (1, 'Nightjar Records')
         CREATE DICTIONARY labels (id UInt64, imprint String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB currentDatabase() TABLE 'label_source')) LAYOUT(FLAT()) LIFETIME(0)",
    )
});

fn search(client: &impl Mcp, query: &str) -> Reply {
    once_learnt(client, "search_schema", json!({"query": query, "database": *DATABASE}))
}

/// Each match as `table.column=value`.
fn matches(reply: &Reply) -> Vec<String> {
    let text = |it: &Value| {
        let [table, column, value] = ["table", "column", "value"].map(|key| it[key].as_str());
        let [column, value] = [column, value].map(Option::unwrap_or_default);
        format!("{}.{column}={value}", table.unwrap())
    };
    reply["matches"].as_array().unwrap().iter().map(text).collect()
}

#[test]
fn a_question_finds_its_tables_and_those_that_join_them() {
    let client = Setup::new().user("readonly1").stdio();
    let reply = search(&client, "How many times were songs by the Kettles played, by platform?");
    let found = matches(&reply);
    for wanted in ["artists.name=The Kettles", "plays.plat=", "albums.=", "tracks.="] {
        assert!(found.contains(&wanted.into()), "{wanted}: {found:?}");
    }
    let join = |from: &str, to: &str, key: &str| {
        let [from, to] = [from, to].map(|it| format!("{}.{it}", *DATABASE));
        json!({"from": from, "table": to, "on": {key: key}, "kind": "many-to-one", "matched": 1.0})
    };
    let joins = reply["joins"].as_array().unwrap();
    for wanted in [
        join("plays", "tracks", "track_id"),
        join("tracks", "albums", "album_id"),
        join("albums", "artists", "artist_id"),
    ] {
        assert!(joins.contains(&wanted), "{}", reply.text);
    }
    assert!(joins.len() == 3 && reply.text.len() < 3000, "{}", reply.text);

    for (query, best) in [
        ("duration in milliseconds", "plays.dur_ms="),
        ("harbour", "artists.name=Moon Harbour Trio"),
        ("zoe", "artists.name=Zoë"),
        ("print", "label_source.imprint="),
        // It is in no row.
        ("UPBEAT", "tracks.mood=upbeat"),
        // It is only in the last rows.
        ("wristwatches", "plays.plat=wristwatch"),
        ("speaker", "plays.attrs=speaker.volume"),
    ] {
        assert_eq!(matches(&search(&client, query))[0], best, "{query}");
    }
    assert!(
        matches(&search(&client, "nightjar")).contains(&"labels.imprint=Nightjar Records".into())
    );
}

#[test]
fn a_column_with_few_values_has_them_listed() {
    let client = Setup::new().database(&DATABASE).stdio();
    let plays = once_learnt(&client, "describe_table", json!({"table": "plays"}));
    assert_eq!(
        plays.each("columns", "values"),
        [json!([1, 2, 3]), json!(["android", "wristwatch"]), Value::Null, Value::Null, Value::Null]
    );
    assert_eq!(plays["columns"][4]["keys"], json!(["speaker.volume"]));
    assert!(!plays.notes().contains("more values"), "{}", plays.text);

    once_learnt(&client, "describe_table", json!({"table": "artists"}));
    once_learnt(&client, "describe_table", json!({"table": "albums"}));
    let hint = format!("`name` = 'The Kettles' in `{}.artists`, which joins on", *DATABASE);
    client.query("SELECT title FROM albums WHERE title = 'Kettles'").says("ok", &hint);
}

#[test]
fn a_restricted_key_is_shown_only_what_it_may_read() {
    let server = Setup::new().database(&DATABASE).scopes(json!({
        "all": {},
        "some": {
            "deniedTables": ["albums"], "allowedColumns": {"artists": ["artist_id"]},
            "maxConcurrentQueries": 1,
        },
    }));
    let server = server.http();
    let question = "Kettles Boiling plays";
    let open = search(&server.client_with("all"), question).text;
    assert!(open.contains("The Kettles") && open.contains("Boiling"), "{open}");
    let client = server.client_with("some");
    let replies = [
        search(&client, question),
        once_learnt(&client, "describe_table", json!({"table": "artists"})),
        once_learnt(&client, "describe_table", json!({"table": "tracks"})),
    ];
    for reply in &replies {
        let hidden = ["Kettles", "Boiling", "albums"];
        assert!(hidden.iter().all(|it| !reply.text.contains(it)), "{}", reply.text);
    }
    assert_eq!(replies[2].each("joins", "table"), [json!(format!("{}.plays", *DATABASE))]);
}
