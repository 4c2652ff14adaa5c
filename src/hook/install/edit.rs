//! The changes that installing or removing a hook makes to the user's files. They are worked out
//! first, so that they can be shown before any is made.

use std::fs;
use std::path::PathBuf;

use crate::hook::files::{self, failed};
use crate::model::UserError;

pub enum Edit {
    Write {
        path: PathBuf,
        text: String,
        /// The part of `text` that the user is shown. The rest can hold keys.
        shown: String,
        /// The mode of the file, if it is new.
        mode: u32,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    Delete(PathBuf),
}

impl Edit {
    pub fn describe(&self) -> String {
        match self {
            Self::Write { path, shown, .. } => {
                let mut text = format!("Add to {}:\n", path.display());
                for line in shown.lines() {
                    text += &format!("    {line}\n");
                }
                text
            }
            Self::Rename { from, to } => {
                format!("Rename {} to {}.\n", from.display(), to.display())
            }
            Self::Delete(path) => format!("Delete {}.\n", path.display()),
        }
    }

    pub fn apply(&self) -> Result<(), UserError> {
        match self {
            Self::Write {
                path, text, mode, ..
            } => files::replace(path, text.as_bytes(), *mode),
            Self::Rename { from, to } => fs::rename(from, to).map_err(failed("rename", from)),
            Self::Delete(path) => fs::remove_file(path).map_err(failed("delete", path)),
        }
    }
}
