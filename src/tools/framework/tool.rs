//! What every tool is, whether it is built in or defined by an operator.

use futures_util::future::LocalBoxFuture;
use rmcp::model::{self, JsonObject, ToolAnnotations};

use super::arguments::{self, Arguments, Checked, Parameter};
use crate::{
    call::Call,
    error::Result,
    note::Note,
    output::{Answer, Audience},
};

pub(in crate::tools) type Running = LocalBoxFuture<'static, Result<Answer>>;

pub(in crate::tools) trait Tool: Send + Sync {
    fn name(&self) -> &str;

    /// Whether the caller chooses where it runs, with the `connection` argument.
    fn takes_connection(&self) -> bool;

    /// Whether the view can show its answer, which then has a figure.
    fn has_view(&self) -> bool {
        true
    }

    /// Asked only of a tool that takes `connection`.
    fn has_argument(&self, _name: &str) -> bool {
        true
    }

    /// Where a defined tool runs.
    fn own_connection(&self) -> Option<&str> {
        None
    }

    /// What a defined tool runs.
    fn own_sql(&self) -> Option<&str> {
        None
    }

    fn run(&self, call: Call, arguments: JsonObject) -> Running;
}

pub(in crate::tools) fn annotations(is_read_only: bool) -> ToolAnnotations {
    let annotations =
        ToolAnnotations::new().read_only(is_read_only).destructive(false).open_world(false);
    // MCP gives this hint a meaning only for a tool that changes something.
    if is_read_only { annotations } else { annotations.idempotent(true) }
}

/// Declares a tool that is compiled in, and whose arguments are an `A`.
pub(in crate::tools) struct Spec<A> {
    pub(in crate::tools) name: &'static str,
    pub(in crate::tools) title: &'static str,
    /// It is a note, since it may point to another tool.
    pub(in crate::tools) description: fn() -> Note,
    /// False only where a tool changes this server's own state.
    pub(in crate::tools) read_only: bool,
    /// Whether it takes the `connection` argument.
    pub(in crate::tools) reads_clickhouse: bool,
    /// Whether the interactive view can show its answer, which must then have a figure.
    pub(in crate::tools) has_view: bool,
    pub(in crate::tools) run: fn(Call, A) -> Running,
}

impl<A: Arguments + 'static> Spec<A> {
    pub(in crate::tools) fn tool(self) -> BuiltIn {
        let run = self.run;
        self.tool_running(run)
    }

    /// For a tool that needs more than its call.
    pub(in crate::tools) fn tool_running(
        self,
        run: impl Fn(Call, A) -> Running + Send + Sync + 'static,
    ) -> BuiltIn {
        let Self { name, title, description, read_only, reads_clickhouse, has_view, .. } = self;
        BuiltIn {
            name,
            title,
            description: description(),
            read_only,
            reads_clickhouse,
            has_view,
            parameters: A::PARAMETERS,
            run: Box::new(move |call, checked| run(call, A::take(checked))),
        }
    }
}

/// A [`Spec`] with the type of its arguments hidden, so that all tools fit in one list.
pub(in crate::tools) struct BuiltIn {
    name: &'static str,
    title: &'static str,
    description: Note,
    read_only: bool,
    reads_clickhouse: bool,
    has_view: bool,
    pub(super) parameters: &'static [Parameter],
    run: Box<dyn Fn(Call, Checked) -> Running + Send + Sync>,
}

impl BuiltIn {
    pub(super) fn definition(&self, audience: Audience) -> model::Tool {
        let description = audience.words(&self.description).unwrap_or_default();
        model::Tool::new(
            self.name,
            description,
            arguments::schema(self.name, self.parameters, audience),
        )
        .with_title(self.title)
        .with_annotations(annotations(self.read_only))
    }
}

impl Tool for BuiltIn {
    fn name(&self) -> &str {
        self.name
    }

    fn takes_connection(&self) -> bool {
        self.reads_clickhouse
    }

    fn has_view(&self) -> bool {
        self.has_view
    }

    fn has_argument(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.name == name)
    }

    fn run(&self, call: Call, given: JsonObject) -> Running {
        match arguments::check(given, self.parameters) {
            Ok(checked) => (self.run)(call, checked),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }
}
