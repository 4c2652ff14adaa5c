//! From a reviewer's settings to what can be had of it on this machine: a reviewer and its terms, or a refusal.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::OnceCell;

use super::acp::AcpReviewer;
use super::agents::{self, AgentReviewer, Cli, Setup};
use super::command::CommandReviewer;
use super::confinement::{self, OwnSandbox};
use super::openai::ChatReviewer;
use super::probe::{Capabilities, Prober};
use super::program::Program;
use super::sandbox::{Allowlist, Needs, Sandbox};
use super::sarif::SarifReviewer;
use super::{Reviewer, billing, environment};
use crate::config::{Agent, Config, Folders, ReviewerSettings, SandboxMode};
use crate::contract::{BillingKind, ChangeInfo, Terms, UserError};

/// This machine, as a place to review one change.
pub struct Site<'a> {
    config: &'a Config,
    folders: &'a Folders,
    /// Without a change, it is being examined: nothing is taken from the cache.
    change: Option<&'a ChangeInfo>,
    sandbox: OnceCell<Result<Arc<Sandbox>, UserError>>,
}

#[derive(Clone)]
pub struct Candidate {
    /// Clamped to what the agent accepts.
    pub settings: ReviewerSettings,
    pub reviewer: Result<Arc<dyn Reviewer>, UserError>,
    pub terms: Terms,
    pub warnings: Vec<UserError>,
    pub is_installed: bool,
    /// Of an agent CLI.
    pub capabilities: Option<Capabilities>,
}

impl Candidate {
    pub fn new(settings: ReviewerSettings, reviewer: Result<Arc<dyn Reviewer>, UserError>) -> Self {
        Self {
            settings,
            reviewer,
            terms: Terms::default(),
            warnings: Vec::new(),
            is_installed: true,
            capabilities: None,
        }
    }

    /// What its CLI could have, and whether the installed one does.
    pub fn features(&self) -> Vec<(&'static str, bool)> {
        let known = agents::cli(self.settings.agent).zip(self.capabilities.as_ref());
        known.map(|(cli, capabilities)| cli.features_of(capabilities)).unwrap_or_default()
    }
}

impl<'a> Site<'a> {
    pub fn new(config: &'a Config, folders: &'a Folders, change: Option<&'a ChangeInfo>) -> Self {
        Self { config, folders, change, sandbox: OnceCell::new() }
    }

    /// Why there is no sandbox, if a reviewer has asked for one.
    pub fn sandbox_fault(&self) -> Option<&UserError> {
        self.sandbox.get()?.as_ref().err()
    }

    pub async fn check_sandbox(&self) -> Result<(), UserError> {
        self.sandbox().await.map(drop)
    }

    pub async fn sandbox(&self) -> Result<Arc<Sandbox>, UserError> {
        let own = [self.folders.config.clone(), self.folders.data.clone()];
        let private =
            own.into_iter().chain(std::env::home_dir()).chain(self.change.and_then(|change| change.root.clone()));
        let probe = || async { Sandbox::probe(private.collect(), self.config.sandbox).await.map(Arc::new) };
        self.sandbox.get_or_init(probe).await.clone()
    }

    pub async fn configured(&self) -> Vec<Candidate> {
        join_all(self.config.reviewers.iter().map(|entry| self.fit(entry.get_ref().clone()))).await
    }

    /// Each agent CLI that is not turned off.
    pub async fn detected(&self) -> Vec<Candidate> {
        let own = |cli: &Cli| self.config.agent.get(&cli.agent).cloned().unwrap_or_default();
        let enabled = agents::ALL.iter().filter(|cli| own(cli).enabled != Some(false));
        join_all(enabled.map(|cli| self.detect(cli, own(cli).seat(cli.agent)))).await
    }

    async fn detect(&self, cli: &Cli, mut settings: ReviewerSettings) -> Candidate {
        let mut candidate = self.fit(settings.clone()).await;
        if candidate.reviewer.is_err() || candidate.terms.billing.is_some() {
            return candidate;
        }
        // A key would win over a stored login and change who is billed, so it is passed on only when there is none.
        let Some((key, _)) = cli.keys.iter().find(|(name, _)| environment::value(name).is_some()) else {
            candidate.reviewer = Err(UserError::new("it is not logged in", cli.login_hint));
            return candidate;
        };
        settings.env.push((*key).to_owned());
        // A proxy's key must not go to the vendor.
        if let Some((name, url)) = cli.url_variable.and_then(|name| Some((name, environment::value(name)?))) {
            match url.try_into() {
                Ok(url) => settings.base_url = Some(url),
                Err(fault) => {
                    return Candidate::new(settings, Err(UserError::new(format!("{name}: {fault}"), "correct it")));
                }
            }
        }
        self.fit(settings).await
    }

    pub async fn fit(&self, settings: ReviewerSettings) -> Candidate {
        let mut candidate = Candidate::new(settings, Err(UserError::new("", "")));
        candidate.reviewer = self.reviewer(&mut candidate).await;
        candidate
    }

    async fn reviewer(&self, candidate: &mut Candidate) -> Result<Arc<dyn Reviewer>, UserError> {
        let settings = candidate.settings.clone();
        if settings.agent == Agent::Openai {
            let key = settings.env.first().map(String::as_str);
            candidate.terms.billing = key.map(|name| billing::through_key(name, None));
            let local = settings.base_url.as_ref().map(|url| &url.endpoint).filter(|server| server.is_loopback());
            if let Some(server) = local.filter(|_| self.change.is_none())
                && tokio::net::TcpStream::connect(server.to_string()).await.is_err()
            {
                return Err(UserError::new(
                    format!("nothing listens at {server}"),
                    "start the server, or correct `base_url`",
                ));
            }
            return Ok(Arc::new(ChatReviewer::new(settings)?));
        }
        let cli = agents::behind(&settings);
        let is_agent = !matches!(settings.agent, Agent::Command | Agent::Sarif);
        let key = if is_agent { billing::key(&settings, cli)? } else { None };
        let mut program = self.program(&settings, cli).inspect_err(|_| candidate.is_installed = false)?;
        candidate.terms.billing = match (key, cli) {
            (Some(key), _) => Some(billing::through_key(key, cli)),
            (None, Some(cli)) if cli.vendor.is_some() || settings.base_url.is_none() => {
                // The arguments of an ACP command would keep it from answering.
                let args = if settings.agent.is_cli() { program.args.clone() } else { Vec::new() };
                billing::stored_login(cli, &settings, &Program { args, ..program.clone() }, &self.probes()?).await
            }
            _ => None,
        };
        let uses_login = key.is_none() && (candidate.terms.billing.is_some() || settings.base_url.is_none());
        let has_stored_login = key.is_none() && candidate.terms.billing.is_some();
        self.confine(&mut program, self.needs(&settings, cli, uses_login), has_stored_login, candidate).await?;
        candidate.terms.sandboxed = program.sandbox.is_some();
        let is_foreign = self.change.is_some_and(|change| change.is_foreign);
        let is_exposed = self.config.review.sandbox != SandboxMode::Off && program.sandbox.is_none() && is_foreign;
        let exposed = "there is no sandbox, and the change is not only yours";
        Ok(match (settings.agent, cli) {
            (Agent::Sarif, _) if is_exposed => {
                let hint = "`swisscheese doctor` says how to get a sandbox";
                return Err(UserError::new(format!("a linter can run the code that it checks; {exposed}"), hint));
            }
            (Agent::Sarif, _) => Arc::new(SarifReviewer(program)),
            (Agent::Acp, _) if is_exposed => {
                let hint = "`swisscheese doctor` says how to get a sandbox";
                return Err(UserError::new(format!("an ACP agent's tools cannot be taken away; {exposed}"), hint));
            }
            (Agent::Acp, _) => {
                Arc::new(AcpReviewer { program, settings, url_variable: cli.and_then(|cli| cli.url_variable) })
            }
            (_, None) => Arc::new(CommandReviewer(program)),
            (_, Some(cli)) => {
                let capabilities = self.capabilities(cli, &program).await?;
                candidate.capabilities = Some(capabilities.clone());
                cli.vet(&capabilities, self.config.review.strict_versions, candidate)?;
                let own_sandbox = confinement::own_sandbox(cli, &program, &capabilities, is_foreign).await;
                let without_tools = match own_sandbox {
                    OwnSandbox::Broken if program.sandbox.is_some() => {
                        Some("its own sandbox does not work inside ours, and the change is not only yours")
                    }
                    OwnSandbox::Broken => Some("its own sandbox does not work on this machine"),
                    _ => Some(exposed).filter(|_| is_exposed && cli.reads_outside),
                };
                candidate.terms.degradations.extend(without_tools.map(|why| format!("it sees the diff alone: {why}")));
                let is_by_key =
                    key.is_some() && candidate.terms.billing.as_ref().is_some_and(|it| it.kind == BillingKind::Key);
                let (settings, key) = (candidate.settings.clone(), key.filter(|_| is_by_key).map(str::to_owned));
                let setup = Setup { settings, capabilities, key, has_tools: without_tools.is_none(), own_sandbox };
                Arc::new(AgentReviewer { cli, program, setup })
            }
        })
    }

    fn program(&self, settings: &ReviewerSettings, cli: Option<&Cli>) -> Result<Program, UserError> {
        let mut words = settings.command.iter().cloned();
        let name = words.next().unwrap_or_else(|| settings.agent.to_string());
        let named = if name.contains('/') { self.located(name.as_ref()) } else { name.into() };
        let path = environment::find(named.as_ref()).ok_or_else(|| {
            let hint = agents::package_of(settings.agent)
                .map_or("install it, or correct `command`".into(), |package| format!("run `npm install -g {package}`"));
            UserError::new(format!("cannot run {}: there is no such program", named.display()), hint)
        })?;
        let names = cli
            .into_iter()
            .flat_map(Cli::variables)
            .map(|name| -> &str { name })
            .chain(settings.env.iter().map(String::as_str));
        Ok(Program { path, args: words.collect(), env: environment::allowing(names), sandbox: None })
    }

    /// A path in the settings starts from the home or from the folder of the settings.
    fn located(&self, path: &Path) -> PathBuf {
        let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.folders.config.join(path))
    }

    fn needs(&self, settings: &ReviewerSettings, cli: Option<&Cli>, uses_login: bool) -> Needs {
        let scripts =
            settings.command.iter().skip(1).map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        let read = settings.read.iter().map(|path| self.located(path)).chain(scripts).collect();
        let named =
            settings.hosts.iter().cloned().chain(settings.base_url.iter().map(|url| url.endpoint.clone().into()));
        let vendors =
            cli.iter().flat_map(|cli| cli.hosts.split_whitespace()).filter_map(|host| host.to_owned().try_into().ok());
        let hosts = Allowlist { vendors: vendors.collect(), named: named.collect() };
        let Some(cli) = cli else { return Needs { read, hosts, ..Needs::default() } };
        Needs {
            helpers: &["node", "git", "rg"],
            read,
            login: cli.login_files().filter(|file| uses_login || file.settings.is_some()).collect(),
            hosts,
            nests: cli.own_sandbox.is_some(),
        }
    }

    /// Puts `program` into the sandbox, if there is one. An agent that cannot work there is treated as if there were none.
    async fn confine(
        &self,
        program: &mut Program,
        needs: Needs,
        has_stored_login: bool,
        candidate: &mut Candidate,
    ) -> Result<(), UserError> {
        let mode = self.config.review.sandbox;
        if mode == SandboxMode::Off {
            return Ok(());
        }
        let Ok(sandbox) = self.sandbox().await else { return Ok(()) };
        let mut confined = Program { sandbox: Some((sandbox, needs)), ..program.clone() };
        if let Some(cli) = agents::behind(&candidate.settings) {
            // Inside, its login is at the usual place.
            confined.env.retain(|(name, _)| cli.homes.iter().all(|(variable, _)| name != variable));
        }
        if let Some(cli) = agents::cli(candidate.settings.agent)
            && let Err(fault) = confinement::check(cli, &confined, has_stored_login, &self.probes()?).await
        {
            if mode == SandboxMode::Require {
                return Err(fault);
            }
            candidate.warnings.push(UserError::new(format!("it runs without a sandbox: {}", fault.cause), fault.hint));
            return Ok(());
        }
        *program = confined;
        Ok(())
    }

    async fn capabilities(&self, cli: &'static Cli, program: &Program) -> Result<Capabilities, UserError> {
        let prober = Prober { cli, program, folder: &self.probes()? };
        if let Some(known) = prober.remembered().filter(|_| self.change.is_some()) {
            return Ok(known);
        }
        let broken = |reason| UserError::new(format!("it does not start: {reason}"), cli.install_hint());
        let capabilities = prober.ask().await.map_err(|failure| broken(failure.reason))?;
        // An answer that refuses the seat may have been a passing fault.
        if cli.missing_guard(&capabilities).is_none() {
            prober.remember(&capabilities);
        }
        Ok(capabilities)
    }

    fn probes(&self) -> Result<PathBuf, UserError> {
        use std::os::unix::fs::DirBuilderExt;
        let folder = self.folders.data.join("probes");
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map(|()| folder.clone()).map_err(
            |error| {
                UserError::new(
                    format!("cannot write {}: {error}", folder.display()),
                    "check the permissions of the data folder",
                )
            },
        )
    }
}
