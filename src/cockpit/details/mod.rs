//! Parts of a review written out as styled text. They are here because both the panes and the
//! overlays show them.

pub mod code;
mod debate;
pub mod finding;
pub mod fix;
pub mod history;
pub mod overview;
pub mod proof;
pub mod summary;
pub mod thread;
