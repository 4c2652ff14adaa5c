//! Identifiers, each a type of its own so that they cannot be mixed up.
//!
//! This program makes all of them. None comes from a reviewer.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares a newtype around a string.
macro_rules! string_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<String> + AsRef<std::path::Path>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

string_id!(
    /// One review of one revision.
    RunId
);
string_id!(
    /// The id of a raw finding, unique in the store. A merged finding uses the id of its earliest
    /// source.
    FindingId
);
string_id!(
    /// A person's comment.
    CommentId
);
string_id!(
    /// What a person has asked a reviewer about.
    TopicId
);
string_id!(
    /// The name of a panelist.
    ReviewerName
);
string_id!(
    /// Who trained a model.
    Family
);
string_id!(
    /// What a finding is about: a built-in category, or one that a pack declares.
    Category
);

impl Family {
    /// All models of unknown origin count as this one family.
    pub fn unknown() -> Self {
        Self::from("unknown")
    }
}

impl Category {
    pub const SECURITY: &str = "security";
    pub const CORRECTNESS: &str = "correctness";
    pub const BUILT_IN: [&str; 10] = [
        Self::SECURITY,
        Self::CORRECTNESS,
        "performance",
        "style",
        "test-coverage",
        "compatibility",
        "accessibility",
        "dependencies",
        "maintainability",
        "product",
    ];
}

/// A new id of six characters after `prefix`, from an alphabet without look-alikes.
pub fn random_id(prefix: char) -> String {
    const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let random = std::iter::repeat_with(|| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]));
    std::iter::once(prefix).chain(random.take(6)).collect()
}

/// One reviewer's work on one batch of hunks, numbered within its run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct TaskId(pub u32);

/// A short hash of a hunk's path and text, unique within its change.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
pub struct HunkId(pub u32);

impl fmt::Display for HunkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for HunkId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u32::from_str_radix(text.trim(), 16).map(Self)
    }
}

impl From<HunkId> for String {
    fn from(id: HunkId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for HunkId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
