//! The `connection` argument, which every built-in tool that reads ClickHouse takes.

use std::sync::Arc;

use rmcp::model::{self, JsonObject};
use serde_json::{Value, json};

use crate::{
    call::Call,
    config::DEFAULT_CONNECTION,
    error::{Kind, Result},
    text::list_some,
};

const NAME: &str = "connection";

/// With several connections and no `default`, any guess might answer from the wrong one.
fn is_required(call: &Call) -> bool {
    !call.caller().may_use(DEFAULT_CONNECTION) && call.connections().count() > 1
}

/// Takes the argument out of `arguments`, and gives the call on the connection that it names.
pub(crate) fn take(call: &Call, arguments: &mut JsonObject) -> Result<Call> {
    match arguments.shift_remove(NAME) {
        Some(Value::String(name)) => choose(call, Some(&name)),
        None | Some(Value::Null) => choose(call, None),
        Some(other) => call.on(&other.to_string()),
    }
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
