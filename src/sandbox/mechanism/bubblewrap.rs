//! Confinement with bubblewrap: the program gets namespaces of its own, in which only what it may
//! use exists.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::bridge::{self, PROXY_SOCKET};
use super::{Mechanism, Policy};
use crate::model::UserError;
use crate::sandbox::environment;
use crate::sandbox::files::Entry;
use crate::sandbox::invocation::Invocation;
use crate::sandbox::proxy::Address;

// These are the paths of our own files, seen from inside.
const HOME: &str = "/run/swisscheese/home";
const OWN_PROGRAM: &str = "/run/swisscheese/bridge";

/// The options that isolate the program. Without `--cap-drop`, root could remount the snapshot
/// writable. `--new-session` keeps it from our terminal.
const ISOLATION_ARGS: [&str; 6] = [
    "--unshare-all",
    "--unshare-user",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--new-session",
];

#[derive(Debug)]
pub struct Bubblewrap {
    program: PathBuf,
}

impl Bubblewrap {
    pub fn find() -> Result<Box<dyn Mechanism>, UserError> {
        match environment::find("bwrap".as_ref()) {
            Some(program) => Ok(Box::new(Self { program })),
            None => Err(UserError::new(
                "bubblewrap is not on PATH",
                "install the package `bubblewrap`",
            )),
        }
    }
}

impl Mechanism for Bubblewrap {
    fn name(&self) -> &'static str {
        "bubblewrap"
    }

    fn failure_hint(&self) -> &'static str {
        "allow user namespaces (on Ubuntu, load `bwrap-userns-restrict` \
         from the package `apparmor-profiles`)"
    }

    fn limitations(&self) -> Vec<&'static str> {
        vec!["connecting to a Unix socket in a folder that `read` lists"]
    }

    fn has_own_network(&self) -> bool {
        true
    }

    fn confine(&self, mut inner: Invocation, policy: &Policy) -> std::io::Result<Invocation> {
        // The environment is inherited and not given with `--setenv`, which would show keys on the
        // command line.
        inner.set_env("HOME", HOME);
        inner.set_env("TMPDIR", "/tmp");

        let mut args = Arguments::default();
        args.extend(&ISOLATION_ARGS);
        if policy.has_inner_sandbox && rustix::process::geteuid().is_root() {
            args.extend(&["--uid", "1000", "--gid", "1000"]);
        }
        mount_files(&mut args, policy)?;
        args.option("--chdir", &inner.cwd);

        let local_servers: Vec<String> = policy
            .local_servers
            .iter()
            .map(ToString::to_string)
            .collect();
        args.extend(&["--", OWN_PROGRAM, bridge::COMMAND, &local_servers.join(",")]);
        inner.cwd = "/".into();
        Ok(inner.wrapped_in(&self.program, args.0))
    }
}

/// Adds the mounts. Every writable path is backed by a real folder, so that the supervisor can
/// measure it. In-memory file systems are made read-only.
fn mount_files(args: &mut Arguments, policy: &Policy) -> std::io::Result<()> {
    let mut in_memory = vec![PathBuf::from("/dev"), PathBuf::from("/")];
    args.mount("--bind", policy.temp, "/tmp".as_ref());
    for (path, entry) in policy.view.entries(policy.private_folders) {
        match entry {
            Entry::Visible => args.mount("--ro-bind", &path, &path),
            Entry::Link(target) => args.mount("--symlink", &target, &path),
            Entry::Hidden => {
                args.option("--tmpfs", &path);
                in_memory.push(path);
            }
        }
    }

    args.extend(&["--proc", "/proc", "--dev", "/dev"]);
    let shared_memory = policy.temp.join(".shm");
    std::fs::create_dir(&shared_memory)?;
    args.mount("--bind", &shared_memory, "/dev/shm".as_ref());

    for path in policy.readable_folders {
        args.mount("--ro-bind", path, path);
    }
    for path in policy.writable_folders {
        args.mount("--bind", path, path);
    }
    args.mount("--bind", policy.home, HOME.as_ref());
    args.mount("--ro-bind", &std::env::current_exe()?, OWN_PROGRAM.as_ref());
    if let Some(Address::Socket(socket)) = &policy.proxy {
        args.mount("--ro-bind", socket, PROXY_SOCKET.as_ref());
    }

    for path in in_memory {
        args.option("--remount-ro", &path);
    }
    Ok(())
}

#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn extend(&mut self, args: &[&str]) {
        self.0.extend(args.iter().map(OsString::from));
    }

    fn option(&mut self, name: &str, path: &Path) {
        self.0.extend([name.into(), path.into()]);
    }

    fn mount(&mut self, kind: &str, outside: &Path, inside: &Path) {
        self.0.extend([kind.into(), outside.into(), inside.into()]);
    }
}
