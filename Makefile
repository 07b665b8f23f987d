PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
# More processes than cores, since many tests wait for a lease or a timeout.
JOBS ?= 4
PURE_TESTS := tests/flows tests/model tests/pipeline
# The Langflow releases that are supported besides the one in constraints.txt.
OLDER_RELEASES ?= 1.11 1.12
SERVICE_TESTS := tests/store tests/tasks tests/worker/broker tests/worker/monitoring
RELEASE_TESTS := tests/langflow tests/runtime tests/dry_run tests/fixes tests/inspections tests/isolation/test_same_verdicts.py
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate --no-header
# All the pins of one release: constraints-$(1).txt holds only those that differ from constraints.txt.
pins = awk -F== 'NR == FNR { own[$$1] } NR == FNR || !($$1 in own)' constraints-$(1).txt constraints.txt

# uv compiles nothing, so Python has to keep what it compiles. Otherwise each process would compile lfx anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-valkey test-quick test-long test-releases test-image lint bench bench-full chaos soak docs constraints redis browser test-programs

run: $(VENV)/.installed redis
	$(BIN)/flow-assembler assemble examples/flows/greeting.json examples/flows/group.json examples/flows/loop.json
	@echo "The next flow is broken on purpose, so its exit status is 1."
	$(BIN)/flow-assembler assemble examples/flows/broken.json; test $$? -eq 1

test: $(BIN)/uv
	@$(MAKE) --no-print-directory --jobs 3 lint test-programs $(VENV)/.lfx-compiled
	$(BIN)/pytest --numprocesses $(JOBS) -m "not long" $(ARGS)

test-long: $(VENV)/.lfx-compiled test-programs
	$(BIN)/pytest --numprocesses 2 -m long $(ARGS)

test-quick: $(VENV)/.lfx-compiled
	$(BIN)/pytest --numprocesses 2 $(PURE_TESTS) $(ARGS)

# The tests start whichever `redis-server` comes first on PATH.
test-valkey: $(VENV)/.lfx-compiled
	@scripts/link-valkey build/valkey
	PATH="$(CURDIR)/build/valkey:$$PATH" $(BIN)/pytest --numprocesses $(JOBS) $(SERVICE_TESTS) $(ARGS)

test-releases: $(OLDER_RELEASES:%=$(VENV)-%/.installed) redis browser
	@$(MAKE) --no-print-directory --keep-going --jobs 2 $(OLDER_RELEASES:%=test-release-%)

test-release-%: $(VENV)-%/.installed
	$(VENV)-$*/bin/pytest --numprocesses 2 $(RELEASE_TESTS) $(ARGS) > $(VENV)-$*/tests.log; status=$$?; \
		cat $(VENV)-$*/tests.log; exit $$status

# debootstrap, the memory limits and the containers' own network need root.
test-image: $(VENV)/.installed-dev
	@scripts/system-package containers
	$$(test "$$(id -u)" = 0 || echo sudo --preserve-env) scripts/test-image $(BIN)/python $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.compiled redis
	$(BIN)/python -m benchmarks.releases
	$(BIN)/python -m benchmarks $(ARGS)

# For the parts that run old starter flows: the full Langflow, in a network namespace that has only loopback.
bench-full: $(VENV)-full/.installed redis
	$(BIN)/python -m benchmarks.releases
	unshare --net --map-root-user sh -c 'ip link set lo up && $(VENV)-full/bin/python -m benchmarks $(or $(ARGS),verdicts fixes)'

# `make chaos ARGS=failover` runs that mode alone.
chaos: $(VENV)/.compiled redis
	$(BIN)/python -m benchmarks $(or $(ARGS),chaos failover)

soak: $(VENV)/.compiled redis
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

redis browser:
	@scripts/system-package $@

# One after the other, since a package manager holds a lock.
test-programs:
	@scripts/system-package redis
	@scripts/system-package browser

$(BIN)/uv:
	@scripts/system-package venv $(PYTHON)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing flow-assembler and lfx into $(VENV)."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing flow-assembler, Langflow and the test tools into $(VENV)."
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed

# Otherwise the tests' processes would all compile the same files at the same time.
$(VENV)/.lfx-compiled: $(VENV)/.installed-dev
	@DO_NOT_TRACK=true $(BIN)/python -c 'import gc, os; gc.disable(); import pytest_celery, hypothesis, lfx.graph; os._exit(0)'
	@touch $@

# So that no measurement includes compiling. Some packages ship files that are not meant to compile.
$(VENV)/.compiled: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -qq -j0 $(VENV)/lib || true
	@touch $@

$(VENV)-full/.installed: pyproject.toml constraints.txt | $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --editable '.[dev]' "$$(sed -n 's/^lfx==/langflow==/p' constraints.txt)"
	@touch $@

.PRECIOUS: $(VENV)-%/.installed
$(VENV)-%/.installed: pyproject.toml constraints.txt constraints-%.txt | $(VENV)/.installed-dev
	@echo "Installing flow-assembler, Langflow $* and the test tools into $(@D)."
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(call pins,$*) | $(BIN)/uv pip install --quiet --python $(@D) --constraint - --editable '.[dev]'
	@touch $@
