"""The TAHI paper's definitions, on cases worked out by hand."""

import pytest

import tahi_nb as tahi
from tahi_nb.analysis.evaluation.rubric_sources import sort_by_theme
from tahi_nb.analysis.outcomes.paper_counts import tokens_by_action
from tahi_nb.analysis.outcomes.synthetic import synthetic_study
from tahi_nb.analysis.results import Results
from tahi_nb.core import events as ev
from tahi_nb.core.state import fold
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.questioner import Questioner
from tahi_nb.study.themes import read_themes


def test_themes_count_gains_and_the_gap_item_by_item():
    results = Results(synthetic_study())
    verdicts = results.verdicts("solo").query("arm == 'context' and criterion != 'Mentions bees.'")
    wide = verdicts.pivot(index=["session", "item"], columns="condition", values="passed")
    gains, gap = (wide.adapted > wide.baseline).sum(), (wide.oracle > wide.adapted).sum()
    (row,) = tahi.analyse(results, "themes").query("arm == 'context' and measure == 'surface form'").itertuples()
    assert (row.agent_gains, row.gap_to_oracle, row.of_criteria) == (gains, gap, 0.75)
    assert row.absorbed_low < row.absorbed == pytest.approx(gains / (gains + gap))
    assert row.gain == pytest.approx((gains - row.losses) / len(wide))


def test_a_model_without_odds_names_a_theme_or_leaves_it_unsorted():
    class Voter:
        name = "voter"

        def generate(self, request):
            return Reply('{"theme": "B"}' if "warm." in request.messages[0]["content"] else "Hm.")

    assert sort_by_theme(["Is warm.", "Is odd."], {"length": "", "tone": ""}, Questioner(Voter(), {})) == ["tone", ""]


@pytest.mark.parametrize(("text", "message"), [("Tone\ntone: again", "line 2"), ("# none", "has 0 themes")])
def test_a_faulty_list_of_themes_is_refused(tmp_path, text, message):
    (tmp_path / "themes.txt").write_text(text)
    with pytest.raises(tahi.TahiError, match=message):
        read_themes(tmp_path, "text")


def test_the_tokens_of_one_reply_are_shared_among_its_actions():
    steps = [
        (ev.Said(text="m" * 10), 40),
        (ev.Wrote(id="v1", file="a.md", text="w" * 30), 0),
        (ev.Wrote(file="a.md", text="w" * 30 + "e" * 5, base="v1"), 20),
        (ev.Acted(kind="execute", target="x" * 15), 0),
        (ev.Acted(kind="tool_error"), 7),
    ]
    who = {"participant": "p", "arm": "a", "session": "s"}
    start = ev.Event(**who, actor="person", body=ev.SessionStarted(task=tahi.Task(id="t", instruction="T."), index=0))
    made = [
        ev.Event(**who, actor="agent", body=b, made_by=ev.Provenance(input_tokens=n * 2, output_tokens=n))
        for b, n in steps
    ]
    expected = {"input": 134, "message": 10, "file_create": 30, "file_edit": 5, "execute": 15, "other": 7}
    assert tokens_by_action(fold([start, *made])) == expected
