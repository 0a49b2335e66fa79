//! Reads the config file's tools and declarations again.

use std::{path::PathBuf, sync::Arc};

use crate::{
    auth::Caller,
    call::Call,
    config::{Config, ConnectionName, Definitions, ToolsConfig},
    mcp::Service,
};

pub(super) struct ToolsFile {
    path: Option<PathBuf>,
    /// Those that the server started with, by name and as they were written.
    connections: Vec<ConnectionName>,
    connections_digest: [u8; 32],
}

impl ToolsFile {
    pub(super) fn of(config: &Config) -> Self {
        Self {
            path: config.file.clone(),
            connections: config.connection_names(),
            connections_digest: config.tools.connections_digest,
        }
    }

    /// `None` if there is no config file. It blocks.
    pub(super) fn read(&self) -> Option<Result<Definitions, Vec<String>>> {
        self.path.as_ref().map(|path| Definitions::from_file(path, &self.connections))
    }

    /// Call it after the scopes are replaced, so that each client is told once.
    pub(super) fn apply(
        &self,
        service: &Arc<Service>,
        read: Option<Result<Definitions, Vec<String>>>,
    ) {
        match read {
            None => {}
            Some(Ok(Definitions {
                tools: ToolsConfig { tools, connections_digest },
                declared,
            })) => {
                service.backend.declare(&declared);
                tracing::info!(event = "tools_reloaded", tools = tools.len());
                service.toolbox.define(tools);
                if connections_digest != self.connections_digest {
                    let message = "The config file's connections have changed. They take effect at the next restart.";
                    tracing::warn!(event = "config", message);
                }
            }
            Some(Err(faults)) => {
                let message = "The old tools and declarations stay in force. A new connection needs a restart.";
                for error in faults {
                    tracing::error!(event = "tools_reload_failed", error, message);
                }
            }
        }
        service.toolbox.announce_change();
        log_faults(service);
    }
}

/// Logs each name in `allowedTools` that matches nothing, and soon each view that is missing.
pub(crate) fn log_faults(service: &Arc<Service>) {
    for caller in service.authenticator.callers() {
        if let Some(message) = service.toolbox.unmatched_names(&caller) {
            tracing::warn!(event = "config", message);
        }
    }
    let service = service.clone();
    actix::spawn(async move {
        let call = Call::new(service.backend.clone(), Caller::unrestricted("server"));
        service.toolbox.state(&call).await;
    });
}
