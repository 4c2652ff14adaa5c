//! Tells a model what its reproduction can use on this machine, and what will be refused.

use super::workspace::Workspace;

const RULES: &str = "\
The command starts at the root of a copy of the repository, without a shell. The copy has no .git, \
no files that git ignores, and no key files. Its secrets are replaced by placeholders, so a test \
must not depend on one, and must make up no value that looks like a secret. Nothing can be \
installed. Write scratch files, fixtures and sample projects at run time, under $TMPDIR.

Print `DEFECT: what was wrong` at the very start of a line, and then exit with a code other than \
0. Under a test runner, fail with a message that begins with `DEFECT:`, as in assert ok, \
\"DEFECT: ...\", throw new Error(\"DEFECT: ...\") or panic!(\"DEFECT: ...\"). If the defect is a \
crash, catch it and print that line. A skipped test shows nothing. A plain script must print \
`REPRODUCTION FINISHED` as the last thing that it does when all is well.

Give each file a new name that no module has, such as repro_NAME. These are refused: a file that \
exists, a file that would be imported in place of another, and manifests and settings such as \
conftest.py, package.json, tsconfig.json, Cargo.toml, build.rs and go.mod. So is a command that \
changes one of the repository's files.";

pub fn instructions(workspace: &Workspace) -> String {
    let inputs = &workspace.inputs;
    let mut text = String::new();
    for toolchain in &workspace.toolchains.found {
        text += &format!("- {}. {}\n", toolchain.summary(), toolchain.instructions());
    }
    for missing in &workspace.toolchains.missing {
        text += &format!("- `{}` is not installed.\n", missing.program);
    }
    text += "- `sh`, and the other programs in /usr/bin.\n";
    if !inputs.settings.setup.is_empty() {
        text += "- What the user's set-up command has installed. It has left no build of the \
                 project itself, so build what you need in your command.\n";
    }
    if let Some((command, _)) = workspace.test_command() {
        let mut command = command.join(" ");
        if let Some(home) = std::env::home_dir() {
            command = command.replace(&format!("{}/", home.display()), "~/");
        }
        let command = inputs.redactor.text(&command);
        text += &format!("\nThe project runs its tests with: {}\n", *command);
    }

    let network = if inputs.sandbox.has_own_network() {
        "There is no network, but a test can start a server on 127.0.0.1."
    } else {
        "There is no network, and no socket can be opened, even on 127.0.0.1. /tmp is closed."
    };
    let modes = if inputs.sandbox.can_change_modes() {
        ""
    } else {
        " Changing a file's mode or times has no effect."
    };
    let seconds = inputs.settings.timeout_seconds;
    format!("A reproduction can use:\n{text}\n{network}{modes} It may take {seconds} s. {RULES}")
}
