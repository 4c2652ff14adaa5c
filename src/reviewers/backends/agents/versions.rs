//! The version of each agent CLI that Swisscheese is tested with, from `agents.lock.json`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Cli;
use crate::config::Agent;

#[derive(Deserialize)]
struct Pin {
    package: String,
    version: String,
}

static PINS: LazyLock<BTreeMap<Agent, Pin>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../../agents.lock.json")).expect("the pins are valid")
});

pub fn tested_version(agent: Agent) -> Option<&'static str> {
    Some(&PINS.get(&agent)?.version)
}

/// The tested version of an agent's package, as npm names it.
pub fn tested_package(agent: Agent) -> Option<String> {
    let pin = PINS.get(&agent)?;
    Some(format!("{}@{}", pin.package, pin.version))
}

impl Cli {
    pub fn install_hint(&self) -> String {
        let package = tested_package(self.agent).unwrap_or_default();
        format!("`npm install -g {package}` gives the tested version")
    }
}
