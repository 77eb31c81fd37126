"""Ways to start a program that no shell has.

exec_probe.py execve|execveat native|i386|x32   starts `/bin/echo probed`, or prints the error's name
exec_probe.py listening COMMAND...              runs COMMAND under a seccomp listener that hears of no call
"""

import ctypes
import errno
import mmap
import os
import platform
import struct
import sys

NUMBERS = {
    "x86_64": {"execve": 59, "execveat": 322, "seccomp": 317},
    "aarch64": {"execve": 221, "execveat": 281, "seccomp": 277},
    "i386": {"execve": 11, "execveat": 358},
    "x32": {"execve": 520 | 1 << 30, "execveat": 545 | 1 << 30},
}
MAP_32BIT = 0x40
NO_NEW_PRIVS, SET_FILTER, NEW_LISTENER, RETURN, ALLOW = 38, 1, 8, 6, 0x7FFF0000

libc = ctypes.CDLL(None, use_errno=True)
low = MAP_32BIT if platform.machine() == "x86_64" else 0
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE | low, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)


def place(content: bytes) -> int:
    address = ctypes.addressof(ctypes.c_char.from_buffer(page)) + page.tell()
    page.write(content)
    return address


def call(abi: str, name: str, *args: int) -> int:
    number = NUMBERS[platform.machine() if abi == "native" else abi][name]
    if abi != "i386":
        result = libc.syscall(*[ctypes.c_long(word) for word in (number, *args)])
        return -ctypes.get_errno() if result < 0 else int(result)
    # push rbx; the number and arguments into eax, ebx, ecx, edx, esi and edi; int 0x80; pop rbx; ret
    loads = [
        struct.pack("<BI", code, word) for code, word in zip(b"\xb8\xbb\xb9\xba\xbe\xbf", (number, *args))
    ]
    return int(ctypes.CFUNCTYPE(ctypes.c_int)(place(b"\x53" + b"".join(loads) + b"\xcd\x80\x5b\xc3"))())


if sys.argv[1] == "listening":
    program = place(struct.pack("HP", 1, place(struct.pack("HBBI", RETURN, 0, 0, ALLOW))))
    libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
    if (listener := call("native", "seccomp", SET_FILTER, NEW_LISTENER, program)) < 0:
        sys.exit(errno.errorcode[-listener])
    sys.exit(os.spawnvp(os.P_WAIT, sys.argv[2], sys.argv[2:]))

name, abi = sys.argv[1:]
argv = place(struct.pack("3P" if abi == "native" else "3I", place(b"echo\0"), place(b"probed\0"), 0))
if name == "execve":
    print(errno.errorcode[-call(abi, name, place(b"/bin/echo\0"), argv, 0)])
else:
    print(errno.errorcode[-call(abi, name, os.open("/bin", os.O_PATH), place(b"echo\0"), argv, 0, 0)])
