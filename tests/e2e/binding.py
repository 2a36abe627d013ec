"""libperch as a program of its first release sees it, so these layouts must never change."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int32, c_size_t, c_uint32
from ctypes import c_uint64, c_void_p
from typing import Any

from harness import perch_path

PATH = perch_path().with_name("libperch.so.0")


def structure(*groups: tuple[Any, str]) -> Any:
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


Facts = structure((c_char_p, "cpu"), (c_uint64, "start_time duration windows branches gaps losses"),
                  (c_double, "scale"), (c_uint32, "has_order is_complete"))
Module = structure((c_char_p, "path build_id"))
Thread = structure((c_int32, "pid tid"), (c_char_p, "name command"))
Location = structure((POINTER(Module), "module"), (c_uint64, "address"))
Branch = structure((POINTER(Thread), "thread"), (c_uint32, "kind is_first"),
                   (Location, "source destination"), (c_uint64, "from_address to_address"))
Edge = structure((Location, "source destination"), (c_uint64, "count"), (c_uint32, "kind unused"))
Options = structure((c_uint64, "size"), (POINTER(c_int32), "pids"), (c_uint64, "pid_count"),
                    (POINTER(c_char_p), "command"), (c_uint64, "has_children"),
                    (POINTER(c_char_p), "tools"), (c_char_p, "output"),
                    (c_uint64, "only_edges has_times duration is_full budget window every burst "
                               "skip"))
Progress = structure((c_uint64, "has_ended elapsed windows threads gaps target_cpu cost"))
Dials = structure((c_uint64, "size budget window every burst skip"))
BranchVisitor = ctypes.CFUNCTYPE(c_bool, POINTER(Branch), c_void_p)
EdgeVisitor = ctypes.CFUNCTYPE(c_bool, POINTER(Edge), c_void_p)

ERROR = HANDLE = c_void_p
SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, and then the arguments
    "perch_version": (c_char_p,),
    "perch_error_cause": (c_char_p, ERROR),
    "perch_error_remedy": (c_char_p, ERROR),
    "perch_error_free": (None, ERROR),
    "perch_trace_open": (ERROR, c_char_p, POINTER(HANDLE)),
    "perch_trace_close": (None, HANDLE),
    "perch_trace_facts": (POINTER(Facts), HANDLE),
    "perch_trace_module": (POINTER(Module), HANDLE, c_size_t),
    "perch_trace_thread": (POINTER(Thread), HANDLE, c_size_t),
    "perch_trace_function": (c_char_p, HANDLE, Location, POINTER(c_uint64)),
    "perch_trace_line": (c_char_p, HANDLE, Location, POINTER(c_uint32)),
    "perch_trace_replay": (ERROR, HANDLE, BranchVisitor, c_void_p),
    "perch_trace_edges": (None, HANDLE, EdgeVisitor, c_void_p),
    "perch_attach": (ERROR, c_void_p, POINTER(HANDLE)),
    "perch_attachment_close": (None, HANDLE),
    "perch_attachment_poll": (POINTER(Progress), HANDLE),
    "perch_attachment_descriptor": (c_int, HANDLE),
    "perch_attachment_adjust": (ERROR, HANDLE, POINTER(Dials)),
    "perch_attachment_stop": (None, HANDLE),
    "perch_attachment_wait": (ERROR, HANDLE, POINTER(c_int)),
    "perch_attachment_warning": (c_char_p, HANDLE, c_size_t),
}

library = ctypes.CDLL(str(PATH))
for _name, (_result, *_arguments) in SIGNATURES.items():
    getattr(library, _name).restype = _result
    getattr(library, _name).argtypes = _arguments


class Failure(Exception):
    """The cause and the remedy, a line each."""


def check(error: int | None) -> None:
    if error:
        text = library.perch_error_cause(error) + b"\n" + library.perch_error_remedy(error)
        library.perch_error_free(error)
        raise Failure(text.decode())


def words(*texts: object) -> Any:
    return (c_char_p * (len(texts) + 1))(*(str(text).encode() for text in texts))


def options(pid: int = 0, **members: Any) -> Any:
    if pid:
        members |= {"pids": ctypes.pointer(c_int32(pid)), "pid_count": 1}
    return Options(**{"size": ctypes.sizeof(Options)} | members)


def attach(given: Any) -> c_void_p:
    attachment = c_void_p()
    check(library.perch_attach(ctypes.byref(given), attachment))
    return attachment
