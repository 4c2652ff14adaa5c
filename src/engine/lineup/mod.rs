//! The reviewers that are to be had: those configured, or else those detected.

mod identity;
mod seats;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::journal::Journal;
use super::{Order, PanelChoice, briefing, demo, seating};
use crate::config::{Pack, Packs, Price, ReviewerSettings, SandboxMode, is_known_family};
use crate::model::{Category, Change, ChangeInfo, Family, HunkId, Layer, Seat, Terms, UserError};
use crate::prompt::{self, Brief};
use crate::reviewers::{self, Candidate, Recorded, Reviewer, Rules, Site};
use crate::store::{Leads, StoreError};

/// The instructions and the findings of a hearing.
const HEARING_TOKENS: u64 = 1_700;

/// What it takes to run a seat's tasks.
#[derive(Clone)]
pub struct Member {
    pub reviewer: Arc<dyn Reviewer>,
    pub pack: Arc<Pack>,
    pub price: Option<Price>,
    /// Those that its findings may have beyond the built-in ones.
    pub categories: Vec<Category>,
}

#[derive(Clone)]
pub struct Lineup {
    /// One that is refused keeps its seat, and fails there.
    pub configured: Vec<Candidate>,
    /// Empty where reviewers are configured.
    pub detected: Vec<Candidate>,
    /// The detected agents that the user has asked for by name. Such a one fails in its seat, and
    /// is never left out.
    required: Vec<String>,
    pub warnings: Vec<String>,
    /// The forge's other review bots, by name.
    pub bots: BTreeMap<String, Arc<Recorded>>,
    no_sandbox: Option<UserError>,
    rules: Option<Arc<Rules>>,
    choice: PanelChoice,
    pub packs: Packs,
    /// The packs that detected seats keep for the life of the series.
    pub leads: Leads,
    judge: Option<String>,
    context_tokens: u64,
}

impl Lineup {
    pub async fn gather(order: &Order, change: Arc<Change>, is_redacted: bool) -> Self {
        let site = Site::new(&order.config, &order.folders, Some(&change.info));
        let (mut configured, mut detected, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let enabled = order
            .config
            .agent
            .iter()
            .filter(|(_, own)| own.enabled == Some(true));
        let enabled: Vec<String> = enabled.map(|(agent, _)| agent.to_string()).collect();
        if let Some(beat) = order.panel.scripted {
            configured = demo::cast(beat);
            warnings = vec![
                "This is a demo: the voters are scripted, and no model has read the change."
                    .to_owned(),
            ];
        } else if let Some(dispatch) = &order.panel.dispatch {
            let distant = |settings: &ReviewerSettings| {
                let sandboxed = order.config.review.sandbox != SandboxMode::Off
                    && settings.agent.starts_a_process();
                Candidate {
                    terms: Terms {
                        sandboxed,
                        ..Terms::default()
                    },
                    ..Candidate::new(
                        settings.clone(),
                        Ok(dispatch.reviewer(settings, &change.info)),
                    )
                }
            };
            configured = order
                .config
                .reviewers
                .iter()
                .map(|entry| distant(entry.get_ref()))
                .collect();
        } else if !order.config.reviewers.is_empty() {
            configured = site.configured().await;
        } else if order.panel.reviewers != [ReviewerSettings::RULES] {
            for found in site.detected().await {
                match found.reviewer {
                    Ok(_) => detected.push(found),
                    Err(_) if enabled.contains(&found.settings.name) => detected.push(found),
                    Err(_) if !found.is_installed => {}
                    Err(refusal) => {
                        warnings.push(format!("{} was not seated: {refusal}", found.settings.name))
                    }
                }
            }
        }
        let required = [enabled, order.panel.reviewers.clone()].concat();
        // One that runs a model of its own choice may be running the same as another, and would
        // count as a second family.
        let is_known =
            |found: &Candidate| reviewers::family_of(&found.settings) != Family::unknown();
        if detected.iter().any(is_known) {
            let is_asked_for = |found: &Candidate| {
                required.contains(&found.settings.name) || found.settings.model.is_some()
            };
            let unknown = detected.extract_if(.., |found| !is_known(found) && !is_asked_for(found));
            warnings.extend(unknown.map(|found| {
                format!(
                    "{0} was not seated: its model is unknown; name it in [agent.{0}]",
                    found.settings.name
                )
            }));
        }
        let is_taken = |name: &str| {
            name == Seat::RULES
                || configured
                    .iter()
                    .chain(&detected)
                    .any(|own: &Candidate| name.starts_with(&own.settings.name))
        };
        let bots = crate::forge::findings_of_bots(&change).into_iter();
        let bots = bots
            .map(|(name, records)| {
                (
                    if is_taken(&name) {
                        format!("bot-{name}")
                    } else {
                        name
                    },
                    Arc::new(Recorded(records)),
                )
            })
            .collect();
        let choice = PanelChoice {
            council: order.panel.council
                || order.config.review.council && order.panel.packs.is_empty(),
            ..order.panel.clone()
        };
        let packs = if order.panel.scripted.is_some() {
            Packs::shipped()
        } else {
            briefing::packs(&order.folders, &change.info)
        };
        let gap = |(layer, why): &(Layer, String)| {
            format!("The {layer} layer of context lacks a source: {why}")
        };
        warnings.extend(
            packs
                .warnings()
                .chain(change.info.supplied.gaps.iter().map(gap)),
        );
        let (judge, context_tokens) = (
            order.config.review.judge.clone(),
            order.config.review.context_tokens,
        );
        let no_sandbox = site.sandbox_fault().cloned();
        let rules = order.config.review.rules.then(|| {
            Arc::new(Rules {
                change,
                packs: packs.clone(),
                is_redacted,
            })
        });
        Self {
            configured,
            detected,
            required,
            warnings,
            bots,
            no_sandbox,
            rules,
            choice,
            packs,
            leads: Leads::new(),
            judge,
            context_tokens,
        }
    }

    /// What there is to say about running `seats`. Fails if they need a sandbox that is not there.
    pub fn notices(&self, seats: &[Seat], order: &Order) -> Result<Vec<String>, UserError> {
        let mut notices = self.warnings.clone();
        let mut seated: Vec<&Candidate> = seats
            .iter()
            .filter_map(|seat| self.candidate(seat))
            .collect();
        seated.dedup_by_key(|candidate| candidate.settings.name.clone());
        if let Some(fault) = self
            .no_sandbox
            .as_ref()
            .filter(|_| seated.iter().any(|it| it.settings.agent.starts_a_process()))
        {
            if order.config.review.sandbox == SandboxMode::Require {
                return Err(UserError::new(
                    format!("a sandbox is required, and {}", fault.cause),
                    &fault.hint,
                ));
            }
            notices.push(format!(
                "There is no sandbox, so only their own read-only flags hold the agents: {fault}."
            ));
        }
        for Candidate {
            settings,
            warnings,
            terms,
            ..
        } in seated
        {
            let said = warnings
                .iter()
                .map(UserError::to_string)
                .chain(terms.degradations.iter().cloned());
            notices.extend(said.map(|notice| format!("{}: {notice}", settings.name)));
        }
        Ok(notices)
    }

    /// Takes the packs that the series has begun with, or else gives each to the agent that marks
    /// show to be best at it.
    pub fn route(&mut self, journal: &Journal) -> Result<(), StoreError> {
        self.leads = journal.store.leads(journal.series)?;
        if self.leads.is_empty() && self.deals_packs() && self.detected.len() > 1 {
            let names: Vec<&str> = self
                .detected
                .iter()
                .map(|found| &*found.settings.name)
                .collect();
            let leaders = journal.store.experience()?.leaders(&names, &seating::LEADS);
            self.leads = leaders
                .into_iter()
                .map(|(name, pack, why)| (name, (pack, Some(why))))
                .collect();
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.choice.full
    }

    /// Whether the packs are dealt, and not chosen by the user.
    pub fn deals_packs(&self) -> bool {
        !self.detected.is_empty() && !self.choice.council && self.choice.packs.is_empty()
    }

    pub fn is_scripted(&self) -> bool {
        self.choice.scripted.is_some()
    }

    pub fn is_required(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    pub fn detected(&self, agent: &str) -> Option<&Candidate> {
        self.detected
            .iter()
            .find(|found| found.settings.agent.to_string() == agent)
    }

    fn candidate(&self, seat: &Seat) -> Option<&Candidate> {
        let named = |name: &str| self.configured.iter().find(|own| own.settings.name == name);
        let in_council = || {
            named(
                seat.name
                    .as_str()
                    .strip_suffix(&seat.pack)?
                    .strip_suffix('-')?,
            )
        };
        named(seat.name.as_str())
            .or_else(in_council)
            .or(self.detected(&seat.agent))
    }

    /// What `seat` would be asked about `hunks`. None if its pack is not to be had.
    pub fn prompt(&self, journal: &Journal, seat: &Seat, hunks: &[HunkId]) -> Option<String> {
        let (change, context, pack) = (
            &*journal.change,
            &*journal.context(),
            &*self.packs.get(&seat.pack).ok()?,
        );
        Some(prompt::compose(&Brief {
            change,
            context,
            context_tokens: self.context_tokens,
            seat,
            pack,
            hunks,
            corrections: &[],
        }))
    }

    /// The tokens that a model is expected to spend on a review of `hunks`, or on a hearing about
    /// them.
    pub fn estimate(
        &self,
        journal: &Journal,
        seat: &Seat,
        hunks: &[HunkId],
        is_hearing: bool,
    ) -> u64 {
        let index = &journal.review.index;
        let own = match is_hearing {
            true => {
                HEARING_TOKENS
                    + prompt::estimate_diff(
                        hunks
                            .iter()
                            .filter_map(|id| Some(index.hunk(index.number(*id)?))),
                    )
            }
            false => {
                prompt::estimate_tokens(self.prompt(journal, seat, hunks).unwrap_or_default().len())
            }
        };
        own + self
            .member(seat)
            .map_or(0, |member| member.reviewer.overhead_tokens())
    }

    /// Fails for a seat that is refused, and for one of a stored run that today's settings no
    /// longer describe.
    pub fn member(&self, seat: &Seat) -> Result<Member, UserError> {
        let changed = |how: &str| {
            UserError::new(
                format!("{} is no longer {how} for this run", seat.name),
                "start a new review with --full",
            )
        };
        let pack = self.packs.get(&seat.pack)?;
        if let Some(rules) = self
            .rules
            .clone()
            .filter(|_| seat.agent == ReviewerSettings::RULES)
        {
            let categories = self
                .packs
                .rules()
                .iter()
                .map(|(rule, _)| rule.category.clone())
                .collect();
            return Ok(Member {
                reviewer: rules,
                pack,
                price: None,
                categories,
            });
        }
        if seat.is_bot() {
            let recorded = self
                .bots
                .get(seat.name.as_str())
                .cloned()
                .unwrap_or_else(|| Arc::new(Recorded(Vec::new())));
            return Ok(Member {
                reviewer: recorded,
                pack,
                price: None,
                categories: Vec::new(),
            });
        }
        let is_same = |Candidate { settings, .. }: &&Candidate| {
            let family = settings
                .agent
                .can_vote()
                .then(|| reviewers::family_of(settings));
            settings.model == seat.model && family == seat.family
        };
        let candidate = self
            .candidate(seat)
            .filter(is_same)
            .ok_or_else(|| changed("set up as it was"))?;
        let reviewer = candidate.reviewer.clone()?;
        // Its votes would count for categories that its pack has since dropped.
        let is_kept = |category: &Category| {
            [Category::CORRECTNESS, Category::SECURITY].contains(&category.as_str())
                && (self.compares_votes() || seat.name.as_str() != candidate.settings.name)
                || pack
                    .categories
                    .as_ref()
                    .is_none_or(|now| now.contains(category))
        };
        if !seat
            .categories
            .as_ref()
            .map_or(pack.categories.is_none(), |had| had.iter().all(is_kept))
        {
            return Err(changed("covering the categories that it had"));
        }
        if seat.terms.billing.is_some() && seat.terms.billing != candidate.terms.billing {
            Err(changed("billed as it was"))
        } else if seat.terms.destination.is_some()
            && seat.terms.destination != candidate.terms.destination
        {
            Err(changed("sending the code where it did"))
        } else if seat.terms.sandboxed && !candidate.terms.sandboxed {
            Err(changed("in the sandbox that it had"))
        } else {
            Ok(Member {
                reviewer,
                categories: pack.own_categories(),
                pack,
                price: candidate.settings.price,
            })
        }
    }
}
