"""Runs a program in a pseudo-terminal, and times what it paints.

Output is stamped as it arrives and emulated afterwards, so the emulator's own slowness is in no
figure.
"""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import pyte

COLUMNS, ROWS = 200, 50
# Programs that ask the terminal something would otherwise be timed waiting for its answer.
REPLIES = {
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[0c": b"\x1b[?62;22c",
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}
QUERY = re.compile(b"|".join(map(re.escape, REPLIES)))
# Sequences that the emulator misreads, and that paint nothing.
UNPAINTED = re.compile(
    rb"\x1b\[[<>=][0-9;]*[a-zA-Z]|\x1b\[\?[0-9;]*(?:\$p|[mun])|\x1b[P_].*?\x1b\\"
)
# Output with shorter pauses than this is one frame.
WITHIN_FRAME = 0.001

Chunk = tuple[float, bytes]
Watch = Callable[[list[str]], object]


class Session:
    def __init__(self, command: str, cwd: Path, env: dict[str, str]) -> None:
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.peak_kb = 0
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.chdir(cwd)
            os.execve("/bin/sh", ["sh", "-c", f"stty -echo; read go; {command}"], env)
        # The shell is up and waiting, so that forking this interpreter is not timed.
        self.listen(0.1, 0.1)
        self.started = self.send(b"\n")

    def send(self, keys: bytes) -> float:
        sent = perf_counter()
        os.write(self.fd, keys)
        return sent

    def listen(self, quiet: float, limit: float) -> list[Chunk]:
        """What arrives until there have been `quiet` seconds of silence, or `limit` in all."""
        chunks, end = [], perf_counter() + limit
        while (left := end - perf_counter()) > 0 and select.select(
            [self.fd], [], [], min(quiet, left)
        )[0]:
            data = os.read(self.fd, 1 << 16)
            chunks.append((perf_counter(), data))
            for query in QUERY.findall(data):
                os.write(self.fd, REPLIES[query])
        return chunks

    def play(self, chunks: list[Chunk], watch: Watch) -> float | None:
        """Emulates all chunks. Returns when the first frame to change what `watch` sees ended."""
        before, changed, frame = watch(self.screen.display), None, b""
        for (at, data), (next_at, _) in zip(
            chunks, [*chunks[1:], (float("inf"), b"")], strict=False
        ):
            frame += data
            if next_at - at > WITHIN_FRAME:
                self.stream.feed(UNPAINTED.sub(b"", frame))
                frame = b""
                if changed is None and watch(self.screen.display) != before:
                    changed = at
        return changed

    def wait_for(self, text: str, since: float) -> float:
        """Milliseconds from `since` until `text` is on screen."""

        def shows(rows: list[str]) -> bool:
            return any(text in row for row in rows)

        if shows(self.screen.display):
            return (perf_counter() - since) * 1e3
        while perf_counter() - since < 120:
            chunks = self.listen(0.3, 1.5)
            self.sample_memory()
            if at := self.play(chunks, shows):
                return (at - since) * 1e3
        raise TimeoutError(f"never saw {text!r} on:\n" + "\n".join(self.screen.display))

    def settle(self) -> None:
        self.play(self.listen(0.5, 3), lambda _: None)
        self.sample_memory()

    def key_times(self, key: bytes, presses: int, watch: Watch) -> list[float]:
        """Milliseconds from each press to its frame. A press that changed nothing has no time."""
        heard = [(self.send(key), self.listen(0.07, 0.07)) for _ in range(presses)]
        return [(at - sent) * 1e3 for sent, chunks in heard if (at := self.play(chunks, watch))]

    def family(self) -> list[int]:
        pids = [self.pid]
        for pid in pids:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    pids += map(int, children.read_text().split())
        return pids

    def sample_memory(self) -> None:
        total = 0
        for pid in self.family():
            with contextlib.suppress(OSError, IndexError):
                total += int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        self.peak_kb = max(self.peak_kb, total)

    def processor_ms(self) -> float:
        threads = [
            thread for pid in self.family() for thread in Path(f"/proc/{pid}/task").iterdir()
        ]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6

    def close(self) -> None:
        for pid in reversed(self.family()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.fd)
