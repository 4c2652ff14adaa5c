//! Who a hook's reviews are sent to, and who pays for them.

use std::collections::BTreeMap;

use crate::config::{Config, Folders};
use crate::model::UserError;
use crate::reviewers::ReviewerResolver;
use crate::runtime::block_on;

pub struct Payers {
    /// Who pays for each detected agent. Configuring a reviewer is consent already.
    pub of_detected: BTreeMap<String, String>,
    /// The reviewers and the limits, for the user to agree to.
    pub description: String,
}

impl Payers {
    pub fn find(config: &Config, folders: &Folders) -> Result<Self, UserError> {
        let resolver = ReviewerResolver::new(config, folders, None);
        let is_detected = config.reviewers.is_empty();
        let candidates = block_on(async {
            Ok(if is_detected {
                resolver.detected().await
            } else {
                resolver.configured().await
            })
        })?;

        let mut of_detected = BTreeMap::new();
        let mut lines = String::new();
        for candidate in candidates {
            if is_detected && candidate.reviewer.is_err() {
                continue;
            }
            let name = candidate.settings.name;
            let payer = candidate.terms.billing.map(|billing| billing.payer);
            lines += &match &payer {
                Some(payer) => format!("    {name}: billed to {payer}"),
                None => format!("    {name}: billed to whichever account it uses, if any"),
            };
            if let Some(destination) = &candidate.terms.destination {
                lines += &format!("; sends your code to {destination}");
            }
            lines.push('\n');
            if is_detected {
                of_detected.insert(name, payer.unwrap_or_default());
            }
        }

        let mut description = if lines.is_empty() {
            "No AI reviewer is ready, so nobody pays, and every review will be incomplete. \
             `swisscheese doctor`\ntells how to add one. Then install the hook again.\n"
                .to_owned()
        } else {
            format!("These reviewers will run without asking again:\n{lines}")
        };
        for (limit, amount) in config.budget.hook_limits() {
            description += &format!(
                "All hooks together may spend {} in 24 hours ({limit} under [budget]).\n",
                limit.format_amount(amount)
            );
        }
        Ok(Self {
            of_detected,
            description,
        })
    }
}
