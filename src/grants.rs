//! `grants`: prints the SQL for a ClickHouse role that mirrors each restricted scope.

use std::{collections::HashSet, io::Write};

use crate::{
    access::Authenticator, actors::Backend, config::Config, sql::quote, startup, text::to_json,
};

const PREAMBLE: &str = "\
-- Run this as an administrator. Running it again is safe.
-- A role narrows an account only if the account has no grants of its own: see SHOW GRANTS.
-- At readonly=1, stopping a query needs SELECT on system.processes, which no role here has.
-- GRANT cannot close system.tables and its kin, nor set row or rate limits. The server does that.
-- Nor can it close a Set table after IN or, on some versions, a Join table to joinGet. The server does.";

/// `account` takes the place of `CLICKHOUSE_USER` as the one to grant the roles to.
pub(crate) async fn run(
    mut config: Config,
    is_demo: bool,
    account: Option<String>,
) -> Result<(), String> {
    let _demo = if is_demo { Some(startup::start_demo(&mut config).await?) } else { None };
    let mut callers = Authenticator::new(&config)?.callers();
    callers.retain(|caller| caller.is_restricted());
    let backend = Backend::start(&config)?;
    let login = &config.default.clickhouse.login;

    let (mut lines, mut roles) = (vec![PREAMBLE.to_owned()], HashSet::new());
    for caller in &callers {
        let name = format!("mcp_{}", caller.name);
        let role = quote::name(&name);
        if !roles.insert(name.clone()) {
            return Err(format!(
                "Two restricted scopes would share the role {role}. Give each its own `name`."
            ));
        }
        let user = caller.own_user().or(account.as_deref()).unwrap_or(&login.user);
        // The scope's own login may have no rights yet, or take a role that is still to be made.
        let grants = backend
            .inspect(caller.rules_alone(), "default")
            .map_err(|e| e.message)?
            .role_grants(&name)
            .await;
        lines.extend([
            format!("\n-- In the scope, set \"clickhouseRole\": {}. Then run `clickhouse-mcp-server check`.", to_json(&name)),
            format!("CREATE ROLE IF NOT EXISTS {role};"),
            format!("REVOKE ALL ON *.* FROM {role};"),
        ]);
        lines.extend(
            grants.map_err(|error| {
                format!("{error} {}", error.hint.as_deref().unwrap_or_default())
            })?,
        );
        lines.push(format!("GRANT {role} TO {};", quote::name(user)));
    }
    let script = if callers.is_empty() {
        "-- No scope restricts tables or columns, so no role is needed.".into()
    } else {
        lines.join("\n")
    };
    writeln!(std::io::stdout(), "{script}").map_err(|error| error.to_string())
}
