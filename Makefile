PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
FRONTEND := $(shell find frontend -name node_modules -prune -o -type f -print)
NOTEBOOKS := $(shell find nbs -name '*.ipynb' -not -path '*/.*' | sort)
DEMO_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
DEMO_SESSIONS ?= 8
MODEL ?= auto

.PHONY: demo lab test test-servers test-appworld lint docs links edit save export outputs

# A simulated participant under `baseline` and `full`, on a real model. Writes demo/report.html.
demo: $(READY)
	rm -rf demo
	$(BIN)/tahi init demo --model $(DEMO_MODEL) --set agent.max_new_tokens=200 --set worker.idle_seconds=30 \
		--set design.primary_outcome=hidden_met
	$(BIN)/tahi simulate demo --sessions $(DEMO_SESSIONS)

# The starter notebook of the study in my-study/, which is made on first use.
lab: $(READY)
	test -e my-study/study.db || $(BIN)/tahi init my-study --model $(MODEL) --set study.arms=context
	$(BIN)/tahi lab my-study $(ARGS)

# The tests start hundreds of processes, which would each compile the package where Python keeps no bytecode.
test: $(READY)
	$(BIN)/python tools/programs.py
	$(BIN)/python -m compileall -q tahi_nb
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Needs llama-server and ollama on the PATH. conda-forge has both: give each its own environment, as their libraries clash.
test-servers: $(READY)
	$(BIN)/pytest -m server tests/models/test_servers.py $(ARGS)

# Installs the `appworld` package, in an environment of its own.
test-appworld: $(READY)
	$(BIN)/pytest -m appworld tests/harness/test_appworld.py $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/notebooks.py check
	cd frontend && npm ci --no-audit --no-fund && npm run lint && npm run typecheck

# The site, in _docs/; or one page of it, such as NB=core/events. Needs Quarto or micromamba.
docs: $(READY)
	$(BIN)/python tools/docs.py build $(NB)

# Check the links, anchors and images of the site that is there, without a network. Needs lychee or micromamba.
links: $(READY)
	$(BIN)/python tools/docs.py check

# `make edit NB=core/events` writes .edit/core/events.py; `make save NB=core/events` reads it back and exports.
edit: $(READY)
	$(BIN)/python tools/notebooks.py edit $(NB)

save: $(READY)
	$(BIN)/python tools/notebooks.py save $(NB)
	$(BIN)/nbdev-export

export: $(READY)
	$(BIN)/nbdev-export

# Run notebooks (NB, or all) and store what their examples show.
outputs: $(READY)
	$(BIN)/python tools/notebooks.py run $(or $(NB),$(NOTEBOOKS))

# The package's build makes the widget bundle, so a change to the front end installs it again.
$(READY): pyproject.toml constraints.txt hatch_build.py $(FRONTEND)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
