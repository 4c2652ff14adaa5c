//! Measures the processes below this one, their memory, and the space that folders take.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const BLOCK_SIZE: u64 = 512;

#[derive(Debug, PartialEq)]
pub struct ProcessUsage {
    pub id: i32,
    parent: i32,
    pub is_zombie: bool,
    /// The resident memory as reported by `ps`. None on Linux, where it is read on demand.
    resident_kb: Option<u64>,
}

impl ProcessUsage {
    /// Returns the process's memory use. On Linux, file-backed pages are excluded, since they are
    /// shared and the kernel can drop them.
    pub fn memory_bytes(&self) -> u64 {
        if let Some(kilobytes) = self.resident_kb {
            return kilobytes << 10;
        }
        // A process that has ended has no status, and no memory.
        let status = std::fs::read(format!("/proc/{}/status", self.id)).unwrap_or_default();
        let mut kilobytes = 0;
        for line in String::from_utf8_lossy(&status).lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            if let ["RssAnon:" | "RssShmem:" | "VmSwap:", size, _] = words[..] {
                kilobytes += size.parse().unwrap_or(0);
            }
        }
        kilobytes << 10
    }
}

/// Every process that this one has started, directly or not.
pub fn descendants() -> std::io::Result<Vec<ProcessUsage>> {
    let all = if cfg!(target_os = "linux") {
        list_from_proc()?
    } else {
        list_from_ps()?
    };
    Ok(descendants_of(std::process::id() as i32, all))
}

fn descendants_of(ancestor: i32, all: Vec<ProcessUsage>) -> Vec<ProcessUsage> {
    let mut children: HashMap<i32, Vec<ProcessUsage>> = HashMap::new();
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

fn list_from_proc() -> std::io::Result<Vec<ProcessUsage>> {
    let mut processes = Vec::new();
    for entry in std::fs::read_dir("/proc")?.flatten() {
        let Ok(id) = entry.file_name().to_string_lossy().parse() else {
            continue;
        };
        // The process may have ended since it was listed.
        let Ok(stat) = std::fs::read(entry.path().join("stat")) else {
            continue;
        };
        processes.extend(parse_stat(id, &String::from_utf8_lossy(&stat)));
    }
    Ok(processes)
}

/// Parses `/proc/PID/stat`, such as `12 (my prog) S 1 ...`. The name can contain any character, so
/// the fields are read from after the last `)`.
fn parse_stat(id: i32, stat: &str) -> Option<ProcessUsage> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let is_zombie = fields.next()? == "Z";
    Some(ProcessUsage {
        id,
        parent: fields.next()?.parse().ok()?,
        is_zombie,
        resident_kb: None,
    })
}

fn list_from_ps() -> std::io::Result<Vec<ProcessUsage>> {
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

fn parse_ps(line: &str) -> Option<ProcessUsage> {
    let [id, parent, resident_kb, state] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(ProcessUsage {
        id: id.parse().ok()?,
        parent: parent.parse().ok()?,
        is_zombie: state.starts_with('Z'),
        resident_kb: Some(resident_kb.parse().ok()?),
    })
}

/// Returns the number of threads on the machine, or None if the system does not report it.
pub fn threads_on_machine() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    // The fourth field is "running/total".
    let (_running, total) = load.split_whitespace().nth(3)?.split_once('/')?;
    total.parse().ok()
}

/// Returns the least space that is left on the disks of `folders`.
pub fn free_disk_bytes(folders: &[PathBuf]) -> Option<u64> {
    folders
        .iter()
        .filter_map(|folder| rustix::fs::statvfs(folder).ok())
        // Some network file systems report no size at all.
        .filter(|disk| disk.f_blocks > 0)
        .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
        .min()
}

/// Returns the disk space used by `folders`. Symlinks are not followed, and files that disappear
/// during the walk are skipped.
pub fn disk_bytes(folders: &[PathBuf]) -> u64 {
    let mut total = 0;
    let mut pending = folders.to_vec();
    while let Some(folder) = pending.pop() {
        let Ok(entries) = std::fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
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
        let listing = concat!(
            "    1     0  9000 Ss\n",
            "   40     1   100 S\n",
            "   41    40  2048 R+\n",
            "   42    41     0 Z\n",
            "   50     1   700 S\n",
        );
        let found = descendants_of(40, listing.lines().filter_map(parse_ps).collect());
        let described: Vec<_> = found
            .iter()
            .map(|process| (process.id, process.memory_bytes(), process.is_zombie))
            .collect();
        assert_eq!(described, [(41, 2 << 20, false), (42, 0, true)]);
    }

    #[test]
    fn a_programs_name_cannot_pass_for_its_state() {
        let process = parse_stat(7, "7 (a) Z 1 b) S 40 7 7").unwrap();
        assert_eq!((process.parent, process.is_zombie), (40, false));
    }
}
