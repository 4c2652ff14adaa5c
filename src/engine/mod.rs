//! Runs a review: loads the change, seats the panel, hands out tasks, and stores what comes back.
//!
//! It lives on a thread of its own. Everything else knows it only through a [`RunHandle`].

mod answer;
mod briefing;
mod consent;
mod demo;
mod forecast;
mod handle;
mod inheritance;
mod journal;
mod leftover;
mod lineup;
mod lookout;
mod meter;
mod minutes;
mod opening;
mod panel;
mod plan;
mod pull;
mod relatives;
mod remote;
mod reuse;
mod runner;
mod seating;
mod session;
mod surroundings;
mod task;
mod team_marks;
mod treasury;

pub use demo::demo;
pub use handle::{Command, Proposal, ProposedSeat, RunHandle, Update, review};
pub use journal::{annotate, publish};
#[cfg(feature = "workers")]
pub use opening::redactor;
pub use plan::{Plan, PlannedSeat, plan};
pub use pull::{post, take_answers};
pub use remote::{CockpitVerdict, Cursor, Remote, RunNews};

pub use crate::change::{FileText, Rewrite, Selection, Target, Texts};
use crate::config::{Config, Folders, ReviewerSettings};
pub use crate::context::Sources;
use crate::model::ChangeInfo;
use crate::reviewers::Reviewer;
use std::sync::Arc;

/// `rest` gives the paths and authors.
pub fn selection_of(opened: crate::forge::Opened, rest: Selection) -> Selection {
    Selection {
        cwd: opened.folder,
        target: Target::Pull {
            pull: Box::new(opened.pull),
            merge_base: opened.merge_base,
        },
        ..rest
    }
}

/// What a handle is opened on.
#[derive(Clone)]
pub enum Subject {
    /// A change, which is loaded anew.
    Change { selection: Selection, start: Start },
    /// A stored run, or the latest. With `resume`, what is unfinished is run.
    Run { id: Option<String>, resume: bool },
    /// A run on a server, or its latest. `cwd` may be in a clone of its repository.
    Remote {
        remote: Remote,
        id: Option<String>,
        cwd: std::path::PathBuf,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// Only on [`Command::Rerun`].
    Never,
    /// Goes on with this panel's run of this revision, if it is the latest of its series.
    OrResume,
    Afresh,
    /// In a series of its own, which inherits nothing and hands nothing on.
    AsTrial,
}

/// What to do about a detected agent that the user has not agreed to pay for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unconfirmed {
    Ask,
    LeaveOut,
    /// Asking for a review by name is agreement.
    Seat,
}

#[derive(Clone)]
pub struct Order {
    pub subject: Subject,
    pub config: Config,
    pub folders: Folders,
    pub panel: PanelChoice,
    pub unconfirmed: Unconfirmed,
    /// Whether the change goes to the user's own screen: file by file, and with its secrets.
    pub on_screen: bool,
}

pub trait Dispatch: std::fmt::Debug + Send + Sync {
    fn reviewer(&self, settings: &ReviewerSettings, info: &ChangeInfo) -> Arc<dyn Reviewer>;
}

#[derive(Clone, Debug, Default)]
pub struct PanelChoice {
    /// Seat only these, by name.
    pub reviewers: Vec<String>,
    /// Dealt to the voters in turn, in place of their own.
    pub packs: Vec<String>,
    pub council: bool,
    /// Whether they are told nothing of other reviews, which could give away what they are tested
    /// on.
    pub is_blind: bool,
    /// Whether what the author of a pull request says in its favour is passed over.
    pub is_gate: bool,
    /// Whether every hunk is read afresh.
    pub full: bool,
    /// What they are told beside what is found by itself.
    pub sources: Sources,
    /// Present if the configured reviewers run on other hosts.
    pub dispatch: Option<Arc<dyn Dispatch>>,
    /// The demo's reviewers, with the length of one beat of their script.
    pub scripted: Option<std::time::Duration>,
}
