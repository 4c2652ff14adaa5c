//! Detects which optional features an installed agent CLI supports, from its help text.

use strum::VariantArray;

use super::{Capabilities, Cli};

/// Used in place of an option name for a feature that is always available.
pub const ALWAYS: &str = "";

/// An optional capability of an agent CLI. A review still works without it.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    Streaming,
    Schema,
    Effort,
    TurnCap,
    SpendCap,
    UsageReport,
    BoundedRetries,
}

impl Feature {
    /// Describes the consequence for the user if an agent lacks this feature.
    pub fn degradation(self) -> &'static str {
        match self {
            Self::Streaming => "its findings appear only when it finishes a message",
            Self::Schema => "it cannot be made to answer in the right format",
            Self::Effort => "its effort cannot be set",
            Self::TurnCap => "it cannot limit its own number of turns",
            Self::SpendCap => "it cannot limit its own spending",
            Self::UsageReport => "it does not report its usage, so an estimate is counted",
            Self::BoundedRetries => "it may wait for an unreachable server until its timeout",
        }
    }
}

impl Cli {
    /// Returns the text that indicates `feature` in the CLI's help, or None if no version supports
    /// it.
    pub fn option_for(&self, feature: Feature) -> Option<&'static str> {
        let (_, option) = self.features.iter().find(|(known, _)| *known == feature)?;
        Some(option)
    }

    pub fn supports(&self, feature: Feature, capabilities: &Capabilities) -> bool {
        self.option_for(feature)
            .is_some_and(|option| capabilities.offers(option))
    }

    /// The name of each feature, and whether the installed CLI has it.
    pub fn feature_support(&self, capabilities: &Capabilities) -> Vec<(&'static str, bool)> {
        let mut support = Vec::new();
        for &feature in Feature::VARIANTS {
            // Only an agent that would otherwise retry without end needs to bound its retries.
            let applies = feature != Feature::BoundedRetries || self.option_for(feature).is_some();
            if applies {
                support.push((feature.into(), self.supports(feature, capabilities)));
            }
        }
        support
    }

    /// Returns the first required option, or `--disable` argument, that is missing from the CLI's
    /// help.
    pub fn missing_required_option(&self, capabilities: &Capabilities) -> Option<&'static str> {
        let args: Vec<&'static str> = self.required_args.split(' ').collect();
        let options = args
            .iter()
            .filter(|arg| arg.starts_with('-'))
            .filter_map(|arg| arg.split('=').next());
        let disabled = args
            .windows(2)
            .filter(|pair| pair[0] == "--disable")
            .map(|pair| pair[1]);
        options
            .chain(disabled)
            .find(|name| !capabilities.offers(name))
    }
}
