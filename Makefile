PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint scripts

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(VENV)/installed
	$(BIN)/denoise calibrate sample_images/clean sample_images/noisy -o demo/model.npz --overwrite
	$(BIN)/denoise apply sample_images/try/noisy/camera.png -m demo/model.npz -o demo/camera.png --overwrite
	@echo "Compare sample_images/try/noisy/camera.png with demo/camera.png, and open demo/model.html"

test: $(VENV)/installed-dev
	$(BIN)/pytest

# A short run of models/ and benchmarks/, so that they cannot rot. It installs PyTorch and the peers.
scripts: $(VENV)/installed-dev
	$(BIN)/pip install --quiet --editable ".[train,peers]" torch==2.13.0
	$(BIN)/pytest tests/scripts

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
