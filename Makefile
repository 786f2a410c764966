# Each target sets up what it needs in $(VENV). PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo serve-demo test lint docs

demo: $(VENV)/.has-package
	mkdir -p build
	$(BIN)/python examples/simulate_sensor.py build/sensor.csv
	$(BIN)/leastaction learn build/sensor.csv --time time --target co \
		--predictions build/predictions.csv --report build/report.html --tolerance 0.25
	@echo "Open build/report.html in a browser."

PORT ?= 8000
serve-demo: $(VENV)/.has-serve-extra
	rm -rf build/serve && mkdir -p build/serve
	$(BIN)/python examples/simulate_sensor.py build/serve/sensor.csv --rows 3000
	$(BIN)/leastaction learn build/serve/sensor.csv --target co --delay 1h --model build/serve/sensor.npz
	@echo "Open http://127.0.0.1:$(PORT)/ in a browser. The signal sticks after half a minute. Ctrl-C stops."
	@$(BIN)/python examples/feed_service.py build/serve/sensor.csv --url http://127.0.0.1:$(PORT) & \
		trap "kill $$! 2>/dev/null" EXIT; trap : INT TERM; \
		$(BIN)/leastaction serve --model build/serve/sensor.npz --port $(PORT)

test: $(VENV)/.has-test-extra
	$(BIN)/python -m pytest -n 2

lint: $(VENV)/.has-lint-extra
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-docs-extra
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs build/site
	@echo "Open build/site/index.html in a browser."

# pip is the mark, as a venv that failed half-way has a python and no pip.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-package: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	touch $@

$(VENV)/.has-%-extra: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[$*]'
	touch $@
