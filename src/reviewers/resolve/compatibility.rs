//! Compares an installed CLI with the tested one, and a reviewer's settings with what it accepts.

use super::candidate::Candidate;
use crate::config::{Effort, family_of_model};
use crate::model::UserError;
use crate::reviewers::backends::agents::{Capabilities, Cli, Feature, tested_version};

/// Refuses a CLI that cannot be run safely. Otherwise it notes on `candidate` what the CLI lacks,
/// and adjusts the settings to what it accepts.
pub fn check(
    cli: &Cli,
    capabilities: &Capabilities,
    strict_versions: bool,
    candidate: &mut Candidate,
) -> Result<(), UserError> {
    let version = capabilities.version.as_deref().unwrap_or("unknown");
    if let Some(option) = cli.missing_required_option(capabilities) {
        let cause =
            format!("version {version} lacks `{option}`, without which it cannot be run safely");
        return Err(UserError::new(cause, cli.install_hint()));
    }
    if tested_version(cli.agent) != Some(version) {
        if strict_versions {
            let cause = format!("version {version} is untested, and `strict_versions` is set");
            return Err(UserError::new(cause, cli.install_hint()));
        }
        let cause = format!("version {version} is untested");
        candidate
            .warnings
            .push(UserError::new(cause, cli.install_hint()));
    }
    for (feature, option) in cli.features {
        // The effort matters only if one is requested, which `adjust_effort` handles.
        if *feature != Feature::Effort && !capabilities.offers(option) {
            let degradation = format!("{}: this version lacks `{option}`", feature.degradation());
            candidate.terms.degradations.push(degradation);
        }
    }
    adjust_model(cli, capabilities, candidate);
    adjust_effort(cli, capabilities, candidate);
    Ok(())
}

/// Falls back to the default model if the configured one belongs to another vendor. A model that is
/// merely unlisted only gets a warning, since model lists go stale.
fn adjust_model(cli: &Cli, capabilities: &Capabilities, candidate: &mut Candidate) {
    let settings = &mut candidate.settings;
    if settings.base_url.is_some() {
        return;
    }
    let Some(model) = &settings.model else {
        return;
    };
    if let Some(family) = family_of_model(model)
        && let Some(vendor) = cli.vendor
        && family.as_str() != vendor
    {
        let degradation = format!("it runs its default model, because it cannot run `{model}`");
        candidate.terms.degradations.push(degradation);
        settings.model = None;
        settings.family = None;
        settings.price = None;
        return;
    }
    let is_listed = capabilities.models.iter().any(|info| info.name == *model);
    if !capabilities.models.is_empty() && !is_listed {
        candidate.warnings.push(UserError::new(
            format!("it does not list the model `{model}`"),
            "run `swisscheese doctor` to see its models",
        ));
    }
}

fn adjust_effort(cli: &Cli, capabilities: &Capabilities, candidate: &mut Candidate) {
    let settings = &mut candidate.settings;
    let degradations = &mut candidate.terms.degradations;
    let Some(requested) = settings.effort else {
        return;
    };
    match cli.option_for(Feature::Effort) {
        Some(option) if capabilities.offers(option) => {
            let offered = capabilities.efforts(option, settings.model.as_deref());
            let effort = nearest_effort(requested, &offered);
            settings.effort = Some(effort);
            if effort != requested {
                degradations.push(format!(
                    "it uses the effort `{effort}`, because it does not offer `{requested}`"
                ));
            }
        }
        _ => {
            settings.effort = None;
            degradations.push(Feature::Effort.degradation().into());
        }
    }
}

/// The highest effort that is not above the requested one, or else the lowest. If none is known to
/// be offered, the requested one is tried.
fn nearest_effort(requested: Effort, offered: &[Effort]) -> Effort {
    let highest_within = offered.iter().filter(|effort| **effort <= requested).max();
    let lowest = offered.iter().min();
    highest_within.or(lowest).copied().unwrap_or(requested)
}
