# uv finds or downloads the Python in .python-version, and installs the wheels in uv.lock.
# If uv is not on the PATH, it is installed into .uv with whichever python3 there is.
LOCAL_UV := .uv/bin/uv
UV ?= $(or $(shell command -v uv),$(LOCAL_UV))
BIN := .venv/bin
# In file order, the long browser journeys start first instead of last.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
# For Python 3.14, ruff would remove the parentheses in `except (A, B)`, which 3.12 needs.
FORMAT := $(BIN)/ruff format --target-version py312
# requirements.txt leaves CUDA's packages to torch, so that it also suits torch's CPU build.
EXPORT := $(UV) export --locked --quiet --no-hashes --no-annotate --no-header --no-emit-project \
	| grep -Ev '^(nvidia-|cuda-|triton)'

.PHONY: run test test-slow check format lock install

run: install  ## Open the dashboard. Pass options as ARGS="--data DIRECTORY".
	$(BIN)/eyewall serve $(ARGS)

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: install  ## Training, and the checks on EYEWALL_REFERENCE_DATA.
	$(PYTEST) -m slow $(ARGS)

check: install
	$(BIN)/ruff check .
	$(FORMAT) --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(EXPORT) | diff -I '^#' - requirements.txt

format: install
	$(BIN)/ruff check --fix-only .
	$(FORMAT) .

lock: | $(filter $(LOCAL_UV),$(UV))  ## Update both lock files. ARGS=--upgrade takes the latest releases.
	$(UV) lock $(ARGS)
	(echo '# Generated from uv.lock by `make lock`. Do not edit.'; $(EXPORT)) > requirements.txt

install: .venv/installed

# TORCH=cpu installs torch's CPU build. The choice is kept in .venv for later updates.
TORCH ?= $(shell cat .venv/installed 2>/dev/null)

.venv/installed: uv.lock pyproject.toml .python-version | $(filter $(LOCAL_UV),$(UV))
	@echo "Installing Eyewall into .venv. The first time takes some minutes."
ifeq ($(TORCH),)
	$(UV) sync --locked
else
	$(UV) venv --clear
	$(UV) pip install --torch-backend $(TORCH) --requirements requirements.txt --editable .
endif
	@echo "$(TORCH)" > $@

# Run outside the checkout, where pyenv would reject a .python-version that it has not installed.
$(LOCAL_UV):
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --only-binary :all: uv
