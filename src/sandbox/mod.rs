//! Confines a program and everything that it starts.
//!
//! Inside there is the system's software, the program itself and the folders that it was given; a
//! home that holds only its login; and no network but a proxy that knows which hosts it may reach.
//! Each way of enforcing that is a [`Mechanism`] in a file of its own, and none is used before
//! [`probe`] has seen it hold on this machine. Around any of them runs the [`supervisor`], which
//! enforces the limits on memory, processes and disk.

mod bridge;
mod bubblewrap;
pub mod environment;
mod home;
mod installation;
#[cfg(target_os = "linux")]
mod landlock;
mod mechanism;
mod probe;
mod proxy;
mod refresh;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod supervisor;
mod tokens;
mod usage;
mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tempfile::TempDir;

pub use home::LoginFile;
pub use proxy::Allowlist;

use self::environment::{CERTIFICATE_VARIABLES, Environment};
use self::home::Home;
use self::mechanism::{Mechanism, Policy};
use self::proxy::{Listener, Proxy};
use self::view::View;
use crate::config::SandboxLimits;
use crate::model::UserError;

/// Where the supervisor says which limit was exceeded, within an enclosure's folder.
const LIMIT_REPORT: &str = "exceeded";

/// A sandbox that has been seen to work here.
#[derive(Debug)]
pub struct Sandbox {
    mechanism: Box<dyn Mechanism>,
    limits: SandboxLimits,
    /// Private folders, which stay hidden even if they lie among the system's.
    private: Vec<PathBuf>,
    /// Why each stronger mechanism is not in use.
    passed_over: Vec<UserError>,
    homes: Mutex<Vec<Weak<Home>>>,
}

/// What one program needs inside.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Programs that its own starts, by name.
    pub helpers: &'static [&'static str],
    pub read: Vec<PathBuf>,
    pub login: Vec<LoginFile>,
    pub hosts: Allowlist,
    /// Whether it makes a sandbox of its own, which root without capabilities cannot.
    pub nests: bool,
}

/// A program to run, with all that it is given.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Environment,
}

impl Invocation {
    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.retain(|(own, _)| own != name);
        self.env.push((name.into(), value.into()));
    }

    /// Has `wrapper` run this invocation, which follows the wrapper's own arguments.
    fn wrapped_in(self, wrapper: &Path, mut args: Vec<OsString>) -> Self {
        args.push(self.program);
        args.extend(self.args);
        Self {
            program: wrapper.into(),
            args,
            cwd: self.cwd,
            env: self.env,
        }
    }
}

/// What a confined process depends on outside. It must live as long as the process.
pub struct Enclosure {
    proxy: Option<Proxy>,
    home: Arc<Home>,
    folder: TempDir,
}

impl Enclosure {
    /// What to remove if we are killed.
    pub fn folders(&self) -> [PathBuf; 2] {
        [self.home.path().to_owned(), self.folder.path().to_owned()]
    }

    /// What the sandbox is known to have kept from the process, with the setting that would allow
    /// it.
    pub fn obstacle(&self) -> Option<String> {
        if let Ok(limit) = std::fs::read_to_string(self.folder.path().join(LIMIT_REPORT)) {
            return Some(limit);
        }
        let refused = self.proxy.as_ref()?.refused();
        if refused.is_empty() {
            return None;
        }
        Some(format!(
            "the sandbox refused {}; `hosts` can allow it",
            refused.join(", ")
        ))
    }
}

impl Drop for Enclosure {
    /// A refreshed token must be saved before the proxy lets the next process refresh.
    fn drop(&mut self) {
        self.home.sync();
    }
}

impl Sandbox {
    /// The strongest mechanism that holds on this machine.
    pub async fn probe(private: Vec<PathBuf>, limits: SandboxLimits) -> Result<Self, UserError> {
        let mut faults = Vec::new();
        for candidate in mechanism::candidates()? {
            let mechanism = match candidate {
                Ok(mechanism) => mechanism,
                Err(fault) => {
                    faults.push(fault);
                    continue;
                }
            };
            let private = private.clone();
            let sandbox = Self {
                mechanism,
                limits,
                private,
                passed_over: faults.clone(),
                homes: Mutex::default(),
            };
            match probe::check(&sandbox).await {
                Ok(()) => return Ok(sandbox),
                Err(reason) => {
                    let cause = format!("{} does not work here ({reason})", sandbox.name());
                    faults.push(UserError::new(cause, sandbox.mechanism.remedy()));
                }
            }
        }
        let causes: Vec<&str> = faults.iter().map(|fault| fault.cause.as_str()).collect();
        let hints: Vec<&str> = faults.iter().map(|fault| fault.hint.as_str()).collect();
        Err(UserError::new(causes.join(", and "), hints.join(", or ")))
    }

    pub fn name(&self) -> &'static str {
        self.mechanism.name()
    }

    /// What a confined program can still do under this mechanism.
    pub fn gaps(&self) -> Vec<&'static str> {
        let mut gaps =
            vec!["reading its own login, and sending what it has read to an allowed host"];
        gaps.extend(self.mechanism.gaps());
        gaps
    }

    pub fn passed_over(&self) -> &[UserError] {
        &self.passed_over
    }

    /// The invocation that runs `inner` inside, where it can also read `shown` and write to
    /// `scratch`.
    pub fn enclose(
        &self,
        mut inner: Invocation,
        needs: &Needs,
        shown: &[&Path],
        scratch: Option<&Path>,
    ) -> std::io::Result<(Invocation, Enclosure)> {
        let program = environment::find(&inner.program).ok_or(std::io::ErrorKind::NotFound)?;
        let view = self.view(&program, &inner, needs);
        let home = self.home(needs, view.in_home())?;
        let folder = private_folder()?;
        let temp = folder.path().join("tmp");
        std::fs::create_dir(&temp)?;

        // Without a network of its own, a program that needs no host is safer with no connection at
        // all.
        let listener = if self.mechanism.has_own_network() {
            Some(Listener::on_socket(&folder.path().join("proxy.sock"))?)
        } else if needs.hosts.is_empty() {
            None
        } else {
            Some(Listener::on_loopback()?)
        };
        let policy = Policy {
            view: &view,
            private: &self.private,
            shown,
            scratch,
            home: home.path(),
            temp: &temp,
            proxy: listener.as_ref().map(Listener::address),
            local_servers: needs.hosts.on_loopback().cloned().collect(),
            nests: needs.nests,
        };
        inner.program = program.into();
        inner
            .env
            .retain(|(name, _)| !name.to_string_lossy().to_lowercase().ends_with("_proxy"));
        let confined = self.mechanism.confine(inner, &policy)?;
        let supervised = supervisor::around(
            confined,
            self.limits,
            policy.writable(),
            folder.path().join(LIMIT_REPORT),
        )?;
        let proxy = listener
            .map(|listener| Proxy::start(listener, needs.hosts.clone(), Arc::downgrade(&home)));
        Ok((
            supervised,
            Enclosure {
                proxy,
                home,
                folder,
            },
        ))
    }

    fn view(&self, program: &Path, invocation: &Invocation, needs: &Needs) -> View {
        let mut view = View::of_system();
        view.add_program(program);
        for helper in needs
            .helpers
            .iter()
            .filter_map(|name| environment::find(name.as_ref()))
        {
            view.add_program(&helper);
        }
        for (name, value) in &invocation.env {
            if CERTIFICATE_VARIABLES.iter().any(|own| name == own) {
                view.add(value.as_ref());
            }
        }
        for path in &needs.read {
            view.add(path);
        }
        view
    }

    /// Calls with the same login share a home, because a refresh by one voids the tokens of the
    /// others.
    fn home(&self, needs: &Needs, links: Vec<(PathBuf, PathBuf)>) -> std::io::Result<Arc<Home>> {
        let mut homes = self.homes.lock().unwrap_or_else(PoisonError::into_inner);
        homes.retain(|home| home.strong_count() > 0);
        if let Some(home) = homes
            .iter()
            .filter_map(Weak::upgrade)
            .find(|home| home.suits(&needs.login, &links))
        {
            return Ok(home);
        }
        let home = Home::furnish(private_folder()?, &needs.login, links)?;
        homes.push(Arc::downgrade(&home));
        Ok(home)
    }
}

/// Runs one of the helpers as which the sandbox starts this program, and returns its exit code.
/// None if `args`, which lack the program's own name, mean no helper.
pub fn run_helper(args: &[OsString]) -> Option<u8> {
    let [command, settings, rest @ ..] = args else {
        return None;
    };
    let settings = settings.to_string_lossy();
    let result = match (command.to_str()?, rest) {
        (probe::COMMAND, []) => probe::attempt(&settings),
        (supervisor::COMMAND, [program, args @ ..]) => supervisor::run(&settings, program, args),
        (bridge::COMMAND, [program, args @ ..]) => bridge::run(&settings, program, args),
        #[cfg(target_os = "linux")]
        (landlock::COMMAND, [program, args @ ..]) => landlock::run(&settings, program, args),
        _ => return None,
    };
    Some(result.unwrap_or_else(|error| {
        let program = rest.first().unwrap_or(command);
        eprintln!(
            "cannot run {} under confinement: {error}",
            program.display()
        );
        127
    }))
}

/// The exit code of a process, as a shell would give it.
fn exit_code(status: std::process::ExitStatus) -> u8 {
    use std::os::unix::process::ExitStatusExt;
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
}

/// This program's file. After an upgrade has replaced that, Linux still has a link to the one that
/// is running.
fn own_program() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    if cfg!(target_os = "linux") && !path.exists() {
        Ok("/proc/self/exe".into())
    } else {
        Ok(path)
    }
}

/// The path of a socket has room for about 100 bytes, which a long TMPDIR can use up.
fn private_folder() -> std::io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let parent = Some(std::env::temp_dir())
        .filter(|folder| folder.as_os_str().len() < 70)
        .unwrap_or("/tmp".into());
    tempfile::Builder::new()
        .prefix("swisscheese-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(parent)
}
