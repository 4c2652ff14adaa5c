"""The program in a pseudo-terminal, with just enough of a terminal to read what it draws."""

import codecs
import fcntl
import os
import pty
import re
import select
import subprocess
import termios
import time

ROWS, COLUMNS = 40, 160
# A move of the cursor, any other escape sequence, or one character.
TOKEN = re.compile(
    r"\x1b\[(\d+);(\d+)H|\x1b\[[0-?]*[ -/]*[@-~]|\x1b\].*?(?:\x07|\x1b\\)|\x1b[^\[\]]|([^\x1b])"
)


class Terminal:
    def __init__(self, command, cwd, env):
        self.handle, device = pty.openpty()
        termios.tcsetwinsize(device, (ROWS, COLUMNS))
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env | {"TERM": "xterm-256color"},
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)
        self.cells = [[" "] * COLUMNS for _ in range(ROWS)]
        self.row, self.column = 0, 0
        self.decoder = codecs.getincrementaldecoder("utf-8")()
        self.unread = ""

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.handle)

    def text(self):
        return "\n".join("".join(row).rstrip() for row in self.cells)

    def press(self, keys):
        os.write(self.handle, keys.encode())

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise AssertionError(f"waited in vain at this screen:\n{self.text()}")
            if select.select([self.handle], [], [], 0.1)[0]:
                self.draw(os.read(self.handle, 1 << 16))

    def wait_for_text(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.text()))

    def draw(self, output):
        self.unread += self.decoder.decode(output)
        at = 0
        while token := TOKEN.match(self.unread, at):
            at = token.end()
            row, column, character = token.groups()
            if row:
                self.row, self.column = int(row) - 1, int(column) - 1
            elif character and character >= " " and self.column < COLUMNS:
                self.cells[self.row][self.column] = character
                self.column += 1
        self.unread = self.unread[at:]
