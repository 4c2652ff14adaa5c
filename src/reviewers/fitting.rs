//! From a reviewer's settings to what can be had of it on this machine: a reviewer and its terms,
//! or a refusal.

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
use super::route::{self, Inputs, Machine, Route};
use super::sandbox::{Needs, Sandbox};
use super::sarif::SarifReviewer;
use super::{Reviewer, billing, environment, process};
use crate::config::{Agent, Config, Folders, ReviewerSettings, SandboxMode, family_of_model};
use crate::model::{Billing, ChangeInfo, Family, Terms, UserError};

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
        known
            .map(|(cli, capabilities)| cli.features_of(capabilities))
            .unwrap_or_default()
    }
}

impl<'a> Site<'a> {
    pub fn new(config: &'a Config, folders: &'a Folders, change: Option<&'a ChangeInfo>) -> Self {
        Self {
            config,
            folders,
            change,
            sandbox: OnceCell::new(),
        }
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
        let private = own
            .into_iter()
            .chain(std::env::home_dir())
            .chain(self.change.and_then(|change| change.root.clone()));
        let probe = || async {
            Sandbox::probe(private.collect(), self.config.sandbox)
                .await
                .map(Arc::new)
        };
        self.sandbox.get_or_init(probe).await.clone()
    }

    pub async fn configured(&self) -> Vec<Candidate> {
        join_all(
            self.config
                .reviewers
                .iter()
                .map(|entry| self.fit(entry.get_ref().clone())),
        )
        .await
    }

    /// Each agent CLI that is not turned off.
    pub async fn detected(&self) -> Vec<Candidate> {
        let own = |cli: &Cli| {
            self.config
                .agent
                .get(&cli.agent)
                .cloned()
                .unwrap_or_default()
        };
        let enabled = agents::ALL
            .iter()
            .filter(|cli| own(cli).enabled != Some(false));
        join_all(enabled.map(|cli| self.detect(cli, own(cli).seat(cli.agent)))).await
    }

    async fn detect(&self, cli: &Cli, settings: ReviewerSettings) -> Candidate {
        let mut candidate = self.examine(settings, true).await;
        if candidate.reviewer.is_ok() && candidate.terms.billing.is_none() {
            candidate.reviewer = Err(UserError::new("it is not logged in", cli.login_hint));
            candidate.terms.destination = None;
        }
        candidate
    }

    pub async fn fit(&self, settings: ReviewerSettings) -> Candidate {
        self.examine(settings, false).await
    }

    async fn examine(&self, settings: ReviewerSettings, is_detected: bool) -> Candidate {
        let mut candidate = Candidate::new(settings, Err(UserError::new("", "")));
        candidate.reviewer = self.reviewer(&mut candidate, is_detected).await;
        candidate
    }

    /// Works out where the seat's CLI sends the code, and notes on `candidate` what follows from
    /// that.
    async fn route(
        &self,
        cli: &Cli,
        program: &Program,
        is_detected: bool,
        candidate: &mut Candidate,
    ) -> Result<Route, UserError> {
        let seat = &candidate.settings;
        let key = billing::key(seat, Some(cli))?;
        let login_status = if key.is_none() {
            self.login_status(cli, seat, program).await?
        } else {
            None
        };
        let inputs = Inputs {
            machine: &Machine::current(self.change.and_then(|change| change.root.as_deref())),
            seat,
            key,
            login_status: login_status.as_deref(),
            is_detected,
            is_sandboxed: self.config.review.sandbox != SandboxMode::Off
                && self.sandbox().await.is_ok(),
        };
        let route = route::resolve(cli, &inputs)?;
        candidate.terms.billing.clone_from(&route.billing);
        candidate.terms.destination = Some(route.destination());
        candidate.settings.base_url.clone_from(&route.base_url);
        // Behind a gateway, an agent may be running another vendor's model.
        if let Some(model) = &route.served_model
            && candidate.settings.family.is_none()
        {
            candidate.settings.family = Some(
                family_of_model(model)
                    .unwrap_or_else(Family::unknown)
                    .to_string(),
            );
        }
        Ok(route)
    }

    /// What the CLI says about its stored login. None if it has none, or no command that tells.
    async fn login_status(
        &self,
        cli: &Cli,
        seat: &ReviewerSettings,
        program: &Program,
    ) -> Result<Option<String>, UserError> {
        let Some(words) = cli.login_status else {
            return Ok(None);
        };
        let mut program = program.clone();
        // An ACP bridge cannot answer, but it shares its login with the CLI.
        if seat.agent == Agent::Acp {
            let Some(path) = environment::find(cli.agent.to_string().as_ref()) else {
                return Ok(None);
            };
            program = Program {
                path,
                args: Vec::new(),
                ..program
            };
        }
        match process::ask(program.asking(words, &self.probes()?)).await {
            Ok((is_logged_in, said)) => Ok(is_logged_in.then_some(said)),
            Err(failure) => Err(UserError::new(
                format!("it does not start: {}", failure.reason),
                cli.install_hint(),
            )),
        }
    }

    async fn reviewer(
        &self,
        candidate: &mut Candidate,
        is_detected: bool,
    ) -> Result<Arc<dyn Reviewer>, UserError> {
        let settings = candidate.settings.clone();
        if settings.agent == Agent::Openai {
            let key = settings.env.first().map(String::as_str);
            candidate.terms.billing = key.map(Billing::key_in);
            candidate.terms.destination = settings
                .base_url
                .as_ref()
                .map(|url| url.endpoint.short_name());
            let local = settings
                .base_url
                .as_ref()
                .map(|url| &url.endpoint)
                .filter(|server| server.is_loopback());
            if let Some(server) = local.filter(|_| self.change.is_none())
                && tokio::net::TcpStream::connect(server.to_string())
                    .await
                    .is_err()
            {
                return Err(UserError::new(
                    format!("nothing listens at {server}"),
                    "start the server, or correct `base_url`",
                ));
            }
            return Ok(Arc::new(ChatReviewer::new(settings)?));
        }
        let cli = agents::behind(&settings);
        let mut program = self
            .program(&settings, cli)
            .inspect_err(|_| candidate.is_installed = false)?;
        let mut route = None;
        if let Some(cli) = cli {
            route = Some(self.route(cli, &program, is_detected, candidate).await?);
        } else if settings.agent == Agent::Acp {
            candidate.terms.billing = billing::key(&settings, None)?.map(Billing::key_in);
        }
        let needs = self.needs(&settings, cli.zip(route.as_ref()));
        self.confine(&mut program, needs, route.as_ref(), candidate)
            .await?;
        candidate.terms.sandboxed = program.sandbox.is_some();
        let is_foreign = self.change.is_some_and(|change| change.is_foreign);
        let is_exposed = self.config.review.sandbox != SandboxMode::Off
            && program.sandbox.is_none()
            && is_foreign;
        let exposed = "there is no sandbox, and the change is not only yours";
        Ok(match (settings.agent, cli.zip(route)) {
            (Agent::Sarif, _) if is_exposed => {
                let hint = "`swisscheese doctor` says how to get a sandbox";
                return Err(UserError::new(
                    format!("a linter can run the code that it checks; {exposed}"),
                    hint,
                ));
            }
            (Agent::Sarif, _) => Arc::new(SarifReviewer(program)),
            (Agent::Acp, _) if is_exposed => {
                let hint = "`swisscheese doctor` says how to get a sandbox";
                return Err(UserError::new(
                    format!("an ACP agent's tools cannot be taken away; {exposed}"),
                    hint,
                ));
            }
            (Agent::Acp, known) => {
                let route = known.map(|(_, route)| route);
                let model = route
                    .as_ref()
                    .and_then(|route| route.model.clone())
                    .or(settings.model.clone());
                Arc::new(AcpReviewer {
                    program,
                    settings: ReviewerSettings { model, ..settings },
                    route,
                })
            }
            (_, None) => Arc::new(CommandReviewer(program)),
            (_, Some((cli, route))) => {
                let capabilities = self.capabilities(cli, &program).await?;
                candidate.capabilities = Some(capabilities.clone());
                cli.vet(&capabilities, self.config.review.strict_versions, candidate)?;
                let own_sandbox =
                    confinement::own_sandbox(cli, &program, &capabilities, is_foreign).await;
                let without_tools = match own_sandbox {
                    OwnSandbox::Broken if program.sandbox.is_some() => Some(
                        "its own sandbox does not work inside ours, and the change is not only yours",
                    ),
                    OwnSandbox::Broken => Some("its own sandbox does not work on this machine"),
                    _ => Some(exposed).filter(|_| is_exposed && cli.reads_outside),
                };
                candidate
                    .terms
                    .degradations
                    .extend(without_tools.map(|why| format!("it sees the diff alone: {why}")));
                let settings = candidate.settings.clone();
                let setup = Setup {
                    settings,
                    capabilities,
                    route,
                    has_tools: without_tools.is_none(),
                    own_sandbox,
                };
                Arc::new(AgentReviewer {
                    cli,
                    program,
                    setup,
                })
            }
        })
    }

    fn program(
        &self,
        settings: &ReviewerSettings,
        cli: Option<&Cli>,
    ) -> Result<Program, UserError> {
        let mut words = settings.command.iter().cloned();
        let name = words.next().unwrap_or_else(|| settings.agent.to_string());
        let named = if name.contains('/') {
            self.located(name.as_ref())
        } else {
            name.into()
        };
        let path = environment::find(named.as_ref()).ok_or_else(|| {
            let hint = agents::package_of(settings.agent)
                .map_or("install it, or correct `command`".into(), |package| {
                    format!("run `npm install -g {package}`")
                });
            UserError::new(
                format!("cannot run {}: there is no such program", named.display()),
                hint,
            )
        })?;
        let names = cli
            .into_iter()
            .flat_map(Cli::variables)
            .map(|name| -> &str { name })
            .chain(settings.env.iter().map(String::as_str));
        Ok(Program {
            path,
            args: words.collect(),
            env: environment::allowing(names),
            sandbox: None,
        })
    }

    /// A path in the settings starts from the home or from the folder of the settings.
    fn located(&self, path: &Path) -> PathBuf {
        let in_home = path
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.folders.config.join(path))
    }

    fn needs(&self, settings: &ReviewerSettings, agent: Option<(&Cli, &Route)>) -> Needs {
        let scripts = settings
            .command
            .iter()
            .skip(1)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file());
        let mut read: Vec<PathBuf> = settings
            .read
            .iter()
            .map(|path| self.located(path))
            .chain(scripts)
            .collect();
        let mut hosts = agent
            .map(|(_, route)| route.hosts.clone())
            .unwrap_or_default();
        hosts.named.extend(settings.hosts.iter().cloned());
        let Some((cli, route)) = agent else {
            hosts.named.extend(
                settings
                    .base_url
                    .iter()
                    .map(|url| url.endpoint.clone().into()),
            );
            return Needs {
                read,
                hosts,
                ..Needs::default()
            };
        };
        read.extend(route.read.iter().cloned());
        Needs {
            helpers: &["node", "git", "rg"],
            read,
            login: if route.uses_login {
                cli.login_files().collect()
            } else {
                Vec::new()
            },
            hosts,
            nests: cli.own_sandbox.is_some(),
        }
    }

    /// Puts `program` into the sandbox, if there is one. An agent that cannot work there is treated
    /// as if there were none.
    async fn confine(
        &self,
        program: &mut Program,
        needs: Needs,
        route: Option<&Route>,
        candidate: &mut Candidate,
    ) -> Result<(), UserError> {
        let mode = self.config.review.sandbox;
        if mode == SandboxMode::Off {
            return Ok(());
        }
        let Ok(sandbox) = self.sandbox().await else {
            return Ok(());
        };
        let mut confined = Program {
            sandbox: Some((sandbox, needs)),
            ..program.clone()
        };
        if let Some(cli) = agents::behind(&candidate.settings) {
            // Inside, its login is at the usual place.
            confined
                .env
                .retain(|(name, _)| cli.homes.iter().all(|(variable, _)| name != variable));
        }
        let mut fault = route
            .and_then(|route| route.keyring_alternative)
            .map(|alternative| {
                UserError::new(
                    "its login is in the system's keyring, which is out of reach in a sandbox",
                    alternative,
                )
            });
        if let Some(cli) = agents::cli(candidate.settings.agent)
            && fault.is_none()
        {
            let has_stored_login =
                route.is_some_and(|route| route.uses_login && route.billing.is_some());
            fault = confinement::check(cli, &confined, has_stored_login, &self.probes()?)
                .await
                .err();
        }
        if let Some(fault) = fault {
            if mode == SandboxMode::Require {
                return Err(fault);
            }
            candidate.warnings.push(UserError::new(
                format!("it runs without a sandbox: {}", fault.cause),
                fault.hint,
            ));
            return Ok(());
        }
        *program = confined;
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
            folder: &self.probes()?,
        };
        if let Some(known) = prober.remembered().filter(|_| self.change.is_some()) {
            return Ok(known);
        }
        let broken =
            |reason| UserError::new(format!("it does not start: {reason}"), cli.install_hint());
        let capabilities = prober
            .ask()
            .await
            .map_err(|failure| broken(failure.reason))?;
        // An answer that refuses the seat may have been a passing fault.
        if cli.missing_guard(&capabilities).is_none() {
            prober.remember(&capabilities);
        }
        Ok(capabilities)
    }

    fn probes(&self) -> Result<PathBuf, UserError> {
        use std::os::unix::fs::DirBuilderExt;
        let folder = self.folders.data.join("probes");
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map(|()| folder.clone())
            .map_err(|error| {
                UserError::new(
                    format!("cannot write {}: {error}", folder.display()),
                    "check the permissions of the data folder",
                )
            })
    }
}
