//! The tool from which the view gets its chart and its rows. No model is told of it.

use std::sync::Arc;

use rmcp::model::{self, JsonObject};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    arguments::object_schema,
    entry::placed,
    tool::{Running, Tool, annotations},
};
use crate::{
    call::{Call, Viewer},
    error::{Error, Kind, Result},
    output::{
        Answer, Summary,
        chart::{self, Choice},
        view,
    },
    tools::run_query::export,
};

/// The view's call is of one of the caller's own tools.
pub(super) struct ViewData {
    tool: Arc<dyn Tool>,
    /// The connection that the tool runs on, unless that is the default one.
    connection: Option<String>,
}

impl ViewData {
    pub(super) fn of(tool: Arc<dyn Tool>, arguments: &JsonObject) -> Self {
        let named = arguments.get("connection").filter(|_| tool.takes_connection());
        let connection = tool.own_connection().or_else(|| named?.as_str()).map(String::from);
        Self { tool, connection }
    }
}

/// The name and the arguments of the tool whose result the view asks for.
pub(super) fn shown(given: &JsonObject) -> (&str, &JsonObject) {
    let name = given.get("tool").and_then(Value::as_str).unwrap_or_default();
    (name, given.get("arguments").and_then(Value::as_object).unwrap_or(given))
}

#[derive(Deserialize)]
struct Arguments {
    /// As the model gave them to that tool.
    #[serde(default)]
    arguments: JsonObject,
    /// The id of the call that made the figure.
    #[serde(default)]
    figure: String,
    /// The view has its rows already when the person changes the chart.
    choice: Option<Choice>,
}

pub(super) fn definition() -> model::Tool {
    let properties =
        [("tool", "string"), ("arguments", "object"), ("figure", "string"), ("choice", "object")]
            .map(|(name, kind)| (name.into(), json!({ "type": kind })));
    let schema = object_schema(properties.into_iter().collect(), vec!["tool"]);
    let mut tool = model::Tool::new(view::DATA_TOOL, "For the view alone.", schema)
        .with_annotations(annotations(true));
    tool.meta = Some(view::data_tool_meta());
    tool
}

impl Tool for ViewData {
    fn name(&self) -> &str {
        view::DATA_TOOL
    }

    fn takes_connection(&self) -> bool {
        false
    }

    fn own_connection(&self) -> Option<&str> {
        self.connection.as_deref()
    }

    fn has_view(&self) -> bool {
        false
    }

    fn run(&self, call: Call, arguments: JsonObject) -> Running {
        Box::pin(run(self.tool.clone(), call, arguments))
    }
}

async fn run(tool: Arc<dyn Tool>, call: Call, given: JsonObject) -> Result<Answer> {
    let Arguments { mut arguments, figure: id, choice } = serde_json::from_value(given.into())
        .map_err(|error| {
            Kind::InvalidArgument
                .because(format!("The view's request is malformed: {error}."))
                .hint("Reload the view.")
        })?;
    let mut call = placed(&*tool, &call, &mut arguments)?;
    let kept = call.kept_figure(call.figure_key(tool.name(), tool.own_sql(), &id));
    let rerun = kept.is_none().then(|| call.id());
    let figure = match kept {
        Some(figure) => figure,
        None => {
            // To show a result again must never write another file.
            if tool.own_sql().is_none() {
                arguments.shift_remove(export::NAME);
            }
            call.viewer = Viewer::View;
            let answer = tool.run(call.clone(), arguments).await?;
            call.keep_figure(tool.name(), tool.own_sql(), answer.figure());
            answer.figure().cloned().ok_or_else(Error::internal)?
        }
    };
    let rows = if choice.is_some() && rerun.is_none() { 0 } else { call.caps().rows };
    let summary =
        Summary { row_count: Some(figure.rows()), cache_hit: Some(rerun.is_none()), export: None };
    let text = chart::for_view(figure, choice.unwrap_or_default(), rows, rerun).await?;
    Ok(Answer::ForView { text, summary })
}
