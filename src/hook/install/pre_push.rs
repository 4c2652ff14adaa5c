//! The script that git runs before a push.
//!
//! Git runs one file, and the user's may be in any language. So theirs is renamed, and ours runs it
//! first: a push that it refuses is not worth a review.

use std::path::{Path, PathBuf};

use super::command::HookCommand;
use super::edit::Edit;
use crate::git::Repo;
use crate::hook::files;
use crate::hook::kind::HookKind;
use crate::hook::registry::Additions;
use crate::model::UserError;

const RENAMED: &str = "pre-push.before-swisscheese";
const READS_INPUT: &str = "#!/bin/sh\nrefs=$(cat; echo .); refs=${refs%.}\n";
const BEGIN: &str = "# Start of swisscheese. `swisscheese hook remove pre-push` takes it out.\n";
const END: &str = "# End of swisscheese.\n";
/// For a script that the team shares. It does nothing for those who have not installed the hook.
const SHARED_LINE: &str =
    "if command -v swisscheese >/dev/null; then swisscheese hook run pre-push || exit; fi";
const EXECUTABLE: u32 = 0o755;

/// The script of this repository, wherever `core.hooksPath` puts it.
pub fn script_file(repo: &Repo) -> Result<PathBuf, UserError> {
    // With the name of the script, git would resolve a symlink to the script that it leads to.
    let args = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
    let output = repo.at_root().output(&args)?;
    let folder = PathBuf::from(String::from_utf8_lossy(&output).trim_end_matches('\n'));
    if folder.exists() && !folder.is_dir() {
        return Err(UserError::config(
            format!(
                "git's hooks are turned off: {} is not a folder",
                folder.display()
            ),
            "change `core.hooksPath` with `git config`",
        ));
    }
    Ok(folder.join("pre-push"))
}

pub fn install(
    repo: &Repo,
    file: &Path,
    command: &HookCommand,
) -> Result<(Vec<Edit>, Option<Additions>), UserError> {
    let old = text_of(file)?;
    let block = our_block(command);
    if let Some(text) = with_block(&old, &block) {
        if text == old {
            return Ok((Vec::new(), None));
        }
        return Ok((vec![write(file, text, block)], None));
    }
    if is_installed(file)? {
        return Ok((Vec::new(), None));
    }
    // Removing leaves the start of our script if the user has added to it.
    if old.starts_with(READS_INPUT) && old.ends_with('\n') {
        return Ok((vec![write(file, format!("{old}{block}"), block)], None));
    }
    let path = file.to_string_lossy();
    if repo
        .query(&["ls-files", "--error-unmatch", "--", &path])
        .is_some()
    {
        return Err(UserError::config(
            format!("{path} is in the repository, so changing it would affect your teammates"),
            format!(
                "add this line to it, before anything that reads its input, and install again. It \
                 does nothing for those who have not installed the hook: {SHARED_LINE}"
            ),
        ));
    }

    let renamed = file.with_file_name(RENAMED);
    let mut edits = Vec::new();
    if exists(file) {
        if exists(&renamed) {
            return Err(UserError::config(
                format!("{path} has been replaced, and {RENAMED} is still beside it"),
                "delete or rename the one that you no longer need",
            ));
        }
        edits.push(Edit::Rename {
            from: file.to_owned(),
            to: renamed.clone(),
        });
    }
    let users_script = if exists(file) {
        old
    } else {
        text_of(&renamed)?
    };
    let text = format!("{}{block}", opening(&users_script));
    edits.push(write(file, text.clone(), text));

    let mut additions = Additions::default();
    let new_file = if exists(file) { &renamed } else { file };
    if let Some(pattern) = exclude_pattern(repo, new_file) {
        let path = repo.common_dir.join("info/exclude");
        let old = text_of(&path)?;
        let line_break = if old.is_empty() || old.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        let added = format!("{line_break}{pattern}\n");
        edits.push(Edit::Write {
            path: path.clone(),
            text: format!("{old}{added}"),
            shown: pattern,
            mode: files::PRIVATE,
        });
        additions.exclusion = Some((path, added));
    }
    Ok((edits, Some(additions)))
}

pub fn remove(file: &Path, additions: Option<&Additions>) -> Result<Vec<Edit>, UserError> {
    let Some(rest) = with_block(&text_of(file)?, "") else {
        return Ok(Vec::new());
    };
    let renamed = file.with_file_name(RENAMED);
    // A script that the user has added to stays, and goes on running their earlier one.
    if rest != opening(&text_of(&renamed)?) && rest != opening("") {
        return Ok(vec![write(file, rest, String::new())]);
    }
    let mut edits = Vec::new();
    if exists(&renamed) {
        edits.push(Edit::Rename {
            from: renamed,
            to: file.to_owned(),
        });
    } else {
        edits.push(Edit::Delete(file.to_owned()));
    }
    if let Some((path, added)) = additions.and_then(|additions| additions.exclusion.as_ref())
        && let Some((before, after)) = text_of(path)?.rsplit_once(added)
    {
        let line_break = if added.starts_with('\n') && !after.is_empty() {
            "\n"
        } else {
            ""
        };
        edits.push(write(
            path,
            format!("{before}{line_break}{after}"),
            String::new(),
        ));
    }
    Ok(edits)
}

/// Whether the script has our block, or a line that runs us. Other programs have a `hook run` too,
/// among them git.
pub fn is_installed(file: &Path) -> Result<bool, UserError> {
    let script = text_of(file)?;
    let signature = HookKind::PrePush.signature();
    let runs_us = |line: &str| {
        let program = line.split_once(&signature).map(|(before, _)| before);
        program.is_some_and(|program| {
            let is_comment = program.trim_start().starts_with('#');
            !is_comment && (program.contains("swisscheese") || script.contains(BEGIN))
        })
    };
    Ok(script.lines().any(runs_us))
}

/// The start of our script, which gives the user's own its arguments and input.
fn opening(users_script: &str) -> String {
    let mut text = String::from(READS_INPUT);
    text += &format!("earlier=\"${{0%/*}}/{RENAMED}\"\n");
    let start = match shell_that_needs_its_name(users_script) {
        Some(shell) => format!("{shell} -c '. \"${{0%/*}}/{RENAMED}\"' \"$0\""),
        None => "\"$earlier\"".to_owned(),
    };
    text +=
        &format!("if [ -x \"$earlier\" ]; then printf %s \"$refs\" | {start} \"$@\" || exit; fi\n");
    text
}

/// The shell of a script that may go by its own name, as those of husky do. Such a script is read
/// into that shell, so that `$0` stays what it was.
fn shell_that_needs_its_name(script: &str) -> Option<&str> {
    let shell = script.lines().next()?.strip_prefix("#!")?.trim();
    let is_shell = shell
        .split([' ', '/'])
        .any(|word| ["sh", "bash", "dash"].contains(&word));
    let needs_name = script.contains("$0") || script.contains("${0");
    // These would find our script in place of their own.
    let finds_itself = ["BASH_SOURCE", "readlink", "realpath"]
        .iter()
        .any(|word| script.contains(word));
    if is_shell && needs_name && !finds_itself {
        Some(shell)
    } else {
        None
    }
}

fn our_block(command: &HookCommand) -> String {
    // In a linked work tree, git's variables would also steer the git that we run in copies.
    format!(
        "{BEGIN}printf %s \"$refs\" | (unset GIT_DIR GIT_WORK_TREE; exec {})\n\
         case $? in\n\
         0) ;;\n\
         1) exit 1 ;;\n\
         *) echo 'Swisscheese could not run. To push without it: git push --no-verify' >&2; \
         exit 1 ;;\n\
         esac\n{END}",
        command.line
    )
}

/// `script` with `block` in place of ours, if it has one.
fn with_block(script: &str, block: &str) -> Option<String> {
    let (before, rest) = script.split_once(BEGIN)?;
    let (_, after) = rest.split_once(END)?;
    Some(format!("{before}{block}{after}"))
}

/// The line that keeps a new `file` out of `git status`, if it would show there.
fn exclude_pattern(repo: &Repo, file: &Path) -> Option<String> {
    if file.starts_with(&repo.common_dir) {
        return None;
    }
    let path = file
        .strip_prefix(repo.work_tree.as_ref()?)
        .ok()?
        .to_string_lossy();
    if repo
        .at_root()
        .query(&["check-ignore", "--", &path])
        .is_some()
    {
        return None;
    }
    Some(format!("/{}", globset::escape(&path)))
}

fn write(file: &Path, text: String, shown: String) -> Edit {
    Edit::Write {
        path: file.to_owned(),
        text,
        shown,
        mode: EXECUTABLE,
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Empty for a missing file. The user's hook may be a compiled program.
fn text_of(path: &Path) -> Result<String, UserError> {
    Ok(String::from_utf8_lossy(&files::read(path)?.unwrap_or_default()).into_owned())
}
