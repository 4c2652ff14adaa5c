//! Confinement with Landlock, which needs no privilege and no namespace, and so works where
//! bubblewrap is refused.
//!
//! The rules are those of ABI 4 (Linux 6.7): files by path, and TCP by port. What they do not cover
//! is closed by [`super::seccomp`]. A helper restricts itself and then becomes the program.

use std::ffi::{OsStr, OsString};
use std::io::Error;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    PathFd, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

use super::{Mechanism, Policy, seccomp};
use crate::model::UserError;
use crate::sandbox::environment;
use crate::sandbox::invocation::{Invocation, own_program};

pub const COMMAND: &str = "__landlock";
/// The variable that caps the Landlock ABI version, so that tests can simulate an older kernel.
const MAX_ABI_VARIABLE: &str = "SWISSCHEESE_LANDLOCK_ABI";
/// The rules can be too long for an argument, so the helper takes them from this file.
const RULES_FILE: &str = "landlock.json";
const BASE_ABI: ABI = ABI::V4;
const FIRST_ABI_WITH_SIGNALS: u32 = 6;

const DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];
/// The readable parts of `/proc` and `/sys`. The rest of `/proc` would expose other processes'
/// command lines. Bun needs `/proc/self` to start. That link is resolved once, so only the first
/// program can read its own entry.
const SYSTEM_INFO_FILES: [&str; 9] = [
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/uptime",
    "/proc/version",
    "/proc/sys/vm",
    "/sys/devices/system/cpu",
];

#[derive(Debug)]
pub struct Landlock {
    scopes_signals: bool,
}

/// The rules that are passed to the helper process, as JSON.
#[derive(Serialize, Deserialize)]
struct Rules {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    ports: Vec<u16>,
    scopes_signals: bool,
}

impl Landlock {
    pub fn find() -> Result<Box<dyn Mechanism>, UserError> {
        let max_abi = match environment::value(MAX_ABI_VARIABLE) {
            Some(text) => text.parse().map_err(|_| {
                UserError::new(format!("{MAX_ABI_VARIABLE} is not a number"), "unset it")
            })?,
            None => u32::MAX,
        };
        if max_abi < BASE_ABI as u32 || new_ruleset(false).is_err() {
            return Err(UserError::new(
                "this kernel has no Landlock with rules for the network",
                "use Linux 6.7 or later, with Landlock enabled",
            ));
        }
        Ok(Box::new(Self {
            scopes_signals: max_abi >= FIRST_ABI_WITH_SIGNALS && new_ruleset(true).is_ok(),
        }))
    }
}

impl Mechanism for Landlock {
    fn name(&self) -> &'static str {
        "Landlock with seccomp"
    }

    fn failure_hint(&self) -> &'static str {
        "allow the Landlock and seccomp system calls in this container"
    }

    fn limitations(&self) -> Vec<&'static str> {
        let mut limitations = vec![
            "reaching any address on the port of the proxy or of an allowed local server, \
             if it has any allowed host",
            "learning the names, sizes and times of files that it cannot read",
        ];
        if !self.scopes_signals {
            limitations.push("sending signals to your other processes, which Linux 6.12 prevents");
        }
        limitations
    }

    fn has_own_network(&self) -> bool {
        false
    }

    fn can_change_modes(&self) -> bool {
        false
    }

    fn can_children_read_own_status(&self) -> bool {
        false
    }

    fn confine(&self, mut inner: Invocation, policy: &Policy) -> std::io::Result<Invocation> {
        policy.set_variables(&mut inner);
        let rules = Rules {
            readable: policy.readable(),
            writable: policy.writable(),
            ports: policy.ports(),
            scopes_signals: self.scopes_signals,
        };
        let rules_file = policy.temp.join(RULES_FILE);
        std::fs::write(&rules_file, serde_json::to_vec(&rules)?)?;
        let args = vec![COMMAND.into(), rules_file.into()];
        Ok(inner.wrapped_in(&own_program()?, args))
    }
}

/// The helper's `main`. It returns only if it fails.
pub fn run(rules_file: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let rules: Rules = serde_json::from_slice(&std::fs::read(rules_file)?)?;
    std::fs::remove_file(rules_file)?;
    // This also sets `no_new_privs`, so root does not get its capabilities back when it starts a
    // program.
    restrict(&rules).map_err(Error::other)?;
    let no_capabilities = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    rustix::thread::set_capabilities(None, no_capabilities)?;
    seccomp::apply(!rules.ports.is_empty()).map_err(Error::other)?;
    Err(std::process::Command::new(program).args(args).exec())
}

/// Creates an empty ruleset. Fails if the kernel cannot enforce all of it.
fn new_ruleset(scopes_signals: bool) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(BASE_ABI))?
        .handle_access(AccessNet::from_all(BASE_ABI))?;
    if scopes_signals {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    ruleset.create()
}

fn restrict(rules: &Rules) -> Result<(), RulesetError> {
    let mut ruleset = new_ruleset(rules.scopes_signals)?;

    let readable = rules.readable.iter().map(PathBuf::as_path);
    for path in readable.chain(SYSTEM_INFO_FILES.map(Path::new)) {
        ruleset = allow(ruleset, path, AccessFs::from_read(BASE_ABI))?;
    }
    let writable = rules.writable.iter().map(PathBuf::as_path);
    for path in writable.chain(DEVICES.map(Path::new)) {
        ruleset = allow(ruleset, path, AccessFs::from_all(BASE_ABI))?;
    }
    for port in &rules.ports {
        ruleset = ruleset.add_rule(NetPort::new(*port, AccessNet::ConnectTcp))?;
    }

    ruleset.restrict_self()?;
    Ok(())
}

/// Grants `access` beneath `path`. A path that cannot be opened stays forbidden.
fn allow(
    ruleset: RulesetCreated,
    path: &Path,
    access: BitFlags<AccessFs>,
) -> Result<RulesetCreated, RulesetError> {
    let Ok(handle) = PathFd::new(path) else {
        return Ok(ruleset);
    };
    let access = if path.is_dir() {
        access
    } else {
        access & AccessFs::from_file(BASE_ABI)
    };
    ruleset.add_rule(PathBeneath::new(handle, access))
}
