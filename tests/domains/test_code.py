"""The domain of code with tests: its verdicts, its pack, and a session."""

import json
import tomllib
from pathlib import Path

import pytest
from scripted import Scripted, simplest

import tahi_nb as tahi
from tahi_nb.agent import sandbox
from tahi_nb.domains.code.code_domain import CODE
from tahi_nb.domains.code.code_tests import run_tests
from tahi_nb.inputs.settings_file import parse_settings

sandboxed = pytest.mark.skipif(bool(sandbox.sandbox_problem()), reason="there is no sandbox")

SOLUTIONS = tomllib.loads((Path(__file__).parent.parent / "data" / "code_solutions.toml").read_text())
NEARLY = SOLUTIONS["code-01"].replace('.strip("-")', "")
RIGHT, WRONG = "def double(n):\n    return 2 * n\n", "def double(n):\n    return n + 2\n"
PLAIN = """from solution import double
def test_two():
    assert double(2) == 4
def test_three():
    assert double(3) == 6"""
UNITTEST = """import unittest, solution
class Doubling(unittest.TestCase):
    def setUp(self): self.numbers = 2, 3
    def test_three(self):
        for n in self.numbers:
            with self.subTest(n): self.assertEqual(solution.double(n), n + n)
    @unittest.skip("not yet")
    def test_later(self): self.fail()
if __name__ == "__main__": unittest.main()"""
PYTEST = "import pytest\n@pytest.mark.parametrize('n', [2, 3])\ndef test_three(n):\n    assert double(n) == n + n"


class Coder(Scripted):
    """Forgets the hyphens at the ends of a slug, until it is told of them."""

    def generate(self, request, on_text=None, stop=None):
        if request.schema:
            return tahi.Reply(json.dumps(simplest(request.schema)))
        told = len(request.messages) > 2
        return tahi.Reply(f"Here it is:\n\n```python\n{SOLUTIONS['code-01'] if told else NEARLY}```\n\nAnything else?")


def code_study(folder, **settings):
    tasks = tahi.read_tasks("code")[:1]
    chosen = {"agent.model": "python:domains.test_code:Coder", "worker.mode": "thread", "study.arms": "baseline"}
    return tahi.Study.create(folder, tasks, chosen | {key.replace("_", "."): value for key, value in settings.items()})


def graded(code, tests=PLAIN, settings="", **task):
    return run_tests(
        code, tahi.Task(id="t", instruction="Double.", meta={"tests": tests}, **task), parse_settings(settings)
    )


@sandboxed
def test_each_task_of_the_pack_is_passed_by_its_solution_and_failed_by_a_stub():
    tasks = tahi.read_tasks("code")
    assert [task.id for task in tasks] == list(SOLUTIONS) and {task.domain for task in tasks} == {"code"}
    assert [task.split for task in tasks].count("held-out") == 4
    for task in tasks:
        stub = f"def {Path(task.attachments[0]).stem.removeprefix('test_')}(*given):\n    return []"
        verdicts = [run_tests(code, task, parse_settings()) for code in (SOLUTIONS[task.id], stub)]
        assert [verdict.passed for verdict in verdicts] == [True, False], (task.id, verdicts)


@sandboxed
@pytest.mark.parametrize(
    ("tests", "named"),
    [
        (PLAIN, "test_three: `assert double(3) == 6`, line 5 of task_tests.py. Got 5"),
        (UNITTEST, "Doubling.test_three"),
        (PYTEST, "test_three[3]"),
        (["assert double(2) == 4", "assert double(3) == 6"], "`assert double(3) == 6`"),
        ("def check(f):\n    assert f(3) == 6\ncheck(double)", "`assert f(3) == 6`"),
        ("async def test_three():\n    assert double(3) == 6", "test_three"),
    ],
    ids=["functions", "unittest", "pytest", "assertions", "called", "async"],
)
def test_tests_in_each_usual_form_decide_and_name_what_fails(tests, named):
    right, wrong = graded(RIGHT, tests), graded(WRONG, tests)
    assert (right.passed, wrong.passed) == (True, False), (right, wrong)
    assert named in wrong.reason


@sandboxed
@pytest.mark.parametrize("tests", [PLAIN, UNITTEST, PYTEST], ids=["functions", "unittest", "pytest"])
def test_code_that_leaves_early_or_claims_success_does_not_pass(tests):
    for code in (
        "print('OK'); raise SystemExit(0)",
        'import os\ndef double(n):\n    print(\'OK\\n{"total": 2, "failed": 0}\', flush=True); os._exit(0)',
        "import unittest\ndef double(n):\n    if n == 2: return 4\n    raise unittest.SkipTest('hard')",
        "def test_three(): pass\ndef double(n): return 4",
        "def double(n:",
    ):
        assert graded(code, tests).passed is False, code


@sandboxed
def test_an_endless_loop_fails_at_its_test_and_noise_does_no_harm():
    endless = graded("def double(n):\n    while n == 3: pass\n    return 4", settings="[tools]\nseconds = 3")
    assert endless.passed is False and "test_three" in endless.reason
    noisy = (
        f"import threading, time\nthreading.Thread(target=time.sleep, args=[99]).start()\nprint('x' * 10**7)\n{RIGHT}"
    )
    assert graded(noisy).passed is True


@sandboxed
@pytest.mark.parametrize("tests", ["", "def check(f):\n    assert f(3) == 6", "def test_x(:", "import not_installed"])
def test_without_tests_that_can_run_the_verdict_is_unsure(tests):
    assert graded(RIGHT, tests).passed is None


@sandboxed
def test_the_deliverable_replaces_the_attached_module_that_its_tests_are_named_for(tmp_path):
    (tmp_path / "sums.py").write_text(RIGHT)
    (tmp_path / "test_sums.py").write_text(PLAIN.replace("solution", "sums"))
    assert [graded(code, "", attachments=list(tmp_path.iterdir())).passed for code in (RIGHT, WRONG)] == [True, False]


def test_nothing_runs_without_a_sandbox_unless_the_study_says_so(tmp_path, monkeypatch):
    code = f"open({str(mark := tmp_path / 'ran')!r}, 'w').close()\n{RIGHT}"
    monkeypatch.setattr(sandbox, "sandbox_problem", lambda: "bubblewrap is not installed.")
    for execute in ("auto", "off"):
        verdict = graded(code, settings=f"[tools]\nexecute = {execute}")
        assert (verdict.passed, verdict.transient, mark.exists()) == (None, True, False)
    assert graded(code, settings="[tools]\nexecute = unsandboxed").passed and mark.exists()


def test_sentences_about_code_are_not_read_as_counts_of_prose():
    read = CODE.checker.read
    assert read("Passes all the tests").check == read("The tests pass.").check is not None
    assert [read(text).check for text in ("The tests pass quickly.", "No headings.")] == [None, None]
    documented = read("every public function has a docstring").check
    assert [documented.test(code).passed for code in (RIGHT, 'def f():\n    "Yes."\ndef _g(): 1', "def (")] == [
        False,
        True,
        None,
    ]


@sandboxed
def test_a_session_starts_with_its_tests_and_merges_by_lines(tmp_path):
    session = code_study(tmp_path / "study").session("p01")
    assert [item.text for item in session.rubric] == ["The tests pass."] and session.state.pending == []
    session.trigger()
    [item] = session.rubric
    assert (session.state.file, session.draft.strip(), item.passed) == ("solution.py", NEARLY.strip(), False)
    assert "test_ends" in item.reason
    session.trigger()
    assert [item.passed for item in session.rubric] == [True]

    base = session.state.head()
    session.edit(base.text.replace("lower()", "upper()"))
    assert session.edit(base.text.replace("re.sub", "re.subn"), base=base.id).kept_beside
    merged = session.edit(f'"""Slugs."""\n{base.text}', base=base.id)
    assert merged.text == '"""Slugs."""\n' + base.text.replace("lower()", "upper()")
    assert session.rubric[0].passed is not True or session.rubric[0].stale
    session.check()
    assert [item.passed for item in session.rubric] == [False]


def test_a_study_that_runs_no_scripts_is_unsure_of_the_tests(tmp_path):
    session = code_study(tmp_path / "study", tools_execute="off").session("p01")
    session.trigger()
    [item] = session.rubric
    assert item.passed is None and "tools.execute is off" in item.reason


@sandboxed
def test_an_agent_that_enforces_retries_on_the_failing_test_and_learns_from_edits(tmp_path):
    tasks = [task.model_copy(update={"id": f"t{n}"}) for n, task in enumerate(tahi.read_tasks("code")[:1] * 3)]
    settings = {"agent.model": "python:domains.test_code:Coder", "worker.mode": "thread", "study.arms": "enforce"}
    study = tahi.Study.create(tmp_path / "study", tasks, settings)
    for _ in range(2):
        (session := study.session("p01")).trigger()
        assert session.rubric[0].passed and session.state.head().unenforced.strip() == NEARLY.strip()
        session.edit(session.draft.replace("(title):", "(title) -> str:"))
        session.finish()
    (session := study.session("p01")).trigger()
    verdicts = {item.text: item.passed for item in session.rubric}
    assert verdicts == {"The tests pass.": True, "Every public function has a return type.": False}
    assert "&quot;-&quot;" in CODE.editor.page(session.draft)


@sandboxed
@pytest.mark.parametrize(
    "tests", ["import solution\nassert pow(2, 3) == 8", "from statistics import mean\nassert mean([1, 3]) == 2"]
)
def test_tests_that_never_reach_the_code_give_no_pass(tests):
    assert graded("def pow(a, b): return 0\ndef mean(numbers): return 0", tests).passed is None


MAIN, CHECK = 'if __name__ == "__main__":\n    ', "def check(f):\n    assert f(3) == 6\n"


@sandboxed
@pytest.mark.parametrize(
    ("rest", "verdicts"),
    [
        (f"{MAIN}assert double(3) == 6", [True, False]),
        (f"import pytest\n{MAIN}pytest.main()\n    assert double(3) == 6", [True, False]),
        (f"import sys\n{CHECK}{MAIN}sys.exit(check(double))", [True, False]),
        (f"{CHECK}def test_three():\n    check(double)", [True, False]),
        (f"{CHECK}{MAIN}try: check(double)\n    except AssertionError: print('failed')", [None, None]),
        (CHECK, [None, None]),
        (f"{CHECK}def main():\n    check(double)", [None, None]),
        ("class Doubling:\n    def test_three(self):\n        assert double(3) == 6", [None, None]),
        ("def test_again():\n    assert double(3) == 6\ndef test_again():\n    pass", [None, None]),
    ],
    ids=["main", "pytest", "exit", "helper", "caught", "uncalled", "chain", "class", "replaced"],
)
def test_assertions_beside_a_weak_test_are_run_or_leave_the_verdict_unsure(rest, verdicts):
    found = [graded(code, f"def test_two():\n    assert double(2) == 4\n{rest}") for code in (RIGHT, WRONG)]
    assert [verdict.passed for verdict in found] == verdicts, found


@sandboxed
@pytest.mark.parametrize("opening", ["", "import pytest\ndef test_sum(): "], ids=["assertions", "pytest"])
def test_a_function_may_be_named_like_a_builtin(opening):
    found = [graded(f"def sum(a, b): return a {sign} b", f"{opening}assert sum(2, 3) == 5") for sign in "+*"]
    assert [verdict.passed for verdict in found] == [True, False], found


def test_a_title_above_the_code_is_left_out():
    assert CODE.writer.extract(f"# Solution\n\n```python\n{RIGHT}```") == RIGHT.strip()
    assert CODE.writer.extract(f"# Doubles.\n{RIGHT}") == f"# Doubles.\n{RIGHT}".strip()
