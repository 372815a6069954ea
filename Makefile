PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint docs bench check-install test-lowest

# torch goes first, so that nothing else picks its version.
.venv/runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@test -n "$(TORCH_INDEX)" || echo "On Linux, PyPI's torch brings some 3 GB of CUDA libraries. The README says how to get the CPU build."
	$(BIN)/pip install --quiet -c constraints.txt $(if $(TORCH_INDEX),--index-url "$(TORCH_INDEX)") torch
	$(BIN)/pip install --quiet -c constraints.txt -e ".[plot]"
	touch $@

.venv/ready: .venv/runtime
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: .venv/runtime
	$(BIN)/python examples/demo.py

test: .venv/ready
	$(BIN)/pytest -q -n 2

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/ready
	OMP_NUM_THREADS=1 $(BIN)/sphinx-build -q -W --keep-going docs docs/_build

bench: .venv/ready
	@test -n "$(DATA)" || { echo "Usage: make bench DATA=folder [QUICK=1] [ONLY='path scale']"; exit 2; }
	$(BIN)/pip install --quiet -c constraints.txt -e ".[bench]"
	$(BIN)/python -m benchmarks "$(DATA)" $(if $(QUICK),--quick) $(if $(ONLY),--only $(ONLY))

check-install: .venv/ready
	PYTHON=$(PYTHON) bash .ci/check-install

test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install --quiet -c constraints-lowest.txt torch
	.venv-lowest/bin/pip install --quiet -c constraints-lowest.txt -e ".[test]"
	.venv-lowest/bin/pytest -q -n 2
