PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
READY := .venv/.installed
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt

.PHONY: install lock quickstart test test-slow test-browser test-cluster test-gpu lint bench

# From another folder, where pyenv does not insist on the version in .python-version.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --constraint constraints.txt uv

# uv finds the interpreter that .python-version names, or downloads it.
$(READY): pyproject.toml constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --clear .venv
	$(INSTALL) --editable '.[dev]'
	touch $@

install: $(READY)

lock: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --extra dev --no-annotate --no-header \
	    pyproject.toml --output-file constraints.txt

quickstart: $(READY)
	$(BIN)/aesweep sweep quickstart

test: $(READY)
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

# Needs Fashion-MNIST (Debian's dataset-fashion-mnist, or a download), and installs the wheel on Python 3.15.
test-slow: $(READY)
	$(BIN)/python -m pytest -q -m slow

# Needs chromium and firefox-esr on the PATH, and root to keep Firefox off the network.
test-browser: $(READY)
	$(BIN)/python -m pytest -q -m browser

# Needs root, and Debian's slurm-wlm, munge, postgresql and iproute2.
test-cluster: $(READY)
	tests/cluster/isolated.sh $(BIN)/python -m pytest -q -m cluster

# Needs only PyTorch, Lightning and pytest.
test-gpu:
	PYTHONPATH=src $(PYTHON) -m pytest -q --confcutdir tests/gpu tests/gpu

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About two hours, on an idle machine. WAVEFORM=waveform.npz, from ADBench, adds the table workload.
bench: BIN := .venv-bench/bin
bench: | $(UV)
	$(UV) venv --quiet --clear .venv-bench
	$(UV) pip install --quiet --compile-bytecode --python .venv-bench --overrides benchmarks/overrides.txt \
	    --editable '.[bench]'
	$(BIN)/python benchmarks/sweeps.py image --stock 4
	$(if $(WAVEFORM),$(BIN)/python benchmarks/sweeps.py table --data "$(WAVEFORM)")
	$(BIN)/python benchmarks/convolutions.py
	$(BIN)/python benchmarks/race.py
	$(BIN)/python benchmarks/anomaly.py speed
	$(BIN)/python benchmarks/families.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/apps.py overhead
	$(BIN)/python benchmarks/monitoring.py speed
	$(BIN)/python benchmarks/dictionaries.py known
