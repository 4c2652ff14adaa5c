//! Writes files of the copy for an ACP agent whose task is to fix.
//!
//! This runs outside the sandbox while the agent runs inside, and can put a symlink anywhere in the
//! copy at any moment. So each folder on the way is opened from the one before, and none may be a
//! link.
//!
//! The agent reads for itself. If we offered that too, Gemini CLI could not create a file, since it
//! does not recognise the answer that there is none yet.

use std::fs::File;
use std::io::{Error, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::io::Errno;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::change::belongs_in_snapshot;

pub const WRITE_METHOD: &str = "fs/write_text_file";

const INVALID_PARAMS: i64 = -32602;

#[derive(Deserialize)]
struct WriteRequest {
    path: String,
    content: String,
}

/// Carries out the write request `id`, and returns the response.
pub fn respond_to_write(checkout: &Path, id: &Value, params: &Value) -> Value {
    match write(checkout, params) {
        Ok(()) => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
        Err(error) => {
            let error = json!({"code": INVALID_PARAMS, "message": error.to_string()});
            json!({"jsonrpc": "2.0", "id": id, "error": error})
        }
    }
}

/// `path` from the root of the copy, if it is a file there that an agent may edit.
pub fn editable_path(checkout: &Path, path: &str) -> Option<String> {
    let absolute = checkout.join(path);
    let relative = absolute.strip_prefix(checkout).ok()?.to_str()?;
    if belongs_in_snapshot(relative) {
        Some(relative.to_owned())
    } else {
        None
    }
}

fn write(checkout: &Path, params: &Value) -> std::io::Result<()> {
    let request = WriteRequest::deserialize(params)?;
    let mut file = open_inside(checkout, &request.path)?;
    file.set_len(0)?;
    file.write_all(request.content.as_bytes())
}

/// Opens a regular file of the copy for writing. It makes the file and its folders if need be.
fn open_inside(checkout: &Path, path: &str) -> std::io::Result<File> {
    let path = editable_path(checkout, path)
        .ok_or_else(|| Error::other("only the code in the copy can be written"))?;
    let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let mut folder = open(checkout, careful | OFlags::DIRECTORY, Mode::empty())?;
    for part in folders.split('/').filter(|part| !part.is_empty()) {
        match mkdirat(&folder, part, Mode::from_raw_mode(0o755)) {
            Ok(()) | Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        folder = openat(&folder, part, careful | OFlags::DIRECTORY, Mode::empty())?;
    }
    let flags = careful | OFlags::WRONLY | OFlags::CREATE;
    let mode = Mode::from_raw_mode(0o644);
    let file = File::from(openat(&folder, name, flags, mode)?);
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.nlink() != 1 {
        return Err(Error::other("it is not a regular file"));
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_to(checkout: &Path, path: &Path) -> Value {
        let params = json!({"path": path, "content": "one\ntwo\n"});
        respond_to_write(checkout, &json!(1), &params)
    }

    #[test]
    fn a_file_in_the_copy_is_written_with_its_folder() {
        let copy = tempfile::tempdir().unwrap();
        let path = copy.path().join("new/a.txt");
        assert_eq!(write_to(copy.path(), &path)["result"], json!({}));
        assert_eq!(std::fs::read_to_string(path).unwrap(), "one\ntwo\n");
    }

    #[test]
    fn nothing_outside_the_copy_and_no_agent_configuration_is_written() {
        let root = tempfile::tempdir().unwrap();
        let [copy, outside] = ["copy", "outside"].map(|name| root.path().join(name));
        for folder in [&copy, &outside] {
            std::fs::create_dir(folder).unwrap();
        }
        std::os::unix::fs::symlink(&outside, copy.join("folder")).unwrap();
        std::os::unix::fs::symlink(outside.join("a"), copy.join("file")).unwrap();
        for path in ["../outside/a", "folder/a", "file", ".gemini/settings.json"] {
            assert!(
                write_to(&copy, &copy.join(path))["error"].is_object(),
                "{path}"
            );
        }
        assert!(write_to(&copy, &outside.join("a"))["error"].is_object());
        assert_eq!(outside.read_dir().unwrap().count(), 0);
    }
}
