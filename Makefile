PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests compile the CUDA kernels to PTX, which needs the cuda extra but no GPU.
TEST_EXTRAS := dev,server,cluster,opensearch,heic,plots
ifeq ($(shell uname -sm),Linux x86_64)
TEST_EXTRAS := $(TEST_EXTRAS),cuda
endif

.PHONY: demo test test-all test-lowest test-system lint

demo: $(VENV)/.installed
	$(BIN)/logoseek demo

test: $(VENV)/.installed-for-tests
	$(BIN)/python -m pytest -m "not system"

test-all: test test-system

test-system: $(VENV)/.installed-for-tests
	$(BIN)/python -m pip install -q --disable-pip-version-check -e ".[$(TEST_EXTRAS),learned]" $(TORCH)
	$(BIN)/python -m pytest -m system

# The plain tests again, with each dependency that pyproject.toml names at the lowest version that it allows.
test-lowest: $(VENV)/.installed-for-tests
	$(BIN)/uv venv --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --python $(VENV)/lowest --resolution lowest-direct -e ".[$(TEST_EXTRAS)]"
	$(VENV)/lowest/bin/python -m pytest -m "not system"

lint: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Debian's Python has no ensurepip until python3-venv is installed; there the system's pip fills the environment.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "logoseek needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { $(PYTHON) -m venv --without-pip $(VENV) && $(PYTHON) -m pip --python $(BIN)/python install pip; }

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --disable-pip-version-check -e .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --disable-pip-version-check -e ".[$(TEST_EXTRAS)]"
	touch $@ $(VENV)/.installed
