//! What makes two reviewers, two logins or two runs the same.
//!
//! Stores hold hashes of the texts that are built here. If a text changes, cached results and
//! finished runs are no longer recognised, and are paid for again. So every key is spelt out, and
//! none comes from the name of a type, a field or a variant.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::available::AvailableReviewers;
use crate::config::Config;
use crate::model::{Change, Panelist};
use crate::prompt;

impl AvailableReviewers {
    /// Everything about a panelist that its result for a hunk depends on. `None` if the panelist
    /// has no settings or no usable pack, or gets only a plain request.
    pub fn cache_identity(&self, panelist: &Panelist) -> Option<String> {
        if panelist.is_plain() {
            return None;
        }
        let settings = &self.candidate_for(panelist)?.settings;
        let pack = self.packs.get(&panelist.pack).ok()?;
        let identity = json!([
            panelist.name,
            panelist.agent,
            panelist.model,
            panelist.family,
            panelist.pack,
            panelist.categories,
            settings.effort,
            settings.command,
            settings.base_url.as_ref().map(|url| &url.text),
            prompt::version(&pack),
        ]);
        Some(identity.to_string())
    }

    /// Returns the key of the panelist's account. Panelists with the same account share a login and
    /// its limits. A limit can apply to a single model.
    pub fn account(&self, panelist: &Panelist) -> Option<String> {
        let settings = &self.candidate_for(panelist)?.settings;
        let account = json!([
            settings.agent.to_string(),
            settings.model,
            settings.command,
            settings.base_url.as_ref().map(|url| &url.text),
            settings.env,
        ]);
        Some(account.to_string())
    }

    /// A hash of everything that makes two runs of one revision the same review.
    pub fn panel_digest(&self, config: &Config, change: &Change) -> String {
        let mut hasher = Sha256::new_with_prefix(self.policy_key(config, change).to_string());
        for panelist in self
            .panelists(&[])
            .iter()
            .filter(|panelist| !panelist.is_bot())
        {
            hasher.update(self.panelist_key(panelist).to_string());
        }
        if let Some(voters) = self.needed_voters() {
            hasher.update(json!({"needed_voters": voters}).to_string());
        }
        for (rule, scope) in self.packs.rules() {
            if change.files.iter().any(|file| scope.matches(&file.path)) {
                hasher.update(json!([rule.signature(), scope.entries]).to_string());
            }
        }
        format!("{:x}", hasher.finalize())
    }

    /// Returns the policy's part of the panel digest. Budgets are left out, because a run continues
    /// when its budget is raised.
    fn policy_key(&self, config: &Config, change: &Change) -> Value {
        let policy = config.policy();
        let missing_packs: Vec<&str> = self
            .packs
            .unavailable
            .iter()
            .map(|error| error.cause.as_str())
            .collect();
        json!({
            "quorum": policy.quorum,
            "escalate_above": policy.escalate_above,
            "approve_confidence": policy.approve_confidence,
            "debate": policy.debate,
            "rounds": policy.rounds,
            "judge": policy.judge,
            "cross_model": config.review.cross_model,
            "author_families": change.info.author_families,
            "external_context": change.info.external_context,
            "missing_packs": missing_packs,
        })
    }

    /// Returns a panelist's part of the panel digest. Skipping, billing and sandboxing are left
    /// out, because they do not change its review.
    fn panelist_key(&self, panelist: &Panelist) -> Value {
        json!({
            "name": panelist.name,
            "agent": panelist.agent,
            "model": panelist.model,
            "family": panelist.family,
            "pack": panelist.pack,
            "categories": panelist.categories,
            "is_voter": panelist.is_voter,
            "judge_only": panelist.judge_only,
            "settings": self.cache_identity(panelist),
        })
    }
}
