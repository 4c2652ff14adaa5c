//! Opening pull requests, and what is read of them.

use serde_json::{Value, json};

use crate::support::forge::{Fault, Forge, Kind, Note, Response, TOKEN, on_both_forges};
use crate::support::terminal::Terminal;
use crate::support::world::{World, column, eventually, negative_total_finding, print_record};

/// Expects a command to fail with an error that has each of `words`.
#[track_caller]
fn assert_fails(world: &World, args: &str, words: &[&str]) {
    let ran = world.run(args);
    assert_eq!(ran.code, 2, "{args}: {}", ran.stderr);
    for word in words {
        assert!(ran.stderr.contains(word), "{args}: {}", ran.stderr);
    }
}

/// What opening a pull request must leave alone: the work tree, the refs and git's settings.
fn clone_state(world: &World) -> [String; 3] {
    [
        world.git("status --porcelain"),
        world.git("for-each-ref refs/heads refs/remotes refs/tags"),
        world.git("config --local -l"),
    ]
}

/// A GraphQL answer that has status 200 and an error of this kind.
fn graphql_error(kind: &str) -> Response {
    let body = json!({"data": null, "errors": [{"type": kind, "message": "Not now"}]});
    Response::json(200, body)
}

/// GitHub's answer while its rate limit is used up, until the Unix time `reset`.
fn rate_limited(reset: u64) -> Response {
    Response::error(403, "API rate limit exceeded")
        .with_header("X-RateLimit-Remaining", 0)
        .with_header("X-RateLimit-Reset", reset)
}

/// The latest run, in a format that is JSON.
fn show_as(world: &World, format: &str) -> Value {
    let stdout = world.run(&format!("show --format {format}")).stdout;
    serde_json::from_str(&stdout).unwrap()
}

#[test]
fn a_pull_request_opens_by_number_name_or_link_and_its_text_reaches_the_reviewers() {
    on_both_forges("cover", |forge| {
        let world = &forge.world;
        let head = forge.author_git("rev-parse HEAD");
        let before = clone_state(world);
        let name = format!("{}#7", forge.state().repository);

        for target in ["7", &name, &format!("{}/files", forge.link())] {
            let report = world.json(&format!("review {target}"), 0);

            assert_eq!(report["change"]["head"], head);
            assert_eq!(column(&report, "hunks", "state").len(), 2);
        }

        let prompt = world.requests("ann")[0]["prompt"].to_string();

        for text in [
            "Simplify 7",
            "Fixes #3, for [REDACTED]",
            "ISSUE_TEXT",
            "CI:\\nfailing: pipeline",
        ] {
            assert!(prompt.contains(text), "{prompt}");
        }
        assert!(!prompt.contains("ANOTHER_PROJECTS_TEXT"));
        assert_eq!(clone_state(world), before);

        let (_, summaries) = forge.posted();
        assert_eq!(summaries.len(), 0);
    });
}

#[test]
fn outside_a_clone_a_pull_request_is_the_same_change_and_no_token_is_stored() {
    on_both_forges("cover", |forge| {
        let run = forge.world.json("review 7", 0)["run"].clone();
        forge.world.git("config --global credential.helper store");
        forge.world.repo = forge.world.home.clone();
        let report = forge.world.json(&format!("review {}", forge.link()), 0);
        assert_eq!(column(&report, "hunks", "state"), ["clear"; 2]);

        let listed = forge
            .world
            .json(&format!("inbox --repo {}", forge.state().repository), 0);
        assert_eq!(listed["pulls"][0]["run"], report["run"]);
        assert_ne!(report["run"], run);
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
    on_both_forges("cover", |forge| {
        forge.author_git("checkout -q main");
        for number in 0..3 {
            forge.commit("later.txt", &number.to_string());
        }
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
    on_both_forges("cover", |forge| {
        forge.world.install(
            "ssh",
            r#"[ "$1" = -G ] && echo 'hostname 127.0.0.1' || exit 255"#,
        );
        forge.world.git("remote set-url origin work:me/shop.git");
        forge.world.git("remote add mirror /nowhere");

        let report = forge.world.json("review 7", 0);

        assert_eq!(
            report["change"]["pull"]["repository"],
            forge.state().repository
        );
    });
}

#[test]
fn a_merged_pull_request_still_has_its_diff() {
    on_both_forges("cover", |forge| {
        forge.state().pulls.get_mut(&7).unwrap().merged_onto =
            Some(forge.author_git("rev-parse main"));
        forge.publish("HEAD", "refs/heads/main");

        let report = forge.world.json("review 7", 0);

        assert_eq!(column(&report, "files", "path").len(), 2);
    });
}

#[test]
fn a_branch_with_a_number_for_its_name_is_still_a_branch() {
    let forge = Forge::new(Kind::GitHub, "cover");
    forge.world.git("branch 7");

    let report = forge.world.json("review 7", 0);
    assert!(report["change"]["pull"].is_null());

    let report = forge.world.json("review #7", 0);
    assert_eq!(report["change"]["pull"]["number"], 7);
}

#[test]
fn each_failure_names_the_host_and_the_fix() {
    on_both_forges("cover", |forge| {
        let host = forge.state().url.replace("http://", "");

        assert_fails(
            &forge.world,
            "review 8",
            &[&host, "has no acme/", "check the number"],
        );

        forge.state().pulls.get_mut(&7).unwrap().claimed_head =
            Some(forge.author_git("rev-parse main"));
        assert_fails(&forge.world, "review 7", &[&host, "another head"]);

        forge.world.set_env("FORGE_TOKEN", "wrong");
        assert_fails(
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
        assert_fails(
            &forge.world,
            "review 7",
            &[&format!("cannot reach {host}"), "check the network"],
        );

        forge.world.configure("");
        assert_fails(&forge.world, "review 7", &[&host, "[[forge]]"]);
    });
}

#[test]
fn the_login_of_the_forges_cli_is_used_and_no_variable_of_another_host() {
    on_both_forges("cover", |forge| {
        forge
            .world
            .edit("state/config.toml", "token_env = 'FORGE_TOKEN'", "");
        let (cli, foreign_variable) = if forge.kind == Kind::GitHub {
            ("gh", "GH_TOKEN")
        } else {
            ("glab", "GITLAB_TOKEN")
        };
        forge.world.set_env("GITLAB_HOST", "elsewhere.example.test");
        forge.world.set_env(foreign_variable, TOKEN);

        assert_fails(
            &forge.world,
            "review 7",
            &["there is no token", &format!("{cli} auth login")],
        );

        let script = format!(r#"[ -z "${foreign_variable}" ] && echo {TOKEN}"#);
        forge.world.install(cli, &script);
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
    assert_fails(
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

    for (answer, words) in [
        (
            graphql_error("FORBIDDEN"),
            "would not say which threads are resolved: Not now",
        ),
        (graphql_error("RATE_LIMITED"), "limits the rate"),
        (
            Response::json(200, json!({"data": {"repository": null}})),
            "cannot be read",
        ),
        (Response::error(403, "Forbidden"), "answered 403"),
    ] {
        forge.stage_fault("/graphql", Fault::Instead(answer));
        assert_fails(&forge.world, "review 7", &[words]);
    }

    let report = forge.world.json("review 7", 0);

    assert_eq!(report["findings"], json!([]));
}

#[test]
fn rate_limits_are_waited_out_and_the_token_follows_no_redirect_away() {
    let forge = Forge::new(Kind::GitHub, "cover");
    let elsewhere = Forge::new(Kind::GitHub, "cover");

    forge.stage_fault("/pulls/7", Fault::Instead(rate_limited(1)));
    forge.stage_fault(
        "/pulls/7",
        Fault::Instead(Response::error(429, "Slow down").with_header("Retry-After", 0)),
    );
    forge.stage_fault(
        "/comments",
        Fault::Instead(Response::error(502, "Bad gateway")),
    );

    let stderr = forge.world.run("review 7").stderr;

    assert!(
        stderr.contains("limits the rate of requests; waiting 1 s"),
        "{stderr}"
    );
    assert_eq!(forge.world.latest_report()["decision"], "no-findings");

    forge.stage_fault("/pulls/7", Fault::Instead(rate_limited(u64::MAX)));
    assert_fails(&forge.world, "review 7", &["limits the rate"]);

    forge.stage_fault(
        "/pulls/7",
        Fault::Instead(Response::error(301, "Moved").with_header("Location", elsewhere.link())),
    );
    assert_fails(&forge.world, "review 7", &["where its token does not go"]);
    assert_eq!(elsewhere.count_requests(""), 0);
}

#[test]
fn only_other_bots_live_comments_join_the_panel() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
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
        },
    );
}

#[test]
fn the_cockpit_shows_threads_notices_a_push_and_adds_a_late_bot_without_a_call() {
    on_both_forges("cover", |forge| {
        let notes = [
            forge.note("owner", "Is this right?"),
            Note {
                answers: Some(0),
                ..forge.note("author", "I think so")
            },
        ];
        forge.state().notes.extend(notes);

        let mut terminal = Terminal::open(&forge.world, "7");
        for text in [
            "» owner · 1 reply",
            "» author",
            "I think so",
            "CI failing",
            "✓ ann",
        ] {
            terminal.wait_for_text(text);
        }

        terminal.press("p");
        terminal.wait_for_text("ISSUE_TEXT");

        let late = forge.note("lint[bot]", "Something is off here");
        forge.state().notes.push(late);
        terminal.press("pP");
        terminal.wait_for_text("✓ lint");
        eventually(String::new, || forge.count_requests("/7 304") > 2);
        assert_eq!(forge.world.requests("ann").len(), 1);

        forge.push("new.py", "NEW_LINE = 1\n");
        terminal.wait_for_text("There is a new push");

        terminal.press("P");
        terminal.wait_for_text("NEW_LINE");
    });
}

#[test]
fn reports_for_other_tools_have_the_findings_and_the_holes() {
    let world = World::new();
    world.configure_panel(
        "",
        &[("ann", &(print_record(&negative_total_finding()) + "exit 1"))],
    );

    world.run("review");

    let sarif = show_as(&world, "sarif");
    let before = show_as(&world, "codequality");
    let rdjson = show_as(&world, "rdjson");
    assert_eq!(
        column(&sarif["runs"][0], "results", "ruleId"),
        ["correctness", "incomplete-review"]
    );
    assert_eq!(
        sarif["runs"][0]["results"][0]["partialFingerprints"],
        json!({"swisscheese/v1": before[0]["fingerprint"]})
    );
    assert_eq!(
        rdjson["diagnostics"][0]["location"].to_string(),
        r#"{"path":"shop/cart.py","range":{"end":{"line":2},"start":{"line":2}}}"#
    );

    world.commit(&[(
        "shop/cart.py",
        "def total(amount, discount):\n    return amount - discount\n# More\n",
    )]);
    world.run("review");
    let after = show_as(&world, "codequality");
    assert_eq!(before[0]["fingerprint"], after[0]["fingerprint"]);
    assert_eq!(before[0]["severity"], "major");
}
