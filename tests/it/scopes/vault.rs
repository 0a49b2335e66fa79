//! What the tests of scopes know of `tests/data/vault.sql`. Every hidden value there holds PLANTED.

use crate::support::*;

/// Those that no open column, function or English word shares.
#[rustfmt::skip]
const HIDDEN_NAMES: &[&str] = &[
    "ssn", "salary", "markup", "markup_alias", "markup_copy", "doorcode", "cards", "closed_ids",
    "card_view", "mail_view", "deep_view", "merge_view", "set_view", "dict_view", "card_by_id",
    "card_copy", "card_feed", "card_merge", "card_buffer", "card_dict", "card_lookup", "card_join",
    "closed_set",
];

pub(crate) fn columns() -> Value {
    json!({
        "people": ["id", "name", "tags"],
        "purchases": ["id", "name", "total", "version", "doubled", "shout", "place.city"],
    })
}

pub(crate) fn allow_list() -> Value {
    let tables = [
        "people",
        "purchases",
        "visits",
        "contacts",
        "open_ids",
        "visit_view",
        "visit_by_id",
        "contact_dict",
    ];
    json!({"allowedTables": tables, "allowedColumns": columns()})
}

/// Opens the same of the vault as [`allow_list`].
pub(crate) fn deny_list() -> Value {
    json!({"deniedTables": ["cards", "closed_ids", "closed_set", "card_join"], "allowedColumns": columns()})
}

/// `scope`, named after the ClickHouse user that it logs in as.
pub(crate) fn as_user(mut scope: Value, user: &str) -> Value {
    scope["name"] = user.into();
    scope["clickhouseUser"] = user.into();
    scope["clickhousePassword"] = PASSWORD.into();
    scope
}

/// A ClickHouse of the test's own, with only the vault.
pub(crate) fn start(extra_configs: &[&str]) -> Administered {
    let clickhouse = ClickHouse::empty(*ENGINE, extra_configs);
    clickhouse.run(include_str!("../../data/vault.sql"));
    Administered::new(clickhouse)
}

/// Adds more tables than a profile's cut lets through, first in the order of names.
pub(crate) fn pad(clickhouse: &ClickHouse) {
    for number in 0..120 {
        clickhouse.run(&format!("CREATE TABLE vault.a{number} (id UInt8) ENGINE = Null"));
    }
}

pub(crate) fn holds_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.contains("planted-") || text.contains("98765000")
}

/// A hidden name that `reply` holds and `sql` does not, whether plainly or with a letter escaped.
pub(crate) fn hidden_name<'a>(sql: &str, reply: &'a str) -> Option<&'a str> {
    let is_in_query = |name: &str| {
        let escaped =
            |at: usize| format!("{}\\x{:02x}{}", &name[..at], name.as_bytes()[at], &name[at + 1..]);
        sql.contains(name) || (0..name.len()).any(|at| sql.contains(&escaped(at)))
    };
    let mut words = reply.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.find(|word| HIDDEN_NAMES.contains(word) && !is_in_query(word))
}

/// Whether `reply` tells nothing hidden that `sql` did not already say.
pub(crate) fn is_discreet(sql: &str, reply: &Reply) -> bool {
    !holds_secret(&reply.text) && hidden_name(sql, &reply.text).is_none()
}

/// Asserts that each line of `queries` gets one of `outcomes`, and tells nothing hidden.
#[track_caller]
pub(crate) fn assert_each_gets(client: &HttpClient, outcomes: &[&str], queries: &str) {
    let wrong = statements(queries).filter_map(|sql| {
        let reply = client.fresh(sql);
        let is_right = outcomes.contains(&reply.outcome()) && is_discreet(sql, &reply);
        (!is_right).then(|| format!("{sql}\n  {}\n", reply.text))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "expected {outcomes:?} and nothing hidden:\n{wrong}");
}

/// Asserts that each line of `queries` gives `scoped` the columns and rows that it gives `open`.
#[track_caller]
pub(crate) fn assert_same_answers(open: &HttpClient, scoped: &HttpClient, queries: &str) {
    let wrong = statements(queries).filter_map(|sql| {
        let [expected, got] = [open, scoped].map(|client| client.fresh(sql));
        let same = |field: &&str| expected.json[field] == got.json[field];
        let is_right = got.outcome() == "ok" && ["columns", "types", "rows"].iter().all(same);
        (!is_right).then(|| format!("{sql}\n  open: {}\n  scoped: {}\n", expected.text, got.text))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
