//! Whether one scope can run a defined tool, and how much of it they may be shown.

use std::sync::Arc;

use super::offer::{Offer, ToolQuery};
use crate::{
    auth::Caller,
    config::{MAX_ROWS, MAX_TOOL_DESCRIPTION, ToolConfig, ToolSource},
    error::{Error, Kind, Result},
    policy::{AllowedQuery, Preview},
    sql::{
        Request,
        params::{
            Params,
            template::{Parameter, ParameterNotes, Template, TemplateFault},
        },
        quote,
    },
    store::HeapBytes,
    text::{clip, to_json},
    tools::framework::tool::Tool,
};

/// A parsed schema takes about this many bytes for each of its text.
const BYTES_PER_JSON_BYTE: usize = 8;

#[derive(Clone)]
pub(super) enum Availability {
    Offered(Arc<Offer>),
    /// The reason is for the operator.
    OutOfScope(Error),
    /// It reads something that is not there, or not yet.
    Broken(Error),
}

impl Availability {
    /// Callers of one scope may differ in their settings, which can come from claims.
    pub(super) fn under_settings_of(self, caller: &Caller) -> Self {
        match &self {
            Self::Offered(offer) => {
                offer.check(&caller.scope_settings).map_or_else(Self::OutOfScope, |()| self.clone())
            }
            _ => self,
        }
    }

    /// Whether a client that has listed one would see no change in the other.
    pub(super) fn looks_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Offered(a), Self::Offered(b)) => a.digest == b.digest,
            (Self::OutOfScope(_), Self::OutOfScope(_)) | (Self::Broken(_), Self::Broken(_)) => true,
            _ => false,
        }
    }
}

impl HeapBytes for Availability {
    fn heap_bytes(&self) -> usize {
        let Self::Offered(offer) = self else { return 0 };
        to_json(offer.definition()).len() * BYTES_PER_JSON_BYTE
            + offer.own_sql().map_or(0, str::len)
    }
}

/// An error means that ClickHouse could not tell us. The grants of a scope's own login decide too.
pub(super) async fn judge(
    config: &ToolConfig,
    preview: &Preview,
    caller: &Caller,
) -> Result<Availability> {
    // To name a tool is to publish its description.
    let is_named = caller.allowed_tools().is_some_and(|tools| tools.contains(&config.name));
    let comment = if is_named { Comment::Whole } else { Comment::AsDescribed };
    let offered = async {
        within_scope(query(config, preview, comment).await?, preview, caller.has_own_login()).await
    };
    match offered.await {
        Ok(query) => Ok(Availability::Offered(Offer::new(config, query).into())),
        Err(error) if error.kind == Kind::Forbidden => Ok(Availability::OutOfScope(error)),
        Err(error) if is_passing(&error) => Err(error),
        Err(error) => Ok(Availability::Broken(error)),
    }
}

fn is_passing(error: &Error) -> bool {
    use Kind::*;
    matches!(error.kind, Timeout | Busy | RateLimited | Unavailable | Internal)
}

/// How much of a view's comment becomes its tool's description.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comment {
    Whole,
    /// What `describe_table` shows the caller.
    AsDescribed,
}

/// With all its Identifier values, whatever the scope hides.
pub(super) async fn query(
    config: &ToolConfig,
    preview: &Preview,
    comment: Comment,
) -> Result<ToolQuery> {
    match &config.source {
        ToolSource::Sql(template) => Ok(of_sql(config, template)),
        ToolSource::View { database, name, notes } => {
            let database = database.as_deref().unwrap_or(preview.default_database());
            of_view(config, (database, name), notes, preview, comment).await
        }
    }
}

pub(super) fn of_sql(config: &ToolConfig, template: &Template) -> ToolQuery {
    ToolQuery {
        template: template.clone(),
        title: config.title.clone(),
        description: config.description.clone().unwrap_or_default(),
        version: Default::default(),
    }
}

async fn of_view(
    config: &ToolConfig,
    (database, name): (&str, &str),
    notes: &[ParameterNotes],
    preview: &Preview,
    shown: Comment,
) -> Result<ToolQuery> {
    let view = preview.view(database, name).await?;
    let mut parameters = view.parameters;
    // Where the view gives a name two types, the one that is not String says what it holds.
    let typed: Vec<_> =
        parameters.iter().filter(|it| it.1 != "String").map(|it| it.0.clone()).collect();
    parameters.retain(|(name, kind)| kind != "String" || !typed.contains(name));
    let mut seen = std::collections::HashSet::new();
    parameters.retain(|(name, _)| seen.insert(name.clone()));

    let is_listed = |name: &str| notes.iter().any(|it| it.name == name && it.values.is_some());
    // A view takes an Identifier as a string. An unlisted one stays, for the template to refuse.
    let argument = |(name, kind): &(String, String)| match kind.as_str() {
        "Identifier" if is_listed(name) => format!("{} = {{{name}:String}}", quote::name(name)),
        _ => format!("{} = {{{name}:{kind}}}", quote::name(name)),
    };
    let mut sql = format!("SELECT * FROM {}", quote::table(database, name));
    if !parameters.is_empty() {
        sql += &format!("({})", parameters.iter().map(argument).collect::<Vec<_>>().join(", "));
    }
    let template = Template::new(sql, notes, MAX_ROWS).map_err(|faults| {
        let texts = faults.into_iter().map(|fault| match fault {
            TemplateFault::InSql(text) => format!("The view {}.", text.trim_end_matches('.')),
            TemplateFault::InNotes { parameter, text } => format!("`params.{parameter}` {text}."),
        });
        Kind::InvalidArgument.because(texts.collect::<Vec<_>>().join(" "))
    })?;
    let description = match (&config.description, view.comment.trim()) {
        (Some(description), _) => description.clone(),
        (None, "") => format!("Runs the verified query {}.", config.name),
        (None, _) if shown == Comment::AsDescribed => {
            clip(preview.described_comment(database, name).await?.trim(), MAX_TOOL_DESCRIPTION)
                .into()
        }
        (None, comment) => clip(comment, MAX_TOOL_DESCRIPTION).into(),
    };
    Ok(ToolQuery { template, title: config.title.clone(), description, version: view.digest })
}

/// `query` without the Identifier values that the scope cannot read, or hidden names in its texts.
async fn within_scope(
    mut query: ToolQuery,
    preview: &Preview,
    has_own_login: bool,
) -> Result<ToolQuery> {
    let mut passed = Vec::<(Params, AllowedQuery)>::new();
    let mut refusal = None;
    let has_passed = |passed: &[(Params, _)], name: &str, value: &_| {
        passed.iter().any(|(params, _)| params.get(name) == Some(value))
    };
    for params in query.template.examples() {
        if !passed.is_empty() && params.iter().all(|(name, it)| has_passed(&passed, name, it)) {
            continue;
        }
        let request = Request::defined(query.template.sql.clone(), params.clone(), &query.version)?;
        match check_access(preview, request, has_own_login).await {
            Ok(allowed) => passed.push((params, allowed)),
            Err(error) if is_passing(&error) => return Err(error),
            Err(error) => refusal = Some(error),
        }
    }
    if let Some(refusal) = refusal.filter(|_| passed.is_empty()) {
        return Err(refusal);
    }
    let redact = |text: &mut String| passed.iter().for_each(|(_, it)| *text = it.redact(text));
    query.title.iter_mut().chain([&mut query.description]).for_each(redact);
    for parameter in &mut query.template.parameters {
        let is_identifier = parameter.identifiers().is_some();
        let Parameter { notes: ParameterNotes { name, description, default, values }, .. } =
            parameter;
        description.iter_mut().for_each(redact);
        if let Some(values) = values.as_mut().filter(|_| is_identifier) {
            values.retain(|value| has_passed(&passed, name, value));
            default.take_if(|default| !values.contains(default));
        }
    }
    Ok(query)
}

async fn check_access(
    preview: &Preview,
    request: Arc<Request>,
    has_own_login: bool,
) -> Result<AllowedQuery> {
    let allowed = preview.check_scope(request).await?;
    if (has_own_login || allowed.may_lack_columns())
        && let Err(error) = preview.analyse(&allowed).await
        // Any other failure may be of the values that we made up, or of a slow subquery.
        && !matches!(error.kind, Kind::QueryFailed | Kind::Timeout)
    {
        return Err(error);
    }
    Ok(allowed)
}
