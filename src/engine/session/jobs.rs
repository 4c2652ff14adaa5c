//! Starts work: seats the panel, asks for consent, and hands the tasks to a runner.

use super::*;

impl Session {
    pub(super) fn tasks(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<TaskId> {
        self.journal
            .review
            .roster
            .tasks
            .iter()
            .filter(|(_, task)| is_wanted(task))
            .map(|(id, _)| *id)
            .collect()
    }

    pub(super) fn estimate(&self, lineup: &Lineup, tasks: &[TaskId]) -> u64 {
        let review = &self.journal.review;
        let tasks = tasks.iter().filter_map(|id| review.roster.tasks.get(id));
        let estimate = |task: &Task| {
            let seat = review
                .roster
                .seat(&task.reviewer)
                .filter(|seat| seat.is_model())?;
            Some(lineup.estimate(&self.journal, seat, &task.hunks, task.hearing.is_some()))
        };
        tasks.filter_map(estimate).sum()
    }

    pub(super) async fn lineup(&mut self) -> Result<Lineup> {
        if let Some(lineup) = &self.lineup {
            return Ok(lineup.clone());
        }
        let mut lineup =
            Lineup::gather(&self.order, Arc::clone(&self.change), self.stored.is_some()).await;
        consent::screen(&self.journal.store, &self.order, &mut lineup)?;
        lineup.route(&self.journal)?;
        Ok(self.lineup.insert(lineup).clone())
    }

    /// Does `job` now, unless it would spend money that the user has not agreed to.
    pub(super) async fn propose(&mut self, job: Job) -> Result {
        let lineup = self.lineup().await?;
        let seats = self.panel(&lineup)?;
        if self.journal.context.is_none() && seats.iter().any(Seat::is_model) {
            self.gather();
            self.waiting
                .retain(|known| !matches!((known, &job), (Job::NewRun, Job::NewRun)));
            self.waiting.push(job);
            return Ok(());
        }
        if matches!(job, Job::NewRun) {
            inheritance::take_readings(&mut self.journal, &lineup, &seats)?;
        }
        if self.order.unconfirmed != Unconfirmed::Ask
            || !consent::is_needed(&self.journal.store, &lineup, &seats)?
        {
            return self.perform(job, lineup);
        }
        let estimate = |event: ReviewEvent| {
            let ReviewEvent::TaskPlanned {
                reviewer, hunks, ..
            } = event
            else {
                return None;
            };
            Some(
                lineup.estimate(
                    &self.journal,
                    seats
                        .iter()
                        .find(|seat| seat.voter && seat.name == reviewer)?,
                    &hunks,
                    false,
                ),
            )
        };
        let estimated_tokens = match &job {
            Job::NewRun => seat_panel(&self.journal, &lineup, seats.clone())
                .into_iter()
                .filter_map(estimate)
                .sum(),
            Job::Again(tasks, _) => self.estimate(&lineup, tasks),
        };
        let proposal = consent::proposal(
            &lineup,
            &seats,
            estimated_tokens,
            &self.order.config.policy(),
        );
        self.journal.tell(Update::Proposal(proposal));
        self.proposed = Some(job);
        Ok(())
    }

    pub(super) fn hear_consent(&mut self, is_given: bool) -> Result {
        let (Some(job), Some(lineup)) = (self.proposed.take(), self.lineup.clone()) else {
            return Ok(());
        };
        if !is_given {
            self.journal.tell(Update::Idle);
            return Ok(());
        }
        let seats = self.panel(&lineup)?;
        consent::record(&mut self.journal.store, &lineup, &seats)?;
        self.perform(job, lineup)
    }

    /// The seats of the run, or those that a new one would have.
    pub(super) fn panel(&self, lineup: &Lineup) -> Result<Vec<Seat>> {
        if self.journal.review.run.is_some() {
            return Ok(self.journal.review.roster.seats.clone());
        }
        lineup.panel(&self.order, &self.change.info)
    }

    pub(super) fn perform(&mut self, job: Job, lineup: Lineup) -> Result {
        let run = self
            .journal
            .review
            .run
            .clone()
            .unwrap_or_else(|| random_id('r').into());
        let notices = lineup.notices(&self.panel(&lineup)?, &self.order)?;
        let notices = notices
            .into_iter()
            .map(|message| ReviewEvent::Warning { message });
        let lock = if self.runner.is_none() {
            Some(self.lock(&run)?)
        } else {
            None
        };
        match job {
            Job::NewRun => {
                let carried = inheritance::carry(&mut self.journal, &lineup)?;
                let (seats, policy, review) = (
                    self.panel(&lineup)?,
                    self.order.config.policy(),
                    &self.journal.review,
                );
                if lineup.deals_packs() {
                    let dealt = seats
                        .iter()
                        .filter(|seat| seat.voter)
                        .map(|seat| (seat.name.to_string(), (seat.pack.clone(), None)));
                    self.journal.store.set_leads(
                        self.journal.series,
                        &dealt.chain(lineup.leads.clone()).collect(),
                    )?;
                }
                let mut events = vec![ReviewEvent::ReviewStarted {
                    run: run.clone(),
                    policy: policy.clone(),
                    scripted: lineup.is_scripted(),
                }];
                let warning = panel_warning(review, &seats, policy.quorum);
                events.extend(seat_panel(&self.journal, &lineup, seats));
                events.extend(notices);
                events.extend(warning.into_iter().chain(carried));
                events.extend(lineup.packs.lacking.iter().map(|error| ReviewEvent::Hole {
                    reason: format!(
                        "nobody has checked a pack that .swisscheese.toml asks for: {error}"
                    ),
                }));
                self.journal
                    .begin(&run, &lineup.digest(&self.order, &self.change)?, events)?;
                self.note_opened(&run)?;
            }
            Job::Again(tasks, mut events) => {
                if let Some(runner) = &mut self.runner {
                    runner.try_all_accounts_again();
                }
                self.journal.read_events(&run)?;
                if lock.is_some() {
                    events.extend(self.journal.review.interruption());
                }
                events.extend(notices);
                for (
                    task,
                    Task {
                        reviewer,
                        hunks,
                        hearing,
                        state,
                        ..
                    },
                ) in self
                    .journal
                    .review
                    .roster
                    .tasks
                    .iter()
                    .filter(|(id, _)| tasks.contains(id))
                {
                    // Queueing a task voids its last result, so first make sure that it can run.
                    let seat = self
                        .journal
                        .review
                        .roster
                        .seat(reviewer)
                        .filter(|_| *state == TaskState::Done);
                    seat.map(|seat| lineup.member(seat)).transpose()?;
                    events.push(ReviewEvent::TaskPlanned {
                        task: *task,
                        reviewer: reviewer.clone(),
                        hunks: hunks.clone(),
                        hearing: hearing.clone(),
                    });
                }
                self.journal.record(events)?;
            }
        }
        if let Some(lock) = lock {
            self.runner = Some(Runner::new(
                &mut self.journal,
                &run,
                lock,
                lineup,
                &self.order,
                self.news.clone(),
            )?);
        }
        Ok(())
    }

    pub(super) fn lock(&mut self, run: &RunId) -> Result<RunLock> {
        self.journal.store.sweep();
        self.journal
            .store
            .folder(run)
            .lock()?
            .ok_or_else(run_elsewhere)
    }
}
