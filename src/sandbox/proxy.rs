//! The sandbox's only way out: an HTTP proxy, which connects to listed hosts and to no other.

use std::collections::BTreeSet;
use std::io::{Error, Result};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::task::{JoinHandle, JoinSet};
use url::{Position, Url};

use super::home::Home;
use super::refresh;
use crate::config::{Endpoint, HostPattern};

const LARGEST_HEAD: u64 = 64 << 10;
const MOST_CONNECTIONS: usize = 64;
const MOST_REFUSALS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Allowlist {
    /// An agent's own. These may not lead to this machine or its link.
    pub vendors: Vec<HostPattern>,
    /// Those that the user has named, wherever they lead.
    pub named: Vec<HostPattern>,
}

impl Allowlist {
    pub fn is_empty(&self) -> bool {
        self.vendors.is_empty() && self.named.is_empty()
    }

    pub fn on_loopback(&self) -> impl Iterator<Item = &Endpoint> {
        self.named
            .iter()
            .map(|pattern| &pattern.endpoint)
            .filter(|endpoint| endpoint.is_loopback())
    }
}

#[derive(Clone, Debug)]
pub enum Address {
    Socket(PathBuf),
    /// On the machine's loopback.
    Port(u16),
}

pub enum Listener {
    Unix(UnixListener, PathBuf),
    Tcp(TcpListener, u16),
}

trait Connection: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Connection for T {}

impl Listener {
    pub fn on_socket(path: &Path) -> Result<Self> {
        Ok(Self::Unix(UnixListener::bind(path)?, path.to_owned()))
    }

    pub fn on_loopback() -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        Ok(Self::Tcp(TcpListener::from_std(listener)?, port))
    }

    pub fn address(&self) -> Address {
        match self {
            Self::Unix(_, path) => Address::Socket(path.clone()),
            Self::Tcp(_, port) => Address::Port(*port),
        }
    }

    async fn accept(&self) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Unix(listener, _) => Box::new(listener.accept().await?.0),
            Self::Tcp(listener, _) => Box::new(listener.accept().await?.0),
        })
    }
}

/// The environment that makes a program use the proxy at `port` of its loopback.
pub fn variables(port: u16, is_loopback_direct: bool) -> Vec<(&'static str, String)> {
    let url = format!("http://127.0.0.1:{port}");
    let direct = if is_loopback_direct {
        "localhost,127.0.0.1,::1"
    } else {
        ""
    };
    let mut variables = vec![("NODE_USE_ENV_PROXY", "1".to_owned())];
    variables.extend(
        ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map(|name| (name, url.clone())),
    );
    variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, direct.to_owned())));
    variables
}

/// Dropping it closes every connection.
pub struct Proxy {
    gate: Arc<Gate>,
    server: JoinHandle<()>,
}

struct Gate {
    hosts: Allowlist,
    /// The proxy that this machine itself has to use.
    upstream: Matcher,
    refused: Mutex<BTreeSet<String>>,
    /// Has the tokens that the program may refresh.
    home: Weak<Home>,
}

impl Proxy {
    pub fn start(listener: Listener, hosts: Allowlist, home: Weak<Home>) -> Self {
        Self::behind(Matcher::from_env(), listener, hosts, home)
    }

    fn behind(upstream: Matcher, listener: Listener, hosts: Allowlist, home: Weak<Home>) -> Self {
        let gate = Arc::new(Gate {
            hosts,
            upstream,
            refused: Mutex::default(),
            home,
        });
        let shared = Arc::clone(&gate);
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok(client) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                if connections.len() < MOST_CONNECTIONS {
                    connections.spawn(Arc::clone(&shared).serve(client));
                }
            }
        });
        Self { gate, server }
    }

    pub fn refused(&self) -> Vec<String> {
        self.gate
            .refused
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .cloned()
            .collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Gate {
    async fn serve(self: Arc<Self>, client: Box<dyn Connection>) -> Result<()> {
        let mut client = BufReader::new(client);
        let Some((endpoint, request)) = destination(&read_head(&mut client).await?) else {
            return client.write_all(&answer("400 Bad Request")).await;
        };
        let is_in =
            |patterns: &[HostPattern]| patterns.iter().any(|pattern| pattern.matches(&endpoint));
        if !is_in(&self.hosts.named) && !is_in(&self.hosts.vendors) {
            self.note_refusal(&endpoint);
            return client.write_all(&answer("403 Forbidden")).await;
        }
        let turn = match refresh::wait_for_turn(&self.home, &endpoint).await {
            Ok(turn) => turn,
            Err(refusal) => {
                tracing::debug!(%endpoint, %refusal, "turned away a refresh of a token");
                return client.write_all(&answer("503 Service Unavailable")).await;
            }
        };
        let Ok(mut server) = self.dial(&endpoint, is_in(&self.hosts.named)).await else {
            return client.write_all(&answer("502 Bad Gateway")).await;
        };
        match request {
            Some(request) => server.write_all(request.as_bytes()).await?,
            None => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
        }
        let transfer = async {
            tokio::io::copy_bidirectional(&mut client, &mut server)
                .await
                .map(drop)
        };
        match turn {
            Some(turn) => turn.hold_during(transfer).await,
            None => transfer.await,
        }
    }

    fn note_refusal(&self, endpoint: &Endpoint) {
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if refused.len() < MOST_REFUSALS {
            refused.insert(endpoint.to_string());
        }
    }

    async fn dial(&self, endpoint: &Endpoint, may_be_local: bool) -> Result<BufReader<TcpStream>> {
        let scheme = if endpoint.port == 80 { "http" } else { "https" };
        let uri = format!("{scheme}://{endpoint}")
            .parse()
            .map_err(Error::other)?;
        if let Some(upstream) = self
            .upstream
            .intercept(&uri)
            .filter(|_| !endpoint.is_loopback())
        {
            return through(&upstream, endpoint).await;
        }
        // The name is resolved once, and the addresses that were checked are the ones dialled.
        let addresses = tokio::net::lookup_host(endpoint.to_string()).await?;
        let addresses: Vec<SocketAddr> = addresses
            .filter(|address| may_be_local || !is_local(address.ip()))
            .collect();
        Ok(BufReader::new(TcpStream::connect(&addresses[..]).await?))
    }
}

/// Plain HTTP is tunnelled too. Passed on as it is, a second request on its connection could name
/// any host.
async fn through(upstream: &Intercept, endpoint: &Endpoint) -> Result<BufReader<TcpStream>> {
    let proxy = Some(upstream.uri()).filter(|uri| uri.scheme_str() == Some("http"));
    let address =
        proxy.and_then(|uri| Some(format!("{}:{}", uri.host()?, uri.port_u16().unwrap_or(80))));
    let mut server =
        BufReader::new(TcpStream::connect(address.ok_or(std::io::ErrorKind::Unsupported)?).await?);
    tunnel(
        &mut server,
        endpoint,
        upstream.basic_auth().and_then(|value| value.to_str().ok()),
    )
    .await?;
    Ok(server)
}

/// Asks the proxy at the other end of `stream` to connect it to `endpoint`.
pub async fn tunnel(
    stream: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    endpoint: &Endpoint,
    authorization: Option<&str>,
) -> Result<()> {
    let login = authorization
        .map(|value| format!("Proxy-Authorization: {value}\r\n"))
        .unwrap_or_default();
    stream
        .write_all(
            format!("CONNECT {endpoint} HTTP/1.1\r\nHost: {endpoint}\r\n{login}\r\n").as_bytes(),
        )
        .await?;
    match read_head(stream).await?.split(' ').nth(1) {
        Some("200") => Ok(()),
        status => Err(Error::other(format!(
            "the proxy answered {}",
            status.unwrap_or("nothing")
        ))),
    }
}

async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<String> {
    let (mut limited, mut head) = (stream.take(LARGEST_HEAD), String::new());
    while !head.ends_with("\r\n\r\n") {
        if limited.read_line(&mut head).await? == 0 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// Where a request wants to go, and unless it asks for a tunnel, its head as the server should get
/// it.
fn destination(head: &str) -> Option<(Endpoint, Option<String>)> {
    let (line, headers) = head.split_once("\r\n")?;
    match line.split(' ').collect::<Vec<_>>()[..] {
        ["CONNECT", target, _] => Some((Endpoint::parse(target)?, None)),
        [method, target, version] => {
            let url = Url::parse(target)
                .ok()
                .filter(|url| url.scheme() == "http")?;
            let is_ours = |header: &str| {
                ["proxy-", "connection:"]
                    .iter()
                    .any(|name| header.to_lowercase().starts_with(name))
            };
            let headers: String = headers
                .split_inclusive('\n')
                .filter(|header| !is_ours(header))
                .collect();
            let path = &url[Position::BeforePath..];
            Some((
                Endpoint::of(&url)?,
                Some(format!(
                    "{method} {path} {version}\r\nConnection: close\r\n{headers}"
                )),
            ))
        }
        _ => None,
    }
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

fn answer(status: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").into_bytes()
}

#[cfg(test)]
mod tests {
    use tokio::net::UnixStream;

    use super::*;

    /// A server that says 200, and repeats the first head that it gets.
    async fn echo() -> String {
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

    async fn ask(upstream: &str, hosts: Allowlist, request: String) -> (String, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("s");
        let listener = Listener::on_socket(&socket).unwrap();
        let proxy = Proxy::behind(
            Matcher::builder().all(upstream).build(),
            listener,
            hosts,
            Weak::new(),
        );
        let (mut client, mut said) = (UnixStream::connect(&socket).await.unwrap(), String::new());
        client.write_all(request.as_bytes()).await.unwrap();
        client.read_to_string(&mut said).await.unwrap();
        (said, proxy.refused())
    }

    fn named(host: &str) -> Allowlist {
        Allowlist {
            named: vec![host.to_owned().try_into().unwrap()],
            vendors: Vec::new(),
        }
    }

    #[tokio::test]
    async fn a_listed_host_is_reached_by_tunnel_and_by_plain_http() {
        let server = echo().await;
        let (said, _) = ask(
            "",
            named(&server),
            format!("CONNECT {server} HTTP/1.1\r\n\r\nhello\r\n\r\n"),
        )
        .await;
        assert_eq!(
            said,
            "HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200 Echo\r\n\r\nhello\r\n\r\n"
        );
        let server = echo().await;
        let (said, _) = ask(
            "",
            named(&server),
            format!("GET http://{server}/a?b HTTP/1.1\r\nProxy-X: 1\r\nA: 2\r\n\r\n"),
        )
        .await;
        assert!(
            said.ends_with("\nGET /a?b HTTP/1.1\r\nConnection: close\r\nA: 2\r\n\r\n"),
            "{said}"
        );
    }

    #[tokio::test]
    async fn another_host_is_refused_and_remembered() {
        let (listed, other) = (echo().await, echo().await);
        for request in [
            format!("CONNECT {other}"),
            format!("GET http://{listed}@{other}/"),
        ] {
            let (said, refused) =
                ask("", named(&listed), format!("{request} HTTP/1.1\r\n\r\n")).await;
            assert_eq!((&said[9..12], refused), ("403", vec![other.clone()]));
        }
    }

    #[tokio::test]
    async fn a_vendors_name_cannot_lead_to_this_machine() {
        let server = echo().await.replace("127.0.0.1", "localhost");
        let hosts = Allowlist {
            vendors: named(&server).named,
            named: Vec::new(),
        };
        assert!(
            ask("", hosts, format!("CONNECT {server} HTTP/1.1\r\n\r\n"))
                .await
                .0
                .starts_with("HTTP/1.1 502")
        );
    }

    #[tokio::test]
    async fn the_machines_own_proxy_is_used_with_its_login() {
        let upstream = format!("http://me:pw@{}", echo().await);
        let (said, _) = ask(
            &upstream,
            named("api.example.test"),
            "CONNECT api.example.test:443 HTTP/1.1\r\n\r\n".into(),
        )
        .await;
        assert!(
            said.contains("CONNECT api.example.test:443") && said.contains("Basic bWU6cHc="),
            "{said}"
        );
    }
}
