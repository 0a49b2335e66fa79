//! The listener's certificate, which a reload replaces for new connections only.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use rustls::{ServerConfig, crypto::aws_lc_rs};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{config::CertificateFiles, pem};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Certificate {
    files: CertificateFiles,
    current: ArcSwap<ServerConfig>,
}

/// A certificate that is read but not yet served.
pub(crate) struct Renewal(Arc<ServerConfig>);

impl Certificate {
    pub(crate) fn load(files: &CertificateFiles) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { current: read(files)?.into(), files: files.clone() }))
    }

    /// It blocks.
    pub(crate) fn read_again(&self) -> Result<Renewal, String> {
        read(&self.files).map(Renewal)
    }

    pub(crate) fn replace(&self, Renewal(config): Renewal) {
        self.current.store(config);
    }

    pub(in crate::mcp) async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        socket: S,
    ) -> std::io::Result<TlsStream<S>> {
        let handshake = TlsAcceptor::from(self.current.load_full()).accept(socket);
        tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await?
    }
}

fn read(files: &CertificateFiles) -> Result<Arc<ServerConfig>, String> {
    let chain = pem::certificates(CertificateFiles::CHAIN, &files.chain)?;
    let key = pem::key(CertificateFiles::KEY, &files.key)?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|it| it.to_string())?;
    let config = builder.with_no_client_auth().with_single_cert(chain, key);
    let mut config = config.map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => pem::fault(CertificateFiles::KEY, &files.key)(
            format!("it is not the key of the first certificate in {}", CertificateFiles::CHAIN),
        ),
        _ => pem::fault(CertificateFiles::CHAIN, &files.chain)(error),
    })?;
    config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
    Ok(config.into())
}
