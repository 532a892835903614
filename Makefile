.PHONY: help demo up down test test-localstack test-partners simulate bench faults check deploy dist screenshot

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Deploy to a local AWS, make some failures and open the TUI
	@infra/local/demo.sh

up: ## Start an empty local stack in the background, and write .local/env
	@infra/local/up.sh

down: ## Stop that stack
	@NIXIE_LOCAL_DIR=.local infra/local/stack.sh down

test: ## Run every test that needs no Docker or AWS account (ARGS go to cargo test)
	@infra/local/test.sh $(ARGS)

test-localstack: ## Run the shared scenarios on LocalStack (Linux, no Docker)
	@infra/local/test-localstack.sh

test-partners: ## Send through real gateways and servers (nginx, HAProxy, Varnish; ARGS go to pytest)
	@infra/local/test-partners.sh $(ARGS)

bench: ## Measure speed beside the peers (Linux, Node.js; ARGS pick sections)
	@infra/local/bench.sh $(ARGS)

faults: ## Run the bulk and fault tests on the local stack at full size
	@NIXIE_BULK_SIZE=5000 NIXIE_FAULT_MESSAGES=10000 NIXIE_FAULT_KILLS=50 infra/local/test.sh --test it -- --nocapture killed kills

simulate: ## Run 10,000 seeds of the simulation, or replay one (ARGS="--seed 7 --trace")
	@cargo run --quiet --release --locked --package nixie-simulate -- $(ARGS)

check: ## Check format, lints, licences and templates
	@infra/check.sh

deploy: ## Deploy to AWS and apply the config (NIXIE_STACK, CONFIG, ARCH, PARAMETERS)
	@infra/deploy.sh

dist: ## Write a release archive of the nixie command to dist/
	@infra/dist.sh

screenshot: ## Redraw the pictures in docs/ from `nixie demo` (needs tmux and Python)
	@cargo build --workspace --bin nixie
	@python3 infra/local/screenshot.py "$${CARGO_TARGET_DIR:-target}/debug/nixie" docs
