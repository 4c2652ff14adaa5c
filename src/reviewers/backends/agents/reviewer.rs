//! Runs any agent CLI as a reviewer, as its [`Cli`] entry describes.

use std::path::{Path, PathBuf};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Capabilities, Cli, Feature, OVERHEAD_TOKENS};
use crate::config::{Agent, Effort, ReviewerSettings};
use crate::reviewers::route::Route;
use crate::reviewers::stream::{self, SCHEMA_NOTE};
use crate::reviewers::{Call, Cause, Failure, Reviewer};
use crate::sandbox::process::{Launch, Program};

pub struct AgentReviewer {
    pub cli: &'static Cli,
    pub program: Program,
    pub settings: ReviewerSettings,
    pub capabilities: Capabilities,
    pub route: Route,
    /// Whether the agent may use tools to read the code. If not, it sees only the diff.
    pub has_tools: bool,
    pub inner_sandbox: InnerSandbox,
}

/// The state of the sandbox that an agent itself uses for its tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InnerSandbox {
    /// The agent's sandbox works, or the agent has none.
    Kept,
    /// The agent's sandbox does not work inside ours, so it is disabled and ours confines the
    /// tools.
    Replaced,
    /// The agent's sandbox does not work, and ours cannot replace it.
    Broken,
}

impl AgentReviewer {
    /// Returns the launch before its route is applied, and what this call adds to the route's
    /// settings.
    fn prepare(&self, call: &Call) -> std::io::Result<(Launch, Option<Value>)> {
        let agent_call = AgentCall {
            reviewer: self,
            call,
        };
        let mut launch = self.program.launch(&call.request.checkout);
        launch.args(self.cli.required_args.split(' '));
        launch.args(&self.route.args);
        launch.stdin = call.prompt_with_path(self);
        if agent_call.schema().is_some() {
            launch.stdin += SCHEMA_NOTE;
        }
        (self.cli.prepare)(&mut launch, &agent_call)?;
        let settings = self
            .cli
            .call_settings
            .map(|settings_for| settings_for(&agent_call));
        Ok((launch, settings))
    }

    /// Appends a hint to a failure that the user can fix.
    fn with_hint(&self, mut failure: Failure) -> Failure {
        let hint = match failure.cause {
            Cause::Login => self
                .route
                .login_hint
                .as_deref()
                .unwrap_or(self.cli.login_hint),
            Cause::UsageLimit => "review again once the limit is lifted",
            _ => return failure,
        };
        failure.reason += &format!("; {hint}");
        failure
    }
}

impl Reviewer for AgentReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let (mut launch, settings) = self
                .prepare(&call)
                .map_err(|error| Failure::new(format!("cannot prepare its folder: {error}")))?;
            let fresh_secrets = self
                .route
                .apply(&mut launch, call.scratch, settings)
                .await?;
            let redactor = call.redactor.also_hiding(fresh_secrets);
            let call = Call {
                redactor: &redactor,
                out: &mut *call.out,
                ..call
            };
            let process = call.start_process(&self.program, launch)?;
            let parser = (self.cli.new_parser)(call.scratch);
            stream::read_process(process, Some(parser), call)
                .await
                .map_err(|failure| self.with_hint(failure))
        })
    }

    fn overhead_tokens(&self) -> u64 {
        OVERHEAD_TOKENS
    }

    /// True except for Codex, whose only tool is a shell.
    fn can_restrict_tools(&self) -> bool {
        self.cli.agent != Agent::Codex
    }

    fn can_fix(&self) -> bool {
        self.program.sandbox.is_some() && self.has_tools
    }

    fn reports_cost(&self) -> bool {
        self.cli.reports_cost
    }
}

/// One call of one reviewer, from which each CLI's `prepare` builds its command line.
pub struct AgentCall<'a, 'b> {
    pub reviewer: &'a AgentReviewer,
    call: &'a Call<'b>,
}

impl AgentCall<'_, '_> {
    pub fn supports(&self, feature: Feature) -> bool {
        self.reviewer
            .cli
            .supports(feature, &self.reviewer.capabilities)
    }

    pub fn checkout(&self) -> &Path {
        &self.call.request.checkout
    }

    pub fn scratch(&self) -> &Path {
        self.call.scratch
    }

    /// Whether the agent gets its tools for editing the checkout. It never gets a shell for that:
    /// the code that a shell runs could read the agent's login and send it to its hosts.
    pub fn can_edit(&self) -> bool {
        self.call.is_fix() && self.reviewer.can_fix()
    }

    pub fn has_withheld_tools(&self) -> bool {
        !self.call.withheld_tools.is_empty()
    }

    /// The agent's names for the tools that the pack does not allow. `names` are its names for
    /// reading, searching and listing files. Each may be several names, separated by spaces.
    pub fn withheld_tools(&self, names: [&'static str; 3]) -> Vec<&'static str> {
        self.call
            .withheld_tools
            .iter()
            .flat_map(|tool| names[*tool as usize].split(' '))
            .collect()
    }

    /// Returns the tools in `names` that the pack allows. See `withheld_tools` for the format.
    pub fn allowed_tools(&self, names: [&'static str; 3]) -> Vec<&'static str> {
        let withheld = self.withheld_tools(names);
        names
            .into_iter()
            .filter(|name| !withheld.contains(name))
            .collect()
    }

    pub fn model(&self) -> Option<&str> {
        let from_route = self.reviewer.route.model.as_deref();
        from_route.or(self.reviewer.settings.model.as_deref())
    }

    pub fn effort(&self) -> Option<Effort> {
        self.reviewer.settings.effort
    }

    pub fn max_turns(&self) -> u64 {
        self.call.caps.turns
    }

    /// The most dollars that the call may spend, if there is a limit and the agent takes one.
    pub fn spend_cap(&self) -> Option<f64> {
        if self.supports(Feature::SpendCap) {
            self.call.caps.usd
        } else {
            None
        }
    }

    /// The schema of the answer, if there is one and the agent takes one.
    pub fn schema(&self) -> Option<&Value> {
        if self.supports(Feature::Schema) {
            self.call.schema
        } else {
            None
        }
    }

    /// Writes the schema, if there is one, into the scratch folder. Returns the file's path.
    pub fn write_schema(&self) -> std::io::Result<Option<String>> {
        let Some(schema) = self.schema() else {
            return Ok(None);
        };
        std::fs::create_dir_all(self.scratch())?;
        let path = self.scratch().join("schema.json");
        std::fs::write(&path, schema.to_string())?;
        Ok(Some(path.display().to_string()))
    }

    /// Starts the agent in an empty folder. Its prompt says where the code is. Needed for agents
    /// that always load `.env`, hooks or plugins from their working directory.
    pub fn start_outside_checkout(&self, launch: &mut Launch) -> std::io::Result<()> {
        launch.cwd = empty_start_folder(self.scratch())?;
        Ok(())
    }
}

/// Makes a folder to start an agent in. Its tools can read that folder, so the route's files are
/// not in it.
pub fn empty_start_folder(scratch: &Path) -> std::io::Result<PathBuf> {
    let folder = scratch.join("start");
    std::fs::create_dir_all(&folder)?;
    // Without an empty `.env` here, an agent would search the parent folders for one.
    std::fs::write(folder.join(".env"), "")?;
    Ok(folder)
}
