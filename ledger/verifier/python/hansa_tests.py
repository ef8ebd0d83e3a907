"""Runs the spec's tests against a stand-in for the solution, and prints a report."""
import ast
import builtins
import json
import os
import sys
import traceback
import types
import unittest

import hansa_wire as wire

report_file = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
started = False


def finish(passed, reason=""):
    json.dump({"passed": passed, "reason": reason.encode(errors="replace").decode()[:1500], "started": started}, report_file)
    report_file.flush()
    os._exit(0)


error_types = {}


def error_type(names):
    """Return a local class for one of the solution's. It is always a plain Exception, so it cannot skip a test."""
    if not names:
        return Exception
    known = getattr(builtins, names[0], None)
    if isinstance(known, type) and issubclass(known, Exception):
        return known
    if tuple(names) not in error_types:
        error_types[tuple(names)] = type(names[0], (error_type(names[1:]),), {})
    return error_types[tuple(names)]


def make_error(names, message):
    kind = error_type(names)
    error = kind.__new__(kind)
    error.args = (message,)
    return error


class Remote:
    """An object in the solution's sandbox. It equals only itself, whatever the solution says."""

    known = {}

    @staticmethod
    def of(content):
        handle, lineage = content
        if lineage:
            return error_type(lineage)
        if handle not in Remote.known:
            Remote.known[handle] = remote = Remote()
            vars(remote)["_handle"] = handle
        return Remote.known[handle]

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return ask("getattr", self, name)

    def __instancecheck__(self, value):
        return ask("isinstance", value, self) is True


def forward(action):
    return lambda *args, **named: ask(action, *args, **named)


for action in "call setattr len iter next str repr bool getitem setitem delitem contains".split():
    setattr(Remote, f"__{action}__", forward(action))


def handle_of(value):
    if not isinstance(value, Remote):
        raise TypeError(f"only plain data can be passed to the solution, not {type(value).__name__}")
    return value._handle


def ask(action, /, *args, **named):
    question = [action, wire.pack((args, named), handle_of)]
    try:
        wire.send(questions, question)
        outcome, content = wire.receive(answers)
        if outcome == "error":
            error = make_error(*content)
        else:
            value, after = wire.unpack(content, Remote.of)
            for mine, theirs in zip(args, after or ()):
                copy_back(mine, theirs)
    except Exception:
        # No test may catch this, so the run ends here.
        finish(False, "It exited, ran out of memory or sent nonsense before the tests had finished")
    if outcome == "error":
        raise error
    return value


def copy_back(mine, theirs):
    if type(mine) is type(theirs) and type(mine) in (list, dict, set) and mine != theirs:
        mine.clear()
        (mine.extend if isinstance(mine, list) else mine.update)(theirs)


def stand_in():
    remote = ask("import", "solution")
    module = types.ModuleType("solution")

    def attribute(name):
        if name == "__all__":
            return [n for n in ask("call", ask("getattr", remote, "__dir__")) if not n.startswith("_")]
        return getattr(remote, name)

    module.__getattr__ = attribute
    return module


def last_line(trace):
    """Return what a traceback says went wrong, without the frames."""
    lines = trace.rstrip().splitlines()
    frames = [i for i, line in enumerate(lines) if line.startswith("  File ")]
    rest = lines[frames[-1] + 1:] if frames else lines
    return next((line for line in rest if not line.startswith(" ")), "")[:400]


def read_spec():
    with open("spec.py", "rb") as file:
        try:
            tree = ast.parse(file.read(), "spec.py")
        except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
            finish(False, f"it is not Python: {error}")
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.bases]
    if not any(isinstance(item, ast.FunctionDef) and item.name.startswith("test") for c in classes for item in c.body):
        finish(False, "it has no tests; write a unittest.TestCase with methods named test...")


def run():
    global started
    try:
        started = wire.receive(answers) == "started"
    except EOFError:
        finish(False)
    result = unittest.TestResult()
    try:
        sys.modules["solution"] = stand_in()
        unittest.defaultTestLoader.loadTestsFromModule(__import__("spec")).run(result)
    except BaseException:
        finish(False, "It could not be loaded: " + last_line(traceback.format_exc()))
    failed = [f"{test.id().removeprefix('spec.')}: {last_line(trace)}" for test, trace in result.failures + result.errors]
    if not result.wasSuccessful():
        finish(False, f"{len(failed)} of {result.testsRun} tests failed:\n" + "\n".join(failed[:3]))
    finish(result.testsRun > len(result.skipped), "No test ran")


if "--read" in sys.argv:
    read_spec()
    finish(True)
answers, questions = os.fdopen(3, "rb"), os.fdopen(4, "wb")
run()
