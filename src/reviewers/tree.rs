//! Ends a reviewer's whole process tree, also after our own process was killed.
//!
//! Each call gets a warden: this program again, leading a new process group and waiting on a pipe.
//! When the pipe closes, for whatever reason, it ends the tree. A process that left the group is
//! known by its parent, or by the stamp in its environment.

use std::ffi::OsString;
use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use super::stamp::{self, Stamp};

pub const WARDEN_COMMAND: &str = "__warden";

/// Dropping it ends every process that it has adopted.
pub struct Tree {
    _warden: Child,
    group: Pid,
    stamp: String,
}

impl Tree {
    /// If we are killed, the warden also removes the folders in `litter`.
    pub fn plant(stamp: &Stamp, litter: &[PathBuf]) -> std::io::Result<Self> {
        let stamp = stamp.0.clone();
        // Unlike its path, this link still leads to the program after an upgrade has replaced the
        // file.
        let program = Some(PathBuf::from("/proc/self/exe"))
            .filter(|link| link.exists())
            .map_or_else(std::env::current_exe, Ok)?;
        let mut command = Command::new(program);
        command
            .arg0("swisscheese")
            .args([WARDEN_COMMAND, &stamp])
            .args(litter)
            .env_clear()
            .process_group(0);
        let warden = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = warden.id().and_then(|id| Pid::from_raw(id as i32));
        Ok(Self {
            group: group.ok_or_else(|| std::io::Error::other("the warden has gone"))?,
            _warden: warden,
            stamp,
        })
    }

    pub fn adopt(&self, command: &mut Command) {
        command
            .process_group(self.group.as_raw_pid())
            .env(stamp::VARIABLE, &self.stamp);
    }

    /// Stops every process where it is, but for the warden, which must still be able to end them.
    pub fn suspend(&self) {
        self.send(Signal::STOP);
        let _ = kill_process(self.group, Signal::CONT);
    }

    pub fn resume(&self) {
        self.send(Signal::CONT);
    }

    /// It is no fault if a process has ended meanwhile.
    fn send(&self, signal: Signal) {
        let _ = kill_process_group(self.group, signal);
        for member in members(self.group, &self.stamp)
            .into_iter()
            .filter_map(Pid::from_raw)
        {
            let _ = kill_process(member, signal);
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        fell(self.group, &self.stamp);
        let _ = kill_process_group(self.group, Signal::KILL);
    }
}

/// The warden's whole life.
pub fn keep_watch(stamp: &str, litter: &[OsString]) {
    // If we are killed while the tree is suspended, the kernel hangs up on its whole group. The
    // warden must outlive that.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build();
    let _hangups = runtime
        .as_ref()
        .map(|runtime| runtime.block_on(async { signal(SignalKind::hangup()) }));
    let _ = std::io::stdin().read_to_end(&mut Vec::new());
    fell(getpid(), stamp);
    litter
        .iter()
        .for_each(|folder| drop(std::fs::remove_dir_all(folder)));
    let _ = kill_process_group(getpid(), Signal::KILL);
}

fn fell(group: Pid, stamp: &str) {
    // A process may fork between being found and being killed.
    for _ in 0..20 {
        let members = members(group, stamp);
        if members.is_empty() {
            break;
        }
        for member in members.into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(member, Signal::KILL);
        }
    }
}

/// The living processes of the tree, but for its warden. Without `/proc` there are none, and the
/// group must do.
fn members(group: Pid, stamp: &str) -> Vec<i32> {
    let group = group.as_raw_pid();
    let (mut members, mut others) = (Vec::new(), Vec::new());
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
            .filter(|pid| *pid != group)
        else {
            continue;
        };
        let stat = std::fs::read(entry.path().join("stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat
            .rsplit_once(')')
            .map_or("", |(_, fields)| fields)
            .split_whitespace();
        let (Some(state), Some(parent), Some(own_group)) =
            (fields.next(), fields.next(), fields.next())
        else {
            continue;
        };
        let is_stamped = || stamp::of(&entry.path()).is_some_and(|own| own == stamp);
        match state {
            "Z" => {}
            _ if own_group.parse() == Ok(group) || is_stamped() => members.push(pid),
            _ => others.push((pid, parent.parse().unwrap_or(0))),
        }
    }
    while let Some(child) = others
        .iter()
        .position(|(_, parent)| members.contains(parent))
    {
        members.push(others.swap_remove(child).0);
    }
    members
}
