//! What a route is worked out from: the machine, and one reviewer's settings.

use super::machine::Machine;
use super::variables::Variables;
use crate::config::ReviewerSettings;
use crate::model::UserError;

pub struct RouteInputs<'a> {
    pub machine: &'a Machine,
    pub reviewer: &'a ReviewerSettings,
    /// The variable in the reviewer's `env` that holds its key. It is known to be set.
    pub key_variable: Option<&'a str>,
    /// The output of the agent's login status command, if it has one and it succeeded.
    pub login_status: Option<&'a str>,
    /// Whether the agent was auto-detected rather than configured. A detected agent with no login
    /// may take its vendor's key from the shell. A configured reviewer must name it.
    pub is_detected: bool,
    pub is_sandboxed: bool,
}

impl RouteInputs<'_> {
    /// The variables that the reviewer lists in `env`. A reviewer with its own `base_url` sees no
    /// others.
    pub(super) fn reviewer_variables(&self) -> Variables {
        let mut variables = Variables::default();
        for name in &self.reviewer.env {
            if let Some(value) = self.machine.shell.get(name) {
                variables.set(name, value);
            }
        }
        variables
    }

    pub(super) fn base_url(&self) -> Option<&str> {
        self.reviewer.base_url.as_ref().map(|url| url.text.as_str())
    }

    /// The values that the reviewer's `command` gives to any of `options`.
    pub(super) fn option_values(&self, options: &[&str]) -> Vec<&str> {
        let words = &self.reviewer.command;
        let mut values = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let (option, value) = match word.split_once('=') {
                Some((option, value)) => (option, Some(value)),
                None => (word.as_str(), words.get(index + 1).map(String::as_str)),
            };
            if options.contains(&option)
                && let Some(value) = value
            {
                values.push(value);
            }
        }
        values
    }

    /// Refuses a reviewer that names a key, if the agent's own settings choose a `provider` that
    /// does not take that key.
    pub(super) fn refuse_named_key(&self, provider: &str) -> Result<(), UserError> {
        let Some(key) = self.key_variable else {
            return Ok(());
        };
        Err(UserError::new(
            format!(
                "its own settings send the code to {provider}, \
                 which does not take this reviewer's {key}"
            ),
            format!("take {key} out of `env`, or name the server that it is for in `base_url`"),
        ))
    }
}
