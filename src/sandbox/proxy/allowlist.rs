//! The hosts that a sandboxed program may reach.

use crate::config::{Endpoint, HostPattern};

#[derive(Clone, Debug, Default)]
pub struct Allowlist {
    /// The hosts of an agent's vendor. These must not resolve to a loopback or link-local address.
    pub vendors: Vec<HostPattern>,
    /// The hosts that the user has named. These may resolve to any address.
    pub named: Vec<HostPattern>,
}

impl Allowlist {
    pub fn is_empty(&self) -> bool {
        self.vendors.is_empty() && self.named.is_empty()
    }

    pub(super) fn allows(&self, endpoint: &Endpoint) -> bool {
        self.is_named(endpoint) || self.vendors.iter().any(|host| host.matches(endpoint))
    }

    pub(super) fn is_named(&self, endpoint: &Endpoint) -> bool {
        self.named.iter().any(|host| host.matches(endpoint))
    }

    pub fn on_loopback(&self) -> impl Iterator<Item = &Endpoint> {
        self.named
            .iter()
            .map(|pattern| &pattern.endpoint)
            .filter(|endpoint| endpoint.is_loopback())
    }
}
