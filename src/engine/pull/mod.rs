//! What a run exchanges with the forge when its change is a pull request.

pub mod conversation;
pub mod posting;
pub mod team_marks;
