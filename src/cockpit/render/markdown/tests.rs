//! What Markdown looks like, and what it must never lose or let through.

use proptest::prelude::*;
use ratatui::style::Modifier;

use super::*;
use crate::cockpit::render::text::spans_width;
use crate::cockpit::theme::Themes;
use crate::model::is_unprintable;
use crate::syntax::highlight::Token;

fn dark() -> Theme {
    let themes = Themes {
        folder: "/nonexistent".into(),
        true_colour: true,
    };
    themes.load("dark").unwrap()
}

fn plain(rows: &[Line]) -> String {
    let row = |row: &Line| row.to_string().trim_end().to_owned();
    rows.iter().map(row).collect::<Vec<_>>().join("\n")
}

fn shown(text: &str, width: usize) -> String {
    plain(&lines(&Theme::default(), text, width, Role::Text))
}

#[test]
fn code_without_backticks_keeps_every_character() {
    for text in [
        "Vec<String> and vector<std::string>",
        "__init__ calls self.__dict__",
        "a * b * c and a*b*c and 2**8 + 2**16",
        "f(*args, **kwargs)",
        r"C:\dir\_x and \\host\share and \d+\.\d+",
        "handlers[name](request) and vec![a](b)",
        "src/**/*.rs and *.py,*.rs",
        "(*a)*(b) and ~x~",
        "it becomes &lt; or &#27;",
        "# type: ignore was added",
        "[key]: value",
        "404.",
        r"grep a\|b",
        ">= 5 is wrong",
        "404. That is the status",
        "<!-- never closed",
    ] {
        assert_eq!(shown(text, 80), text);
        assert_eq!(plain(&sentence(&dark(), text, 80, Role::Text)), text);
    }
}

#[test]
fn emphasis_becomes_a_style() {
    let spans = one_line(&dark(), "**Impact:** *all* of `it`", Role::Text);
    assert_eq!(plain(&[spans.clone().into()]), "Impact: all of it");
    assert_eq!(spans[0].style.add_modifier, Modifier::BOLD);
    assert_eq!(spans[2].style.add_modifier, Modifier::ITALIC);
}

#[test]
fn comments_are_hidden_except_in_code() {
    let text = "<!-- a\n\nb -->\n\nOne<!-- c --> `<!-- d -->`";
    assert_eq!(shown(text, 80), "One[…] <!-- d -->");
}

#[test]
fn a_claim_about_a_comment_keeps_its_words() {
    let claim = "Unescaped <!-- lets a user close it with --> and inject";

    assert_eq!(plain(&sentence(&dark(), claim, 80, Role::Text)), claim);
}

#[test]
fn a_link_shows_its_address_once() {
    let text = "[docs](https://a.test/x) <https://b.test> [more][1]\n\n[1]: https://c.test";
    let expected = "docs (https://a.test/x) https://b.test more (https://c.test)";
    assert_eq!(shown(text, 80), expected);
}

#[test]
fn blocks_are_indented_and_set_apart() {
    let text = "## Plan\n- one two three four\n  - [x] inner\n\n> quoted\n\n```\na  b\n```";
    let expected = "Plan\n• one two three\n  four\n  • [x] inner\n\n│ quoted\n\n▏ a  b";
    assert_eq!(shown(text, 17), expected);
}

#[test]
fn a_table_is_a_grid_if_it_fits_and_otherwise_records() {
    let text = "| Name | Size |\n|---|--:|\n| parser | 7 |";
    assert_eq!(
        shown(text, 40),
        "Name   │ Size\n───────┼─────\nparser │    7"
    );
    assert_eq!(shown(text, 12), "Name: parser\nSize: 7");
}

#[test]
fn cells_without_a_column_are_kept() {
    assert!(shown("| If |\n|---|\n| a || b |", 40).contains("|| b"));
}

#[test]
fn a_label_does_not_break_the_first_block() {
    let after_label = |text| plain(&labelled(&dark(), "AI:", text, 40, Role::Text));
    assert_eq!(after_label("It **works**"), "AI: It works");
    assert_eq!(after_label("# Title"), "AI:\nTitle");
    assert_eq!(after_label("- one"), "AI:\n• one");
    assert_eq!(after_label("```\ncode\n```"), "AI:\n▏ code");
}

#[test]
fn a_code_block_is_plain_at_first_and_coloured_later() {
    let theme = dark();
    let keyword = theme.token(Token::Keyword).fg;
    let is_coloured = || {
        let rows = lines(&theme, "```python\nreturn 41\n```", 40, Role::Text);
        rows[0].spans.iter().any(|span| span.style.fg == keyword)
    };
    assert!(!is_coloured());
    let started = std::time::Instant::now();
    while !is_coloured() {
        assert!(started.elapsed().as_secs() < 60, "the colours never came");
        std::thread::yield_now();
    }
}

proptest! {
    #![proptest_config(crate::change::testing::seeded(500))]

    #[test]
    fn any_text_fits_and_has_no_control_characters(
        text in r"([-a日 \n\r\t*_~`>#|\\!\[\]()\x1b\x00]|<!--|-->|&#27;|1\. |\n\|-\|-\|\n){0,60}",
        width in 20..50usize,
    ) {
        let theme = Theme::default();
        let mut rows = lines(&theme, &text, width, Role::Text);
        rows.extend(sentence(&theme, &text, width, Role::Text));
        for row in rows {
            prop_assert!(spans_width(&row.spans) <= width);
            prop_assert!(!row.to_string().contains(is_unprintable));
        }
    }
}
