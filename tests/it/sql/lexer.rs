//! Our lexer against ClickHouse's own, and the validator against any input.

use clickhouse_mcp_server::internals;

use crate::support::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "'", "''", "\"", "`", "\\", "\\'", "--", "//", "#", "# ", "#!", "/*", "*/", "\n", "\r", " ", "\t", "$", "$$", "$a$", "$1$",
    "a", "x", "b", "e", "p", "_", "0", "1", "0x", "0b", "1e", ".", "-", "+", ";", "(", ")", "[", "]", "{", "}", ",", "*", "/", "<", ">",
    "=", "!", ":", "|", "@", "?", "^", "%", "‘", "’", "“", "”", "−", "\u{a0}", "\u{feff}", "\u{2028}", "é", "\\G", "SELECT ", " FROM ",
    " SETTINGS ", " LIMIT ", " WITH ", " AS ", " IN ", " UNION ", " FORMAT ", "EXPLAIN ", "{p:Identifier}",
];

fn texts(seed: u64, count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text =
        || (0..random.usize(1..14)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
    (0..count).map(|_| text()).collect()
}

/// The tokens that matter, up to the first invalid one: after that both sides refuse.
fn significant(
    tokens: impl Iterator<Item = (usize, usize, String)>,
) -> Vec<(usize, usize, &'static str)> {
    let mut kept = Vec::new();
    for (start, end, kind) in tokens {
        match kind.as_str() {
            "Space" | "Whitespace" | "Comment" => {}
            "Text" | "StringLiteral" | "HereDoc" => kept.push((start, end, "text")),
            "QuotedName" | "QuotedIdentifier" => kept.push((start, end, "name")),
            "Word" | "BareWord" => kept.push((start, end, "word")),
            "Number" => kept.push((start, end, "number")),
            kind if kind == "Invalid" || kind.starts_with("Error") => {
                return [kept, vec![(start, 0, "invalid")]].concat();
            }
            _ => kept.push((start, end, "symbol")),
        }
    }
    kept
}

#[test]
fn splits_as_clickhouse_does() {
    // The older engines lack tokenizeQuery; the next test compares with them.
    let clickhouse = ClickHouse::empty(Engine::V26_7, &[]);
    // Pipes came after 26.7.
    let texts: Vec<_> = texts(1, 30_000).into_iter().filter(|text| !text.contains("|>")).collect();
    for batch in texts.chunks(2000) {
        let listed: Vec<_> = batch.iter().map(|text| format!("'{}'", hex::encode(text))).collect();
        let sql = format!(
            "SELECT toJSONString(arrayMap(t -> (t.1, t.2, toString(t.3)), tokenizeQuery(unhex(arrayJoin([{}]))))) FORMAT TSVRaw",
            listed.join(",")
        );
        let answers = clickhouse.run(&sql);
        assert_eq!(answers.lines().count(), batch.len());
        for (text, answer) in batch.iter().zip(answers.lines()) {
            let theirs: Vec<(usize, usize, String)> = serde_json::from_str(answer).unwrap();
            assert_eq!(
                significant(internals::tokens(text).into_iter()),
                significant(theirs.into_iter()),
                "{text:?}"
            );
        }
    }
}

/// normalizeQuery drops comments and the text of strings, by ClickHouse's own lexer.
#[test]
fn what_we_take_for_a_string_or_a_comment_is_never_run_as_sql() {
    const MARK: &str = "hidden";
    let is_hidden = |sql: &String| {
        let at = sql.find(MARK).unwrap();
        let token = internals::tokens(sql).into_iter().find(|(_, end, _)| *end > at).unwrap();
        matches!(&*token.2, "Text" | "Comment") && internals::validate(sql)
    };
    // Each text comes twice, so that whatever it opens may also be closed.
    let queries = texts(3, 15_000).into_iter().zip(["'", "--", "/*"].into_iter().cycle());
    let queries =
        queries.map(|(text, open)| format!("SELECT 1, {text} {open} {text} {MARK} */ --'"));
    let queries: Vec<_> = queries.filter(is_hidden).collect();
    assert!(queries.len() > 500);
    let proxy = Proxy::to(CLICKHOUSE.port);
    let client = Setup::at(&proxy.url()).stdio();
    for batch in queries.chunks(500) {
        let listed: Vec<_> = batch.iter().map(|sql| format!("'{}'", hex::encode(sql))).collect();
        let shown = CLICKHOUSE.run(&format!(
            "SELECT hex(sql) FROM (SELECT unhex(arrayJoin([{}])) AS sql) WHERE position(normalizeQuery(sql), '{MARK}') > 0",
            listed.join(",")
        ));
        for sql in shown.lines().map(|sql| String::from_utf8(hex::decode(sql).unwrap()).unwrap()) {
            // Where the lexers differ, the query is refused, or the comment is not sent.
            client.query(&sql);
            assert!(
                !String::from_utf8_lossy(&proxy.sent.lock().unwrap()).contains(MARK),
                "{sql:?}"
            );
        }
    }
    let reply = client.query("SELECT $a-$ ' $a-$, 42 -- '");
    assert_eq!(
        reply.outcome(),
        if ENGINE.at_least(25, 8) { "query_failed" } else { "invalid_argument" }
    );
}

#[test]
fn no_text_makes_the_validator_panic_or_admit_a_second_statement() {
    let mut accepted = 0;
    for text in texts(2, 60_000) {
        let sql = format!("SELECT {text} ; DROP TABLE t");
        if internals::validate(&sql) {
            accepted += 1;
            let (_, _, last) = internals::tokens(&sql).pop().unwrap();
            assert_eq!(last, "Comment", "{sql:?}");
        }
    }
    assert!(accepted > 100);
}
