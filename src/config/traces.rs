//! OpenTelemetry's standard variables.
//!
//! They are often set for every program on a machine, so one that cannot be used turns traces off
//! with a warning, and does not stop the server.

use std::{path::PathBuf, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use opentelemetry_otlp::Protocol;
use opentelemetry_sdk::trace::Sampler;
use percent_encoding::percent_decode_str;
use rustls::{
    RootCertStore, crypto::aws_lc_rs::default_provider, pki_types::CertificateDer,
    sign::CertifiedKey,
};
use url::Url;

use super::{TlsConfig, Variables};
use crate::pem;

/// The defaults of OpenTelemetry's specification.
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const USUAL_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct TraceConfig {
    pub(crate) url: Url,
    pub(crate) protocol: Protocol,
    pub(crate) tls: TlsConfig,
    pub(crate) headers: HeaderMap,
    /// For one attempt. No new attempt at a batch begins after this long, either.
    pub(crate) timeout: Duration,
    /// The time between batches.
    pub(crate) delay: Duration,
    pub(crate) sampler: Sampler,
    /// A later value replaces an earlier one.
    pub(crate) resource: Vec<(String, String)>,
}

/// It quotes no value, as an endpoint or a header may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("No traces are sent: {0} must be {1}.")]
pub(super) struct Unusable(&'static str, &'static str);

struct OtelVariable {
    name: &'static str,
    value: String,
}

/// The first of `names` that is set.
fn setting(env: &mut Variables, names: &[&'static str]) -> Option<OtelVariable> {
    let mut all = names.iter().filter_map(|&name| Some((name, env.text(name)?)));
    let (name, value) = all.find(|(_, value)| !value.trim().is_empty())?;
    Some(OtelVariable { name, value: value.trim().into() })
}

/// An exporter's setting, in its form for traces or else its general one.
macro_rules! exporter {
    ($env:expr, $name:literal) => {
        setting(
            $env,
            &[concat!("OTEL_EXPORTER_OTLP_TRACES_", $name), concat!("OTEL_EXPORTER_OTLP_", $name)],
        )
    };
}

impl TraceConfig {
    pub(super) fn read(env: &mut Variables) -> Result<Option<Self>, Unusable> {
        let Some(endpoint) = exporter!(env, "ENDPOINT") else { return Ok(None) };
        if setting(env, &["OTEL_SDK_DISABLED"]).is_some_and(|it| it.lists("true")) {
            return Ok(None);
        }
        match setting(env, &["OTEL_TRACES_EXPORTER"]) {
            Some(it) if it.lists("none") => return Ok(None),
            Some(it) if !it.lists("otlp") => return Err(Unusable(it.name, "otlp or none")),
            _ => {}
        }
        let protocol = match exporter!(env, "PROTOCOL") {
            Some(it) if it.lists("http/json") => Protocol::HttpJson,
            Some(it) if !it.lists("http/protobuf") => {
                let wanted = "http/protobuf or http/json, with the collector's HTTP port (usually 4318) in the endpoint; gRPC is not supported";
                return Err(Unusable(it.name, wanted));
            }
            _ => Protocol::HttpBinary,
        };
        let mut resource = vec![
            ("service.name".into(), env!("CARGO_PKG_NAME").into()),
            ("service.version".into(), env!("CARGO_PKG_VERSION").into()),
        ];
        if let Some(attributes) = setting(env, &["OTEL_RESOURCE_ATTRIBUTES"]) {
            resource.extend(attributes.pairs()?);
        }
        let name = setting(env, &["OTEL_SERVICE_NAME"]);
        resource.extend(name.map(|it| ("service.name".into(), it.value)));
        let time =
            |given: Option<OtelVariable>, usual| given.map_or(Ok(usual), |it| it.milliseconds());
        let url = endpoint.url()?;
        Ok(Some(Self {
            tls: if url.scheme() == "https" { tls(env)? } else { TlsConfig::default() },
            url,
            headers: exporter!(env, "HEADERS").map_or(Ok(HeaderMap::new()), |it| it.headers())?,
            timeout: time(exporter!(env, "TIMEOUT"), USUAL_TIMEOUT)?,
            delay: time(setting(env, &["OTEL_BSP_SCHEDULE_DELAY"]), USUAL_DELAY)?,
            sampler: sampler(env)?,
            protocol,
            resource,
        }))
    }
}

/// The files are tried here, so that `check` reports a fault. Their paths are not quoted, since a
/// variable may have been given the key itself by mistake.
fn tls(env: &mut Variables) -> Result<TlsConfig, Unusable> {
    let authority = exporter!(env, "CERTIFICATE");
    let client = exporter!(env, "CLIENT_CERTIFICATE");
    let key = exporter!(env, "CLIENT_KEY");
    if let Some(authority) = &authority {
        authority.certificates()?;
    }
    match (&client, &key) {
        // One file may hold both.
        (Some(client), key) => key.as_ref().unwrap_or(client).check_key(client.certificates()?)?,
        (None, Some(key)) => {
            return Err(Unusable(key.name, "set together with a client certificate"));
        }
        (None, None) => {}
    }
    let path = |variable: Option<OtelVariable>| variable.map(|it| PathBuf::from(it.value));
    Ok(TlsConfig {
        ca_cert: path(authority),
        client_cert: path(client),
        client_key: path(key),
        ..TlsConfig::default()
    })
}

fn sampler(env: &mut Variables) -> Result<Sampler, Unusable> {
    let Some(OtelVariable { name, value }) = setting(env, &["OTEL_TRACES_SAMPLER"]) else {
        return Ok(Sampler::ParentBased(Box::new(Sampler::AlwaysOn)));
    };
    let value = value.to_ascii_lowercase();
    let under_parent = value.strip_prefix("parentbased_");
    let root = match under_parent.unwrap_or(&value) {
        "always_on" => Sampler::AlwaysOn,
        "always_off" => Sampler::AlwaysOff,
        "traceidratio" => Sampler::TraceIdRatioBased(
            setting(env, &["OTEL_TRACES_SAMPLER_ARG"]).map_or(Ok(1.0), |it| it.ratio())?,
        ),
        _ => {
            let wanted = "always_on, always_off or traceidratio, with or without parentbased_";
            return Err(Unusable(name, wanted));
        }
    };
    Ok(if under_parent.is_some() { Sampler::ParentBased(Box::new(root)) } else { root })
}

impl OtelVariable {
    fn lists(&self, word: &str) -> bool {
        self.value.split(',').any(|item| item.trim().eq_ignore_ascii_case(word))
    }

    fn url(&self) -> Result<Url, Unusable> {
        let is_usable = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.as_str().parse::<Uri>().is_ok()
        };
        let wanted =
            "a URL such as http://localhost:4318, with any login in OTEL_EXPORTER_OTLP_HEADERS";
        let mut url =
            Url::parse(&self.value).ok().filter(is_usable).ok_or(Unusable(self.name, wanted))?;
        if !self.name.contains("TRACES") {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        Ok(url)
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Unusable> {
        let is_sound = |it: &CertificateDer| RootCertStore::empty().add(it.clone()).is_ok();
        let all = pem::certificates(self.name, self.value.as_ref()).ok();
        all.filter(|all| all.iter().all(is_sound))
            .ok_or(Unusable(self.name, "the path of a readable PEM file of certificates"))
    }

    fn check_key(&self, chain: Vec<CertificateDer<'static>>) -> Result<(), Unusable> {
        let key = pem::key(self.name, self.value.as_ref()).ok();
        if key.is_some_and(|key| CertifiedKey::from_der(chain, key, &default_provider()).is_ok()) {
            return Ok(());
        }
        let wanted =
            "the path of a PEM file that holds the client certificate's key, with no passphrase";
        Err(Unusable(self.name, wanted))
    }

    fn milliseconds(&self) -> Result<Duration, Unusable> {
        let count = self.value.parse::<u32>().ok().filter(|count| *count > 0);
        let count = count.ok_or(Unusable(self.name, "a whole number of milliseconds, above 0"))?;
        Ok(Duration::from_millis(count.into()))
    }

    fn ratio(&self) -> Result<f64, Unusable> {
        let ratio = self.value.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
        ratio.ok_or(Unusable(self.name, "a number from 0 to 1"))
    }

    fn pairs(&self) -> Result<Vec<(String, String)>, Unusable> {
        let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let items = self.value.split(',').filter(|item| !item.trim().is_empty());
        let pairs = items.map(|item| item.split_once('=').map(|(a, b)| (decode(a), decode(b))));
        pairs.collect::<Option<_>>().ok_or(Unusable(self.name, "a list such as a=1,b=2"))
    }

    fn headers(&self) -> Result<HeaderMap, Unusable> {
        let header = |(name, value): (String, String)| {
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())
        };
        let headers = self.pairs()?.into_iter().map(header).collect::<Option<_>>();
        headers.ok_or(Unusable(self.name, "a list of valid HTTP headers, such as a=1,b=2"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `_` at the start of a name stands for `OTEL_EXPORTER_OTLP_`.
    fn read(settings: &str) -> Result<Option<TraceConfig>, Unusable> {
        let settings = format!(" _ENDPOINT=http://c:4318 {settings}");
        let settings = settings.replace(" _", " OTEL_EXPORTER_OTLP_");
        let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
        TraceConfig::read(&mut pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn only_the_general_endpoint_gains_a_path() {
        for (settings, url) in [
            ("", "http://c:4318/v1/traces"),
            ("_ENDPOINT=https://c/otlp/", "https://c/otlp/v1/traces"),
            ("_TRACES_ENDPOINT=http://d/in", "http://d/in"),
        ] {
            assert_eq!(read(settings).unwrap().unwrap().url.as_str(), url);
        }
    }

    #[test]
    fn a_plain_endpoint_needs_no_certificate() {
        assert!(read("_CERTIFICATE=/missing").unwrap().is_some());
    }

    #[test]
    fn either_switch_turns_traces_off() {
        for settings in ["OTEL_SDK_DISABLED=True", "OTEL_TRACES_EXPORTER=none _PROTOCOL=grpc"] {
            assert!(read(settings).unwrap().is_none());
        }
    }

    #[test]
    fn an_unusable_setting_is_named_and_not_quoted() {
        for setting in [
            "_ENDPOINT=hush:4317",
            "_ENDPOINT=http://u:hush@c",
            "_HEADERS=hush",
            "_TRACES_HEADERS=a=hush%0A",
            "_PROTOCOL=grpc",
            "_TIMEOUT=5s",
            "_CERTIFICATE=/hush _ENDPOINT=https://c",
            "_TRACES_CLIENT_CERTIFICATE=/hush _ENDPOINT=https://c",
            "_CLIENT_KEY=hush _ENDPOINT=https://c",
            "OTEL_TRACES_EXPORTER=zipkin",
            "OTEL_TRACES_SAMPLER=xray",
            "OTEL_TRACES_SAMPLER_ARG=2 OTEL_TRACES_SAMPLER=traceidratio",
        ] {
            let message = read(setting).err().unwrap().to_string();
            let name = setting.split_once('=').unwrap().0;
            assert!(message.contains(&format!("{name} must")) && !message.contains("hush"));
        }
    }
}
