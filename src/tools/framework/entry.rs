//! A tool on offer, and a call to it.

use std::sync::Arc;

use rmcp::model::JsonObject;

use super::{connection_argument, record::Record, tool::Tool};
use crate::{
    actors::Session,
    call::Call,
    error::Result,
    output::{Audience, ToolResult},
    telemetry::ToolMetrics,
};

#[derive(Clone)]
pub(crate) struct OfferedTool {
    pub(in crate::tools) tool: Arc<dyn Tool>,
    pub(in crate::tools) metrics: Arc<ToolMetrics>,
}

impl OfferedTool {
    pub(crate) async fn call(
        &self,
        session: &Session,
        call: Call,
        mut arguments: JsonObject,
        record: &mut Record<'_>,
    ) -> Result<ToolResult> {
        let placed = match self.tool.takes_connection() {
            true => connection_argument::take(&call, &mut arguments, |name| {
                self.tool.has_argument(name)
            }),
            false => self.tool.own_connection().map_or(Ok(call.clone()), |name| call.on(name)),
        };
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
            Ok(answer.write(Audience::of(call.caller()), call.caps()).await)
        });
        let result = result.await.map_err(|error| {
            // A tool's error always has a next step, if only the usual one of its kind.
            let hint = error.next_step();
            Audience::of(&caller).error(error.hint(hint))
        });
        result.inspect(|result| record.answers_with(&result.summary))
    }
}
