//! What one sandboxed program may use, in terms that every mechanism can enforce.

use std::path::{Path, PathBuf};

use crate::config::Endpoint;
use crate::sandbox::files::View;
use crate::sandbox::invocation::Invocation;
use crate::sandbox::proxy::{self, Address};

const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// Everything that one confined program may use.
pub struct Policy<'a> {
    /// The software that the program may read and run.
    pub view: &'a View,
    /// Folders that stay hidden although the view has a folder above them.
    pub private_folders: &'a [PathBuf],
    /// Further folders to read.
    pub readable_folders: &'a [&'a Path],
    /// Folders to write to, beside the home and the temporary folder.
    pub writable_folders: &'a [&'a Path],
    pub home: &'a Path,
    pub temp: &'a Path,
    /// The proxy's address. None if the program may not make any connection.
    pub proxy: Option<Address>,
    /// Allowed servers on the machine's loopback, for which clients do not use a proxy.
    pub local_servers: Vec<Endpoint>,
    /// Whether the program makes a sandbox of its own.
    pub has_inner_sandbox: bool,
}

impl Policy<'_> {
    pub fn readable(&self) -> Vec<PathBuf> {
        let mut paths = self.view.readable(self.private_folders);
        paths.extend(self.readable_folders.iter().map(PathBuf::from));
        paths
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.home.to_owned(), self.temp.to_owned()];
        paths.extend(self.writable_folders.iter().map(PathBuf::from));
        paths
    }

    /// The ports that a program on the machine's own network may connect to. A server on a port
    /// such as 443 is left to the proxy, since a rule for that port could open the whole web.
    pub fn ports(&self) -> Vec<u16> {
        let Some(Address::Port(proxy_port)) = self.proxy else {
            return Vec::new();
        };
        let mut ports = vec![proxy_port];
        for server in &self.local_servers {
            if server.port >= FIRST_UNPRIVILEGED_PORT {
                ports.push(server.port);
            }
        }
        ports
    }

    /// Sets the environment of a program that sees the machine's own paths and network.
    pub fn set_variables(&self, invocation: &mut Invocation) {
        invocation.set_env("HOME", self.home);
        invocation.set_env("TMPDIR", self.temp);
        if let Some(Address::Port(port)) = self.proxy {
            let is_loopback_direct = self
                .local_servers
                .iter()
                .all(|server| server.port >= FIRST_UNPRIVILEGED_PORT);
            for (name, value) in proxy::variables(port, is_loopback_direct) {
                invocation.set_env(name, value);
            }
        }
    }
}
