//! `swisscheese doctor`

use std::fmt::Write;

use serde::Serialize;

use super::args::DataFormat;
use super::sandbox_state::SandboxState;
use super::{Context, Exit, Outcome, output};
use crate::config::Config;
use crate::model::{Billing, UserError, printable};
use crate::report;
use crate::reviewers::{self, Candidate, Site};

const MOST_MODELS_SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: DataFormat,
}

/// What works on this machine. Finding that out calls no model.
#[derive(Serialize)]
pub struct Checkup {
    config: String,
    data: String,
    /// With the settings.
    faults: Vec<Fault>,
    pub sandbox: SandboxState,
    /// Every agent CLI, as it would be detected.
    pub agents: Vec<Examined>,
    /// Those that are configured, and replace the detected ones.
    reviewers: Vec<Examined>,
}

#[derive(Default, Serialize)]
pub struct Examined {
    pub name: String,
    agent: String,
    pub installed: bool,
    pub usable: bool,
    pub version: Option<String>,
    /// The host that gets the code.
    destination: Option<String>,
    pub billing: Option<Billing>,
    pub family: Option<String>,
    pub models: Vec<String>,
    capabilities: Vec<&'static str>,
    lacks: Vec<&'static str>,
    sandboxed: bool,
    degradations: Vec<String>,
    pub faults: Vec<Fault>,
}

#[derive(Serialize)]
pub struct Fault {
    pub cause: String,
    pub fix: String,
}

impl From<UserError> for Fault {
    fn from(UserError { cause, hint }: UserError) -> Self {
        Self { cause, fix: hint }
    }
}

impl From<Candidate> for Examined {
    fn from(candidate: Candidate) -> Self {
        let features = |is_offered| {
            candidate
                .features()
                .into_iter()
                .filter(move |(_, has)| *has == is_offered)
                .map(|(name, _)| name)
                .collect()
        };
        let (capabilities, lacks) = (features(true), features(false));
        let Candidate {
            settings,
            reviewer,
            terms,
            warnings,
            capabilities: probed,
            is_installed,
            ..
        } = candidate;
        let (family, probed) = (reviewers::family_of(&settings), probed.unwrap_or_default());
        Self {
            agent: settings.agent.to_string(),
            installed: is_installed,
            usable: reviewer.is_ok(),
            version: probed.version,
            destination: terms.destination,
            billing: terms.billing,
            family: (family != crate::model::Family::unknown()).then(|| family.to_string()),
            models: probed.models.into_iter().map(|model| model.name).collect(),
            capabilities,
            lacks,
            sandboxed: terms.sandboxed,
            degradations: terms.degradations,
            faults: reviewer
                .err()
                .into_iter()
                .chain(warnings)
                .map(Fault::from)
                .collect(),
            name: settings.name,
        }
    }
}

impl Checkup {
    /// Settings that cannot be read are one more fault, and the rest is examined without them.
    pub fn make(context: &Context, config: Result<Config, UserError>) -> Result<Self, UserError> {
        let (faults, config) = (
            config.as_ref().err().cloned().map(Fault::from),
            config.unwrap_or_default(),
        );
        let site = Site::new(&config, &context.folders, None);
        crate::cockpit::block_on(async {
            Ok(Self {
                config: context.folders.config_file().display().to_string(),
                data: context.folders.data.display().to_string(),
                faults: faults.into_iter().collect(),
                sandbox: SandboxState::examine(&site, config.review.sandbox).await,
                agents: site
                    .detected()
                    .await
                    .into_iter()
                    .map(Examined::from)
                    .collect(),
                reviewers: site
                    .configured()
                    .await
                    .into_iter()
                    .map(Examined::from)
                    .collect(),
            })
        })
    }
}

pub fn run(context: &Context, args: &Args) -> Outcome {
    let mut checkup = Checkup::make(context, context.config())?;
    let refusal = context
        .config()
        .ok()
        .and_then(|config| crate::cockpit::check_settings(&config, &context.folders).err());
    checkup.faults.extend(refusal.map(Fault::from));
    output::print(&match args.format {
        DataFormat::Json => report::json(&checkup, true),
        DataFormat::Text => printable(&text(&checkup)).into_owned(),
    })?;
    Ok(Exit::Success)
}

fn text(checkup: &Checkup) -> String {
    let Checkup {
        config,
        data,
        faults,
        sandbox,
        agents,
        reviewers,
    } = checkup;
    let mut out = format!("Settings  {config}\n");
    faults
        .iter()
        .for_each(|fault| describe_fault(&mut out, fault));
    let _ = write!(out, "Data      {data}\n{sandbox}");
    sandbox
        .fault
        .iter()
        .for_each(|fault| describe_fault(&mut out, fault));
    let replaced = if reviewers.is_empty() {
        ""
    } else {
        " (not seated, since reviewers are configured)"
    };
    for (title, list) in [
        (&*format!("Agents{replaced}"), agents),
        ("Configured reviewers", reviewers),
    ] {
        out.extend(list.first().map(|_| format!("\n{title}\n")));
        list.iter()
            .for_each(|examined| describe(&mut out, examined));
    }
    out
}

fn describe(out: &mut String, examined: &Examined) {
    let Examined {
        name,
        agent,
        models,
        ..
    } = examined;
    let sign = if examined.usable {
        '✓'
    } else if examined.installed {
        '✗'
    } else {
        '·'
    };
    let title = [
        Some(name),
        Some(agent).filter(|agent| *agent != name),
        examined.version.as_ref(),
    ];
    let _ = writeln!(
        out,
        "\n{sign} {}",
        title
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join("  ")
    );
    let more = models
        .len()
        .checked_sub(MOST_MODELS_SHOWN + 1)
        .map(|more| format!(", and {} more", more + 1));
    let more = more
        .or((models.is_empty() && examined.version.is_some())
            .then(|| "it does not list them".into()));
    let is_confined = examined.installed && agent != "openai";
    let rows = [
        ("sent to", examined.destination.clone().unwrap_or_default()),
        (
            "billed to",
            examined
                .billing
                .as_ref()
                .map(|it| format!("{} ({})", it.payer, it.kind))
                .unwrap_or_default(),
        ),
        (
            "family",
            examined
                .family
                .clone()
                .filter(|_| examined.installed)
                .unwrap_or_default(),
        ),
        (
            "models",
            models[..models.len().min(MOST_MODELS_SHOWN)].join(", ") + &more.unwrap_or_default(),
        ),
        ("offers", examined.capabilities.join(", ")),
        ("lacks", examined.lacks.join(", ")),
        (
            "sandbox",
            if !is_confined {
                ""
            } else if examined.sandboxed {
                "yes"
            } else {
                "no"
            }
            .into(),
        ),
        ("degraded", examined.degradations.join("; ")),
    ];
    out.extend(
        rows.iter()
            .filter(|(_, said)| !said.is_empty())
            .map(|(label, said)| format!("  {label:10}{said}\n")),
    );
    examined
        .faults
        .iter()
        .for_each(|fault| describe_fault(out, fault));
}

fn describe_fault(out: &mut String, Fault { cause, fix }: &Fault) {
    let _ = writeln!(out, "  fault     {cause}\n  fix       {fix}");
}
