//! A certificate for the server, and a way for a plain client to reach it over HTTPS.

use std::{path::Path, sync::Arc};

use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs::default_provider};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;

use super::RUNTIME;

pub(crate) struct Certificate(TlsConnector);

impl Certificate {
    /// Writes a new `cert.pem` and `key.pem` for `localhost`.
    pub(crate) fn write(folder: &Path) -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        std::fs::write(folder.join("cert.pem"), made.cert.pem()).unwrap();
        std::fs::write(folder.join("key.pem"), made.signing_key.serialize_pem()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap();
        Self(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
    }

    /// A plain address that leads to `address` over TLS, for as long as it shows this certificate.
    pub(crate) fn tunnel(&self, address: &str) -> String {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let plain = listener.local_addr().unwrap();
        let connector = self.0.clone();
        let address = address.to_owned();
        RUNTIME.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let connector = connector.clone();
                let address = address.clone();
                tokio::spawn(async move {
                    let socket = TcpStream::connect(address).await?;
                    socket.set_nodelay(true).and(client.set_nodelay(true))?;
                    let name = "localhost".try_into().unwrap();
                    let mut server = connector.connect(name, socket).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
        plain.to_string()
    }
}
