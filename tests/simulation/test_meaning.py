import json

import pytest

import tahi_nb as tahi
from simulation.test_personas import Replying
from tahi_nb.core.errors import TahiError
from tahi_nb.core.tasks import Task
from tahi_nb.inputs.task_files import read_tasks
from tahi_nb.simulation.personas.meaning_persona import facts_of, stated
from tahi_nb.simulation.personas.persona_files import load_persona, needs_model, persona_names
from tahi_nb.simulation.simulate import default_persona

PACKS = ("summaries", "replies", "notices", "updates", "listings", "recommendations")
TASKS = [task for pack in PACKS for task in read_tasks(pack)]
HIVES = TASKS[0]


def test_each_fact_is_found_in_its_source_and_in_its_own_wording_alone():
    wrong = []
    for task in TASKS:
        facts = facts_of(task)
        for role, fact in facts.items():
            if not fact.places(task.instruction):
                wrong.append((task.id, role, "not in the source"))
            if fact.text and (found := [key for key in facts if facts[key].places(fact.text)]) != [role]:
                wrong.append((task.id, role, found))
    assert wrong == []


@pytest.mark.parametrize("name", persona_names(meaning=True))
def test_revisions_meet_every_rule_and_are_final(name):
    persona = load_persona(name)
    tasks = list(filter(persona.knows, TASKS))
    assert len(tasks) == 10
    for task in tasks:
        source = task.instruction.partition("\n\n")[2]
        for draft in (source, source.replace(". ", "; "), "", "We the the the the."):
            final = persona.revise(draft, task)
            assert all(persona.score(final, task).values()), final
            assert persona.revise(final, task) == final


@pytest.mark.parametrize(
    ("name", "text", "met"),
    [
        ("sceptic", "Hives under cloth retain moisture. But the data are from a single season.", True),
        ("sceptic", "In a single season, hives under cloth were seen to retain moisture.", False),
        ("sceptic", "The weather was fine. But the data are from a single season.", False),
        ("mechanist", "The colonies lost less water, as the bees had no need to cool them.", True),
        ("mechanist", "The colonies lost 18 percent less water, as the bees had no need to cool them.", False),
        ("headline", "The hives lost less water under a cloth, in 1800 of the trials.", True),
        ("teacher", "The hives lost less water, because they needed less evaporative cooling.", False),
    ],
)
def test_paraphrases(name, text, met):
    assert all(load_persona(name).score(text, HIVES).values()) is met


def test_an_edit_keeps_the_agents_sentences_and_the_other_facts():
    draft = "The hives were weighed each morning. Over one summer, shade cut water loss by 18%."
    final = load_persona("sceptic").revise(draft, HIVES)
    assert final.startswith("The hives were weighed each morning.")
    assert list(dict.fromkeys(stated(final, facts_of(HIVES)))) == ["method", "finding", "number", "limitation"]


def test_a_model_plays_them_on_a_task_without_their_facts():
    own, edit = Task(id="own", instruction="Describe the trial."), "It worked, but only in the one town."
    assert [needs_model("sceptic", tasks) for tasks in ([HIVES], [HIVES, own], [TASKS[-1]])] == [False, True, True]
    persona = load_persona("sceptic", model=(model := Replying(json.dumps({"text": edit}))))
    assert (persona.revise("It worked.", own), persona.score(edit, own)) == (edit, {})
    assert "limitation" in model.requests[0].messages[0]["content"]
    with pytest.raises(TahiError, match="Task own lacks the facts"):
        load_persona("sceptic").revise("It worked.", own)


def test_facts_in_a_spreadsheets_cell():
    assert facts_of(HIVES.model_copy(update={"meta": {"facts": json.dumps(HIVES.meta["facts"])}})) == facts_of(HIVES)
    assert facts_of(HIVES.model_copy(update={"meta": {"facts": "Bees hum."}})) == {}
    with pytest.raises(TahiError, match="summaries-01: its facts are not of the form"):
        facts_of(HIVES.model_copy(update={"meta": {"facts": '{"finding": {"cues": []}}'}}))


def test_a_pilot_on_replies_takes_a_persona_of_meaning_and_scores_it(make_study):
    study = make_study({}, read_tasks("replies"))
    assert default_persona(study) == "fixer"
    tahi.simulate(study, arms=["baseline"], sessions=1)
    (row,) = study.sessions().itertuples()
    assert row.hidden_met == 0
    assert row.final.endswith("You will get all your money back.")
