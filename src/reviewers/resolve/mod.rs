//! Turns a reviewer's settings into a [`Reviewer`] that works on this machine, or says why it
//! cannot.
//!
//! The steps are to find its program, work out its route, put it into the sandbox and ask it what
//! it can do. What each step learns, such as who pays, is noted on the [`Candidate`]. So it can be
//! shown even if a later step refuses the reviewer.

mod candidate;
mod compatibility;
mod program;
mod sandbox_check;

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::OnceCell;

pub use candidate::Candidate;

use super::backends::acp::AcpReviewer;
use super::backends::agents::{self, AgentReviewer, Capabilities, Cli, InnerSandbox, Prober};
use super::backends::chat::ChatReviewer;
use super::backends::{CommandReviewer, SarifReviewer};
use super::route::{self, Machine, Route, RouteInputs};
use super::{Failure, Reviewer, credentials};
use crate::config::{Agent, Config, Folders, ReviewerSettings, SandboxMode, family_of_model};
use crate::model::{Billing, ChangeInfo, Family, UserError};
use crate::sandbox::process::{Program, run_probe};
use crate::sandbox::{Requirements, Sandbox, environment};

const UNPROTECTED: &str = "there is no sandbox, and someone else wrote part of this change";

/// Resolves reviewers for one change. They share one probe of the sandbox.
pub struct ReviewerResolver<'a> {
    config: &'a Config,
    folders: &'a Folders,
    /// The change under review. None when `doctor` checks the machine, in which case cached agent
    /// capabilities are ignored.
    change: Option<&'a ChangeInfo>,
    sandbox: OnceCell<Result<Arc<Sandbox>, UserError>>,
}

impl<'a> ReviewerResolver<'a> {
    pub fn new(config: &'a Config, folders: &'a Folders, change: Option<&'a ChangeInfo>) -> Self {
        Self {
            config,
            folders,
            change,
            sandbox: OnceCell::new(),
        }
    }

    /// Resolves each reviewer in the settings.
    pub async fn configured(&self) -> Vec<Candidate> {
        let entries = self.config.reviewers.iter();
        join_all(entries.map(|entry| self.resolve(entry.get_ref().clone()))).await
    }

    /// Resolves each agent CLI that is not turned off.
    pub async fn detected(&self) -> Vec<Candidate> {
        let mut detections = Vec::new();
        for cli in agents::ALL {
            let agent_settings = self
                .config
                .agent
                .get(&cli.agent)
                .cloned()
                .unwrap_or_default();
            if agent_settings.enabled != Some(false) {
                detections.push(self.detect(cli, agent_settings.into_reviewer(cli.agent)));
            }
        }
        join_all(detections).await
    }

    /// Resolves one configured reviewer.
    pub async fn resolve(&self, settings: ReviewerSettings) -> Candidate {
        self.build_candidate(settings, false).await
    }

    /// Probes the sandbox, the first time that it is called.
    pub async fn sandbox(&self) -> Result<Arc<Sandbox>, UserError> {
        self.sandbox
            .get_or_init(|| self.probe_sandbox())
            .await
            .clone()
    }

    pub async fn check_sandbox(&self) -> Result<(), UserError> {
        self.sandbox().await?;
        Ok(())
    }

    /// Why there is no sandbox, if a reviewer has asked for one.
    pub fn sandbox_error(&self) -> Option<&UserError> {
        self.sandbox.get()?.as_ref().err()
    }

    async fn probe_sandbox(&self) -> Result<Arc<Sandbox>, UserError> {
        let mut private_folders = vec![self.folders.config.clone(), self.folders.data.clone()];
        private_folders.extend(std::env::home_dir());
        private_folders.extend(self.change.and_then(|change| change.root.clone()));
        let sandbox = Sandbox::probe(private_folders, self.config.sandbox).await?;
        Ok(Arc::new(sandbox))
    }

    async fn detect(&self, cli: &Cli, settings: ReviewerSettings) -> Candidate {
        let mut candidate = self.build_candidate(settings, true).await;
        if candidate.reviewer.is_ok() && candidate.terms.billing.is_none() {
            candidate.reviewer = Err(UserError::new("it is not logged in", cli.login_hint));
            candidate.terms.destination = None;
        }
        candidate
    }

    async fn build_candidate(&self, settings: ReviewerSettings, is_detected: bool) -> Candidate {
        let placeholder = Err(UserError::new("", ""));
        let mut candidate = Candidate::new(settings, placeholder);
        candidate.reviewer = if candidate.settings.agent == Agent::Openai {
            self.build_chat_reviewer(&mut candidate).await
        } else {
            self.build_program_reviewer(&mut candidate, is_detected)
                .await
        };
        candidate
    }

    async fn build_chat_reviewer(
        &self,
        candidate: &mut Candidate,
    ) -> Result<Arc<dyn Reviewer>, UserError> {
        let settings = candidate.settings.clone();
        let server = settings.base_url.as_ref().map(|url| &url.endpoint);
        candidate.terms.billing = settings.env.first().map(|name| Billing::key_in(name));
        candidate.terms.destination = server.map(|server| server.short_name());
        // A check of the machine also sees whether a local server is running.
        if self.change.is_none()
            && let Some(server) = server
            && server.is_loopback()
            && tokio::net::TcpStream::connect(server.to_string())
                .await
                .is_err()
        {
            return Err(UserError::new(
                format!("nothing listens at {server}"),
                "start the server, or correct `base_url`",
            ));
        }
        Ok(Arc::new(ChatReviewer::new(settings)?))
    }

    /// Builds any kind of reviewer that runs as a process.
    async fn build_program_reviewer(
        &self,
        candidate: &mut Candidate,
        is_detected: bool,
    ) -> Result<Arc<dyn Reviewer>, UserError> {
        let mut settings = candidate.settings.clone();
        let cli = agents::cli_of_reviewer(&settings);
        let mut program = match program::find(&settings, cli, &self.folders.config) {
            Ok(program) => program,
            Err(error) => {
                candidate.is_installed = false;
                return Err(error);
            }
        };

        let mut route = None;
        if let Some(cli) = cli {
            route = Some(
                self.resolve_route(cli, &program, is_detected, candidate)
                    .await?,
            );
        } else if settings.agent == Agent::Acp {
            let key_variable = credentials::key_variable(&settings, None)?;
            candidate.terms.billing = key_variable.map(Billing::key_in);
        }

        let requirements =
            program::sandbox_requirements(&settings, cli.zip(route.as_ref()), &self.folders.config);
        self.add_sandbox(&mut program, requirements, route.as_ref(), candidate)
            .await?;
        candidate.terms.sandboxed = program.sandbox.is_some();

        match settings.agent {
            Agent::Sarif => {
                self.refuse_if_unprotected(&program, "a linter can run the code that it checks")?;
                Ok(Arc::new(SarifReviewer { program }))
            }
            Agent::Acp => {
                self.refuse_if_unprotected(&program, "an ACP agent's tools cannot be turned off")?;
                if let Some(route) = &route
                    && route.model.is_some()
                {
                    settings.model.clone_from(&route.model);
                }
                Ok(Arc::new(AcpReviewer {
                    program,
                    settings,
                    route,
                }))
            }
            _ => match cli.zip(route) {
                Some((cli, route)) => {
                    self.build_agent_reviewer(cli, program, route, candidate)
                        .await
                }
                None => Ok(Arc::new(CommandReviewer { program })),
            },
        }
    }

    async fn build_agent_reviewer(
        &self,
        cli: &'static Cli,
        program: Program,
        route: Route,
        candidate: &mut Candidate,
    ) -> Result<Arc<dyn Reviewer>, UserError> {
        let capabilities = self.capabilities(cli, &program).await?;
        candidate.capabilities = Some(capabilities.clone());
        compatibility::check(
            cli,
            &capabilities,
            self.config.review.strict_versions,
            candidate,
        )?;

        let inner_sandbox = sandbox_check::check_inner_sandbox(
            cli,
            &program,
            &capabilities,
            self.has_other_authors(),
        )
        .await;
        let no_tools_reason = self.reason_to_remove_tools(cli, &program, inner_sandbox);
        if let Some(reason) = no_tools_reason {
            let degradation = format!("it sees only the diff, not the rest of the code: {reason}");
            candidate.terms.degradations.push(degradation);
        }
        Ok(Arc::new(AgentReviewer {
            cli,
            program,
            settings: candidate.settings.clone(),
            capabilities,
            route,
            has_tools: no_tools_reason.is_none(),
            inner_sandbox,
        }))
    }

    /// Whether anyone other than the user has written a part of the change.
    fn has_other_authors(&self) -> bool {
        self.change
            .is_some_and(|change| change.may_have_other_authors)
    }

    /// Whether `program` would read someone else's code without the sandbox that the user wants.
    fn is_unprotected(&self, program: &Program) -> bool {
        self.config.review.sandbox != SandboxMode::Off
            && program.sandbox.is_none()
            && self.has_other_authors()
    }

    fn refuse_if_unprotected(&self, program: &Program, risk: &str) -> Result<(), UserError> {
        if self.is_unprotected(program) {
            return Err(UserError::new(
                format!("{risk}; {UNPROTECTED}"),
                "run `swisscheese doctor` to see how to get a sandbox",
            ));
        }
        Ok(())
    }

    fn reason_to_remove_tools(
        &self,
        cli: &Cli,
        program: &Program,
        inner_sandbox: InnerSandbox,
    ) -> Option<&'static str> {
        match inner_sandbox {
            InnerSandbox::Broken if program.sandbox.is_some() => Some(
                "its own sandbox does not work inside Swisscheese's, \
                 and someone else wrote part of this change",
            ),
            InnerSandbox::Broken => Some("its own sandbox does not work on this machine"),
            _ if cli.can_read_outside_checkout && self.is_unprotected(program) => Some(UNPROTECTED),
            _ => None,
        }
    }

    /// Works out where the reviewer's CLI sends the code, and notes on `candidate` what follows
    /// from that.
    async fn resolve_route(
        &self,
        cli: &Cli,
        program: &Program,
        is_detected: bool,
        candidate: &mut Candidate,
    ) -> Result<Route, UserError> {
        let settings = &candidate.settings;
        let key_variable = credentials::key_variable(settings, Some(cli))?;
        let login_status = if key_variable.is_none() {
            self.login_status(cli, settings, program).await?
        } else {
            None
        };
        let machine = Machine::current(self.change.and_then(|change| change.root.as_deref()));
        let is_sandboxed =
            self.config.review.sandbox != SandboxMode::Off && self.sandbox().await.is_ok();
        let inputs = RouteInputs {
            machine: &machine,
            reviewer: settings,
            key_variable,
            login_status: login_status.as_deref(),
            is_detected,
            is_sandboxed,
        };
        let route = route::resolve(cli.agent, &inputs)?;

        candidate.terms.billing.clone_from(&route.billing);
        candidate.terms.destination = Some(route.destination());
        candidate.settings.base_url.clone_from(&route.base_url);
        // Behind a gateway, an agent may be running another vendor's model.
        if let Some(model) = &route.served_model
            && candidate.settings.family.is_none()
        {
            let family = family_of_model(model).unwrap_or_else(Family::unknown);
            candidate.settings.family = Some(family.to_string());
        }
        Ok(route)
    }

    /// Returns the output of the CLI's login status command. None if it is not logged in or has no
    /// such command.
    async fn login_status(
        &self,
        cli: &Cli,
        settings: &ReviewerSettings,
        program: &Program,
    ) -> Result<Option<String>, UserError> {
        let Some(args) = cli.login_status_command else {
            return Ok(None);
        };
        let mut program = program.clone();
        // An ACP bridge has no status command, so ask the CLI whose login it shares.
        if settings.agent == Agent::Acp {
            let Some(path) = environment::find(cli.agent.to_string().as_ref()) else {
                return Ok(None);
            };
            program.path = path;
            program.args.clear();
        }
        match run_probe(program.launch_with(args, &self.probe_folder()?)).await {
            Ok(output) if output.has_succeeded => Ok(Some(output.text)),
            Ok(_) => Ok(None),
            Err(error) => Err(start_error(cli, &error.into())),
        }
    }

    /// Puts `program` into the sandbox, if there is one. An agent that cannot work there is treated
    /// as if there were none.
    async fn add_sandbox(
        &self,
        program: &mut Program,
        requirements: Requirements,
        route: Option<&Route>,
        candidate: &mut Candidate,
    ) -> Result<(), UserError> {
        let mode = self.config.review.sandbox;
        if mode == SandboxMode::Off {
            return Ok(());
        }
        // The error stays in `self.sandbox`, from where the caller reports it once.
        let Ok(sandbox) = self.sandbox().await else {
            return Ok(());
        };
        let mut sandboxed = Program {
            sandbox: Some((sandbox, requirements)),
            ..program.clone()
        };
        if let Some(cli) = agents::cli_of_reviewer(&candidate.settings) {
            // Inside the sandbox, its login is at the default place.
            for variable in cli.home_variable_names() {
                sandboxed.env.retain(|(name, _)| name != variable);
            }
        }

        let check = if let Some(alternative) = route.and_then(|route| route.keyring_alternative) {
            let cause = "its login is in the system's keyring, which is out of reach in a sandbox";
            Err(UserError::new(cause, alternative))
        } else if let Some(cli) = agents::cli_of_agent(candidate.settings.agent) {
            let uses_login = route.is_some_and(|route| route.uses_login && route.billing.is_some());
            sandbox_check::check_agent(cli, &sandboxed, uses_login, &self.probe_folder()?).await
        } else {
            Ok(())
        };
        match check {
            Ok(()) => *program = sandboxed,
            Err(error) if mode == SandboxMode::Require => return Err(error),
            Err(error) => {
                let cause = format!("it runs without a sandbox: {}", error.cause);
                candidate.warnings.push(UserError::new(cause, error.hint));
            }
        }
        Ok(())
    }

    async fn capabilities(
        &self,
        cli: &'static Cli,
        program: &Program,
    ) -> Result<Capabilities, UserError> {
        let prober = Prober {
            cli,
            program,
            folder: &self.probe_folder()?,
        };
        if self.change.is_some()
            && let Some(capabilities) = prober.cached()
        {
            return Ok(capabilities);
        }
        let capabilities = prober
            .probe()
            .await
            .map_err(|failure| start_error(cli, &failure))?;
        // An answer that would refuse the reviewer is not cached, since its cause may be transient.
        if cli.missing_required_option(&capabilities).is_none()
            && let Err(error) = prober.write_cache(&capabilities)
        {
            tracing::debug!(%error, "cannot cache an agent's capabilities");
        }
        Ok(capabilities)
    }

    /// Makes the folder in which probes run, and in which their results are cached.
    fn probe_folder(&self) -> Result<PathBuf, UserError> {
        let folder = self.folders.data.join("probes");
        match std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
        {
            Ok(()) => Ok(folder),
            Err(error) => Err(UserError::new(
                format!("cannot write {}: {error}", folder.display()),
                "check the permissions of the data folder",
            )),
        }
    }
}

fn start_error(cli: &Cli, failure: &Failure) -> UserError {
    let cause = format!("it does not start: {}", failure.reason);
    UserError::new(cause, cli.install_hint())
}
