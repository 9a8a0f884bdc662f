PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

.PHONY: demo test lint bench advice clean

demo: $(VENV)/.built
	mkdir -p demo
	$(BIN)/fabcore generate demo/week.parquet --force
	$(BIN)/fabcore replay demo/week.parquet --sku F64 --report demo/report.html

test: $(VENV)/.built $(VENV)/.test
	cargo test --locked --package fabcore-engine
	$(BIN)/pytest

lint: $(VENV)/.built $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports --no-cache
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN))/python cargo clippy --locked --all-targets -- -D warnings

bench: $(VENV)/.built $(VENV)/.test $(VENV)/.bench $(VENV)/.fleet
	$(BIN)/pytest benches -k "$(ONLY)" --benchmark-columns=min,median,rounds --benchmark-json=target/bench.json

advice: $(VENV)/.built
	$(BIN)/python -m benches.advice

clean:
	rm -rf $(VENV) target demo dist

# Dependency groups need pip 25.1.
$(VENV)/.ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1" "maturin>=1.8,<2"
	touch $@

$(VENV)/.built: $(VENV)/.ready pyproject.toml $(SOURCES)
	env -u CONDA_PREFIX VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --locked --quiet
	touch $@

$(VENV)/.test $(VENV)/.fleet $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.ready pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
