//! The server, its gate and its workers.

mod gate;
mod gitlab_statuses;
mod queue;
mod random_events;
mod serving;
#[cfg(feature = "workers")]
mod workers;
