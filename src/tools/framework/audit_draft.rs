//! An audit line while its call runs.

use std::sync::Arc;

use rmcp::model::JsonObject;

use super::{
    arguments::{Parameter, Shape},
    subject::{LONGEST_NAME, Subject},
};
use crate::{
    call::Call,
    mcp::resources,
    sql::{LogText, Request, params::Params, targets::targets_in},
    telemetry::{
        audit::{
            Event, Line,
            trail::{Trail, statement},
        },
        traces::Span,
    },
    text::clip,
};

/// Of the arguments, it keeps only the SQL, the table and the connection, since nothing tells which
/// of the others are secret. Those that reach a query are recorded with it.
pub(super) struct AuditDraft {
    line: Line,
    trail: Arc<Trail>,
    sent: Option<(String, Params)>,
    /// The database, if given, and the table.
    table: Option<(Option<String>, String)>,
    default_database: String,
}

impl AuditDraft {
    pub(crate) fn new(
        subject: Subject,
        parameters: &[Parameter],
        arguments: &JsonObject,
        call: Option<&Call>,
        span: Option<&Span>,
    ) -> Self {
        let name = |argument| Some(clip(text(arguments, argument)?, LONGEST_NAME).into_owned());
        let takes_table = parameters.iter().any(|it| it.name == "table");
        let sql_parameter = parameters.iter().find(|it| it.shape == Shape::Sql);
        let (line, table) = match subject {
            Subject::Tool(_) => (
                Line { tool: subject.name(), ..Line::new(Event::ToolCall) },
                name("table").filter(|_| takes_table).map(|it| (name("database"), it)),
            ),
            Subject::Resource(_) => {
                let resource = subject.name();
                let table = resources::table_in(&resource).map(|(db, table)| (Some(db), table));
                (Line { resource, ..Line::new(Event::ResourceRead) }, table)
            }
        };
        let connection = name("connection").or(call.map(|call| call.connection_name().into()));
        let params = arguments.get("params").and_then(|params| params.as_object());
        Self {
            line: Line {
                call_id: call.map_or_else(|| format!("{:016x}", fastrand::u64(..)), Call::id),
                trace_id: span.map(Span::trace_id).unwrap_or_default(),
                caller: call.map(|call| call.caller().name.clone()).unwrap_or_default(),
                tenant: call.map(|call| call.caller().scope_settings.tenant()).unwrap_or_default(),
                connection: connection.unwrap_or_default(),
                ..line
            },
            trail: Arc::default(),
            sent: sql_parameter
                .and_then(|it| text(arguments, it.name))
                .map(|sql| (sql.into(), params.cloned().unwrap_or_default())),
            table,
            default_database: call.map(|call| call.default_database().into()).unwrap_or_default(),
        }
    }

    pub(super) fn trail(&self) -> Arc<Trail> {
        self.trail.clone()
    }

    pub(super) fn note_export(&mut self, name: String) {
        self.line.export = name;
    }

    /// `request` is what the tool made of the SQL that was sent, if it came so far.
    pub(super) fn into_line(self, request: Option<&Request>) -> Line {
        let Self { mut line, trail, sent, table, mut default_database } = self;
        let gathered = trail.gathered();
        if let Some((name, database)) = gathered.connection {
            (line.connection, default_database) = (name.to_string(), database.to_string());
        }
        line.queries = gathered.queries;
        line.sent = sent.map(|(sql, params)| {
            let (text, targets) = match request {
                Some(request) => (LogText::of(request), request.targets(&default_database)),
                None => (LogText::of_text(&sql), targets_in(&sql, &params, &default_database)),
            };
            statement(&text, &params, &targets)
        });
        line.table = table.map(|(database, table)| match database {
            None if table.contains('.') => table,
            database => format!("{}.{table}", database.unwrap_or(default_database)),
        });
        line
    }
}

fn text<'a>(arguments: &'a JsonObject, name: &str) -> Option<&'a str> {
    arguments.get(name)?.as_str().filter(|text| !text.is_empty())
}
