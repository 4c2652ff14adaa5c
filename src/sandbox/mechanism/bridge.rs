//! The first program inside bubblewrap's network. It opens the ports that lead to the proxy, and
//! then runs the program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream, UnixStream};

use crate::config::Endpoint;
use crate::runtime::{self, Threads};
use crate::sandbox::invocation::exit_code;
use crate::sandbox::proxy;

pub const COMMAND: &str = "__bridge";
/// Where the proxy's socket is, seen from inside.
pub const PROXY_SOCKET: &str = "/run/swisscheese/proxy.sock";

/// The helper's `main`, which returns the program's exit code. `local_servers` lists the servers on
/// the machine's loopback. Each gets its own port inside, since clients use no proxy for those.
pub fn run(local_servers: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let runtime = runtime::start(Threads::Current).map_err(std::io::Error::other)?;
    runtime.block_on(serve(local_servers, program, args))
}

async fn serve(local_servers: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let mut is_loopback_direct = true;
    let endpoints: BTreeSet<Endpoint> = local_servers
        .split(',')
        .filter_map(Endpoint::parse)
        .collect();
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

    let status = tokio::process::Command::new(program)
        .args(args)
        .envs(variables)
        .status()
        .await?;
    Ok(exit_code(status))
}

/// Passes each connection to the proxy, or through it to `endpoint`.
fn forward(listener: TcpListener, endpoint: Option<Endpoint>) {
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, endpoint.clone()));
        }
    });
}

async fn relay(mut client: TcpStream, endpoint: Option<Endpoint>) -> std::io::Result<()> {
    let mut outside = BufReader::new(UnixStream::connect(PROXY_SOCKET).await?);
    if let Some(endpoint) = endpoint {
        proxy::tunnel(&mut outside, &endpoint, None).await?;
    }
    tokio::io::copy_bidirectional(&mut client, &mut outside).await?;
    Ok(())
}
