UV ?= uv

.PHONY: test test-core test-crewai lint

test: test-core test-crewai

test-core:
	$(UV) run --frozen pytest -n auto

test-crewai:
	UV_PROJECT_ENVIRONMENT=.venv-crewai $(UV) run --frozen --no-dev --group crewai pytest -W ignore::DeprecationWarning tests/crews

lint:
	$(UV) run --frozen ruff check . ../examples
	$(UV) run --frozen ruff format --check . ../examples
	$(UV) run --frozen mypy
	$(UV) run --frozen lint-imports
