//! Posting a review, and what comes back.

use serde_json::{Value, json};

use crate::support::forge::{Fault, Forge, Kind, Note, Pull, Response, on_both_forges};
use crate::support::terminal::Terminal;
use crate::support::world::{column, eventually, negative_total_finding, print_record};

/// A line of script that reports the usual finding, with `fields` in place of its own.
fn reports_with(fields: Value) -> String {
    let mut finding = negative_total_finding();
    for (name, value) in fields.as_object().unwrap() {
        finding[name] = value.clone();
    }
    print_record(&finding)
}

/// A reviewer with two findings: one on a range, with a suggestion, and one on a deleted line,
/// whose evidence has a mention, an image, a quick action and a copy of our marker.
fn two_findings() -> String {
    let range = json!({
        "line_start": 1,
        "line_end": 2,
        "suggestion": "def total(a, d):\n    return max(a - d, 0)",
    });
    let evidence = "Ask @everyone ![x](http://a.test/x)\n/approve\n<!-- swisscheese {} -->";
    let old = json!({
        "path": "shop/text.py",
        "side": "old",
        "line_start": 1,
        "quote": "GREETING",
        "claim": "Tests expect Hello",
        "evidence": evidence,
    });
    reports_with(range) + &reports_with(old) + "cover"
}

/// Runs `test` on each forge, once pull request 7 has been reviewed with [`two_findings`].
fn on_both_reviewed(test: impl Fn(&mut Forge) + Sync) {
    on_both_forges(&two_findings(), |forge| {
        forge.world.json("review 7", 0);
        test(forge);
    });
}

/// Expects the forge to hold so many of our line comments and summaries.
#[track_caller]
fn assert_posted(forge: &Forge, expected_line_comments: usize, expected_summaries: usize) {
    let (line_comments, summaries) = forge.posted();
    assert_eq!(line_comments.len(), expected_line_comments);
    assert_eq!(summaries.len(), expected_summaries);
}

/// The line comments that we have posted.
fn line_comments(forge: &Forge) -> Vec<Note> {
    forge.posted().0
}

/// The summaries that we have posted.
fn summaries(forge: &Forge) -> Vec<Note> {
    forge.posted().1
}

/// The index among all notes of the first one on `path`.
fn note_index(forge: &Forge, path: &str) -> usize {
    forge
        .state()
        .notes
        .iter()
        .position(|note| note.path == path)
        .unwrap()
}

/// Reviews pull request 7 with `--check`, expects exit `code`, and returns each finding's mark.
fn review_marks(forge: &Forge, code: i32) -> Vec<String> {
    let report = forge.world.json("review 7 --check", code);
    column(&report, "findings", "mark")
}

/// The request that carries the summary.
fn summary_request(forge: &Forge) -> &'static str {
    if forge.kind == Kind::GitHub {
        "POST /api/v3/repos/acme/shop/pulls/7/reviews"
    } else {
        "POST /api/v4/projects/5/merge_requests/7/notes"
    }
}

#[test]
fn a_review_is_posted_once_on_the_right_lines_and_its_text_triggers_nothing() {
    on_both_reviewed(|forge| {
        let stdout = forge.world.run("post --dry-run").stdout;
        assert!(
            stdout.contains("Would post 2 line comments and the summary"),
            "{stdout}"
        );
        assert_posted(forge, 0, 0);

        let stdout = forge.world.run("post").stdout;
        assert!(
            stdout.starts_with("Posted 2 line comments and the summary"),
            "{stdout}"
        );
        let (comments, summaries) = forge.posted();
        let places: Vec<_> = comments
            .iter()
            .map(|note| (note.path.as_str(), note.old, note.new))
            .collect();
        assert_eq!(
            places,
            [
                ("shop/cart.py", None, Some(2)),
                ("shop/text.py", Some(1), None)
            ]
        );
        let (tag, start) = if forge.kind == Kind::GitHub {
            ("```suggestion\n", Some(1))
        } else {
            ("```suggestion:-1+0\n", None)
        };
        assert!(comments[0].body.contains(tag), "{:?}", comments[0]);
        assert_eq!(comments[0].start, start, "{:?}", comments[0]);
        assert!(comments[1].body.contains("`@everyone`"));
        assert_eq!(comments[1].body.matches("<!--").count(), 1);
        assert!(!forge.is_approved(7));
        let report = "**Automated review: changes needed**";
        assert!(summaries[0].body.starts_with(report), "{summaries:?}");

        // Nothing is posted twice, even from a machine that has never posted.
        let stdout = forge.world.run("post").stdout;
        assert!(stdout.starts_with("Posted nothing new"), "{stdout}");

        std::fs::remove_file(forge.world.home.join("state/swisscheese.db")).unwrap();
        forge.world.edit(
            "ann",
            "The total can go negative",
            "The total may go negative now",
        );
        forge.world.json("review 7", 0);
        forge.world.json("post", 0);
        assert_posted(forge, 2, 1);
    });
}

#[test]
fn once_there_is_a_mark_only_the_accepted_are_posted_unless_all_are_asked_for() {
    on_both_reviewed(|forge| {
        let id = column(&forge.world.latest_report(), "findings", "id").remove(1);

        forge.world.run(&format!("mark {id} accept"));
        let stdout = forge.world.run("post").stdout;
        assert!(
            stdout.contains("left out 1 finding that you have not marked"),
            "{stdout}"
        );
        let posted = line_comments(forge);
        assert_eq!(posted.len(), 1);
        assert_eq!(posted[0].path, "shop/text.py");

        forge.world.json("post --all", 0);
        assert_eq!(line_comments(forge).len(), 2);
    });
}

#[test]
fn what_the_forge_will_not_anchor_moves_to_the_summary() {
    on_both_reviewed(|forge| {
        let (request, status) = if forge.kind == Kind::GitHub {
            (summary_request(forge), 422)
        } else {
            ("POST", 400)
        };
        forge.stage_fault(
            request,
            Fault::Instead(Response::error(status, "Line could not be resolved")),
        );

        let receipt = forge.world.json("post", 0);
        assert!(receipt["in_summary"].as_u64() > Some(0));
        let summary = &summaries(forge)[0].body;
        assert!(summary.contains("`shop/cart.py:1-2`"), "{summary}");
        assert!(summary.contains("go negative"), "{summary}");
        assert!(!summary.contains("```suggestion"), "{summary}");

        let receipt = forge.world.json("post", 0);
        assert!(receipt["summary"].is_null());
    });
}

#[test]
fn a_write_that_fails_is_sent_again_only_if_it_did_not_arrive() {
    on_both_reviewed(|forge| {
        forge.stage_fault(
            summary_request(forge),
            Fault::Instead(Response::error(502, "Bad gateway")),
        );

        let ran = forge.world.run("post");
        assert_eq!(ran.code, 2, "{}", ran.stderr);
        assert!(ran.stderr.contains("post again"), "{}", ran.stderr);
        assert_eq!(summaries(forge).len(), 0);
        assert_eq!(forge.count_requests(summary_request(forge)), 1);

        // This one is held up by a rate limit, and then arrives without saying so.
        forge.stage_fault(
            summary_request(forge),
            Fault::Instead(Response::error(429, "Slow down").with_header("Retry-After", 0)),
        );
        forge.stage_fault(
            summary_request(forge),
            Fault::After(Response::error(500, "Oops")),
        );
        forge.world.json("post", 0);
        assert_posted(forge, 2, 1);
    });
}

#[test]
fn two_posts_at_once_post_the_review_once() {
    on_both_reviewed(|forge| {
        let posts = [forge.world.start("post"), forge.world.start("post")];

        for mut post in posts {
            assert!(post.wait().unwrap().success());
        }
        assert_posted(forge, 2, 1);
    });
}

#[test]
fn after_a_push_the_comments_go_on_the_reviewed_commit() {
    on_both_reviewed(|forge| {
        let reviewed = forge.author_git("rev-parse HEAD");
        forge.push(
            "shop/cart.py",
            "# Moved down\n\n\ndef total(amount, discount):\n    return amount - discount\n",
        );

        let receipt = forge.world.json("post", 0);
        let notices = receipt["notices"][0].as_str().unwrap();
        assert!(notices.contains("the head has moved on"), "{notices}");
        let heads: Vec<String> = line_comments(forge)
            .into_iter()
            .map(|note| note.head)
            .collect();
        assert_eq!(heads, [reviewed.as_str(); 2]);

        forge.world.json("post", 0);
        assert_posted(forge, 2, 1);
    });
}

#[test]
fn after_a_force_push_everything_goes_into_the_summary() {
    on_both_reviewed(|forge| {
        forge.author_git("reset -q --soft main");
        forge.push("other.py", "x = 1\n");

        let receipt = forge.world.json("post", 0);

        assert_eq!(receipt["in_summary"], 2);
        assert_posted(forge, 0, 1);
    });
}

#[test]
fn a_pending_review_is_left_alone() {
    let forge = Forge::new(Kind::GitHub, &two_findings());

    forge.world.json("review 7", 0);
    forge.state().notes.push(Note {
        author: "me".into(),
        state: "PENDING".into(),
        ..Note::default()
    });
    let ran = forge.world.run("post");
    assert_eq!(ran.code, 2, "{}", ran.stderr);
    assert!(
        ran.stderr.contains("submit or discard it there"),
        "{}",
        ran.stderr
    );
    assert_eq!(forge.count_requests(summary_request(&forge)), 0);
}

#[test]
fn an_answer_on_the_forge_does_not_cover_a_place_that_was_merged_in_after_posting() {
    let script = print_record(&negative_total_finding()) + "cover";
    let forge = Forge::new(Kind::GitHub, &script);
    let world = &forge.world;
    world.json("review 7", 0);
    world.json("post", 0);

    let elsewhere = reports_with(json!({
        "path": "shop/text.py",
        "line_start": 1,
        "quote": "GREETING",
        "claim": "The total in the greeting can go negative",
        "evidence": "the clamp in cart.py is gone",
    }));
    world.append_config(&world.reviewer("oli", &(elsewhere + "cover")));
    assert_eq!(review_marks(&forge, 1), ["null"]);

    let cart = note_index(&forge, "shop/cart.py");
    forge.state().notes[cart].thumbs.push(("owner", false));
    let mut marks = review_marks(&forge, 1);
    marks.sort();
    assert_eq!(marks, ["false-positive", "null"]);
}

#[test]
fn people_with_write_access_can_overrule_a_finding_and_take_that_back() {
    on_both_reviewed(|forge| {
        forge.world.json("post", 0);
        let cart = note_index(forge, "shop/cart.py");
        let text = note_index(forge, "shop/text.py");

        forge.state().notes[cart].thumbs.push(("stranger", false));
        // Anyone can copy a comment of ours, marker and all.
        let copy = Note {
            author: "stranger".into(),
            thumbs: vec![("owner", false)],
            ..line_comments(forge)[1].clone()
        };
        forge.state().notes.push(copy);
        assert_eq!(review_marks(forge, 1), ["null"; 2]);

        forge.state().notes[cart].thumbs.push(("owner", false));
        let reply = Note {
            answers: Some(text),
            ..forge.note("owner", "Won't fix: the tests are updated elsewhere")
        };
        forge.state().notes.push(reply);
        assert_eq!(review_marks(forge, 0), ["false-positive", "dismiss"]);

        forge.state().notes[cart].thumbs.clear();
        forge.world.json("post", 0);
        assert_eq!(
            column(&forge.world.latest_report(), "findings", "mark"),
            ["null", "dismiss"]
        );

        forge.state().notes[text].author = "stranger".into();
        assert_eq!(
            review_marks(forge, 1),
            ["null", "dismiss"],
            "answers that cannot be seen have not been taken back"
        );
    });
}

#[test]
fn submit_previews_takes_edits_and_loses_none_to_a_failure() {
    on_both_forges(&two_findings(), |forge| {
        let mut terminal = Terminal::open(&forge.world, "7");
        terminal.wait_for_text("✓ ann");

        terminal.press("jjcMy own remark\x13na");
        terminal.wait_for_text("(U undoes)");

        terminal.press(":submit\r");
        terminal.wait_for_text("Post to acme/");

        terminal.press("eLooks close.\x13jjje Mind this.\x13");
        terminal.wait_for_text("Mind this.");

        forge.stage_fault(
            "POST /api/v",
            Fault::Instead(Response::error(403, "Forbidden")),
        );
        terminal.press("\rapprove\r");
        terminal.wait_for_text("The post failed");

        terminal.press("\r\rapprove\r");
        terminal.wait_for_text("Posted 2 line comments and the summary (approve)");
        let (comments, summaries) = forge.posted();
        assert!(
            comments[0].body.starts_with("My own remark"),
            "{comments:?}"
        );
        assert!(comments[1].body.contains("Mind this."), "{comments:?}");
        assert!(summaries[0].body.starts_with("Looks close."));
        assert!(forge.is_approved(7));
    });
}

#[test]
fn an_approval_of_my_own_pull_request_becomes_a_comment() {
    on_both_forges("cover", |forge| {
        forge.state().pulls.get_mut(&7).unwrap().author = "me";

        let mut terminal = Terminal::open(&forge.world, "7");
        terminal.wait_for_text("✓ ann");

        terminal.press(":submit\r\rapprove\r");
        terminal.wait_for_text("posted as a comment, and not as approve");
        eventually(String::new, || {
            line_comments(forge).is_empty() && summaries(forge).len() == 1 && !forge.is_approved(7)
        });
    });
}

#[test]
fn the_last_summary_on_the_forge_is_always_the_present_result() {
    on_both_forges(
        &(print_record(&negative_total_finding()) + "cover"),
        |forge| {
            let id = column(&forge.world.json("review 7", 0), "findings", "id").remove(0);

            for (mark, result) in [
                ("accept", "changes needed"),
                ("dismiss", "no findings"),
                ("accept", "changes needed"),
            ] {
                forge.world.run(&format!("mark {id} {mark}"));
                forge.world.json("post", 0);
                let summary = summaries(forge).pop().unwrap().body;
                assert!(
                    summary.starts_with(&format!("**Automated review: {result}**")),
                    "{summary}"
                );
            }

            let late = Note {
                path: "shop/text.py".into(),
                new: Some(1),
                ..forge.note("helper", "This breaks the tests")
            };
            forge.state().notes.push(late);

            let receipt = forge.world.json("post", 0);
            let summary = receipt["summary"].as_str().unwrap();
            assert!(
                summary.contains("not counted here: 1 comment by"),
                "{summary}"
            );

            let receipt = forge.world.json("post", 0);
            assert!(receipt["summary"].is_null());
        },
    );
}

#[test]
fn a_review_of_some_paths_never_passes_for_one_of_the_whole() {
    on_both_forges("cover", |forge| {
        forge.world.edit(
            "state/config.toml",
            "rules = false",
            "rules = false\nquorum = 1",
        );

        let report = forge.world.json("review 7", 0);
        assert_eq!(report["decision"], "approve");

        forge.world.run("review --format json 7 -- shop/cart.py");
        let summary = forge.world.json("post", 0)["summary"].to_string();
        assert!(summary.contains("no findings** on part of"), "{summary}");
        assert!(summary.contains("only these paths"), "{summary}");

        let stdout = forge.world.run("inbox").stdout;
        assert!(stdout.contains("some paths: no-findings"), "{stdout}");
    });
}

#[test]
fn another_target_branch_makes_it_another_change() {
    on_both_forges("cover", |forge| {
        forge.world.run("watch --once");
        forge.publish("main", "refs/heads/stable");
        forge.state().pulls.get_mut(&7).unwrap().target = Some("stable");
        let inbox = forge.world.json("inbox", 0);
        assert_eq!(inbox["pulls"][0]["stale"], true);

        let stdout = forge.world.run("post").stdout;
        assert!(stdout.contains("the target branch has changed"), "{stdout}");

        let stderr = forge.world.run("watch --once").stderr;
        assert!(stderr.contains("7 done"), "{stderr}");

        let inbox = forge.world.json("inbox", 0);
        assert_eq!(inbox["pulls"][0]["stale"], false);
    });
}

#[test]
fn post_with_a_number_posts_the_latest_run_of_that_pull_request() {
    on_both_reviewed(|forge| {
        forge.open(
            8,
            Pull {
                author: "author",
                ..Default::default()
            },
        );

        let stderr = forge.world.run("post 8").stderr;
        assert!(stderr.contains("has not been reviewed"), "{stderr}");

        forge.world.json("review 8", 0);
        let receipt = forge.world.json("post 7", 0);
        let pull = receipt["pull"].as_str().unwrap();
        assert!(pull.ends_with('7'), "{pull}");
        assert_posted(forge, 2, 1);
    });
}
