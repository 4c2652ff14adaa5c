//! Starting reviewers, confining them, paying for them, and their failures.

mod agents;
mod budgets;
mod certificates;
mod chat;
mod failures;
mod limits;
mod routes;
mod sandbox;
mod scheduling;
mod supervision;
