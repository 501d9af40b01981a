"""A settings file as people type it gives the values that they meant, or says what is ambiguous."""

import pytest

import tahi_nb as tahi
from tahi_nb.inputs.settings_file import default_text, parse_settings, with_values


def value(section, line):
    return getattr(getattr(parse_settings(f"[{section}]\n{line}\n"), section), line.split("=")[0].strip())


@pytest.mark.parametrize(
    ("section", "line", "meant"),
    [
        ("design", "exclusion_rules = Failed check #2 or under six tasks", "Failed check #2 or under six tasks"),
        ("design", "exclusion_rules = Too fast ; or # of tasks < 6", "Too fast ; or # of tasks < 6"),
        ("design", "exclusion_rules = #2 failed", "#2 failed"),
        ("design", 'exclusion_rules = Answered "no"', 'Answered "no"'),
        ("design", "exclusion_rules = Failed:\n  check 1, or\n  #2\n# a remark", "Failed:\ncheck 1, or\n#2"),
        ("design", "practice = 2  # to learn the editor", 2),
        (
            "design",
            "exclusion_rules = Slow, or\n  # of tasks under six\n  ; or",
            "Slow, or\n# of tasks under six\n; or",
        ),
        ("design", "  exclusion_rules = Slow\n  # a remark\n  practice = 1\n    # another", "Slow"),
        ("design", "practice = 2 ;two", 2),
        ("study", "arms = baseline, context ; context is the cheap one", ("baseline", "context")),
        ("study", "arms = baseline ; control", ("baseline",)),
        ("study", "arms = baseline  # context", ("baseline",)),
        ("serve", "at_end = sus ; short, and well known", ("sus",)),
        ("serve", "at_end = sus, closing ; standard", ("sus", "closing")),
        ("serve", "at_start = ; none", ()),
        ("design", "  task_order = Fixed", "fixed"),
        ("study", "arms = baseline,  # the control\n  full", ("baseline", "full")),
        ("agent", "model = my-model  # the small one, not #2", "my-model"),
        ("agent", 'model = "/models/run #2"  # ours', "/models/run #2"),
        ("agent", "temperature = 0,7", 0.7),
        ("agent", "temperature = 0.125", 0.125),
        ("serve", "completion_code = AB#12", "AB#12"),
        ("serve", "completion_code =   # none yet", ""),
        ("serve", "completion_url = https://example.org/done#top ; back", "https://example.org/done#top"),
        ("models", "token_cap = 1.000.000", 10**6),
        ("models", "token_cap = 2,500,000", 2_500_000),
        ("models", "token_cap = 50 000", 50_000),
    ],
)
def test_a_value_is_read_as_it_was_meant(section, line, meant):
    assert value(section, line) == meant


@pytest.mark.parametrize(
    ("section", "line", "said"),
    [
        ("models", "token_cap = 1.000", "token_cap.*could mean 1 or 1000"),
        ("models", "token_cap = 250,000", "could mean 250 or 250000"),
        ("study", "arms = baseline ; context", "'context' part of the list or a remark"),
        ("study", "arms = baseline, full ;Mine  # ours\n[arm.Mine]", "'Mine' part of the list"),
        ("study", "arms = baseline ; context ; the two arms", "'context' part of the list"),
        ("serve", "at_end = sus ; trust", "'trust' part of the list"),
        ("serve", "after_arm = sus,\n  trust, fun ; tlx", "'tlx' part of the list"),
        ("evaluate", "ablations = message ; plan+rubric", "part of the list"),
        ("arm.mine", "channels = message ; plan; rubric", "'plan; rubric' part of the list"),
        ("models", "timeout = 1.200", "could mean 1.2 or 1200"),
        ("serve", "completion_code = AB #12", "'#12' part of the value or a remark"),
        ("agent", "model = /models/run #2", "'#2' part of the value or a remark"),
        ("agent", "model = mine\n  temperature 0.5", "'temperature 0.5' below model is not a setting"),
    ],
)
def test_an_ambiguous_value_is_named(section, line, said):
    with pytest.raises(tahi.TahiError, match=said):
        value(section, line)


def test_values_given_in_python_come_back_whole():
    given = {"design.exclusion_rules": "Failed check #2 ; or slow", "serve.completion_code": "AB #12"}
    settings = parse_settings(with_values(default_text(), given))
    assert [settings.design.exclusion_rules, settings.serve.completion_code] == list(given.values())


def test_the_whole_rule_is_preregistered(study):
    path = study.folder / "settings.ini"
    rule = "Failed check #2 or under six tasks"
    path.write_text(path.read_text("utf-8").replace("exclusion_rules =", f"exclusion_rules = {rule}"), "utf-8")
    assert rule in study.freeze().parts.values()
