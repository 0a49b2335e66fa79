//! The `timeout` argument, with which a call asks for more or less time than usual.

use std::{sync::Arc, time::Duration};

use rmcp::model;
use serde_json::json;

use crate::{
    call::Call,
    error::{Kind, Result},
    output::Answer,
};

pub(in crate::tools) const TIMEOUT: &str = "Seconds for this call.";

/// Tells a model the operator's limits, if `tool` takes the argument.
pub(in crate::tools) fn describe(call: &Call, tool: &mut model::Tool) {
    let seconds =
        |span: Duration| json!(span.as_secs_f64().to_string().parse::<serde_json::Number>().ok());
    if tool.input_schema.get("properties").is_some_and(|all| all.get("timeout").is_some()) {
        let property = &mut Arc::make_mut(&mut tool.input_schema)["properties"]["timeout"];
        property["maximum"] = seconds(call.longest_timeout());
        property["description"] =
            format!("Seconds. Default {}.", call.timeout().as_secs_f64()).into();
    }
}

/// Runs `work` on the call as `seconds` changes it.
pub(in crate::tools) async fn run_within(
    call: Call,
    seconds: Option<f64>,
    work: impl AsyncFnOnce(Call) -> Result<Answer>,
) -> Result<Answer> {
    let call = match seconds {
        Some(seconds) => {
            call.with_timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))?
        }
        None => call,
    };
    let timeout = call.timeout();
    let longest = call.longest_timeout();
    let deadline = call.deadline();
    work(call).await.map_err(|error| {
        // Before the deadline, it was a limit in ClickHouse that ran out, which more time does not lift.
        let is_ours = error.kind == Kind::Timeout && tokio::time::Instant::now() >= deadline;
        if !is_ours || timeout >= longest || error.hint.is_none() {
            return error;
        }
        let offer = format!(" Or give a longer `timeout`, up to {} s.", longest.as_secs_f64());
        let hint = error.next_step().then(offer);
        error.hint(hint)
    })
}
