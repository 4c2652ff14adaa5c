//! What makes two readings, or two runs, the same.

use sha2::{Digest, Sha256};

use super::*;

impl Lineup {
    /// All about a seat that its answer on a hunk depends on.
    pub fn reader(&self, seat: &Seat) -> Option<String> {
        let ReviewerSettings {
            effort,
            command,
            base_url,
            ..
        } = &self.candidate(seat)?.settings;
        let (
            Seat {
                name,
                agent,
                model,
                family,
                pack,
                categories,
                ..
            },
            address,
        ) = (seat, base_url.as_ref().map(|url| &url.text));
        let version = prompt::version(&*self.packs.get(pack).ok()?);
        Some(
            serde_json::json!([
                name, agent, model, family, pack, categories, effort, command, address, version
            ])
            .to_string(),
        )
    }

    /// Seats that have this in common share a login and its limits. A limit can be on one model
    /// alone.
    pub fn account(&self, seat: &Seat) -> Option<String> {
        let ReviewerSettings {
            agent,
            model,
            command,
            base_url,
            env,
            ..
        } = &self.candidate(seat)?.settings;
        let address = base_url.as_ref().map(|url| &url.text);
        Some(serde_json::json!([agent.to_string(), model, command, address, env]).to_string())
    }

    /// A digest of all that makes two runs of one revision the same review.
    pub fn digest(&self, order: &Order, change: &Change) -> Result<String, UserError> {
        let (policy, review) = (order.config.policy(), &order.config.review);
        let judged_by = (
            policy.quorum,
            policy.escalate_above,
            policy.approve_confidence,
            (policy.debate, policy.rounds, &policy.judge),
            review.cross_model,
            &change.info.author_families,
            (&change.info.supplied, &self.packs.lacking),
        );
        let mut digest = Sha256::new_with_prefix(format!("{judged_by:?}"));
        for seat in self.seats(&[])?.into_iter().filter(|seat| !seat.is_bot()) {
            let reader = self.reader(&seat);
            digest.update(format!(
                "{:?}{reader:?}",
                Seat {
                    terms: Terms::default(),
                    ..seat
                }
            ));
        }
        for (rule, reach) in self.packs.rules() {
            if change.files.iter().any(|file| reach.holds(&file.path)) {
                digest.update(format!("{}{:?}", rule.signature(), reach.words));
            }
        }
        Ok(format!("{:x}", digest.finalize()))
    }
}
