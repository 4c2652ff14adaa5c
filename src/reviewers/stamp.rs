//! The mark in the environment of every reviewer process, by which it is found with no pid file.

use std::path::Path;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::WARDEN_COMMAND;
use crate::model::{ReviewerName, RunId, random_id};

pub const VARIABLE: &str = "SWISSCHEESE_CALL";

/// `namespace:run:reviewer:call`. The namespace stands for the data folder, so that installations
/// keep apart.
#[derive(Clone, Debug)]
pub struct Stamp(pub(super) String);

impl Stamp {
    pub fn new(data: &Path, run: &RunId, reviewer: &ReviewerName) -> Self {
        Self(format!("{}:{run}:{reviewer}:{}", namespace(data), call()))
    }

    #[cfg(feature = "workers")]
    pub fn run(&self) -> RunId {
        self.0.split(':').nth(1).unwrap_or_default().into()
    }

    /// For a process that belongs to no run.
    pub(super) fn of_probe() -> Self {
        Self(format!("probe:::{}", call()))
    }
}

fn call() -> String {
    format!("{}{}", std::process::id(), random_id('c'))
}

fn namespace(data: &Path) -> String {
    let digest = Sha256::digest(
        data.canonicalize()
            .unwrap_or(data.into())
            .as_os_str()
            .as_encoded_bytes(),
    );
    format!("{digest:x}")[..8].to_owned()
}

/// The stamp of the process whose folder in `/proc` this is.
pub fn of(process: &Path) -> Option<String> {
    let environment = std::fs::read(process.join("environ")).ok()?;
    let mut variables = environment
        .split(|byte| *byte == 0)
        .filter_map(|variable| str::from_utf8(variable).ok());
    variables.find_map(|variable| {
        Some(
            variable
                .strip_prefix(VARIABLE)?
                .strip_prefix('=')?
                .to_owned(),
        )
    })
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LiveProcess {
    pub run: String,
    pub reviewer: String,
    pub pid: u32,
    /// Its name alone: arguments can hold secrets.
    pub program: String,
}

/// The reviewer processes of the installation whose data folder this is.
pub fn live_processes(data: &Path) -> std::io::Result<Vec<LiveProcess>> {
    let stamped = if Path::new("/proc/self/environ").exists() {
        from_proc()?
    } else {
        wardens()?
    };
    let namespace = namespace(data);
    let own = stamped.into_iter().filter_map(|(pid, program, stamp)| {
        match stamp.split(':').collect::<Vec<_>>()[..] {
            [own, run, reviewer, _] if own == namespace => Some(LiveProcess {
                run: run.into(),
                reviewer: reviewer.into(),
                pid,
                program,
            }),
            _ => None,
        }
    });
    let mut processes: Vec<_> = own.collect();
    processes.sort();
    Ok(processes)
}

fn from_proc() -> std::io::Result<Vec<(u32, String, String)>> {
    let stamped = std::fs::read_dir("/proc")?.flatten().filter_map(|entry| {
        let (pid, stamp) = (
            entry.file_name().to_str()?.parse().ok()?,
            of(&entry.path())?,
        );
        Some((
            pid,
            std::fs::read_to_string(entry.path().join("comm"))
                .ok()?
                .trim()
                .to_owned(),
            stamp,
        ))
    });
    Ok(stamped.collect())
}

/// Without `/proc`, each call's warden stands for it: its stamp is among its arguments, and its id
/// is the process group's.
fn wardens() -> std::io::Result<Vec<(u32, String, String)>> {
    let listing = std::process::Command::new("ps")
        .args(["-axww", "-o", "pid=", "-o", "command="])
        .output()?
        .stdout;
    let warden = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [pid, program, WARDEN_COMMAND, stamp, ..] => {
            Some((pid.parse().ok()?, program.into(), stamp.into()))
        }
        _ => None,
    };
    Ok(String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(warden)
        .collect())
}
