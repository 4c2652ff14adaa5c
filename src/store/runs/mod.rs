//! Series and their runs, and the two logs that a review is computed from: a run's events, and
//! people's annotations.

mod annotations;
mod events;
mod fixes;
mod lookup;
mod projections;
mod pruning;
mod revisions;
mod series;
mod writing;

use rusqlite::Connection;

pub use lookup::RunEntry;
pub use pruning::MarkedBranch;
pub use revisions::StoredRevision;
pub use series::PrimaryPacks;
pub(super) use series::{default_branch_base, repository_of};

use super::Result;
use crate::model::RunId;

/// The row of a run in the database. Later runs have higher numbers.
pub(super) fn run_number(db: &Connection, run: &RunId) -> Result<i64> {
    let mut select = db.prepare_cached("SELECT number FROM run WHERE id = ?")?;
    Ok(select.query_row([run.as_str()], |row| row.get(0))?)
}
