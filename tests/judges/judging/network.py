"""Cuts a judge and its client off from every network but their own loopback."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

INSIDE = "THREADTRIM_JUDGE_IN_NAMESPACE"


def isolate_network() -> bool:
    """Starts this program again in a private network namespace. Returns False if the system allows none.

    Everything before the call runs twice, and nothing after it can download.
    """
    if os.environ.get(INSIDE):
        raise_loopback()
        return True
    if prefix := namespace_prefix():
        os.execve(prefix[0], [*prefix, sys.executable, *sys.argv], {**os.environ, INSIDE: "1"})
    return False


def namespace_prefix() -> list[str] | None:
    """A command prefix that gives a process its own network, if this system has one."""
    unshare = shutil.which("unshare")
    if not unshare:
        return None
    for flags in (["--net"], ["--user", "--map-root-user", "--net"]):
        if subprocess.run([unshare, *flags, "true"], capture_output=True).returncode == 0:
            return [unshare, *flags]
    return None


def raise_loopback() -> None:
    set_interface_flags = 0x8914
    up = 0x1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", up))
