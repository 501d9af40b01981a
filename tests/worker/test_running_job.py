"""The models that a job is given."""

from tahi_nb.worker.running_job import start_job


def test_the_entailment_model_keeps_to_the_studys_device(make_study):
    workspace = make_study({"agent.device": "cpu", "verifier.entailment": "someone/nli"})._workspace
    run = start_job(workspace, workspace.jobs.get(workspace.jobs.add("grade", "p01", "baseline")))
    assert run.models.graders.entailment.device == "cpu"
