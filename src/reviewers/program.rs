//! The program of a seat, and where it runs.

use std::path::Path;
use std::sync::Arc;

use super::environment::Environment;
use super::process::{Launch, Process};
use super::sandbox::{Needs, Sandbox};
use super::{Call, Failure};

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

    pub fn start(&self, mut launch: Launch, call: &Call) -> Result<Process, Failure> {
        launch.litter.extend([call.request.checkout.clone(), call.scratch.to_owned()]);
        launch.pause = call.pause.clone();
        let Some((sandbox, needs)) = &self.sandbox else { return Process::start(launch, &call.stamp, None) };
        let (launch, enclosure) = sandbox
            .enclose(launch, needs, &[&call.request.checkout], Some(call.scratch))
            .map_err(|error| Failure::new(format!("cannot prepare its sandbox: {error}")))?;
        Process::start(launch, &call.stamp, Some(enclosure))
    }
}
