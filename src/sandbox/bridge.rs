//! The first program inside bubblewrap's network. It opens the ports that lead to the proxy, and
//! then runs the program.

use std::ffi::{OsStr, OsString};

use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream, UnixStream};

use super::bubblewrap::PROXY_SOCKET;
use super::{exit_code, proxy};
use crate::config::Endpoint;

pub const COMMAND: &str = "__bridge";

/// `local` lists the servers on the machine's loopback that get their own port inside, since
/// clients do not use a proxy for those. Returns the program's exit code.
pub fn run(local: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(serve(local, program, args))
}

async fn serve(local: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let mut is_loopback_direct = true;
    let endpoints: std::collections::BTreeSet<Endpoint> =
        local.split(',').filter_map(Endpoint::parse).collect();
    for endpoint in endpoints {
        let address = if endpoint.host == "localhost" {
            format!("127.0.0.1:{}", endpoint.port)
        } else {
            endpoint.to_string()
        };
        match TcpListener::bind(address).await {
            Ok(listener) => forward(listener, Some(endpoint)),
            // A port below 1024 needs a capability, so that server is left to the proxy.
            Err(_) => is_loopback_direct = false,
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let variables = proxy::variables(listener.local_addr()?.port(), is_loopback_direct);
    forward(listener, None);
    Ok(exit_code(
        tokio::process::Command::new(program)
            .args(args)
            .envs(variables)
            .status()
            .await?,
    ))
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
    tokio::io::copy_bidirectional(&mut client, &mut outside)
        .await
        .map(drop)
}
