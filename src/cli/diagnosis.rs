//! Finds out what works on this machine, for `doctor` and `init`. It calls no model.
//!
//! These types are also what `doctor` prints as JSON.

use serde::Serialize;

use super::context::Context;
use crate::config::{Config, SandboxMode};
use crate::hook;
use crate::model::{Billing, Family, UserError};
use crate::proof::Survey;
use crate::reviewers::{self, Candidate, ReviewerResolver};
use crate::runtime::block_on;

#[derive(Serialize)]
pub struct Diagnosis {
    /// The path of the settings.
    pub config: String,
    /// The path of the data folder.
    pub data: String,
    /// The problems with the settings.
    #[serde(rename = "faults")]
    pub problems: Vec<Problem>,
    pub sandbox: SandboxDiagnosis,
    /// What reproductions would run with, in this checkout.
    pub proof: Survey,
    /// Every agent CLI, as it would be detected.
    pub agents: Vec<ReviewerDiagnosis>,
    /// The configured reviewers, which replace the detected ones.
    pub reviewers: Vec<ReviewerDiagnosis>,
    pub hooks: Vec<HookDiagnosis>,
}

#[derive(Serialize)]
pub struct HookDiagnosis {
    pub name: String,
    pub repository: String,
    /// The file that starts the hook.
    pub file: String,
    #[serde(rename = "faults")]
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct ReviewerDiagnosis {
    pub name: String,
    pub agent: String,
    pub installed: bool,
    pub usable: bool,
    pub version: Option<String>,
    /// The host that gets the code.
    pub destination: Option<String>,
    pub billing: Option<Billing>,
    pub family: Option<String>,
    pub models: Vec<String>,
    pub capabilities: Vec<&'static str>,
    pub lacks: Vec<&'static str>,
    pub sandboxed: bool,
    pub degradations: Vec<String>,
    #[serde(rename = "faults")]
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct SandboxDiagnosis {
    pub mode: SandboxMode,
    /// The mechanism that has passed its probe.
    pub mechanism: Option<&'static str>,
    /// What a confined reviewer can still do.
    pub leaves_open: Vec<&'static str>,
    /// Why each stronger mechanism is not in use.
    pub passed_over: Vec<Problem>,
    /// Why there is no sandbox.
    #[serde(rename = "fault")]
    pub problem: Option<Problem>,
}

#[derive(Serialize)]
pub struct Problem {
    pub cause: String,
    pub fix: String,
}

impl Diagnosis {
    /// Examines this machine. If the settings cannot be read, that is reported as a problem, and
    /// the defaults are used for the rest.
    pub fn run(context: &Context, config: Result<Config, UserError>) -> Result<Self, UserError> {
        let mut problems = Vec::new();
        let config = match config {
            Ok(config) => config,
            Err(error) => {
                problems.push(Problem::from(error));
                Config::default()
            }
        };
        let hooks = match diagnose_hooks(context) {
            Ok(hooks) => hooks,
            Err(error) => {
                problems.push(Problem::from(error));
                Vec::new()
            }
        };
        let resolver = ReviewerResolver::new(&config, &context.folders, None);
        let diagnose = |candidates: Vec<Candidate>| {
            candidates
                .into_iter()
                .map(ReviewerDiagnosis::from)
                .collect()
        };
        block_on(async {
            Ok(Self {
                config: context.folders.config_file().display().to_string(),
                data: context.folders.data.display().to_string(),
                problems,
                hooks,
                sandbox: SandboxDiagnosis::run(&resolver, config.review.sandbox).await,
                proof: Survey::of(&context.cwd, &config.proof).await?,
                agents: diagnose(resolver.detected().await),
                reviewers: diagnose(resolver.configured().await),
            })
        })
    }
}

fn diagnose_hooks(context: &Context) -> Result<Vec<HookDiagnosis>, UserError> {
    let mut hooks = Vec::new();
    for installed in hook::Registry::load(&context.folders)?.hooks {
        let problems = hook::problems(&installed);
        hooks.push(HookDiagnosis {
            name: installed.kind.to_string(),
            repository: installed.repository_name(),
            file: installed.file.display().to_string(),
            problems: problems.into_iter().map(Problem::from).collect(),
        });
    }
    Ok(hooks)
}

impl SandboxDiagnosis {
    async fn run(resolver: &ReviewerResolver<'_>, mode: SandboxMode) -> Self {
        match resolver.sandbox().await {
            Ok(sandbox) => Self {
                mode,
                mechanism: Some(sandbox.name()),
                leaves_open: sandbox.limitations(),
                passed_over: sandbox
                    .skipped_mechanisms()
                    .iter()
                    .cloned()
                    .map(Problem::from)
                    .collect(),
                problem: None,
            },
            Err(error) => Self {
                mode,
                mechanism: None,
                leaves_open: Vec::new(),
                passed_over: Vec::new(),
                problem: Some(error.into()),
            },
        }
    }
}

impl From<Candidate> for ReviewerDiagnosis {
    fn from(candidate: Candidate) -> Self {
        let mut capabilities = Vec::new();
        let mut lacks = Vec::new();
        for (feature, is_offered) in candidate.features() {
            if is_offered {
                capabilities.push(feature);
            } else {
                lacks.push(feature);
            }
        }
        let usable = candidate.reviewer.is_ok();
        let mut problems = Vec::new();
        if let Err(error) = candidate.reviewer {
            problems.push(Problem::from(error));
        }
        problems.extend(candidate.warnings.into_iter().map(Problem::from));
        let family = reviewers::family_of(&candidate.settings);
        let family = if family == Family::unknown() {
            None
        } else {
            Some(family.to_string())
        };
        // Only an installed agent CLI has been probed.
        let probed = candidate.capabilities.unwrap_or_default();
        Self {
            agent: candidate.settings.agent.to_string(),
            name: candidate.settings.name,
            installed: candidate.is_installed,
            usable,
            version: probed.version,
            destination: candidate.terms.destination,
            billing: candidate.terms.billing,
            family,
            models: probed.models.into_iter().map(|model| model.name).collect(),
            capabilities,
            lacks,
            sandboxed: candidate.terms.sandboxed,
            degradations: candidate.terms.degradations,
            problems,
        }
    }
}

impl From<UserError> for Problem {
    fn from(error: UserError) -> Self {
        Self {
            cause: error.cause,
            fix: error.hint,
        }
    }
}
