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
    for batch in texts(1, 30_000).chunks(2000) {
        let listed: Vec<_> = batch.iter().map(|text| format!("'{}'", hex::encode(text))).collect();
        let sql = format!(
            "SELECT toJSONString(arrayMap(t -> (t.1, t.2, toString(t.3)), tokenizeQuery(unhex(arrayJoin([{}]))))) FORMAT TSVRaw",
            listed.join(",")
        );
        let answers = CLICKHOUSE.run(&sql);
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

#[test]
fn no_text_makes_the_validator_panic_or_admit_a_second_statement() {
    let mut admitted = 0;
    for text in texts(2, 60_000) {
        let sql = format!("SELECT {text} ; DROP TABLE t");
        if internals::validate(&sql) {
            admitted += 1;
            let (_, _, last) = internals::tokens(&sql).pop().unwrap();
            assert_eq!(last, "Comment", "{sql:?}");
        }
    }
    assert!(admitted > 100);
}
