"""FOCoR on a simulated table of the paper's size, and on a simulated university"""

import time

from benchmarks.bench import Bench


def measure(bench: Bench) -> None:
    one_fit = float(bench.python("-m", "benchmarks.focor").output.split()[-1])
    cost, _ = bench.train("model=focor", "data=planted")
    print(
        f"  train model=focor data=planted: {cost.seconds:.1f} s = {cost.seconds / one_fit:.1f} x one "
        f"100-tree LightGBM fit ({one_fit:.1f} s), peak memory {cost.peak_gb:.2f} GB",
        flush=True,
    )
    cost, _ = bench.train("model=focor", "data=university")
    print(
        f"  train model=focor data=university: {cost.seconds:.1f} s, peak memory {cost.peak_gb:.2f} GB"
    )


def seconds_for_one_fit() -> float:
    """LightGBM with its defaults, on the weights of all 40 features of all the training rows."""
    import numpy as np
    from lightgbm import LGBMClassifier

    from ktbench.component import build
    from ktbench.config_files import data_config
    from ktbench.core.run import available_cores, tree_threads
    from ktbench.courses.attributes import fit_attributes
    from ktbench.courses.candidates import Candidates
    from ktbench.courses.features import code_table, first_order
    from ktbench.courses.woe import WoeEncoder
    from ktbench.data.catalogue.university import PlantedTable
    from ktbench.data.folds import TRAIN

    data = build(data_config("planted"), PlantedTable, "data").enrolments()
    training = data.student_parts() == TRAIN
    train = Candidates.of(data, fit_attributes(data, training, bins=16)).among(training)
    pairs = train.pairs(np.arange(len(train)))
    weights = WoeEncoder(smoothing=10, folds=20, giveaway=None).fit_transform(
        code_table(first_order(train.attributes), pairs), pairs.enrolled, pairs.student
    )
    model = LGBMClassifier(n_estimators=100, n_jobs=tree_threads(available_cores()), verbose=-1)
    started = time.perf_counter()
    model.fit(weights, pairs.enrolled)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(seconds_for_one_fit())
