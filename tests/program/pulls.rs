//! Opening pull requests, and what is read of them.

use serde_json::json;

use super::forge::{Fault, Forge, Kind, Note, Response, TOKEN, on_both};
use super::terminal::Terminal;
use super::world::{World, column, negative, says};

fn fails(world: &World, args: &str, words: &[&str]) {
    let ran = world.run(args);
    assert!(
        ran.code == 2 && words.iter().all(|word| ran.stderr.contains(word)),
        "{args}: {}",
        ran.stderr
    );
}

#[test]
fn one_opens_by_number_name_or_link_and_its_words_reach_the_reviewers() {
    on_both("cover", |forge| {
        let (world, head) = (&forge.world, forge.author("rev-parse HEAD"));
        let state = || {
            [
                world.git("status --porcelain"),
                world.git("for-each-ref refs/heads refs/remotes refs/tags"),
                world.git("config --local -l"),
            ]
        };
        let (before, name) = (state(), format!("{}#7", forge.state().repository));
        for target in ["7", &name, &format!("{}/files", forge.link())] {
            let report = world.json(&format!("review {target}"), 0);
            assert_eq!(
                (
                    &report["change"]["head"],
                    column(&report, "hunks", "state").len()
                ),
                (&head.as_str().into(), 2)
            );
        }
        let prompt = world.requests("ann")[0]["prompt"].to_string();
        assert!(
            [
                "Simplify 7",
                "Fixes #3, for [REDACTED]",
                "ISSUE_TEXT",
                "CI:\\nfailing: pipeline"
            ]
            .iter()
            .all(|text| prompt.contains(text)),
            "{prompt}"
        );
        assert!(!prompt.contains("ANOTHER_PROJECTS_TEXT"));
        assert_eq!((state(), forge.posted().1.len()), (before, 0));
    });
}

#[test]
fn outside_a_clone_it_is_the_same_change_and_no_token_is_stored() {
    on_both("cover", |forge| {
        let run = forge.world.json("review 7", 0)["run"].clone();
        forge.world.git("config --global credential.helper store");
        forge.world.repo = forge.world.home.clone();
        let report = forge.world.json(&format!("review {}", forge.link()), 0);
        assert_eq!(column(&report, "hunks", "state"), ["clear"; 2]);
        let listed = forge
            .world
            .json(&format!("inbox --repo {}", forge.state().repository), 0);
        assert!(listed["pulls"][0]["run"] == report["run"] && report["run"] != run);
        let grep = std::process::Command::new("grep")
            .args(["-rl", TOKEN])
            .arg(&forge.world.home)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&grep.stdout), "");
    });
}

#[test]
fn a_shallow_clone_is_deepened_to_the_merge_base_and_the_targets_settings_hold() {
    on_both("cover", |forge| {
        forge.author("checkout -q main");
        (0..3).for_each(|number| forge.commit("later.txt", &number.to_string()));
        forge.commit(".swisscheese.toml", "exclude = ['text.py']");
        forge.publish("main", "refs/heads/main");
        let origin = forge.world.git("remote get-url origin");
        forge.world.git(&format!(
            "clone -q --depth 1 file://{} ../shallow",
            forge.world.home.join("forge.git").display()
        ));
        forge.world.repo.set_file_name("shallow");
        forge.world.git(&format!("remote set-url origin {origin}"));
        let report = forge.world.json("review 7", 0);
        assert_eq!(
            column(&report, "files", "skipped"),
            ["null", "excluded: matches text.py"]
        );
    });
}

#[test]
fn a_fork_over_an_ssh_alias_leads_to_its_parent() {
    on_both("cover", |forge| {
        forge.world.install(
            "ssh",
            r#"[ "$1" = -G ] && echo 'hostname 127.0.0.1' || exit 255"#,
        );
        forge.world.git("remote set-url origin work:me/shop.git");
        forge.world.git("remote add mirror /nowhere");
        assert_eq!(
            forge.world.json("review 7", 0)["change"]["pull"]["repository"],
            forge.state().repository
        );
    });
}

#[test]
fn one_that_is_merged_still_has_its_diff() {
    on_both("cover", |forge| {
        forge.state().pulls.get_mut(&7).unwrap().merged_onto = Some(forge.author("rev-parse main"));
        forge.publish("HEAD", "refs/heads/main");
        assert_eq!(
            column(&forge.world.json("review 7", 0), "files", "path").len(),
            2
        );
    });
}

#[test]
fn a_branch_with_a_number_for_its_name_is_still_a_branch() {
    let forge = Forge::new(Kind::GitHub, "cover");
    forge.world.git("branch 7");
    assert!(forge.world.json("review 7", 0)["change"]["pull"].is_null());
    assert_eq!(
        forge.world.json("review #7", 0)["change"]["pull"]["number"],
        7
    );
}

#[test]
fn each_failure_names_the_host_and_the_fix() {
    on_both("cover", |forge| {
        let host = forge.state().url.replace("http://", "");
        fails(
            &forge.world,
            "review 8",
            &[&host, "has no acme/", "check the number"],
        );
        forge.state().pulls.get_mut(&7).unwrap().claimed_head =
            Some(forge.author("rev-parse main"));
        fails(&forge.world, "review 7", &[&host, "another head"]);
        forge.world.set("FORGE_TOKEN", "wrong");
        fails(
            &forge.world,
            "review 7",
            &[
                &host,
                "rejected the token in FORGE_TOKEN",
                "set FORGE_TOKEN",
            ],
        );
        let closed = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        forge.world.edit(
            "state/config.toml",
            &format!("http://{host}"),
            &format!("http://{closed}"),
        );
        fails(
            &forge.world,
            "review 7",
            &[&format!("cannot reach {host}"), "check the network"],
        );
        forge.world.configure("");
        fails(&forge.world, "review 7", &[&host, "[[forge]]"]);
    });
}

#[test]
fn the_login_of_the_forges_cli_is_used_and_no_variable_of_another_host() {
    on_both("cover", |forge| {
        forge
            .world
            .edit("state/config.toml", "token_env = 'FORGE_TOKEN'", "");
        let [cli, foreign] = if forge.kind == Kind::GitHub {
            ["gh", "GH_TOKEN"]
        } else {
            ["glab", "GITLAB_TOKEN"]
        };
        forge.world.set("GITLAB_HOST", "elsewhere.example.test");
        forge.world.set(foreign, TOKEN);
        fails(
            &forge.world,
            "review 7",
            &["there is no token", &format!("{cli} auth login")],
        );
        forge
            .world
            .install(cli, &format!(r#"[ -z "${foreign}" ] && echo {TOKEN}"#));
        forge.world.json("review 7", 0);
    });
}

#[test]
fn an_expired_token_of_glab_is_refreshed_once_and_git_gets_the_new_one() {
    let forge = Forge::new(Kind::GitLab, "cover");
    forge
        .world
        .edit("state/config.toml", "token_env = 'FORGE_TOKEN'", "");
    let refreshes = r#"[ "$1 $2" = 'api user' ] && echo >> "$HOME/refreshed" && exit"#;
    let prints = format!(r#"[ -e "$HOME/refreshed" ] && echo {TOKEN} || echo expired"#);
    forge
        .world
        .install("glab", &format!("{refreshes}\n{prints}"));
    forge.world.json("review 7", 0);
    assert_eq!(forge.world.read("refreshed").lines().count(), 1);

    forge.world.install("glab", "echo revoked");
    fails(
        &forge.world,
        "review 7",
        &["rejected the login of glab", "glab auth login"],
    );
}

#[test]
fn a_resolved_thread_does_not_come_back_as_a_finding_when_graphql_fails() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let resolved = Note {
        is_resolved: true,
        ..forge.note("done[bot]", "Resolved")
    };
    forge.state().notes.push(resolved);
    let with_error = |kind| {
        Response::json(
            200,
            json!({"data": null, "errors": [{"type": kind, "message": "Not now"}]}),
        )
    };
    for (answer, words) in [
        (
            with_error("FORBIDDEN"),
            "would not say which threads are resolved: Not now",
        ),
        (with_error("RATE_LIMITED"), "limits the rate"),
        (
            Response::json(200, json!({"data": {"repository": null}})),
            "cannot be read",
        ),
        (Response::error(403, "Forbidden"), "answered 403"),
    ] {
        forge.stage("/graphql", Fault::Instead(answer));
        fails(&forge.world, "review 7", &[words]);
    }
    assert_eq!(forge.world.json("review 7", 0)["findings"], json!([]));
}

#[test]
fn rate_limits_are_waited_out_and_the_token_follows_no_redirect_away() {
    let (forge, elsewhere) = (
        Forge::new(Kind::GitHub, "cover"),
        Forge::new(Kind::GitHub, "cover"),
    );
    let spent = |reset: u64| {
        Response::error(403, "API rate limit exceeded")
            .with("X-RateLimit-Remaining", 0)
            .with("X-RateLimit-Reset", reset)
    };
    forge.stage("/pulls/7", Fault::Instead(spent(1)));
    forge.stage(
        "/pulls/7",
        Fault::Instead(Response::error(429, "Slow down").with("Retry-After", 0)),
    );
    forge.stage(
        "/comments",
        Fault::Instead(Response::error(502, "Bad gateway")),
    );
    assert!(
        forge
            .world
            .run("review 7")
            .stderr
            .contains("limits the rate of requests; waiting 1 s")
    );
    assert_eq!(forge.world.latest()["decision"], "no-findings");
    forge.stage("/pulls/7", Fault::Instead(spent(u64::MAX)));
    fails(&forge.world, "review 7", &["limits the rate"]);
    forge.stage(
        "/pulls/7",
        Fault::Instead(Response::error(301, "Moved").with("Location", elsewhere.link())),
    );
    fails(&forge.world, "review 7", &["where its token does not go"]);
    assert_eq!(elsewhere.count(""), 0);
}

#[test]
fn only_other_bots_live_comments_join_the_panel() {
    on_both(&(says(&negative()) + "cover"), |forge| {
        let notes = [
            forge.note("lint[bot]", "The total can go negative without the clamp."),
            Note {
                path: "shop/text.py".into(),
                new: Some(1),
                ..forge.note("helper", "nit: a shorter greeting")
            },
            forge.note("owner", "A person's remark"),
            Note {
                head: "0".repeat(40),
                ..forge.note("old[bot]", "Outdated")
            },
            Note {
                is_resolved: true,
                ..forge.note("done[bot]", "Resolved")
            },
            forge.note(
                "ci[bot]",
                "Posted earlier\n\n<!-- swisscheese {\"keys\":[]} -->",
            ),
        ];
        forge.state().notes.extend(notes);
        let report = forge.world.json("review 7", 0);
        assert_eq!(
            column(&report, "reviewers", "name"),
            ["ann", "helper", "lint"]
        );
        assert_eq!(column(&report, "findings", "severity"), ["warning", "nit"]);
        assert_eq!(column(&report["findings"][0], "sources", "id").len(), 2);
        assert_eq!(report["hunks"][1]["votes"]["lint"], "abstained");
    });
}

#[test]
fn the_cockpit_shows_threads_notices_a_push_and_seats_a_late_bot_for_free() {
    on_both("cover", |forge| {
        let notes = [
            forge.note("owner", "Is this right?"),
            Note {
                answers: Some(0),
                ..forge.note("author", "I think so")
            },
        ];
        forge.state().notes.extend(notes);
        let mut terminal = Terminal::open(&forge.world, "7");
        [
            "» owner · 1 reply",
            "author: I think so",
            "CI failing",
            "✓ ann",
        ]
        .iter()
        .for_each(|text| terminal.see(text));
        terminal.press("p");
        terminal.see("ISSUE_TEXT");
        let late = forge.note("lint[bot]", "Something is off here");
        forge.state().notes.push(late);
        terminal.press("pP");
        terminal.see("✓ lint");
        super::world::eventually(String::new, || forge.count("/7 304") > 2);
        assert_eq!(forge.world.requests("ann").len(), 1);
        forge.push("new.py", "NEW_LINE = 1\n");
        terminal.see("There is a new push");
        terminal.press("P");
        terminal.see("NEW_LINE");
    });
}

#[test]
fn reports_for_other_tools_have_the_findings_and_the_holes() {
    let world = World::new();
    world.panel("", &[("ann", &(says(&negative()) + "exit 1"))]);
    world.run("review");
    let printed = |format| {
        serde_json::from_str::<serde_json::Value>(
            &world.run(&format!("show --format {format}")).stdout,
        )
        .unwrap()
    };
    assert_eq!(
        column(&printed("sarif")["runs"][0], "results", "ruleId"),
        ["correctness", "incomplete-review"]
    );
    let fingerprints = &printed("sarif")["runs"][0]["results"][0]["partialFingerprints"];
    assert_eq!(
        *fingerprints,
        json!({"swisscheese/v1": printed("codequality")[0]["fingerprint"]})
    );
    assert_eq!(
        printed("rdjson")["diagnostics"][0]["location"].to_string(),
        r#"{"path":"shop/cart.py","range":{"end":{"line":2},"start":{"line":2}}}"#
    );
    let before = printed("codequality");
    world.commit(&[(
        "shop/cart.py",
        "def total(amount, discount):\n    return amount - discount\n# More\n",
    )]);
    world.run("review");
    assert_eq!(
        (&before[0]["fingerprint"], &before[0]["severity"]),
        (&printed("codequality")[0]["fingerprint"], &"major".into())
    );
}
