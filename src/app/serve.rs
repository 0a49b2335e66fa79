//! Puts the parts together, and serves until told to stop.

use std::{net::SocketAddr, sync::Arc};

use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use super::{
    demo::Demo,
    recording,
    reload::{self, Reloader},
    startup::authenticator,
    warm_up::warm_up,
};
use crate::{
    call::Backend,
    config::Config,
    mcp::{self, Service, http::https::Certificate},
    os, store,
    tools::Toolbox,
};

pub(crate) async fn run(mut config: Config, is_demo: bool) -> Result<(), String> {
    config.warnings.iter().for_each(|message| tracing::warn!(event = "config", message));
    // The demo starts even where its own folder cannot be made.
    let needs_exports = config.exports.folder.is_some();
    if is_demo {
        Demo::configure(&mut config.default.clickhouse);
        config.exports.turn_on_for_demo();
    }
    let reloader = Reloader::new(&config);
    let authenticator = authenticator(&config).await?;
    let certificate = config.served_certificate().map(Certificate::load).transpose()?;
    let backend = Backend::on_threads(&config, config.http.as_ref().map_or(1, |it| it.threads))?;
    backend.threads.checking().take(1).for_each(|it| _ = it.spawn(store::sweep_regularly()));
    if let Some(exports) = &backend.exports {
        if needs_exports {
            exports.check()?;
        }
        exports.keep_clean();
    }
    let connections: Vec<_> = config.connections().cloned().collect();
    let service = Arc::new(Service {
        can_define_tools: config.file.is_some() || !config.tools.tools.is_empty(),
        toolbox: Toolbox::new(backend.metrics.clone(), std::mem::take(&mut config.tools.tools)),
        backend: backend.clone(),
        authenticator,
        certificate,
        recorder: recording::start(&config, &backend.metrics)?,
    });
    let shutdown = reloader
        .start(service.clone())
        .and_then(|()| os::survive_file_size_limit())
        .and_then(|()| shutdown_on_request())
        .map_err(|error| format!("Signals cannot be watched: {error}"))?;

    if let Some(address) = config.metrics_address {
        let listener = listen(address, "metrics_listening", "CLICKHOUSE_MCP_METRICS_PORT")?;
        tokio::spawn(mcp::http::monitoring::serve(listener, backend.clone()));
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
    reload::log_faults(&service);
    let served = service.clone();
    match config.http.zip(listener) {
        Some((http, listener)) => mcp::http::serve(served, http, listener, shutdown).await,
        None => mcp::stdio::serve(served, shutdown).await,
    }
    service.recorder.close().await;
    tracing::info!(event = "stopped");
    Ok(())
}

fn listen(address: SocketAddr, event: &str, setting: &str) -> Result<TcpListener, String> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        os::prepare_to_listen(&socket)?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?;
        tracing::info!(event, address = %listener.local_addr()?);
        std::io::Result::Ok(listener)
    };
    bind().map_err(|error| {
        format!("Cannot listen on {address}: {error}. Choose another port with {setting}.")
    })
}

fn shutdown_on_request() -> std::io::Result<CancellationToken> {
    let request = os::stop_request()?;
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    actix::spawn(async move {
        request.await;
        tracing::info!(event = "draining");
        trigger.cancel();
    });
    Ok(shutdown)
}
