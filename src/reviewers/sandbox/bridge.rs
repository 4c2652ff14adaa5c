//! The first program inside the sandbox. It opens the ports that lead to the proxy, and then runs the reviewer.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;

use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream, UnixStream};

use super::{PROXY_SOCKET, proxy};
use crate::config::Endpoint;

pub const BRIDGE_COMMAND: &str = "__bridge";

/// `local` lists the servers on the machine's loopback that get their own port inside, since clients do not use a proxy
/// for those. Returns the exit code, as a shell would give it.
pub fn bridge(local: &str, program: &OsStr, args: &[OsString]) -> u8 {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.and_then(|runtime| runtime.block_on(run(local, program, args))).unwrap_or_else(|error| {
        eprintln!("cannot run {} in the sandbox: {error}; name what it needs in `read`", program.display());
        127
    })
}

async fn run(local: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let mut direct = "localhost,127.0.0.1,::1";
    let endpoints: std::collections::BTreeSet<Endpoint> = local.split(',').filter_map(Endpoint::parse).collect();
    for endpoint in endpoints {
        let address =
            if endpoint.host == "localhost" { format!("127.0.0.1:{}", endpoint.port) } else { endpoint.to_string() };
        match TcpListener::bind(address).await {
            Ok(listener) => forward(listener, Some(endpoint)),
            // A port below 1024 needs a capability, so that server is left to the proxy.
            Err(_) => direct = "",
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    forward(listener, None);
    let mut command = tokio::process::Command::new(program);
    command.args(args).env("NODE_USE_ENV_PROXY", "1");
    command.envs(["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map(|name| (name, &url)));
    let status = command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, direct))).status().await?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Passes each connection to the proxy, or through it to `endpoint`.
fn forward(listener: TcpListener, endpoint: Option<Endpoint>) {
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(splice(client, endpoint.clone()));
        }
    });
}

async fn splice(mut client: TcpStream, endpoint: Option<Endpoint>) -> std::io::Result<()> {
    let mut outside = BufReader::new(UnixStream::connect(PROXY_SOCKET).await?);
    if let Some(endpoint) = endpoint {
        proxy::tunnel(&mut outside, &endpoint, None).await?;
    }
    tokio::io::copy_bidirectional(&mut client, &mut outside).await.map(drop)
}
