//! The program of a seat, and where it runs.

use std::path::Path;
use std::sync::Arc;

use super::agents::Cli;
use super::environment::Environment;
use super::process::{self, Launch, Process};
use super::sandbox::{Allowlist, Enclosure, Invocation, Needs, Sandbox};
use super::{Call, Cause, Failure};

#[derive(Clone)]
pub struct Program {
    pub path: std::path::PathBuf,
    pub args: Vec<String>,
    pub env: Environment,
    pub sandbox: Option<(Arc<Sandbox>, Needs)>,
}

impl Program {
    pub fn launch(&self, cwd: &Path) -> Launch {
        let mut launch = Launch::new(&self.path, cwd, self.env.clone());
        launch.args(&self.args);
        launch
    }

    /// The program with `words` as further arguments, for a question about itself.
    pub fn asking(&self, words: &str, cwd: &Path) -> Launch {
        let mut launch = self.launch(cwd);
        launch.args(words.split(' '));
        launch
    }

    /// The program with the empty `folder` in place of `cli`'s own. Codex refreshes an expired
    /// token even to list its features, and outside the sandbox nothing would keep that in turn
    /// with another run's refresh.
    pub fn logged_out(&self, cli: &Cli, folder: &Path) -> Self {
        let mut program = self.clone();
        // A variable such as XDG_DATA_HOME would also move the version manager that starts it.
        let own_prefix = cli.agent.to_string().to_uppercase();
        for (variable, _) in cli
            .homes
            .iter()
            .filter(|(variable, _)| variable.starts_with(&own_prefix))
        {
            program.env.retain(|(name, _)| name != variable);
            program.env.push((variable.into(), folder.into()));
        }
        program
    }

    pub fn start(&self, mut launch: Launch, call: &Call) -> Result<Process, Failure> {
        launch
            .litter
            .extend([call.request.checkout.clone(), call.scratch.to_owned()]);
        launch.pause = call.pause.clone();
        let Some((sandbox, needs)) = &self.sandbox else {
            return Process::start(launch, &call.stamp, None);
        };
        let (launch, enclosure) = enclose(
            launch,
            sandbox,
            needs,
            &[&call.request.checkout],
            call.scratch,
        )?;
        Process::start(launch, &call.stamp, Some(enclosure))
    }

    /// Asks it about itself where a call would run it, but with no host if that is a sandbox.
    /// Returns what it said, as an error if it failed.
    pub async fn try_out(&self, words: &str) -> Result<String, String> {
        let folder = tempfile::tempdir()
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let mut launch = self.asking(words, folder.path());
        launch.litter.push(folder.path().to_owned());
        let answer = match &self.sandbox {
            Some((sandbox, needs)) => {
                let needs = Needs {
                    hosts: Allowlist::default(),
                    ..needs.clone()
                };
                let (launch, _enclosure) = enclose(launch, sandbox, &needs, &[], folder.path())
                    .map_err(|failure| failure.reason)?;
                process::ask(launch).await
            }
            None => process::ask(launch).await,
        };
        let (has_succeeded, said) = answer.map_err(|failure| failure.reason)?;
        if has_succeeded { Ok(said) } else { Err(said) }
    }

    /// A program of the user's may work in their shell and fail here, without any sign of what it
    /// was denied.
    pub fn with_sandbox_hint(&self, mut failure: Failure) -> Failure {
        if self.sandbox.is_some() && failure.cause == Cause::Other {
            failure.reason += "; it ran in the sandbox, where it may need files listed in `read` or servers in `hosts`";
        }
        failure
    }
}

fn enclose(
    mut launch: Launch,
    sandbox: &Sandbox,
    needs: &Needs,
    shown: &[&Path],
    scratch: &Path,
) -> Result<(Launch, Enclosure), Failure> {
    let inner = Invocation {
        program: launch.program,
        args: launch.args,
        cwd: launch.cwd,
        env: launch.env,
    };
    let (
        Invocation {
            program,
            args,
            cwd,
            env,
        },
        enclosure,
    ) = sandbox
        .enclose(inner, needs, shown, Some(scratch))
        .map_err(|error| Failure::new(format!("cannot prepare its sandbox: {error}")))?;
    launch.litter.extend(enclosure.folders());
    Ok((
        Launch {
            program,
            args,
            cwd,
            env,
            ..launch
        },
        enclosure,
    ))
}
