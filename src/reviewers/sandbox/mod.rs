//! Confines a reviewer's processes with bubblewrap.
//!
//! Inside there is the system's software, the reviewer's own program and the snapshot, all read-only; a home that holds
//! only its login; and no network but a proxy that knows which hosts it may reach.

mod bridge;
mod home;
mod proxy;
mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tempfile::TempDir;

pub use bridge::{BRIDGE_COMMAND, bridge};
pub use home::LoginFile;
pub use proxy::Allowlist;

use self::home::Home;
use self::proxy::Proxy;
use self::view::View;
use super::environment::{self, CERTIFICATE_VARIABLES};
use super::process::{self, Launch};
use crate::contract::{UserError, one_line};

/// Where things of our own are, seen from inside.
const HOME: &str = "/run/swisscheese/home";
const OWN_PROGRAM: &str = "/run/swisscheese/bridge";
const PROXY_SOCKET: &str = "/run/swisscheese/proxy.sock";

/// Without `--cap-drop`, root could remount the snapshot writable. `--new-session` keeps it from our terminal.
const ISOLATION: &str = "--unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session";

/// A sandbox that has been seen to work here.
#[derive(Debug)]
pub struct Sandbox {
    bwrap: PathBuf,
    /// Private folders, which stay hidden even if they lie among the system's.
    private: Vec<PathBuf>,
    homes: Mutex<Vec<Weak<Home>>>,
}

/// What one reviewer needs inside.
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

/// What a confined process depends on outside. It must live as long as the process.
pub struct Enclosure {
    proxy: Proxy,
    _home: Arc<Home>,
    _folder: TempDir,
}

impl Enclosure {
    /// The hosts that it asked for and did not get.
    pub fn refused(&self) -> Vec<String> {
        self.proxy.refused()
    }
}

impl Sandbox {
    /// Runs something in it, since an installed bubblewrap may still be forbidden to work.
    pub async fn probe(private: Vec<PathBuf>) -> Result<Self, UserError> {
        if !cfg!(target_os = "linux") {
            return Err(UserError::new("it needs Linux", "review other people's changes on Linux"));
        }
        let bwrap = environment::find("bwrap".as_ref())
            .ok_or_else(|| UserError::new("bubblewrap is not on PATH", "install the package `bubblewrap`"))?;
        let sandbox = Self { bwrap, private, homes: Mutex::default() };
        let hint = "allow user namespaces; on Ubuntu, load the AppArmor profile `bwrap-userns-restrict`";
        let mut launch = Launch::new("/bin/sh", Path::new("/"), Vec::new());
        launch.args(["-c", ":"]);
        match sandbox.try_out(launch, &Needs::default()).await {
            Ok(()) => Ok(sandbox),
            Err(said) => Err(UserError::new(format!("bubblewrap does not work here ({})", one_line(&said, 200)), hint)),
        }
    }

    /// Whether `launch` succeeds inside, or else what it said.
    pub async fn try_out(&self, launch: Launch, needs: &Needs) -> Result<(), String> {
        let (launch, _enclosure) = self.enclose(launch, needs, &[], None).map_err(|error| error.to_string())?;
        let (is_good, said) = process::ask(launch).await.map_err(|failure| failure.reason)?;
        if is_good { Ok(()) } else { Err(said) }
    }

    /// The launch that runs `inner` inside, where it can also read `shown` and write to `scratch`.
    pub fn enclose(
        &self,
        mut inner: Launch,
        needs: &Needs,
        shown: &[&Path],
        scratch: Option<&Path>,
    ) -> std::io::Result<(Launch, Enclosure)> {
        let program = environment::find(&inner.program).ok_or(std::io::ErrorKind::NotFound)?;
        let view = self.view(&program, &inner, needs);
        let (home, folder) = (self.home(needs, view.in_home())?, private_folder()?);
        let socket = folder.path().join("proxy.sock");
        inner.litter.extend([home.path().to_owned(), folder.path().to_owned()]);

        inner.env.retain(|(name, _)| !name.to_string_lossy().to_lowercase().ends_with("_proxy"));
        inner.set("HOME", HOME);
        inner.set("TMPDIR", "/tmp");
        // The environment is inherited and not given with `--setenv`, which would show keys on the command line.
        let mut outer = Launch { program: self.bwrap.clone().into(), args: Vec::new(), cwd: "/".into(), ..inner };
        outer.args(ISOLATION.split(' '));
        if needs.nests && rustix::process::geteuid().is_root() {
            outer.args(["--uid", "1000", "--gid", "1000"]);
        }
        outer.args(["--tmpfs", "/tmp"]);
        outer.args(view.mounts(&self.private));
        outer.args(["--proc", "/proc", "--dev", "/dev"]);
        outer.args(shown.iter().flat_map(|path| mount("--ro-bind", path, path)));
        outer.args(scratch.iter().flat_map(|path| mount("--bind", path, path)));
        outer.args(mount("--bind", home.path(), HOME.as_ref()));
        outer.args(mount("--ro-bind", &std::env::current_exe()?, OWN_PROGRAM.as_ref()));
        outer.args(mount("--ro-bind", &socket, PROXY_SOCKET.as_ref()));
        outer.args(["--chdir".as_ref(), inner.cwd.as_os_str()]);
        let local: Vec<String> = needs.hosts.on_loopback().map(ToString::to_string).collect();
        outer.args(["--", OWN_PROGRAM, BRIDGE_COMMAND, &local.join(",")]);
        outer.args(std::iter::once(program.into()).chain(inner.args));
        Ok((outer, Enclosure { proxy: Proxy::start(&socket, needs.hosts.clone())?, _home: home, _folder: folder }))
    }

    fn view(&self, program: &Path, launch: &Launch, needs: &Needs) -> View {
        let mut view = View::of_system();
        view.add_program(program);
        needs
            .helpers
            .iter()
            .filter_map(|name| environment::find(name.as_ref()))
            .for_each(|path| view.add_program(&path));
        let certificates = launch.env.iter().filter(|(name, _)| CERTIFICATE_VARIABLES.iter().any(|own| name == own));
        certificates.for_each(|(_, path)| view.add(path.as_ref()));
        needs.read.iter().for_each(|path| view.add(path));
        view
    }

    /// Calls with the same login share a home, because a refresh by one voids the tokens of the others.
    fn home(&self, needs: &Needs, links: Vec<(PathBuf, PathBuf)>) -> std::io::Result<Arc<Home>> {
        let mut homes = self.homes.lock().unwrap_or_else(PoisonError::into_inner);
        homes.retain(|home| home.strong_count() > 0);
        if let Some(home) = homes.iter().filter_map(Weak::upgrade).find(|home| home.suits(&needs.login, &links)) {
            return Ok(home);
        }
        let home = Home::furnish(private_folder()?, &needs.login, links)?;
        homes.push(Arc::downgrade(&home));
        Ok(home)
    }
}

fn mount(kind: &str, outside: &Path, inside: &Path) -> [OsString; 3] {
    [kind.into(), outside.into(), inside.into()]
}

/// The path of a socket has room for about 100 bytes, which a long TMPDIR can use up.
fn private_folder() -> std::io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let parent = Some(std::env::temp_dir()).filter(|folder| folder.as_os_str().len() < 70).unwrap_or("/tmp".into());
    tempfile::Builder::new().prefix("swisscheese-").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent)
}
