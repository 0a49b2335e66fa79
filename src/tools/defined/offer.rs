//! A defined tool as one scope's callers see it and run it.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use rmcp::model::{self, JsonObject};

use super::{
    arguments::{Bound, bind},
    errors::{self, NARROW},
    schema,
};
use crate::{
    call::{Advice, CacheUse, Call, QueryOptions},
    clickhouse::ScopeSettings,
    config::ToolConfig,
    error::{Error, Result},
    output::chart::reading::Context,
    output::{Answer, Extras},
    sql::{Caps, Request, ValidatedQuery, params::template::Template},
    text::to_json,
    tools::framework::figures,
    tools::framework::tool::{Running, Tool, annotations},
};

/// What a tool runs.
#[derive(Clone, PartialEq)]
pub(super) struct ToolQuery {
    pub(super) template: Template,
    pub(super) title: Option<String>,
    pub(super) description: String,
    /// Changes with whatever the answer depends on beyond the SQL: a view's definition.
    pub(super) version: [u8; 32],
}

pub(in crate::tools) struct Offer {
    definition: model::Tool,
    /// Of the definition.
    pub(in crate::tools) digest: u64,
    connection: String,
    query: Result<Arc<ToolQuery>>,
    /// One call's query, if the SQL has SETTINGS of its own.
    with_settings: Option<ValidatedQuery>,
}

impl Offer {
    pub(super) fn new(config: &ToolConfig, query: ToolQuery) -> Self {
        let schema = schema::of(&query.template.parameters);
        let mut definition =
            model::Tool::new(config.name.clone(), query.description.clone(), schema)
                .with_annotations(annotations(true));
        definition.title.clone_from(&query.title);
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(to_json(&definition));
        let connection = config.connection.clone();
        let with_settings = with_settings(&query);
        Self { definition, digest, connection, with_settings, query: Ok(query.into()) }
    }

    /// One that is never listed, and whose every call says why it cannot run.
    pub(super) fn failing(config: &ToolConfig, error: Error) -> Self {
        let definition = model::Tool::new(config.name.clone(), "", JsonObject::new());
        Self {
            definition,
            digest: 0,
            connection: config.connection.clone(),
            query: Err(error),
            with_settings: None,
        }
    }

    /// Fails as each call would under these settings.
    pub(super) fn check(&self, scope_settings: &ScopeSettings) -> Result<()> {
        self.with_settings.as_ref().map_or(Ok(()), |query| scope_settings.check(query))
    }

    pub(in crate::tools) fn definition(&self) -> &model::Tool {
        &self.definition
    }

    pub(in crate::tools) fn description(&self) -> &str {
        self.definition.description.as_deref().unwrap_or_default()
    }
}

fn with_settings(ToolQuery { template, version, .. }: &ToolQuery) -> Option<ValidatedQuery> {
    let params = template.examples().into_iter().next()?;
    let request = Request::defined(template.sql.clone(), params, version).ok()?;
    let query = request.validate(Caps::INTERNAL).ok()?;
    let has_settings = query.setting_names().next().is_some();
    has_settings.then_some(query)
}

impl Tool for Offer {
    fn name(&self) -> &str {
        &self.definition.name
    }

    fn takes_connection(&self) -> bool {
        false
    }

    fn own_connection(&self) -> Option<&str> {
        Some(&self.connection)
    }

    fn own_sql(&self) -> Option<&str> {
        Some(&self.query.as_ref().ok()?.template.sql)
    }

    fn run(&self, call: Call, arguments: JsonObject) -> Running {
        let query = self.query.clone();
        let name = self.definition.name.clone();
        Box::pin(async move { run(call, &name, &*query?, arguments).await })
    }
}

async fn run(call: Call, name: &str, query: &ToolQuery, arguments: JsonObject) -> Result<Answer> {
    let Bound { params, is_fresh } = bind(&query.template.parameters, arguments)?;
    let request = Request::defined(query.template.sql.clone(), params, &query.version)?;
    call.set_request(&request);
    // Advice quotes tables' names, keys and values, which the tool's own rows may not show.
    let has_raw_sql = call.caller().has_raw_sql();
    let advice = if has_raw_sql { Advice::NotesAndHints } else { Advice::None };
    let options = QueryOptions::plain(call.caps()).cache(CacheUse::unless_fresh(is_fresh));
    let answered = call.fetch_for_figure(request.clone(), options.advice(advice), false).await;
    let answer = answered.map_err(|error| errors::for_caller(error, has_raw_sql))?;
    let extras = Extras { age: answer.age, when_cut: Some(NARROW), ..Extras::default() };
    // The SQL is the operator's, so the person is told only of the arguments.
    let context = || Context {
        source: name.into(),
        filters: request.params.iter().map(|(name, value)| format!("{name} = {value}")).collect(),
        ..Context::default()
    };
    let shown = Answer::Rows { rows: answer.rows.clone(), extras };
    Ok(figures::added(shown, &call, (&request, answer.rows), None, context))
}
