# Each target fetches the pinned tools that it needs into .tools and node_modules.
export PATH := $(CURDIR)/.tools/bin:$(CURDIR)/.tools/linters/bin:$(CURDIR)/.tools/env/bin:$(PATH):$(CURDIR)/.tools/pwsh/bin
# The handler is built with these, so the tests share its build cache and the AWS SDK is compiled once less.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# "make lint" vets everything, and a test's own vetting would read CDK and the AWS SDK again.
export GOFLAGS += -vet=off
# Cached findings hold absolute paths, so a cache shared with another checkout makes the linter miss nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-cache
export CDK_DISABLE_CLI_TELEMETRY := true
export JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION := 1

.PHONY: check race bench demo test test-disks live synth lint

demo:
	@test/sandbox/run scripts/demo

# The short loop: unit and template tests, which need only Go and Node. The slowest package starts first.
# One package more than there are cores keeps them busy while a test waits for a script.
# Go and Node trade memory for less collecting.
check: export GOGC := 400
check: export NODE_OPTIONS += --max-old-space-size=4096 --max-semi-space-size=64
check:
	go test -short -p $$(($$(getconf _NPROCESSORS_ONLN) + 1)) \
		./test/template ./constructs/... ./internal/... ./cmd/... ./test/upgrade

test:
	@scripts/test

# Boots a qemu guest four times, which takes minutes without KVM.
test-disks:
	@scripts/fetch qemu
	go test -tags qemu -count 1 -v -timeout 60m ./test/disks

# The race detector needs cgo, and so a C compiler.
race:
	CGO_ENABLED=1 go test -race -timeout 30m ./internal/aws/... ./internal/transport/... ./internal/handler/...
	CGO_ENABLED=1 go test -race -timeout 30m ./test/campaign -run TestCampaign -runs 100

bench:
	@scripts/bench

# This one is billed, and refuses unless READYHOST_LIVE_ACCOUNT names the account: see docs/live.md.
live:
	@scripts/live --check
	@scripts/fetch cdk python
	@scripts/live

# The credentials are hidden because the CDK command line would otherwise ask AWS whose they are.
synth:
	@scripts/fetch cdk
	env $(addprefix -u ,$(filter AWS_%,$(.VARIABLES))) AWS_EC2_METADATA_DISABLED=true \
		AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null \
		node_modules/.bin/cdk synth --no-notices --no-lookups --quiet

lint:
	@scripts/fetch cdk python linters
	go vet -tags sandbox,pwsh,qemu ./...
	go mod tidy -diff
	golangci-lint run
	git grep -lIE --untracked '^#!.*/(env )?(ba)?sh$$|^# shellcheck shell' -- ':!*.go' ':!*.md' | xargs shellcheck
	node_modules/.bin/oxlint --deny-warnings internal test
	ruff check .
	ruff format --check test/sandbox test/live
	mypy
