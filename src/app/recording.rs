//! Starts the audit log and the tracer, where they are configured.

use std::sync::Arc;

use http::{HeaderValue, Method, header::CONTENT_TYPE};

use crate::{
    clickhouse::Web,
    config::{Config, TraceConfig},
    telemetry::{
        Metrics, Recorder,
        audit::AuditLog,
        traces::{Post, Tracer},
    },
};

pub(crate) fn start(config: &Config, metrics: &Metrics) -> Result<Recorder, String> {
    let open = |path| AuditLog::open(path, config.http.is_none(), metrics.audit_failures.clone());
    let audit = config.audit_log.as_deref().map(open).transpose().map_err(|it| it.to_string())?;
    let tracer = match &config.traces {
        Some(traces) => {
            let web = Web::public(&config.default.clickhouse.proxies, traces.timeout)?;
            Some(Tracer::start(traces, post(web, traces.clone())))
        }
        None => None,
    };
    Ok(Recorder::new(audit, tracer))
}

fn post(web: Web, config: TraceConfig) -> Post {
    let shared = Arc::new((web, config));
    Box::new(move |content_type, body| {
        let shared = shared.clone();
        Box::pin(async move {
            let (web, TraceConfig { url, headers, .. }) = &*shared;
            let mut headers = headers.clone();
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
            match web.send(Method::POST, url.as_str(), headers, body.into()).await? {
                (status, _) if status.is_success() => Ok(()),
                // Its body may quote a header.
                (status, _) => Err(format!("The collector answered {status}.")),
            }
        })
    })
}
