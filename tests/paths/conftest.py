import pytest

from tests.support import train


@pytest.fixture(scope="session")
def school():
    """Overrides for a short run."""
    return ["data.learners=100", "data.answers=50", "task.dkt_epochs=2", "task.steps=5"]


@pytest.fixture(scope="session")
def agent():
    return ["model.epoch_updates=4", "model.batch_episodes=16", "trainer.max_epochs=3"]


@pytest.fixture(scope="session")
def kes_run(tmp_path_factory, school, agent):
    folder = tmp_path_factory.mktemp("kes")
    train(folder, "model=cseal", "task.train_in_kes=true", *school, *agent)
    return folder


@pytest.fixture(scope="session")
def planner_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planner")
    train(folder, "model=planner")
    return folder
