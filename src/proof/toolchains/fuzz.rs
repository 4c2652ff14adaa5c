//! The rules that the fuzzer checks on what is read from a project's own files.

use std::path::Path;

use super::node::{is_package_name, manifest};
use super::toolchain::version_numbers;
use crate::proof::copies::{Tree, is_plain_path};
use crate::proof::paths::replace_folder;

/// Reads `text` as a `.pth` file or an import hook, as a `package.json`, and as a version.
pub fn check_project_file(text: &str) {
    let checkout = Path::new("/home/ann/shop");
    let copy = Path::new("/copy");
    let pointed = replace_folder(text, checkout, copy);
    assert_eq!(pointed.lines().count(), text.lines().count());
    for line in pointed.lines() {
        assert!(line != "/home/ann/shop" && !line.starts_with("/home/ann/shop/"));
        assert!(!line.contains("'/home/ann/shop/"));
    }
    if !text.contains("/copy") {
        assert_eq!(replace_folder(&pointed, copy, checkout), text);
    }

    let tree = Tree::of(&[("package.json", text)]);
    if let Some(name) = manifest(&tree, "")["name"].as_str()
        && is_package_name(name)
    {
        assert!(is_plain_path(name), "a package's link leaves its folder");
    }
    assert!(version_numbers(text).len() <= 3);
}
