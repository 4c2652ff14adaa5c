"""Runs the live tests, but only where they can reach nothing. Start this through `run`."""

import fcntl
import os
import socket
import struct
import sys
import unittest

from test_agents import *  # noqa: F403
from test_fixes import *  # noqa: F403
from test_hooks import *  # noqa: F403
from test_logins import *  # noqa: F403
from test_questions import *  # noqa: F403
from test_routes import *  # noqa: F403
from test_sandbox import *  # noqa: F403


def bring_loopback_up() -> None:
    set_flags, up = 0x8914, 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def load_tests(loader, classes, pattern):
    """Keeps every Nth test, as PART says: 0/2 is the first of two parts."""
    part, parts = map(int, os.environ["PART"].split("/"))
    tests = [test for tests_of_class in classes for test in tests_of_class]
    return unittest.TestSuite(tests[part::parts])


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run agents outside a fresh network namespace; use tests/live/run")
    bring_loopback_up()
    unittest.main(verbosity=2)
