//! Which certificates are trusted, and which are not.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
};
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConnection, Connection, Error, ServerConfig, ServerConnection, SupportedProtocolVersion,
};
use x509_cert::der::{Decode, Encode};

use super::trusted::TrustedCertificates;
use super::*;

/// As `openssl req -x509` makes one: it calls itself an authority.
fn like_openssl(common_name: &str, alternative_names: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(
        alternative_names
            .iter()
            .map(|name| name.to_string())
            .collect::<Vec<_>>(),
    )
    .unwrap();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn self_signed(params: &CertificateParams) -> CertificateDer<'static> {
    params
        .self_signed(&KeyPair::generate().unwrap())
        .unwrap()
        .into()
}

/// On a machine that has no certificates but this one.
fn trusting(certificate: &CertificateDer<'static>) -> Verifier {
    Verifier::with_only(TrustedCertificates {
        named: vec![certificate.clone()],
        system: Vec::new(),
    })
}

fn verify(verifier: &Verifier, certificate: &CertificateDer<'_>, host: &str) -> Result<(), String> {
    let in_2030 = UnixTime::since_unix_epoch(Duration::from_secs(1_893_456_000));
    let verified =
        verifier.verify_server_cert(certificate, &[], &host.try_into().unwrap(), &[], in_2030);
    verified
        .map(drop)
        .map_err(|error| certificate_problem(&error).unwrap())
}

#[test]
fn a_trusted_self_signed_certificate_is_good_for_the_hosts_that_it_names() {
    for (common_name, alternative_names, host, is_good) in [
        ("x", &["git.example.test"][..], "git.example.test", true),
        ("x", &["127.0.0.1"], "127.0.0.1", true),
        ("x", &["git.example.test"], "other.example.test", false),
        (
            "git.example.test",
            &["127.0.0.1"],
            "git.example.test",
            false,
        ),
        ("Git.Example.test", &[], "git.example.test", true),
        ("127.0.0.1", &[], "127.0.0.1", true),
        ("git.example.test", &[], "other.example.test", false),
        ("*.example.test", &[], "git.example.test", true),
        ("*.example.test", &[], "a.git.example.test", false),
        ("*.test", &[], "example.test", false),
        ("*.0.0.1", &[], "127.0.0.1", false),
    ] {
        let certificate = self_signed(&like_openssl(common_name, alternative_names));
        let verified = verify(&trusting(&certificate), &certificate, host);
        assert_eq!(
            verified.is_ok(),
            is_good,
            "{common_name} {alternative_names:?} for {host}: {verified:?}"
        );
    }
}

#[test]
fn another_certificate_for_the_same_host_is_refused_as_self_signed() {
    let params = like_openssl("localhost", &["localhost"]);
    let problem = verify(
        &trusting(&self_signed(&params)),
        &self_signed(&params),
        "localhost",
    )
    .unwrap_err();
    assert!(problem.contains("self-signed"), "{problem}");
}

#[test]
fn trust_does_not_excuse_a_wrong_date_or_purpose() {
    let mut expired = like_openssl("localhost", &[]);
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    let mut early = like_openssl("localhost", &[]);
    early.not_before = rcgen::date_time_ymd(2040, 1, 1);
    let mut for_clients = like_openssl("localhost", &[]);
    for_clients.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    for (params, words) in [
        (expired, "expired"),
        (early, "not valid yet"),
        (for_clients, "Purpose"),
    ] {
        let certificate = self_signed(&params);
        let problem = verify(&trusting(&certificate), &certificate, "localhost").unwrap_err();
        assert!(problem.contains(words), "{problem}");
    }
}

#[test]
fn a_named_authority_vouches_for_what_it_has_signed() {
    let key = KeyPair::generate().unwrap();
    let authority = like_openssl("Our authority", &[]);
    let verifier = trusting(&authority.self_signed(&key).unwrap().into());
    let server = CertificateParams::new(["localhost".to_owned()]).unwrap();
    let server = server
        .signed_by(&KeyPair::generate().unwrap(), &Issuer::new(authority, key))
        .unwrap();
    assert_eq!(verify(&verifier, server.der(), "localhost"), Ok(()));
    assert!(
        verify(&verifier, server.der(), "other.test")
            .unwrap_err()
            .contains("other.test")
    );
}

/// A handshake in memory, with a server that shows `certificate` and signs with `key`.
fn handshake(
    certificate: &CertificateDer<'static>,
    key: &KeyPair,
    version: &'static SupportedProtocolVersion,
) -> Result<(), Error> {
    let verifier = trusting(certificate);
    let provider = Arc::clone(&verifier.provider);
    let key = provider
        .key_provider
        .load_private_key(PrivateKeyDer::from_pem_slice(key.serialize_pem().as_bytes()).unwrap())?;
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.clone()], key));
    let server =
        ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version])?;
    let server = server
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(identity));
    let mut client = client_config("");
    client
        .dangerous()
        .set_certificate_verifier(Arc::new(verifier));

    let mut sender = Connection::from(ClientConnection::new(
        Arc::new(client),
        "localhost".try_into().unwrap(),
    )?);
    let mut receiver = Connection::from(ServerConnection::new(Arc::new(server))?);
    while sender.is_handshaking() || receiver.is_handshaking() {
        let mut bytes = Vec::new();
        while sender.wants_write() {
            sender.write_tls(&mut bytes).unwrap();
        }
        let mut unread = &bytes[..];
        while !unread.is_empty() {
            receiver.read_tls(&mut unread).unwrap();
            receiver.process_new_packets()?;
        }
        std::mem::swap(&mut sender, &mut receiver);
    }
    Ok(())
}

/// As `openssl x509 -req -signkey` makes one. Its own signature no longer fits, and nothing depends
/// on that.
fn as_version_1(certificate: &CertificateDer<'_>) -> CertificateDer<'static> {
    let mut certificate = x509_cert::Certificate::from_der(certificate).unwrap();
    certificate.tbs_certificate.version = x509_cert::Version::V1;
    certificate.tbs_certificate.extensions = None;
    certificate.to_der().unwrap().into()
}

#[test]
fn a_server_must_hold_the_key_of_the_trusted_certificate_that_it_shows() {
    let key = KeyPair::generate().unwrap();
    let version_3: CertificateDer = like_openssl("localhost", &[])
        .self_signed(&key)
        .unwrap()
        .into();
    for certificate in [as_version_1(&version_3), version_3] {
        for version in rustls::ALL_VERSIONS {
            assert_eq!(handshake(&certificate, &key, version), Ok(()));
            let with_another_key = handshake(&certificate, &KeyPair::generate().unwrap(), version);
            assert_eq!(with_another_key, Err(CertificateError::BadSignature.into()));
        }
    }
}

#[test]
fn only_a_server_on_this_machine_is_loopback() {
    for url in [
        "http://localhost:11434/v1",
        "http://127.0.0.2",
        "https://[::1]:8080",
    ] {
        assert!(is_loopback(url), "{url}");
    }
    for url in ["https://example.test", "http://localhost.example.test", ""] {
        assert!(!is_loopback(url), "{url}");
    }
}
