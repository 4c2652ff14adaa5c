//! Tests of decoding and encoding.

use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use super::*;

fn bytes_in(name: &str, text: &str) -> Vec<u8> {
    encode(text, by_name(name).unwrap()).unwrap()
}

#[test]
fn source_in_a_legacy_encoding_is_read_as_its_text() {
    for (name, text) in [
        (
            "gbk",
            "// 没有权限的用户不能进入管理页面\nString answer = \"拒绝访问\";\n",
        ),
        (
            "cp932",
            "// 権限のないユーザーは表示できません\nchar *s = \"ソート\";\n",
        ),
        ("cp949", "# 권한이 없는 사용자는 들어갈 수 없습니다\n"),
        ("cp950", "// 沒有權限的使用者不能進入管理頁面\n"),
        ("cp1251", "DEFAULT_ROLE = \"гость\"  # роль по умолчанию\n"),
        ("cp1252", "price = \"12 €\"  # Größe, déjà vu\n"),
        (
            "iso-8859-2",
            "# Użytkownik nie ma uprawnień do tej ścieżki\n",
        ),
        ("iso-8859-7", "# Ο χρήστης δεν έχει δικαιώματα\n"),
    ] {
        let decoded = decode(&bytes_in(name, text), None);
        assert_eq!(
            (decoded.text.as_str(), decoded.is_exact),
            (text, true),
            "{name}"
        );
    }
}

#[test]
fn a_byte_order_mark_outranks_what_was_expected() {
    for name in ["UTF-16LE-BOM", "UTF-16BE"] {
        assert_eq!(
            decode(&bytes_in(name, "\u{feff}Größe\n"), Some(GBK)).text,
            "Größe\n"
        );
    }
}

#[test]
fn the_expected_encoding_outranks_a_guess() {
    assert_eq!(decode(b"caf\xe9\n", Some(WINDOWS_1251)).text, "cafй\n");
}

#[test]
fn a_stray_byte_does_not_garble_the_rest_of_utf8() {
    let decoded = decode(&["größer\n".as_bytes(), b"caf\xe9\n"].concat(), None);
    assert_eq!(
        (decoded.text.as_str(), decoded.is_exact),
        ("größer\ncaf\u{fffd}\n", false)
    );
}

#[test]
fn what_is_no_text_is_not_exact() {
    let noise: Vec<u8> = (1..=255).collect();
    let posing_as_utf16 = b"\xff\xfe\nrm -rf $HOME\n\n";
    let half_a_pair = b"\xff\xfea\0\x00\xd8\n\0";
    for bytes in [&noise[..], posing_as_utf16, half_a_pair] {
        assert!(!decode(bytes, None).is_exact, "{bytes:?}");
    }
}

#[test]
fn utf32_is_not_taken_for_utf16() {
    assert!(is_binary(b"\xff\xfe\0\0a\0\0\0"));
}

#[test]
fn a_character_that_an_encoding_lacks_is_not_replaced() {
    assert_eq!(encode("→", WINDOWS_1252), None);
    // The encoder would write a backslash.
    assert_eq!(encode("¥", SHIFT_JIS), None);
}
