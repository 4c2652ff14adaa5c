//! What the app asks the event loop to do. Effects are data, so tests can inspect them.

use crate::change::ShownFile;
use crate::cockpit::highlight::Request;
use crate::cockpit::navigator;
use crate::engine::Command;

#[derive(Debug, PartialEq)]
pub enum Effect {
    Engine(Command),
    Highlighter(Request),
    Navigator(navigator::Request),
    /// Looks for moved and re-spaced blocks in the loaded change, on a thread of its own.
    FindFolds,
    Copy(String),
    LoadTheme(String),
    RunExternal(ExternalTask),
    Leave(Leave),
}

/// A reason to give the terminal back for a while.
#[derive(Debug, PartialEq)]
pub enum ExternalTask {
    /// Opens the user's editor.
    Edit(CodeToEdit),
    /// Lets the user work on this text in their editor.
    Compose(String),
    Suspend,
}

#[derive(Debug, PartialEq)]
pub struct CodeToEdit {
    pub file: ShownFile,
    pub line: u32,
    /// Names the version for the user, such as "at 1a2b3c4".
    pub version: String,
}

/// Why the cockpit closed.
#[derive(Clone, Debug, PartialEq)]
pub enum Leave {
    /// To have every voter review with this pack or, for `None`, with its own.
    WithPack(Option<String>),
    Quit,
    ForDemo,
    /// To open the change again as it is now.
    Reload,
}
