//! The part of `check` that covers `[tables]`, `[metrics]` and dbt's manifest.

use super::report::CheckReport;
use crate::{
    app::startup,
    auth::Authenticator,
    call::{Backend, Call},
    config::Config,
    tools::{ToolFinding, verify_declared},
};

pub(super) async fn check(
    config: &Config,
    authenticator: &Authenticator,
    report: &mut CheckReport,
) -> Result<(), String> {
    let backend = Backend::start(config)?;
    for connection in config.connections() {
        let name = &connection.name;
        let Some(declared) = config.declared.of(name) else { continue };
        let logins = startup::logins(connection, "check", authenticator);
        let calls = || {
            let callers = logins.iter().map(|(login, _)| login.clone());
            callers.map(|login| Call::new(backend.clone(), login).on(name)).collect()
        };
        let findings = verify_declared(&declared, calls).await.unwrap_or_else(|error| {
            let cause = error.message_and_hint();
            vec![ToolFinding::Fault(format!(
                "What is declared for `{name}` could not be verified: {cause}"
            ))]
        });
        if !findings.iter().any(|finding| matches!(finding, ToolFinding::Fault(_))) {
            let count = declared.tables().count();
            report.ok(&format!("The declarations for {count} table(s) on `{name}` have no fault."));
        }
        for finding in findings {
            match finding {
                ToolFinding::Warning(text) => report.warn(&text),
                ToolFinding::Fault(text) => report.fault(&text),
            }
        }
    }
    Ok(())
}
