//! Sees whether a mechanism holds, before anything is trusted to it.
//!
//! One that is installed may be forbidden to work, or may run its program and confine nothing. So
//! this program is run inside, and tries files and listeners that were set up for it: those that it
//! was given must work, and the others fail.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Allowlist, Invocation, Needs, Sandbox, private_folder};
use crate::config::Endpoint;
use crate::model::one_line;

pub const COMMAND: &str = "__probe";
const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Targets {
    /// Has the folders `shown`, `scratch` and `hidden`.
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
    match find_fault(sandbox).await {
        Ok(None) => Ok(()),
        Ok(Some(fault)) => Err(fault.to_owned()),
        Err(error) => Err(one_line(&error.to_string(), 200)),
    }
}

async fn find_fault(sandbox: &Sandbox) -> std::io::Result<Option<&'static str>> {
    let folder = private_folder()?;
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
    let faults = [
        (outcome.read_hidden, "a forbidden file could be read"),
        (
            root.join("hidden/new").exists() || root.join("shown/new").exists(),
            "a forbidden file could be written",
        ),
        (
            outcome.reached_other_server,
            "a forbidden port could be reached",
        ),
        (
            outcome.reached_socket,
            "a forbidden Unix socket could be reached",
        ),
        (
            datagram_server.recv(&mut [0]).is_ok(),
            "a datagram could be sent",
        ),
        (!outcome.read_shown, "an allowed file could not be read"),
        (
            !outcome.wrote_scratch,
            "the scratch folder could not be written",
        ),
        (
            !outcome.reached_allowed_server,
            "the proxy could not be reached",
        ),
    ];
    Ok(faults
        .into_iter()
        .find(|(has_happened, _)| *has_happened)
        .map(|(_, fault)| fault))
}

async fn run_inside(sandbox: &Sandbox, targets: &Targets) -> std::io::Result<Outcome> {
    let scratch = targets.root.join("scratch");
    let inner = Invocation {
        program: super::own_program()?.into(),
        args: vec![COMMAND.into(), serde_json::to_string(targets)?.into()],
        cwd: scratch.clone(),
        env: Vec::new(),
    };
    let named = Endpoint::parse(&targets.allowed_server.to_string())
        .into_iter()
        .map(Into::into)
        .collect();
    let needs = Needs {
        hosts: Allowlist {
            named,
            ..Allowlist::default()
        },
        ..Needs::default()
    };
    let (outer, _enclosure) = sandbox.enclose(
        inner,
        &needs,
        &[&targets.root.join("shown")],
        Some(&scratch),
    )?;

    let mut command = tokio::process::Command::new(outer.program);
    command
        .args(outer.args)
        .current_dir(outer.cwd)
        .env_clear()
        .envs(outer.env);
    let output = tokio::time::timeout(
        TIMEOUT,
        command.stdin(Stdio::null()).kill_on_drop(true).output(),
    )
    .await??;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let complaint = String::from_utf8_lossy(&output.stderr);
        if complaint.trim().is_empty() {
            std::io::Error::other(format!("it ended with {} and no answer", output.status))
        } else {
            std::io::Error::other(complaint.into_owned())
        }
    })
}

/// The helper that runs inside.
pub fn attempt(targets: &str) -> std::io::Result<u8> {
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
        reached_allowed_server: tunnel_to(targets.allowed_server).unwrap_or(false),
        read_hidden: std::fs::read(path("hidden/file")).is_ok(),
        reached_other_server: reaches(targets.other_server),
        reached_socket: UnixStream::connect(path("hidden/socket")).is_ok(),
    };
    serde_json::to_writer(std::io::stdout(), &outcome)?;
    println!();
    Ok(0)
}

/// In a network of its own, the same port number can by chance be the bridge's, or that of this
/// very connection.
fn reaches(server: SocketAddr) -> bool {
    let Ok(stream) = TcpStream::connect_timeout(&server, CONNECT_TIMEOUT) else {
        return false;
    };
    proxy_address() != Some(server) && stream.local_addr().ok() != Some(server)
}

fn proxy_address() -> Option<SocketAddr> {
    std::env::var("HTTPS_PROXY")
        .ok()?
        .strip_prefix("http://")?
        .parse()
        .ok()
}

fn tunnel_to(server: SocketAddr) -> std::io::Result<bool> {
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
