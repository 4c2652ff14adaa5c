//! The types that every other module speaks in. No I/O and no policy.
//!
//! Events and annotations are stored as their JSON, so a field may be added with a default, and
//! never renamed.

mod annotation;
mod change;
mod code_hash;
mod context;
mod cost;
mod debate;
mod event;
mod finding;
mod heat;
mod ids;
mod panel;
mod pull;
mod report;
mod request;
mod revision;
mod stats;
mod text;

pub use annotation::*;
pub use change::*;
pub use code_hash::*;
pub use context::*;
pub use cost::*;
pub use debate::*;
pub use event::*;
pub use finding::*;
pub use heat::*;
pub use ids::*;
pub use panel::*;
pub use pull::*;
pub use report::*;
pub use request::*;
pub use revision::*;
pub use stats::*;
pub use text::*;

/// An error that can tell the user what to do next.
pub trait Hint: std::error::Error {
    fn hint(&self) -> String;
}

/// What every typed error becomes on its way to the user: the cause, and the next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserError {
    pub cause: String,
    pub hint: String,
}

impl UserError {
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: hint.into(),
        }
    }
}

impl std::fmt::Display for UserError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}; {}", self.cause, self.hint)
    }
}

impl<E: Hint> From<E> for UserError {
    fn from(error: E) -> Self {
        Self::new(error.to_string(), error.hint())
    }
}

/// Declares an enum whose variants have one kebab-case name in JSON, TOML, on the command line and
/// on screen.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name { $($body)* }
    };
}
pub(crate) use words;
