//! Puts one folder in the place of another, in a text that has paths among other things.

use std::path::Path;

/// Replaces the path `old` wherever it is a whole path, or the start of one.
pub fn replace_folder(text: &str, old: &Path, new: &Path) -> String {
    let old = old.to_string_lossy();
    let is_part_of_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let mut replaced = String::new();
    let mut copied_up_to = 0;
    for (start, _) in text.match_indices(&*old) {
        let end = start + old.len();
        if !text[..start].ends_with(is_part_of_name) && !text[end..].starts_with(is_part_of_name) {
            replaced += &text[copied_up_to..start];
            replaced += &new.to_string_lossy();
            copied_up_to = end;
        }
    }
    replaced + &text[copied_up_to..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        let text = "{'a': '/shop/src/a', 'b': '/shop-two/b', 'c': '/my/shop/c'}\n/shop";
        assert_eq!(
            replace_folder(text, "/shop".as_ref(), "/copy".as_ref()),
            "{'a': '/copy/src/a', 'b': '/shop-two/b', 'c': '/my/shop/c'}\n/copy"
        );
    }
}
