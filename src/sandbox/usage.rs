//! Measures the processes below this one, their memory, and the space that folders take.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const BLOCK_SIZE: u64 = 512;

#[derive(Debug, PartialEq)]
pub struct Process {
    pub id: i32,
    parent: i32,
    pub is_zombie: bool,
    /// In kilobytes, where the listing has it.
    resident: Option<u64>,
}

impl Process {
    /// In bytes. On Linux the pages of files are left out, since the kernel can drop them and
    /// processes share them.
    pub fn memory(&self) -> u64 {
        if let Some(kilobytes) = self.resident {
            return kilobytes << 10;
        }
        // A process that has ended has no status, and no memory.
        let status = std::fs::read(format!("/proc/{}/status", self.id)).unwrap_or_default();
        let mut kilobytes = 0;
        for line in String::from_utf8_lossy(&status).lines() {
            if let ["RssAnon:" | "RssShmem:" | "VmSwap:", size, _] =
                line.split_whitespace().collect::<Vec<_>>()[..]
            {
                kilobytes += size.parse().unwrap_or(0);
            }
        }
        kilobytes << 10
    }
}

/// Every process that this one has started, directly or not.
pub fn descendants() -> std::io::Result<Vec<Process>> {
    let all = if cfg!(target_os = "linux") {
        list_from_proc()?
    } else {
        list_from_ps()?
    };
    Ok(below(std::process::id() as i32, all))
}

fn below(ancestor: i32, all: Vec<Process>) -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in all {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = Vec::new();
    let mut parents = vec![ancestor];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.id);
            found.push(child);
        }
    }
    found
}

fn list_from_proc() -> std::io::Result<Vec<Process>> {
    let mut processes = Vec::new();
    for entry in std::fs::read_dir("/proc")?.flatten() {
        let Some(id) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
        else {
            continue;
        };
        let Ok(stat) = std::fs::read(entry.path().join("stat")) else {
            continue;
        };
        processes.extend(parse_stat(id, &String::from_utf8_lossy(&stat)));
    }
    Ok(processes)
}

/// The program's name comes first, in brackets, and can hold any character.
fn parse_stat(id: i32, stat: &str) -> Option<Process> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let is_zombie = fields.next()? == "Z";
    Some(Process {
        id,
        parent: fields.next()?.parse().ok()?,
        is_zombie,
        resident: None,
    })
}

fn list_from_ps() -> std::io::Result<Vec<Process>> {
    let columns = [
        "-ax", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "stat=",
    ];
    let ps = Command::new("/bin/ps")
        .args(columns)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let own_id = ps.id() as i32;
    let listing = ps.wait_with_output()?.stdout;
    Ok(String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(parse_ps)
        .filter(|process| process.id != own_id)
        .collect())
}

fn parse_ps(line: &str) -> Option<Process> {
    let [id, parent, resident, state] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Process {
        id: id.parse().ok()?,
        parent: parent.parse().ok()?,
        is_zombie: state.starts_with('Z'),
        resident: Some(resident.parse().ok()?),
    })
}

/// None where the system does not tell.
pub fn threads_on_machine() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split_whitespace()
        .nth(3)?
        .split_once('/')?
        .1
        .parse()
        .ok()
}

/// In bytes. Links are not followed, and what goes away during the walk is not counted.
pub fn of_disk(folders: &[PathBuf]) -> u64 {
    let mut total = 0;
    let mut pending = folders.to_vec();
    while let Some(folder) = pending.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            total += metadata.blocks() * BLOCK_SIZE;
            if metadata.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descendants_are_found_in_the_listing_of_ps() {
        let listing = "    1     0  9000 Ss\n   40     1   100 S\n   41    40  2048 R+\n   42    41     0 Z\n   50     1   700 S\n";
        let found = below(40, listing.lines().filter_map(parse_ps).collect());
        let described: Vec<_> = found
            .iter()
            .map(|process| (process.id, process.memory(), process.is_zombie))
            .collect();
        assert_eq!(described, [(41, 2 << 20, false), (42, 0, true)]);
    }

    #[test]
    fn a_programs_name_cannot_pass_for_its_state() {
        let process = parse_stat(7, "7 (a) Z 1 b) S 40 7 7").unwrap();
        assert_eq!((process.parent, process.is_zombie), (40, false));
    }
}
