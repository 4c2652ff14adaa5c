//! What `doctor` says about the sandbox.

use std::fmt;

use serde::Serialize;

use super::doctor::Fault;
use crate::config::SandboxMode;
use crate::reviewers::Site;

#[derive(Serialize)]
pub struct SandboxState {
    mode: SandboxMode,
    /// The one that has passed its probe.
    mechanism: Option<&'static str>,
    /// What a confined reviewer can still do.
    leaves_open: Vec<&'static str>,
    /// Why each stronger mechanism is not in use.
    passed_over: Vec<Fault>,
    /// Why there is none.
    pub fault: Option<Fault>,
}

impl SandboxState {
    pub async fn examine(site: &Site<'_>, mode: SandboxMode) -> Self {
        match site.sandbox().await {
            Ok(sandbox) => Self {
                mode,
                mechanism: Some(sandbox.name()),
                leaves_open: sandbox.gaps(),
                passed_over: sandbox
                    .passed_over()
                    .iter()
                    .cloned()
                    .map(Fault::from)
                    .collect(),
                fault: None,
            },
            Err(fault) => Self {
                mode,
                mechanism: None,
                leaves_open: Vec::new(),
                passed_over: Vec::new(),
                fault: Some(fault.into()),
            },
        }
    }
}

impl fmt::Display for SandboxState {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.mechanism {
            Some(name) => writeln!(
                out,
                "Sandbox   works with {name}, and is set to {}",
                self.mode
            )?,
            None => writeln!(out, "Sandbox   is missing, and is set to {}", self.mode)?,
        }
        for gap in &self.leaves_open {
            writeln!(out, "  allows    {gap}")?;
        }
        for Fault { cause, fix } in &self.passed_over {
            writeln!(out, "  stronger  {cause}; {fix}")?;
        }
        Ok(())
    }
}
