PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

RUN_PACKAGES := git ripgrep bubblewrap build-essential perl
VERIFY_PACKAGES := flex bison bc cpio libelf-dev libssl-dev sparse coccinelle ccache shellcheck rsync \
	'ocaml-nox|ocaml' libpython3-dev
TEST_PACKAGES := $(RUN_PACKAGES) $(VERIFY_PACKAGES) xz-utils debian-archive-keyring procps \
	tmux git-email libmailtools-perl zsh fish
KERNEL_TEST_PACKAGES := gcc-aarch64-linux-gnu qemu-system-x86 busybox-static distcc \
	clang-19 lld-19 llvm-19
# The first is mainline, which every kernel test runs on.
KERNELS := 7.3 6.12 6.1 5.10

.PHONY: run test lint test-kernel test-llama screenshots reference catalogue packages

run: .venv/installed
	@scripts/install-packages $(RUN_PACKAGES) $(if $(TREE),$(VERIFY_PACKAGES)) \
		|| echo "Going on; see: khtui doctor"
	@$(if $(TREE),cd $(TREE) && KERNEL_SRC=. $(BIN)/khtui,$(BIN)/khtui --demo)

test: packages lint
	$(BIN)/pytest -n 2 --timeout 300 -m "not kernel and not llama"
	$(BIN)/pytest -m "main_job or essential"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-kernel: packages .venv/installed-dev
	scripts/install-packages $(KERNEL_TEST_PACKAGES)
	$(BIN)/pytest -m kernel --kernel $(firstword $(KERNELS))
	for version in $(wordlist 2,9,$(KERNELS)); do \
		$(BIN)/pytest -m every_kernel --kernel $$version || exit; \
	done
	$(BIN)/pytest -m whole_patch --kernel $(word 2,$(KERNELS))

test-llama: .venv/installed-dev
	$(if $(URL),,$(error Give the server's address: make test-llama URL=http://127.0.0.1:8080/v1))
	LLAMA_URL=$(URL) $(BIN)/pytest -m llama

screenshots: packages .venv/installed-dev
	scripts/install-packages librsvg2-bin fonts-dejavu-core $(KERNEL_TEST_PACKAGES)
	$(BIN)/python -m tests.support.screenshots screenshots
	$(BIN)/python -m tests.support.kernel_screenshots screenshots

reference: .venv/installed-dev
	LANGUAGE=en $(BIN)/python -m scripts.reference

catalogue: .venv/installed-dev
	$(BIN)/python -m scripts.catalogue

packages:
	scripts/install-packages $(TEST_PACKAGES)

$(BIN)/pip:
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install-packages python3-venv
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	$(BIN)/pip install -q -e '.[checkers]' || echo "Going on; see: khtui doctor"
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	$(BIN)/python -m compileall -q khtui
	touch $@ .venv/installed
