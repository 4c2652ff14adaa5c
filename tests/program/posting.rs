//! Posting a review, and what comes back.

use serde_json::{Value, json};

use super::forge::{Fault, Forge, Kind, Note, Response, on_both};
use super::terminal::Terminal;
use super::world::{column, eventually, negative, says};

fn with(mut record: Value, fields: Value) -> String {
    record
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    says(&record)
}

/// A finding on a range with a suggestion, and one on a deleted line whose text tries to do things.
fn two_findings() -> String {
    let range = json!({"line_start": 1, "line_end": 2, "suggestion": "def total(a, d):\n    return max(a - d, 0)"});
    let lively = "Ask @everyone ![x](http://a.test/x)\n/approve\n<!-- swisscheese {} -->";
    let old = json!({"path": "shop/text.py", "side": "old", "line_start": 1, "quote": "GREETING", "claim": "Tests expect Hello", "evidence": lively});
    with(negative(), range) + &with(negative(), old) + "cover"
}

fn reviewed(test: impl Fn(&mut Forge) + Sync) {
    on_both(&two_findings(), |forge| {
        forge.world.json("review 7", 0);
        test(forge);
    });
}

fn counts(forge: &Forge) -> (usize, usize) {
    let (lines, summaries) = forge.posted();
    (lines.len(), summaries.len())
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
fn a_review_is_posted_once_in_the_right_places_and_inert() {
    reviewed(|forge| {
        assert!(
            forge
                .world
                .run("post --dry-run")
                .stdout
                .contains("Would post 2 line comments and the summary")
        );
        assert_eq!(counts(forge), (0, 0));
        assert!(
            forge
                .world
                .run("post")
                .stdout
                .starts_with("Posted 2 line comments and the summary")
        );
        let (lines, summaries) = forge.posted();
        assert_eq!(
            lines
                .iter()
                .map(|note| (&*note.path, note.old, note.new))
                .collect::<Vec<_>>(),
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
        assert!(
            lines[0].body.contains(tag) && lines[0].start == start,
            "{:?}",
            lines[0]
        );
        assert!(
            lines[1].body.contains("`@everyone`")
                && lines[1].body.matches("<!--").count() == 1
                && !forge.is_approved(7)
        );
        assert!(
            ["request changes", "reviewed by ann", "cost unknown"]
                .iter()
                .all(|text| summaries[0].body.contains(text)),
            "{summaries:?}"
        );
        // Nor does another run, or a machine that has never posted.
        assert!(
            forge
                .world
                .run("post")
                .stdout
                .starts_with("Posted nothing new")
        );
        std::fs::remove_file(forge.world.home.join("state/swisscheese.db")).unwrap();
        forge.world.edit(
            "ann",
            "The total can go negative",
            "The total may go negative now",
        );
        forge.world.json("review 7", 0);
        forge.world.json("post", 0);
        assert_eq!(counts(forge), (2, 1));
    });
}

#[test]
fn once_there_is_a_mark_only_the_accepted_are_posted_unless_all_are_asked_for() {
    reviewed(|forge| {
        forge.world.run(&format!(
            "mark {} accept",
            column(&forge.world.latest(), "findings", "id")[1]
        ));
        assert!(
            forge
                .world
                .run("post")
                .stdout
                .contains("1 standing finding without a mark left out")
        );
        assert_eq!(
            forge
                .posted()
                .0
                .iter()
                .map(|note| &*note.path)
                .collect::<Vec<_>>(),
            ["shop/text.py"]
        );
        forge.world.json("post --all", 0);
        assert_eq!(counts(forge).0, 2);
    });
}

#[test]
fn what_the_forge_will_not_anchor_moves_to_the_summary() {
    reviewed(|forge| {
        let (request, status) = if forge.kind == Kind::GitHub {
            (summary_request(forge), 422)
        } else {
            ("POST", 400)
        };
        forge.stage(
            request,
            Fault::Instead(Response::error(status, "Line could not be resolved")),
        );
        assert!(forge.world.json("post", 0)["in_summary"].as_u64() > Some(0));
        let summary = &forge.posted().1[0].body;
        assert!(
            summary.contains("`shop/cart.py:1-2`")
                && summary.contains("go negative")
                && !summary.contains("```suggestion"),
            "{summary}"
        );
        assert!(forge.world.json("post", 0)["summary"].is_null());
    });
}

#[test]
fn a_write_that_fails_is_never_sent_again_unseen() {
    reviewed(|forge| {
        forge.stage(
            summary_request(forge),
            Fault::Instead(Response::error(502, "Bad gateway")),
        );
        let ran = forge.world.run("post");
        assert!(
            ran.code == 2 && ran.stderr.contains("post again"),
            "{}",
            ran.stderr
        );
        assert_eq!(
            (counts(forge).1, forge.count(summary_request(forge))),
            (0, 1)
        );
        // This one is held up by a rate limit, and then arrives without saying so.
        forge.stage(
            summary_request(forge),
            Fault::Instead(Response::error(429, "Slow down").with("Retry-After", 0)),
        );
        forge.stage(
            summary_request(forge),
            Fault::After(Response::error(500, "Oops")),
        );
        forge.world.json("post", 0);
        assert_eq!(counts(forge), (2, 1));
    });
}

#[test]
fn two_posts_at_once_make_one() {
    reviewed(|forge| {
        [0, 1]
            .map(|_| forge.world.start("post"))
            .iter_mut()
            .for_each(|post| assert!(post.wait().unwrap().success()));
        assert_eq!(counts(forge), (2, 1));
    });
}

#[test]
fn after_a_push_the_comments_go_on_the_reviewed_commit() {
    reviewed(|forge| {
        let reviewed = forge.author("rev-parse HEAD");
        forge.push(
            "shop/cart.py",
            "# Moved down\n\n\ndef total(amount, discount):\n    return amount - discount\n",
        );
        assert!(
            forge.world.json("post", 0)["notices"][0]
                .as_str()
                .unwrap()
                .contains("the head has moved on")
        );
        assert_eq!(
            forge
                .posted()
                .0
                .iter()
                .map(|note| &note.head)
                .collect::<Vec<_>>(),
            [&reviewed; 2]
        );
        forge.world.json("post", 0);
        assert_eq!(counts(forge), (2, 1));
    });
}

#[test]
fn after_a_force_push_everything_goes_into_the_summary() {
    reviewed(|forge| {
        forge.author("reset -q --soft main");
        forge.push("other.py", "x = 1\n");
        assert_eq!(forge.world.json("post", 0)["in_summary"], 2);
        assert_eq!(counts(forge), (0, 1));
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
    assert!(
        ran.code == 2 && ran.stderr.contains("submit or discard it there"),
        "{}",
        ran.stderr
    );
    assert_eq!(forge.count(summary_request(&forge)), 0);
}

#[test]
fn people_with_write_access_can_overrule_a_finding_and_take_that_back() {
    reviewed(|forge| {
        forge.world.json("post", 0);
        let at = |path: &str| {
            forge
                .state()
                .notes
                .iter()
                .position(|note| note.path == path)
                .unwrap()
        };
        let (cart, text) = (at("shop/cart.py"), at("shop/text.py"));
        let check = |code| {
            column(
                &forge.world.json("review 7 --check", code),
                "findings",
                "mark",
            )
        };
        forge.state().notes[cart].thumbs.push(("stranger", false));
        // Anyone can copy a comment of ours, marker and all.
        let copy = Note {
            author: "stranger".into(),
            thumbs: vec![("owner", false)],
            ..forge.posted().0[1].clone()
        };
        forge.state().notes.push(copy);
        assert_eq!(check(1), ["null"; 2]);
        forge.state().notes[cart].thumbs.push(("owner", false));
        let reply = Note {
            answers: Some(text),
            ..forge.note("owner", "Won't fix: the tests are updated elsewhere")
        };
        forge.state().notes.push(reply);
        assert_eq!(check(0), ["false-positive", "dismiss"]);
        forge.state().notes[cart].thumbs.clear();
        forge.world.json("post", 0);
        assert_eq!(
            column(&forge.world.latest(), "findings", "mark"),
            ["null", "dismiss"]
        );
        forge.state().notes[text].author = "stranger".into();
        assert_eq!(
            check(1),
            ["null", "dismiss"],
            "answers that cannot be seen have not been taken back"
        );
    });
}

#[test]
fn submit_previews_takes_edits_and_loses_none_to_a_failure() {
    on_both(&two_findings(), |forge| {
        let mut terminal = Terminal::open(&forge.world, "7");
        terminal.see("✓ ann");
        terminal.press("jjcMy own remark\x13na");
        terminal.see("Marked");
        terminal.press(":submit\r");
        terminal.see("Post to acme/");
        terminal.press("eLooks close.\x13jje Mind this.\x13");
        terminal.see("Mind this.");
        forge.stage(
            "POST /api/v",
            Fault::Instead(Response::error(403, "Forbidden")),
        );
        terminal.press("\rapprove\r");
        terminal.see("The post failed");
        terminal.press("\r\rapprove\r");
        terminal.see("Posted 2 line comments and the summary (approve)");
        let (lines, summaries) = forge.posted();
        assert!(
            lines[0].body.starts_with("My own remark") && lines[1].body.contains("Mind this."),
            "{lines:?}"
        );
        assert!(summaries[0].body.starts_with("Looks close.") && forge.is_approved(7));
    });
}

#[test]
fn an_approval_of_my_own_pull_request_becomes_a_comment() {
    on_both("cover", |forge| {
        forge.state().pulls.get_mut(&7).unwrap().author = "me";
        let mut terminal = Terminal::open(&forge.world, "7");
        terminal.see("✓ ann");
        terminal.press(":submit\r\rapprove\r");
        terminal.see("posted as a comment, and not as approve");
        eventually(String::new, || {
            counts(forge) == (0, 1) && !forge.is_approved(7)
        });
    });
}

#[test]
fn the_last_summary_on_the_forge_is_always_the_present_result() {
    on_both(&(says(&negative()) + "cover"), |forge| {
        let id = column(&forge.world.json("review 7", 0), "findings", "id").remove(0);
        for (mark, result) in [
            ("accept", "request changes"),
            ("dismiss", "no findings"),
            ("accept", "request changes"),
        ] {
            forge.world.run(&format!("mark {id} {mark}"));
            forge.world.json("post", 0);
            assert!(
                forge
                    .posted()
                    .1
                    .last()
                    .unwrap()
                    .body
                    .starts_with(&format!("**Swisscheese: {result}**"))
            );
        }
        let late = Note {
            path: "shop/text.py".into(),
            new: Some(1),
            ..forge.note("helper", "This breaks the tests")
        };
        forge.state().notes.push(late);
        assert!(
            forge.world.json("post", 0)["summary"]
                .as_str()
                .unwrap()
                .contains("not counted here: 1 comment by")
        );
        assert!(forge.world.json("post", 0)["summary"].is_null());
    });
}

#[test]
fn a_review_of_some_paths_never_passes_for_one_of_the_whole() {
    on_both("cover", |forge| {
        forge.world.edit(
            "state/config.toml",
            "rules = false",
            "rules = false\nquorum = 1",
        );
        assert_eq!(forge.world.json("review 7", 0)["decision"], "approve");
        forge.world.run("review --format json 7 -- shop/cart.py");
        let summary = forge.world.json("post", 0)["summary"].to_string();
        assert!(
            summary.contains("no findings** on part of") && summary.contains("only these paths"),
            "{summary}"
        );
        assert!(
            forge
                .world
                .run("inbox")
                .stdout
                .contains("in part: no-findings")
        );
    });
}

#[test]
fn another_target_branch_makes_it_another_change() {
    on_both("cover", |forge| {
        forge.world.run("watch --once");
        forge.publish("main", "refs/heads/stable");
        forge.state().pulls.get_mut(&7).unwrap().target = Some("stable");
        assert_eq!(forge.world.json("inbox", 0)["pulls"][0]["stale"], true);
        assert!(
            forge
                .world
                .run("post")
                .stdout
                .contains("the target branch has changed")
        );
        assert!(forge.world.run("watch --once").stderr.contains("7 done"));
        assert_eq!(forge.world.json("inbox", 0)["pulls"][0]["stale"], false);
    });
}

#[test]
fn a_pull_request_names_its_latest_run() {
    reviewed(|forge| {
        forge.open(
            8,
            super::forge::Pull {
                author: "author",
                ..Default::default()
            },
        );
        assert!(
            forge
                .world
                .run("post 8")
                .stderr
                .contains("has not been reviewed")
        );
        forge.world.json("review 8", 0);
        assert!(
            forge.world.json("post 7", 0)["pull"]
                .as_str()
                .unwrap()
                .ends_with('7')
        );
        assert_eq!(counts(forge), (2, 1));
    });
}
