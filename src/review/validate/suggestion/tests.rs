//! Tests of which suggestions are repaired, kept as they are, or dropped.

use proptest::prelude::*;

use super::*;
use crate::change::testing::{change_of, seeded};
use crate::model::Side;

/// `file` has `»` before each cited line.
fn repaired_for(claim: &str, quote: &str, path: &str, file: &str, offered: &str) -> Option<String> {
    let cited: Vec<u32> = (1..)
        .zip(file.lines())
        .filter(|(_, line)| line.starts_with('»'))
        .map(|(number, _)| number)
        .collect();
    let text = FileText::new(file.replace('»', ""));
    let body: String = text
        .text
        .split_terminator('\n')
        .flat_map(|line| ["+", line, "\n"])
        .collect();
    let change = change_of(&[(path, &body)]);
    let place = Place {
        path: path.into(),
        side: Side::New,
        line_start: cited[0],
        line_end: cited[cited.len() - 1],
    };
    let subject = Subject {
        file: &change.files[0],
        text: Some(&text),
        place: &place,
        quote,
        claim,
    };
    let code = repair(offered, subject)?;
    assert_eq!(
        repair(
            &code,
            Subject {
                text: None,
                ..subject
            }
        )
        .as_ref(),
        Some(&code),
        "the second check of {offered:?}"
    );
    Some(code)
}

fn repaired(path: &str, file: &str, offered: &str) -> Option<String> {
    repaired_for("It is wrong", "", path, file, offered)
}

#[track_caller]
fn assert_repaired(cases: &[(&str, &str, &str, &str)]) {
    for (path, file, offered, expected) in cases {
        assert_eq!(
            repaired(path, file, offered).as_deref(),
            Some(*expected),
            "{offered:?} in {path}"
        );
    }
}

#[track_caller]
fn assert_kept(cases: &[(&str, &str, &str)]) {
    for (path, file, offered) in cases {
        assert_repaired(&[(path, file, offered, offered)]);
    }
}

#[track_caller]
fn assert_dropped(cases: &[(&str, &str, &str)]) {
    for (path, file, offered) in cases {
        assert_eq!(repaired(path, file, offered), None, "{offered:?} in {path}");
    }
}

const PAY: &str =
    "def pay(order):\n    charge(order)\n»    total = order.total\n    return total\n";
const PICK: &str = "function pick(x) {\n»  return x.a;\n}\n";
const YAML: &str = "db:\n  host: a\n»  tls: false\nlog: on\n";
const MAKE: &str = "all:\n\tcc a.c\n»\trm -rf $(OUT)/\n";
const GO: &str = "package a\n\nfunc f() {\n\tif ok {\n»\t\tuse(a)\n\t}\n}\n";
const LOOP: &str =
    "def f(items):\n    for item in items:\n        add(item)\n»        return total\n";

#[test]
fn indentation_that_every_line_has_lost_is_restored() {
    assert_repaired(&[
        ("a.yml", YAML, "tls: true", "  tls: true"),
        (
            "a.yml",
            YAML,
            "tls: true\nport: 1",
            "  tls: true\n  port: 1",
        ),
        (
            "a.yml",
            YAML,
            "tls:\n  verify: true",
            "  tls:\n    verify: true",
        ),
        (
            "a.yml",
            "steps:\n»  - run: a\n",
            "- run: b\n  shell: sh",
            "  - run: b\n    shell: sh",
        ),
        (
            "a.yml",
            "a:\n»  db:\n»    tls: no\n",
            "db:\ntls: yes",
            "  db:\n    tls: yes",
        ),
        (
            "a.py",
            PAY,
            "if order:\n    total = 1",
            "    if order:\n        total = 1",
        ),
        (
            "Makefile",
            MAKE,
            "test -d $(OUT)\nrm -r $(OUT)",
            "\ttest -d $(OUT)\n\trm -r $(OUT)",
        ),
        (
            "a.go",
            GO,
            "if a != nil {\n\tuse(a)\n}",
            "\t\tif a != nil {\n\t\t\tuse(a)\n\t\t}",
        ),
    ]);
}

#[test]
fn indentation_that_only_the_first_line_has_lost_is_restored() {
    assert_repaired(&[
        (
            "a.yml",
            YAML,
            "tls: true\n  port: 1",
            "  tls: true\n  port: 1",
        ),
        (
            "a.yml",
            YAML,
            "tls:\n    verify: true",
            "  tls:\n    verify: true",
        ),
        (
            "a.yml",
            "a:\n»  ports:\n»  - 80\n",
            "ports:\n  - 81",
            "  ports:\n  - 81",
        ),
        (
            "a.py",
            PAY,
            "if order:\n        total = 1",
            "    if order:\n        total = 1",
        ),
        (
            "a.py",
            PAY,
            "check(order)\n    total = 1",
            "    check(order)\n    total = 1",
        ),
        (
            "Makefile",
            MAKE,
            "test -d $(OUT)\n\trm -r $(OUT)",
            "\ttest -d $(OUT)\n\trm -r $(OUT)",
        ),
    ]);
}

#[test]
fn tabs_and_spaces_follow_the_file() {
    assert_repaired(&[
        ("Makefile", MAKE, "    rm -r $(OUT)", "\trm -r $(OUT)"),
        (
            "Makefile",
            "»all:\n»\tcc a.c\n",
            "all: a.c\n    cc -O2 a.c",
            "all: a.c\n\tcc -O2 a.c",
        ),
        ("a.go", GO, "        use(b)", "\t\tuse(b)"),
        (
            "a.py",
            PAY,
            "\tif order:\n\t\ttotal = 1",
            "    if order:\n        total = 1",
        ),
    ]);
}

#[test]
fn a_fix_of_the_indentation_is_kept() {
    assert_kept(&[
        ("a.py", LOOP, "    return total"),
        ("a.yml", YAML, "tls: false"),
        ("a.yml", "db:\n  host: a\n»tls: false\n", "  tls: false"),
        ("Makefile", "all:\n»    cc a.c\n", "\tcc a.c"),
        ("Makefile", "all:\n»    cc a.c\n", "\tcc -O2 a.c"),
        ("a.py", PAY, "    if order:\n        total = order.total"),
    ]);
}

#[test]
fn another_depth_with_other_code_needs_the_claim_to_say_so() {
    let offered = "    return total or 0";
    assert_eq!(repaired("a.py", LOOP, offered), None);
    assert_eq!(
        repaired_for("It returns inside the loop", "", "a.py", LOOP, offered).as_deref(),
        Some(offered)
    );
    assert_eq!(
        repaired_for(
            "The key is indented wrongly",
            "",
            "a.yml",
            YAML,
            "tls: true"
        ),
        None
    );
}

#[test]
fn repeated_neighbours_are_taken_off() {
    assert_repaired(&[
        (
            "a.py",
            PAY,
            "    charge(order)\n    total = 1",
            "    total = 1",
        ),
        (
            "a.py",
            PAY,
            "    total = 1\n    return total",
            "    total = 1",
        ),
        (
            "a.py",
            PAY,
            "def pay(order):\n    charge(order)\n    total = 1\n    return total\n",
            "    total = 1",
        ),
        ("a.py", PAY, "charge(order)\ntotal = 1", "    total = 1"),
        (
            "a.js",
            PICK,
            "function pick(x) {\n  return x?.a;\n}",
            "  return x?.a;",
        ),
        ("a.js", PICK, "return x?.a;\n}", "  return x?.a;"),
        ("a.kt", PICK, "  return x?.a;\n}", "  return x?.a;"),
        (
            "a.yml",
            YAML,
            "db:\n  host: a\n  tls: true\nlog: on",
            "  tls: true",
        ),
        (
            "a.lua",
            "if a then\n»  go(a)\nend\n",
            "  go(b)\nend",
            "  go(b)",
        ),
    ]);
}

#[test]
fn a_line_that_only_looks_like_its_neighbour_is_kept() {
    assert_kept(&[
        ("a.js", PICK, "  if (x) {\n    return x.a;\n  }"),
        ("a.kt", "fun f() {\n»go(a)\n}\n", "if (a) {\ngo(a)\n}"),
        (
            "a.py",
            PAY,
            "    total = order.total\n    if not total:\n        return total",
        ),
        (
            "a.py",
            "def f(it):\n    next(it)\n»    next(it)\n",
            "    next(it)\n    close(it)",
        ),
        ("a.rb", "def f\n»  go(a)\nend\n", "  if a\n    go(a)\n  end"),
    ]);
}

#[test]
fn a_suggestion_that_reorders_or_rewrites_its_neighbours_is_dropped() {
    assert_dropped(&[
        ("a.py", PAY, "    total = order.total\n    charge(order)"),
        (
            "a.py",
            PAY,
            "def pay(order):\n    charge(order, 1)\n    total = 1",
        ),
        ("a.py", PAY, "    charge(order)"),
        ("a.py", PAY, "    charge(order, 1)\n    total = 1"),
        ("a.py", PAY, "    total = 1\n    return total or 0"),
        (
            "a.py",
            PAY,
            "    check(order)\n    charge(order)\n    total = 1",
        ),
        ("a.yml", YAML, "host: b\ntls: true"),
    ]);
}

#[test]
fn fences_of_every_kind_are_taken_off() {
    for offered in [
        "```js\n  return x?.a;\n```",
        "```\nreturn x?.a;\n```\n",
        "~~~javascript\n  return x?.a;\n~~~",
        "````suggestion\r\n  return x?.a;\r\n````",
        "Use optional chaining:\n\n```js\n  return x?.a;\n```\n\nThen `x` may be null.",
        "`return x?.a;`",
        "```return x?.a;```",
        "```diff\n-  return x.a;\n+  return x?.a;\n```",
    ] {
        assert_repaired(&[("a.js", PICK, offered, "  return x?.a;")]);
    }
}

#[test]
fn fences_that_leave_a_choice_are_dropped() {
    assert_dropped(&[
        (
            "a.js",
            PICK,
            "```js\n  return x?.a;\n```\nor\n```js\n  return x && x.a;\n```",
        ),
        (
            "a.js",
            PICK,
            "Put this above the line:\n```js\n  check(x);\n```",
        ),
        ("a.js", PICK, "```js\n  return x?.a;"),
        ("a.js", PICK, "  return x?.a;```"),
        ("a.js", PICK, "```\n```"),
        ("a.md", "# A\n»Run it.\n", "```\nRun it twice.\n```"),
    ]);
}

#[test]
fn a_fence_that_belongs_to_the_file_is_kept() {
    assert_kept(&[
        ("a.md", "# A\n»```\n»make\n»```\n", "```sh\nmake all\n```"),
        ("a.md", "# A\n»```\nmake\n```\n", "```sh"),
        ("a.md", "# A\n»make all\n", "```\nmake all\n```"),
        ("a.md", "# A\n»Run it.\n", "Run it:\n\n```sh\nmake\n```"),
        (
            "a.py",
            "def f():\n»    pass\n",
            "    \"\"\"Use:\n    ```\n    f()\n    ```\n    \"\"\"",
        ),
        ("a.js", "f(\n»  'a'\n);\n", "  `a${b}`"),
    ]);
}

#[test]
fn a_wrapper_in_a_markdown_file_is_taken_off() {
    assert_repaired(&[
        (
            "a.md",
            "# A\n»Run it.\n",
            "```markdown\nRun it twice.\n```",
            "Run it twice.",
        ),
        (
            "a.md",
            "```sh\n»make\n```\n",
            "```sh\nmake all\n```",
            "make all",
        ),
        (
            "a.md",
            "»```\n»make\n»```\n",
            "````\n```sh\nmake\n```\n````",
            "```sh\nmake\n```",
        ),
    ]);
}

#[test]
fn the_gutter_and_diff_markers_are_taken_off() {
    for offered in [
        "        3 +    total = 1",
        "3 +    total = 1",
        "   2    2      charge(order)\n        3 +    total = 1",
        "   3      -    total = order.total\n        3 +    total = 1",
        "   3     total = 1",
        "3:     total = 1",
        "+    total = 1",
        "+ total = 1",
        "-    total = order.total\n+    total = 1",
        "@@ -2,2 +2,2 @@\n     charge(order)\n-    total = order.total\n+    total = 1",
    ] {
        assert_repaired(&[("a.py", PAY, offered, "    total = 1")]);
    }
}

#[test]
fn a_diff_of_some_cited_lines_keeps_the_others() {
    assert_repaired(&[("a.py", "»a = 1\n»b = 2\n", "-b = 2\n+b = 3", "a = 1\nb = 3")]);
    assert_dropped(&[("a.py", PAY, "-    other = 2\n+    total = 1")]);
}

#[test]
fn signs_and_numbers_of_the_code_are_kept() {
    assert_kept(&[
        ("a.yml", "»- a\n", "- b\n- c"),
        ("a.md", "»one\n", "- one"),
        ("a.py", "x = (a\n»  - b)\n", "  + b)"),
        ("a.txt", "1 one\n»2 too\n", "2 two"),
        ("a.patch", "»-a\n", "+a"),
    ]);
}

#[test]
fn line_ends_and_padding_are_taken_off() {
    assert_repaired(&[
        ("a.py", PAY, "\n    total = 1\n\n\n", "    total = 1"),
        (
            "a.py",
            &PAY.replace('\n', "\r\n"),
            "    a = 1\r\n    total = a\r\n",
            "    a = 1\n    total = a",
        ),
    ]);
    assert_kept(&[("a.py", "import a\n»def f(): pass\n", "\n\ndef f(): pass")]);
}

#[test]
fn a_deletion_is_kept() {
    assert_kept(&[
        ("a.py", "»a = 1\n»print(a)\n»b = 2\n", "a = 1\nb = 2"),
        ("a.py", PAY, "\n"),
    ]);
    assert_repaired(&[
        ("a.py", PAY, "-    total = order.total", "\n"),
        ("a.py", PAY, "    charge(order)\n    return total", "\n"),
    ]);
}

#[test]
fn an_elision_is_dropped() {
    assert_dropped(&[
        ("a.py", PAY, "    total = 1\n    # ... rest unchanged"),
        ("a.py", PAY, "    total = 1\n    ..."),
        ("a.py", PAY, "    total = 1\n    # existing code here"),
        ("a.py", "»send(a, b, c)\n", "send(..., timeout=3)"),
        ("a.js", PICK, "  if (x) { ... }"),
        ("a.js", PICK, "  check(x);\n  /* … */"),
        (
            "a.js",
            PICK,
            "  check(x);\n  // rest of the function remains the same",
        ),
        ("a.yml", YAML, "  tls: true\n  ... rest unchanged"),
        (
            "a.html",
            "<p>\n»  <b>a</b>\n</p>\n",
            "  <i>a</i>\n  <!-- unchanged -->",
        ),
    ]);
}

#[test]
fn dots_that_are_code_are_kept() {
    assert_kept(&[
        ("a.js", PICK, "  return { ...x, a: f(...x.b) };"),
        ("a.js", PICK, "  return 'Wait... # ...';"),
        ("a.py", PAY, "    total: tuple[int, ...] = ()"),
        (
            "a.py",
            PAY,
            "    # Leave the rest of the order unchanged.\n    total = 1",
        ),
        ("a.c", "»int log(char *f);\n", "int log(char *f, ...);"),
    ]);
}

#[test]
fn what_is_not_the_code_for_these_lines_is_dropped() {
    assert_dropped(&[
        ("a.py", PAY, "    total = f('[REDACTED]')"),
        ("a.py", PAY, "    total = (1"),
        ("a.kt", PICK, "  if (x) {"),
        ("a.json", "{\n»  \"a\": 1,\n  \"b\": 2\n}\n", "  \"a\": 3"),
        ("a.toml", "a = 1\nb = 2\n»c = 3\n", "c = 4\na = 5"),
        ("a.yml", YAML, "Turn this on in production."),
        ("a.yml", YAML, "tls: false\u{1b}[2J"),
        ("a.yml", YAML, "  tls: false\n"),
    ]);
    assert_eq!(
        repaired_for("It is wrong", "order.total", "a.py", PAY, "order.net"),
        None
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn whatever_is_offered_passes_the_second_check_unchanged(
        (path, file) in prop::sample::select(&[
            ("a.py", PAY), ("a.js", PICK), ("a.yml", YAML), ("Makefile", MAKE), ("a.md", PICK),
        ][..]),
        pieces in prop::collection::vec(prop::sample::select(&[
            "\n", "\n", "\r\n", "  ", "    ", "\t", "```\n", "}", "é", "go(a)", "if a:", "a: b",
            "charge(order)", "'",
        ][..]), 0..8),
    ) {
        repaired(path, file, &pieces.concat());
    }
}

#[test]
fn a_suggestion_that_was_stored_unchecked_is_repaired_where_it_is_offered() {
    let change = change_of(&[("a.yml", " db:\n+  tls: false\n")]);
    let record = serde_json::json!({
        "severity": "warning", "category": "security", "path": "a.yml", "side": "new",
        "line_start": 2, "line_end": 2, "hunks": [change.files[0].hunks[0].id],
        "quote": "tls: false", "claim": "TLS is off", "evidence": "",
    });
    let details: FindingDetails = serde_json::from_value(record).unwrap();
    assert_eq!(
        Review::from_change(&change)
            .repair_stored(&details, "```\ntls: true\n```")
            .as_deref(),
        Some("  tls: true")
    );
}
