//! `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, Uri, header::PROXY_AUTHORIZATION, uri::Scheme};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use super::Variables;

const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

#[derive(Clone)]
pub(crate) struct Proxies(Arc<Matcher>);

impl Proxies {
    pub(super) fn read(env: &mut Variables) -> Self {
        let mut proxy = |upper, lower| {
            let text = env.text(upper).or(env.text(lower)).unwrap_or_default().trim().to_owned();
            // The matcher ignores what it cannot read, and requests would then go round the proxy.
            let anywhere = Uri::from_static("http://host");
            if !text.is_empty()
                && Matcher::builder().all(&text).build().intercept(&anywhere).is_none()
            {
                env.fault(upper, "must be a URL such as http://proxy.example.com:3128");
            }
            text
        };
        let http = proxy("HTTP_PROXY", "http_proxy");
        let https = proxy("HTTPS_PROXY", "https_proxy");
        let direct = env.text("NO_PROXY").or(env.text("no_proxy")).unwrap_or_default();
        // To the matcher, `*` stands for every name but for no address.
        let addresses =
            if direct.split(',').any(|it| it.trim() == "*") { "0.0.0.0/0,::/0" } else { "" };
        let direct = format!("{direct},{LOOPBACK},{addresses}");
        Self(Matcher::builder().http(http).https(https).no(direct).build().into())
    }

    pub(crate) fn for_uri(&self, uri: &Uri) -> Option<Intercept> {
        self.0.intercept(uri)
    }

    /// The proxy's login, if it goes in the request itself. For HTTPS it opens the tunnel instead,
    /// and the host must not see it.
    pub(crate) fn login_for(&self, uri: &Uri) -> Option<(HeaderName, HeaderValue)> {
        let proxy = self.for_uri(uri).filter(|_| uri.scheme() == Some(&Scheme::HTTP))?;
        Some((PROXY_AUTHORIZATION, proxy.basic_auth()?.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_the_listed_hosts_go_direct() {
        for (direct, url, port) in [
            ("", "http://db.test", Some(1)),
            ("", "https://db.test", Some(2)),
            ("", "http://localhost:8123", None),
            ("", "https://127.0.0.2", None),
            ("", "http://[::1]:8123", None),
            ("other.test, .corp.test", "https://db.corp.test", None),
            ("CORP.test", "https://db.corp.test", None),
            ("corp.test", "https://notcorp.test", Some(2)),
            ("192.0.2.0/24", "http://192.0.2.7", None),
            ("*", "http://db.test", None),
            ("*", "http://192.0.2.7", None),
        ] {
            let pairs = [
                ("http_proxy", "proxy.test:1"),
                ("HTTPS_PROXY", " http://proxy.test:2 "),
                ("no_proxy", direct),
            ];
            let mut env =
                pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
            let proxy = Proxies::read(&mut env).for_uri(&Uri::from_static(url));
            assert_eq!(proxy.and_then(|proxy| proxy.uri().port_u16()), port, "{url} with {direct}");
        }
    }
}
