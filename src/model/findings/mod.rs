//! What reviewers find, and what happens to it: debates, marks, and later revisions.

pub mod annotation;
pub mod carry_over;
pub mod claim_key;
pub mod code_hash;
pub mod debate;
pub mod defect_line;
pub mod finding;
pub mod heat;
pub mod other_reports;
pub mod proof;
pub mod proof_record;
pub mod proof_text;
pub mod signer;
pub mod support;
pub mod thread_draft;
