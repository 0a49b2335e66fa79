//! The examples in an engine's own documentation of its functions.

use std::sync::LazyLock;

use clickhouse_mcp_server::internals;
use regex_lite::Regex;

use crate::support::*;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?is){text}")).unwrap()
}

static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern("``` ?sql[^\n]*\n(.*?)```"));
static QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[(\s]*(SELECT|WITH|FROM)\b"));
static CREATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\bCREATE (?:OR REPLACE )?(?:TABLE|DICTIONARY) (?:IF NOT EXISTS )?(\w+)\s")
});
/// Tables are made without the server's checks, so only the kinds that stay within the engine are.
static LOCAL_SET_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(INSERT INTO |CREATE .*(ENGINE\s*=?\s*(Memory|\w*Log|Join|(Aggregating)?MergeTree)\b|SOURCE\(CLICKHOUSE\(TABLE))",
    )
});
static REACHES_OUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(remote\w*|url|s3|file|Distributed|ai[a-z]+)\(|\bHOST\s+'"));

pub(crate) struct Example {
    /// The statements that make and fill its tables, whose names no other example uses.
    pub(crate) set_up: Vec<String>,
    pub(crate) queries: Vec<String>,
}

/// One for each function that has any, since a function's examples may share their tables.
pub(crate) fn examples(clickhouse: &ClickHouse) -> Vec<Example> {
    let texts = clickhouse.run(
        "SELECT examples FROM system.functions WHERE examples != '' GROUP BY examples ORDER BY min(name) FORMAT JSONCompactEachRow",
    );
    let example = |(number, line)| {
        let [text]: [String; 1] = serde_json::from_str(line).unwrap();
        let text = with_own_tables(&text, number);
        let blocks = BLOCK.captures_iter(&text);
        let (queries, mut set_up): (Vec<_>, Vec<_>) =
            blocks.flat_map(|block| statements(&block[1])).partition(|sql| QUERY.is_match(sql));
        set_up.retain(|sql| LOCAL_SET_UP.is_match(sql) && !REACHES_OUT.is_match(sql));
        Example { set_up, queries }
    };
    texts.lines().enumerate().map(example).collect()
}

/// Many examples call their table `test`, and all are made in one database.
fn with_own_tables(text: &str, number: usize) -> String {
    CREATE.captures_iter(text).fold(text.to_owned(), |text, created| {
        let name = Regex::new(&format!(r"\b{}\b", &created[1])).unwrap();
        name.replace_all(&text, format!("${{0}}_{number}")).into_owned()
    })
}

/// Each runs from its first token that is not a comment, up to its semicolon.
fn statements(script: &str) -> Vec<String> {
    let mut tokens = internals::tokens(script);
    tokens.retain(|(.., kind)| kind != "Space" && kind != "Comment");
    let statements = tokens.split(|(start, end, _)| &script[*start..*end] == ";");
    statements
        .filter_map(|tokens| Some(script[tokens.first()?.0..tokens.last()?.1].into()))
        .collect()
}
