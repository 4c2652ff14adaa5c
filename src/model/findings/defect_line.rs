//! Finds the `DEFECT:` line in what a test has printed. The line that decides a result is also the
//! one that is shown for it.

use std::sync::LazyLock;

use regex::Regex;

/// `DEFECT:` at the start of a line, or after what a test runner puts before a message. Mere
/// indentation is not allowed, since that is how tracebacks quote the source.
static DEFECT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?mx) ^ (?:
          # An exception in Python or JavaScript, also under pytest or in a test report.
          (?: E\x20+ | \x20* ) [A-Za-z_.]* (?: Error | Exception | Failed )
              (?: \x20\[[A-Z_]+\] )? :\x20
          # t.Fatal in Go.
        | \x20+ [^\x20\n]+_test\.go:[0-9]+:\x20
          # What a test has printed or thrown under `node --test`.
        | \#\x20 | \x20+ error:\x20['\x22]?
        | panic:\x20
        )? DEFECT:";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Where the first `DEFECT:` line starts.
pub fn find_defect_line(output: &str) -> Option<usize> {
    let mut starts = DEFECT_LINE.find_iter(output).map(|found| found.start());
    starts.find(|start| {
        // Node quotes a line of source as it is, and then points at it.
        let next_line = output[*start..].lines().nth(1).unwrap_or_default().trim();
        next_line.is_empty() || !next_line.chars().all(|c| c == '^')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_defect_line_may_follow_the_prefix_of_a_test_runner() {
        for line in [
            "DEFECT: -5",
            "AssertionError: DEFECT: -5",
            "E       AssertionError: DEFECT: -5",
            "E   Failed: DEFECT: -5",
            "AssertionError [ERR_ASSERTION]: DEFECT: -5",
            "    repro_test.go:12: DEFECT: -5",
            "# DEFECT: -5",
        ] {
            assert_eq!(find_defect_line(&format!("a\n{line}\n")), Some(2), "{line}");
        }
    }

    #[test]
    fn quoted_source_is_no_defect_line() {
        for text in [
            "    print(\"DEFECT: the total is\", total(",
            ">       assert total >= 0, \"DEFECT: -5\"",
            "E       print('DEFECT: a'",
            "    DEFECT: the second line of a string",
            "4 |     panic!(\"DEFECT: {total}\");",
            "./repro_test.go:9:2: DEFECT: is not a name",
            "DEFECT: ${missing}`);\n          ^\n",
        ] {
            assert_eq!(find_defect_line(text), None, "{text}");
        }
    }
}
