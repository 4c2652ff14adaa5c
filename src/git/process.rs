//! Runs the git executable, in an environment that cannot change the format of its output.

use std::borrow::Cow;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;
use std::time::Instant;

use tempfile::TempDir;

use super::error::GitError;

/// Variables that would change what git prints.
const REMOVED_VARIABLES: [&str; 4] = [
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_LITERAL_PATHSPECS",
    "GIT_ATTR_SOURCE",
];
const READ_BUFFER_BYTES: usize = 64 << 10;

/// A git command that runs in `cwd`, never prompts, and does not refresh the index.
pub fn git(cwd: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(cwd)
        .stdin(Stdio::null())
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_TERMINAL_PROMPT", "0")
        .args(["-c", "i18n.logOutputEncoding=UTF-8"])
        // Otherwise git can miss an edit that keeps a file's size and time of modification.
        .args(["-c", "core.trustctime=true"]);
    for name in REMOVED_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Runs `command` with `args` appended, and returns what it prints.
pub fn run(command: &mut Command, args: &[&str]) -> Result<Vec<u8>, GitError> {
    let name = subcommand(args);
    tracing::debug!("running git {name}");
    let started = Instant::now();
    let output = command.args(args).output()?;
    log_duration(name, started);
    if !output.status.success() {
        return Err(GitError::failed(name, &output.stderr));
    }
    Ok(output.stdout)
}

fn log_duration(subcommand: &str, started: Instant) {
    tracing::debug!("git {subcommand} took {} ms", started.elapsed().as_millis());
}

/// The name of the subcommand. Only this is logged, since other arguments can hold code or a URL
/// with a password.
pub fn subcommand<'a>(args: &[&'a str]) -> &'a str {
    let is_option = |arg: &str| arg.starts_with('-') || arg.contains('=');
    args.iter()
        .copied()
        .find(|arg| !is_option(arg))
        .unwrap_or_default()
}

/// The fields of output that git wrote with `-z`.
pub fn split_nul(output: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
        .map(String::from_utf8_lossy)
}

pub fn missing_pipes() -> GitError {
    std::io::Error::other("cannot connect to its input and output").into()
}

/// Kills `child` and waits for it. Errors are ignored, since they only mean that it has already
/// exited.
pub fn kill(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

/// A git command, and the temporary work tree that has to outlive it.
pub struct PreparedCommand {
    pub command: Command,
    pub work_tree: Option<TempDir>,
}

/// A running git process. Dropping it kills the process.
pub struct Stream {
    subcommand: String,
    pub stdout: BufReader<ChildStdout>,
    stderr: Option<JoinHandle<Vec<u8>>>,
    child: Child,
    started: Instant,
    _work_tree: Option<TempDir>,
}

impl Stream {
    pub(super) fn spawn(
        mut prepared: PreparedCommand,
        subcommand: &str,
        input: Vec<u8>,
    ) -> Result<Self, GitError> {
        tracing::debug!("running git {subcommand}");
        let started = Instant::now();
        let mut child = prepared
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut stdin = child.stdin.take().ok_or_else(missing_pipes)?;
        let stdout = child.stdout.take().ok_or_else(missing_pipes)?;
        let mut stderr = child.stderr.take().ok_or_else(missing_pipes)?;

        // Each pipe has its own thread, since git stops when any of them is full.
        if !input.is_empty() {
            std::thread::spawn(move || {
                if let Err(error) = stdin.write_all(&input) {
                    tracing::debug!(%error, "git has stopped reading its input");
                }
            });
        }
        let stderr = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            if let Err(error) = stderr.read_to_end(&mut bytes) {
                tracing::debug!(%error, "cannot read git's error output");
            }
            bytes
        });

        Ok(Self {
            subcommand: subcommand.to_owned(),
            stdout: BufReader::with_capacity(READ_BUFFER_BYTES, stdout),
            stderr: Some(stderr),
            child,
            started,
            _work_tree: prepared.work_tree,
        })
    }

    pub fn read_all(mut self) -> Result<Vec<u8>, GitError> {
        let mut output = Vec::new();
        self.stdout.read_to_end(&mut output)?;
        self.finish()?;
        Ok(output)
    }

    /// Waits for git to exit. An error means that the output may be incomplete.
    pub fn finish(&mut self) -> Result<(), GitError> {
        if self.child.wait()?.success() {
            return Ok(());
        }
        let stderr = self
            .stderr
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or_default();
        Err(GitError::failed(&self.subcommand, &stderr))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        kill(&mut self.child);
        log_duration(&self.subcommand, self.started);
    }
}
