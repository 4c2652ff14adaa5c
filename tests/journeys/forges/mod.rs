//! Pull requests, against fakes of GitHub and GitLab.

mod conversation;
mod own_words;
mod posting;
mod proof;
mod pulls;
mod replies;
mod rounds;
mod watching;
