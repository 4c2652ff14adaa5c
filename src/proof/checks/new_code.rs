//! Finds what a reproduction uses that only the head has.
//!
//! On the base such a reproduction cannot even start, and that is no reason to doubt it. But any
//! other error on the base is, so a name that the two share by chance must not count.

use std::collections::BTreeSet;

use super::{mentions, module_path, text_of};
use crate::model::{Change, Reproduction};
use crate::proof::copies::{Tree, file_name};
use crate::syntax::{
    ItemKind, LanguageGroup, guess_items, is_distinctive, is_keyword, mask, names_in,
};

/// A file or a definition that the change adds and `reproduction` names. A name of one word counts
/// only if `base_output`, what the base has printed, has it too.
pub fn new_code_used(
    reproduction: &Reproduction,
    change: &Change,
    [head, base]: [&Tree; 2],
    base_output: &str,
) -> Option<String> {
    let text = text_of(reproduction);
    let is_used =
        |name: &str| mentions(&text, name) && (is_distinctive(name) || mentions(base_output, name));
    for file in &change.files {
        let path = file.path.as_str();
        if !head.has(path) || reproduction.files.contains_key(path) {
            continue;
        }
        let group = LanguageGroup::of(path);
        let module = file_name(module_path(path));
        if !base.has(path) && (mentions(&text, path) || group.is_code() && is_used(module)) {
            return Some(path.to_owned());
        }
        if !group.is_code() {
            continue;
        }

        let new_code = mask(&group, &head.text(path).unwrap_or_default());
        let old_code = mask(&group, &base.text(path).unwrap_or_default());
        let old_items = guess_items(&group, &old_code);
        for item in guess_items(&group, &new_code) {
            let mut old_items = old_items.iter();
            let is_new = !old_items.any(|old| old.name == item.name && old.owner == item.owner);
            if is_new && is_used(&item.name) && !defines(reproduction, &item.name) {
                return Some(format!("`{}`", item.name));
            }
        }

        // Fields, variants, parameters and exports are no items of their own.
        let old_names: BTreeSet<&str> = names_in(&old_code).collect();
        let new_names: BTreeSet<&str> = names_in(&new_code).collect();
        for name in new_names.difference(&old_names) {
            if !is_keyword(&group, name)
                && mentions(&text, name)
                && is_reported_missing(base_output, name)
            {
                return Some(format!("`{name}`"));
            }
        }
    }
    None
}

/// Whether the reproduction has a definition of its own with this name, such as `main`.
fn defines(reproduction: &Reproduction, name: &str) -> bool {
    reproduction.files.iter().any(|(path, text)| {
        let group = LanguageGroup::of(path);
        let items = guess_items(&group, &mask(&group, text));
        items
            .iter()
            .any(|item| item.name == name && item.kind != ItemKind::Value)
    })
}

/// Whether a compiler or an interpreter says that there is no such thing as `name`.
fn is_reported_missing(output: &str, name: &str) -> bool {
    const COMPLAINTS: [&str; 14] = [
        "cannot import",
        "no attribute",
        "unexpected keyword",
        "not a function",
        "not a constructor",
        "export named",
        "not found",
        "cannot find",
        "unresolved import",
        "no field",
        "no method",
        "no variant",
        "undefined",
        "unknown field",
    ];
    output.lines().any(|line| {
        mentions(line, name) && COMPLAINTS.iter().any(|complaint| line.contains(complaint))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;
    use crate::proof::checks::reproduction_of;

    fn used(script: &str, base_output: &str) -> Option<String> {
        let base = Tree::of(&[("cart.py", "def total(a):\n    return a\n")]);
        let cart = "def total(a, cap=0):\n    result = a\n    return result\n\n\
                    def add_tax(a):\n    pass\n";
        let head = Tree::of(&[("cart.py", cart), ("coupons.py", "")]);
        let change = change_of(&[("cart.py", "+a\n"), ("coupons.py", "+a\n")]);
        let reproduction = reproduction_of(&[("repro.py", script)]);
        new_code_used(&reproduction, &change, [&head, &base], base_output)
    }

    #[test]
    fn a_new_file_definition_or_parameter_is_new_code() {
        let missing_module = used("import coupons", "No module named 'coupons'");
        assert_eq!(missing_module.as_deref(), Some("coupons.py"));
        assert_eq!(used("cart.add_tax(1)", "").as_deref(), Some("`add_tax`"));
        let parameter = used(
            "total(1, cap=2)",
            "got an unexpected keyword argument 'cap'",
        );
        assert_eq!(parameter.as_deref(), Some("`cap`"));
    }

    #[test]
    fn a_crash_on_the_base_for_another_reason_is_not() {
        let output = "    result = total(1)\nRecursionError: maximum recursion depth exceeded";
        assert_eq!(used("result = total(1)  # without coupons", output), None);
    }
}
