//! The reviewers that are to be had: those configured, or else those detected.

use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Order, PanelChoice, demo, seating};
use crate::config::{Pack, Packs, ReviewerSettings, is_known_family};
use crate::contract::{Category, Change, Family, Seat, UserError};
use crate::prompt;
use crate::reviewers::{self, Detected, Reviewer, Rules};

/// What it takes to run a seat's tasks.
#[derive(Clone)]
pub struct Member {
    pub reviewer: Arc<dyn Reviewer>,
    pub pack: Arc<Pack>,
}

#[derive(Clone)]
pub struct Lineup {
    configured: Vec<ReviewerSettings>,
    /// Empty where reviewers are configured.
    pub detected: Vec<Detected>,
    pub warnings: Vec<String>,
    rules: Option<Arc<Rules>>,
    choice: PanelChoice,
    config_folder: PathBuf,
}

impl Lineup {
    pub async fn gather(order: &Order, change: Arc<Change>, is_redacted: bool) -> Self {
        let mut configured: Vec<_> = order.config.reviewers.iter().map(|entry| entry.get_ref().clone()).collect();
        let (mut detected, mut warnings) = Default::default();
        let wants_only_rules = order.panel.reviewers == [ReviewerSettings::RULES];
        if order.panel.scripted.is_some() {
            configured = demo::cast();
            warnings = vec!["This is a demo: the voters are scripted, and no model has read the change.".to_owned()];
        } else if configured.is_empty() && !wants_only_rules {
            (detected, warnings) = reviewers::detect(&order.config, &order.folders.data).await;
        }
        let rules = order.config.review.rules.then(|| Arc::new(Rules { change, is_redacted }));
        Self {
            configured,
            detected,
            warnings,
            rules,
            choice: order.panel.clone(),
            config_folder: order.folders.config.clone(),
        }
    }

    pub fn is_scripted(&self) -> bool {
        self.choice.scripted.is_some()
    }

    /// Says so if the user named a reviewer or an author that does not exist.
    pub fn check_choice(&self, authors: &[Family]) -> Result<(), UserError> {
        let seats = self.all_seats(&[])?;
        // A slip here would let the author's own family approve.
        let is_seated = |family: &Family| seats.iter().any(|seat| seat.family.as_ref() == Some(family));
        if let Some(author) = authors.iter().find(|author| !is_known_family(author) && !is_seated(author)) {
            let hint = "name the author as anthropic, openai, google, another vendor, a reviewer's family, or human";
            return Err(UserError::new(format!("there is no model family `{author}`"), hint));
        }
        let names: Vec<&str> = seats.iter().map(|seat| seat.name.as_str()).collect();
        match self.choice.reviewers.iter().find(|name| !names.contains(&name.as_str())) {
            None => Ok(()),
            Some(name) => {
                let mut hints = self.warnings.clone();
                hints.push(if names.is_empty() {
                    "add one to config.toml".into()
                } else {
                    format!("choose from: {}", names.join(", "))
                });
                Err(UserError::new(format!("there is no reviewer `{name}`"), hints.join("; ")))
            }
        }
    }

    /// The panel, with nobody benched. A detected seat that is among `kept` stays as it is.
    pub fn seats(&self, kept: &[Seat]) -> Result<Vec<Seat>, UserError> {
        let mut seats = self.all_seats(kept)?;
        seats.retain(|seat| self.choice.reviewers.is_empty() || self.choice.reviewers.contains(&seat.name.to_string()));
        Ok(seats)
    }

    fn all_seats(&self, kept: &[Seat]) -> Result<Vec<Seat>, UserError> {
        let agents: Vec<String> = self.detected.iter().map(|found| found.settings.agent.to_string()).collect();
        let dealt = seating::deal(&agents, kept).into_iter().filter_map(|(name, agent, pack)| {
            Some(ReviewerSettings { name, pack: Some(pack), ..self.detected(&agent)?.settings.clone() })
        });
        let (mut seats, mut chosen) = (Vec::new(), self.choice.packs.iter().cycle());
        for settings in self.configured.iter().cloned().chain(dealt) {
            let held = kept.iter().find(|seat| seat.name.as_str() == settings.name).map(|seat| &seat.pack);
            let pack = pack(held.or(chosen.next()).or(settings.pack.as_ref()).map_or(Pack::DEFAULT, String::as_str))?;
            let mut categories = pack.categories.clone();
            // The default seats all cover these two, so that their votes can be compared.
            if let Some(own) = categories.as_mut().filter(|_| !self.detected.is_empty() || self.is_scripted()) {
                own.extend([Category::CORRECTNESS, Category::SECURITY].map(Category::from));
                own.sort();
                own.dedup();
            }
            seats.push(Seat {
                name: settings.name.as_str().into(),
                agent: if self.is_scripted() { "scripted".into() } else { settings.agent.to_string() },
                model: settings.model.clone(),
                family: Some(reviewers::family_of(&settings)),
                pack: pack.id.clone(),
                categories,
                voter: true,
                benched: None,
            });
        }
        seats.extend(self.rules.as_ref().map(|_| {
            let (name, agent, pack) =
                (ReviewerSettings::RULES.into(), ReviewerSettings::RULES.into(), Pack::DEFAULT.into());
            Seat { name, agent, model: None, family: None, pack, categories: None, voter: false, benched: None }
        }));
        Ok(seats)
    }

    pub fn detected(&self, agent: &str) -> Option<&Detected> {
        self.detected.iter().find(|found| found.settings.agent.to_string() == agent)
    }

    /// Fails for a seat of a stored run that today's settings no longer describe.
    pub fn member(&self, seat: &Seat) -> Result<Member, UserError> {
        let configured = self.configured.iter().find(|settings| settings.name == seat.name.as_str());
        let settings = configured.or(self.detected(&seat.agent).map(|found| &found.settings));
        let settings = settings
            .filter(|settings| settings.model == seat.model && Some(reviewers::family_of(settings)) == seat.family);
        let reviewer: Option<Arc<dyn Reviewer>> = match self.choice.scripted {
            _ if !seat.voter => self.rules.clone().map(|rules| rules as _),
            Some(beat) => demo::actor(seat.name.as_str(), beat),
            None => settings.map(|settings| reviewers::reviewer(settings, &self.config_folder)),
        };
        let gone = || {
            UserError::new(
                format!("{} is no longer set up as it was for this run", seat.name),
                "start a new review with --full",
            )
        };
        Ok(Member { reviewer: reviewer.ok_or_else(gone)?, pack: pack(&seat.pack)? })
    }

    /// A digest of all that makes two runs of one revision the same review.
    pub fn digest(&self, order: &Order, change: &Change) -> Result<String, UserError> {
        let (policy, review) = (order.config.policy(), &order.config.review);
        let judged_by = (
            policy.quorum,
            policy.escalate_above,
            policy.approve_confidence,
            review.cross_model,
            &change.info.author_families,
        );
        let mut digest = Sha256::new_with_prefix(format!("{judged_by:?}"));
        for seat in self.seats(&[])? {
            let command = self
                .configured
                .iter()
                .find(|settings| settings.name == seat.name.as_str())
                .map(|settings| &settings.command);
            digest.update(format!("{seat:?}{command:?}{}", prompt::version(&*pack(&seat.pack)?)));
        }
        Ok(format!("{:x}", digest.finalize()))
    }
}

fn pack(id: &str) -> Result<Arc<Pack>, UserError> {
    Packs::get(id)?.ok_or_else(|| {
        UserError::new(format!("there is no pack `{id}`"), format!("choose from: {}", Packs::ids().join(", ")))
    })
}
