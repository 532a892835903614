//! Whom a route trusts, and what it shows of itself.

use std::sync::{Arc, OnceLock};

use nixie_core::destination::http::request::Connection;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

pub fn system_roots() -> Arc<RootCertStore> {
    static ROOTS: OnceLock<Arc<RootCertStore>> = OnceLock::new();
    let load = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    };
    ROOTS.get_or_init(load).clone()
}

/// No error quotes the key.
pub fn config(secure: bool, connection: &Connection) -> Result<ClientConfig, String> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let certificates =
        |pem: &str| CertificateDer::pem_slice_iter(unindented(pem).as_bytes()).collect::<Result<Vec<_>, _>>();
    let builder = match &connection.ca {
        _ if !secure => builder.with_root_certificates(RootCertStore::empty()),
        None => builder.with_root_certificates(system_roots()),
        Some(pem) => {
            let listed =
                certificates(pem).map_err(|_| "the certificates in `ca` cannot be read; paste them in again")?;
            let mut roots = RootCertStore::clone(&system_roots());
            roots.add_parsable_certificates(listed.clone());
            let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
            let usual = usual.map_err(|error| error.to_string())?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(OrListed { usual, listed }))
        }
    };
    let Some(pem) = &connection.client_certificate else { return Ok(builder.with_no_client_auth()) };
    let unusable = "the client certificate and its key cannot be read, or are not a pair; correct the secret";
    let key = PrivateKeyDer::from_pem_slice(unindented(pem).as_bytes()).map_err(|_| unusable)?;
    Ok(builder.with_client_auth_cert(certificates(pem).map_err(|_| unusable)?, key).map_err(|_| unusable)?)
}

fn unindented(pem: &str) -> String {
    pem.lines().map(str::trim).collect::<Vec<_>>().join("\n")
}

/// Why the handshake failed. In TLS 1.3 the service's alert is heard only after the request is written, which it then has
/// not read. Other alerts can come at any time, and show nothing.
pub fn handshake_failure(error: &Error) -> Option<String> {
    use AlertDescription::*;
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)) => {
            Some("its certificate is not trusted; put it, or its authority's, in `ca`".into())
        }
        Error::AlertReceived(CertificateRequired) => {
            Some("it wants a client certificate; set `client_certificate`".into())
        }
        Error::AlertReceived(
            alert @ (BadCertificate
            | UnsupportedCertificate
            | CertificateRevoked
            | CertificateExpired
            | CertificateUnknown
            | UnknownCA
            | AccessDenied
            | DecryptError
            | HandshakeFailure),
        ) => Some(format!("it refused the TLS handshake or the client certificate ({alert:?})")),
        _ => None,
    }
}

/// Also accepts the very certificate that `ca` lists. The usual rules refuse a self-signed one that calls itself an
/// authority, which is what `openssl req -x509` makes.
#[derive(Debug)]
struct OrListed {
    usual: Arc<WebPkiServerVerifier>,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for OrListed {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::*;
        match self.usual.verify_server_cert(certificate, chain, name, ocsp, now) {
            // Its dates are checked before any of these can be found.
            Err(Error::InvalidCertificate(Other(_) | UnknownIssuer | NotValidForNameContext { .. }))
                if self.listed.contains(certificate) =>
            {
                match verify_server_name(&certificate.try_into()?, name) {
                    // One with only a common name names no host, and being listed is what identifies it.
                    Err(Error::InvalidCertificate(NotValidForNameContext { presented, .. }))
                        if presented.is_empty() => {}
                    named => named?,
                }
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
