//! What a session on screen does for the history of its change.

use std::sync::Arc;

use super::Session;
use crate::engine::history::{self, HistoryRequest, HistorySubject};
use crate::engine::messages::Update;

impl Session {
    pub(super) fn start_reading_history(&mut self) {
        if !self.options.on_screen {
            return;
        }
        let subject = HistorySubject {
            data_folder: self.options.folders.data.clone(),
            series: self.log.series(),
            related_series: self.related_runs.first().map(|run| run.series),
            shown: Arc::clone(&self.change),
            redacted: Arc::clone(self.log.change()),
            redactor: Arc::clone(self.log.redactor()),
            is_stored: self.stored_run.is_some(),
        };
        let updates = self.updates.downgrade();
        let reply = move |update| updates.send(Update::History(update));
        self.history = Some(history::spawn(subject, reply));
    }

    pub(super) fn read_history(&self, request: HistoryRequest) {
        if let Some(history) = &self.history
            && history.send(request).is_err()
        {
            tracing::debug!("the thread that reads the history has stopped");
        }
    }

    /// Records that the user has had this revision on screen until now. If that fails, the next
    /// visit only shows more as new.
    pub(super) fn end_look(&mut self) {
        if self.history.take().is_none() {
            return;
        }
        let series = self.log.series();
        let change = Arc::clone(self.log.change());
        if let Err(error) = self.log.store_mut().end_look(series, &change) {
            tracing::warn!(%error, "cannot record that this revision was on screen");
        }
    }
}
