//! Lists the reviewer processes that are running on this machine, for `swisscheese ps`.

use std::path::Path;

use serde::Serialize;

use super::call_tag;
use super::group::WATCHDOG_COMMAND;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LiveProcess {
    pub run: String,
    pub reviewer: String,
    pub pid: u32,
    /// Only the program's name, since its arguments can hold secrets.
    pub program: String,
}

/// A reviewer process of any installation.
struct TaggedProcess {
    pid: u32,
    program: String,
    tag: String,
}

/// The reviewer processes of the installation that has this data folder.
pub fn live_processes(data_folder: &Path) -> std::io::Result<Vec<LiveProcess>> {
    let tagged = if Path::new("/proc/self/environ").exists() {
        list_from_proc()?
    } else {
        list_watchdogs()?
    };
    let our_namespace = call_tag::namespace(data_folder);
    let mut processes = Vec::new();
    for process in tagged {
        let parts: Vec<&str> = process.tag.split(':').collect();
        if let [namespace, run, reviewer, _call] = parts[..]
            && namespace == our_namespace
        {
            processes.push(LiveProcess {
                run: run.into(),
                reviewer: reviewer.into(),
                pid: process.pid,
                program: process.program,
            });
        }
    }
    processes.sort();
    Ok(processes)
}

fn list_from_proc() -> std::io::Result<Vec<TaggedProcess>> {
    let entries = std::fs::read_dir("/proc")?.flatten();
    Ok(entries
        .filter_map(|entry| read_proc_folder(&entry.path()))
        .collect())
}

/// Returns None unless `folder` is that of a living process with a tag.
fn read_proc_folder(folder: &Path) -> Option<TaggedProcess> {
    let pid = folder.file_name()?.to_str()?.parse().ok()?;
    let tag = call_tag::of_process(folder)?;
    let name = std::fs::read_to_string(folder.join("comm")).ok()?;
    Some(TaggedProcess {
        pid,
        program: name.trim().to_owned(),
        tag,
    })
}

/// Lists each call's watchdog, for systems without `/proc`. The tag is among the watchdog's
/// arguments, and its id is that of the process group.
fn list_watchdogs() -> std::io::Result<Vec<TaggedProcess>> {
    let output = std::process::Command::new("ps")
        .args(["-axww", "-o", "pid=", "-o", "command="])
        .output()?;
    let mut watchdogs = Vec::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let [pid, program, subcommand, tag, ..] = words[..]
            && subcommand == WATCHDOG_COMMAND
            && let Ok(pid) = pid.parse()
        {
            watchdogs.push(TaggedProcess {
                pid,
                program: program.into(),
                tag: tag.into(),
            });
        }
    }
    Ok(watchdogs)
}
