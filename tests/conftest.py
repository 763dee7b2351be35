import gc
import os
import shutil
from dataclasses import replace
from pathlib import Path
from pickle import dumps, loads  # by name, as a test takes them out of their module

# Set before torch loads: the tests run as two processes, and each must keep to one core.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
if "KTBENCH_DATA" in os.environ:  # each test runs in a folder of its own
    os.environ["KTBENCH_DATA"] = os.path.abspath(os.environ["KTBENCH_DATA"])  # noqa: PTH100
gc.set_threshold(300_000, 20, 100)

import pytest  # noqa: E402
import yaml  # noqa: E402
from hypothesis import settings  # noqa: E402
from omegaconf import OmegaConf  # noqa: E402

from tests.postgres import running_server  # noqa: E402
from tests.support import few_figures  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # the libraries are imported by now, and no collection need look through them


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def _remembering(function, key):
    """Each call gets a copy of its own, which unpickling makes far more quickly than deepcopy."""
    results = {}

    def remembering(*arguments):
        if (name := key(*arguments)) not in results:
            results[name] = dumps(function(*arguments))
        return loads(results[name])

    return remembering


def _text_of(stream):
    if isinstance(stream, str | bytes):
        return stream
    text = stream.read()
    stream.seek(0)
    return text


def _content_of(file):
    return Path(file).read_bytes() if isinstance(file, str | Path) else _text_of(file)


@pytest.fixture(scope="session", autouse=True)
def _composing_each_choice_once():
    """Hydra takes 0.2 s to find and merge the packaged files, which is most of a small command.

    Settings are still applied to each config by Hydra, and a user's own folder is never remembered.
    """
    from hydra._internal import config_loader_impl as loader
    from hydra.core.config_store import ConfigStore

    from ktbench.config_files import CONFIGS

    def is_packaged(repo):
        return [each.path for each in repo.get_sources() if each.scheme() == "file"] == [
            str(CONFIGS)
        ]

    find, found = loader.create_defaults_list, {}
    merge = loader.ConfigLoaderImpl._compose_config_from_defaults_list
    merge_once = _remembering(
        merge, lambda _, files, __: str([(f.config_path, f.package) for f in files])
    )

    def files(repo, config_name, overrides_list, **options):
        if not is_packaged(repo) or any(each.is_sweep_override() for each in overrides_list):
            return find(repo, config_name, overrides_list, **options)
        choices = [each for each in overrides_list if repo.group_exists(each.key_or_group)]
        key = str([config_name, options, [each.input_line for each in choices]])
        if key not in found:
            found[key] = find(repo, config_name, choices, **options)
        settings = [each for each in overrides_list if each not in choices] + found[
            key
        ].config_overrides
        return replace(found[key], config_overrides=settings)

    def merged(self, defaults, repo):
        return (merge_once if is_packaged(repo) else merge)(self, defaults, repo)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loader, "create_defaults_list", files)
        patch.setattr(loader.ConfigLoaderImpl, "_compose_config_from_defaults_list", merged)
        patch.setattr(OmegaConf, "load", _remembering(OmegaConf.load, _content_of))
        # Hydra copies its whole store for each config, and then copies what it reads from it.
        patch.setattr(ConfigStore, "__deepcopy__", lambda store, memo: store, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _sparing_work_that_changes_no_result():
    from ktbench.data.catalogue import demo

    with pytest.MonkeyPatch.context() as patch:
        # Commands parse the same files again. A new or faulty text still goes to the parser.
        patch.setattr(yaml, "safe_load", _remembering(yaml.safe_load, _text_of))
        simulate = _remembering(demo.simulate_answers, lambda *settings: settings)
        patch.setattr(demo, "simulate_answers", simulate)
        patch.setattr(os, "fsync", os.fstat)  # no test cuts the power, so none waits for the disk
        yield


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server on loopback. `postgres.new_database()` gives a test one of its own."""
    with running_server() as server:
        yield server


@pytest.fixture
def no_figures():
    """For tests that are not about a run's report."""
    with few_figures():
        yield


@pytest.fixture(scope="module")
def browser():
    found = list(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])))
    if not found:
        missing = pytest.fail if os.environ.get("KTBENCH_REQUIRE_BROWSER") else pytest.skip
        missing("There is no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0])


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for all the tests, and the list of its script errors, dialogs and requests."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent))
    page.add_init_script("window.print = () => {}")  # the tests print to PDF
    page.set_default_timeout(20_000)
    return page, faults
