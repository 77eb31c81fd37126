"""Tries one system call that a sandbox must refuse, and prints "ok" or the error's name.

Usage: syscall_probe.py CALL ABI. It touches only what it has made itself.
"""

import ctypes
import errno
import fcntl
import mmap
import os
import platform
import socket
import struct
import sys
import termios

NUMBERS = {
    "x86_64": {"ioctl": 16, "socket": 41, "add_key": 248, "request_key": 249, "keyctl": 250, "bpf": 321},
    "aarch64": {"ioctl": 29, "socket": 198, "add_key": 217, "request_key": 218, "keyctl": 219, "bpf": 280},
    "i386": {"ioctl": 54, "socket": 359, "add_key": 286, "request_key": 287, "keyctl": 288, "bpf": 357},
    "x32": {"ioctl": 514, "socket": 41, "add_key": 248, "request_key": 249, "keyctl": 250, "bpf": 321},
}
EVERYWHERE = {"io_uring_setup": 425}
MAP_32BIT = 0x40
TIOCLINUX = 0x541C
HIGH_BITS = 1 << 32


def call(abi, name, args):
    number = {**NUMBERS[platform.machine() if abi == "native" else abi], **EVERYWHERE}[name]
    if abi != "i386":
        libc = ctypes.CDLL(None, use_errno=True)
        words = [ctypes.c_long(word) for word in (number | (1 << 30 if abi == "x32" else 0), *args)]
        return ctypes.get_errno() if libc.syscall(*words) < 0 else 0
    # push rbx; the number and arguments into eax, ebx, ecx and edx; int 0x80; pop rbx; ret
    loads = [
        struct.pack("<BI", opcode, word & 0xFFFFFFFF)
        for opcode, word in zip(b"\xb8\xbb\xb9\xba", (number, *args))
    ]
    page.seek(2048)
    page.write(b"\x53" + b"".join(loads) + b"\xcd\x80\x5b\xc3")
    return max(0, -ctypes.CFUNCTYPE(ctypes.c_int)(address + 2048)())


def own_terminal():
    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    os.setsid()
    terminal = os.openpty()[1]
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    return terminal


low = MAP_32BIT if platform.machine() == "x86_64" else 0
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE | low, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
name, arguments = {
    "tiocsti": lambda: ("ioctl", (own_terminal(), termios.TIOCSTI, address)),
    "tiocsti-high-bits": lambda: ("ioctl", (own_terminal(), termios.TIOCSTI | HIGH_BITS, address)),
    "tioclinux": lambda: ("ioctl", (own_terminal(), TIOCLINUX | HIGH_BITS, address)),
    "vsock": lambda: ("socket", (socket.AF_VSOCK | HIGH_BITS, socket.SOCK_STREAM, 0)),
    "add_key": lambda: ("add_key", (0, 0, 0)),
    "request_key": lambda: ("request_key", (0, 0, 0)),
    "keyctl": lambda: ("keyctl", (9999, 0, 0)),
    "bpf": lambda: ("bpf", (9999, 0, 0)),
    "io_uring": lambda: ("io_uring_setup", (0, 0, 0)),
    "harmless": lambda: ("socket", (socket.AF_INET, socket.SOCK_STREAM, 0)),
}[sys.argv[1]]()
print(errno.errorcode.get(call(sys.argv[2], name, arguments), "ok"))
