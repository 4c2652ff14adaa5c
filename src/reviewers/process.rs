//! Runs one reviewer process under supervision.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::Failure;
use super::environment::Environment;
use super::tree::Tree;

const MOST_OUTPUT: usize = 64 << 20;
/// How long output may still come after the process has ended.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Launch {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Environment,
    pub stdin: String,
}

impl Launch {
    pub fn args<T: Into<OsString>>(&mut self, args: impl IntoIterator<Item = T>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

/// Passes the output to `hear` in whole lines, until the process ends or `hear` gives up.
pub async fn run(
    launch: Launch,
    idle_timeout: Duration,
    hear: &mut (dyn FnMut(Channel, &str) -> Result<(), Failure> + Send),
) -> Result<ExitStatus, Failure> {
    let name = launch.program.display().to_string();
    let broken = |error: std::io::Error| Failure::new(format!("cannot run {name}: {error}"));
    let tree = Tree::plant().map_err(broken)?;
    let mut command = tokio::process::Command::new(&launch.program);
    command.args(&launch.args).current_dir(&launch.cwd).env_clear().envs(launch.env);
    tree.adopt(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let mut child = command.spawn().map_err(broken)?;
    if let Some(mut stdin) = child.stdin.take() {
        // A reviewer that does not read its input is judged by its answer, like any other.
        tokio::spawn(async move { stdin.write_all(launch.stdin.as_bytes()).await });
    }
    let (mut stdout, mut stderr) = (Pipe::new(child.stdout.take()), Pipe::new(child.stderr.take()));
    let (mut tree, mut exit) = (Some(tree), None);
    loop {
        if let Some(status) = exit.filter(|_| stdout.source.is_none() && stderr.source.is_none()) {
            return Ok(status);
        }
        let (channel, lines) = tokio::select! {
            biased;
            lines = stdout.lines(), if stdout.source.is_some() => (Channel::Stdout, lines),
            lines = stderr.lines(), if stderr.source.is_some() => (Channel::Stderr, lines),
            status = child.wait(), if exit.is_none() => {
                exit = Some(status.map_err(broken)?);
                // What it left running would keep the pipes open.
                drop(tree.take());
                continue;
            }
            () = tokio::time::sleep(if exit.is_some() { LAST_WORDS } else { idle_timeout }) => {
                return exit.ok_or_else(|| Failure::new(format!("no output for {} s (idle_timeout)", idle_timeout.as_secs())));
            }
        };
        if stdout.total + stderr.total > MOST_OUTPUT {
            return Err(Failure::new(format!("it wrote more than {} MB", MOST_OUTPUT >> 20)));
        }
        if !lines.is_empty() {
            hear(channel, &lines)?;
        }
    }
}

struct Pipe<R> {
    /// None once it has closed.
    source: Option<R>,
    partial: Vec<u8>,
    total: usize,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(source: Option<R>) -> Self {
        Self { source, partial: Vec::new(), total: 0 }
    }

    /// Reads once, and returns the lines that this completes. Nothing is lost if it is cancelled.
    async fn lines(&mut self) -> String {
        let (Some(source), start) = (&mut self.source, self.partial.len()) else { return String::new() };
        self.partial.reserve(1 << 16);
        let read = source.read_buf(&mut self.partial).await.unwrap_or(0);
        self.total += read;
        if read == 0 {
            self.source = None;
            self.partial.extend((start > 0).then_some(b'\n'));
        }
        let Some(last) = self.partial[start..].iter().rposition(|byte| *byte == b'\n') else { return String::new() };
        let rest = self.partial.split_off(start + last + 1);
        String::from_utf8_lossy(&std::mem::replace(&mut self.partial, rest)).into_owned()
    }
}
