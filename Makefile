# Every target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
SPEC ?= unrealizable
VENV ?= .venv
BIN := $(VENV)/bin
# A file's name is text: make must not expand it, and the shell gets it in single quotes.
override SPEC := $(value SPEC)
QUOTED_SPEC = '$(subst ','\'',$(SPEC))'
YES := 1 y Y yes Yes YES true True TRUE on On ON
RUN_FLAGS = $(if $(filter $(YES),$(OVERWRITE)),--overwrite) $(ARGS)
PRESETS := $(basename $(notdir $(wildcard simulate/presets/*.toml)))
GALLERY := unrealizable/excess unrealizable/ratio unrealizable/gap-map realizable/causes \
	high-t/collapse adaptive/ratio double-descent/generalisation spare-units/networks \
	width/generalisation-by-student-widths model-size/generalisation-by-student-units \
	early-stopping/generalisation-in-time plateau/generalisation-in-time \
	smoothness/generalisation process/generalisation on-line/generalisation-in-time \
	annealing/generalisation-in-time singular/coefficients

.PHONY: help run sweeps figures validate gallery test test-slow lint bench scaling calibrate \
	accuracy forecast pins clean
.NOTPARALLEL:

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

run: $(VENV)/.has-base ## run one sweep; SPEC=file or preset, OVERWRITE=1, ARGS="--workers 4"
	$(BIN)/rbfcurves run $(RUN_FLAGS) -- $(QUOTED_SPEC)

sweeps: $(VENV)/.has-base ## run every preset
	for preset in $(PRESETS); do $(BIN)/rbfcurves run $$preset $(RUN_FLAGS) || exit; done

figures: $(VENV)/.has-base ## draw the paper's figures 1 to 4 in results/paper
	$(BIN)/rbfcurves figures

validate: $(VENV)/.has-base ## check theory against experiment
	$(BIN)/rbfcurves validate

gallery: $(VENV)/.has-base ## make results/gallery again from scratch
	for preset in $(PRESETS); do \
		$(BIN)/rbfcurves run $$preset --out build/gallery/$$preset --overwrite || exit; done
	mkdir -p results/gallery && rm -f results/gallery/*.png
	for figure in $(GALLERY); do preset=$${figure%/*}; name=$${figure#*/}; \
		cp build/gallery/$$preset/figures/$$name.png results/gallery/$$preset-$$name.png || exit; done

test: $(VENV)/.has-dev ## run the tests
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow" $(ARGS)

test-slow: $(VENV)/.has-dev ## run the longest tests: whole examples, a cluster, other processes, large samples
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m slow $(ARGS)

lint: $(VENV)/.has-dev ## check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-bench ## time us beside BlackJAX, JAX, NumPy, emcee and scikit-learn
	$(BIN)/python -m benchmarks.compare $(ARGS)

scaling: $(VENV)/.has-base ## measure start-up, and how time and memory grow
	$(BIN)/python -m benchmarks.scaling

calibrate: $(VENV)/.has-base ## measure how often an error bar misses, and how often a flag is needless
	$(BIN)/python -m benchmarks.calibration $(ARGS)
	$(BIN)/python -m benchmarks.nodes

accuracy: $(VENV)/.has-base ## measure how near the theories come on random networks and kernels
	$(BIN)/python -m benchmarks.accuracy $(ARGS)
	$(BIN)/python -m benchmarks.kernels $(ARGS)
	$(BIN)/python -m benchmarks.tangent

forecast: $(VENV)/.has-base ## measure how true a table's error is, and its forecast at ten times the rows
	$(BIN)/python -m benchmarks.forecast $(ARGS)

pins: ## write constraints.txt again from pyproject.toml; needs uv
	uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header \
		--no-annotate --upgrade pyproject.toml --output-file constraints.txt

clean: ## remove the environment and caches; results are kept
	rm -rf .venv build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11 or newer: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".$(if $(filter-out base,$*),[$*])"
	@touch $@ $(VENV)/.has-base
