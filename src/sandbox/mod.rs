//! Runs a program that is not trusted, and confines it with everything that it starts.
//!
//! Inside the sandbox there is the system's software, the program itself and the folders that it
//! was given. Its home holds only its login, and its only network is a proxy that knows which hosts
//! it may reach. Nothing here depends on what the program is for. To run one, make a
//! [`process::Program`] with a [`Sandbox`] and its [`Requirements`], and start that.
//!
//! | Module | Job |
//! |---|---|
//! | `mechanism` | Has a file for each way of enforcing the rules |
//! | `probe` | Checks that a mechanism holds on this machine, before it is used |
//! | `files` | Works out which of the machine's files are visible |
//! | `environment` | Works out which variables are inherited |
//! | `login` | Makes the private home, and saves the tokens that are refreshed in it |
//! | `proxy` | Connects the program to the allowed hosts |
//! | `process` | Starts, reads, limits and kills processes, with or without a sandbox |
//! | `helper` | Dispatches the hidden subcommands by which our own program does some of this work |

pub mod environment;
mod files;
mod helper;
mod invocation;
mod login;
mod mechanism;
mod probe;
pub mod process;
mod proxy;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub use helper::run_helper;
pub use login::LoginFile;
pub use proxy::Allowlist;

use self::environment::CERTIFICATE_VARIABLES;
use self::files::View;
use self::invocation::Invocation;
use self::login::{Home, HomeLink};
use self::mechanism::{Mechanism, Policy};
use self::process::{PrivateFolder, supervisor};
use self::proxy::{Listener, Proxy};
use crate::config::SandboxLimits;
use crate::model::UserError;

/// The file in a guard's folder in which the supervisor says which limit was exceeded.
const LIMIT_REPORT: &str = "exceeded";

/// A sandbox that has been seen to work on this machine.
#[derive(Debug)]
pub struct Sandbox {
    mechanism: Box<dyn Mechanism>,
    limits: SandboxLimits,
    /// Folders that stay hidden even if they are inside a system folder.
    private_folders: Vec<PathBuf>,
    /// Why each stronger mechanism is not in use.
    skipped_mechanisms: Vec<UserError>,
    homes: Mutex<Vec<Weak<Home>>>,
}

/// What one program needs inside the sandbox.
#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// The names of other programs that it starts.
    pub other_programs: &'static [&'static str],
    /// The paths of further programs. Each comes with what it was installed with.
    pub programs: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// Folders inside `readable` that stay hidden.
    pub hidden: Vec<PathBuf>,
    pub login: Vec<LoginFile>,
    pub hosts: Allowlist,
    /// Whether the program creates a sandbox of its own, which root without capabilities cannot do.
    pub has_inner_sandbox: bool,
    /// Whether it builds or runs the code under review. It then shares its home with no other
    /// program, runs at a low priority, and is held to its limits more tightly.
    pub runs_code: bool,
}

/// Owns the proxy and folders that a sandboxed process uses. It must live as long as the process.
struct SandboxGuard {
    proxy: Option<Proxy>,
    home: Arc<Home>,
    folder: PrivateFolder,
}

impl SandboxGuard {
    /// The folders to remove if we are killed.
    fn temp_dirs(&self) -> [PathBuf; 2] {
        [self.home.path().to_owned(), self.folder.path().to_owned()]
    }

    /// Describes what the sandbox is known to have denied the process, with the setting that would
    /// allow it.
    fn denial(&self) -> Option<String> {
        if let Some(report) = self.exceeded_limit() {
            return Some(report);
        }

        let refused = self.refused_hosts();
        if refused.is_empty() {
            return None;
        }
        Some(format!(
            "the sandbox refused {}; to allow it, add it to the reviewer's `hosts`",
            refused.join(", ")
        ))
    }

    fn exceeded_limit(&self) -> Option<String> {
        // This file exists only if a limit was exceeded.
        std::fs::read_to_string(self.folder.path().join(LIMIT_REPORT)).ok()
    }

    fn refused_hosts(&self) -> Vec<String> {
        match &self.proxy {
            Some(proxy) => proxy.refused_hosts(),
            None => Vec::new(),
        }
    }
}

impl Drop for SandboxGuard {
    /// Saves any refreshed token before the proxy is dropped and lets the next process refresh.
    fn drop(&mut self) {
        self.home.sync();
        // The program may have left read-only folders, which a plain removal would leave.
        if let Err(error) = process::remove_folder(self.folder.path()) {
            tracing::debug!(%error, "cannot remove a sandbox's temporary folder");
        }
    }
}

impl Sandbox {
    /// Finds the strongest mechanism that works on this machine.
    pub async fn probe(
        private_folders: Vec<PathBuf>,
        limits: SandboxLimits,
    ) -> Result<Self, UserError> {
        let mut errors = Vec::new();
        for candidate in mechanism::candidates()? {
            let mechanism = match candidate {
                Ok(mechanism) => mechanism,
                Err(error) => {
                    errors.push(error);
                    continue;
                }
            };
            let sandbox = Self {
                mechanism,
                limits,
                private_folders: private_folders.clone(),
                skipped_mechanisms: errors.clone(),
                homes: Mutex::default(),
            };
            match probe::check(&sandbox).await {
                Ok(()) => {
                    tracing::debug!(mechanism = sandbox.name(), "the sandbox works");
                    return Ok(sandbox);
                }
                Err(reason) => {
                    tracing::debug!(mechanism = sandbox.name(), %reason, "the sandbox fails");
                    let cause = format!("{} does not work here ({reason})", sandbox.name());
                    errors.push(UserError::new(cause, sandbox.mechanism.failure_hint()));
                }
            }
        }

        let causes: Vec<&str> = errors.iter().map(|error| error.cause.as_str()).collect();
        let hints: Vec<&str> = errors.iter().map(|error| error.hint.as_str()).collect();
        Err(UserError::new(causes.join(", and "), hints.join(", or ")))
    }

    pub fn name(&self) -> &'static str {
        self.mechanism.name()
    }

    /// Whether a program can open ports, on a loopback of its own.
    pub fn has_own_network(&self) -> bool {
        self.mechanism.has_own_network()
    }

    /// Whether changing a file's mode has any effect inside.
    pub fn can_change_modes(&self) -> bool {
        self.mechanism.can_change_modes()
    }

    /// Whether processes other than the first can read `/proc/self`, where there is one.
    pub fn can_children_read_own_status(&self) -> bool {
        self.mechanism.can_children_read_own_status()
    }

    /// What a sandboxed program can still do under this mechanism.
    pub fn limitations(&self) -> Vec<&'static str> {
        let mut limitations =
            vec!["reading its own login, and sending what it has read to an allowed host"];
        limitations.extend(self.mechanism.limitations());
        limitations
    }

    /// Why each stronger mechanism is not in use.
    pub fn skipped_mechanisms(&self) -> &[UserError] {
        &self.skipped_mechanisms
    }

    /// Returns the invocation that runs `inner` in the sandbox, where it can also read
    /// `readable_folders` and write to `writable_folders`.
    fn wrap(
        &self,
        mut inner: Invocation,
        requirements: &Requirements,
        readable_folders: &[&Path],
        writable_folders: &[&Path],
    ) -> std::io::Result<(Invocation, SandboxGuard)> {
        let program = environment::find(&inner.program).ok_or(std::io::ErrorKind::NotFound)?;
        let view = view_for(&program, &inner, requirements);
        let home = if requirements.runs_code {
            Home::create(PrivateFolder::new()?, &[], Vec::new())?
        } else {
            self.home_for(&requirements.login, view.links_in_home())?
        };
        let folder = PrivateFolder::new()?;
        let temp = folder.path().join("tmp");
        std::fs::create_dir(&temp)?;
        let listener = self.proxy_listener(&requirements.hosts, folder.path())?;

        let policy = Policy {
            view: &view,
            private_folders: &self.private_folders,
            readable_folders,
            writable_folders,
            home: home.path(),
            temp: &temp,
            proxy: listener.as_ref().map(Listener::address),
            local_servers: requirements.hosts.on_loopback().cloned().collect(),
            has_inner_sandbox: requirements.has_inner_sandbox,
        };
        inner.program = program.into();
        inner.remove_proxy_variables();
        let confined = self.mechanism.confine(inner, &policy)?;
        let report_file = folder.path().join(LIMIT_REPORT);
        let supervised = supervisor::wrap(
            confined,
            self.limits,
            policy.writable(),
            report_file,
            requirements.runs_code,
        )?;

        let mut proxy = None;
        if let Some(listener) = listener {
            let hosts = requirements.hosts.clone();
            proxy = Some(Proxy::start(listener, hosts, Arc::downgrade(&home)));
        }
        let guard = SandboxGuard {
            proxy,
            home,
            folder,
        };
        Ok((supervised, guard))
    }

    /// Opens the proxy's listener. Returns None if the program shares the machine's network and
    /// needs no host, since it is then safer without a proxy.
    fn proxy_listener(
        &self,
        hosts: &Allowlist,
        folder: &Path,
    ) -> std::io::Result<Option<Listener>> {
        if self.mechanism.has_own_network() {
            Ok(Some(Listener::on_socket(&folder.join("proxy.sock"))?))
        } else if hosts.is_empty() {
            Ok(None)
        } else {
            Ok(Some(Listener::on_loopback()?))
        }
    }

    /// Returns a private home for `login`. Calls with the same login share one, because a token
    /// refresh by one call invalidates the tokens of the others.
    fn home_for(&self, login: &[LoginFile], links: Vec<HomeLink>) -> std::io::Result<Arc<Home>> {
        let mut homes = self.homes.lock().unwrap_or_else(PoisonError::into_inner);
        homes.retain(|home| home.strong_count() > 0);
        for home in homes.iter().filter_map(Weak::upgrade) {
            if home.can_be_shared_with(login, &links) {
                return Ok(home);
            }
        }

        let home = Home::create(PrivateFolder::new()?, login, links)?;
        homes.push(Arc::downgrade(&home));
        Ok(home)
    }
}

/// The files that `program` needs in order to run.
fn view_for(program: &Path, invocation: &Invocation, requirements: &Requirements) -> View {
    let mut view = View::of_system();
    view.add_program(program);
    for name in requirements.other_programs {
        if let Some(other_program) = environment::find(name.as_ref()) {
            view.add_program(&other_program);
        }
    }
    for (name, value) in &invocation.env {
        if CERTIFICATE_VARIABLES.iter().any(|known| name == known) {
            view.add(value.as_ref());
        }
    }
    for path in &requirements.programs {
        view.add_program(path);
    }
    for path in &requirements.readable {
        view.add(path);
    }
    for path in &requirements.hidden {
        view.hide(path);
    }
    view
}
