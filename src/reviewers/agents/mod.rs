//! The agent CLIs. Each is one [`Cli`] entry and a parser for its stream.

mod claude;
mod codex;
mod gemini;
#[cfg(test)]
mod tests;

use futures_util::future::BoxFuture;

use super::process::Launch;
use super::stream::{self, Parser};
use super::{Call, Failure, Reviewer, environment};
use crate::config::{Agent, ReviewerSettings, family_named, family_of_model};
use crate::contract::Family;

/// An agent's own system prompt and tools, a few files read, and the answer.
const OVERHEAD_TOKENS: u64 = 25_000;

pub struct Cli {
    /// Also the name of its binary.
    pub agent: Agent,
    /// Whose models it runs, unless it is pointed elsewhere.
    family: &'static str,
    /// What it needs of the environment to find its own login.
    pub variables: &'static [&'static str],
    /// Where it takes a key from, and then the address that the key is for.
    pub key_variables: &'static [&'static str],
    pub url_variable: Option<&'static str>,
    pub login: Login,
    pub login_hint: &'static str,
    /// Adds the arguments that make it a headless, read-only reviewer.
    prepare: fn(&mut Launch, &ReviewerSettings, &Call) -> std::io::Result<()>,
    parser: fn() -> Box<dyn Parser>,
}

/// How to learn whether there is a stored login, and who is billed through it.
#[derive(Clone, Copy)]
pub enum Login {
    Command(&'static [&'static str], fn(&str) -> Option<String>),
    Files(fn() -> Option<String>),
}

pub fn cli(agent: Agent) -> Option<&'static Cli> {
    match agent {
        Agent::Claude => Some(&claude::CLI),
        Agent::Codex => Some(&codex::CLI),
        Agent::Gemini => Some(&gemini::CLI),
        Agent::Command => None,
    }
}

/// The family follows the model. Only an agent that talks to its own vendor tells it by itself.
pub fn family_of(settings: &ReviewerSettings) -> Family {
    let model = settings.model.as_deref().unwrap_or_default();
    let by_agent =
        cli(settings.agent).filter(|_| settings.base_url.is_none() || model.is_empty()).map(|cli| cli.family.into());
    settings.family.as_deref().map(family_named).or(family_of_model(model)).or(by_agent).unwrap_or_else(Family::unknown)
}

pub struct AgentReviewer {
    pub cli: &'static Cli,
    pub settings: ReviewerSettings,
}

impl AgentReviewer {
    fn launch(&self, call: &Call) -> std::io::Result<Launch> {
        let Self { cli, settings } = self;
        let mut command = settings.command.iter().map(Into::into);
        let mut launch = Launch {
            program: command.next().unwrap_or_else(|| cli.agent.to_string().into()),
            args: command.collect(),
            cwd: call.request.checkout.clone(),
            env: environment::allowing(cli.variables.iter().copied().chain(settings.env.iter().map(String::as_str))),
            stdin: call.request.prompt.clone(),
        };
        if let Some((name, url)) = cli.url_variable.zip(settings.base_url.as_ref()) {
            launch.set(name, url);
        }
        (cli.prepare)(&mut launch, settings, call)?;
        Ok(launch)
    }
}

impl Reviewer for AgentReviewer {
    fn answer<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let launch =
                self.launch(&call).map_err(|error| Failure::new(format!("cannot prepare its folder: {error}")))?;
            stream::converse(launch, Some((self.cli.parser)()), call).await.map_err(|failure| match failure.is_login {
                true => Failure { reason: format!("{}; {}", failure.reason, self.cli.login_hint), ..failure },
                false => failure,
            })
        })
    }

    fn overhead_tokens(&self) -> u64 {
        OVERHEAD_TOKENS
    }
}
