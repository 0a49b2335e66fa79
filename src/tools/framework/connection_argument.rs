//! The `connection` argument, which every built-in tool that reads ClickHouse takes.

use std::sync::Arc;

use rmcp::model::{self, JsonObject};
use serde_json::{Value, json};

use super::unknown_arguments::{ADDED_BY_CLIENTS, refusal};
use crate::{
    call::Call,
    config::DEFAULT_CONNECTION,
    error::{Kind, Result},
    text::{list_some, words},
};

const NAME: &str = "connection";

/// A name with one of these words, or its plural, says where to read.
#[rustfmt::skip]
const PLACE_WORDS: &[&str] = &[
    "backend", "clickhouse", "cluster", "conn", "connection", "datasource", "deployment", "dsn",
    "endpoint", "env", "environment", "host", "hostname", "instance", "region", "replica", "server",
    "service", "source", "stage", "target", "url", "warehouse",
];

/// With several connections and no `default`, any guess might answer from the wrong one.
fn is_required(call: &Call) -> bool {
    !call.caller().may_use(DEFAULT_CONNECTION) && call.connections().count() > 1
}

/// Takes the argument out of `arguments`, and gives the call on the connection that it names.
/// `is_own` tells the tool's other arguments.
pub(crate) fn take(
    call: &Call,
    arguments: &mut JsonObject,
    is_own: impl Fn(&str) -> bool,
) -> Result<Call> {
    let mut unknown = arguments.iter().filter(|(name, _)| *name != NAME && !is_own(name));
    if call.connections().count() > 1
        && let Some((name, _)) = unknown.find(|(name, value)| means_connection(call, name, value))
    {
        return Err(refusal(name, &[]).hint(format!(
            "Choose a ClickHouse with `connection`, which is one of: {}.",
            list_some(call.connections().map(|(name, _)| name))
        )));
    }
    match arguments.shift_remove(NAME) {
        Some(Value::String(name)) => choose(call, Some(&name)),
        None | Some(Value::Null) => choose(call, None),
        Some(other) => call.on(&other.to_string()),
    }
}

/// To ignore such an argument would be to answer from a ClickHouse that was not meant.
fn means_connection(call: &Call, name: &str, value: &Value) -> bool {
    if value.is_null() || value == "" || ADDED_BY_CLIENTS.contains(&name) {
        return false;
    }
    let names_another = value.as_str().map(str::trim).is_some_and(|text| {
        call.connections().any(|(it, _)| it != DEFAULT_CONNECTION && it.eq_ignore_ascii_case(text))
    });
    let is_place = |word: &String| PLACE_WORDS.contains(&word.trim_end_matches('s'));
    let is_marked_private = name.starts_with(['_', '$']);
    names_another || !is_marked_private && words(name).iter().any(is_place)
}

pub(crate) fn choose(call: &Call, name: Option<&str>) -> Result<Call> {
    match name.map(str::trim).filter(|name| !name.is_empty()) {
        Some(name) => call.on(name),
        None if is_required(call) => Err(Kind::InvalidArgument
            .because("`connection` is missing, and you have no default one.")
            .hint(format!(
                "Give one of: {}.",
                list_some(call.connections().map(|(name, _)| name))
            ))),
        None => Ok(call.clone()),
    }
}

/// False if `default` is all that the caller has.
pub(crate) fn is_offered(call: &Call) -> bool {
    call.connections().any(|(name, _)| name != DEFAULT_CONNECTION)
}

/// Adds the argument to `tools`, unless `default` is all that the caller has. Only the first
/// describes the connections, which would otherwise fill a model's context several times over.
pub(in crate::tools) fn offer<'a>(call: &Call, tools: impl Iterator<Item = &'a mut model::Tool>) {
    if !is_offered(call) {
        return;
    }
    let names: Vec<_> = call.connections().map(|(name, _)| name).collect();
    let usual = match is_required(call) {
        true => "Which ClickHouse to read.".to_owned(),
        false => format!("Which ClickHouse to read. Default: {}.", call.connection_name()),
    };
    let described = call.connections().filter_map(|(name, it)| Some(format!("\n{name}: {}", it?)));
    let mut descriptions: String = described.collect();
    for tool in tools {
        let description = format!("{usual}{}", std::mem::take(&mut descriptions));
        let schema = Arc::make_mut(&mut tool.input_schema);
        if let Some(properties) = schema.get_mut("properties") {
            properties[NAME] = json!({"type": "string", "enum": names, "description": description});
        }
        if is_required(call)
            && let Value::Array(required) = schema.entry("required").or_insert(json!([]))
        {
            required.push(NAME.into());
        }
    }
}
