//! What every tool is, whether it is built in or defined by an operator.

use std::sync::OnceLock;

use futures_util::future::LocalBoxFuture;
use rmcp::model::{self, JsonObject, ToolAnnotations};

use super::arguments::{self, Arguments};
use crate::{actors::Fetched, call::Call, error::Result, output::Extras};

type Running = LocalBoxFuture<'static, Result<Output>>;

pub(in crate::tools) trait Tool: Send + Sync {
    fn name(&self) -> &str;

    fn definition(&self) -> &model::Tool;

    /// Whether the caller chooses where it runs, with the `connection` argument.
    fn takes_connection(&self) -> bool;

    /// Where a defined tool runs.
    fn own_connection(&self) -> Option<&str> {
        None
    }

    /// What a defined tool runs.
    fn own_sql(&self) -> Option<&str> {
        None
    }

    fn run(&self, call: Call, arguments: JsonObject) -> LocalBoxFuture<'static, Result<Output>>;
}

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) text: String,
    pub(crate) png: Option<Vec<u8>>,
    pub(in crate::tools) row_count: Option<usize>,
    pub(in crate::tools) cache_hit: Option<bool>,
    /// The name of the file that the call made.
    pub(in crate::tools) export: Option<String>,
}

impl Output {
    pub(crate) fn json(value: &impl serde::Serialize) -> Self {
        Self { text: crate::text::to_json(value), ..Self::default() }
    }

    pub(crate) fn rows(call: &Call, answer: &Fetched, extras: Extras) -> Self {
        let (text, row_count) =
            answer.rows.render(&Extras { age: answer.age, ..extras }, call.max_bytes());
        Self {
            text,
            row_count: Some(row_count),
            cache_hit: Some(answer.age.is_some()),
            ..Self::default()
        }
    }
}

pub(in crate::tools) fn annotations(is_read_only: bool) -> ToolAnnotations {
    ToolAnnotations::new()
        .read_only(is_read_only)
        .destructive(false)
        .idempotent(true)
        .open_world(false)
}

/// A tool that is compiled in, and whose arguments are an `A`.
pub(in crate::tools) struct Spec<A> {
    pub(crate) name: &'static str,
    pub(in crate::tools) title: &'static str,
    pub(in crate::tools) description: &'static str,
    /// False only where a tool changes this server's own state.
    pub(in crate::tools) read_only: bool,
    pub(in crate::tools) reads_clickhouse: bool,
    pub(crate) run: fn(Call, A) -> LocalBoxFuture<'static, Result<Output>>,
}

impl<A: Arguments + 'static> Spec<A> {
    pub(in crate::tools) fn tool(self) -> Box<dyn Tool> {
        let run = self.run;
        self.tool_running(run)
    }

    /// For a tool that needs more than its call.
    pub(in crate::tools) fn tool_running(
        self,
        run: impl Fn(Call, A) -> Running + Send + Sync + 'static,
    ) -> Box<dyn Tool> {
        Box::new(BuiltIn { spec: self, run: Box::new(run), definition: OnceLock::new() })
    }
}

struct BuiltIn<A> {
    spec: Spec<A>,
    run: Box<dyn Fn(Call, A) -> Running + Send + Sync>,
    definition: OnceLock<model::Tool>,
}

impl<A: Arguments> Tool for BuiltIn<A> {
    fn name(&self) -> &str {
        self.spec.name
    }

    fn definition(&self) -> &model::Tool {
        let Spec { name, title, description, read_only, .. } = self.spec;
        self.definition.get_or_init(|| {
            model::Tool::new(name, description, arguments::schema(A::PARAMETERS))
                .with_title(title)
                .with_annotations(annotations(read_only))
        })
    }

    fn takes_connection(&self) -> bool {
        self.spec.reads_clickhouse
    }

    fn run(&self, call: Call, given: JsonObject) -> LocalBoxFuture<'static, Result<Output>> {
        match arguments::check(given, A::PARAMETERS) {
            Ok(checked) => (self.run)(call, A::take(checked)),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }
}
