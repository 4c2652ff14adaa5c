//! An installed program, together with the sandbox that it runs in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{CallTag, Launch, PrivateFolder, Process, ProcessError, run_probe};
use crate::sandbox::environment::Environment;
use crate::sandbox::invocation::Invocation;
use crate::sandbox::{Allowlist, Requirements, Sandbox, SandboxGuard};

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    pub env: Environment,
    /// The sandbox, and what the program needs in it. None if it runs without one.
    pub sandbox: Option<(Arc<Sandbox>, Requirements)>,
}

impl Program {
    pub fn launch(&self, cwd: &Path) -> Launch {
        let mut launch = Launch::new(&self.path, cwd, self.env.clone());
        launch.args(&self.args);
        launch
    }

    /// A launch with further arguments, which are separated by spaces.
    pub fn launch_with(&self, args: &str, cwd: &Path) -> Launch {
        let mut launch = self.launch(cwd);
        launch.args(args.split(' '));
        launch
    }

    /// Starts `launch`, in the sandbox if there is one. There it can read `checkout` and write to
    /// `scratch`. Both must be temporary, since they are removed if we are killed.
    pub fn start(
        &self,
        mut launch: Launch,
        tag: &CallTag,
        checkout: &Path,
        scratch: &Path,
    ) -> Result<Process, ProcessError> {
        launch.temp_dirs.push(checkout.to_owned());
        launch.temp_dirs.push(scratch.to_owned());
        let Some((sandbox, requirements)) = &self.sandbox else {
            return Process::start(launch, tag, None);
        };
        let (launch, guard) = if launch.can_write_checkout {
            wrap_in_sandbox(launch, sandbox, requirements, &[], &[checkout, scratch])?
        } else {
            wrap_in_sandbox(launch, sandbox, requirements, &[checkout], &[scratch])?
        };
        Process::start(launch, tag, Some(guard))
    }

    /// Runs the program with `args` where a call would run it, except that a sandbox lets it reach
    /// no host. Returns what it printed, as an error if it failed.
    pub async fn trial_run(&self, args: &str) -> Result<String, String> {
        let folder = PrivateFolder::new()
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let mut launch = self.launch_with(args, folder.path());
        launch.temp_dirs.push(folder.path().to_owned());
        let result = match &self.sandbox {
            Some((sandbox, requirements)) => {
                let requirements = Requirements {
                    hosts: Allowlist::default(),
                    ..requirements.clone()
                };
                let (launch, _guard) =
                    wrap_in_sandbox(launch, sandbox, &requirements, &[], &[folder.path()])
                        .map_err(|error| error.to_string())?;
                run_probe(launch).await
            }
            None => run_probe(launch).await,
        };
        let output = result.map_err(|error| error.to_string())?;
        if output.has_succeeded {
            Ok(output.text)
        } else {
            Err(output.text)
        }
    }
}

/// Turns `launch` into one that runs the same command in the sandbox.
fn wrap_in_sandbox(
    mut launch: Launch,
    sandbox: &Sandbox,
    requirements: &Requirements,
    readable: &[&Path],
    writable: &[&Path],
) -> Result<(Launch, SandboxGuard), ProcessError> {
    let inner = Invocation {
        program: launch.program,
        args: launch.args,
        cwd: launch.cwd,
        env: launch.env,
    };
    let (outer, guard) = sandbox
        .wrap(inner, requirements, readable, writable)
        .map_err(ProcessError::Sandbox)?;
    launch.program = outer.program;
    launch.args = outer.args;
    launch.cwd = outer.cwd;
    launch.env = outer.env;
    launch.temp_dirs.extend(guard.temp_dirs());
    Ok((launch, guard))
}
