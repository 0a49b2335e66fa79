//! Puts the parts together, and handles signals.

use std::{net::SocketAddr, sync::Arc};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::{
    actors::Backend,
    config::{Config, ConnectionConfig},
    demo::Demo,
    recording,
    reload_tools::{self, ToolsFile},
    startup::authenticator,
    telemetry::audit::AuditLog,
    tools::Toolbox,
    transport::{self, Service, https::Certificate},
    warm_up::warm_up,
};

pub(crate) async fn run(mut config: Config, is_demo: bool) -> Result<(), String> {
    config.warnings.iter().for_each(|message| tracing::warn!(event = "config", message));
    // The demo starts even where its own folder cannot be made.
    let needs_exports = config.exports.folder.is_some();
    if is_demo {
        Demo::configure(&mut config.default.clickhouse);
        config.exports.turn_on_for_demo();
    }
    let authenticator = authenticator(&config).await?;
    let files = config.certificate.as_ref().filter(|_| config.http.is_some());
    let certificate = files.map(Certificate::load).transpose()?;
    let backend = Backend::start(&config)?;
    if let Some(exports) = &backend.exports {
        if needs_exports {
            exports.check()?;
        }
        exports.keep_clean();
    }
    let connections: Arc<[_]> = config.connections().cloned().collect();
    let service = Arc::new(Service {
        can_define_tools: config.file.is_some() || !config.tools.tools.is_empty(),
        toolbox: Toolbox::new(backend.metrics.clone(), std::mem::take(&mut config.tools.tools)),
        backend: backend.clone(),
        authenticator,
        certificate,
        recorder: recording::start(&config, &backend.metrics)?,
    });
    let shutdown = watch_signals(service.clone(), connections.clone(), ToolsFile::of(&config))
        .map_err(|error| format!("Signals cannot be watched: {error}"))?;

    if let Some(address) = config.metrics_address {
        let listener = listen(address, "metrics_listening", "CLICKHOUSE_MCP_METRICS_PORT")?;
        tokio::spawn(transport::monitoring::serve(listener, backend.clone()));
    }
    let listener = config
        .http
        .as_ref()
        .map(|http| listen(http.address, "listening", "--http or CLICKHOUSE_MCP_BIND_PORT"))
        .transpose()?;
    if is_demo {
        let mut demo = Demo::start(config.libchdb.as_deref())
            .map_err(|error| format!("The demo cannot start: {error}"))?;
        actix::spawn(async move {
            backend.locate(demo.url().await.map(|url| vec![url]));
            // The engine lives for as long as `demo` does.
            std::future::pending::<()>().await;
        });
    }
    // The demo's engine may take minutes to download, and its account has no faults to find.
    warm_up(&service, &connections[usize::from(is_demo)..]);
    reload_tools::log_faults(&service);
    let served = service.clone();
    match config.http.zip(listener) {
        Some((http, listener)) => transport::http::serve(served, http, listener, shutdown).await,
        None => transport::stdio::serve(served, shutdown).await,
    }
    service.recorder.close().await;
    tracing::info!(event = "stopped");
    Ok(())
}

fn listen(address: SocketAddr, event: &str, setting: &str) -> Result<TcpListener, String> {
    // The usual soft limit of 1,024 descriptors is far below the cap on sessions.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?;
        tracing::info!(event, address = %listener.local_addr()?);
        std::io::Result::Ok(listener)
    };
    bind().map_err(|error| {
        format!("Cannot listen on {address}: {error}. Choose another port with {setting}.")
    })
}

/// Each step stands alone, and one that fails leaves its part as it was.
fn reload(service: &Arc<Service>, connections: &[ConnectionConfig], tools: &ToolsFile) {
    service.recorder.audit.iter().for_each(AuditLog::reopen);
    match service.authenticator.reload() {
        Ok(()) => {
            tracing::info!(event = "scopes_reloaded");
            warm_up(service, connections);
        }
        Err(error) => tracing::error!(
            event = "scopes_reload_failed",
            error,
            message = "The old scopes stay in force."
        ),
    }
    tools.reload(service);
    match service.certificate.as_ref().map(|certificate| certificate.reload()) {
        Some(Ok(())) => tracing::info!(event = "certificate_reloaded"),
        Some(Err(error)) => tracing::error!(
            event = "certificate_reload_failed",
            error,
            message = "The old certificate stays in force."
        ),
        None => {}
    }
}

/// SIGHUP reloads. SIGTERM and SIGINT fire the token.
fn watch_signals(
    service: Arc<Service>,
    connections: Arc<[ConnectionConfig]>,
    tools: ToolsFile,
) -> std::io::Result<CancellationToken> {
    let (mut hangup, mut terminate, mut interrupt) = (
        signal(SignalKind::hangup())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    actix::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hangup.recv() => reload(&service, &connections, &tools),
            }
        }
        tracing::info!(event = "draining");
        trigger.cancel();
    });
    Ok(shutdown)
}
