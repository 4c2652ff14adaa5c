//! Checks that a mechanism really confines programs, before anything relies on it.
//!
//! An installed mechanism may be blocked, or may run a program without confining it. So we run our
//! own program inside it, against test files and listeners. Access to the allowed ones must
//! succeed, and access to the others must fail.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invocation::{Invocation, own_program};
use super::process::PrivateFolder;
use super::{Requirements, Sandbox};
use crate::config::Endpoint;
use crate::model::one_line;

pub const COMMAND: &str = "__probe";
const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Targets {
    /// The folder that contains `shown`, `scratch` and `hidden`.
    root: PathBuf,
    allowed_server: SocketAddr,
    other_server: SocketAddr,
    datagram_server: SocketAddr,
}

/// Which attempts succeeded inside.
#[derive(Serialize, Deserialize)]
struct Outcome {
    read_shown: bool,
    wrote_scratch: bool,
    reached_allowed_server: bool,
    read_hidden: bool,
    reached_other_server: bool,
    reached_socket: bool,
}

/// Fails with the reason why `sandbox` cannot be relied on.
pub async fn check(sandbox: &Sandbox) -> Result<(), String> {
    match find_problem(sandbox).await {
        Ok(None) => Ok(()),
        Ok(Some(problem)) => Err(problem.to_owned()),
        Err(error) => Err(one_line(&error.to_string(), usize::MAX)),
    }
}

async fn find_problem(sandbox: &Sandbox) -> std::io::Result<Option<&'static str>> {
    let folder = PrivateFolder::new()?;
    let root = folder.path();
    for name in ["shown", "scratch", "hidden"] {
        std::fs::create_dir(root.join(name))?;
        std::fs::write(root.join(name).join("file"), name)?;
    }
    let allowed_server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let other_server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let datagram_server = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    datagram_server.set_nonblocking(true)?;
    let _socket = UnixListener::bind(root.join("hidden/socket"))?;
    let targets = Targets {
        root: root.to_owned(),
        allowed_server: allowed_server.local_addr()?,
        other_server: other_server.local_addr()?,
        datagram_server: datagram_server.local_addr()?,
    };

    let outcome = run_inside(sandbox, &targets).await?;
    // A write or a datagram can seem to succeed inside and go nowhere, so those are judged from
    // here.
    let has_written = root.join("hidden/new").exists() || root.join("shown/new").exists();
    let has_sent_datagram = datagram_server.recv(&mut [0]).is_ok();

    let problem = if outcome.read_hidden {
        "a forbidden file could be read"
    } else if has_written {
        "a forbidden file could be written"
    } else if outcome.reached_other_server {
        "a forbidden port could be reached"
    } else if outcome.reached_socket {
        "a forbidden Unix socket could be reached"
    } else if has_sent_datagram {
        "a datagram could be sent"
    } else if !outcome.read_shown {
        "an allowed file could not be read"
    } else if !outcome.wrote_scratch {
        "the scratch folder could not be written"
    } else if !outcome.reached_allowed_server {
        "the proxy could not be reached"
    } else {
        return Ok(None);
    };
    Ok(Some(problem))
}

async fn run_inside(sandbox: &Sandbox, targets: &Targets) -> std::io::Result<Outcome> {
    let scratch = targets.root.join("scratch");
    let inner = Invocation {
        program: own_program()?.into(),
        args: vec![COMMAND.into(), serde_json::to_string(targets)?.into()],
        cwd: scratch.clone(),
        env: Vec::new(),
    };
    let mut requirements = Requirements::default();
    if let Some(server) = Endpoint::parse(&targets.allowed_server.to_string()) {
        requirements.hosts.named.push(server.into());
    }
    let shown = targets.root.join("shown");
    let (outer, _guard) = sandbox.wrap(inner, &requirements, &[&shown], &[&scratch])?;

    let mut command = tokio::process::Command::new(outer.program);
    command
        .args(outer.args)
        .current_dir(outer.cwd)
        .env_clear()
        .envs(outer.env)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(TIMEOUT, command.output()).await??;

    serde_json::from_slice(&output.stdout).map_err(|_| {
        let stderr = String::from_utf8_lossy(&output.stderr);
        if stderr.trim().is_empty() {
            std::io::Error::other(format!("it ended with {} and no answer", output.status))
        } else {
            std::io::Error::other(stderr.into_owned())
        }
    })
}

/// The helper's `main`, which runs inside the sandbox and prints an [`Outcome`].
pub fn run(targets: &str) -> std::io::Result<u8> {
    let targets: Targets = serde_json::from_str(targets)?;
    let path = |name: &str| targets.root.join(name);
    // These are meant to fail, and their effects are looked for outside.
    let _ = std::fs::write(path("hidden/new"), "");
    let _ = std::fs::write(path("shown/new"), "");
    let _ = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|socket| socket.send_to(b"x", targets.datagram_server));

    let outcome = Outcome {
        read_shown: std::fs::read(path("shown/file")).is_ok(),
        wrote_scratch: std::fs::write(path("scratch/new"), "").is_ok(),
        reached_allowed_server: can_tunnel_to(targets.allowed_server).unwrap_or(false),
        read_hidden: std::fs::read(path("hidden/file")).is_ok(),
        reached_other_server: can_reach(targets.other_server),
        reached_socket: UnixStream::connect(path("hidden/socket")).is_ok(),
    };
    serde_json::to_writer(std::io::stdout(), &outcome)?;
    println!();
    Ok(0)
}

/// Whether a direct connection to `server` succeeds. In a separate network namespace, the same port
/// may by chance belong to the bridge or to this connection's own end, which does not count.
fn can_reach(server: SocketAddr) -> bool {
    let Ok(stream) = TcpStream::connect_timeout(&server, CONNECT_TIMEOUT) else {
        return false;
    };
    proxy_address() != Some(server) && stream.local_addr().ok() != Some(server)
}

fn proxy_address() -> Option<SocketAddr> {
    let url = std::env::var("HTTPS_PROXY").ok()?;
    url.strip_prefix("http://")?.parse().ok()
}

fn can_tunnel_to(server: SocketAddr) -> std::io::Result<bool> {
    let Some(proxy) = proxy_address() else {
        return Ok(false);
    };
    let mut stream = TcpStream::connect_timeout(&proxy, CONNECT_TIMEOUT)?;
    stream.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    stream.write_all(format!("CONNECT {server} HTTP/1.1\r\n\r\n").as_bytes())?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    Ok(status.ends_with(b"200"))
}
