//! What a session does on each command of its handle.

use super::*;

impl Session {
    pub(super) async fn obey(&mut self, command: Command) -> Result {
        match command {
            Command::Annotate(annotations) => {
                let stored = self.journal.annotate(annotations).map_err(UserError::from);
                self.journal.tell(Update::Stored(stored));
                self.journal.publish()?;
            }
            Command::Bookmark(bookmark) => self
                .journal
                .store
                .set_bookmark(self.journal.series, &bookmark)?,
            Command::Consent(is_given) => self.hear_consent(is_given)?,
            Command::Cancel(reviewer) => match &mut self.runner {
                Some(runner) => runner.cancel(&mut self.journal, reviewer.as_ref(), "cancelled")?,
                None if self.is_run_elsewhere => return Err(run_elsewhere()),
                None => {}
            },
            Command::Rerun(_) if self.journal.review.run.is_none() => {
                let lineup = self.lineup().await?;
                lineup.check_choice(&self.order, &self.change.info.author_families)?;
                match self.earlier_run(&lineup)? {
                    Some(run) => self.take_up(&run)?,
                    None => self.propose(Job::NewRun).await?,
                }
            }
            Command::Rerun(reviewer) => {
                let is_meant =
                    |task: &Task| reviewer.as_ref().is_none_or(|name| *name == task.reviewer);
                let mut tasks = self
                    .tasks(|task| is_meant(task) && matches!(task.state, TaskState::Failed { .. }));
                let (lineup, mut further) = (self.lineup().await?, Vec::new());
                if let Some(name) = reviewer.as_ref().filter(|_| {
                    self.tasks(|task| is_meant(task) && task.state != TaskState::Done)
                        .is_empty()
                }) {
                    tasks = self.tasks(|task| is_meant(task) && task.hearing.is_none());
                    further = further_tasks(&self.journal, &lineup, name)?;
                }
                if tasks.is_empty() && further.is_empty() {
                    return Err(UserError::new(
                        "there is nothing to run again",
                        "name a reviewer that has finished or failed",
                    ));
                }
                self.propose(Job::Again(tasks, further)).await?;
            }
            Command::RaiseCap => self.raise_cap().await?,
            Command::Debate(finding, question) => self.debate(&finding, question).await?,
            Command::Post(submission) => {
                let run = self
                    .journal
                    .review
                    .run
                    .clone()
                    .ok_or_else(|| UserError::new("there is no run to post", "start one"))?;
                self.posting = Some(pull::post_aside(
                    &self.order,
                    run,
                    submission,
                    self.journal.updates.clone(),
                ));
            }
            Command::ReadContext => match &self.journal.context {
                Some(context) => self.journal.tell(Update::Context(Arc::clone(context))),
                None => self.gather(),
            },
            Command::Apply(place, code) => {
                let undo =
                    Rewrite::of(&self.change, &place, &code).and_then(|rewrite| rewrite.perform());
                self.journal.tell(Update::Rewritten(undo.map(Some)));
            }
            Command::Undo(rewrite) => self
                .journal
                .tell(Update::Rewritten(rewrite.perform().map(|_| None))),
            Command::ReadStats => {
                let (data, updates) = (
                    self.order.folders.data.clone(),
                    self.journal.updates.clone(),
                );
                // A verdict must not wait behind this.
                std::thread::spawn(move || {
                    let stats = Store::open(&data).and_then(|store| store.stats(&Scope::default()));
                    drop(updates.send(stats.map_or_else(
                        |error| Update::Refused(error.into()),
                        |stats| Update::Stats(Box::new(stats)),
                    )));
                });
            }
            Command::ListPacks => {
                let packs = briefing::packs(&self.order.folders, &self.change.info);
                self.journal
                    .tell(Update::Packs(packs.all().cloned().collect()));
            }
            Command::ReadLog(reviewer) => {
                let folder = self
                    .journal
                    .review
                    .run
                    .as_ref()
                    .map(|run| self.journal.store.folder(run));
                let text = folder
                    .map(|folder| folder.tail(&log_name(&reviewer), LOG_BYTES))
                    .unwrap_or_default();
                self.journal.tell(Update::Log { reviewer, text });
            }
        }
        Ok(())
    }

    /// Says what has changed. From here on, a task that starts is run with the packs as they are
    /// now.
    pub(super) async fn reload_packs(&mut self) -> Result {
        let Some(before) = self.lineup.take() else {
            return Ok(());
        };
        let lineup = self.lineup().await?;
        let versions = |lineup: &Lineup| -> Vec<_> {
            lineup
                .packs
                .all()
                .map(|pack| {
                    (
                        pack.id.clone(),
                        prompt::version(pack),
                        pack.rule_ids.clone(),
                    )
                })
                .collect()
        };
        let known = versions(&before);
        let changed: Vec<String> = versions(&lineup)
            .into_iter()
            .filter(|pack| !known.contains(pack))
            .map(|(id, ..)| id)
            .collect();
        if let Some(broken) = lineup
            .packs
            .broken
            .iter()
            .find(|broken| !before.packs.broken.contains(broken))
        {
            self.journal.tell(Update::Refused(broken.error.clone()));
        } else if !changed.is_empty() {
            self.journal.tell(Update::Notice(format!(
                "Loaded the pack {}; :packs picks one, and :rerun uses an edited one",
                changed.join(", ")
            )));
        }
        self.runner
            .iter_mut()
            .for_each(|runner| runner.take_lineup(lineup.clone()));
        Ok(())
    }

    pub(super) async fn debate(&mut self, finding: &FindingId, question: Option<String>) -> Result {
        if self.order.config.review.debate == DebateMode::Off {
            return Err(UserError::new(
                "debates are off",
                "set debate = \"on-demand\" in config.toml",
            ));
        }
        self.journal.review.settle();
        let review = &self.journal.review;
        let opening = review
            .findings
            .get(finding)
            .ok_or("it failed the check")
            .and_then(|finding| review.opening(finding, true, question));
        let opening = opening.map_err(|why| {
            UserError::new(
                format!("it cannot be debated now: {why}"),
                "wait for the panel, or mark it yourself",
            )
        })?;
        self.propose(Job::Again(Vec::new(), vec![opening])).await
    }

    /// Doubles each of the run's caps that has stopped a task. The other budgets are changed only
    /// in the settings.
    pub(super) async fn raise_cap(&mut self) -> Result {
        let (lineup, review) = (self.lineup().await?, &self.journal.review);
        let (tasks, limits): (Vec<_>, Vec<_>) = review
            .roster
            .stopped()
            .filter(|(_, limit)| limit.is_of_run())
            .unzip();
        let Some(first) = tasks.first() else {
            return Err(match review.roster.stopped().next() {
                Some((_, limit)) => UserError::new(
                    format!("{limit} has no room for more"),
                    "raise it in config.toml, and resume the run",
                ),
                None => UserError::new("the cap has stopped nobody", "there is nothing to do"),
            });
        };
        let Policy {
            mut run_tokens,
            mut run_usd,
            ..
        } = review.policy;
        if limits.contains(&Limit::RunTokens) {
            run_tokens = run_tokens.saturating_mul(2).max(
                review
                    .roster
                    .charged
                    .saturating_add(self.estimate(&lineup, &[*first])),
            );
        }
        if limits.contains(&Limit::RunUsd) {
            run_usd = run_usd.map(|usd| usd * 2.0);
        }
        self.propose(Job::Again(
            tasks,
            vec![ReviewEvent::CapRaised {
                run_tokens,
                run_usd,
            }],
        ))
        .await
    }
}
