//! A tool on offer, and a call to it.

use std::sync::Arc;

use rmcp::model::JsonObject;

use super::{connection_argument, record::Record, tool::Tool};
use crate::{
    actors::Session,
    call::{Call, Viewer},
    error::Result,
    output::{Audience, ToolResult, view},
    telemetry::ToolMetrics,
};

#[derive(Clone)]
pub(crate) struct OfferedTool {
    pub(in crate::tools) tool: Arc<dyn Tool>,
    pub(in crate::tools) metrics: Arc<ToolMetrics>,
}

/// The call on the connection that it runs on. The argument that names one is taken out.
pub(super) fn placed(tool: &dyn Tool, call: &Call, arguments: &mut JsonObject) -> Result<Call> {
    match tool.takes_connection() {
        true => connection_argument::take(call, arguments, |name| tool.has_argument(name)),
        false => tool.own_connection().map_or(Ok(call.clone()), |name| call.on(name)),
    }
}

impl OfferedTool {
    pub(crate) async fn call(
        &self,
        session: &Session,
        call: Call,
        mut arguments: JsonObject,
        record: &mut Record<'_>,
    ) -> Result<ToolResult> {
        let has_view = call.viewer == Viewer::ModelAndView && self.tool.has_view();
        let placed = placed(&*self.tool, &call, &mut arguments);
        let query = match self.tool.own_connection() {
            Some(_) => self.tool.own_sql(),
            None => arguments.get("query").and_then(|query| query.as_str()),
        };
        record.reaches_tool(self.metrics.clone(), query);
        placed.iter().for_each(|call| record.runs_on(call));
        let tool = self.tool.clone();
        let caller = call.caller().clone();
        let result = session.run(call, async move |call| {
            call.caller().count_call()?;
            let answer = tool.run(placed?, arguments).await?;
            let view = has_view.then(|| {
                call.keep_figure(tool.name(), tool.own_sql(), answer.figure());
                view::result_meta(tool.name(), &call.id())
            });
            Ok(ToolResult { view, ..answer.write(Audience::of(call.caller()), call.caps()).await })
        });
        let result = result.await.map_err(|error| {
            // A tool's error always has a next step, if only the usual one of its kind.
            let hint = error.next_step();
            Audience::of(&caller).error(error.hint(hint))
        });
        result.inspect(|result| record.answers_with(&result.summary))
    }
}
