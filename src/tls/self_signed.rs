//! Checks a server's certificate that is itself among the trusted ones, byte for byte, and so needs
//! no issuer.
//!
//! Such certificates, as OpenSSL makes them, claim to be an authority, often name their host only
//! in the common name, and may be version 1. rustls rejects each of these. This module still checks
//! the dates, purpose, host and handshake signature.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate};

fn parse(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, Error> {
    Ok(Certificate::from_der(certificate)
        .map_err(bad_encoding)?
        .tbs_certificate)
}

fn bad_encoding<Cause>(_: Cause) -> Error {
    CertificateError::BadEncoding.into()
}

pub fn is_its_own_issuer(certificate: &CertificateDer<'_>) -> bool {
    parse(certificate).is_ok_and(|fields| fields.issuer == fields.subject)
}

pub fn verify(
    certificate: &CertificateDer<'_>,
    host: &ServerName<'_>,
    now: UnixTime,
) -> Result<(), Error> {
    let fields = parse(certificate)?;
    check_dates(&fields, now)?;
    check_purpose(&fields)?;
    check_host(certificate, &fields, host)
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), Error> {
    let not_before = UnixTime::since_unix_epoch(fields.validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(fields.validity.not_after.to_unix_duration());
    if now < not_before {
        return Err(CertificateError::NotValidYetContext {
            time: now,
            not_before,
        }
        .into());
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext {
            time: now,
            not_after,
        }
        .into());
    }
    Ok(())
}

fn check_purpose(fields: &TbsCertificate) -> Result<(), Error> {
    if let Some((_, purposes)) = fields.get::<ExtendedKeyUsage>().map_err(bad_encoding)?
        && !purposes.0.contains(&ID_KP_SERVER_AUTH)
    {
        return Err(CertificateError::InvalidPurpose.into());
    }
    Ok(())
}

fn check_host(
    certificate: &CertificateDer<'_>,
    fields: &TbsCertificate,
    host: &ServerName<'_>,
) -> Result<(), Error> {
    let is_host =
        |name: &GeneralName| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
    let alternative_names = fields.get::<SubjectAltName>().map_err(bad_encoding)?;
    if alternative_names.is_some_and(|(_, names)| names.0.iter().any(is_host)) {
        return rustls::client::verify_server_name(
            &ParsedCertificate::try_from(certificate)?,
            host,
        );
    }

    // Like curl, fall back on the last common name only where no other host is named.
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.rfind(|attribute| attribute.oid == COMMON_NAME);
    let common_name =
        common_name.map(|attribute| String::from_utf8_lossy(attribute.value.value()).into_owned());
    if common_name
        .as_ref()
        .is_some_and(|name| matches_host(name, host))
    {
        return Ok(());
    }
    let presented = common_name.into_iter().collect();
    Err(CertificateError::NotValidForNameContext {
        expected: host.to_owned(),
        presented,
    }
    .into())
}

/// Whether `common_name` matches `host`. A wildcard matches the whole first label, and needs a
/// domain of at least two labels.
fn matches_host(common_name: &str, host: &ServerName<'_>) -> bool {
    if let Some(domain) = common_name.strip_prefix("*.")
        && domain.contains('.')
        && let ServerName::DnsName(host) = host
    {
        let parts = host.as_ref().split_once('.');
        return parts.is_some_and(|(_, parent)| parent.eq_ignore_ascii_case(domain));
    }
    common_name.eq_ignore_ascii_case(&host.to_str())
}

pub fn public_key(
    certificate: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let key = parse(certificate)?.subject_public_key_info;
    Ok(key.to_der().map_err(bad_encoding)?.into())
}

/// Verifies a TLS 1.2 signature against the certificate's bare key. rustls only offers this for TLS
/// 1.3.
pub fn verify_tls12_signature(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signed: &DigitallySignedStruct,
    supported: &WebPkiSupportedAlgorithms,
) -> Result<HandshakeSignatureValid, Error> {
    let key = public_key(certificate)?;
    let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(bad_encoding)?;
    let for_scheme = supported
        .mapping
        .iter()
        .filter(|(scheme, _)| *scheme == signed.scheme);
    for algorithm in for_scheme.flat_map(|(_, algorithms)| algorithms.iter()) {
        if key
            .verify_signature(*algorithm, message, signed.signature())
            .is_ok()
        {
            return Ok(HandshakeSignatureValid::assertion());
        }
    }
    Err(CertificateError::BadSignature.into())
}
