//! A query as an HTTP request, for hyper or for the clickhouse crate.
//!
//! The crate cannot send a caller's query: it takes any chunk of a reply that ends like an exception
//! for an error and discards it, so `SELECT exception FROM system.query_log` would fail.

use std::{borrow::Cow, fmt::Write};

use bytes::Bytes;
use http::{
    HeaderMap, Request, Uri,
    header::{CONTENT_TYPE, USER_AGENT},
};
use http_body_util::Full;
use url::Url;

use super::failure::field_too_long;
use crate::{
    error::{Error, Kind, Result},
    text::{QUOTED_CHARS, clip, url_part},
};

/// In a multipart request, ClickHouse 24.8 takes a setting whose name ends like this to describe an
/// uploaded table, and ignores it.
const UPLOAD_SUFFIXES: [&str; 3] = ["_format", "_types", "_structure"];

/// Stands before the caller's name in the user agent.
const CALLER_PRODUCT: &str = "mcp-caller";

pub(crate) struct HttpQuery<'a> {
    pub(crate) sql: Cow<'a, str>,
    pub(crate) params: &'a [(String, String)],
    /// ClickHouse's settings, and the options of its HTTP interface.
    pub(crate) settings: Vec<(String, String)>,
    pub(in crate::clickhouse) caller: &'a str,
    pub(super) trace_headers: Option<&'a HeaderMap>,
    /// Whether the server is known to heed every setting of a multipart request.
    pub(super) multipart_keeps_settings: bool,
    /// The most bytes that the server takes in one parameter.
    pub(in crate::clickhouse) longest_field: usize,
}

impl HttpQuery<'_> {
    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.settings.push((name.into(), value.into()));
    }

    /// A look-up, for the crate to send with `client`. It has no parameters.
    pub(super) fn for_crate(&self, mut client: clickhouse::Client) -> clickhouse::query::Query {
        for (name, value) in &self.settings {
            client = client.with_setting(name, value);
        }
        for (name, value) in self.trace_headers.into_iter().flatten() {
            client = client.with_header(name.as_str(), String::from_utf8_lossy(value.as_bytes()));
        }
        // The crate names the format in the URL alone, from which a proxy may drop it.
        let sql = format!("{} FORMAT RowBinary", self.sql);
        client.with_product_info(CALLER_PRODUCT, url_part(self.caller)).query_raw(&sql)
    }

    pub(in crate::clickhouse) fn request(
        &self,
        url: &Url,
        login: HeaderMap,
    ) -> Result<Request<Full<Bytes>>> {
        if let Some((name, _)) =
            self.params.iter().find(|(_, value)| value.len() > self.longest_field)
        {
            return Err(field_too_long(
                &format!("The parameter `{}`", clip(name, QUOTED_CHARS)),
                Some(self.longest_field),
            ));
        }
        let mut url = url.clone();
        url.query_pairs_mut().clear().extend_pairs(&self.settings);
        let params = self.params.iter().map(|(name, value)| (format!("param_{name}"), &**value));
        let at_risk = self.settings.iter().map(|(name, _)| name.as_str()).find(|name| {
            !self.multipart_keeps_settings
                && *name != "default_format"
                && UPLOAD_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        });
        // The body is the better place for parameters: it holds more, and proxies do not log it.
        let (content_type, body) = if self.params.is_empty() || at_risk.is_some() {
            url.query_pairs_mut().extend_pairs(params);
            ("text/plain; charset=utf-8".into(), self.sql.to_string())
        } else {
            multipart(params.chain([("query".into(), &*self.sql)]))
        };
        let uri: Uri = url.as_str().parse().map_err(|_| too_long(at_risk))?;
        let name = env!("CARGO_PKG_NAME");
        let version = env!("CARGO_PKG_VERSION");
        let agent = format!("{CALLER_PRODUCT}/{} {name}/{version}", url_part(self.caller));
        let request =
            Request::post(uri).header(CONTENT_TYPE, content_type).header(USER_AGENT, agent);
        let mut request = request.body(body.into()).map_err(|_| Error::internal())?;
        request.headers_mut().extend(login);
        request.headers_mut().extend(self.trace_headers.cloned().unwrap_or_default());
        Ok(request)
    }
}

/// The content type and the body. The names are SQL words, and no caller can guess the boundary.
fn multipart<'a>(fields: impl Iterator<Item = (String, &'a str)>) -> (String, String) {
    let boundary = uuid::Uuid::new_v4().simple();
    let mut body = String::new();
    for (name, value) in fields {
        let header = format_args!("Content-Disposition: form-data; name=\"{name}\"");
        let _ = write!(body, "--{boundary}\r\n{header}\r\n\r\n{value}\r\n");
    }
    let _ = write!(body, "--{boundary}--\r\n");
    (format!("multipart/form-data; boundary={boundary}"), body)
}

fn too_long(at_risk: Option<&str>) -> Error {
    match at_risk {
        Some(setting) => Kind::InvalidArgument
            .because(format!("This version of ClickHouse can take `{setting}` only with parameters that fit in a URL of 64 KB."))
            .hint("Pass less in `params`, or write the values in the query."),
        None => Kind::InvalidArgument
            .because("The query's settings do not fit in a URL of 64 KB.")
            .hint("Shorten the SETTINGS clause."),
    }
}
