//! Pull requests, against fakes of GitHub and GitLab.

mod conversation;
mod posting;
mod pulls;
mod watching;
