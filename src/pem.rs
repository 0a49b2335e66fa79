//! Certificates and keys from PEM files. A fault names the setting that gave the path.

use std::{fmt::Display, path::Path};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::text::read_file;

pub(crate) fn certificates(
    setting: &str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = read_file(path).map_err(fault(setting, path))?;
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let all = all.map_err(fault(setting, path))?;
    if all.is_empty() { Err(fault(setting, path)("no PEM certificate found")) } else { Ok(all) }
}

pub(crate) fn key(setting: &str, path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let pem = read_file(path).map_err(fault(setting, path))?;
    PrivateKeyDer::from_pem_slice(pem.as_bytes())
        .map_err(|_| fault(setting, path)("no PEM private key without a passphrase found"))
}

pub(crate) fn fault<E: Display>(setting: &str, path: &Path) -> impl Fn(E) -> String {
    move |error| format!("{setting} cannot be used ({}): {error}", path.display())
}
