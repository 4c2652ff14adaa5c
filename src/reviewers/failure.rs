//! Why a call gave no answer, and whether another try could.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::Limit;
use crate::sandbox::process::{Process, ProcessError, Program};

/// The maximum length of an error message quoted from another program. Longer text is usually a
/// dump, such as an HTML page.
pub const MAX_ERROR_CHARS: usize = 2_000;

/// A call is not retried if its server asks for a longer wait than this.
pub const MAX_RETRY_WAIT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    pub cause: Cause,
    /// Whether the request was rejected before it reached a model, and so cost nothing.
    pub is_unbilled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// The agent has no working login.
    Login,
    /// The account's plan, quota or credit is used up. Unlike a rate limit, this does not clear
    /// within a run.
    UsageLimit,
    /// A rate limit, an overloaded server or a dropped connection, with the wait that the server
    /// asked for.
    #[serde(rename = "Passing")]
    Transient(Option<Duration>),
    /// One of our own budgets does not allow the call.
    Budget(Limit),
    /// The agent stopped itself on reaching its dollar cap.
    SpendCap,
    Other,
}

impl Cause {
    /// Whether the agent's other calls would be rejected too.
    pub fn stops_the_agent(self) -> bool {
        matches!(self, Self::Login | Self::UsageLimit)
    }
}

static USAGE_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"usage.limit",
        r"(hit|reached) your [\w -]{0,30}(limit|spend cap)",
        r"insufficient.(quota|credits|balance)",
        r"credit balance is too low|out of credits",
        r"exceeded your current quota|exhausted your (daily quota|capacity)",
        r"^quota exceeded\. check your plan",
    ])
});

static FAILED_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"not logged in|(log|sign) in again|no auth type is selected",
        r"(invalid|incorrect|missing) api.key|api.key (not valid|expired|is missing)",
        r"refresh token (has expired|was already used|was revoked)",
        r"credentials expired|invalid_grant",
        r"invalid authentication credentials",
        // The vendor has discontinued the kind of account that the user is logged in with.
        r"client is no longer supported|free tier (was|has been) discontinued",
    ])
});

static TRANSIENT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b(429|50[0234]|529)\b",
        r"rate.limit|overloaded|disconnected|connection (reset|closed)|finish.reason",
    ])
});

static HTTP_STATUS: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"(?:^|\b(?:status|http|api error)\W{1,3})([45]\d\d)\b"]));

/// A regex that matches any of `patterns`, in any letter case.
fn any_of(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", patterns.join("|"))).expect("the pattern is valid")
}

impl From<ProcessError> for Failure {
    fn from(error: ProcessError) -> Self {
        Self::new(error.to_string())
    }
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self::with_cause(Cause::Other, reason)
    }

    pub fn with_cause(cause: Cause, reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            cause,
            is_unbilled: cause.stops_the_agent(),
        }
    }

    pub(super) fn unbilled(self) -> Self {
        Self {
            is_unbilled: true,
            ..self
        }
    }

    /// Adds what the sandbox denied `process`, if anything.
    pub(super) fn with_sandbox_denial(mut self, process: &Process) -> Self {
        if let Some(denial) = process.sandbox_denial() {
            self.reason += &format!(" ({denial})");
        }
        self
    }

    /// Adds that the sandbox may be the cause. A program of the user's may work in their shell and
    /// fail here, without any sign of what it was denied.
    pub(super) fn with_sandbox_hint(mut self, program: &Program) -> Self {
        if program.sandbox.is_some() && self.cause == Cause::Other {
            self.reason += "; it ran in the sandbox, \
                where it may need files listed in `read` or servers in `hosts`";
        }
        self
    }

    /// Builds a usage-limit failure. `message` is the agent's own, and `resets_at` is in seconds
    /// since the Unix epoch.
    pub(super) fn usage_limit(message: &str, resets_at: Option<i64>) -> Self {
        let reset = match resets_at.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()) {
            Some(time) => format!(" until {}", time.strftime("%Y-%m-%d %H:%M UTC")),
            None => String::new(),
        };
        let message = message.trim_end_matches('.');
        let reason = format!("it is at its usage limit{reset}: {message}");
        Self::with_cause(Cause::UsageLimit, reason)
    }

    /// Classifies an error event of the agent's own, with the HTTP status if the event has a field
    /// for it.
    pub(super) fn from_event(status: Option<u64>, message: &str) -> Self {
        let status = status.or_else(|| HTTP_STATUS.captures(message)?[1].parse().ok());
        let is_rate_limit = message.to_lowercase().contains("rate limit");
        if status == Some(402) || (USAGE_LIMIT.is_match(message) && !is_rate_limit) {
            Self::usage_limit(message, None)
        } else if status == Some(401) || FAILED_LOGIN.is_match(message) {
            Self::with_cause(Cause::Login, message)
        } else if status == Some(429) || is_rate_limit {
            Self::with_cause(Cause::Transient(None), message).unbilled()
        } else if matches!(status, Some(408 | 500..=599)) || TRANSIENT.is_match(message) {
            Self::with_cause(Cause::Transient(None), message)
        } else {
            Self::new(message)
        }
    }

    /// Classifies the stderr of an agent that exited without an error event. Stderr can contain
    /// anything, so a match only triggers a retry. It never marks the call as unbilled or removes
    /// the agent from the panel.
    pub(super) fn from_crash(reason: String) -> Self {
        let cause = if TRANSIENT.is_match(&reason) {
            Cause::Transient(None)
        } else {
            Cause::Other
        };
        Self::with_cause(cause, reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_read_from_an_agents_error_event() {
        let transient = Cause::Transient(None);
        for (message, cause) in [
            ("429 rate limit for api_key", transient),
            ("You've hit your rate limit. Please wait", transient),
            ("Failed to refresh token: connection reset", transient),
            ("invalid API key", Cause::Login),
            ("unexpected status 401 Unauthorized", Cause::Login),
            (
                "Your access token could not be refreshed because your refresh token has expired.",
                Cause::Login,
            ),
            (
                "Qwen OAuth free tier was discontinued on 2026-04-15.",
                Cause::Login,
            ),
            ("You've hit your weekly limit", Cause::UsageLimit),
            (
                "Your workspace is out of credits. Add credits to continue.",
                Cause::UsageLimit,
            ),
            ("[API Error: 402 Payment required]", Cause::UsageLimit),
            (
                "cannot parse line 401 of authenticate.py, which sets api_key",
                Cause::Other,
            ),
        ] {
            assert_eq!(Failure::from_event(None, message).cause, cause, "{message}");
        }
    }

    #[test]
    fn a_usage_limit_says_when_it_resets_and_costs_nothing() {
        let failure = Failure::usage_limit("No more.", Some(1_893_456_000));
        assert_eq!(
            failure.reason,
            "it is at its usage limit until 2030-01-01 00:00 UTC: No more"
        );
        assert!(failure.is_unbilled);
    }
}
