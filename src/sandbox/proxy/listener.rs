//! Where the proxy listens. A program in a network of its own can reach only a Unix socket, and any
//! other program is allowed one port.

use std::io::Result;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};

#[derive(Clone, Debug)]
pub enum Address {
    Socket(PathBuf),
    /// A port on the machine's loopback.
    Port(u16),
}

pub enum Listener {
    Unix(UnixListener, PathBuf),
    Tcp(TcpListener, u16),
}

pub trait Connection: AsyncRead + AsyncWrite + Unpin + Send {}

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

    pub async fn accept(&self) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Unix(listener, _) => Box::new(listener.accept().await?.0),
            Self::Tcp(listener, _) => Box::new(listener.accept().await?.0),
        })
    }
}
