//! Runs one command in the sandbox, to its end or to a limit.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::sandbox::process::{CallTag, Process, ProcessError, ProcessOutput, Program};
use crate::sandbox::{Requirements, Sandbox};

const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// The sandbox shows a program the file that it starts, so it must not start the file that a model
/// names. A shell starts that, from inside. The shell's first argument is the home.
const SHELL: &str = "/bin/sh";
const SHELL_SCRIPT: &str = r#"HOME=$1; export HOME; shift; exec "$@""#;

pub type Variables = BTreeMap<&'static str, OsString>;

pub struct Command<'a> {
    /// The program and its arguments.
    pub words: &'a [String],
    pub variables: Variables,
    /// The folder that it can write to. It starts in `code` there, and its home is `home`.
    pub folder: &'a Path,
    pub time_limit: Duration,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    /// A program that a signal has ended has 128 plus the signal's number.
    Exited(i32),
    /// It did not run to its end. The reason is a clause such as "it timed out".
    Stopped(String),
}

pub struct Finished {
    pub ending: Ending,
    /// Whole lines of both streams, as they came. They are not redacted yet.
    pub output: String,
    pub refused_hosts: Vec<String>,
}

impl Finished {
    pub fn stopped(reason: String) -> Self {
        Self {
            ending: Ending::Stopped(reason),
            output: String::new(),
            refused_hosts: Vec::new(),
        }
    }
}

/// What all the commands of one change run in.
pub struct Confinement<'a> {
    pub sandbox: &'a Arc<Sandbox>,
    pub requirements: Requirements,
    /// The temporary folder of all the copies, which is removed if we are killed.
    pub temp_folder: &'a Path,
    /// The folder with links to the toolchains.
    pub tools: &'a Path,
}

impl Command<'_> {
    pub async fn run(self, confinement: Confinement<'_>) -> Finished {
        let requirements = Requirements {
            runs_code: true,
            ..confinement.requirements
        };
        let variables = self.variables.into_iter();
        let program = Program {
            path: SHELL.into(),
            args: ["-c", SHELL_SCRIPT, "sh"].map(String::from).into(),
            env: variables
                .map(|(name, value)| (name.into(), value))
                .collect(),
            sandbox: Some((confinement.sandbox.clone(), requirements)),
        };
        let mut launch = program.launch(&self.folder.join("code"));
        launch.args([self.folder.join("home")]);
        launch.args(self.words);
        launch.temp_dirs.push(confinement.temp_folder.to_owned());
        let tag = CallTag::for_probe();
        let mut process = match program.start(launch, &tag, confinement.tools, self.folder) {
            Ok(process) => process,
            Err(error) => return Finished::stopped(format!("it did not start: {error}")),
        };

        let mut output = String::new();
        let reading = read_to_end(&mut process, &mut output);
        let ending = match tokio::time::timeout(self.time_limit, reading).await {
            Ok(ending) => ending,
            Err(_) => Ending::Stopped(format!(
                "it timed out after {} s; `timeout` under [proof] can raise that",
                self.time_limit.as_secs()
            )),
        };
        Finished {
            ending: process.exceeded_limit().map_or(ending, Ending::Stopped),
            output,
            refused_hosts: process.refused_hosts(),
        }
    }
}

async fn read_to_end(process: &mut Process, output: &mut String) -> Ending {
    loop {
        let next = process.next_output(Duration::MAX).await;
        match next {
            Ok(ProcessOutput::Lines(_, lines)) if process.bytes_printed() <= MAX_OUTPUT_BYTES => {
                *output += &lines;
            }
            Ok(ProcessOutput::Lines(..)) | Err(ProcessError::TooMuchOutput) => {
                let megabytes = MAX_OUTPUT_BYTES >> 20;
                return Ending::Stopped(format!("it printed more than {megabytes} MB of output"));
            }
            Ok(ProcessOutput::Exit(status)) => {
                return match status.code() {
                    Some(code) => Ending::Exited(code),
                    None => Ending::Stopped(format!("it was killed ({status})")),
                };
            }
            Err(error) => return Ending::Stopped(error.to_string()),
        }
    }
}
