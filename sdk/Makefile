UV ?= uv

.PHONY: test test-core test-crewai lint

test: test-core test-crewai

test-core:
	$(UV) run --locked pytest -n auto

test-crewai:
	UV_PROJECT_ENVIRONMENT=.venv-crewai $(UV) run --locked --no-dev --group crewai pytest -W ignore::DeprecationWarning tests/crews

lint:
	$(UV) run --locked ruff check . ../examples
	$(UV) run --locked ruff format --check . ../examples
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports
