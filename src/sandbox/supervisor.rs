//! The parent of every confined program. It stays outside the sandbox, and ends the program when it
//! exceeds a limit.
//!
//! The limits are on the sum over all its processes and folders. Only cgroups could have the kernel
//! enforce that, and an ordinary user, a container and a Mac have none to give. So usage is
//! measured several times a second, and the kernel's own coarser limits bound what can happen in
//! between.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::usage::{self, Process};
use super::{Invocation, exit_code, own_program};
use crate::config::SandboxLimits;

pub const COMMAND: &str = "__supervisor";
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// Measuring folders costs more than listing processes, so only every so many checks do it.
const CHECKS_PER_DISK_CHECK: u64 = 4;
/// The kernel's limit on processes counts their threads too.
const THREADS_PER_PROCESS: u64 = 32;
/// A process may fork between being found and being killed.
const MAX_KILL_ROUNDS: usize = 100;
/// As a shell reports a program that was killed.
const KILLED: u8 = 137;

#[derive(Serialize, Deserialize)]
struct Orders {
    memory_mb: u64,
    processes: u64,
    disk_mb: u64,
    /// The folders that the program can write to.
    writable: Vec<PathBuf>,
    /// Where to say which limit was exceeded.
    report: PathBuf,
}

/// The invocation that runs `confined` under a supervisor.
pub fn around(
    confined: Invocation,
    limits: SandboxLimits,
    writable: Vec<PathBuf>,
    report: PathBuf,
) -> std::io::Result<Invocation> {
    let orders = Orders {
        memory_mb: limits.memory_mb.0,
        processes: limits.processes.0,
        disk_mb: limits.disk_mb.0,
        writable,
        report,
    };
    Ok(confined.wrapped_in(
        &own_program()?,
        vec![COMMAND.into(), serde_json::to_string(&orders)?.into()],
    ))
}

/// The helper. It returns the program's exit code, once nothing that the program started is left.
pub fn run(orders: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let orders: Orders = serde_json::from_str(orders)?;
    // Orphans then become our children, so none can slip out of the count.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    set_kernel_limits(&orders)?;
    let child = std::process::Command::new(program).args(args).spawn()?;
    let result = supervise(child, &orders);
    kill_descendants()?;
    result
}

fn supervise(mut child: std::process::Child, orders: &Orders) -> std::io::Result<u8> {
    let child_id = child.id() as i32;
    let (sender, ended) = channel();
    std::thread::Builder::new().spawn(move || sender.send(child.wait()))?;
    let mut checks = 0;
    loop {
        let excess = match ended.recv_timeout(CHECK_INTERVAL) {
            Ok(status) => {
                let status = status?;
                // The kernel ends a program whose one file reaches the limit.
                match orders.excess_of_disk() {
                    Some(excess) if !status.success() => Some(excess),
                    _ => return Ok(exit_code(status)),
                }
            }
            Err(RecvTimeoutError::Timeout) => {
                checks += 1;
                let processes = usage::descendants()?;
                reap_orphans(&processes, child_id);
                let on_disk = if checks % CHECKS_PER_DISK_CHECK == 0 {
                    orders.excess_of_disk()
                } else {
                    None
                };
                orders.excess_of(&processes).or(on_disk)
            }
            Err(error) => return Err(std::io::Error::other(error)),
        };
        if let Some(excess) = excess {
            std::fs::write(&orders.report, excess)?;
            return Ok(KILLED);
        }
    }
}

impl Orders {
    fn excess_of(&self, processes: &[Process]) -> Option<String> {
        if processes
            .iter()
            .filter(|process| !process.is_zombie)
            .count() as u64
            > self.processes
        {
            return Some(describe(self.processes, "processes", "processes"));
        }
        let memory: u64 = processes.iter().map(Process::memory).sum();
        (memory > bytes(self.memory_mb))
            .then(|| describe(self.memory_mb, "MB of memory", "memory_mb"))
    }

    fn excess_of_disk(&self) -> Option<String> {
        (usage::of_disk(&self.writable) >= bytes(self.disk_mb))
            .then(|| describe(self.disk_mb, "MB of disk", "disk_mb"))
    }
}

fn describe(limit: u64, unit: &str, setting: &str) -> String {
    format!(
        "the sandbox stopped it at its limit of {limit} {unit}; `{setting}` under [sandbox] can raise that"
    )
}

fn bytes(megabytes: u64) -> u64 {
    megabytes.saturating_mul(1 << 20)
}

/// The program inherits these.
fn set_kernel_limits(orders: &Orders) -> std::io::Result<()> {
    lower_limit(Resource::Core, 0)?;
    lower_limit(Resource::Fsize, bytes(orders.disk_mb))?;
    // This one is on all the threads that the user has, so it must leave room for those that exist.
    if let Some(existing) = usage::threads_on_machine() {
        lower_limit(
            Resource::Nproc,
            existing.saturating_add(orders.processes.saturating_mul(THREADS_PER_PROCESS)),
        )?;
    }
    Ok(())
}

fn lower_limit(resource: Resource, limit: u64) -> std::io::Result<()> {
    let current = rustix::process::getrlimit(resource)
        .current
        .unwrap_or(i64::MAX as u64);
    let limit = Some(current.min(limit));
    Ok(rustix::process::setrlimit(
        resource,
        Rlimit {
            current: limit,
            maximum: limit,
        },
    )?)
}

fn reap_orphans(processes: &[Process], child_id: i32) {
    for process in processes
        .iter()
        .filter(|process| process.is_zombie && process.id != child_id)
    {
        // This fails for one whose own parent is still there to wait for it.
        let _ = rustix::process::waitpid(Pid::from_raw(process.id), WaitOptions::NOHANG);
    }
}

fn kill_descendants() -> std::io::Result<()> {
    for _ in 0..MAX_KILL_ROUNDS {
        let mut living = usage::descendants()?;
        living.retain(|process| !process.is_zombie);
        if living.is_empty() {
            break;
        }
        for id in living
            .iter()
            .filter_map(|process| Pid::from_raw(process.id))
        {
            // It may have ended meanwhile.
            let _ = rustix::process::kill_process(id, Signal::KILL);
        }
    }
    Ok(())
}
