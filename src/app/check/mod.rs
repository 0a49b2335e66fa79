//! `check`: tests the configuration and the connection, and says what to fix.

mod declared;
mod report;
mod scope_settings;
mod sign_in;
mod tools;

use std::sync::Arc;

use self::report::CheckReport;
use super::startup;
use crate::{
    auth::{Authenticator, Caller},
    call::{Backend, Call},
    clickhouse::{Account, UrlSettings},
    config::{Config, ExportConfig},
    mcp::http::https::Certificate,
    output::export::Exports,
    policy::ScopeFinding,
    telemetry::audit::AuditLog,
};

/// Returns whether all is well.
pub(crate) async fn run(config: Result<Config, Vec<String>>, is_demo: bool) -> bool {
    let mut report = CheckReport::default();
    let checked = match config {
        Ok(config) => check(config, is_demo, &mut report).await.map_err(|fault| vec![fault]),
        Err(faults) => Err(faults),
    };
    checked.err().iter().flatten().for_each(|fault| report.fault(fault));
    !report.has_faults
}

async fn check(mut config: Config, is_demo: bool, report: &mut CheckReport) -> Result<(), String> {
    config.warnings.iter().for_each(|warning| report.warn(warning));
    let _demo = if is_demo { Some(startup::start_demo(&mut config).await?) } else { None };
    // Without a key, the scopes are taken to be for HTTP, which `check` need not be told.
    let authenticator = match config.auth.api_key {
        Some(_) => startup::authenticator(&config).await?,
        None => Authenticator::new(&config)?,
    };
    report.ok("The configuration is valid.");
    match config.certificate.as_ref().map(Certificate::load) {
        Some(Ok(_)) => report.ok("The HTTPS certificate and its key match."),
        Some(Err(fault)) => report.fault(&fault),
        None => {}
    }
    check_recording(&config, report);
    check_exports(&config, &authenticator, report)?;
    sign_in::check(&authenticator, report).await;
    for connection in config.connections() {
        if !config.named.is_empty() {
            report.heading(&format!("The connection `{}`:", connection.name));
        }
        for url in &connection.clickhouse.urls {
            let backend = Backend::of_replica(connection, url)?;
            for (login, scopes) in startup::logins(connection, "check", &authenticator) {
                let user = &login.login(&connection.clickhouse.login).user;
                let place = format!("{} as `{user}`", url.origin().ascii_serialization());
                if !check_login(&place, &Call::new(backend.clone(), login), report).await {
                    continue;
                }
                for caller in scopes {
                    check_scope(&backend, &caller, &connection.name, report).await;
                }
            }
        }
    }
    declared::check(&config, &authenticator, report).await?;
    tools::check(&config, &authenticator, report).await
}

async fn check_scope(
    backend: &Arc<Backend>,
    caller: &Arc<Caller>,
    connection: &str,
    report: &mut CheckReport,
) {
    if let Some(scope) = startup::scope_report(backend, caller, connection).await {
        match scope.is_enforced {
            true => report.ok(&scope.enforcement),
            false => report.warn(&scope.enforcement),
        }
        for finding in scope.findings {
            match finding {
                ScopeFinding::Fault(text) => report.fault(&text),
                ScopeFinding::Warning(text) => report.warn(&text),
                ScopeFinding::Sound(text) => report.ok(&text),
            }
        }
    }
    scope_settings::check(backend, caller, connection, report).await;
}

/// Returns whether the login works.
async fn check_login(place: &str, call: &Call, report: &mut CheckReport) -> bool {
    let tables = match startup::count_tables(call).await {
        Ok(tables) => tables,
        Err(error) => {
            report.fault(&format!("{place}: {}", error.message_and_hint()));
            return false;
        }
    };
    let Some(account) = call.account() else { return false };
    report.ok(&format!(
        "{place}: ClickHouse {}, with {tables} table(s) in `{}`.",
        account.version,
        call.default_database()
    ));
    if !account.is_supported() {
        let (year, month) = Account::OLDEST_SUPPORTED;
        report.warn(&format!("This ClickHouse is older than {year}.{month}, the oldest version supported. Upgrade it."));
    }
    account.untested_warning().iter().for_each(|warning| report.warn(warning));
    for database in &account.path_databases {
        report.warn(&format!("The database `{database}` may take a file's path as a table's name, as in clickhouse-local, so only the tables that it lists are read. An account with no grants on it is safer."));
    }
    match account.level {
        0 => report.warn("The account has readonly=0, so read-only is set on each query. A read-only account is safer."),
        level => report.ok(&format!("The account has readonly={level}.")),
    }
    match (account.can_kill, account.cancels_on_close) {
        (true, _) => report.ok("Queries can be cancelled, with KILL QUERY."),
        (_, true) => report.ok("Queries can be cancelled, by closing their connection."),
        _ => report.warn(Account::CANNOT_CANCEL),
    }
    if !account.can_limit_time() {
        report.warn("The account may not set max_execution_time. Set it in its profile, as a backstop to this server's timeout.");
    }
    if account.url_settings == UrlSettings::Dropped {
        report.warn(
            "A proxy drops settings from the URL, so the account's own profile is what applies.",
        );
    }
    if !account.keeps_query_ids {
        report.warn("A proxy replaces query ids. Ours is in a comment at the start of each query, and progress is not reported.");
    }
    account.caveats().for_each(|warning| report.warn(warning));
    true
}

fn check_recording(config: &Config, report: &mut CheckReport) {
    if let Some(path) = &config.audit_log {
        match AuditLog::check(path) {
            Ok(()) => report.ok(&format!("The audit log {} opens for writing.", path.display())),
            Err(error) => report.fault(&error.to_string()),
        }
    }
    if let Some(traces) = &config.traces {
        let collector = traces.url.origin().ascii_serialization();
        report.ok(&format!("Traces go to {collector}, which is not tried here."));
    }
}

fn check_exports(
    config: &Config,
    authenticator: &Authenticator,
    report: &mut CheckReport,
) -> Result<(), String> {
    let ExportConfig { folder: Some(folder), file_bytes, disk_bytes, ttl, .. } = &config.exports
    else {
        // With the server's own limit taken as 0, only a scope's `maxExportRows` allows any rows.
        for caller in authenticator.callers().iter().filter(|it| it.max_export_rows(0) > Some(0)) {
            let name = &caller.name;
            report.warn(&format!("The scope of `{name}` has maxExportRows, but exports are off. Set CLICKHOUSE_MCP_EXPORT_DIR."));
        }
        return Ok(());
    };
    match Backend::start(config)?.exports.as_ref().map_or(Ok(()), Exports::check) {
        Ok(()) => report.ok(&format!(
            "Exports go to {}, for {} s: up to {file_bytes} bytes each and {disk_bytes} in all.",
            folder.display(),
            ttl.as_secs()
        )),
        Err(fault) => report.fault(&fault),
    }
    Ok(())
}
