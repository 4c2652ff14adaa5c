//! Holds an installed CLI against the tested one, and a seat's settings against what it accepts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use strum::VariantArray;

use super::{Cli, Feature};
use crate::config::{Agent, Effort, family_of_model};
use crate::model::UserError;
use crate::reviewers::Candidate;
use crate::reviewers::probe::Capabilities;

#[derive(Deserialize)]
struct Pin {
    package: String,
    version: String,
}

static PINS: LazyLock<BTreeMap<Agent, Pin>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../agents.lock.json")).expect("the pins are valid")
});

/// The tested version of an agent's package, as npm names it.
pub fn package_of(agent: Agent) -> Option<String> {
    PINS.get(&agent)
        .map(|pin| format!("{}@{}", pin.package, pin.version))
}

impl Feature {
    fn lack(self) -> &'static str {
        match self {
            Self::Streaming => "findings come only with a whole message",
            Self::Schema => "corrections are not held to a schema",
            Self::Effort => "its effort cannot be set",
            Self::TurnCap => "it cannot cap its own turns",
            Self::SpendCap => "it cannot cap its own spending",
            Self::UsageReport => "it is charged its estimate",
            Self::BoundedRetries => "it may wait for an unreachable server until its timeout",
        }
    }
}

impl Cli {
    pub fn install_hint(&self) -> String {
        format!(
            "`npm install -g {}` gives the tested version",
            package_of(self.agent).unwrap_or_default()
        )
    }

    pub fn features_of(&self, capabilities: &Capabilities) -> Vec<(&'static str, bool)> {
        let has = |feature| {
            self.words_for(feature)
                .is_some_and(|words| capabilities.offers(words))
        };
        let applies = |feature: &&Feature| {
            **feature != Feature::BoundedRetries || self.words_for(**feature).is_some()
        };
        Feature::VARIANTS
            .iter()
            .filter(applies)
            .map(|feature| (feature.into(), has(*feature)))
            .collect()
    }

    /// The first option of the guard, or thing that it disables, that the installed CLI does not
    /// know.
    pub fn missing_guard(&self, capabilities: &Capabilities) -> Option<&'static str> {
        let words = || self.guard.split(' ');
        let disabled = words()
            .zip(words().skip(1))
            .filter(|(flag, _)| *flag == "--disable")
            .map(|(_, name)| name);
        let flags = words()
            .filter(|word| word.starts_with('-'))
            .filter_map(|word| word.split('=').next());
        flags
            .chain(disabled)
            .find(|word| !capabilities.offers(word))
    }

    /// Refuses a CLI that cannot be run safely, notes what it lacks, and clamps the settings.
    pub fn vet(
        &self,
        capabilities: &Capabilities,
        is_strict: bool,
        candidate: &mut Candidate,
    ) -> Result<(), UserError> {
        let version = capabilities.version.as_deref().unwrap_or("unknown");
        if let Some(word) = self.missing_guard(capabilities) {
            let cause =
                format!("version {version} lacks `{word}`, without which it cannot be run safely");
            return Err(UserError::new(cause, self.install_hint()));
        }
        if PINS
            .get(&self.agent)
            .is_none_or(|pin| pin.version != version)
        {
            let strict = if is_strict {
                ", and strict_versions is set"
            } else {
                ""
            };
            let fault = UserError::new(
                format!("version {version} is untested{strict}"),
                self.install_hint(),
            );
            if is_strict {
                return Err(fault);
            }
            candidate.warnings.push(fault);
        }
        let lacking = self
            .features
            .iter()
            .filter(|(feature, words)| *feature != Feature::Effort && !capabilities.offers(words));
        let lacks =
            lacking.map(|(feature, words)| format!("{}: it lacks `{}`", feature.lack(), words));
        candidate.terms.degradations.extend(lacks);
        self.clamp_model(capabilities, candidate);
        self.clamp_effort(capabilities, candidate);
        Ok(())
    }

    /// Lists of models go stale, so only another vendor's model is certain to be refused.
    fn clamp_model(
        &self,
        capabilities: &Capabilities,
        Candidate {
            settings,
            terms,
            warnings,
            ..
        }: &mut Candidate,
    ) {
        let Some(model) = settings
            .model
            .clone()
            .filter(|_| settings.base_url.is_none())
        else {
            return;
        };
        if family_of_model(&model)
            .zip(self.vendor)
            .is_some_and(|(family, vendor)| family.as_str() != vendor)
        {
            terms.degradations.push(format!(
                "it runs its default model: it cannot run `{model}`"
            ));
            (settings.model, settings.family, settings.price) = (None, None, None);
        } else if !capabilities.models.is_empty()
            && capabilities.models.iter().all(|known| known.name != model)
        {
            warnings.push(UserError::new(
                format!("it does not list the model `{model}`"),
                "`swisscheese doctor` shows those that it does",
            ));
        }
    }

    fn clamp_effort(
        &self,
        capabilities: &Capabilities,
        Candidate {
            settings, terms, ..
        }: &mut Candidate,
    ) {
        let Some(asked) = settings.effort else { return };
        let flag = self
            .words_for(Feature::Effort)
            .filter(|flag| capabilities.offers(flag));
        settings.effort = flag.map(|flag| {
            nearest(
                asked,
                &capabilities.efforts(flag, settings.model.as_deref()),
            )
        });
        terms.degradations.extend(match settings.effort {
            None => Some(Feature::Effort.lack().into()),
            Some(effort) => (effort != asked)
                .then(|| format!("its effort is {effort}: it does not take {asked}")),
        });
    }
}

/// The most that is not more than was asked for, or else the least.
fn nearest(asked: Effort, offered: &[Effort]) -> Effort {
    *offered
        .iter()
        .filter(|effort| **effort <= asked)
        .max()
        .or(offered.iter().min())
        .unwrap_or(&asked)
}
