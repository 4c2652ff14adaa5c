//! What the store keeps for a fix beside its events: a name, a folder and a lock.
//!
//! A fix is not a run, and no list of runs has it. But it spends like one, so it has a name of the
//! same type, under which the ledger adds up its calls.

use std::fs::File;

use super::run_number;
use crate::model::{ReviewEvent, RunId, random_id};
use crate::store::error::file_error;
use crate::store::{Result, Store, columns};

/// Stands between a run's id and the rest of the name of its fix. The ledger's SQL has it too.
const NAME_SEPARATOR: &str = "-fix-";

impl Store {
    /// Makes up the name of a new fix of `run`.
    pub fn new_fix_id(run: &RunId) -> RunId {
        format!("{run}{NAME_SEPARATOR}{}", random_id('x')).into()
    }

    /// Takes the sole right to fix `run`. `None` while someone else has it.
    pub fn lock_fixing(&self, run: &RunId) -> Result<Option<File>> {
        self.try_lock_named(&format!("fix-{run}"))
    }

    /// The events of a run's fixes, in order.
    pub fn fix_events(&self, run: &RunId) -> Result<Vec<ReviewEvent>> {
        let mut select = self.db.prepare_cached(
            r#"SELECT body FROM event JOIN content ON content.id = content
               WHERE run = ? AND body GLOB '{"type":"fix",*' ORDER BY seq"#,
        )?;
        let number = run_number(&self.db, run)?;
        let events = select.query_and_then([number], |row| columns::json(row, 0))?;
        events.collect()
    }

    /// Removes the prompts and logs of the fixes of these runs.
    pub(super) fn remove_fix_folders(&self, runs: &[RunId]) -> Result<()> {
        let folder = self.folder.join("runs");
        if !folder.exists() {
            return Ok(());
        }
        for entry in folder.read_dir().map_err(file_error(&folder))?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some((run, _)) = name.split_once(NAME_SEPARATOR)
                && runs.contains(&run.into())
            {
                self.run_folder(&name.as_str().into()).remove()?;
            }
        }
        Ok(())
    }
}
