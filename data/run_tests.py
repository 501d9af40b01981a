"""Run test files against `solution.py`, inside the sandbox. Arguments: the files.

Each report is a line of JSON after a key, which is read from a file and deleted before any of the code runs. So code
that prints, or ends the process, leaves no result. Only tests that are written for pytest need it.
"""

import ast
import asyncio
import builtins
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
import traceback
import types
import unittest
from functools import partial
from pathlib import Path

HERE = Path.cwd()
FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef


class Unrunnable(Exception):
    """The fault is in the tests, or in what they need."""


def is_own(frame):
    return Path(frame.filename).parent == HERE and frame.filename != __file__


def why(error):
    """An error on one line, with the last line of the tests or the solution that led to it."""
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if is_own(frame)]
    said = str(error) if isinstance(error, AssertionError) and own else f"{type(error).__name__}: {error}"
    return (f"`{own[-1].line}`, line {own[-1].lineno} of {Path(own[-1].filename).name}. " if own else "") + said


def attempt(test):
    """Why a test failed, or "" if it passed."""
    try:
        if inspect.iscoroutine(result := test()):
            asyncio.run(result)
    except Unrunnable:
        raise
    except BaseException as error:
        return why(error)
    return ""


def with_values(tree):
    """Make each `assert a == b` say what `a` was."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare) and not node.msg:
            node.test.left = ast.NamedExpr(ast.Name("_got", ast.Store()), node.test.left)
            node.msg = ast.parse("f'Got {_got!r}'", mode="eval").body
            for part in ast.walk(node.msg):
                ast.copy_location(part, node)
    return ast.fix_missing_locations(tree)


def is_for_pytest(tree):
    """Whether the tests import pytest, take fixtures, or lie in classes that unittest would not find."""
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and "pytest" in ast.unparse(node).split():
            return True
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test") and node.args.args:
            return True
        if isinstance(node, ast.ClassDef) and node.name.startswith("Test") and not node.bases:
            return True
    return False


def run_case(case):
    """Run one of unittest's tests, and raise what went wrong."""
    errors = []

    class Result(unittest.TestResult):
        def addError(self, test, error):
            errors.append(error[1])

        addFailure = addError

        def addSubTest(self, test, subtest, error):
            errors.extend([error[1]] if error else [])

        def addSkip(self, test, reason):
            errors.append(unittest.SkipTest(reason))

    unittest.TestSuite([case]).run(Result())
    if errors:
        raise errors[0]


def asserts_when_loaded(tree):
    """Whether a file has assertions outside any function, or in one that it calls itself."""
    calls = {ast.unparse(n.value.func) for n in tree.body if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call)}
    run = [node for node in tree.body if not hasattr(node, "name") or node.name in calls]
    return any(isinstance(part, ast.Assert) for node in run if not is_main(node) for part in ast.walk(node))


def is_main(node):
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def is_assertion(node):
    """`assert False` is not one that should be reached."""
    if isinstance(node, ast.Assert):
        return not isinstance(node.test, ast.Constant)
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2].startswith("assert")


def run_with(node):
    """The nodes that run with `node`. The functions and the main block within it do not."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, FUNCTION) or is_main(child)):
            yield from (child, *run_with(child))


def unreached(trees, tests, mains):
    """The functions and main blocks with assertions that nothing leads to, given the `tests` and `mains` that ran."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    functions = [node for node in nodes if isinstance(node, FUNCTION)]
    names, reached, replaced = set(re.findall(r"\w+", " ".join(tests))), {*trees, *mains}, set()
    for scope in (node for node in nodes if isinstance(node, ast.Module | ast.ClassDef)):
        own = [node for node in scope.body if isinstance(node, FUNCTION)]
        last = {node.name: node for node in own}
        heading = [scope.name, *map(ast.unparse, scope.bases)] if isinstance(scope, ast.ClassDef) else []
        is_double = heading and "Test" not in " ".join(heading)  # such as a fake that the solution is given
        for node in own:
            if not node.name.startswith("test"):  # pytest, unittest or the solution may call it
                hook = re.match(r"(?i)__|set_?up|tear_?down|async(set|tear)", node.name)
                if is_double or hook or any("fixture" in ast.unparse(each) for each in node.decorator_list):
                    reached.add(node)
            elif last[node.name] is not node:
                replaced.add(node)
            elif node.decorator_list or getattr(scope, "decorator_list", None):  # it may be marked to be skipped
                reached.add(node)
    due = set(reached)
    while due:
        parts = [part for node in due for part in run_with(node)]
        names |= {getattr(part, "id", None) or getattr(part, "attr", None) for part in parts}
        due = {node for node in functions if node.name in names} - replaced - reached
        reached |= due
    left = [node for node in (*functions, *filter(is_main, nodes)) if node not in reached]
    return [node for node in left if any(map(is_assertion, run_with(node)))]


def hides_failures(tree):
    """Whether a file may catch a failed assertion."""
    caught = (ast.unparse(n.type) if n.type else "" for n in ast.walk(tree) if isinstance(n, ast.ExceptHandler))
    return any(re.search(r"^$|\b(AssertionError|Exception|BaseException)\b", name) for name in caught)


def run_main(module, block):
    """Run the block under `if __name__ == "__main__"`, without its call of a test runner."""
    body = [node for node in block.body if not re.search(r"\b(unittest|pytest)\.main\(", ast.unparse(node))]
    if any(is_assertion(part) for node in block.body if node not in body for part in ast.walk(node)):
        raise Unrunnable(f"the assertions at line {block.lineno} are mixed with a call of a test runner")
    try:
        exec(compile(with_values(ast.Module(body, [])), module.__file__, "exec"), vars(module))
    except SystemExit as end:
        last = traceback.extract_tb(end.__traceback__)[-1]
        if end.code or (last.filename, last.lineno) != (module.__file__, body[-1].lineno):
            raise


def shadowing(tree, solution):
    """The solution's functions and classes that are named like builtins, for tests that do not import it."""
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", None) or alias.name for node in imports for alias in node.names}
    if any(sys.modules.get(name) is solution for name in modules):
        return {}
    own = {name: value for name, value in vars(solution).items() if getattr(value, "__module__", "") == "solution"}
    return {name: value for name, value in own.items() if callable(value) and vars(builtins).get(name) is not value}


def load(module, tree):
    try:
        exec(compile(with_values(tree), module.__file__, "exec"), vars(module))
    except ModuleNotFoundError as error:
        if any(Path(frame.filename).name == "solution.py" for frame in traceback.extract_tb(error.__traceback__)):
            raise
        raise Unrunnable(f"they import {error.name}, which is not installed; the deliverable is `solution`") from None


def run_plainly(file, tree, given, begin):
    """Why each test of a file failed. Assertions outside any function are one test, which has the file's name."""
    module = sys.modules[file.stem] = types.ModuleType(file.stem)
    vars(module).update(given, __file__=str(file))
    begin(file.name)
    if failure := attempt(partial(load, module, tree)):
        return {file.name: failure}
    functions = [node.name for node in tree.body if isinstance(node, FUNCTION)]
    tests = {name: vars(module)[name] for name in functions if name.startswith("test")}
    for kind in (vars(module)[node.name] for node in tree.body if isinstance(node, ast.ClassDef)):
        if isinstance(kind, type) and issubclass(kind, unittest.TestCase):
            for name in unittest.defaultTestLoader.getTestCaseNames(kind):
                if not any(getattr(each, "__unittest_skip__", False) for each in (kind, getattr(kind, name))):
                    tests[f"{kind.__name__}.{name}"] = partial(run_case, kind(name))
    results = {file.name: ""} if asserts_when_loaded(tree) else {}
    for name, test in tests.items():
        begin(name)
        results[name] = attempt(test)
    return results


def run_with_pytest(file, given, begin):
    """Why each test of a file failed. One that is marked to be skipped is left out."""
    if importlib.util.find_spec("pytest") is None:
        raise Unrunnable(f"{file.name} is written for pytest, which is not installed")
    results = {}

    def name_of(item):
        return item.nodeid.partition("::")[2]

    class Plugin:
        def pytest_collection_finish(self, session):
            results.update({name_of(item): "it was not run" for item in session.items})
            for item in session.items:
                vars(item.module).update(given | vars(item.module))

        def pytest_runtest_makereport(self, item, call):
            begin(name := name_of(item))
            expected = item.get_closest_marker("xfail")
            if call.excinfo and (expected or (call.when == "setup" and call.excinfo.typename == "Skipped")):
                results.pop(name, None)
            elif call.excinfo or call.when == "call":
                results[name] = why(call.excinfo.value) if call.excinfo else ""

        def pytest_collectreport(self, report):
            if report.failed:
                results[file.name] = str(report.longrepr).strip().splitlines()[-1].removeprefix("E").strip()

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    importlib.import_module("pytest").main(["-p", "no:cacheprovider", str(file)], [Plugin()])
    return results


def run_the_rest(trees, tests, begin):
    """Why each main block failed, of those that lead to assertions which no test ran. None may be left after that."""
    results, mains = {}, []
    left = partial(unreached, list(trees.values()), tests)
    for file, tree in trees.items():
        for block in filter(is_main, tree.body):
            if left([*mains, block]) != left(mains) and file.stem in sys.modules and not hides_failures(tree):
                begin(name := f"line {block.lineno} of {file.name}")
                results[name] = attempt(partial(run_main, sys.modules[file.stem], block))
                mains.append(block)
    if (never := left(mains)) and not any(results.values()):
        name = getattr(never[0], "name", "the main block")
        raise Unrunnable(f"nothing runs the assertions in {name}, line {never[0].lineno}. Call them from a test")
    return results


def run(files, begin):
    try:
        trees = {file: ast.parse(file.read_bytes(), str(file)) for file in files}
    except (SyntaxError, ValueError) as error:
        raise Unrunnable(f"they are not valid Python ({error})") from None
    begin("solution.py")
    if failure := attempt(partial(importlib.import_module, "solution")):
        return {"solution.py": failure}
    solution, results = sys.modules["solution"], {}
    for name, value in vars(solution).items():  # for tests that import nothing
        vars(builtins).setdefault(name, value)
    for file, tree in trees.items():
        name = file.stem.removeprefix("test_").removesuffix("_test")
        if name != file.stem and name.isidentifier() and name not in sys.stdlib_module_names:
            found = importlib.util.find_spec(name)
            if found is None or Path(found.origin or "").parent == HERE:
                sys.modules[name] = solution
        given = shadowing(tree, solution)
        own = run_with_pytest(file, given, begin) if is_for_pytest(tree) else run_plainly(file, tree, given, begin)
        results |= {f"{key} in {file.name}" if key in results else key: text for key, text in own.items()}
    return results if any(results.values()) else results | run_the_rest(trees, results, begin)


def main():
    key, out = (HERE / ".key").read_text(), os.fdopen(os.dup(1), "w")
    (HERE / ".key").unlink()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)

    def report(**fields):
        print(f"\n{key}{json.dumps(fields)}", file=out, flush=True)

    files, sys.argv[1:] = [HERE / name for name in sys.argv[1:]], []
    sys.path.insert(0, str(HERE))
    try:
        results = run(files, lambda name: report(running=name))
        failed = [[name[:100], " ".join(text.splitlines())[:400]] for name, text in results.items() if text]
        report(total=len(results), failed=len(failed), first=failed[:3])
    except Unrunnable as error:
        report(unrunnable=str(error)[:400])
    os._exit(0)  # threads that the code left running must not hold the verdict back


main()
