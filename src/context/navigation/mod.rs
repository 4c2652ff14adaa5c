//! Follows the code of the reviewed revision for a person: which names a line has, where a name is
//! defined, and where it is used.
//!
//! This is a search by name, not a compiler. It returns every candidate, the likeliest first, and
//! the person chooses. Nothing that is read here goes to a reviewer, so excluded files count too.
//! Everything here runs git or a parser, and belongs on a worker thread.

mod names;
mod revision;
mod search;

pub use names::{Name, names_on_line};
pub use revision::{NavigationError, Revision};
pub use search::{Candidates, Location, find_definitions, find_uses};
