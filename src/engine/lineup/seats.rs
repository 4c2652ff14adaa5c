//! Makes seats of the reviewers that are to be had, as the user has chosen.

use super::*;

impl Lineup {
    /// Says so if the user named a reviewer or an author that does not exist.
    pub fn check_choice(&self, order: &Order, authors: &[Family]) -> Result<(), UserError> {
        for entry in &order.config.reviewers {
            let unknown = entry
                .get_ref()
                .pack
                .as_ref()
                .filter(|id| !self.packs.knows(id));
            if let Some(Err(UserError { cause, hint })) = unknown.map(|id| self.packs.get(id)) {
                return Err(order
                    .config
                    .document
                    .fault(entry.span().start, cause, hint)
                    .into());
            }
        }
        let seats = self.all_seats(&[])?;
        // A slip here would let the author's own family approve.
        let is_seated = |family: &Family| {
            seats
                .iter()
                .any(|seat| seat.family.as_ref() == Some(family))
        };
        if let Some(author) = authors
            .iter()
            .find(|author| !is_known_family(author) && !is_seated(author))
        {
            let hint = "name the author as anthropic, openai, google, another vendor, a reviewer's family, or human";
            return Err(UserError::new(
                format!("there is no model family `{author}`"),
                hint,
            ));
        }
        let names: Vec<&str> = seats.iter().map(|seat| seat.name.as_str()).collect();
        self.choice
            .packs
            .iter()
            .try_for_each(|id| self.packs.get(id).map(drop))?;
        let judge = self
            .judge
            .as_ref()
            .filter(|_| seats.iter().any(Seat::is_model));
        if let Some(judge) = judge.filter(|name| {
            !seats
                .iter()
                .any(|seat| seat.is_model() && seat.name.as_str() == *name)
        }) {
            let names: Vec<&str> = seats
                .iter()
                .filter(|seat| seat.is_model())
                .map(|seat| seat.name.as_str())
                .collect();
            return Err(UserError::new(
                format!("the judge `{judge}` is no model on the panel"),
                format!("choose from: {}", names.join(", ")),
            ));
        }
        match self
            .choice
            .reviewers
            .iter()
            .find(|name| !names.contains(&name.as_str()))
        {
            None => Ok(()),
            Some(name) => {
                let mut hints = self.warnings.clone();
                hints.push(if names.is_empty() {
                    "add one to config.toml".into()
                } else {
                    format!("choose from: {}", names.join(", "))
                });
                Err(UserError::new(
                    format!("there is no reviewer `{name}`"),
                    hints.join("; "),
                ))
            }
        }
    }

    /// The seats of a new run.
    pub fn panel(&self, order: &Order, info: &ChangeInfo) -> Result<Vec<Seat>, UserError> {
        let mut seats = self.seats(&[])?;
        seating::bench(
            &mut seats,
            &info.author_families,
            order.config.review.cross_model,
            &[],
        );
        Ok(seats)
    }

    /// The panel, with nobody benched. A detected seat that is among `kept` stays as it is.
    pub fn seats(&self, kept: &[Seat]) -> Result<Vec<Seat>, UserError> {
        let mut seats = self.all_seats(kept)?;
        seats.retain(|seat| {
            self.choice.reviewers.is_empty()
                || self.choice.reviewers.contains(&seat.name.to_string())
        });
        Ok(seats)
    }

    fn all_seats(&self, kept: &[Seat]) -> Result<Vec<Seat>, UserError> {
        let agents: Vec<String> = self
            .detected
            .iter()
            .map(|found| found.settings.agent.to_string())
            .collect();
        let candidates = || self.configured.iter().chain(&self.detected);
        let is_voter = |own: &Candidate| own.settings.agent.can_vote() && !own.settings.judge_only;
        let voters: Vec<String> = candidates()
            .filter(|own| is_voter(own))
            .map(|own| own.settings.name.clone())
            .collect();
        let dealt = if self.choice.council {
            seating::council(&voters, kept)
        } else {
            seating::deal(&agents, kept, &self.leads)
        };
        let dealt = dealt.into_iter().filter_map(|(name, voter, pack)| {
            let found = candidates().find(|own| own.settings.name == voter)?;
            Some((
                ReviewerSettings {
                    name,
                    pack: Some(pack),
                    ..found.settings.clone()
                },
                found,
            ))
        });
        let as_configured = self
            .configured
            .iter()
            .filter(|own| !self.choice.council || !is_voter(own));
        let (mut seats, mut chosen) = (Vec::new(), self.choice.packs.iter().cycle());
        for (settings, candidate) in
            dealt.chain(as_configured.map(|own| (own.settings.clone(), own)))
        {
            let is_voter = is_voter(candidate);
            let held = kept
                .iter()
                .find(|seat| seat.name.as_str() == settings.name)
                .map(|seat| &seat.pack);
            let pack = held
                .or(is_voter.then(|| chosen.next()).flatten())
                .or(settings.pack.as_ref());
            let pack = pack.map_or(Pack::DEFAULT, String::as_str);
            // A seat whose pack is broken is taken all the same, and fails there.
            let mut categories = self
                .packs
                .get(pack)
                .ok()
                .and_then(|pack| pack.categories.clone());

            if let Some(own) = categories.as_mut().filter(|_| self.compares_votes()) {
                own.extend([Category::CORRECTNESS, Category::SECURITY].map(Category::from));
                own.sort();
                own.dedup();
            }
            seats.push(Seat {
                name: settings.name.as_str().into(),
                agent: if self.is_scripted() {
                    "scripted".into()
                } else {
                    settings.agent.to_string()
                },
                model: settings.model.clone(),
                family: settings
                    .agent
                    .can_vote()
                    .then(|| reviewers::family_of(&settings)),
                pack: pack.into(),
                categories,
                voter: is_voter,
                judge_only: settings.judge_only,
                benched: None,
                terms: Terms {
                    prompt_version: self
                        .packs
                        .get(pack)
                        .ok()
                        .filter(|_| is_voter)
                        .map(|pack| prompt::version(&pack)),
                    ..candidate.terms.clone()
                },
            });
        }
        seats.extend(
            self.rules
                .as_ref()
                .map(|_| Seat::flagger(Seat::RULES, Seat::RULES, Pack::DEFAULT)),
        );
        seats.extend(
            self.bots
                .keys()
                .map(|name| Seat::flagger(name, Seat::BOT, Pack::DEFAULT)),
        );
        Ok(seats)
    }

    /// The default seats all cover correctness and security, so that their votes can be compared.
    pub(super) fn compares_votes(&self) -> bool {
        !self.detected.is_empty() || self.is_scripted() || self.choice.council
    }
}
