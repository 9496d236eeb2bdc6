# A front for CMake. `make`, `make run`, `make demo`, `make test`, `make bench` and `make lint` are the ones to know.
MAKEFLAGS += --no-print-directory

PREFIX ?= /usr/local
RELEASE := jobsight-$(shell sed -n 's/^project(jobsight VERSION \([0-9.]*\) .*)$$/\1/p' CMakeLists.txt)

# CMD reaches the shell as it was typed, dollar signs and all.
unexport CMD
run: export RUN_COMMAND := $(or $(value CMD),sh scripts/example-workload)

# Tests run under AddressSanitizer. Those of the server run again with it under ThreadSanitizer, and those under
# clickhouse/ on that back end. These mostly wait, so three run at a time.
SERVER_TESTS := ^races/|^clickhouse/|test_clickhouse_cluster$$
PLAIN_TESTS := ^unit/|^e2e/test_(agent|conformance|queries|run_transparency)$$
TRY := cd tests/e2e && PYTHONDONTWRITEBYTECODE=1 pytest-3 -q -p no:cacheprovider

.PHONY: all run demo install tarball package portable test test-packages test-site soak test-current-clickhouse fuzz \
	bench bench-agent bench-alerts bench-dashboard bench-gpu bench-queries bench-report bench-server bench-shards bench-software \
	lint format reference clean tests-built sanitized-built races-built

all:
	@scripts/build build

run:
	@scripts/install-dependencies build
	@scripts/build build
	@build/jobsight run -- sh -c "$$RUN_COMMAND"
	@if [ -t 0 ] && [ -t 1 ]; then scripts/serve watch $(WATCH); fi

demo:
	@scripts/install-dependencies build
	@scripts/build build
	@ONLY_TARGET=simulate scripts/build build -DJOBSIGHT_TESTS=ON
	@scripts/serve demo

install:
	@scripts/install-dependencies build
	@scripts/build build -DCMAKE_INSTALL_PREFIX='$(PREFIX)'
	DESTDIR='$(DESTDIR)' cmake --install build

tarball:
	@mkdir -p dist
	scripts/make-tarball dist/$(RELEASE).tar.gz

package:
	@scripts/install-dependencies build package
	@$(MAKE) tarball
	scripts/make-packages dist/$(RELEASE).tar.gz dist

portable:
	@mkdir -p dist
	scripts/make-portable dist/$(RELEASE)-linux-$$(uname -m).tar.gz

tests-built:
	@scripts/install-dependencies build test
	@scripts/install-web-packages all
	@scripts/build build -DJOBSIGHT_TESTS=ON
	@scripts/fetch-nvml-header

sanitized-built: tests-built
	@scripts/build build-sanitized -DJOBSIGHT_TESTS=ON -DJOBSIGHT_SANITIZE=ON

fuzz:
	@scripts/install-dependencies build test fuzz
	@CC=clang scripts/build build-fuzz -DJOBSIGHT_TESTS=ON -DJOBSIGHT_FUZZ=ON
	cd build-fuzz && ctest -j2 --output-on-failure

races-built: tests-built
	@ONLY_TARGET=jobsight-server scripts/build build-races -DJOBSIGHT_TESTS=ON -DJOBSIGHT_RACES=ON

test: tests-built sanitized-built races-built fuzz
	cd build-sanitized && JOBSIGHT_PLAIN_BUILD='$(CURDIR)/build' ctest -j2 --output-on-failure -E '$(SERVER_TESTS)'
	cd build && ctest -j2 --output-on-failure -R '$(PLAIN_TESTS)'
	cd build && JOBSIGHT_TESTED_SERVER='$(CURDIR)/build-races/jobsight-server' \
		ctest -j3 --output-on-failure -R '$(SERVER_TESTS)'

# These three take root, and are too long for CI. The first two fetch a Debian system into a directory.
test-packages: package portable
	@scripts/install-dependencies package-test
	$(TRY) package_trials.py

test-site: package
	@scripts/install-dependencies package-test
	@scripts/install-web-packages all
	$(TRY) site_trials.py

soak: tests-built
	$(TRY) -s soak_trial.py

# Debian's ClickHouse is old. This fetches the current engine, of 550 MB, and runs the tests of one server on it.
test-current-clickhouse: tests-built
	npm install --silent --no-save --ignore-scripts --prefix build/chdb chdb
	cd build && JOBSIGHT_CHDB="$$(find "$$PWD/chdb" -name libchdb.so)" \
		ctest -j2 --output-on-failure -R '^clickhouse/|test_(clickhouse|migrate)$$'

bench:
	@$(MAKE) bench-queries
	@$(MAKE) bench-report
	@$(MAKE) bench-alerts
	@$(MAKE) bench-dashboard
	@$(MAKE) bench-agent
	@$(MAKE) bench-software
	@$(MAKE) bench-server
	@$(MAKE) bench-shards
	@$(MAKE) bench-gpu

bench-report: all
	@scripts/install-dependencies bench
	@python3 -B bench/report.py

bench-alerts: tests-built
	@scripts/install-dependencies bench
	@python3 -B bench/alerts.py

bench-dashboard: tests-built
	@python3 -B bench/dashboard.py $(if $(PRESET),--preset '$(PRESET)')

bench-software: tests-built
	@scripts/install-dependencies bench
	@python3 -B bench/software.py

bench-server: tests-built
	@python3 -B bench/server.py $(if $(NODES),--nodes '$(NODES)')

bench-shards: tests-built
	@scripts/install-dependencies bench
	@PYTHONPATH=tests/e2e python3 -B bench/shards.py

bench-gpu: all
	@python3 -B bench/gpu.py

bench-agent: tests-built
	@scripts/install-dependencies bench
	@python3 -B bench/agent.py

bench-queries: tests-built
	@scripts/install-dependencies bench
	@python3 -B bench/queries.py $(if $(LOGS),--logs '$(LOGS)') $(if $(SONALYZE),--sonalyze '$(SONALYZE)') \
		$(if $(LARGE),--large)

reference: all
	scripts/make-reference build > build/reference.md
	mv build/reference.md docs/reference.md

lint: tests-built
	@scripts/install-dependencies lint
	@scripts/lint

format:
	clang-format -i $$(find src tests hooks -name '*.[ch]')
	cd web && node_modules/.bin/prettier --log-level warn --write src tests ./*.js ./*.ts

clean:
	rm -rf build build-sanitized build-races build-fuzz build-portable dist
