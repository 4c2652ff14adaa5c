//! The parent of every confined program. It stays outside the sandbox, and kills the program if it
//! exceeds a limit.
//!
//! The limits apply to the total over all the program's processes and folders. The kernel could
//! enforce that only with cgroups, which ordinary users, containers and macOS lack. So usage is
//! measured several times a second, and coarser kernel limits apply between measurements.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::usage::{self, ProcessUsage};
use crate::config::SandboxLimits;
use crate::sandbox::invocation::{Invocation, exit_code, own_program};

pub const COMMAND: &str = "__supervisor";
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The interval for a program that runs the code under review, which is likelier to run away.
const SHORT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// Enough to let the cockpit go first, and not so much that a busy machine starves the program.
const LOW_PRIORITY: i32 = 5;
/// The kernel's limit on one process is twice that on them all, and at least this. It counts memory
/// that is only reserved too.
const MIN_PROCESS_MEMORY_MB: u64 = 4096;
/// Disk usage is measured once per this many checks, since it costs more than listing processes.
const CHECKS_PER_DISK_CHECK: u64 = 4;
/// The kernel's limit on processes counts their threads too.
const THREADS_PER_PROCESS: u64 = 32;
/// How often the kill is repeated, since a process may fork between being found and being killed.
const MAX_KILL_ROUNDS: usize = 100;
/// The code with which a shell reports a program that was killed.
const EXIT_KILLED: u8 = 137;

#[derive(Serialize, Deserialize)]
struct Settings {
    memory_mb: u64,
    processes: u64,
    disk_mb: u64,
    /// The folders that the program can write to.
    writable: Vec<PathBuf>,
    /// The file in which to record which limit was exceeded.
    report_file: PathBuf,
    /// See `Requirements::runs_code`.
    runs_code: bool,
}

/// The invocation that runs `confined` under a supervisor.
pub fn wrap(
    confined: Invocation,
    limits: SandboxLimits,
    writable: Vec<PathBuf>,
    report_file: PathBuf,
    runs_code: bool,
) -> std::io::Result<Invocation> {
    let settings = Settings {
        memory_mb: limits.memory_mb.0,
        processes: limits.processes.0,
        disk_mb: limits.disk_mb.0,
        writable,
        report_file,
        runs_code,
    };
    let args = vec![COMMAND.into(), serde_json::to_string(&settings)?.into()];
    Ok(confined.wrapped_in(&own_program()?, args))
}

/// The helper's `main`. It returns the program's exit code, once nothing that the program
/// started is left.
pub fn run(settings: &str, program: &OsStr, args: &[OsString]) -> std::io::Result<u8> {
    let mut settings: Settings = serde_json::from_str(settings)?;
    // A limit above what the disk has left would protect nothing.
    if settings.runs_code
        && let Some(free) = usage::free_disk_bytes(&settings.writable)
    {
        settings.disk_mb = settings.disk_mb.min((free / 2) >> 20);
    }
    // Orphans then become our children, so none can slip out of the count.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    set_kernel_limits(&settings)?;

    let mut command = Command::new(program);
    command.args(args);
    let result = supervise(command, &settings);
    kill_descendants()?;
    result
}

/// Starts the program from a thread that then waits for it. On Linux a priority belongs to a
/// thread, so the program gets the low one, and the checks still outrun it.
fn start(
    mut command: Command,
    has_low_priority: bool,
) -> std::io::Result<(i32, Receiver<std::io::Result<ExitStatus>>)> {
    let (id_sender, started) = channel();
    let (status_sender, ended) = channel();
    std::thread::Builder::new().spawn(move || {
        if has_low_priority {
            // This fails if the priority is lower already.
            let _ = rustix::process::setpriority_process(None, LOW_PRIORITY);
        }
        // A send fails only if the supervisor is about to exit.
        match command.spawn() {
            Ok(mut child) => {
                let _ = id_sender.send(Ok(child.id() as i32));
                let _ = status_sender.send(child.wait());
            }
            Err(error) => {
                let _ = id_sender.send(Err(error));
            }
        }
    })?;
    let id = started.recv().map_err(std::io::Error::other)??;
    Ok((id, ended))
}

fn supervise(command: Command, settings: &Settings) -> std::io::Result<u8> {
    let (child_id, ended) = start(command, settings.runs_code)?;
    let interval = if settings.runs_code {
        SHORT_CHECK_INTERVAL
    } else {
        CHECK_INTERVAL
    };

    let mut checks = 0;
    let message = loop {
        match ended.recv_timeout(interval) {
            Ok(status) => {
                let status = status?;
                // The kernel kills a program when a single file reaches the disk limit, so check
                // whether that is why it failed.
                if (!status.success() || settings.runs_code)
                    && let Err(message) = settings.check_disk()
                {
                    break message;
                }
                return Ok(exit_code(status));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(error) => return Err(std::io::Error::other(error)),
        }

        checks += 1;
        let processes = usage::descendants()?;
        reap_orphans(&processes, child_id);
        if let Err(message) = settings.check_processes(&processes) {
            break message;
        }
        if checks % CHECKS_PER_DISK_CHECK == 0
            && let Err(message) = settings.check_disk()
        {
            break message;
        }
    };
    std::fs::write(&settings.report_file, message)?;
    Ok(EXIT_KILLED)
}

impl Settings {
    /// Fails if there are too many processes, or if they use too much memory.
    fn check_processes(&self, processes: &[ProcessUsage]) -> Result<(), String> {
        let living = processes.iter().filter(|process| !process.is_zombie);
        if living.count() as u64 > self.processes {
            return Err(limit_message(self.processes, "processes", "processes"));
        }
        let memory: u64 = processes.iter().map(ProcessUsage::memory_bytes).sum();
        if memory > to_bytes(self.memory_mb) {
            return Err(limit_message(self.memory_mb, "MB of memory", "memory_mb"));
        }
        Ok(())
    }

    fn check_disk(&self) -> Result<(), String> {
        if usage::disk_bytes(&self.writable) >= to_bytes(self.disk_mb) {
            return Err(limit_message(self.disk_mb, "MB of disk", "disk_mb"));
        }
        Ok(())
    }
}

fn limit_message(limit: u64, unit: &str, setting: &str) -> String {
    format!(
        "the sandbox stopped it at its limit of {limit} {unit}; \
         `{setting}` under [sandbox] can raise that"
    )
}

fn to_bytes(megabytes: u64) -> u64 {
    megabytes.saturating_mul(1 << 20)
}

/// Sets resource limits on this process, which the program inherits.
fn set_kernel_limits(settings: &Settings) -> std::io::Result<()> {
    lower_limit(Resource::Core, 0)?;
    lower_limit(Resource::Fsize, to_bytes(settings.disk_mb))?;
    if settings.runs_code && cfg!(target_os = "linux") {
        let megabytes = settings.memory_mb.saturating_mul(2);
        lower_limit(
            Resource::Data,
            to_bytes(megabytes.max(MIN_PROCESS_MEMORY_MB)),
        )?;
    }
    // `Nproc` counts all of the user's threads, so it must leave room for the existing ones.
    if let Some(existing) = usage::threads_on_machine() {
        let allowed = settings.processes.saturating_mul(THREADS_PER_PROCESS);
        lower_limit(Resource::Nproc, existing.saturating_add(allowed))?;
    }
    Ok(())
}

fn lower_limit(resource: Resource, limit: u64) -> std::io::Result<()> {
    let current = rustix::process::getrlimit(resource)
        .current
        .unwrap_or(i64::MAX as u64);
    let lowered = Some(current.min(limit));
    let limits = Rlimit {
        current: lowered,
        maximum: lowered,
    };
    rustix::process::setrlimit(resource, limits)?;
    Ok(())
}

fn reap_orphans(processes: &[ProcessUsage], child_id: i32) {
    for process in processes {
        if process.is_zombie && process.id != child_id {
            // This fails harmlessly for a zombie that is not our own child.
            let _ = rustix::process::waitpid(Pid::from_raw(process.id), WaitOptions::NOHANG);
        }
    }
}

fn kill_descendants() -> std::io::Result<()> {
    for _ in 0..MAX_KILL_ROUNDS {
        let mut living = usage::descendants()?;
        living.retain(|process| !process.is_zombie);
        if living.is_empty() {
            break;
        }
        // All are stopped first, or those that wait for a free process id would take the place of
        // each one that dies.
        for signal in [Signal::STOP, Signal::KILL] {
            for id in living
                .iter()
                .filter_map(|process| Pid::from_raw(process.id))
            {
                // It may have ended meanwhile.
                let _ = rustix::process::kill_process(id, signal);
            }
        }
    }
    Ok(())
}
