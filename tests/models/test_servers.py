"""Whole sessions against llama.cpp's server and Ollama. `make test-servers` runs them; nothing else does."""

import pytest
from model_servers import llama_server, ollama, servable

from tahi_nb.models.hosted.endpoint import Endpoint
from tahi_nb.models.hosted.hosted_model import HostedModel
from tahi_nb.models.loading import load_model
from tahi_nb.models.protocol import ModelError, Request
from tahi_nb.worker.doctor import doctor

pytestmark = [pytest.mark.server, pytest.mark.model, pytest.mark.timeout(1800)]
NAME, SENTENCE = "smollm2-135m", "Bees dance on the comb. "  # of 7 tokens
either = pytest.mark.parametrize("server", [llama_server, ollama])


@pytest.fixture(scope="module")
def file(request, tmp_path_factory):
    if "server" not in request.config.option.markexpr:
        pytest.skip("`make test-servers` runs this.")
    model, folder = load_model("HuggingFaceTB/SmolLM2-135M-Instruct", "cpu"), tmp_path_factory.mktemp("gguf")
    model.tokenizer.save_pretrained(folder)
    model.config.save_pretrained(folder)
    return servable(model.rounded, folder, folder / "model.gguf")


@either
def test_the_doctor_and_a_whole_session(server, file, make_study, tmp_path):
    with server(file, tmp_path, NAME, window=4096) as url:
        agent = {"agent.model": f"openai:{NAME}", "agent.base_url": url, "agent.max_new_tokens": 32}
        study = make_study(agent | {"study.arms": "context", "models.timeout": 600})
        found = doctor(study)
        print(*found, sep="\n")
        assert not [one for one in found if one.status == "problem" or "thinks" in one.text or "JSON" in one.text]
        session = study.session("p01")
        session.trigger()
        assert "bee" in session.draft.lower()
        session.edit("Bees gather pollen in spring.")
        session.say("Mention the queen.")
        session.trigger()
        session.finish()
    assert [turn.error for turn in session.state.turns] == ["", ""] and len(study.sessions()) == 1
    assert "failed" not in [update.status for update in study.agent("p01").updates]
    assert study.tokens_spent().total > study.tokens_spent().estimated


@either
def test_no_part_of_a_prompt_is_lost_in_silence(server, file, tmp_path):
    def ask(*texts, most=4):
        chat = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
        return model.generate(Request(chat, most))

    with server(file, tmp_path, NAME, window=256) as url:
        model = HostedModel(Endpoint(f"openai:{NAME}", url, timeout=600))
        assert ask(SENTENCE * 3).text
        for texts in ([SENTENCE * 40], [SENTENCE * 6, "Yes.", SENTENCE * 32]):  # with fewer words than the window
            with pytest.raises(ModelError, match="no room"):
                ask(*texts)
        story = f"{SENTENCE * 29}Tell a long story about that."
        if server is ollama:  # which would forget the start to go on writing
            with pytest.raises(ModelError, match="no room"):
                ask(story, most=60)
        else:
            assert ask(story, most=60).finish == "length"
