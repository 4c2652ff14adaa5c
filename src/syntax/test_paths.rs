//! Recognises tests by their paths.

/// Whether the path is, by the usual conventions, that of a test or of its data.
pub fn is_test_path(path: &str) -> bool {
    const WORDS: [&str; 8] = [
        "test", "tests", "spec", "specs", "testdata", "fixtures", "conftest", "mocks",
    ];
    let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
    path.split(['/', '_', '.', '-'])
        .any(|word| WORDS.contains(&word))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_recognised_by_whole_words() {
        assert!(
            ["a/test_x.py", "x_test.go", "x.spec.ts", "src/FooTest.java"]
                .into_iter()
                .all(is_test_path)
        );
        assert!(
            !["latest.py", "src/contest/x.rs", "inspect.ts"]
                .into_iter()
                .any(is_test_path)
        );
    }
}
