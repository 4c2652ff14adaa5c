//! Which edits elsewhere in a repository change the digest of a hunk, language by language.

use std::process::Command;

use super::*;
use crate::change::testing::{change_from, change_of};
use crate::model::Head;

type Files<'a> = &'a [(&'a str, &'a str)];

/// The digest of a hunk that adds the line with `»` before it.
fn digest(files: Files, redactor: &Redactor) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut git = Command::new("git");
    git.args(["init", "-q"])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    assert!(git.current_dir(&folder).status().unwrap().success());
    let mut patch = String::new();
    for (path, text) in files {
        std::fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(path), text.replace('»', "")).unwrap();
        if let Some((number, line)) = (1..)
            .zip(text.lines())
            .find(|(_, line)| line.starts_with('»'))
        {
            patch = format!(
                "--- a/{path}\n+++ b/{path}\n@@ -{},0 +{number},1 @@\n{}\n",
                number - 1,
                line.replace('»', "+")
            );
        }
    }
    let mut change = change_from(&patch);
    change.info.base = Some("base".into());
    change.info.head = Head::WorkTree;
    let repo = Repo::discover(folder.path()).unwrap();
    find(&change, Some(&repo), redactor)
        .unwrap()
        .digests
        .remove(0)
        .1
}

/// Each `USED` in `files` must be part of the digest, and no `OTHER` may be.
#[track_caller]
fn assert_uses(files: Files) {
    let redactor = Redactor::default();
    let before = digest(files, &redactor);
    for (number, (path, text)) in files.iter().enumerate() {
        for (at, word) in text
            .match_indices("USED")
            .chain(text.match_indices("OTHER"))
        {
            let edited = format!("{}EDITED{}", &text[..at], &text[at + word.len()..]);
            let mut after = files.to_vec();
            after[number].1 = &edited;
            assert_eq!(
                digest(&after, &redactor) != before,
                word == "USED",
                "{path}:\n{edited}"
            );
        }
    }
}

fn is_same(before: Files, after: Files) -> bool {
    let redactor = Redactor::default();
    digest(before, &redactor) == digest(after, &redactor)
}

const SEARCH: (&str, &str) = (
    "shop/search.py",
    "from shop.util import clean\n\ndef search(a):\n»    return clean(a)\n",
);
const UTIL: (&str, &str) = ("shop/util.py", "def clean(a):\n    return a\n");

#[test]
fn python_names_are_followed_through_imports() {
    assert_uses(&[
        (
            "src/shop/a.py",
            "import json\nfrom . import util as u\nfrom shop import run\nfrom .limits import *\nTAX = 'USED'\n\
             def f(x):\n    y = 'USED'\n»    return u.get(run(x), MAX, TAX, json.load(x), len(x))  # other\n\
             def other(): 'OTHER'\n",
        ),
        ("src/shop/__init__.py", "from .jobs import start as run\n"),
        (
            "src/shop/jobs.py",
            "@retry('USED')\ndef start(): 'USED'\ndef stop(): 'OTHER'\n",
        ),
        (
            "src/shop/util.py",
            "def get(): 'USED'\nclass A:\n    def get(self): 'OTHER'\n",
        ),
        (
            "src/shop/limits.py",
            "BASE = 'USED'\nMAX = BASE * 2\nMIN = 'OTHER'\n",
        ),
        (
            "tools/far.py",
            "def get(): 'OTHER'\ndef run(): 'OTHER'\ndef load(): 'OTHER'\nx = 'OTHER'\n",
        ),
    ]);
}

#[test]
fn a_class_counts_with_its_constructor_and_the_methods_that_are_named() {
    assert_uses(&[
        (
            "a.py",
            "from cart import Cart\ndef f():\n    log()\n»    return Cart().get() + Cart.save()\n",
        ),
        (
            "cart.py",
            "class Base:\n    def save(self): 'USED'\nclass Cart(Base):\n    size = 'USED'\n    def __init__(self): 'USED'\n\
             \x20   def get(self): 'USED'\n    def put(self): 'OTHER'\n",
        ),
        ("far.py", "class Cache:\n    def get(self): 'OTHER'\n"),
    ]);
}

#[test]
fn a_method_of_an_unknown_value_may_be_any_of_that_name() {
    assert_uses(&[
        ("a.py", "def f(store):\n»    return store.get()\n"),
        (
            "far.py",
            "class Cache:\n    def get(self): 'USED'\n    def put(self): 'OTHER'\n",
        ),
        ("far.js", "class Cache {\n  get() { 'OTHER' }\n}\n"),
        ("tests/fake.py", "class Fake:\n    def get(self): 'OTHER'\n"),
    ]);
}

#[test]
fn self_is_the_class_around_the_hunk() {
    assert_uses(&[
        (
            "a.py",
            "class A:\n    def run(self): 'USED'\n    def stop(self): 'OTHER'\n    def f(self):\n»        self.run()\n",
        ),
        ("far.py", "class B:\n    def run(self): 'OTHER'\n"),
    ]);
}

#[test]
fn rust_paths_are_followed_through_modules_and_crates() {
    assert_uses(&[
        ("src/lib.rs", "mod a;\nmod cart;\npub use cart::Cart;\n"),
        (
            "src/a.rs",
            "use crate::Cart;\nfn f(seen: Vec<u8>) {\n»    Cart::new().get(super::cart::MAX, my_tax::run(), seen.len());\n}\n",
        ),
        (
            "src/cart/mod.rs",
            "#[derive(USED)]\npub struct Cart;\npub const MAX: u8 = USED;\nimpl Cart {\n    fn new() { USED }\n\
             \x20   fn get() { USED }\n    fn put() { OTHER }\n}\n",
        ),
        (
            "src/far.rs",
            "impl Far {\n    fn new() { OTHER }\n    fn put() { OTHER }\n}\n",
        ),
        ("tax/src/lib.rs", "pub fn run() { USED }\n"),
    ]);
}

#[test]
fn go_names_are_found_in_their_package() {
    assert_uses(&[
        ("go.mod", "module example.test/shop\n"),
        (
            "a/a.go",
            "package a\nimport (\n\t\"errors\"\n\t\"example.test/shop/cart\"\n)\nfunc f(c *cart.Cart) {\n\
             »\trun(c.Get(), cart.New(), errors.New(\"\"))\n}\n",
        ),
        ("a/b.go", "package a\nfunc run() { USED() }\n"),
        (
            "cart/a.go",
            "package cart\ntype Cart struct { USED int }\nfunc New() { USED() }\n",
        ),
        (
            "cart/b.go",
            "package cart\nfunc (c *Cart) Get() { USED() }\nfunc (b Box) Put() { OTHER() }\n",
        ),
        (
            "errors/a.go",
            "package errors\nfunc run() { OTHER() }\nfunc New() { OTHER() }\n",
        ),
    ]);
}

#[test]
fn javascript_names_are_followed_through_exports_and_aliases() {
    assert_uses(&[
        (
            "src/a.ts",
            "import pay from './pay.js';\nimport { run } from '@/jobs';\nimport { get } from 'lodash';\n\
             const tax = require('../tax');\nfunction f() {\n»  pay(run(), get(), tax.rate());\n}\n",
        ),
        ("src/pay.ts", "export default function () { USED }\n"),
        ("src/jobs/index.ts", "export * from './run';\n"),
        (
            "src/jobs/run.ts",
            "export const run = () => USED;\nexport function put() { OTHER }\n",
        ),
        (
            "tax.js",
            "exports.rate = function () { USED };\nexports.run = function () { OTHER };\n",
        ),
    ]);
}

#[test]
fn java_names_are_found_by_import_and_package() {
    assert_uses(&[
        (
            "src/a/A.java",
            "package a;\nimport b.Cart;\nclass A {\n  Cart cart;\n  void f() {\n»    cart.get(Tax.RATE);\n  }\n}\n",
        ),
        (
            "src/a/Tax.java",
            "package a;\nclass Tax {\n  static int RATE = USED;\n  void f() { OTHER(); }\n}\n",
        ),
        (
            "src/b/Cart.java",
            "package b;\nclass Cart {\n  void get() { USED(); }\n}\n",
        ),
        (
            "src/c/Cart.java",
            "package c;\nclass Cart {\n  int OTHER;\n  void put() { OTHER(); }\n}\n",
        ),
    ]);
}

#[test]
fn a_c_prototype_leads_to_its_body() {
    assert_uses(&[
        (
            "a.c",
            "#include \"util.h\"\nint f(void) {\n»  return clean(MAX);\n}\n",
        ),
        (
            "include/util.h",
            "#define MAX USED\n#define MIN OTHER\nint clean(int USED);\n",
        ),
        ("util.c", "int clean(int a)\n{\n  return USED;\n}\n"),
        ("far.c", "static int clean(int a) { return OTHER; }\n"),
    ]);
}

#[test]
fn ruby_methods_are_found_without_an_import() {
    assert_uses(&[
        ("a.rb", "def f(cart)\n»  cart.empty? && clean\nend\n"),
        (
            "b.rb",
            "class Cart\n  def empty?\n    USED\n  end\n  def put\n    OTHER\n  end\nend\ndef clean\n  USED\nend\n",
        ),
    ]);
}

#[test]
fn languages_without_a_grammar_are_followed_by_their_text() {
    assert_uses(&[
        (
            "a.kt",
            "fun f() {\n  val a = USED\n»  clean(a)\n}\nfun g() {\n  OTHER\n}\n",
        ),
        (
            "b.kt",
            "fun clean(a: Int) {\n  USED\n}\nfun tidy() {\n  OTHER\n}\n",
        ),
    ]);
    assert_uses(&[
        ("a.sh", ". ./lib.sh\nDIR=USED\n»run \"$DIR\"\n"),
        ("lib.sh", "run() {\n  USED\n}\n"),
        ("far.sh", "run() {\n  OTHER\n}\nDIR=OTHER\n"),
    ]);
    assert_uses(&[(
        "Makefile",
        "OUT = USED\nIN = OTHER\nclean:\n»\trm -r $(OUT)\n",
    )]);
    assert_uses(&[("a.yml", "a: &base\n  b: USED\nc: OTHER\nd:\n»  <<: *base\n")]);
    assert_uses(&[
        ("a.md", "OTHER\n»Call clean()\n"),
        ("b.py", "def clean(): 'OTHER'\n"),
    ]);
}

#[test]
fn a_definition_that_goes_or_is_shadowed_changes_the_digest() {
    let shadowed = format!("{}def clean(a):\n    return 0\n", SEARCH.1);
    assert!(!is_same(&[SEARCH, UTIL], &[SEARCH]));
    assert!(!is_same(
        &[SEARCH, UTIL],
        &[SEARCH, (UTIL.0, &UTIL.1.replace("clean", "tidy"))]
    ));
    assert!(!is_same(
        &[SEARCH, UTIL],
        &[SEARCH, ("shop/text.py", UTIL.1)]
    ));
    assert!(!is_same(&[SEARCH, UTIL], &[(SEARCH.0, &shadowed), UTIL]));
}

#[test]
fn another_source_for_an_imported_name_changes_the_digest() {
    assert!(!is_same(
        &[SEARCH],
        &[(SEARCH.0, &SEARCH.1.replace("shop.util", "bleach"))]
    ));
    assert!(!is_same(
        &[SEARCH],
        &[(
            SEARCH.0,
            &SEARCH.1.replace("from shop.util import clean", "")
        )]
    ));
}

#[test]
fn moving_a_definition_does_not_change_the_digest() {
    let shifted = format!("import os\n\n{}", UTIL.1).replace('\n', "\r\n");
    let follows = SEARCH
        .1
        .replace("shop.util import", "shop.text import other,");
    assert!(is_same(&[SEARCH, UTIL], &[SEARCH, (UTIL.0, &shifted)]));
    assert!(is_same(
        &[SEARCH, UTIL],
        &[(SEARCH.0, &follows), ("shop/text.py", UTIL.1)]
    ));
}

#[test]
fn modules_that_import_each_other_are_followed_to_an_end() {
    assert_uses(&[
        ("a.py", "from b import x\nfrom c import *\n»print(x, y)\n"),
        ("b.py", "from a import x\nfrom c import *\n"),
        ("c.py", "from b import *\ny = z\nz = y + 'USED'\n"),
    ]);
}

#[test]
fn a_name_that_leaves_the_list_of_exports_changes_the_digest() {
    let user = ("a.js", "const { pay } = require('./pay');\n»pay();\n");
    let with = |list: &str| {
        format!("function pay() {{}}\nfunction tax() {{}}\nmodule.exports = {{ {list} }};\n")
    };
    assert!(is_same(
        &[user, ("pay.js", &with("pay"))],
        &[user, ("pay.js", &with("pay, tax"))]
    ));
    assert!(!is_same(
        &[user, ("pay.js", &with("pay"))],
        &[user, ("pay.js", &with("tax"))]
    ));
}

#[test]
fn the_rest_of_a_callback_counts() {
    assert_uses(&[(
        "a.js",
        "app.get('/a', (req) => {\n  USED;\n»  send(req);\n});\napp.get('/b', () => {\n  OTHER;\n});\n",
    )]);
}

#[test]
fn a_fixture_is_found_in_the_conftest_above() {
    assert_uses(&[
        (
            "tests/a/test_a.py",
            "def test_a(client):\n»    assert client\n",
        ),
        ("tests/conftest.py", "def client(): 'USED'\n"),
        ("tests/b/conftest.py", "def client(): 'OTHER'\n"),
    ]);
}

#[test]
fn a_name_in_an_interpolated_string_counts() {
    assert_uses(&[
        ("a.py", "from b import *\n»f'{show(MAX)} MIN'\n"),
        ("b.py", "MAX = 'USED'\nMIN = 'OTHER'\n"),
    ]);
}

#[test]
fn a_patch_is_its_own_head() {
    let redactor = Redactor::default();
    let digest = |clean: &str, tidy: &str| {
        let util = format!("+def clean(a):\n+    {clean}\n+def tidy(a):\n+    {tidy}\n");
        let mut change = change_of(&[
            ("a.py", "+from util import clean\n+clean(1)\n"),
            ("util.py", &util),
        ]);
        change.info.base = None;
        find(&change, None, &redactor).unwrap().digests.remove(0).1
    };
    assert_eq!(digest("a", "a"), digest("a", "b"));
    assert_ne!(digest("a", "a"), digest("b", "a"));
}

#[test]
fn the_digest_depends_on_the_key() {
    assert_ne!(
        digest(&[SEARCH, UTIL], &Redactor::default()),
        digest(&[SEARCH, UTIL], &Redactor::default())
    );
}
