//! A secret that was found: where it is, what it is, and why it counts as one.

use std::ops::Range;

/// Why a value counts as a secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// A vendor's prefix, or a shape that only a secret has.
    Format,
    /// The name, argument, flag or header that the value is assigned to.
    Context,
    /// The value only looks random. Nothing else suggests a secret.
    Randomness,
}

#[derive(Debug)]
pub struct Secret {
    /// A description with its article, such as "a GitHub token".
    pub name: &'static str,
    /// The byte range of the value, without its name or quotes.
    pub range: Range<usize>,
    pub basis: Basis,
    /// Whether to report this as a finding. False for values that are hidden only as a precaution.
    pub should_report: bool,
}

impl Secret {
    /// A value that is known from elsewhere to be a secret.
    pub fn known(range: Range<usize>) -> Self {
        Self {
            name: "a known secret",
            range,
            basis: Basis::Context,
            should_report: false,
        }
    }

    /// A value that is hidden only for how it looks.
    pub(super) fn random(range: Range<usize>) -> Self {
        Self {
            name: "a random string",
            range,
            basis: Basis::Randomness,
            should_report: false,
        }
    }

    /// A value whose name or place says that it is a secret.
    pub(super) fn credential(range: Range<usize>, is_plausible: bool) -> Self {
        Self {
            name: "a hard-coded credential",
            range,
            basis: Basis::Context,
            should_report: is_plausible,
        }
    }
}
