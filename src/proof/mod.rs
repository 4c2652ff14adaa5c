//! Runs reproductions and the project's own tests, in throwaway copies of the code.
//!
//! Nothing here talks to a model. The engine gets a reproduction from a reviewer, and hands it to a
//! [`Runner`], so that the result is something we have seen and not something a model reports.
//!
//! | Module | Job |
//! |---|---|
//! | `local` | The runner of this machine: which runs are made, and what outcome follows |
//! | `trial` | Runs one reproduction on one version of the code, once or twice |
//! | `workspace` | Gets everything ready, and makes one run in one copy |
//! | `copies` | Reads the head and the base, writes them to disk, and undoes what a run has done |
//! | `toolchains` | Makes the user's Python, Node, Cargo and Go work on a copy |
//! | `setup`, `command` | Run the user's `setup`, and any one command in the sandbox |
//! | `checks` | Tells a result that shows something from one that only seems to |
//! | `instructions`, `survey` | Say what was found, to a model and to the user |

mod checks;
mod command;
mod copies;
mod instructions;
mod local;
mod paths;
mod repository;
mod runner;
mod setup;
mod survey;
mod toolchains;
mod trial;
mod workspace;

#[cfg(any(test, fuzzing))]
pub use checks::{check_new_files, check_output};
pub use local::LocalRunner;
pub use repository::repository_names;
pub use runner::{BUILD_TOO_SLOW, Experiment, Runner, Suggestion, TestResults};
pub use survey::Survey;
#[cfg(any(test, fuzzing))]
pub use toolchains::check_project_file;
