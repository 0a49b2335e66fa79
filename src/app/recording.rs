//! Starts the audit log and the tracer, where they are configured.

use crate::{
    clickhouse::Web,
    config::{Config, Proxies, TraceConfig},
    telemetry::{
        Metrics, Recorder,
        audit::AuditLog,
        traces::{Post, Tracer},
    },
};

pub(crate) fn start(config: &Config, metrics: &Metrics) -> Result<Recorder, String> {
    let open = |path| AuditLog::open(path, config.http.is_none(), metrics.audit_failures.clone());
    let audit = config.audit_log.as_deref().map(open).transpose().map_err(|it| it.to_string())?;
    let proxies = &config.default.clickhouse.proxies;
    let tracer = config.traces.as_ref().map(|traces| tracer(traces, proxies)).transpose()?;
    Ok(Recorder::new(audit, tracer))
}

fn tracer(config: &TraceConfig, proxies: &Proxies) -> Result<Tracer, String> {
    // The files were sound when the configuration was read. The client's own message would name
    // ClickHouse's variables.
    let web = Web::new(&config.tls, proxies, config.timeout)
        .map_err(|_| "The certificates for the collector of traces cannot be used.")?;
    let post: Post = Box::new(move |request| {
        let web = web.clone();
        Box::pin(async move { web.send(request).await })
    });
    Tracer::start(config, post)
}
