//! Why a call gave no answer, and whether another try could.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::contract::Limit;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    pub cause: Cause,
    /// Whether the request was turned away before it got to a model.
    pub is_unbilled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// The agent has no working login.
    Login,
    /// A rate limit, an overloaded server or a dropped connection, with the wait that the server asked for.
    Passing(Option<Duration>),
    Budget(Limit),
    /// The agent stopped itself at the dollars that it was allowed.
    SpendCap,
    Other,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self::of(Cause::Other, reason)
    }

    pub fn of(cause: Cause, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), cause, is_unbilled: cause == Cause::Login }
    }

    pub(super) fn unbilled(self) -> Self {
        Self { is_unbilled: true, ..self }
    }

    /// Agents tell their faults in prose, so the cause is read from that where it is not known.
    pub(super) fn diagnosed(self) -> Self {
        static SIGNS: LazyLock<[(Regex, Cause); 4]> = LazyLock::new(|| {
            let signs = [
                (r"\b401\b|not logged in", Cause::Login),
                (r"usage limit|insufficient.quota|credit balance|output.token", Cause::Other),
                (
                    r"\b(429|50[0234]|529)\b|rate.limit|overloaded|disconnected|connection (reset|closed)|finish.reason",
                    Cause::Passing(None),
                ),
                // Last, since a rate limit often names the key that has reached it.
                (r"api.key|authenticat|auth (method|type)|unauthorized", Cause::Login),
            ];
            signs.map(|(pattern, cause)| (Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid"), cause))
        });
        let found = SIGNS.iter().find(|(signs, _)| self.cause == Cause::Other && signs.is_match(&self.reason));
        let cause = found.map_or(self.cause, |(_, cause)| *cause);
        let is_limited = matches!(cause, Cause::Passing(_)) && self.reason.to_lowercase().contains("rate limit");
        Self { cause, is_unbilled: self.is_unbilled || cause == Cause::Login || is_limited, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_that_names_a_key_is_no_failed_login() {
        let causes = ["429 rate limit for api_key", "invalid API key"].map(|said| Failure::new(said).diagnosed().cause);
        assert_eq!(causes, [Cause::Passing(None), Cause::Login]);
    }
}
