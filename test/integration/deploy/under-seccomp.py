"""under-seccomp.py PROFILE COMMAND...: runs a command under a Docker seccomp profile, as a container runtime would."""
import ctypes
import json
import os
import sys

ALLOW, ERRNO, EQUALS = 0x7FFF0000, 0x00050000, 4


class Comparison(ctypes.Structure):
    _fields_ = [("index", ctypes.c_uint), ("op", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64)]


with open(sys.argv[1]) as file:
    profile = json.load(file)
assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
lib = ctypes.CDLL("libseccomp.so.2")
lib.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(lib.seccomp_init(ctypes.c_uint32(ERRNO | profile["defaultErrnoRet"])))
for rule in profile["syscalls"]:
    args = rule.get("args", [])
    assert rule["action"] == "SCMP_ACT_ALLOW" and all(arg["op"] == "SCMP_CMP_EQ" for arg in args)
    comparisons = (Comparison * len(args))(*(Comparison(arg["index"], EQUALS, arg["value"], 0) for arg in args))
    for name in rule["names"]:
        number = lib.seccomp_syscall_resolve_name(name.encode())
        # Runtimes skip the calls that their libseccomp is too old to know.
        if number != -1:
            assert lib.seccomp_rule_add_array(context, ALLOW, number, len(args), comparisons) == 0, name
assert lib.seccomp_load(context) == 0
os.execvp(sys.argv[2], sys.argv[2:])
