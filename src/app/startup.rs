//! What serving, `check` and `grants` all do first, and find out about each scope.

use std::sync::Arc;

use super::demo::Demo;
use crate::{
    auth::{Authenticator, Caller, Denial},
    call::{Backend, Call},
    config::{Config, ConnectionConfig},
    error::Result,
    policy::{ScopeFinding, discovery},
    text::list_some,
};

pub(crate) async fn authenticator(config: &Config) -> Result<Authenticator, String> {
    let authenticator = Authenticator::new(config)?;
    if config.http.is_some() {
        return Ok(authenticator);
    }
    match authenticator.process_caller().await {
        Ok(_) | Err(Denial::IssuerUnreachable) => Ok(authenticator),
        Err(Denial::BadClaim { fault, .. }) => {
            Err(format!("The token in MCP_API_KEY is refused. {fault}"))
        }
        Err(_) => Err(
            "MCP_API_KEY must be the key of one of the scopes, to serve on stdio (or add --http)"
                .into(),
        ),
    }
}

/// For a command that needs ClickHouse at once. The engine lives for as long as the result does.
pub(crate) async fn start_demo(config: &mut Config) -> Result<Demo, String> {
    let mut demo = Demo::start(config.libchdb.as_deref()).map_err(|error| error.to_string())?;
    Demo::configure(&mut config.default.clickhouse);
    config.default.clickhouse.urls.push(demo.url().await.map_err(|error| error.message)?);
    Ok(demo)
}

/// An unrestricted caller for each login that is used on `connection`, with the scopes that use it.
pub(crate) fn logins(
    connection: &ConnectionConfig,
    own_name: &str,
    authenticator: &Authenticator,
) -> Vec<(Arc<Caller>, Vec<Arc<Caller>>)> {
    let usual = &connection.clickhouse.login;
    let mut logins = vec![(Caller::unrestricted(own_name), Vec::new())];
    for caller in authenticator.callers().into_iter().filter(|it| it.may_use(&connection.name)) {
        match logins.iter_mut().find(|(first, _)| first.login(usual) == caller.login(usual)) {
            Some((_, scopes)) => scopes.push(caller),
            None => logins.push((caller.login_alone(&caller.name), vec![caller])),
        }
    }
    logins
}

/// How many tables the caller sees in the default database.
pub(crate) async fn count_tables(call: &Call) -> Result<usize> {
    Ok(discovery::tables(&call.catalogue(), Some(call.default_database())).await?.len())
}

/// What an operator should know of one restricted scope.
pub(crate) struct ScopeReport {
    /// Whether ClickHouse enforces it too.
    pub(crate) is_enforced: bool,
    pub(crate) enforcement: String,
    pub(crate) findings: Vec<ScopeFinding>,
}

/// `None` if the caller's scope restricts nothing.
pub(crate) async fn scope_report(
    backend: &Backend,
    caller: &Arc<Caller>,
    connection: &str,
) -> Option<ScopeReport> {
    let inspector = backend.inspect(caller.clone(), connection).ok()?;
    let name = &caller.name;
    let (is_enforced, enforcement) = match inspector.enforcement().await? {
        Ok(found) => (found.is_by_clickhouse(), found.describe(name)),
        Err(error) => (
            false,
            format!(
                "The scope of `{name}` is not enforced by ClickHouse, as far as can be told: its grants cannot be read. {error}"
            ),
        ),
    };
    // Under grants that enforce the scope, a hidden table is not seen at all.
    let unmatched = if is_enforced {
        Vec::new()
    } else {
        inspector.unmatched_rules().await.unwrap_or_default()
    };
    let mut findings = inspector.findings(name).await.unwrap_or_else(|error| {
        let cause = error.message_and_hint();
        vec![ScopeFinding::Fault(format!("The tables of `{name}` could not be examined: {cause}"))]
    });
    if !unmatched.is_empty() {
        findings.push(ScopeFinding::Warning(format!(
            "The scope of `{name}` restricts tables that do not exist, or that its login cannot see; check the spelling of: {}.",
            list_some(unmatched)
        )));
    }
    Some(ScopeReport { is_enforced, enforcement, findings })
}
