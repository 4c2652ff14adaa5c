//! A scratch home and repository, with nothing of the machine's but git and a few shell tools.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_swisscheese");
/// The only programs on a world's PATH, unless a test installs more.
const TOOLS: [&str; 17] = [
    "git", "mv", "cp", "ln", "chmod", "base64", "tail", "sh", "sed", "cat", "grep", "cut", "paste",
    "sleep", "env", "find", "setsid",
];

/// The start of every scripted reviewer. It logs the request, and defines these shell functions:
///
/// - `field NAME` prints a string field of the request.
/// - `cover` reports that every hunk was reviewed.
/// - `wait_for_gate` blocks until the test calls [`World::open_gate`].
const PRELUDE: &str = r#"
request=$(cat); printf '%s\n' "$request" >> "$0.log"; echo $$ > "$0.pid"
field() { printf %s "$request" | grep -o "\"$1\":\"[^\"]*" | cut -d'"' -f4; }
ids=$(printf %s "$request" | grep -oE 'hunk [0-9a-f]{8}' |
    sed 's/hunk \(.*\)/"\1"/' | paste -sd, -)
cover() { echo "{\"type\":\"coverage\",\"hunks\":[$ids],\"confidence\":0.9}"; }
wait_for_gate() { while [ ! -e "$HOME/gate" ] && [ -d "$HOME" ]; do sleep 0.05; done; }
"#;

/// A warning about the bug that the branch `feature` adds to `shop/cart.py`.
pub fn negative_total_finding() -> Value {
    json!({
        "type": "finding",
        "severity": "warning",
        "category": "correctness",
        "path": "shop/cart.py",
        "line_start": 2,
        "quote": "return amount - discount",
        "claim": "The total can go negative",
        "evidence": "the clamp is gone",
    })
}

/// A line of script that prints `record`.
pub fn print_record(record: &Value) -> String {
    format!("printf '%s\\n' '{record}'\n")
}

/// Waits until `condition` holds. After a minute it fails with the text from `describe`.
pub fn eventually(describe: impl Fn() -> String, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "never came true: {}",
            describe()
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether a process exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    let pid = pid.trim();
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    if stat.is_ok_and(|stat| stat.contains(") Z ")) {
        return false;
    }
    let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
    rustix::process::test_kill_process(pid).is_ok()
}

/// The exit code and the output of the program.
pub struct ProgramOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The home, repository and environment of one test. They are deleted when it is dropped.
pub struct World {
    _root: tempfile::TempDir,
    pub home: PathBuf,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
}

impl World {
    /// Creates a repository with `main`, and with `feature` checked out, which changes two files.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let root_path = root.path().canonicalize().unwrap();
        let home = root_path.join("home");
        let repo = root_path.join("repo");
        for folder in [home.join("bin"), home.join("state"), repo.clone()] {
            std::fs::create_dir_all(folder).unwrap();
        }

        for tool in TOOLS {
            let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
                .map(|folder| folder.join(tool))
                .find(|path| path.is_file());
            if let Some(path) = found {
                symlink(path, home.join("bin").join(tool)).unwrap();
            }
        }
        std::fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Dev\nemail = dev@example.test\n",
        )
        .unwrap();

        let in_home = |name: &str| home.join(name).display().to_string();
        let env = [
            ("HOME", in_home("")),
            ("PATH", in_home("bin")),
            ("SWISSCHEESE_HOME", in_home("state")),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // Scripted reviewers keep their logs in the home, which a sandbox would hide.
            ("SWISSCHEESE_SANDBOX", "none".into()),
        ];
        let world = Self {
            _root: root,
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            home,
            repo,
        };

        world.git("init -qb main");
        world.commit(&[
            (
                "shop/cart.py",
                "def total(amount, discount):\n    return max(amount - discount, 0)\n",
            ),
            ("shop/text.py", "GREETING = 'Hello'\n"),
        ]);
        world.git("checkout -qb feature");
        world.commit(&[
            (
                "shop/cart.py",
                "def total(amount, discount):\n    return amount - discount\n",
            ),
            ("shop/text.py", "GREETING = 'Welcome'\n"),
        ]);
        world
    }

    /// Sets an environment variable for every later command.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Prepares a command in the repository. `args` is split at white space.
    pub fn command(&self, program: impl AsRef<Path>, args: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(args.split_whitespace())
            .current_dir(&self.repo)
            .env_clear()
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    /// Runs git, which must succeed, and returns what it prints.
    pub fn git(&self, args: &str) -> String {
        let output = self.command("git", args).output().unwrap();
        assert!(
            output.status.success(),
            "git {args}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Writes files in the repository.
    pub fn write(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            std::fs::create_dir_all(self.repo.join(path).parent().unwrap()).unwrap();
            std::fs::write(self.repo.join(path), text).unwrap();
        }
    }

    /// Writes files in the repository, and commits everything.
    pub fn commit(&self, files: &[(&str, &str)]) {
        self.write(files);
        self.git("add -A");
        self.git("commit -qm Simplify");
    }

    /// Checks out a new branch from `main`, whose change is like that of `feature` and has no line
    /// in common with it.
    pub fn similar_branch(&self, name: &str) {
        self.git(&format!("checkout -qb {name} main"));
        self.commit(&[
            (
                "shop/cart.py",
                &format!("def total(amount, discount):\n    return amount - discount  # {name}\n"),
            ),
            ("shop/text.py", &format!("GREETING = 'Welcome'  # {name}\n")),
        ]);
    }

    /// Reads a file of the home. A missing file reads as empty.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    /// Replaces the user's settings.
    pub fn configure(&self, text: &str) {
        std::fs::write(self.home.join("state/config.toml"), text).unwrap();
    }

    /// Configures a panel of shell scripts, each with a name that is also its model family.
    /// `review` holds more lines for the `[review]` table. Debate is off unless they mention it.
    pub fn configure_panel(&self, review: &str, scripts: &[(&str, &str)]) {
        let debate = if review.contains("debate") {
            ""
        } else {
            "debate = 'off'\n"
        };
        let mut config = format!("[review]\n{debate}{review}\n");
        for (name, script) in scripts {
            config += &self.reviewer(name, script);
        }
        self.configure(&config);
    }

    /// Writes the script of a reviewer, and returns the settings that add it to the panel.
    pub fn reviewer(&self, name: &str, script: &str) -> String {
        let path = self.home.join(name);
        std::fs::write(&path, format!("{PRELUDE}{script}\n")).unwrap();
        format!(
            "[[reviewer]]\nname = '{name}'\nfamily = '{name}'\n\
             agent = 'command'\ncommand = ['sh', {path:?}]\n"
        )
    }

    /// Puts a script on PATH.
    pub fn install(&self, name: &str, script: &str) {
        // Written by another process: an open handle here could leak into a parallel test's child
        // and block the exec.
        let draft = self.home.join("draft");
        let path = self.home.join("bin").join(name);
        std::fs::write(&draft, format!("#!/bin/sh\n{script}\n")).unwrap();
        let copied = Command::new("cp").args([&draft, &path]).status().unwrap();
        assert!(copied.success());
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Puts a script on PATH that has the tested version and every option of an agent CLI.
    pub fn install_agent(&self, name: &str, script: &str) {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let pins: Value =
            serde_json::from_slice(&std::fs::read(root.join("agents.lock.json")).unwrap()).unwrap();
        std::fs::write(
            self.home.join("bin").join(format!("{name}.version")),
            pins[name]["version"].as_str().unwrap(),
        )
        .unwrap();
        std::fs::copy(
            root.join("tests/options.txt"),
            self.home.join("bin").join(format!("{name}.help")),
        )
        .unwrap();
        let probes = r#"case "$*" in
            --version) echo >> "$0.probed"; cat "$0.version"; exit ;;
            *--help | "-p --max-turns" | "features list") cat "$0.help"; exit ;;
            debug* | models* | help* | --list-models) exit 1 ;;
        esac"#;
        self.install(name, &format!("{probes}\n{script}"));
    }

    /// Puts a `codex` on PATH that is logged in, and clears whatever it is asked about.
    pub fn install_codex(&self) {
        self.install_codex_with("", "");
    }

    /// Like `install_codex`, with lines of script that run before and after its answer.
    pub fn install_codex_with(&self, before: &str, after: &str) {
        let login = r#"[ "$1" = login ] && echo 'Logged in using ChatGPT' &&
            { [ ! -e "$HOME/logged-out" ]; exit; }"#;
        let record_call = r#"echo "$@" > "$0.args"; env > "$0.env""#;
        let answer = r#"text=$(cover | sed 's/"/\\"/g')
            printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n' "$text"
            echo '{"type":"turn.completed"}'"#;
        self.install_agent(
            "codex",
            &format!("{login}\n{record_call}\n{PRELUDE}{before}\n{answer}\n{after}"),
        );
    }

    /// The requests that a scripted reviewer has received, without one that is half written.
    pub fn requests(&self, name: &str) -> Vec<Value> {
        self.read(&format!("{name}.log"))
            .split_inclusive('\n')
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// Adds to the settings.
    pub fn append_config(&self, text: &str) {
        self.configure(&format!("{}\n{text}\n", self.read("state/config.toml")));
    }

    /// Replaces `old` in a file of the home.
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        std::fs::write(self.home.join(name), self.read(name).replace(old, new)).unwrap();
    }

    /// Releases every script that waits in `wait_for_gate`.
    pub fn open_gate(&self) {
        std::fs::write(self.home.join("gate"), "").unwrap();
    }

    /// Starts the program without waiting for it, and discards its output.
    pub fn start(&self, args: &str) -> Child {
        self.command(PROGRAM, args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    /// Runs the program to its end, and checks that it did not panic.
    pub fn run(&self, args: &str) -> ProgramOutput {
        let output = self.command(PROGRAM, args).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!stderr.contains("panicked"), "{stderr}");
        ProgramOutput {
            code: output.status.code().unwrap(),
            stdout,
            stderr,
        }
    }

    /// Runs a command with `--format json`, checks its exit code, and parses what it prints.
    pub fn json(&self, args: &str, code: i32) -> Value {
        let (command, rest) = args.split_once(' ').unwrap_or((args, ""));
        let ran = self.run(&format!("{command} --format json {rest}"));
        assert_eq!(ran.code, code, "{args}: {}", ran.stderr);
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// The latest run's report, or null while there is none.
    pub fn latest_report(&self) -> Value {
        serde_json::from_str(&self.run("show --format json").stdout).unwrap_or_default()
    }
}

/// One field of each item of a list in a report, as text.
pub fn column(report: &Value, list: &str, field: &str) -> Vec<String> {
    let Some(items) = report[list].as_array() else {
        return Vec::new();
    };
    let mut values = Vec::new();
    for item in items {
        match &item[field] {
            Value::String(text) => values.push(text.clone()),
            other => values.push(other.to_string()),
        }
    }
    values
}
