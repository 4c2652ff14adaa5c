//! Pull requests, against fakes of GitHub and GitLab.

mod posting;
mod pulls;
mod watching;
