PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
INSTALL := $(PIP) install --constraint envs/constraints.txt
DEMO := results/demo

# `make setup CUDA=12.6` takes torch and torchaudio, as a pair, from that build. Later commands keep the choice.
CUDA := $(patsubst .venv/cuda-%,%,$(wildcard .venv/cuda-*))
ifneq ($(CUDA),)
ifeq ($(filter $(CUDA),12.6 13.0 cpu),)
$(error CUDA must be 12.6, 13.0 or cpu)
endif
BUILD := $(if $(filter cpu,$(CUDA)),cpu,cu$(subst .,,$(CUDA)))
PAIR := $(addsuffix +$(BUILD),$(shell grep -E '^torch(audio)?==' envs/constraints.txt))
INSTALL := $(PIP) install --constraint .venv/constraints.txt --extra-index-url https://download.pytorch.org/whl/$(BUILD) $(PAIR)
endif

.PHONY: demo test lint setup

demo: setup
	$(BIN)/snakemake $(DEMO)/table4.tsv $(DEMO)/systems/5res/run1/detector.pt --omit-from table --quiet rules host
	@# The table's own job would print it amid Snakemake's messages.
	@said=$$($(BIN)/snakemake $(DEMO)/table4.tsv 2>&1) || { echo "$$said" >&2; exit 1; }
	@$(BIN)/python -m mrsed.tables.show $(DEMO)/table4.tsv
	@printf '\nTry the detector that you just trained:\n  %s\n' \
		"$(BIN)/mrsed detect $(DEMO)/systems/5res/run1/detector.pt $$(ls results/corpora/demo/validation/scenes/*.wav | head -n 1)"

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports
	$(BIN)/mypy

setup: .venv/installed

# NVIDIA's libraries for different builds share folders, so the old ones go first.
.venv/cuda-%:
	test ! -x $(BIN)/pip || $(BIN)/pip list --format=freeze | grep -E '^(nvidia-|cuda-|torch==|torchaudio==)' | xargs -r $(PIP) uninstall --yes
	mkdir -p .venv && rm -f .venv/cuda-* && touch $@

.venv/installed: pyproject.toml envs/constraints.txt $(if $(CUDA),.venv/cuda-$(CUDA))
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 14) else "mrsed needs Python 3.11 to 3.13: name one with make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing into .venv. With PyTorch this takes a few minutes and about 7 GB."
	$(if $(CUDA),grep -Ev '^(nvidia|cuda)-' envs/constraints.txt > .venv/constraints.txt)
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@
