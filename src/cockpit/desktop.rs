//! The user's editor and clipboard.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crossterm::clipboard::CopyToClipboard;

/// Where a line of the change is in the work tree, which may have moved on since.
pub fn line_today(path: &Path, line: u32, text: &str) -> u32 {
    let content = std::fs::read_to_string(path).unwrap_or_default();
    let same = content
        .lines()
        .zip(1..)
        .filter(|(own, _)| !text.trim().is_empty() && own.trim() == text.trim());
    same.map(|(_, number)| number)
        .min_by_key(|number| line.abs_diff(*number))
        .unwrap_or(line)
}

/// Opens `path` at `line` and waits. The terminal must have been given back.
pub fn edit(path: &Path, line: u32) -> Result<(), String> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty());
    let editor = named.unwrap_or_else(|| "vi".into());
    let program = editor
        .split_whitespace()
        .next()
        .and_then(|program| program.rsplit('/').next())
        .unwrap_or_default();
    let mut at_line = path.as_os_str().to_owned();
    at_line.push(format!(":{line}"));
    let args = match program {
        "code" | "codium" | "cursor" => vec!["--goto".into(), at_line],
        "hx" | "subl" | "zed" => vec![at_line],
        _ => vec![format!("+{line}").into(), path.into()],
    };
    // As in git, the variable is a shell command. Standard input may be a patch, so keys come from
    // the device.
    let keys = std::fs::File::open("/dev/tty").map_or_else(|_| Stdio::inherit(), Stdio::from);
    match Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), program])
        .args(args)
        .stdin(keys)
        .status()
    {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{editor}` ended with {status}; check $EDITOR")),
        Err(error) => Err(format!("cannot run `{editor}`: {error}")),
    }
}

/// Offers `text` by every way that may lead to the user's clipboard, since none says whether it
/// did.
pub fn copy(text: String) {
    // The escape sequence crosses SSH. By default tmux passes it on only from its own buffers.
    let _ = crossterm::execute!(std::io::stdout(), CopyToClipboard::to_clipboard_from(&text));
    let is_set = |name| std::env::var_os(name).is_some();
    let helpers: [(bool, &[&str]); 4] = [
        (is_set("TMUX"), &["tmux", "load-buffer", "-w", "-"]),
        (cfg!(target_os = "macos") && !is_set("SSH_TTY"), &["pbcopy"]),
        (is_set("WAYLAND_DISPLAY"), &["wl-copy"]),
        (is_set("DISPLAY"), &["xclip", "-selection", "clipboard"]),
    ];
    std::thread::spawn(move || {
        for (_, words) in helpers.into_iter().filter(|(applies, _)| *applies) {
            let mut command = Command::new(words[0]);
            if let Ok(mut child) = command
                .args(&words[1..])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
            {
                let _ = child
                    .stdin
                    .take()
                    .map(|mut stdin| stdin.write_all(text.as_bytes()));
                let _ = child.wait();
            }
        }
    });
}
