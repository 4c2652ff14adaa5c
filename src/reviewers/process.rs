//! Runs one reviewer process under supervision.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::environment::Environment;
use super::sandbox::Enclosure;
use super::tree::Tree;
use super::{Failure, PauseSignal, Stamp};

const MOST_OUTPUT: usize = 64 << 20;
/// How long output may still come after the process has ended.
const LAST_WORDS: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Launch {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: PathBuf,
    pub env: Environment,
    pub stdin: String,
    /// Whether more may be written to it after `stdin`.
    pub is_dialogue: bool,
    /// Folders to remove if we are killed.
    pub litter: Vec<PathBuf>,
    pub pause: PauseSignal,
}

impl Launch {
    pub fn new(program: impl Into<OsString>, cwd: &Path, env: Environment) -> Self {
        let (args, stdin, is_dialogue, litter, pause) = Default::default();
        Self {
            program: program.into(),
            args,
            cwd: cwd.into(),
            env,
            stdin,
            is_dialogue,
            litter,
            pause,
        }
    }

    pub fn args<T: Into<OsString>>(&mut self, args: impl IntoIterator<Item = T>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    /// Adds `flag` and its value, if there is one.
    pub fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        self.args(
            value
                .iter()
                .flat_map(|value| [flag.to_owned(), value.to_string()]),
        );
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

pub enum Heard {
    /// Whole lines.
    Lines(Channel, String),
    /// Always the last.
    Exit(ExitStatus),
}

/// Dropping it ends its whole tree.
pub struct Process {
    tree: Option<Tree>,
    child: Child,
    stdin: Option<UnboundedSender<String>>,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exit: Option<ExitStatus>,
    pause: PauseSignal,
    is_paused: bool,
    /// Last, so that it outlives the tree.
    enclosure: Option<Enclosure>,
}

impl Process {
    pub fn start(
        launch: Launch,
        stamp: &Stamp,
        enclosure: Option<Enclosure>,
    ) -> Result<Self, Failure> {
        let broken =
            |error| Failure::new(format!("cannot run {}: {error}", launch.program.display()));
        let tree = Tree::plant(stamp, &launch.litter).map_err(broken)?;
        let mut command = tokio::process::Command::new(&launch.program);
        command
            .args(&launch.args)
            .current_dir(&launch.cwd)
            .env_clear()
            .envs(launch.env);
        tree.adopt(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped()),
        );
        let mut child = command.spawn().map_err(broken)?;
        let (stdin, mut texts) = unbounded_channel::<String>();
        if let Some(mut pipe) = child.stdin.take() {
            // A reviewer that does not read its input is judged by its answer, like any other.
            tokio::spawn(async move {
                while let Some(text) = texts.recv().await
                    && pipe.write_all(text.as_bytes()).await.is_ok()
                {}
            });
        }
        let _ = stdin.send(launch.stdin);
        let (stdout, stderr) = (
            Pipe::new(child.stdout.take()),
            Pipe::new(child.stderr.take()),
        );
        let stdin = launch.is_dialogue.then_some(stdin);
        Ok(Self {
            tree: Some(tree),
            child,
            stdin,
            stdout,
            stderr,
            exit: None,
            pause: launch.pause,
            is_paused: false,
            enclosure,
        })
    }

    pub fn send(&self, text: String) {
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(text));
    }

    pub async fn next(&mut self, idle_timeout: Duration) -> Result<Heard, Failure> {
        let Self {
            tree,
            child,
            stdout,
            stderr,
            exit,
            pause,
            is_paused,
            ..
        } = self;
        loop {
            if let Some(status) =
                exit.filter(|_| stdout.source.is_none() && stderr.source.is_none())
            {
                return Ok(Heard::Exit(status));
            }
            let longest_silence = if exit.is_some() {
                LAST_WORDS
            } else {
                idle_timeout
            };
            let (channel, lines) = tokio::select! {
                biased;
                () = pause.until(!*is_paused) => {
                    *is_paused = !*is_paused;
                    match tree {
                        Some(tree) if *is_paused => tree.suspend(),
                        Some(tree) => tree.resume(),
                        None => {}
                    }
                    continue;
                }
                lines = stdout.lines(), if stdout.source.is_some() => (Channel::Stdout, lines),
                lines = stderr.lines(), if stderr.source.is_some() => (Channel::Stderr, lines),
                status = child.wait(), if exit.is_none() => {
                    *exit = Some(status.map_err(|error| Failure::new(format!("cannot wait for it: {error}")))?);
                    // What it left running would keep the pipes open.
                    drop(tree.take());
                    continue;
                }
                () = tokio::time::sleep(longest_silence), if exit.is_some() || !*is_paused => {
                    return exit.map(Heard::Exit).ok_or_else(|| silence(idle_timeout));
                }
            };
            check_size(stdout.total + stderr.total)?;
            if !lines.is_empty() {
                return Ok(Heard::Lines(channel, lines));
            }
        }
    }

    /// `failure`, with what the sandbox kept from the process.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        if let Some(obstacle) = self.enclosure.as_ref().and_then(Enclosure::obstacle) {
            failure.reason += &format!(" ({obstacle})");
        }
        failure
    }
}

pub fn silence(idle_timeout: Duration) -> Failure {
    Failure::new(format!(
        "no output for {} s (idle_timeout)",
        idle_timeout.as_secs()
    ))
}

pub fn check_size(output: usize) -> Result<(), Failure> {
    if output > MOST_OUTPUT {
        Err(Failure::new(format!(
            "it wrote more than {} MB",
            MOST_OUTPUT >> 20
        )))
    } else {
        Ok(())
    }
}

/// Runs a program that is asked about itself. Returns whether it succeeded, and its stdout followed
/// by its stderr.
pub async fn ask(launch: Launch) -> Result<(bool, String), Failure> {
    let mut process = Process::start(launch, &Stamp::of_probe(), None)?;
    let (mut stdout, mut stderr) = (String::new(), String::new());
    let listen = async {
        loop {
            match process.next(PROBE_TIMEOUT).await? {
                Heard::Lines(Channel::Stdout, lines) => stdout += &lines,
                Heard::Lines(Channel::Stderr, lines) => stderr += &lines,
                Heard::Exit(status) => return Ok::<_, Failure>(status.success()),
            }
        }
    };
    let late = |_| Failure::new(format!("no answer within {} s", PROBE_TIMEOUT.as_secs()));
    Ok((
        tokio::time::timeout(PROBE_TIMEOUT, listen)
            .await
            .map_err(late)??,
        stdout + &stderr,
    ))
}

struct Pipe<R> {
    /// None once it has closed.
    source: Option<R>,
    partial: Vec<u8>,
    total: usize,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(source: Option<R>) -> Self {
        Self {
            source,
            partial: Vec::new(),
            total: 0,
        }
    }

    /// Reads once, and returns the lines that this completes. Nothing is lost if it is cancelled.
    async fn lines(&mut self) -> String {
        let (Some(source), start) = (&mut self.source, self.partial.len()) else {
            return String::new();
        };
        self.partial.reserve(1 << 16);
        let read = source.read_buf(&mut self.partial).await.unwrap_or(0);
        self.total += read;
        if read == 0 {
            self.source = None;
            self.partial.extend((start > 0).then_some(b'\n'));
        }
        let Some(last) = self.partial[start..]
            .iter()
            .rposition(|byte| *byte == b'\n')
        else {
            return String::new();
        };
        let rest = self.partial.split_off(start + last + 1);
        String::from_utf8_lossy(&std::mem::replace(&mut self.partial, rest)).into_owned()
    }
}
