# The front door to the Meson build. Each target first installs the Debian packages that it lacks.

PREFIX ?= /usr/local
BUILD ?= build
ARGS ?=

TEST_BUILD := $(BUILD)-test
SANITIZED_BUILD := $(BUILD)-sanitized
ARM64_BUILD := $(BUILD)-arm64
KILLER := tests/soak/kill_at_step.so
PYTHON := /usr/bin/python3 -B

# An x86-64 host also lints and tests the other CPU's code.
CROSS_BUILD := $(if $(filter x86_64,$(shell uname -m)),$(ARM64_BUILD))

.PHONY: all demo test test-arm64 soak suites csmith bench bench-pgo bench-adapt bench-arm64 \
	pauses lint format install uninstall deb clean help
.NOTPARALLEL:

# The lists of hot code that these leave must not reach the user's.
demo test test-arm64 soak suites pauses bench-adapt: export XDG_CACHE_HOME := $(abspath $(BUILD))-lists

all: $(BUILD)/build.ninja ## Build build/perch
	@ninja -C $(BUILD)

demo: need-demo all ## Record a private MariaDB under load, and show the report
	@$(PYTHON) -m scripts.demo --perch $(BUILD)/perch $(ARGS)

test: need-test $(TEST_BUILD)/build.ninja $(SANITIZED_BUILD)/build.ninja ## Run all tests
	@$(PYTHON) -m scripts.run_tests $(TEST_BUILD) $(SANITIZED_BUILD)
	@$(if $(CROSS_BUILD),$(MAKE) --no-print-directory test-arm64 ARGS=--short)

test-arm64: need-arm64 $(TEST_BUILD)/build.ninja ## Cross-build, and test in AArch64 guests; ARGS=--help
	@ninja -C $(TEST_BUILD) perch tests/decoder/describe_aarch64 tests/decoder/view
	@$(PYTHON) -m tests.arm64 $(TEST_BUILD) $(ARM64_BUILD) $(ARGS)

soak: need-test $(TEST_BUILD)/build.ninja ## Attach to seven busy servers, and kill perch, at length
	@ninja -C $(TEST_BUILD) perch $(KILLER)
	@$(PYTHON) -m soak --perch $(TEST_BUILD)/perch --killer $(TEST_BUILD)/$(KILLER) \
		--json $(TEST_BUILD)/soak.json $(ARGS)

suites: need-test all ## Run CPython's and stress-ng's tests under fast windows
	@$(PYTHON) -m tests.suites --perch $(BUILD)/perch $(ARGS)

csmith: need-test all ## Run 500 of Csmith's programs under the optimiser; ARGS=--help
	@$(PYTHON) -m tests.csmith --perch $(BUILD)/perch $(ARGS)

bench: need-bench all ## Measure perch against its goals; ARGS=--help lists the rows
	@$(PYTHON) -m bench --perch $(BUILD)/perch --json $(BUILD)/bench.json \
		--plot $(BUILD)/accuracy.svg $(ARGS)

bench-pgo: need-pgo all ## Measure what profiles gain with BOLT and AutoFDO; ARGS=--help
	@$(PYTHON) -m bench.pgo --perch $(BUILD)/perch --json $(BUILD)/bench-pgo.json $(ARGS)

bench-adapt: need-adapt all ## Inject faults into four servers and Firefox under perch adapt; ARGS=--help
	@$(PYTHON) -m bench.adapt --perch $(BUILD)/perch --traces $(BUILD)/adapt $(ARGS)

bench-arm64: need-arm64 ## Count the instructions that perch costs in an AArch64 guest
	@$(PYTHON) -m bench.arm64 $(ARM64_BUILD) $(ARGS)

pauses: need-bench all ## Measure how long perch holds threads
	@$(PYTHON) -m bench.pauses --perch $(BUILD)/perch $(ARGS)

lint: need-lint $(TEST_BUILD)/build.ninja $(CROSS_BUILD:=/build.ninja) ## Check the code in every language
	@ninja -C $(TEST_BUILD)
	@scripts/lint.sh check $(TEST_BUILD) $(CROSS_BUILD)

format: need-format ## Format the C code
	@scripts/lint.sh format

install: need-install all ## Install perch, its library, manual and the rest under PREFIX (/usr/local)
	DESTDIR="$(DESTDIR)" packaging/install.sh install $(BUILD)/perch "$(PREFIX)"

uninstall: all ## Remove what install put there
	DESTDIR="$(DESTDIR)" packaging/install.sh uninstall $(BUILD)/perch "$(PREFIX)"

deb: need-deb all ## Make a Debian package in build/
	packaging/deb.sh $(BUILD)/perch $(BUILD)

clean: ## Remove the build directories
	rm -rf $(BUILD) $(TEST_BUILD) $(SANITIZED_BUILD) $(ARM64_BUILD) $(BUILD)-lists

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

need-%:
	@scripts/packages.sh $*

$(BUILD)/build.ninja: | need-build
	meson setup $(@D)

$(TEST_BUILD)/build.ninja: | need-test
	meson setup $(@D) -Dtests=true -Dwerror=true

$(SANITIZED_BUILD)/build.ninja: | need-test
	meson setup $(@D) -Dtests=true -Dwerror=true -Db_sanitize=address,undefined

$(ARM64_BUILD)/build.ninja: | need-arm64
	@$(PYTHON) -m scripts.arm64 $(@D)
