//! Taking over a real pseudo-terminal and reading it. The test program starts itself in one.

use std::io::{Read, Write};
use std::sync::mpsc::channel;
use std::time::Duration;

use crossterm::event::{Event, KeyCode};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::cockpit::keyboard::{Input, InputReader, Reporting};
use crate::cockpit::keymap::Key;
use crate::cockpit::terminal::{Screen, detect_theme};
use crate::runtime::block_on;

const CHILD_VARIABLE: &str = "SWISSCHEESE_TEST_TERMINAL";
const TEST_NAME: &str =
    "cockpit::tests::real_terminal::no_key_is_lost_and_the_terminal_is_restored";

fn print_input(input: &Input) {
    match input.event {
        Event::Key(key) => println!("<{} {:?}>", Key::from(key), input.place),
        ref event => println!("<{event:?}>"),
    }
}

/// Prints the theme, and then each input up to an Esc.
fn echo_inputs() {
    println!("<{}>", detect_theme());
    block_on(async {
        let _screen = Screen::take().unwrap();
        let mut reader = InputReader::open().unwrap();
        for input in reader.typed_ahead() {
            print_input(&input);
        }
        loop {
            let input = reader.next().await.unwrap();
            print_input(&input);
            if input.event == Event::Key(KeyCode::Esc.into()) {
                return Ok(());
            }
        }
    })
    .unwrap();
}

#[test]
fn no_key_is_lost_and_the_terminal_is_restored() {
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        return echo_inputs();
    }
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut keys = pty.master.take_writer().unwrap();
    keys.write_all(b"j\r").unwrap();

    let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
    command.args([TEST_NAME, "--exact", "--nocapture"]);
    command.env(CHILD_VARIABLE, "1");
    command.env("TERM", "xterm-256color");
    command.env("COLORFGBG", "0;15");
    command.env_remove("NO_COLOR");
    let mut child = pty.slave.spawn_command(command).unwrap();

    let (sender, chunks) = channel();
    let mut output = pty.master.try_clone_reader().unwrap();
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut bytes) {
            let _ = sender.send(String::from_utf8_lossy(&bytes[..length]).into_owned());
        }
    });
    let mut seen = String::new();
    let mut wait_for = |text: &str| {
        while !seen.contains(text) {
            let chunk = chunks.recv_timeout(Duration::from_secs(60));
            seen += &chunk.unwrap_or_else(|_| panic!("no {text:?} in {seen:?}"));
        }
    };

    wait_for("\x1b[c");
    keys.write_all(b"\x1b]11;rgb:ff/ff/ff\x07k\x1b[?62c")
        .unwrap();
    for text in ["<light>", "<j None>", "<Enter None>", "<k None>"] {
        wait_for(text);
    }
    wait_for(Reporting::Shortcuts.start());

    keys.write_all(b"\x1b[1092::97;;1092u").unwrap();
    wait_for("Some('a')>");
    let size = PtySize {
        cols: 99,
        ..PtySize::default()
    };
    pty.master.resize(size).unwrap();
    wait_for("<Resize(99, 24)>");
    keys.write_all(b"\x1b").unwrap();
    wait_for("<Esc None>");
    wait_for(Reporting::STOP);
    assert!(child.wait().unwrap().success());
}
