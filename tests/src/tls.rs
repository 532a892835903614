//! TLS on loopback, under a certificate authority made on the spot.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, aws_lc_rs};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ConfigBuilder, RootCertStore, ServerConfig, WantsVerifier};

pub struct PrivateCa {
    pub pem: String,
    /// A certificate that it has signed, with its key.
    pub client_pem: String,
    acceptor: TlsAcceptor,
}

fn authority(host: &str) -> CertificateParams {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "nixie test CA");
    params
}

impl PrivateCa {
    #[expect(clippy::new_without_default, reason = "each is different")]
    pub fn new() -> PrivateCa {
        PrivateCa::serving(false)
    }

    pub fn demanding_a_client_certificate() -> PrivateCa {
        PrivateCa::serving(true)
    }

    fn serving(demands_a_certificate: bool) -> PrivateCa {
        let issuer = CertifiedIssuer::self_signed(authority("ca"), KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(issuer.der().clone()).unwrap();
        let clients = match demands_a_certificate {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let config = server().with_client_cert_verifier(clients);
        let config = config.with_single_cert(vec![certificate.der().clone()], private(&key)).unwrap();
        let client_pem = certificate.pem() + &key.serialize_pem();
        PrivateCa { pem: issuer.pem(), client_pem, acceptor: Arc::new(config).into() }
    }

    /// The server shows the authority's own certificate, as one that `openssl req -x509` made.
    pub fn self_signed(host: &str, last_year: i32) -> PrivateCa {
        let (mut params, key) = (authority(host), KeyPair::generate().unwrap());
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let certificate = params.self_signed(&key).unwrap();
        let config = server().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate.der().clone()], private(&key)).unwrap();
        PrivateCa { pem: certificate.pem(), client_pem: String::new(), acceptor: Arc::new(config).into() }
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

fn private(key: &KeyPair) -> PrivateKeyDer<'static> {
    key.serialize_der().try_into().unwrap()
}

fn provider() -> Arc<CryptoProvider> {
    aws_lc_rs::default_provider().into()
}

fn server() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap()
}
