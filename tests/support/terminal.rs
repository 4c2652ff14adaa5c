//! The program in a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use super::world::{PROGRAM, World, eventually};

/// The running program and its screen. The program is killed when this is dropped.
pub struct Terminal {
    pub child: Box<dyn portable_pty::Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    pub screen: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    /// Starts the program in a terminal of 40 rows and 160 columns.
    pub fn open(world: &World, args: &str) -> Self {
        Self::open_with_size(world, args, 40, 160)
    }

    pub fn open_with_size(world: &World, args: &str, rows: u16, cols: u16) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();

        let mut command = CommandBuilder::new(PROGRAM);
        command.env_clear();
        command.args(args.split_whitespace());
        command.cwd(&world.repo);
        for (name, value) in &world.env {
            command.env(name, value);
        }
        let child = pty.slave.spawn_command(command).unwrap();

        let mut output = pty.master.try_clone_reader().unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(
            rows.try_into().unwrap(),
            cols.try_into().unwrap(),
            0,
        )));
        let shared_screen = Arc::clone(&screen);
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shared_screen.lock().unwrap().process(&bytes[..length]);
            }
        });
        Self {
            child,
            keys: pty.master.take_writer().unwrap(),
            screen,
        }
    }

    pub fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    /// Waits until `text` is on the screen.
    pub fn wait_for_text(&self, text: &str) {
        eventually(
            || format!("{text:?} on\n{}", self.text()),
            || self.text().contains(text),
        );
    }

    pub fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the program has exited with success and restored the terminal.
    pub fn expect_clean_exit(mut self) {
        eventually(
            || "the cockpit ends".into(),
            || {
                self.child
                    .try_wait()
                    .unwrap()
                    .is_some_and(|status| status.success())
            },
        );
        eventually(
            || "the terminal is restored".into(),
            || !self.screen.lock().unwrap().screen().alternate_screen(),
        );
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
        }
    }
}
