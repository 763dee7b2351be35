from functools import cache

import pytest

from tests.contract.models import rules_of
from tests.support import few_figures, train


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the run folder of a model, which is trained once."""

    @cache
    def folder_of(model):
        folder = tmp_path_factory.mktemp(model)
        with few_figures(by_title=True):
            train(folder, f"model={model}", *rules_of(model).overrides(model))
        return folder

    return folder_of


@pytest.fixture
def run(trained, model):
    """The folder of `model` trained on the demo school."""
    return trained(model)
