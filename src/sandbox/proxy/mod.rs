//! The sandbox's only way out: an HTTP proxy, which connects to listed hosts and to no other.
//!
//! No mechanism can filter connections by the name of a host, so each lets the program reach only
//! this proxy.

mod allowlist;
mod http;
mod listener;

use std::collections::BTreeSet;
use std::io::{Error, ErrorKind, Result};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::{JoinHandle, JoinSet};

pub use allowlist::Allowlist;
pub use http::tunnel;
pub use listener::{Address, Listener};

use self::http::{Request, empty_response, read_head};
use self::listener::Connection;
use super::login::{Home, refresh};
use crate::config::Endpoint;

const MAX_CONNECTIONS: usize = 64;
const MAX_REMEMBERED_REFUSALS: usize = 8;

/// Returns the variables that make a program use the proxy at `port` on its loopback. If
/// `is_loopback_direct`, connections to localhost bypass the proxy.
pub fn variables(port: u16, is_loopback_direct: bool) -> Vec<(&'static str, String)> {
    let url = format!("http://127.0.0.1:{port}");
    let direct = if is_loopback_direct {
        "localhost,127.0.0.1,::1"
    } else {
        ""
    };
    let mut variables = vec![("NODE_USE_ENV_PROXY", "1".to_owned())];
    for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
        variables.push((name, url.clone()));
    }
    for name in ["NO_PROXY", "no_proxy"] {
        variables.push((name, direct.to_owned()));
    }
    variables
}

/// A running proxy. Dropping it closes every connection.
pub struct Proxy {
    handler: Arc<Handler>,
    server: JoinHandle<()>,
}

/// What all connections to one proxy share.
struct Handler {
    hosts: Allowlist,
    /// The proxy that this machine itself has to use.
    upstream: Matcher,
    refused_hosts: Mutex<BTreeSet<String>>,
    /// The private home, which holds the tokens that the program may refresh.
    home: Weak<Home>,
}

impl Proxy {
    pub fn start(listener: Listener, hosts: Allowlist, home: Weak<Home>) -> Self {
        Self::with_upstream(Matcher::from_env(), listener, hosts, home)
    }

    fn with_upstream(
        upstream: Matcher,
        listener: Listener,
        hosts: Allowlist,
        home: Weak<Home>,
    ) -> Self {
        let handler = Arc::new(Handler {
            hosts,
            upstream,
            refused_hosts: Mutex::default(),
            home,
        });
        let server = tokio::spawn(Arc::clone(&handler).accept_all(listener));
        Self { handler, server }
    }

    pub fn refused_hosts(&self) -> Vec<String> {
        let refused = self.handler.refused_hosts.lock();
        let refused = refused.unwrap_or_else(PoisonError::into_inner);
        refused.iter().cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Handler {
    async fn accept_all(self: Arc<Self>, listener: Listener) {
        let mut connections = JoinSet::new();
        loop {
            let client = match listener.accept().await {
                Ok(client) => client,
                Err(error) => {
                    tracing::debug!(%error, "the sandbox's proxy has stopped");
                    return;
                }
            };
            // Connections that have ended must not count towards the limit.
            while connections.try_join_next().is_some() {}
            if connections.len() < MAX_CONNECTIONS {
                connections.spawn(Arc::clone(&self).serve(client));
            }
        }
    }

    async fn serve(self: Arc<Self>, client: Box<dyn Connection>) -> Result<()> {
        let mut client = BufReader::new(client);
        let Some(request) = Request::parse(&read_head(&mut client).await?) else {
            return client.write_all(&empty_response("400 Bad Request")).await;
        };
        let endpoint = &request.endpoint;
        if !self.hosts.allows(endpoint) {
            self.remember_refusal(endpoint);
            return client.write_all(&empty_response("403 Forbidden")).await;
        }

        let permit = match refresh::acquire_permit(&self.home, endpoint).await {
            Ok(permit) => permit,
            Err(error) => {
                tracing::debug!(%endpoint, %error, "turned away a refresh of a token");
                return client
                    .write_all(&empty_response("503 Service Unavailable"))
                    .await;
            }
        };
        let mut server = match self.connect(endpoint).await {
            Ok(server) => server,
            Err(error) => {
                tracing::debug!(%endpoint, %error, "the sandbox's proxy cannot connect");
                return client.write_all(&empty_response("502 Bad Gateway")).await;
            }
        };

        match &request.forwarded_head {
            Some(head) => server.write_all(head.as_bytes()).await?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        }
        let transfer = tokio::io::copy_bidirectional(&mut client, &mut server);
        match permit {
            Some(permit) => permit.hold_during(transfer).await?,
            None => transfer.await?,
        };
        Ok(())
    }

    fn remember_refusal(&self, endpoint: &Endpoint) {
        let mut refused = self
            .refused_hosts
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if refused.len() < MAX_REMEMBERED_REFUSALS {
            refused.insert(endpoint.to_string());
        }
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<BufReader<TcpStream>> {
        let scheme = if endpoint.port == 80 { "http" } else { "https" };
        let uri = format!("{scheme}://{endpoint}")
            .parse()
            .map_err(Error::other)?;
        if !endpoint.is_loopback()
            && let Some(upstream) = self.upstream.intercept(&uri)
        {
            return connect_through(&upstream, endpoint).await;
        }

        // The name is resolved once, so the addresses that are checked are the ones that are used.
        let may_be_local = self.hosts.is_named(endpoint);
        let addresses: Vec<SocketAddr> = tokio::net::lookup_host(endpoint.to_string())
            .await?
            .filter(|address| may_be_local || !is_local(address.ip()))
            .collect();
        Ok(BufReader::new(TcpStream::connect(&addresses[..]).await?))
    }
}

/// Connects to `endpoint` through the machine's own proxy. Plain HTTP is tunnelled too, because
/// otherwise a second request on the same connection could name any host.
async fn connect_through(
    upstream: &Intercept,
    endpoint: &Endpoint,
) -> Result<BufReader<TcpStream>> {
    let uri = upstream.uri();
    if uri.scheme_str() != Some("http") {
        return Err(ErrorKind::Unsupported.into());
    }
    let host = uri.host().ok_or(ErrorKind::Unsupported)?;
    let port = uri.port_u16().unwrap_or(80);

    let mut server = BufReader::new(TcpStream::connect(format!("{host}:{port}")).await?);
    let authorization = upstream.basic_auth().and_then(|value| value.to_str().ok());
    tunnel(&mut server, endpoint, authorization).await?;
    Ok(server)
}

fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            address.is_loopback() || address.is_unspecified() || address.is_link_local()
        }
        IpAddr::V6(address) => {
            address.is_loopback() || address.is_unspecified() || address.is_unicast_link_local()
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::{TcpListener, UnixStream};

    use super::*;

    /// A server that says 200, and repeats the first head that it gets.
    async fn echo_server() -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            let mut stream = BufReader::new(listener.accept().await?.0);
            let head = read_head(&mut stream).await?;
            stream
                .write_all(format!("HTTP/1.1 200 Echo\r\n\r\n{head}").as_bytes())
                .await
        });
        address
    }

    async fn send_request(
        upstream: &str,
        hosts: Allowlist,
        request: String,
    ) -> (String, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("s");
        let listener = Listener::on_socket(&socket).unwrap();
        let proxy = Proxy::with_upstream(
            Matcher::builder().all(upstream).build(),
            listener,
            hosts,
            Weak::new(),
        );
        let mut client = UnixStream::connect(&socket).await.unwrap();
        let mut response = String::new();
        client.write_all(request.as_bytes()).await.unwrap();
        client.read_to_string(&mut response).await.unwrap();
        (response, proxy.refused_hosts())
    }

    fn named(host: &str) -> Allowlist {
        Allowlist {
            named: vec![host.to_owned().try_into().unwrap()],
            vendors: Vec::new(),
        }
    }

    #[tokio::test]
    async fn a_listed_host_is_reached_by_tunnel_and_by_plain_http() {
        let server = echo_server().await;
        let (response, _) = send_request(
            "",
            named(&server),
            format!("CONNECT {server} HTTP/1.1\r\n\r\nhello\r\n\r\n"),
        )
        .await;
        assert_eq!(
            response,
            "HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200 Echo\r\n\r\nhello\r\n\r\n"
        );
        let server = echo_server().await;
        let (response, _) = send_request(
            "",
            named(&server),
            format!("GET http://{server}/a?b HTTP/1.1\r\nProxy-X: 1\r\nA: 2\r\n\r\n"),
        )
        .await;
        assert!(
            response.ends_with("\nGET /a?b HTTP/1.1\r\nConnection: close\r\nA: 2\r\n\r\n"),
            "{response}"
        );
    }

    #[tokio::test]
    async fn another_host_is_refused_and_remembered() {
        let listed = echo_server().await;
        let other = echo_server().await;
        for request in [
            format!("CONNECT {other}"),
            format!("GET http://{listed}@{other}/"),
        ] {
            let (response, refused) =
                send_request("", named(&listed), format!("{request} HTTP/1.1\r\n\r\n")).await;
            assert_eq!((&response[9..12], refused), ("403", vec![other.clone()]));
        }
    }

    #[tokio::test]
    async fn a_vendors_name_cannot_lead_to_this_machine() {
        let server = echo_server().await.replace("127.0.0.1", "localhost");
        let hosts = Allowlist {
            vendors: named(&server).named,
            named: Vec::new(),
        };
        assert!(
            send_request("", hosts, format!("CONNECT {server} HTTP/1.1\r\n\r\n"))
                .await
                .0
                .starts_with("HTTP/1.1 502")
        );
    }

    #[tokio::test]
    async fn the_machines_own_proxy_is_used_with_its_login() {
        let upstream = format!("http://me:pw@{}", echo_server().await);
        let (response, _) = send_request(
            &upstream,
            named("api.example.test"),
            "CONNECT api.example.test:443 HTTP/1.1\r\n\r\n".into(),
        )
        .await;
        assert!(
            response.contains("CONNECT api.example.test:443")
                && response.contains("Basic bWU6cHc="),
            "{response}"
        );
    }
}
