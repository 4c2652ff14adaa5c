//! Runs a process under supervision, with or without a sandbox.
//!
//! A [`Program`] is an installed program with its sandbox, a [`Launch`] is the command line of one
//! start, and a [`Process`] is the result. A program can hang, print without end or leave children
//! behind. So its silence and its output are limited, and its whole process group ends with it.
//! In a sandbox, the `supervisor` also limits its memory, processes and disk.

mod call_tag;
mod error;
mod group;
mod launch;
mod listing;
mod pause;
mod pipe;
mod program;
mod removal;
pub(super) mod supervisor;
mod temp_folder;
mod usage;

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub use call_tag::{CallTag, VARIABLE as CALL_VARIABLE};
pub use error::ProcessError;
pub use group::{WATCHDOG_COMMAND, run_watchdog};
pub use launch::Launch;
pub use listing::live_processes;
pub use pause::PauseSignal;
pub use program::Program;
pub use removal::remove_folder;
pub use temp_folder::{PrivateFolder, TempFolder};

use self::group::ProcessGroup;
use self::pipe::LineReader;
use super::SandboxGuard;

const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How long output may still come after the process has exited.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

pub enum ProcessOutput {
    /// One or more whole lines.
    Lines(Channel, String),
    /// The process has exited. This is always the last output.
    Exit(ExitStatus),
}

/// A running program. Dropping it kills the process and all that it has started.
pub struct Process {
    /// The process group. None once the process has exited.
    group: Option<ProcessGroup>,
    child: Child,
    stdin: Option<UnboundedSender<String>>,
    stdout: LineReader<ChildStdout>,
    stderr: LineReader<ChildStderr>,
    exit: Option<ExitStatus>,
    pause: PauseSignal,
    is_paused: bool,
    /// This is the last field, so that the sandbox outlives the processes in it.
    sandbox_guard: Option<SandboxGuard>,
}

impl Process {
    fn start(
        launch: Launch,
        tag: &CallTag,
        sandbox_guard: Option<SandboxGuard>,
    ) -> Result<Self, ProcessError> {
        let cannot_run = |source| ProcessError::Start {
            program: launch.program.clone(),
            source,
        };
        let group = ProcessGroup::new(tag, &launch.temp_dirs).map_err(cannot_run)?;
        let mut command = tokio::process::Command::new(&launch.program);
        command
            .args(&launch.args)
            .current_dir(&launch.cwd)
            .env_clear()
            .envs(launch.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        group.add(&mut command);
        let mut child = command.spawn().map_err(cannot_run)?;

        tracing::debug!(program = %launch.program.display(), pid = child.id(), "started a process");

        let (sender, receiver) = unbounded_channel();
        if let Some(pipe) = child.stdin.take() {
            tokio::spawn(write_stdin(pipe, receiver));
        }
        let mut process = Self {
            group: Some(group),
            stdin: Some(sender),
            stdout: LineReader::new(child.stdout.take()),
            stderr: LineReader::new(child.stderr.take()),
            child,
            exit: None,
            pause: launch.pause,
            is_paused: false,
            sandbox_guard,
        };
        process.send(launch.stdin);
        if !launch.keeps_stdin_open {
            process.stdin = None;
        }
        Ok(process)
    }

    /// Queues `text` for the process's stdin, if that is still open.
    pub fn send(&self, text: String) {
        if let Some(stdin) = &self.stdin
            && stdin.send(text).is_err()
        {
            tracing::debug!("a program has closed its stdin");
        }
    }

    /// Waits for lines or for the exit. Meanwhile it suspends and resumes the process, as the
    /// pause signal says.
    pub async fn next_output(
        &mut self,
        idle_timeout: Duration,
    ) -> Result<ProcessOutput, ProcessError> {
        loop {
            if let Some(status) = self.exit
                && !self.stdout.is_open()
                && !self.stderr.is_open()
            {
                return Ok(ProcessOutput::Exit(status));
            }
            let has_exited = self.exit.is_some();
            let timeout = if has_exited {
                DRAIN_TIMEOUT
            } else {
                idle_timeout
            };
            let (channel, lines) = tokio::select! {
                biased;
                () = self.pause.wait_until(!self.is_paused) => {
                    self.toggle_pause();
                    continue;
                }
                lines = self.stdout.read(), if self.stdout.is_open() => (Channel::Stdout, lines),
                lines = self.stderr.read(), if self.stderr.is_open() => (Channel::Stderr, lines),
                status = self.child.wait(), if !has_exited => {
                    self.exit = Some(status.map_err(ProcessError::Wait)?);
                    // Kill whatever it left running, which would keep the pipes open.
                    self.group = None;
                    continue;
                }
                () = tokio::time::sleep(timeout), if has_exited || !self.is_paused => {
                    return match self.exit {
                        Some(status) => Ok(ProcessOutput::Exit(status)),
                        None => Err(ProcessError::Idle(idle_timeout)),
                    };
                }
            };
            check_output_size(self.bytes_printed())?;
            if !lines.is_empty() {
                return Ok(ProcessOutput::Lines(channel, lines));
            }
        }
    }

    fn toggle_pause(&mut self) {
        self.is_paused = !self.is_paused;
        if let Some(group) = &self.group {
            if self.is_paused {
                group.suspend();
            } else {
                group.resume();
            }
        }
    }

    /// Describes what the sandbox is known to have denied the process, with the setting that would
    /// allow it.
    pub fn sandbox_denial(&self) -> Option<String> {
        self.sandbox_guard.as_ref()?.denial()
    }

    /// Says at which limit the sandbox has stopped the process, if it has.
    pub fn exceeded_limit(&self) -> Option<String> {
        self.sandbox_guard.as_ref()?.exceeded_limit()
    }

    /// The hosts that the sandbox has not let the process reach.
    pub fn refused_hosts(&self) -> Vec<String> {
        match &self.sandbox_guard {
            Some(guard) => guard.refused_hosts(),
            None => Vec::new(),
        }
    }

    /// How much the process has printed, including a line that has not ended.
    pub fn bytes_printed(&self) -> usize {
        self.stdout.bytes_read() + self.stderr.bytes_read()
    }
}

async fn write_stdin(mut pipe: ChildStdin, mut texts: UnboundedReceiver<String>) {
    while let Some(text) = texts.recv().await {
        // A program that does not read its input is judged by its answer, like any other.
        if let Err(error) = pipe.write_all(text.as_bytes()).await {
            tracing::debug!(%error, "cannot write to a program's stdin");
            return;
        }
    }
}

pub fn check_output_size(bytes: usize) -> Result<(), ProcessError> {
    if bytes > MAX_OUTPUT_BYTES {
        return Err(ProcessError::TooMuchOutput);
    }
    Ok(())
}

pub struct ProbeOutput {
    pub has_succeeded: bool,
    /// The program's stdout, followed by its stderr.
    pub text: String,
}

/// Runs a short command that asks a program about itself, such as `--version`.
pub async fn run_probe(launch: Launch) -> Result<ProbeOutput, ProcessError> {
    let mut process = Process::start(launch, &CallTag::for_probe(), None)?;
    match tokio::time::timeout(PROBE_TIMEOUT, collect_output(&mut process)).await {
        Ok(output) => output,
        Err(_) => Err(ProcessError::ProbeTimeout),
    }
}

async fn collect_output(process: &mut Process) -> Result<ProbeOutput, ProcessError> {
    let mut stdout = String::new();
    let mut stderr = String::new();
    loop {
        match process.next_output(PROBE_TIMEOUT).await? {
            ProcessOutput::Lines(Channel::Stdout, lines) => stdout += &lines,
            ProcessOutput::Lines(Channel::Stderr, lines) => stderr += &lines,
            ProcessOutput::Exit(status) => {
                return Ok(ProbeOutput {
                    has_succeeded: status.success(),
                    text: stdout + &stderr,
                });
            }
        }
    }
}
