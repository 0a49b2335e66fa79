//! Reloads the scopes, the config file and the certificate: on SIGHUP, and when their files change.
//!
//! Files are read off the server's thread, and what they held is then put in force all at once.

mod files;
mod tools;

use std::{io, sync::Arc, time::Duration};

use tokio::{task::spawn_blocking, time::sleep};

pub(crate) use self::tools::log_faults;
use self::{
    files::{Contents, Files},
    tools::ToolsFile,
};
use super::warm_up::warm_up;
use crate::{
    auth::Scopes,
    config::{Config, ConnectionConfig, Definitions},
    mcp::{Service, http::https::Renewal},
    os::ReloadRequests,
    telemetry::audit::AuditLog,
};

/// Changed files must stay as they are for this long, since half of a TOML or PEM file can be
/// valid, and a certificate and its key are written one after the other.
const TIME_TO_SETTLE: Duration = Duration::from_millis(500);

pub(crate) struct Reloader {
    sources: Arc<Reloadable>,
    connections: Vec<ConnectionConfig>,
    /// `None` if only a signal reloads.
    watch: Option<Watch>,
}

struct Reloadable {
    files: Files,
    tools: ToolsFile,
}

struct Watch {
    interval: Duration,
    /// What was last tried, so that a bad file is reported once.
    tried: Contents,
}

/// What the files held. Each part stands alone, and one with a fault leaves its part as it was.
struct Loaded {
    scopes: Result<Scopes, String>,
    tools: Option<Result<Definitions, Vec<String>>>,
    certificate: Option<Result<Renewal, String>>,
}

impl Reloadable {
    /// It blocks.
    fn load(&self, service: &Service) -> Loaded {
        Loaded {
            scopes: service.authenticator.read_scopes(),
            tools: self.tools.read(),
            certificate: service.certificate.as_ref().map(|it| it.read_again()),
        }
    }
}

impl Reloader {
    /// Call it before the scopes and the certificate are first read, so that no change is missed.
    pub(crate) fn new(config: &Config) -> Self {
        let sources = Reloadable { files: Files::of(config), tools: ToolsFile::of(config) };
        let watch = |interval| Watch { interval, tried: sources.files.contents() };
        Self {
            watch: config.reload_interval.map(watch),
            connections: config.connections().cloned().collect(),
            sources: sources.into(),
        }
    }

    pub(crate) fn start(mut self, service: Arc<Service>) -> io::Result<()> {
        let mut requests = ReloadRequests::new()?;
        actix::spawn(async move {
            loop {
                let interval = self.watch.as_ref().map(|watch| watch.interval);
                tokio::select! {
                    () = requests.next() => self.reload(&service).await,
                    Some(()) = async { sleep(interval?).await; Some(()) } => {
                        self.reload_if_changed(&service).await
                    }
                };
            }
        });
        Ok(())
    }

    async fn reload(&mut self, service: &Arc<Service>) -> Option<()> {
        service.recorder.audit.iter().for_each(AuditLog::reopen);
        if let Some(watch) = &mut self.watch {
            watch.tried = off_thread(&self.sources, |it| it.files.contents()).await?;
        }
        let reader = service.clone();
        self.apply(service, off_thread(&self.sources, move |it| it.load(&reader)).await?);
        Some(())
    }

    async fn reload_if_changed(&mut self, service: &Arc<Service>) -> Option<()> {
        service.recorder.audit.iter().for_each(AuditLog::reopen_if_moved);
        let watch = self.watch.as_mut()?;
        let before = off_thread(&self.sources, |it| it.files.contents()).await?;
        if before == watch.tried {
            return None;
        }
        sleep(TIME_TO_SETTLE).await;
        let reader = service.clone();
        let load = move |it: &Reloadable| (it.load(&reader), it.files.contents());
        let (mut loaded, after) = off_thread(&self.sources, load).await?;
        if after != before {
            return None;
        }
        // `command > file` leaves it empty for as long as the command takes.
        if after.has_empty_config() {
            let fault = "The config file is empty, as if it were still being written. To have no tools, leave a comment in it.";
            loaded.tools = (!watch.tried.has_empty_config()).then(|| Err(vec![fault.into()]));
        }
        watch.tried = after;
        tracing::info!(event = "files_changed");
        self.apply(service, loaded);
        Some(())
    }

    /// It never waits, so no call sees the new scopes without the new tools.
    fn apply(&self, service: &Arc<Service>, Loaded { scopes, tools, certificate }: Loaded) {
        match scopes.and_then(|scopes| service.authenticator.replace_scopes(scopes)) {
            Ok(()) => {
                tracing::info!(event = "scopes_reloaded");
                warm_up(service, &self.connections);
            }
            Err(error) => tracing::error!(
                event = "scopes_reload_failed",
                error,
                message = "The old scopes stay in force."
            ),
        }
        self.sources.tools.apply(service, tools);
        match service.certificate.as_ref().zip(certificate) {
            Some((certificate, Ok(renewal))) => {
                certificate.replace(renewal);
                tracing::info!(event = "certificate_reloaded");
            }
            Some((_, Err(error))) => tracing::error!(
                event = "certificate_reload_failed",
                error,
                message = "The old certificate stays in force."
            ),
            None => {}
        }
    }
}

/// `None` if `read` panicked, or the runtime is stopping.
async fn off_thread<T: Send + 'static>(
    sources: &Arc<Reloadable>,
    read: impl FnOnce(&Reloadable) -> T + Send + 'static,
) -> Option<T> {
    let sources = sources.clone();
    spawn_blocking(move || read(&sources)).await.ok()
}
