//! The tool from which the view gets its chart and its rows. No model is told of it.

use std::sync::Arc;

use rmcp::model::{self, JsonObject};
use serde::Deserialize;
use serde_json::json;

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

pub(super) const NAME: &str = "result_view_data";

/// The view's call is of one of the caller's own tools, which is this one.
pub(super) struct ViewData(pub(super) Arc<dyn Tool>);

#[derive(Deserialize)]
struct Arguments {
    /// As the model gave them to that tool.
    #[serde(default)]
    arguments: JsonObject,
    /// The view has its rows already when the person changes the chart.
    choice: Option<Choice>,
}

pub(super) fn definition() -> model::Tool {
    let object = json!({"type": "object"});
    let properties =
        [("tool", json!({"type": "string"})), ("arguments", object.clone()), ("choice", object)];
    let schema = object_schema(
        properties.map(|(name, it)| (name.into(), it)).into_iter().collect(),
        vec!["tool"],
    );
    let mut tool =
        model::Tool::new(NAME, "For the view alone.", schema).with_annotations(annotations(true));
    tool.meta = Some(view::data_tool_meta());
    tool
}

impl Tool for ViewData {
    fn name(&self) -> &str {
        NAME
    }

    fn takes_connection(&self) -> bool {
        false
    }

    fn has_view(&self) -> bool {
        false
    }

    fn run(&self, call: Call, arguments: JsonObject) -> Running {
        Box::pin(run(self.0.clone(), call, arguments))
    }
}

async fn run(tool: Arc<dyn Tool>, call: Call, given: JsonObject) -> Result<Answer> {
    let Arguments { mut arguments, choice } =
        serde_json::from_value(given.into()).map_err(|error| {
            Kind::InvalidArgument
                .because(format!("The view's request is malformed: {error}."))
                .hint("Reload the view.")
        })?;
    let key = call.figure_key(tool.name(), &arguments);
    let mut call = placed(&*tool, &call, &mut arguments)?;
    let kept = call.kept_figure(key);
    let is_rerun = kept.is_none();
    let figure = match kept {
        Some(figure) => figure,
        None => {
            // To show a result again must never write another file.
            if tool.own_sql().is_none() {
                arguments.shift_remove(export::NAME);
            }
            call.viewer = Viewer::View;
            let answer = tool.run(call.clone(), arguments).await?;
            call.keep_figure(key, answer.figure());
            answer.figure().cloned().ok_or_else(Error::internal)?
        }
    };
    let rows = if choice.is_some() { 0 } else { call.caps().rows };
    let summary =
        Summary { row_count: Some(figure.rows()), cache_hit: Some(!is_rerun), export: None };
    let text = chart::for_view(figure, choice.unwrap_or_default(), rows, is_rerun).await?;
    Ok(Answer::ForView { text, summary })
}
