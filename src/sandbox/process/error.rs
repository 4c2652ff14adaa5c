//! Why a process gave no result. Each message is worded to follow the name of what was run.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use super::{MAX_OUTPUT_BYTES, PROBE_TIMEOUT};

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("cannot prepare its sandbox: {0}")]
    Sandbox(#[source] io::Error),
    #[error("cannot run {}: {source}", program.display())]
    Start {
        program: OsString,
        source: io::Error,
    },
    #[error("cannot wait for it: {0}")]
    Wait(#[source] io::Error),
    #[error("it printed nothing for {} s; to wait longer, raise `idle_timeout`", .0.as_secs())]
    Idle(Duration),
    #[error("it wrote more than {} MB of output, and was stopped", MAX_OUTPUT_BYTES >> 20)]
    TooMuchOutput,
    #[error("no answer within {} s", PROBE_TIMEOUT.as_secs())]
    ProbeTimeout,
}
