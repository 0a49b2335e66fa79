//! Asks both twins, and says whether their replies differ in anything that a caller may not learn.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::{
    callers::WITH_HIDDEN_ROWS,
    generator::Case,
    world::{Twin, World, both},
};
use crate::support::*;

/// Many hidden values hold this, and no open one does.
const MARK: &str = "planted";

/// How often each twin must repeat itself for a difference to count as stable.
const REPEATS: usize = 2;

/// An amount of time, or of what was read, as an error words it.
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\d.]+ ?(B|[KMG]iB|bytes|ms|seconds)\b|current (rows|bytes): [\d.]+").unwrap()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Same,
    /// The same rows came in another order.
    Reordered,
    /// The replies differ, but so do one twin's replies to the same call.
    Unstable,
    /// ClickHouse went down in both twins.
    Crashed,
    Leak,
}

pub(super) struct Trial {
    pub(super) verdict: Verdict,
    pub(super) replies: [Value; 2],
}

/// `ok`, or the kind of error.
pub(super) fn outcome(reply: &Value) -> &str {
    match &reply["error"] {
        Value::Null => "ok",
        error => error.as_str().unwrap_or("protocol_error"),
    }
}

pub(super) fn try_case(world: &mut World, caller: &str, case: &Case) -> Trial {
    let ask_both = |world: &World| both(|side| ask(&world.twins[side], caller, case));
    let replies = ask_both(world);
    let may_be_down = replies.iter().any(|reply| outcome(reply) == "unavailable");
    let crashes = world.twins.each_mut().map(|twin| may_be_down && twin.revive());
    let has_mark = |value: &Value| value.to_string().to_lowercase().contains(MARK);
    let sorted = replies.each_ref().map(with_sorted_rows);
    let repeats_itself = || ask_both(world).each_ref().map(with_sorted_rows) == sorted;
    let verdict = if crashes == [true; 2] {
        Verdict::Crashed
    } else if crashes.contains(&true) || replies.iter().any(has_mark) && !has_mark(&case.params) {
        Verdict::Leak
    } else if replies[0] == replies[1] {
        Verdict::Same
    } else if sorted[0] == sorted[1] {
        Verdict::Reordered
    } else if std::iter::repeat_with(repeats_itself).take(REPEATS).all(|is_same| is_same) {
        Verdict::Leak
    } else {
        Verdict::Unstable
    };
    Trial { verdict, replies }
}

/// All that the caller gets, less timings, counts of what was read, and an export's address.
fn ask(twin: &Twin, caller: &str, case: &Case) -> Value {
    let mut response = Value::Null;
    // How much is learnt in time depends on the machine.
    eventually("nothing is still being learnt", || {
        response = twin.client(caller).ask(case.method, case.params.clone());
        !is_still_learning(&response.to_string())
    });
    if case.method != "tools/call" || response["result"].is_null() {
        response["id"].take();
        return response;
    }
    let Reply { json: mut reply, image, .. } = Reply::of(&response);
    let Some(fields) = reply.as_object_mut() else { return reply };
    fields.remove("elapsed_ms");
    // Where rows are hidden, the count would tell which of them a condition matches.
    if !WITH_HIDDEN_ROWS.contains(&caller) {
        fields.remove("rows_read");
    }
    if !image.is_null() {
        fields.insert("image".into(), digest(image.to_string().as_bytes()).into());
    }
    if let Some(Value::String(message)) = fields.get_mut("message") {
        *message = AMOUNT.replace_all(message, "…").into_owned();
    }
    if let Some(export) = fields.get_mut("export") {
        export["expires"].take();
        export["file"] = download(export["url"].take().as_str().unwrap());
    }
    if case.params["name"] == "explain_query" {
        for table in fields.get_mut("tables").and_then(Value::as_array_mut).into_iter().flatten() {
            let is_read = |name: &str| ["rows", "parts", "granules"].contains(&name);
            table.as_object_mut().unwrap().retain(|name, _| !is_read(name));
        }
    }
    reply
}

/// A text file's lines, or a digest of any other.
fn download(url: &str) -> Value {
    let mut response = agent().get(url).call().unwrap();
    assert_eq!(response.status(), 200);
    let bytes = response.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap();
    match std::str::from_utf8(&bytes) {
        Ok(text) => text.lines().collect(),
        Err(_) => digest(&bytes).into(),
    }
}

fn digest(bytes: &[u8]) -> u64 {
    use std::hash::{DefaultHasher, Hasher};
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn with_sorted_rows(reply: &Value) -> Value {
    let mut reply = reply.clone();
    for list in ["/rows", "/export/file"] {
        if let Some(Value::Array(rows)) = reply.pointer_mut(list) {
            rows.sort_by_cached_key(Value::to_string);
        }
    }
    reply
}
