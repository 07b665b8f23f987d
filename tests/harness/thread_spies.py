"""Notes, inside a Langflow, each time that one of the plugin's threads does what could fail a request."""

SPIES = """
import ast, sys, threading, traceback, warnings

def note(what):
    if (thread := threading.current_thread().name).startswith("flow-assembler"):
        callers = [frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())]
        with open({report!r}, "a") as report:
            print(thread, what, *callers, file=report)

def spy_on(owner, name):
    real = getattr(owner, name)
    patch(owner, name, lambda *arguments, **options: note(name) or real(*arguments, **options))

class Finder:
    def find_spec(self, name, *_):
        note("imports " + name)

spy_on(ast, "parse")
spy_on(warnings.catch_warnings, "__enter__")
patch(sys, "meta_path", [Finder(), *sys.meta_path])
"""
