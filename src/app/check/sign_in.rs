//! What `check` says of the OIDC issuer: its keys, and which clients can sign in with it.

use serde_json::Value;

use super::report::CheckReport;
use crate::auth::Authenticator;

pub(super) async fn check(authenticator: &Authenticator, report: &mut CheckReport) {
    let Some(issuer) = authenticator.issuer() else { return };
    let (count, metadata) = match issuer.inspect().await {
        Ok(found) => found,
        Err(fault) => return report.fault(&format!(
            "The OIDC issuer's keys cannot be fetched: {fault}. Check CLICKHOUSE_MCP_OIDC_ISSUER."
        )),
    };
    match count {
        0 => report.fault("The OIDC issuer publishes no usable signing key."),
        _ => report.ok(&format!("The OIDC issuer publishes {count} signing key(s).")),
    }
    if let Some(name) = metadata["issuer"].as_str().filter(|it| *it != issuer.config.issuer) {
        report.ok(&format!("Clients are told of the issuer as it spells itself: {name}"));
    }
    if authenticator.suggested_scopes().is_empty() {
        report.warn("Clients are told of no scope to ask for, and some issuers refuse a request with none. Set CLICKHOUSE_MCP_OIDC_REQUEST_SCOPES.");
    }
    let missing = missing(&metadata);
    if !missing.is_empty() {
        // Tokens that a client gets in some other way are still accepted, so this is no fault.
        return report.warn(&format!(
            "Clients that follow MCP cannot sign in with this issuer, since its metadata lacks {}. A client that is given a token can still call. See docs/sign-in.md.",
            missing.join(", and ")
        ));
    }
    for (is_offered, kind, field) in [
        (
            metadata["client_id_metadata_document_supported"] == true,
            "by client ID metadata document",
            "client_id_metadata_document_supported",
        ),
        (
            metadata["registration_endpoint"].is_string(),
            "by dynamic registration",
            "registration_endpoint",
        ),
    ] {
        report.ok(&match is_offered {
            true => format!("Clients can sign in {kind}, if the issuer's own policy admits them."),
            false => {
                format!("Clients cannot sign in {kind}: the issuer's metadata has no `{field}`.")
            }
        });
    }
    let logins = metadata["token_endpoint_auth_methods_supported"].as_array();
    if metadata["client_id_metadata_document_supported"] == true
        && logins.is_none_or(|logins| logins.iter().all(|it| it != "none"))
    {
        report.warn("Claude does not use its metadata document here, since `token_endpoint_auth_methods_supported` lacks `none`.");
    }
    report.ok("Clients that you register with the issuer in advance can sign in.");
}

/// What MCP's clients require of an issuer's metadata, and this lacks.
fn missing(metadata: &Value) -> Vec<&'static str> {
    let methods = metadata["code_challenge_methods_supported"].as_array();
    let needs = [
        (metadata["authorization_endpoint"].is_string(), "an `authorization_endpoint`"),
        (metadata["token_endpoint"].is_string(), "a `token_endpoint`"),
        (
            methods.is_some_and(|methods| methods.iter().any(|it| it == "S256")),
            "PKCE, as S256 in `code_challenge_methods_supported`",
        ),
    ];
    needs.into_iter().filter(|(is_met, _)| !is_met).map(|(_, need)| need).collect()
}
