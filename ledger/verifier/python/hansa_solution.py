"""Runs the solution, and answers the tests' questions about it."""
import importlib
import operator
import os
import sys

import hansa_wire as wire

FORBIDDEN = (
    "os.fork", "os.forkpty", "os.exec", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen",
    "socket.__new__", "ctypes.dlopen", "ctypes.dlsym", "_thread.start_new_thread",
)
ACTIONS = {
    "call": lambda target, *args, **named: target(*args, **named),
    "import": importlib.import_module, "getattr": getattr, "setattr": setattr,
    "len": len, "iter": iter, "next": next, "str": str, "repr": repr, "bool": bool, "isinstance": isinstance,
    "getitem": operator.getitem, "setitem": operator.setitem, "delitem": operator.delitem, "contains": operator.contains,
}


def forbid(report):
    """Name a forbidden act and stop. This only gives the reason: the sandbox is what prevents the act."""
    allowed = tuple(path + "/" for path in ["/task", "/tmp", *sys.path])
    exit_now, write, absolute = os._exit, os.write, os.path.abspath

    def hook(event, args):
        if event in ("open", "os.listdir", "os.scandir") and isinstance(args[0], (str, bytes, os.PathLike)):
            path = absolute(os.fsdecode(args[0]))
            if path == os.devnull or (path + "/").startswith(allowed):
                return
            event = "read or write " + path
        elif event == "import" and args[0].partition(".")[0] in ("unittest", "pytest"):
            event = "import the test library"
        elif event not in FORBIDDEN:
            return
        write(report, event.encode(errors="replace") + b"\n")
        exit_now(77)

    sys.addaudithook(hook)


def main():
    questions, answers, report = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), os.dup(2)
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    held = {}

    def hold(value):
        held[id(value)] = value
        if isinstance(value, type) and issubclass(value, Exception):
            return [id(value), lineage(value)]
        return [id(value), None]

    def lineage(kind):
        return [k.__name__ for k in kind.__mro__ if issubclass(k, Exception)]

    forbid(report)
    wire.send(answers, "started")
    while True:
        try:
            action, packed = wire.receive(questions)
        except EOFError:
            os._exit(0)
        args, named = wire.unpack(packed, held.__getitem__)
        try:
            value = ACTIONS[action](*args, **named)
            # The arguments go back too, in case the call changed them.
            answer = ["value", wire.pack((value, args if action == "call" else None), hold)]
        except Exception as error:
            answer = ["error", [lineage(type(error)), str(error)[:1000]]]
        wire.send(answers, answer)


main()
