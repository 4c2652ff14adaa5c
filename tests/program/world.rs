//! A scratch home and repository, with nothing of the machine's but git and a few shell tools.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_swisscheese");
const TOOLS: [&str; 17] = [
    "git", "mv", "cp", "ln", "chmod", "base64", "tail", "sh", "sed", "cat", "grep", "cut", "paste",
    "sleep", "env", "find", "setsid",
];

/// What every scripted reviewer starts with. It keeps the request, and defines what its script can
/// do.
const PRELUDE: &str = r#"
request=$(cat); printf '%s\n' "$request" >> "$0.log"; echo $$ > "$0.pid"
field() { printf %s "$request" | grep -o "\"$1\":\"[^\"]*" | cut -d'"' -f4; }
ids=$(printf %s "$request" | grep -oE 'hunk [0-9a-f]{8}' | sed 's/hunk \(.*\)/"\1"/' | paste -sd, -)
cover() { echo "{\"type\":\"coverage\",\"hunks\":[$ids],\"confidence\":0.9}"; }
wait_for_gate() { while [ ! -e "$HOME/gate" ] && [ -d "$HOME" ]; do sleep 0.05; done; }
"#;

pub fn negative() -> Value {
    json!({"type": "finding", "severity": "warning", "category": "correctness", "path": "shop/cart.py", "line_start": 2,
           "quote": "return amount - discount", "claim": "The total can go negative", "evidence": "the clamp is gone"})
}

/// A line of script that prints `record`.
pub fn says(record: &Value) -> String {
    format!("printf '%s\\n' '{record}'\n")
}

pub fn eventually(what: impl Fn() -> String, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(60),
            "never came true: {}",
            what()
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn is_alive(pid: &str) -> bool {
    let is_zombie = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| stat.contains(") Z "));
    !is_zombie
        && rustix::process::test_kill_process(
            rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap(),
        )
        .is_ok()
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct World {
    _root: tempfile::TempDir,
    pub home: PathBuf,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
}

impl World {
    /// `main`, and `feature` checked out with two changed files.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [home, repo] =
            ["home", "repo"].map(|name| root.path().canonicalize().unwrap().join(name));
        [home.join("bin"), home.join("state"), repo.clone()]
            .iter()
            .for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        for tool in TOOLS {
            let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
                .map(|folder| folder.join(tool))
                .find(|path| path.is_file());
            found
                .into_iter()
                .for_each(|path| symlink(path, home.join("bin").join(tool)).unwrap());
        }
        std::fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Dev\nemail = dev@example.test\n",
        )
        .unwrap();
        let at = |name: &str| home.join(name).display().to_string();
        let env = [
            ("HOME", at("")),
            ("PATH", at("bin")),
            ("SWISSCHEESE_HOME", at("state")),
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

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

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

    pub fn git(&self, args: &str) -> String {
        let output = self.command("git", args).output().unwrap();
        assert!(
            output.status.success(),
            "git {args}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            std::fs::create_dir_all(self.repo.join(path).parent().unwrap()).unwrap();
            std::fs::write(self.repo.join(path), text).unwrap();
        }
    }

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

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.join(name)).unwrap_or_default()
    }

    pub fn configure(&self, text: &str) {
        std::fs::write(self.home.join("state/config.toml"), text).unwrap();
    }

    /// Seats a shell script under each name, which is also its family. `review` are lines for that
    /// table.
    pub fn panel(&self, review: &str, scripts: &[(&str, &str)]) {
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

    /// Writes the script of a reviewer, and returns the settings that seat it.
    pub fn reviewer(&self, name: &str, script: &str) -> String {
        let path = self.home.join(name);
        std::fs::write(&path, format!("{PRELUDE}{script}\n")).unwrap();
        format!(
            "[[reviewer]]\nname = '{name}'\nfamily = '{name}'\nagent = 'command'\ncommand = ['sh', {path:?}]\n"
        )
    }

    /// Puts a script on PATH.
    pub fn install(&self, name: &str, script: &str) {
        // Written by another process: an open handle here could leak into a parallel test's child
        // and block the exec.
        let (draft, path) = (self.home.join("draft"), self.home.join("bin").join(name));
        std::fs::write(&draft, format!("#!/bin/sh\n{script}\n")).unwrap();
        assert!(
            Command::new("cp")
                .args([&draft, &path])
                .status()
                .unwrap()
                .success()
        );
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
        let answer = r#"printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n{"type":"turn.completed"}\n' "$(cover | sed 's/"/\\"/g')""#;
        self.install_agent(
            "codex",
            &format!(
                "[ \"$1\" = login ] && echo 'Logged in using ChatGPT' && {{ [ ! -e \"$HOME/logged-out\" ]; exit; }}\necho \"$@\" > \"$0.args\"; env > \"$0.env\"\n{PRELUDE}{answer}"
            ),
        );
    }

    pub fn requests(&self, name: &str) -> Vec<Value> {
        self.read(&format!("{name}.log"))
            .split_inclusive('\n')
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// Adds to the settings.
    pub fn also(&self, text: &str) {
        self.configure(&format!("{}\n{text}\n", self.read("state/config.toml")));
    }

    /// Replaces `old` in a file of the home.
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        std::fs::write(self.home.join(name), self.read(name).replace(old, new)).unwrap();
    }

    pub fn open_gate(&self) {
        std::fs::write(self.home.join("gate"), "").unwrap();
    }

    pub fn start(&self, args: &str) -> Child {
        self.command(PROGRAM, args)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, args: &str) -> Ran {
        let output = self.command(PROGRAM, args).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Ran {
            code: output.status.code().unwrap(),
            stdout,
            stderr,
        }
    }

    /// What a command prints as JSON, having exited with `code`.
    pub fn json(&self, args: &str, code: i32) -> Value {
        let (command, rest) = args.split_once(' ').unwrap_or((args, ""));
        let ran = self.run(&format!("{command} --format json {rest}"));
        assert_eq!(ran.code, code, "{args}: {}", ran.stderr);
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// The latest run's report, or null while there is none.
    pub fn latest(&self) -> Value {
        serde_json::from_str(&self.run("show --format json").stdout).unwrap_or_default()
    }
}

/// One field of each item of a list in a report, as text.
pub fn column(report: &Value, list: &str, field: &str) -> Vec<String> {
    let values = report[list]
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| &item[field]);
    values
        .map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        })
        .collect()
}
