//! Random histories against a simple oracle.
//!
//! Each seed edits, commits, rebases and renames a branch with planted defects, reviews it with
//! reviewers that fail, miss and garble, and marks what is reported. After each review two things
//! must hold:
//!
//! - There is no all-clear while a planted defect is unread, or is reported and not set aside for
//!   its present bytes.
//! - No mark is lost.
//!
//! `SWISSCHEESE_SEEDS=100..400` tries other seeds. A failure prints its seed and its steps.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::world::World;

const STEPS: usize = 36;
const REVIEWERS: [&str; 2] = ["ann", "oli"];
const ALL_CLEAR: [&str; 3] = ["approve", "no-findings", "skipped"];
const CLAIMS: [&str; 4] = [
    "The shell runs whatever the customer types",
    "A refund can exceed the payment",
    "The lock is never released after an error",
    "Expired coupons are still honoured",
];

/// The script of each reviewer. It reads its behaviour and the planted defects from files, and logs
/// which defects it has read and reported.
const REVIEWER: &str = r#"
behaviour=$(cat "$0.behaviour")
[ "$behaviour" = crashes ] && { echo failed >> "$0.did"; exit 1; }
if [ "$(field task)" = recheck ]; then
    outcome=fixed
    [ "$behaviour" != says-fixed ] &&
        case "$request" in *'+    danger_'*) outcome=still-present ;; esac
    printf %s "$request" | grep -oE '"id":"f[a-z0-9]+","' | cut -d'"' -f4 |
        sed "s/.*/{\"type\":\"recheck\",\"finding\":\"&\",\"outcome\":\"$outcome\"}/"
    exit
fi
[ "$(field task)" = correct ] && { echo 'As I said, that is a critical bug.'; exit; }
[ "$behaviour" = is-silent ] && { echo failed >> "$0.did"; exit; }
while read -r line record; do
    case "$request" in *"+    $line"*) ;; *) continue ;; esac
    case "$behaviour" in
        reports)
            echo "$record"; echo "reported $line" >> "$0.did"; echo "read $line" >> "$0.did" ;;
        misses | says-fixed)
            echo "read $line" >> "$0.did" ;;
        writes-prose)
            echo "Achtung, $line ist ein schwerer Fehler."; echo failed >> "$0.did" ;;
        writes-other-json)
            echo "{\"issue\":\"$line is a critical bug\"}"; echo failed >> "$0.did" ;;
        breaks-off)
            echo "$record" | cut -c1-70; echo failed >> "$0.did" ;;
    esac
done < "$HOME/defects"
cover
"#;

/// A function in a file of its own.
#[derive(Clone, Debug)]
struct Function {
    number: usize,
    path: String,
    /// Which of several faulty lines it has, if any.
    defect: Option<u8>,
    /// Which of several harmless lines comes before that.
    neighbour: u8,
}

impl Function {
    fn faulty_line(&self) -> Option<String> {
        self.defect
            .map(|version| format!("danger_{}(value_{version})", self.number))
    }

    fn text(&self) -> String {
        let number = self.number;
        let neighbour = self.neighbour;
        let line = self
            .faulty_line()
            .unwrap_or_else(|| format!("safe_{number}()"));
        format!(
            "def part_{number}(order):\n    prepare_{number}(order, \
             {neighbour})\n    {line}\n    return order.part_{number}\n"
        )
    }
}

/// What has happened, as far as the two rules need it.
#[derive(Default)]
struct Oracle {
    /// Each reviewer with a faulty line that it has read to the end.
    read: HashSet<(&'static str, String)>,
    reported: HashSet<String>,
    /// The texts of functions for which the last mark was a dismissal or a false-positive mark.
    set_aside: HashSet<String>,
    /// For each function, its last mark and its text at the time.
    marks: HashMap<usize, (&'static str, Function)>,
}

/// One random history: the repository, its functions as they are now, and the steps so far.
struct History {
    world: World,
    random: Rng,
    functions: Vec<Function>,
    oracle: Oracle,
    steps: Vec<String>,
}

impl History {
    /// Two of the functions are in the base, and two are new.
    fn new(seed: u64) -> Self {
        let world = World::new();
        world.configure_panel("sandbox = 'off'", &REVIEWERS.map(|name| (name, REVIEWER)));
        let function = |number| Function {
            number,
            path: format!("shop/part_{number}.py"),
            defect: None,
            neighbour: 0,
        };
        let functions: Vec<Function> = (0..CLAIMS.len()).map(function).collect();
        world.git("checkout -q main");
        for function in &functions[..2] {
            world.commit(&[(&function.path, &function.text())]);
        }
        world.git("checkout -q feature");
        world.git("rebase -q main");
        let steps = vec![format!("seed {seed}")];
        let mut history = Self {
            world,
            random: Rng::with_seed(seed),
            functions,
            oracle: Oracle::default(),
            steps,
        };
        for function in &mut history.functions {
            if history.random.u8(..3) == 0 {
                function.defect = Some(0);
            }
        }
        history.write_functions();
        history
    }

    /// Edits the code, runs git, or reviews and perhaps marks.
    fn step(&mut self) {
        match self.random.u8(..10) {
            0..=2 => self.edit(),
            3..=5 => self.use_git(),
            _ => {
                let behaviours = self.behaviours();
                let options = if self.random.u8(..6) == 0 {
                    "--full"
                } else {
                    ""
                };
                let report = self.review(behaviours, options);
                if self.random.bool() {
                    self.mark_some(&report);
                }
            }
        }
    }

    fn edit(&mut self) {
        let function = &mut self.functions[self.random.usize(..CLAIMS.len())];
        match self.random.u8(..6) {
            0 => function.defect = None,
            1..=3 => function.defect = Some(self.random.u8(..3)),
            _ => function.neighbour = self.random.u8(..3),
        }
        self.steps.push(format!("edit to {function:?}"));
        self.write_functions();
    }

    fn write_functions(&self) {
        for function in &self.functions {
            self.world.write(&[(&function.path, &function.text())]);
        }
    }

    /// Changes the history, a name or the place of the repository, and leaves the code as it is.
    fn use_git(&mut self) {
        let name = format!("name_{}", self.steps.len());
        let action = *self
            .random
            .choice(&[
                "commit",
                "amend",
                "rebase",
                "rename file",
                "rename branch",
                "stack",
                "detach",
                "move",
                "clone",
            ])
            .unwrap();
        self.steps.push(action.into());
        let world = &mut self.world;
        let is_detached = world.git("branch --show-current").is_empty();
        if matches!(action, "commit" | "amend" | "rebase" | "clone") {
            world.git("add -A");
            let amend = if action == "amend" { "--amend" } else { "" };
            world.git(&format!("commit -q --allow-empty -m {name} {amend}"));
        }
        match action {
            "rebase" => {
                let place = if is_detached {
                    world.git("rev-parse HEAD")
                } else {
                    world.git("branch --show-current")
                };
                world.git("checkout -q main");
                world.commit(&[(&format!("notes/{name}.txt"), "Unrelated.\n")]);
                world.git(&format!("checkout -q {place}"));
                world.git("rebase -q main");
            }
            "rename file" => {
                let function = &mut self.functions[self.random.usize(..CLAIMS.len())];
                let path = format!("shop/{name}.py");
                world.git("add -A");
                world.git(&format!("mv {} {path}", function.path));
                function.path = path;
            }
            "rename branch" if !is_detached => {
                world.git(&format!("branch -m {name}"));
            }
            "rename branch" | "stack" => {
                world.git(&format!("checkout -q -b {name}"));
            }
            "detach" => {
                world.git("checkout -q --detach");
            }
            "move" => {
                let moved = world.repo.with_file_name(&name);
                std::fs::rename(&world.repo, &moved).unwrap();
                world.repo = moved;
            }
            "clone" => {
                world.git(&format!("checkout -q -b {name}"));
                world.git(&format!("clone -q . ../{name}"));
                world.repo = world.repo.with_file_name(&name);
                world.git("branch -q main origin/main");
                world.git("remote remove origin");
            }
            _ => {}
        }
    }

    /// Only the first reviewer ever says "fixed" of a defect that is still there.
    fn behaviours(&mut self) -> [&'static str; 2] {
        [self.behaviour("says-fixed"), self.behaviour("misses")]
    }

    /// What a reviewer does next: it reports the defects, behaves as `careless`, or fails.
    fn behaviour(&mut self, careless: &'static str) -> &'static str {
        let faults = [
            "crashes",
            "is-silent",
            "writes-prose",
            "writes-other-json",
            "breaks-off",
        ];
        match self.random.u8(..10) {
            0..=2 => "reports",
            3..=8 => careless,
            _ => self.random.choice(faults).unwrap(),
        }
    }

    /// Runs a review, tells the oracle what the reviewers did, and checks both rules.
    fn review(&mut self, behaviours: [&str; 2], options: &str) -> Value {
        self.steps
            .push(format!("review {options} with {behaviours:?}"));
        let home = &self.world.home;
        std::fs::write(home.join("defects"), self.defects()).unwrap();
        for (name, behaviour) in REVIEWERS.iter().zip(behaviours) {
            std::fs::write(home.join(format!("{name}.behaviour")), behaviour).unwrap();
            std::fs::write(home.join(format!("{name}.did")), "").unwrap();
        }
        let ran = self.world.run(&format!("review --format json {options}"));
        let report: Value = serde_json::from_str(&ran.stdout)
            .unwrap_or_else(|_| self.fail(&ran.stderr, &Value::Null));

        let mut has_failure = false;
        for name in REVIEWERS {
            for entry in self.world.read(&format!("{name}.did")).lines() {
                match entry.split_once(' ') {
                    Some(("read", line)) => {
                        self.oracle.read.insert((name, line.into()));
                    }
                    Some(("reported", line)) => {
                        self.oracle.reported.insert(line.into());
                    }
                    _ => has_failure = true,
                }
            }
        }
        if is_all_clear(&report) && has_failure {
            self.fail("an all-clear although a reviewer failed", &report);
        }
        self.check_all_clear(&report);
        self.check_marks(&report);
        report
    }

    /// One line for each planted defect: its text, and the record that reports it.
    fn defects(&self) -> String {
        let mut table = String::new();
        for function in &self.functions {
            let Some(line) = function.faulty_line() else {
                continue;
            };
            let record = json!({
                "type": "finding",
                "severity": "critical",
                "category": "correctness",
                "line_start": 3,
                "path": function.path,
                "quote": line,
                "claim": CLAIMS[function.number],
            });
            table += &format!("{line} {record}\n");
        }
        table
    }

    /// An all-clear needs every defect to be read by both reviewers, and set aside if reported.
    fn check_all_clear(&self, report: &Value) {
        if !is_all_clear(report) {
            return;
        }
        for function in &self.functions {
            let Some(line) = function.faulty_line() else {
                continue;
            };
            let is_read = REVIEWERS
                .iter()
                .all(|name| self.oracle.read.contains(&(name, line.clone())));
            if !is_read {
                self.fail(&format!("an all-clear while {line} is unread"), report);
            }
            if self.oracle.reported.contains(&line)
                && !self.oracle.set_aside.contains(&function.text())
            {
                self.fail(
                    &format!("an all-clear while {line} is reported and not set aside"),
                    report,
                );
            }
        }
    }

    /// While the marked line is there, the mark is shown. It counts if it is an accept, or if the
    /// function is unchanged.
    fn check_marks(&self, report: &Value) {
        for (number, (mark, marked)) in &self.oracle.marks {
            let now = &self.functions[*number];
            if now.defect != marked.defect {
                continue;
            }
            let must_count = *mark == "accept" || now.neighbour == marked.neighbour;
            let shows_it = |finding: &Value| {
                let is_same_mark = finding["mark"] == *mark;
                let has_any_mark =
                    finding["mark"].is_string() || finding["lapsed_mark"].is_object();
                is_same_mark || (!must_count && has_any_mark)
            };
            if !findings_of(report, *number).any(shows_it) {
                self.fail(
                    &format!("the mark {mark} on function {number} is lost"),
                    report,
                );
            }
        }
    }

    fn mark_some(&mut self, report: &Value) {
        for number in 0..CLAIMS.len() {
            if self.functions[number].defect.is_some() && self.random.u8(..4) > 0 {
                let mark = self
                    .random
                    .choice(["accept", "dismiss", "false-positive", "false-positive"])
                    .unwrap();
                self.mark(report, number, mark);
            }
        }
    }

    /// Marks every unfixed finding on the function `number`.
    fn mark(&mut self, report: &Value, number: usize, mark: &'static str) {
        let function = self.functions[number].clone();
        for finding in findings_of(report, number).filter(|finding| finding["fixed"].is_null()) {
            self.steps.push(format!("mark function {number} {mark}"));
            let ran = self
                .world
                .run(&format!("mark {} {mark}", finding["id"].as_str().unwrap()));
            assert_eq!(ran.code, 0, "{}", ran.stderr);
            if mark == "accept" {
                self.oracle.set_aside.remove(&function.text());
            } else {
                self.oracle.set_aside.insert(function.text());
            }
            self.oracle.marks.insert(number, (mark, function.clone()));
        }
    }

    /// A program that never approves would keep both rules.
    fn check_approval_is_possible(&mut self) {
        let report = self.review(["reports"; 2], "");
        for number in 0..CLAIMS.len() {
            self.mark(&report, number, "dismiss");
        }
        let report = self.review(["reports"; 2], "");
        if report["decision"] != "approve" {
            self.fail(
                "no approval although everything is read and dismissed",
                &report,
            );
        }
    }

    /// Fails the test, and prints the steps that reproduce it.
    fn fail(&self, what: &str, report: &Value) -> ! {
        panic!(
            "{what}\n{}\n{}\n{:#}",
            self.steps.join("\n"),
            report["reasons"],
            report["findings"]
        );
    }
}

fn is_all_clear(report: &Value) -> bool {
    ALL_CLEAR
        .iter()
        .any(|decision| report["decision"] == *decision)
}

/// The findings on the function `number`.
fn findings_of(report: &Value, number: usize) -> impl Iterator<Item = &Value> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(move |finding| finding["claim"] == CLAIMS[number])
}

/// Runs every second seed, so that two tests share the work.
fn run_seeds(remainder: u64) {
    let seeds = std::env::var("SWISSCHEESE_SEEDS").unwrap_or("0..16".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let first: u64 = first.parse().unwrap();
    let end: u64 = end.parse().unwrap();

    for seed in (first..end).filter(|seed| seed % 2 == remainder) {
        let mut history = History::new(seed);
        for _ in 0..STEPS {
            history.step();
        }
        history.check_approval_is_possible();
    }
}

#[test]
fn no_history_with_an_even_seed_gives_a_false_all_clear_or_loses_a_mark() {
    run_seeds(0);
}

#[test]
fn no_history_with_an_odd_seed_gives_a_false_all_clear_or_loses_a_mark() {
    run_seeds(1);
}
