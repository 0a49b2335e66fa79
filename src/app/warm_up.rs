//! Learns each account at start-up, so that its faults and its scopes' are logged before a call.

use std::sync::Arc;

use super::startup::{ScopeReport, count_tables, logins, scope_report};
use crate::{call::Call, config::ConnectionConfig, mcp::Service, policy::ScopeFinding};

/// Each connection gets a task of its own, so that a hung one delays no other's report.
pub(crate) fn warm_up(service: &Arc<Service>, connections: &[ConnectionConfig]) {
    for connection in connections {
        actix::spawn(learn(service.clone(), connection.clone()));
    }
}

async fn learn(service: Arc<Service>, config: ConnectionConfig) {
    let (Service { backend, authenticator, .. }, connection) = (&*service, &config.name);
    for (login, scopes) in logins(&config, "server", authenticator) {
        let counted = async {
            count_tables(&Call::new(backend.clone(), login.clone()).on(connection)?).await
        };
        if let Err(error) = counted.await {
            let caller = &login.name;
            let hint = error.whole_hint();
            let error = error.message;
            tracing::warn!(event = "clickhouse_unavailable", caller, error, hint, connection);
            continue;
        }
        for scope in scopes {
            if let Some(report) = scope_report(backend, &scope, connection).await {
                log(&scope.name, connection, report);
            }
        }
    }
}

fn log(caller: &str, connection: &str, report: ScopeReport) {
    let ScopeReport { is_enforced: enforced, enforcement: message, findings } = report;
    match enforced {
        true => tracing::info!(event = "scope_enforcement", caller, enforced, message, connection),
        false => tracing::warn!(event = "scope_enforcement", caller, enforced, message, connection),
    }
    for finding in findings {
        if let ScopeFinding::Fault(message) | ScopeFinding::Warning(message) = finding {
            tracing::warn!(event = "config", message, connection);
        }
    }
}
