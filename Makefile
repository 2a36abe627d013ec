# The front door to the Meson build. Each target first installs the Debian packages that it lacks.

PREFIX ?= /usr/local
BUILD ?= build
ARGS ?=

TEST_BUILD := $(BUILD)-test
SANITIZED_BUILD := $(BUILD)-sanitized
INSTALLED := $(DESTDIR)$(PREFIX)/bin/perch
KILLER := tests/soak/kill_at_step.so
PYTHON := /usr/bin/python3 -B

.PHONY: all demo test soak suites bench pauses lint format install uninstall clean help
.NOTPARALLEL:

# The lists of hot code that these leave must not reach the user's.
demo test soak suites pauses: export XDG_CACHE_HOME := $(abspath $(BUILD))-lists

all: $(BUILD)/build.ninja ## Build build/perch
	@ninja -C $(BUILD)

demo: need-demo all ## Record a private MariaDB under load, and show the report
	@$(PYTHON) -m scripts.demo --perch $(BUILD)/perch $(ARGS)

test: need-test $(TEST_BUILD)/build.ninja $(SANITIZED_BUILD)/build.ninja ## Run all tests
	@$(PYTHON) -m scripts.run_tests $(TEST_BUILD) $(SANITIZED_BUILD)

soak: need-test $(TEST_BUILD)/build.ninja ## Attach to seven busy servers, and kill perch, at length
	@ninja -C $(TEST_BUILD) perch $(KILLER)
	@$(PYTHON) -m soak --perch $(TEST_BUILD)/perch --killer $(TEST_BUILD)/$(KILLER) \
		--json $(TEST_BUILD)/soak.json $(ARGS)

suites: need-test all ## Run CPython's and stress-ng's tests under fast windows
	@$(PYTHON) -m tests.suites --perch $(BUILD)/perch $(ARGS)

bench: need-bench all ## Measure perch against its goals; ARGS=--help lists the rows
	@$(PYTHON) -m bench --perch $(BUILD)/perch --json $(BUILD)/bench.json \
		--plot $(BUILD)/accuracy.svg $(ARGS)

pauses: need-bench all ## Measure how long perch holds threads
	@$(PYTHON) -m bench.pauses --perch $(BUILD)/perch $(ARGS)

lint: need-lint $(TEST_BUILD)/build.ninja ## Check the code in every language
	@ninja -C $(TEST_BUILD)
	@scripts/lint.sh check $(TEST_BUILD)

format: need-format ## Format the C code
	@scripts/lint.sh format

install: all ## Install perch under PREFIX (/usr/local), within DESTDIR if set
	install -D -m 755 $(BUILD)/perch "$(INSTALLED)"

uninstall: ## Remove what install put there
	rm -f "$(INSTALLED)"

clean: ## Remove the build directories
	rm -rf $(BUILD) $(TEST_BUILD) $(SANITIZED_BUILD) $(BUILD)-lists

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

need-%:
	@scripts/packages.sh $*

$(BUILD)/build.ninja: | need-build
	meson setup $(@D)

$(TEST_BUILD)/build.ninja: | need-test
	meson setup $(@D) -Dtests=true -Dwerror=true

$(SANITIZED_BUILD)/build.ninja: | need-test
	meson setup $(@D) -Dtests=true -Dwerror=true -Db_sanitize=address,undefined
