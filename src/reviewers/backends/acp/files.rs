//! Reads and writes files of the copy for an ACP agent whose task is to fix.
//!
//! This runs outside the sandbox while the agent runs inside, and can put a symlink anywhere in the
//! copy at any moment. So each folder on the way is opened from the one before, and none may be a
//! link.

use std::fs::File;
use std::io::{Error, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::io::Errno;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::change::belongs_in_snapshot;

pub const READ_METHOD: &str = "fs/read_text_file";
pub const WRITE_METHOD: &str = "fs/write_text_file";

const MAX_READ_BYTES: u64 = 32 << 20;
const NOT_FOUND: i64 = -32002;
const INVALID_PARAMS: i64 = -32602;

#[derive(Deserialize)]
struct Request {
    path: String,
    content: Option<String>,
    /// The first line to read, counted from 1.
    line: Option<usize>,
    limit: Option<usize>,
}

/// The response to the request `id`, whose method is one of the two above.
pub fn respond(checkout: &Path, id: &Value, method: &str, params: &Value) -> Value {
    let result = match Request::deserialize(params) {
        Ok(request) if method == WRITE_METHOD => write(checkout, &request),
        Ok(request) => read(checkout, &request),
        Err(error) => Err(error.into()),
    };
    let error = match result {
        Ok(result) => return json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            json!({"code": NOT_FOUND, "message": "Resource not found"})
        }
        Err(error) => json!({"code": INVALID_PARAMS, "message": error.to_string()}),
    };
    json!({"jsonrpc": "2.0", "id": id, "error": error})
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

fn read(checkout: &Path, request: &Request) -> std::io::Result<Value> {
    let mut text = String::new();
    let file = open_inside(checkout, &request.path, OFlags::RDONLY)?;
    file.take(MAX_READ_BYTES).read_to_string(&mut text)?;
    let content: String = text
        .split_inclusive('\n')
        .skip(request.line.unwrap_or(1).saturating_sub(1))
        .take(request.limit.unwrap_or(usize::MAX))
        .collect();
    Ok(json!({"content": content}))
}

fn write(checkout: &Path, request: &Request) -> std::io::Result<Value> {
    let Some(content) = &request.content else {
        return Err(Error::other("the request has no content"));
    };
    let mut file = open_inside(checkout, &request.path, OFlags::WRONLY | OFlags::CREATE)?;
    file.set_len(0)?;
    file.write_all(content.as_bytes())?;
    Ok(json!({}))
}

/// Opens a regular file of the copy. With `CREATE`, it also makes the folders on the way.
fn open_inside(checkout: &Path, path: &str, flags: OFlags) -> std::io::Result<File> {
    let path = editable_path(checkout, path)
        .ok_or_else(|| Error::other("only the code in the copy can be read or written"))?;
    let careful = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let mut folder = open(checkout, careful | OFlags::DIRECTORY, Mode::empty())?;
    for part in folders.split('/').filter(|part| !part.is_empty()) {
        if flags.contains(OFlags::CREATE) {
            match mkdirat(&folder, part, Mode::from_raw_mode(0o755)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        folder = openat(&folder, part, careful | OFlags::DIRECTORY, Mode::empty())?;
    }
    let mode = Mode::from_raw_mode(0o644);
    let file = File::from(openat(&folder, name, careful | flags, mode)?);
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
        respond(checkout, &json!(1), WRITE_METHOD, &params)
    }

    #[test]
    fn a_file_in_the_copy_is_written_and_read_back() {
        let copy = tempfile::tempdir().unwrap();
        let path = copy.path().join("new/a.txt");
        assert_eq!(write_to(copy.path(), &path)["result"], json!({}));
        let params = json!({"path": path, "line": 2});
        let response = respond(copy.path(), &json!(2), READ_METHOD, &params);
        assert_eq!(response["result"]["content"], "two\n");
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
