import gc
import os

# Set before torch loads: the tests run as two processes, and each must keep to one core.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
if "KTBENCH_DATA" in os.environ:  # each test runs in a folder of its own
    os.environ["KTBENCH_DATA"] = os.path.abspath(os.environ["KTBENCH_DATA"])  # noqa: PTH100
gc.set_threshold(300_000, 20, 100)

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
