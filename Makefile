PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# The Langflow releases that are supported besides the one in constraints.txt.
OLDER_RELEASES ?= 1.11 1.12
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate --no-header
# All the pins of one release: constraints-$(1).txt holds only those that differ from constraints.txt.
pins = awk -F== 'NR == FNR { own[$$1] } NR == FNR || !($$1 in own)' constraints-$(1).txt constraints.txt

.PHONY: run test lint bench chaos soak docs constraints redis

run: $(VENV)/.installed redis
	$(BIN)/flow-assembler assemble examples/flows/greeting.json examples/flows/group.json examples/flows/loop.json
	@echo "The next flow is broken on purpose, so its exit status is 1."
	$(BIN)/flow-assembler assemble examples/flows/broken.json; test $$? -eq 1

test: lint redis
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev redis
	$(BIN)/python -m benchmarks $(ARGS)

chaos soak: $(VENV)/.installed-dev redis
	$(BIN)/python -m benchmarks $@

docs: $(VENV)/.installed-dev
	$(BIN)/python -m scripts.generate_docs

constraints: $(VENV)/.installed-dev
	$(COMPILE) --output-file constraints.txt $(ARGS) pyproject.toml
	mkdir -p build
	set -e; for release in $(OLDER_RELEASES); do \
		$(call pins,$$release) > build/pins.txt; \
		echo "lfx==$$release.*" | $(COMPILE) --constraint - --output-file build/pins.txt $(ARGS) pyproject.toml; \
		grep -vxFf constraints.txt build/pins.txt > constraints-$$release.txt; \
	done

redis:
	@scripts/system-package redis

$(BIN)/pip:
	@scripts/system-package venv $(PYTHON)
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing flow-assembler and lfx into $(VENV). This takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing flow-assembler, Langflow and the test tools into $(VENV). This takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed

.PRECIOUS: $(VENV)-%/.installed
$(VENV)-%/.installed: pyproject.toml constraints.txt constraints-%.txt | $(VENV)/.installed-dev
	@echo "Installing flow-assembler, Langflow $* and the test tools into $(@D)."
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(call pins,$*) | $(BIN)/uv pip install --quiet --python $(@D) --constraint - --editable '.[dev]'
	@touch $@
