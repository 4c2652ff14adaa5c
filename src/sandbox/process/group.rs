//! Kills all the processes of a call, even after our own process has been killed.
//!
//! Each call gets a watchdog: this program again, which leads a new process group and waits on a
//! pipe. When the pipe closes, for whatever reason, the watchdog kills the group. A process that
//! has left the group is recognised by its parent, or by the call's tag in its environment.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use super::call_tag::{self, CallTag};
use super::removal::remove_folder;
use crate::runtime::{self, Threads};

/// The hidden subcommand that starts this program as a watchdog.
pub const WATCHDOG_COMMAND: &str = "__warden";

/// A process may fork between being found and being killed, so the search is repeated.
const MAX_KILL_ROUNDS: usize = 20;

const MAX_REMOVAL_ROUNDS: usize = 50;
const REMOVAL_INTERVAL: Duration = Duration::from_millis(100);

/// How long to wait for a process that is starting another program.
const MAX_EXEC_CHECKS: usize = 100;
const EXEC_CHECK_INTERVAL: Duration = Duration::from_millis(2);

/// A process group with a watchdog. Dropping it kills every process that was added to it, and their
/// descendants.
pub struct ProcessGroup {
    /// The watchdog process. It owns our end of the pipe that the watchdog waits on.
    _watchdog: Child,
    /// The id of the group, which is also the watchdog's process id.
    id: Pid,
    tag: String,
}

impl ProcessGroup {
    /// Starts the watchdog. If we are killed, it also removes `temp_dirs`.
    pub fn new(tag: &CallTag, temp_dirs: &[PathBuf]) -> std::io::Result<Self> {
        let watchdog = Command::new(current_program()?)
            .arg0("swisscheese")
            .args([WATCHDOG_COMMAND, tag.as_str()])
            .args(temp_dirs)
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let Some(id) = watchdog.id().and_then(|id| Pid::from_raw(id as i32)) else {
            return Err(std::io::Error::other("its watchdog process ended at once"));
        };
        Ok(Self {
            _watchdog: watchdog,
            id,
            tag: tag.as_str().to_owned(),
        })
    }

    /// Makes `command` start in this group.
    pub fn add(&self, command: &mut Command) {
        command
            .process_group(self.id.as_raw_pid())
            .env(call_tag::VARIABLE, &self.tag);
    }

    /// Stops every process except the watchdog, which must still be able to kill the others.
    pub fn suspend(&self) {
        self.signal_all(Signal::STOP);
        signal_process(self.id, Signal::CONT);
    }

    pub fn resume(&self) {
        self.signal_all(Signal::CONT);
    }

    fn signal_all(&self, signal: Signal) {
        signal_group(self.id, signal);
        for member in members(self.id, &self.tag) {
            signal_process(member, signal);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        kill_all(self.id, &self.tag);
        signal_group(self.id, Signal::KILL);
    }
}

fn current_program() -> std::io::Result<PathBuf> {
    // Unlike the program's path, this link still leads to it after an upgrade has replaced the
    // file.
    let link = Path::new("/proc/self/exe");
    if link.exists() {
        Ok(link.to_owned())
    } else {
        std::env::current_exe()
    }
}

/// The watchdog's `main`. It waits until its stdin closes, cleans up, and kills itself.
pub fn run_watchdog(tag: &str, temp_dirs: &[OsString]) {
    // If we are killed while the group is suspended, the kernel sends SIGHUP to the whole group.
    // The watchdog must survive that, so it installs a handler.
    let runtime = runtime::start(Threads::Current);
    let _hangup_handler = runtime
        .as_ref()
        .map(|runtime| runtime.block_on(async { signal(SignalKind::hangup()) }));

    // The watchdog has nowhere to report an error, and must continue regardless.
    let _ = std::io::stdin().read_to_end(&mut Vec::new());
    kill_all(getpid(), tag);
    for folder in temp_dirs {
        // Another watchdog may not yet have killed a program that writes there.
        for _ in 0..MAX_REMOVAL_ROUNDS {
            if remove_folder(folder.as_ref()).is_ok() {
                break;
            }
            std::thread::sleep(REMOVAL_INTERVAL);
        }
    }
    signal_group(getpid(), Signal::KILL);
}

/// Kills every member of the group except the watchdog.
fn kill_all(group: Pid, tag: &str) {
    for _ in 0..MAX_KILL_ROUNDS {
        let members = members(group, tag);
        if members.is_empty() {
            break;
        }
        for member in members {
            signal_process(member, Signal::KILL);
        }
    }
}

/// Signals a process. Errors are ignored, since it may have already exited.
fn signal_process(process: Pid, signal: Signal) {
    let _ = kill_process(process, signal);
}

/// Signals a process group. Errors are ignored, since all its members may have already exited.
fn signal_group(group: Pid, signal: Signal) {
    let _ = kill_process_group(group, signal);
}

/// Lists the live processes that are in the group, have its tag, or descend from such a process,
/// except the watchdog. Without `/proc` the list is empty, and callers rely on signalling the
/// group.
fn members(group: Pid, tag: &str) -> Vec<Pid> {
    let Ok(entries) = std::fs::read_dir("/proc") else {
        return Vec::new();
    };
    let group = group.as_raw_pid();
    let mut members = Vec::new();
    let mut others = Vec::new();
    for entry in entries.flatten() {
        let folder = entry.path();
        let Some(process) = ProcessStatus::read(&folder) else {
            continue;
        };
        if process.is_zombie || process.id == group {
            continue;
        }
        wait_for_exec(&folder, &process);
        if process.group == Some(group) || call_tag::of_process(&folder).as_deref() == Some(tag) {
            members.push(process.id);
        } else {
            others.push(process);
        }
    }
    while let Some(child) = others
        .iter()
        .position(|other| members.contains(&other.parent))
    {
        members.push(others.swap_remove(child).id);
    }
    members.into_iter().filter_map(Pid::from_raw).collect()
}

/// Waits briefly for a process to finish `exec`, during which its environment reads as empty and
/// hides its tag. An empty command line indicates this state, except in a kernel thread or at exit.
fn wait_for_exec(folder: &Path, process: &ProcessStatus) {
    let is_kernel_thread = process.group == Some(0);
    if is_kernel_thread {
        return;
    }
    for _ in 0..MAX_EXEC_CHECKS {
        let is_empty = std::fs::read(folder.join("cmdline")).is_ok_and(|line| line.is_empty());
        if !is_empty || ProcessStatus::read(folder).is_none_or(|status| status.is_zombie) {
            return;
        }
        std::thread::sleep(EXEC_CHECK_INTERVAL);
    }
}

/// What `/proc/PID/stat` says about a process.
struct ProcessStatus {
    id: i32,
    /// The parent's process id, or 0 if there is none.
    parent: i32,
    group: Option<i32>,
    is_zombie: bool,
}

impl ProcessStatus {
    /// Returns None if `folder` is not that of a process, or if the process has just gone.
    fn read(folder: &Path) -> Option<Self> {
        let id = folder.file_name()?.to_str()?.parse().ok()?;
        let stat = std::fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The fields follow the program's name, which is in brackets and can hold anything.
        let (_, fields) = stat.rsplit_once(')')?;
        let mut fields = fields.split_whitespace();
        let is_zombie = fields.next()? == "Z";
        let parent = fields.next()?.parse().unwrap_or(0);
        let group = fields.next()?.parse().ok();
        Some(Self {
            id,
            parent,
            group,
            is_zombie,
        })
    }
}
