//! `grants`: prints the SQL for a ClickHouse role that mirrors each restricted scope.

use std::{collections::HashSet, io::Write, sync::Arc};

use super::startup;
use crate::{
    auth::{Authenticator, Caller},
    call::Backend,
    config::{Config, ConnectionConfig},
    sql::quote,
    text::{list_some, to_json},
};

const PREAMBLE: &str = "\
-- Run this as an administrator. Running it again is safe.
-- A role narrows an account only if the account has no grants of its own: see SHOW GRANTS.
-- At readonly=1, stopping a query needs SELECT on system.processes, which no role here has.
-- GRANT cannot close system.tables and its kin, nor set row or rate limits. The server does that.
-- Nor can it close a Set table after IN or, on some versions, a Join table to joinGet. The server does.";

/// `account` takes the place of each connection's user as the one to grant the roles to.
pub(crate) async fn run(
    mut config: Config,
    is_demo: bool,
    account: Option<String>,
    only: Option<String>,
) -> Result<(), String> {
    let _demo = if is_demo { Some(startup::start_demo(&mut config).await?) } else { None };
    let is_wanted = |name: &str| only.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(name));
    let wanted: Vec<_> = config.connections().filter(|it| is_wanted(&it.name)).collect();
    if wanted.is_empty() {
        let names = list_some(config.connections().map(|it| &it.name));
        return Err(format!("--connection must be one of: {names}."));
    }
    let mut callers = Authenticator::new(&config)?.callers();
    callers.retain(|caller| caller.is_restricted());
    let backend = Backend::start(&config)?;
    let mut lines = Vec::new();
    for connection in &wanted {
        let roles = roles(&backend, connection, &callers, account.as_deref()).await?;
        if wanted.len() > 1 && !roles.is_empty() {
            let name = &connection.name;
            lines.push(format!("\n-- Run the next part only on the connection `{name}`. `grants --connection {name}` prints it alone."));
        }
        lines.extend(roles);
    }
    let script = if lines.is_empty() {
        "-- No scope restricts tables or columns, so no role is needed.".into()
    } else {
        format!("{PREAMBLE}\n{}", lines.join("\n"))
    };
    writeln!(std::io::stdout(), "{script}").map_err(|error| error.to_string())
}

/// The lines that make the role of each of `callers` who may use `connection`.
async fn roles(
    backend: &Backend,
    connection: &ConnectionConfig,
    callers: &[Arc<Caller>],
    account: Option<&str>,
) -> Result<Vec<String>, String> {
    let mut lines = Vec::new();
    let mut roles = HashSet::new();
    for caller in callers.iter().filter(|caller| caller.may_use(&connection.name)) {
        let name = format!("mcp_{}", caller.name);
        let role = quote::name(&name);
        if caller.scope_settings.is_tenant() && !caller.has_allowed_tables() {
            lines.push(format!(
                "\n-- No role {role}: this tenant's scope has no allowedTables, so the role would open tables that have no row policy. Keep the account's own grants, or add allowedTables."
            ));
            continue;
        }
        if !roles.insert(name.clone()) {
            return Err(format!(
                "Two restricted scopes would share the role {role}. Give each its own `name`."
            ));
        }
        let user = caller.own_user().or(account).unwrap_or(&connection.clickhouse.login.user);
        // The scope's own login may have no rights yet, or take a role that is still to be made.
        let grants = async {
            backend.inspect(caller.rules_alone(), &connection.name)?.role_grants(&name).await
        };
        let grants = grants.await.map_err(|error| error.message_and_hint())?;
        lines.extend([
            format!("\n-- In the scope, set \"clickhouseRole\": {}. Then run `clickhouse-mcp-server check`.", to_json(&name)),
            format!("CREATE ROLE IF NOT EXISTS {role};"),
            format!("REVOKE ALL ON *.* FROM {role};"),
        ]);
        lines.extend(grants);
        lines.push(format!("GRANT {role} TO {};", quote::name(user)));
    }
    Ok(lines)
}
