//! A server with a self-signed certificate, as a forge and as a chat endpoint.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::world::World;

/// What the server refuses each request with. A client that repeats it has got through the
/// handshake.
const REFUSAL: &str = "heard you";

/// Starts a server whose certificate is in `server.pem` of the home, and returns its host and port.
fn serve(world: &World) -> String {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).unwrap();
    std::fs::write(world.home.join("server.pem"), certificate.pem()).unwrap();

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let config = Arc::new(
        config
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key)
            .unwrap(),
    );

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = ServerConnection::new(Arc::clone(&config)).unwrap();
            // A client that does not trust the certificate hangs up.
            let _ = refuse(StreamOwned::new(connection, socket));
        }
    });
    address
}

/// Reads one request, and answers it with status 403 and [`REFUSAL`].
fn refuse(stream: impl Read + Write) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .map_or(0, |length| length.parse().unwrap());
    let mut request_body = vec![0; length];
    stream.read_exact(&mut request_body)?;
    let body = format!(r#"{{"message":"{REFUSAL}"}}"#);
    write!(
        stream.get_mut(),
        "HTTP/1.1 403 No\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.get_mut().flush()
}

/// A world whose forge and whose one reviewer are that server, and its address.
fn world_with_server() -> (World, String) {
    let world = World::new();
    let host = serve(&world);
    let reviewer = format!(
        "[[reviewer]]\nname = 'local'\nagent = 'openai'\nmodel = 'm'\n\
         base_url = 'https://{host}/v1'"
    );
    world.configure(&format!(
        "{reviewer}\n[[forge]]\nhost = '{host}'\nkind = 'gitlab'"
    ));
    (world, host)
}

/// Expects `words` in the error from the server as a forge, and from the server as a reviewer.
fn assert_both_say(world: &World, host: &str, words: &str) {
    let as_forge = world
        .run(&format!(
            "review https://{host}/acme/shop/-/merge_requests/7"
        ))
        .stderr;
    assert!(as_forge.contains(words), "{as_forge}");
    let as_reviewer = world.json("review", 3)["reviewers"][0]["detail"].to_string();
    assert!(as_reviewer.contains(words), "{as_reviewer}");
}

#[test]
fn a_certificate_that_a_variable_names_for_git_or_curl_is_trusted() {
    let (mut world, host) = world_with_server();

    for name in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"] {
        let path = world.home.join("server.pem");
        world.set_env(name, path.to_str().unwrap());

        assert_both_say(&world, &host, REFUSAL);

        world.env.pop();
    }
}

#[test]
fn a_certificate_in_gits_settings_is_trusted_for_the_server_that_they_name() {
    let (world, host) = world_with_server();
    world.git("config --global http.https://elsewhere.example.test/.sslCAInfo ~/server.pem");

    assert_both_say(&world, &host, "self-signed");

    world.git(&format!(
        "config --global http.https://{host}/.sslCAInfo ~/server.pem"
    ));
    assert_both_say(&world, &host, REFUSAL);
}

#[test]
fn an_untrusted_certificate_is_refused_with_the_next_step_even_where_git_does_not_verify() {
    let (mut world, host) = world_with_server();
    world.git("config --global http.sslVerify false");
    world.set_env("GIT_SSL_NO_VERIFY", "1");

    assert_both_say(&world, &host, "SSL_CERT_FILE");
}
