//! TLS on loopback, under a certificate authority made on the spot.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

pub struct PrivateCa {
    pub pem: String,
    acceptor: TlsAcceptor,
}

impl PrivateCa {
    #[expect(clippy::new_without_default, reason = "each is different")]
    pub fn new() -> PrivateCa {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "nixie test CA");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)
            .unwrap();
        PrivateCa { pem: issuer.pem(), acceptor: Arc::new(config).into() }
    }

    /// Serves a plain loopback server over TLS until the runtime ends, and gives the new URL.
    pub async fn front(&self, plain_url: &str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let (acceptor, behind) = (self.acceptor.clone(), plain_url.trim_start_matches("http://").to_owned());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (acceptor, behind) = (acceptor.clone(), behind.clone());
                tokio::spawn(async move {
                    socket.set_nodelay(true)?;
                    let (mut secure, mut plain) =
                        tokio::try_join!(acceptor.accept(socket), TcpStream::connect(behind))?;
                    plain.set_nodelay(true)?;
                    tokio::io::copy_bidirectional(&mut secure, &mut plain).await
                });
            }
        });
        url
    }
}
