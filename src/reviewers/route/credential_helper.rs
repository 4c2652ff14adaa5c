//! Runs a command that the user's agent settings name for printing credentials, such as Claude
//! Code's `apiKeyHelper`.
//!
//! Such a command needs the user's home, keyring and network, so it runs outside the sandbox and
//! only its output goes in. It starts in the home, where the repository cannot supply a relative
//! path, and only when a call is made.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::sync::Mutex;

use super::machine::Machine;
use super::variables::Variables;
use crate::model::one_line;
use crate::reviewers::failure::MAX_ERROR_CHARS;
use crate::reviewers::{Cause, Failure};

const TIMEOUT: Duration = Duration::from_secs(60);
/// How long a helper's output is reused. Calls that start together share one run, but the tokens
/// are short-lived, so a later call runs the helper again.
const REUSE_PERIOD: Duration = Duration::from_secs(60);

pub struct CredentialHelper {
    /// The name of the setting that gives the command.
    pub setting: &'static str,
    command: Vec<String>,
    output: HelperOutput,
    /// The command's working directory.
    pub folder: PathBuf,
    environment: Variables,
    /// The time and output of the last successful run.
    last_run: Mutex<Option<(Instant, Variables)>>,
}

/// What a helper prints, and where that goes.
pub enum HelperOutput {
    /// One key, for each of these variables.
    Key(Vec<&'static str>),
    /// A JSON object of headers, which go into a variable after the `fixed` ones.
    Headers {
        variable: &'static str,
        fixed: String,
    },
    /// JSON, as `aws sts` or a `credential_process` prints it.
    AwsCredentials,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum AwsAnswer {
    Nested {
        #[serde(rename = "Credentials")]
        credentials: AwsCredentials,
    },
    Flat(AwsCredentials),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AwsCredentials {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
}

impl CredentialHelper {
    pub fn new(
        setting: &'static str,
        command: Vec<String>,
        output: HelperOutput,
        machine: &Machine,
        environment: &Variables,
    ) -> Self {
        Self {
            setting,
            command,
            output,
            folder: machine.home.clone(),
            environment: environment.clone(),
            last_run: Mutex::default(),
        }
    }

    /// Runs the command, and returns the variables that hand its output to the agent.
    pub async fn run(&self) -> Result<Variables, Failure> {
        let mut last_run = self.last_run.lock().await;
        if let Some((time, variables)) = &*last_run
            && time.elapsed() < REUSE_PERIOD
        {
            return Ok(variables.clone());
        }
        let printed = self
            .execute()
            .await
            .map_err(|reason| self.failure(&reason))?;
        let variables = self
            .parse(&printed)
            .map_err(|reason| self.failure(&reason))?;
        *last_run = Some((Instant::now(), variables.clone()));
        Ok(variables)
    }

    fn failure(&self, reason: &str) -> Failure {
        let reason = format!("{} {reason}; run it by hand to see why", self.setting);
        Failure::with_cause(Cause::Login, reason)
    }

    async fn execute(&self) -> Result<String, String> {
        let (program, args) = self.command.split_first().ok_or("is empty")?;
        let mut command = tokio::process::Command::new(program);
        command
            .args(args)
            .current_dir(&self.folder)
            .env_clear()
            .envs(self.environment.iter())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = match tokio::time::timeout(TIMEOUT, command.output()).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) => return Err(format!("cannot be run ({error})")),
            Err(_) => return Err(format!("gave no answer within {} s", TIMEOUT.as_secs())),
        };
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let details = match stderr.trim().lines().last() {
                Some(last_line) => one_line(last_line, MAX_ERROR_CHARS),
                None => output.status.to_string(),
            };
            return Err(format!("failed ({details})"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn parse(&self, printed: &str) -> Result<Variables, String> {
        let mut variables = Variables::default();
        match &self.output {
            HelperOutput::Key(_) if printed.is_empty() || printed.contains('\n') => {
                return Err("did not print one line with a key".into());
            }
            HelperOutput::Key(names) => {
                for name in names {
                    variables.set(name, printed);
                }
            }
            HelperOutput::Headers { variable, fixed } => {
                let headers: BTreeMap<String, String> = serde_json::from_str(printed)
                    .map_err(|_| "did not print a JSON object of headers")?;
                let mut lines: Vec<String> = fixed.lines().map(str::to_owned).collect();
                for (name, value) in headers {
                    lines.push(format!("{name}: {value}"));
                }
                variables.set(variable, &lines.join("\n"));
            }
            HelperOutput::AwsCredentials => {
                let (AwsAnswer::Nested { credentials } | AwsAnswer::Flat(credentials)) =
                    serde_json::from_str(printed).map_err(|_| "did not print AWS credentials")?;
                variables.set("AWS_ACCESS_KEY_ID", &credentials.access_key_id);
                variables.set("AWS_SECRET_ACCESS_KEY", &credentials.secret_access_key);
                if let Some(token) = &credentials.session_token {
                    variables.set("AWS_SESSION_TOKEN", token);
                }
            }
        }
        Ok(variables)
    }
}

/// The command that runs `line` in a shell.
pub fn shell_command(line: &str) -> Vec<String> {
    vec!["/bin/sh".into(), "-c".into(), line.into()]
}
