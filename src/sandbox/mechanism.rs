//! What every way of confining a program must do, and which of them to try on this system.

use std::path::{Path, PathBuf};

use super::bubblewrap::Bubblewrap;
use super::proxy::{self, Address};
use super::seatbelt::Seatbelt;
use super::view::View;
use super::{Invocation, environment};
use crate::config::Endpoint;
use crate::model::UserError;

/// Names the one mechanism that may be tried.
const CHOICE_VARIABLE: &str = "SWISSCHEESE_SANDBOX";
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

pub trait Mechanism: std::fmt::Debug + Send + Sync {
    fn name(&self) -> &'static str;

    /// What to do if it fails its probe.
    fn remedy(&self) -> &'static str;

    /// What a confined program can still do under this mechanism in particular.
    fn gaps(&self) -> Vec<&'static str>;

    /// Whether the program is cut off from the machine's loopback, and so needs the proxy on a Unix
    /// socket.
    fn has_own_network(&self) -> bool;

    /// The invocation that runs `inner` under `policy`, with its home, its temporary folder and its
    /// proxy set.
    fn confine(&self, inner: Invocation, policy: &Policy) -> std::io::Result<Invocation>;
}

/// All that one confined program may use.
pub struct Policy<'a> {
    /// The software that it may read and run.
    pub view: &'a View,
    /// Folders that stay hidden although the view has a folder above them.
    pub private: &'a [PathBuf],
    /// Further folders to read.
    pub shown: &'a [&'a Path],
    pub scratch: Option<&'a Path>,
    pub home: &'a Path,
    pub temp: &'a Path,
    /// None if it may make no connection.
    pub proxy: Option<Address>,
    /// Allowed servers on the machine's loopback, for which clients do not use a proxy.
    pub local_servers: Vec<Endpoint>,
    /// Whether the program makes a sandbox of its own.
    pub nests: bool,
}

impl Policy<'_> {
    pub fn readable(&self) -> Vec<PathBuf> {
        let mut paths = self.view.readable(self.private);
        paths.extend(self.shown.iter().map(PathBuf::from));
        paths
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        [self.home, self.temp]
            .into_iter()
            .chain(self.scratch)
            .map(PathBuf::from)
            .collect()
    }

    /// The ports that a program on the machine's own network may connect to. A server on a port
    /// such as 443 is left to the proxy, since a rule for that port could open the whole web.
    pub fn ports(&self) -> Vec<u16> {
        let Some(Address::Port(proxy_port)) = self.proxy else {
            return Vec::new();
        };
        let local_ports = self.local_servers.iter().map(|server| server.port);
        std::iter::once(proxy_port)
            .chain(local_ports.filter(|port| *port >= FIRST_UNPRIVILEGED_PORT))
            .collect()
    }

    /// Sets the environment of a program that sees the machine's own paths and network.
    pub fn set_variables(&self, invocation: &mut Invocation) {
        invocation.set("HOME", self.home);
        invocation.set("TMPDIR", self.temp);
        if let Some(Address::Port(port)) = self.proxy {
            let is_loopback_direct = self
                .local_servers
                .iter()
                .all(|server| server.port >= FIRST_UNPRIVILEGED_PORT);
            for (name, value) in proxy::variables(port, is_loopback_direct) {
                invocation.set(name, value);
            }
        }
    }
}

/// A mechanism that is installed, or why it is not.
type Candidate = Result<Box<dyn Mechanism>, UserError>;

/// The mechanisms to probe, strongest first.
pub fn candidates() -> Result<Vec<Candidate>, UserError> {
    match environment::value(CHOICE_VARIABLE).as_deref() {
        None if cfg!(target_os = "macos") => Ok(vec![Seatbelt::find()]),
        None => Ok(vec![Bubblewrap::find(), find_landlock()]),
        Some("bubblewrap") => Ok(vec![Bubblewrap::find()]),
        Some("landlock") => Ok(vec![find_landlock()]),
        Some("seatbelt") => Ok(vec![Seatbelt::find()]),
        Some("none") => Err(UserError::new(
            format!("{CHOICE_VARIABLE} is `none`"),
            "unset it",
        )),
        Some(other) => Err(UserError::new(
            format!("{CHOICE_VARIABLE} names the unknown mechanism `{other}`"),
            "unset it, or set it to bubblewrap, landlock or seatbelt",
        )),
    }
}

#[cfg(target_os = "linux")]
fn find_landlock() -> Candidate {
    super::landlock::Landlock::find()
}

#[cfg(not(target_os = "linux"))]
fn find_landlock() -> Candidate {
    Err(UserError::new(
        "Landlock needs Linux",
        "review other people's changes on Linux or macOS",
    ))
}
