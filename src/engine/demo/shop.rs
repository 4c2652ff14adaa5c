//! The repository that the demo reviews: a small shop, with a branch that adds coupons.
//!
//! It is a real repository, so that the cockpit can follow the code into files that the change
//! leaves alone. `base.patch` creates the shop, and `sample.patch` is the change.

use std::path::Path;

use crate::change::{Selection, Target};
use crate::git::{GitError, ScratchRepo};

const BASE: &str = include_str!("base.patch");
const CHANGE: &str = include_str!("sample.patch");

/// The commit message. The script's summary points out where the code falls short of it.
const MESSAGE: &str = "Add coupon codes to checkout

A customer can enter a code for a percentage off, before tax. Each coupon has a
number of uses. Expired codes are refused, and no discount is above 50%.

The totals move out of the cart, since the checkout page will show them too.";

/// With one of these set, git would read the user's repository in place of the shop.
const REDIRECTING_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
];

/// Creates the shop inside `scratch`, and selects its change. If git cannot be used, the change is
/// shown as a patch, which lacks only the files around it.
pub fn create(scratch: &Path) -> Selection {
    let folder = scratch.join("shop");
    let is_set = |name: &&str| std::env::var_os(name).is_some();
    if !REDIRECTING_VARIABLES.iter().any(is_set) {
        match create_repository(&folder) {
            Ok(()) => return select(&folder, Target::Revision("HEAD".into())),
            Err(error) => tracing::warn!(%error, "cannot create the demo's repository"),
        }
    }
    let patch = Target::Patch {
        name: "sample".into(),
        bytes: CHANGE.into(),
    };
    select(scratch, patch)
}

fn select(cwd: &Path, target: Target) -> Selection {
    Selection {
        cwd: cwd.to_owned(),
        target,
        ..Selection::default()
    }
}

fn create_repository(folder: &Path) -> Result<(), GitError> {
    let repo = ScratchRepo::create(folder)?;
    repo.commit_patch(BASE, "Open the shop")?;
    repo.start_branch("coupons")?;
    repo.commit_patch(CHANGE, MESSAGE)
}
