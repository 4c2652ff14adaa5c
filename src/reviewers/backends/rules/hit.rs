//! One place at which a rule applies.

use crate::model::{Place, Severity};

pub struct Hit {
    pub place: Place,
    pub quote: String,
    /// The text that replaces `{}` in the rule's claim.
    pub subject: String,
    /// Overrides the rule's severity, if set.
    pub severity: Option<Severity>,
}
