//! The programs around the cockpit: the user's editor, clipboard and shell.

mod copies;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crossterm::clipboard::CopyToClipboard;
use rustix::process::{Signal, kill_current_process_group};

pub use self::copies::Copies;
use super::state::CodeToEdit;
use crate::change::Found;
use crate::model::ChangeInfo;

/// Opens the code that is on screen, and waits. The terminal must have been given back. Returns
/// what to tell the user if that was a copy. The error is a message for the user too.
pub fn edit_code(
    code: &CodeToEdit,
    info: &ChangeInfo,
    copies: &mut Copies,
) -> Result<Option<String>, String> {
    let name = &code.file.path;
    let bytes = match code.file.find(info) {
        Found::InWorkTree(path) => return edit(&path, code.line).map(|()| None),
        Found::Elsewhere(bytes) => bytes,
        Found::Nowhere => {
            return Err(format!(
                "Cannot open {name}: the work tree does not have this version, and only the diff \
                 is known of it; check it out or apply it first"
            ));
        }
    };
    let path = copies.write(name, bytes).map_err(|error| {
        format!("Cannot write a copy of {name}: {error}; check the folder in $TMPDIR")
    })?;
    edit(&path, code.line)?;
    if copies.was_edited(&path) {
        return Err(format!(
            "That was a read-only copy, so your edits are not in the work tree; they are kept for \
             a week in {}",
            path.display()
        ));
    }
    Ok(Some(format!(
        "Opened a read-only copy of {name} ({}), since the work tree differs",
        code.version
    )))
}

fn edit(path: &Path, line: u32) -> Result<(), String> {
    let editor = editor_command();
    let mut path_and_line = path.as_os_str().to_owned();
    path_and_line.push(format!(":{line}"));
    let args = match program_name(&editor) {
        "code" | "codium" | "cursor" => vec!["--goto".into(), path_and_line],
        "hx" | "subl" | "zed" => vec![path_and_line],
        _ => vec![format!("+{line}").into(), path.into()],
    };
    run_editor(&editor, args)
}

/// The result of [`compose`].
pub struct Composed {
    /// What the file held when the editor ended. None if it could not be written or read.
    pub text: Option<String>,
    /// A message for the user.
    pub problem: Option<String>,
}

/// Lets the user work on `text` in their editor, and waits. The terminal must have been given back.
/// What they have saved counts even if the editor then fails.
pub fn compose(text: &str) -> Composed {
    let mut problem = None;
    let mut edit_in_file = || -> std::io::Result<String> {
        // Only the user can read the file, and it is deleted afterwards.
        let mut file = tempfile::Builder::new()
            .prefix("review-comment-")
            .suffix(".md")
            .tempfile()?;
        writeln!(file, "{text}")?;
        let editor = editor_command();
        let mut args = Vec::new();
        // These would return at once, and leave the user typing into a file that is gone.
        if ["code", "codium", "cursor", "subl", "zed"].contains(&program_name(&editor)) {
            args.push("--wait".into());
        }
        args.push(file.path().into());
        problem = run_editor(&editor, args).err();
        Ok(String::from_utf8_lossy(&std::fs::read(file.path())?).into_owned())
    };
    match edit_in_file() {
        Ok(text) => Composed {
            text: Some(text),
            problem,
        },
        Err(error) => Composed {
            text: None,
            problem: Some(format!(
                "Cannot use a temporary file for your editor: {error}; your text is as it was"
            )),
        },
    }
}

fn program_name(editor: &str) -> &str {
    let first_word = editor.split_whitespace().next().unwrap_or_default();
    first_word.rsplit('/').next().unwrap_or(first_word)
}

fn run_editor(editor: &str, args: Vec<OsString>) -> Result<(), String> {
    // Standard input may be a patch, so keys come from the terminal device.
    let keys = match std::fs::File::open("/dev/tty") {
        Ok(terminal) => Stdio::from(terminal),
        Err(error) => {
            tracing::debug!(%error, "cannot open /dev/tty, so the editor gets standard input");
            Stdio::inherit()
        }
    };
    // As in git, the variable is a shell command.
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), program_name(editor)])
        .args(args)
        .stdin(keys)
        .status();
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{editor}` ended with {status}; check $EDITOR")),
        Err(error) => Err(format!("Cannot run `{editor}`: {error}; check $EDITOR")),
    }
}

fn editor_command() -> String {
    for name in ["VISUAL", "EDITOR"] {
        if let Ok(editor) = std::env::var(name)
            && !editor.trim().is_empty()
        {
            return editor;
        }
    }
    "vi".into()
}

/// Stops the program as Ctrl-Z does in a shell, and returns when it is resumed.
pub fn suspend() -> Result<(), String> {
    kill_current_process_group(Signal::TSTP).map_err(|error| format!("Cannot suspend: {error}"))
}

/// Offers `text` in every way that may reach the user's clipboard, since none says whether it did.
pub fn copy(text: String) {
    // The escape sequence works over SSH. By default tmux passes it on only from its own buffers.
    if let Err(error) =
        crossterm::execute!(std::io::stdout(), CopyToClipboard::to_clipboard_from(&text))
    {
        tracing::debug!(%error, "cannot send the clipboard escape sequence");
    }

    let programs = clipboard_programs();
    std::thread::spawn(move || {
        for command in programs {
            if let Err(error) = pipe_to(command, &text) {
                tracing::debug!(%error, program = command[0], "cannot copy to the clipboard");
            }
        }
    });
}

fn clipboard_programs() -> Vec<&'static [&'static str]> {
    let is_set = |name| std::env::var_os(name).is_some();
    let mut programs: Vec<&[&str]> = Vec::new();
    if is_set("TMUX") {
        programs.push(&["tmux", "load-buffer", "-w", "-"]);
    }
    if cfg!(target_os = "macos") && !is_set("SSH_TTY") {
        programs.push(&["pbcopy"]);
    }
    if is_set("WAYLAND_DISPLAY") {
        programs.push(&["wl-copy"]);
    }
    if is_set("DISPLAY") {
        programs.push(&["xclip", "-selection", "clipboard"]);
    }
    programs
}

fn pipe_to(command: &[&str], text: &str) -> std::io::Result<()> {
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let written = match child.stdin.take() {
        Some(mut stdin) => stdin.write_all(text.as_bytes()),
        None => Ok(()),
    };
    child.wait()?;
    written
}
