//! From a call's arguments to a value for each placeholder.

use rmcp::model::JsonObject;
use serde_json::Value;

use crate::{
    error::{Error, Kind, Result},
    sql::params::{Params, check_size, template::Parameter},
    tools::framework::unknown_arguments::{can_be_ignored, refusal},
};

const FRESH: &str = "fresh";

pub(super) struct Bound {
    pub(super) params: Params,
    pub(super) is_fresh: bool,
}

/// Null means left out, but an empty string or 0 is a value: it may be just what is asked for.
pub(super) fn bind(parameters: &[Parameter], mut given: JsonObject) -> Result<Bound> {
    check_size(&given)?;
    given.retain(|_, value| !value.is_null());
    let taken: Vec<_> = parameters.iter().map(|it| given.swap_remove(&it.notes.name)).collect();
    let is_fresh = match given.swap_remove(FRESH) {
        Some(Value::Bool(is_fresh)) => is_fresh,
        None => false,
        Some(other) => (other.as_str().and_then(|text| text.trim().to_lowercase().parse().ok()))
            .ok_or_else(|| Kind::InvalidArgument.because("`fresh` must be true or false."))?,
    };
    let names: Vec<_> = parameters.iter().map(|it| it.notes.name.as_str()).collect();
    let lower: Vec<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let lower: Vec<_> = lower.iter().map(String::as_str).collect();
    // Any name may be meant as a filter, without which the answer would be wrong and look right.
    let mut unknown = given.iter().filter(|(_, value)| *value != "");
    if let Some((name, _)) = unknown.find(|(name, it)| !can_be_ignored(name, it, &lower, true)) {
        return Err(refusal(name, &names));
    }
    let value = |(parameter, given): (&Parameter, Option<Value>)| {
        let value = match given {
            Some(value) => parameter.accept(&value).ok_or_else(|| fault(parameter, "must be"))?,
            None if parameter.is_required() => {
                return Err(fault(parameter, "is missing; it must be"));
            }
            None => parameter.notes.default.clone().unwrap_or_default(),
        };
        Ok((parameter.notes.name.clone(), value))
    };
    Ok(Bound { params: parameters.iter().zip(taken).map(value).collect::<Result<_>>()?, is_fresh })
}

fn fault(parameter: &Parameter, verb: &str) -> Error {
    let message = format!("`{}` {verb} {}.", parameter.notes.name, parameter.expected());
    let error = Kind::InvalidArgument.because(message);
    match &parameter.notes.description {
        Some(description) => error.hint(description.as_str()),
        None => error,
    }
}
