//! Decides which reproductions come along with a finding.
//!
//! One that has shown the defect always does, since it says whether the defect is gone. Any other
//! comes along for as long as a new try would be paid for in vain.

use crate::model::{ChangeInfo, ProofRecord, ProofStage};

/// The record as the new run has it, or `None` if a new test is worth a try. `is_code_unchanged`
/// says that the finding's hunks, and the definitions that they use, are as they were.
pub fn carried_record(
    record: &ProofRecord,
    last: &ChangeInfo,
    current: &ChangeInfo,
    is_code_unchanged: bool,
) -> Option<ProofRecord> {
    // Nothing was paid, and the new run may have the budget for it.
    if record.stage == ProofStage::Unasked {
        return None;
    }
    // The revision of some paths says nothing about the other files, which a test also runs.
    let is_whole = current.only_paths.is_empty() || last.tip == current.tip;
    if last.revision == current.revision && is_whole {
        return Some(record.clone());
    }
    let is_settled = is_code_unchanged && record.stage == ProofStage::Done;
    if !record.proof.shows_defect() && !is_settled {
        return None;
    }
    Some(ProofRecord {
        is_from_earlier_revision: true,
        replay: None,
        ..record.clone()
    })
}
