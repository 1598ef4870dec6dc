PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install quickstart test test-slow test-browser test-cluster test-gpu lint bench

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

install: $(READY)

quickstart: $(READY)
	$(BIN)/aesweep sweep quickstart

test: $(READY)
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

# Needs Fashion-MNIST: Debian's dataset-fashion-mnist, or a download.
test-slow: $(READY)
	$(BIN)/python -m pytest -q -m slow

# Needs chromium on the PATH.
test-browser: $(READY)
	$(BIN)/python -m pytest -q -m browser

# Needs root, and Debian's slurm-wlm, munge, postgresql and iproute2.
test-cluster: $(READY)
	tests/cluster/isolated.sh $(BIN)/python -m pytest -q -m cluster tests/cluster

# Needs only PyTorch, Lightning and pytest.
test-gpu:
	PYTHONPATH=src $(PYTHON) -m pytest -q --confcutdir tests/gpu tests/gpu

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About an hour, on an idle machine. WAVEFORM=waveform.npz, from ADBench, adds the table workload.
bench: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/sweeps.py image --stock 4
	$(if $(WAVEFORM),$(BIN)/python benchmarks/sweeps.py table --data "$(WAVEFORM)")
	$(BIN)/python benchmarks/race.py
	$(BIN)/python benchmarks/anomaly.py speed
	$(BIN)/python benchmarks/families.py
	$(BIN)/python benchmarks/commands.py
