//! The route that an export's link leads to. The link is the credential, so it is never recorded.

use std::{
    fs::File,
    io::{self, Read},
    sync::Arc,
};

use axum::{
    Router,
    body::Body,
    extract::{Path, State, rejection::PathRejection},
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::{Stream, StreamExt, stream};
use http::{
    Method, StatusCode,
    header::{
        CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, HOST, REFERRER_POLICY,
        X_CONTENT_TYPE_OPTIONS,
    },
    request::Parts,
    uri::Authority,
};

use crate::{
    error::Result,
    mcp::Service,
    output::export::{Download, Missing, ROUTE},
    telemetry::{
        Outcome,
        audit::{Event, Line},
    },
};

const CHUNK_BYTES: u64 = 128 << 10;
const EXPIRED: &str = "This link has expired, and its file is gone. Ask for the export again.\n";
const UNKNOWN: &str =
    "This link leads to no file. Check that it is whole, or ask for the export again.\n";

/// It is also under `/mcp`, for a proxy that passes on nothing else.
pub(super) fn routes(service: Arc<Service>) -> Router {
    let route = format!("{ROUTE}/{{token}}/{{name}}");
    let routes = Router::new().route(&route, get(download));
    routes.route(&format!("/mcp{route}"), get(download)).with_state(service)
}

/// The address that a request came to. rmcp has held its Host to the allowed ones.
pub(in crate::mcp) fn origin(service: &Service, request: &Parts) -> String {
    let header = |name: &str| request.headers.get(name)?.to_str().ok();
    let authority = header(HOST.as_str()).and_then(|host| host.parse::<Authority>().ok());
    let authority = authority.as_ref().or(request.uri.authority());
    let host = authority.map_or("localhost", Authority::host);
    let port = authority.and_then(Authority::port_u16).map(|port| format!(":{port}"));
    format!("{}://{host}{}", service.scheme(&request.headers), port.unwrap_or_default())
}

async fn download(
    State(service): State<Arc<Service>>,
    method: Method,
    path: Result<Path<(String, String)>, PathRejection>,
) -> Response {
    let found = async {
        let Path((token, name)) = path.map_err(|_| Missing::Unknown)?;
        let download =
            service.backend.exports.as_ref().ok_or(Missing::Unknown)?.open(&token, &name).await?;
        Ok((
            service.authenticator.revocation_of(&download.link.scope).ok_or(Missing::Unknown)?,
            download,
        ))
    };
    let (revoked, download) = match found.await {
        Ok(found) => found,
        Err(Missing::Expired) => return (StatusCode::GONE, EXPIRED).into_response(),
        Err(Missing::Unknown) => return (StatusCode::NOT_FOUND, UNKNOWN).into_response(),
    };
    if method == Method::GET
        && let Err(error) = record(&service, &download).await
    {
        return (StatusCode::SERVICE_UNAVAILABLE, error.message).into_response();
    }
    let Download { file, saved_name, format, bytes, .. } = download;
    let headers = [
        (CONTENT_TYPE, format.media_type().to_owned()),
        (CONTENT_LENGTH, bytes.to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{saved_name}\"")),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CACHE_CONTROL, "no-store".into()),
        (REFERRER_POLICY, "no-referrer".into()),
    ];
    // A body that falls short of its length breaks the connection, so the client knows.
    (headers, Body::from_stream(chunks(file).take_until(revoked.cancelled_owned()))).into_response()
}

/// As with a call, nothing is sent unless the audit log has its line.
async fn record(service: &Service, Download { link, name, bytes, .. }: &Download) -> Result<()> {
    if let Some(audit) = &service.recorder.audit {
        let line = Line {
            call_id: link.call_id.clone(),
            caller: link.caller.clone(),
            tenant: link.tenant.clone(),
            connection: link.connection.clone(),
            rows: link.rows,
            export: name.clone(),
            outcome: Outcome::Ok.as_str(),
            ..Line::new(Event::Download)
        };
        audit.admit_and_write(line).await?;
    }
    service.backend.metrics.export_downloads.inc();
    tracing::info!(event = "download", callId = link.call_id, caller = link.caller, bytes);
    Ok(())
}

fn chunks(file: File) -> impl Stream<Item = io::Result<Vec<u8>>> {
    stream::try_unfold(file, async |file| {
        let read = move || {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, file)))
        };
        tokio::task::spawn_blocking(read).await?
    })
}
