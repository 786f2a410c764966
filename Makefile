# Each target sets up what it needs in $(VENV). PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo serve-demo test test-slow lint docs

demo: $(VENV)/.has-package
	mkdir -p build
	$(BIN)/python examples/simulate_sensor.py build/sensor.csv
	$(BIN)/leastaction learn build/sensor.csv --time time --target co \
		--predictions build/predictions.csv --report build/report.html --tolerance 0.25
	@echo "Open build/report.html in a browser."

PORT ?= 8000
OPCUA_PORT ?= 4840
serve-demo: $(VENV)/.has-opcua-extra
	rm -rf build/serve
	$(BIN)/python examples/simulate_dryer.py build/serve
	$(BIN)/leastaction learn build/serve/historian.csv --long TagName,Value --quality Quality --good Good \
		--timezone UTC --labels build/serve/lab.csv --target moisture --sample-time Sampled \
		--model build/serve/dryer.npz
	sed 's/:4840/:$(OPCUA_PORT)/' examples/dryer.toml > build/serve/dryer.toml
	@echo "Open http://127.0.0.1:$(PORT)/ in a browser. The steam meter sticks after half a minute. Ctrl-C stops."
	@$(BIN)/python examples/opcua_dryer.py --port $(OPCUA_PORT) & \
		trap "kill $$! 2>/dev/null" EXIT; trap : INT TERM; \
		$(BIN)/leastaction serve build/serve/dryer.toml --port $(PORT)

test: $(VENV)/.has-test-extra
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

test-slow: $(VENV)/.has-test-extra
	npm install --silent --prefix build/node node-opcua@2.182.2
	NODE_PATH=$(CURDIR)/build/node/node_modules $(BIN)/python -m pytest -m slow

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
