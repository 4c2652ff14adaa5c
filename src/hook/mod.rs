//! Reviews when a coding agent finishes its turn, or before a push.
//!
//! An agent's hook is written into the user's own settings for that agent, and not into the
//! repository. So it reaches every work tree and subfolder, and no teammate. It then fires in all
//! repositories, and the [`Registry`] says which of them the user has agreed to have reviewed.
//!
//! [`install`] writes and removes the hooks, and [`run`] is what they start.

mod agent_shell;
mod files;
mod install;
mod kind;
mod registry;
mod run;

pub use agent_shell::refuse_agent;
#[cfg(any(test, fuzzing))]
pub use install::fuzz::check_settings;
pub use install::{Installation, problems, remove};
pub use kind::HookKind;
pub use registry::Registry;
pub use run::{after_turn, before_push};
