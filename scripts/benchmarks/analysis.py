"""`ktbench analyse`: its speed, and how much of the truth it finds."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import ktbench
from benchmarks.bench import Bench
from benchmarks.commands import on_dbe_kt22
from ktbench.component import build
from ktbench.config_files import data_config, overridden
from ktbench.data.catalogue.school import School
from ktbench.data.log_source import LogSource
from ktbench.tracing.examples import Codes
from ktbench.tracing.learning.edges import learn_edges
from ktbench.tracing.learning.laws import PracticeFit

SEEDS = range(100, 105)
WITH_EDGES = {
    "weakest prerequisite": School(),
    "product, items, moving on at mastery": School(gate="product", items=6, mastery=True),
    "threshold": School(gate="threshold"),
    "all-at-once learning": School(law="jump"),
    "weakest, skills in random order": School(order="random"),
}
WITHOUT_EDGES = {
    "no prerequisites": School(edges=0),
    "no prerequisites, all-at-once learning": School(edges=0, law="jump"),
    "nothing learnt, moving on at mastery": School(rates=(0, 0), mastery=True),
}


def analyse(bench: Bench) -> None:
    """`ktbench analyse` on all of DBE-KT22, and on ten times as many simulated learners"""
    on_dbe_kt22(bench, "analyse", "course.html")
    seconds = [bench.call(_seconds, learners).result for learners in (1000, 10_000)]
    print(
        f"  1,000 learners take {seconds[0]:.1f} s, and 10,000 {seconds[1] / seconds[0]:.1f} times that"
    )


def _seconds(learners: int) -> float:
    ktbench.analyse(School(learners=100).simulate(0).log)  # imports and compiled code are not timed
    log = School(learners=learners, items=6).simulate(0).log
    started = time.perf_counter()
    ktbench.analyse(log).report()
    return time.perf_counter() - started


def schools(bench: Bench) -> None:
    """edges, rates and flags on simulated schools of 2,000 learners, 16 skills and 20 edges"""
    for name, school in WITH_EDGES.items():
        rows = []
        for seed in SEEDS:
            log, edges, rates = school.simulate(seed)
            tables = ktbench.analyse(log).tables
            strongest = tables["prerequisites"].head(len(edges))
            true = sum(
                edge in edges for edge in zip(strongest["from"], strongest["to"], strict=True)
            )
            ranks = tables["skills"].set_index("skill")["rate"].corr(rates, "spearman")
            rows.append((len(strongest), true, ranks))
        listed, true, ranks = np.array(rows).T
        print(
            f"  {name}: listed {listed.astype(int)}, true {true.astype(int)}, "
            f"{true.sum() / listed.sum():.0%} of those listed and {true.mean() / len(edges):.0%} "
            f"of all; rank correlation {ranks.round(2)}",
            flush=True,
        )
    for name, school in WITHOUT_EDGES.items():
        found = [ktbench.analyse(school.simulate(seed).log).tables for seed in SEEDS]
        flagged = np.mean([each["skills"]["flag"].str.contains("no learning") for each in found])
        edges = [len(each["prerequisites"]) for each in found]
        print(f"  {name}: edges {edges}; {flagged:.0%} of skills show no learning", flush=True)

    merged, others = [], []
    for seed in SEEDS:
        log = School(items=6).simulate(seed).log.replace({"skill": {"skill 9": "skill 6"}})
        flags = ktbench.analyse(log).tables["skills"].set_index("skill")["flag"]
        is_split = flags.str.contains("two skills")
        merged.append(is_split.pop("skill 6"))
        others += list(is_split)
    print(
        f"  two skills as one: {sum(merged)} of {len(merged)} flagged, "
        f"and {sum(others)} of {len(others)} others"
    )


def coverage(bench: Bench) -> None:
    """how often the 95% interval of a rate holds the truth, where levels rise in a straight line"""
    line = School(learners=400, edges=0, law="line", rates=(0, 0.25), guess=0)
    for name, school in {
        "400 learners": line,
        "60 learners": replace(line, learners=60),
        "with items, moving on at mastery": replace(line, items=6, mastery=True, own_spread=0.7),
        "ability alone, in random order": replace(
            line, own_spread=0, pace_spread=0, order="random"
        ),
    }.items():
        holds = []
        for seed in range(100, 125):
            log, _, rates = school.simulate(seed)
            skills = ktbench.analyse(log).tables["skills"].set_index("skill").dropna(subset="rate")
            holds += list(rates[skills.index].between(skills["rate_low"], skills["rate_high"]))
        print(f"  {name}: {np.mean(holds):.1%} of {len(holds)}", flush=True)


def real_courses(bench: Bench) -> None:
    """shuffled skill models, DBE-KT22's relations, and the forecasts of the two models"""
    samples = Path(os.environ.get("KTBENCH_DATA", ".")) / "samples"
    if not samples.is_dir():
        print("  Left out: KTBENCH_DATA has no folder of samples.")
        return
    cloze = pd.read_csv(samples / "reviews" / "cloze_statistics.csv.gz")
    algebra = pd.read_csv(samples / "algebra2005_answers.csv.gz")
    joined = {"data.skill_separator": ";"}
    for frame, item, real, settings in (
        (cloze, "Step Name", ["KC (Cluster)", "KC (Default)"], {}),
        (algebra, "item", ["skill"], joined),
    ):
        for column in real:
            of_items = frame.groupby(item)[column].first()
            of_items[:] = np.random.default_rng(0).permutation(of_items)
            frame[f"shuffled {column}"] = frame[item].map(of_items)
        names = {"skill_models": [*real, *(f"shuffled {column}" for column in real)]}
        print(ktbench.analyse(frame, settings | names).tables["skill_models"].round(4).to_string())

    dbe = samples / "dbe_kt22_answers.csv.gz"
    _against_relations(dbe, pd.read_csv(samples / "dbe_kt22_relations.csv"))
    for name, data, settings in (("assist2009", "assist2009", {}), ("DBE-KT22", dbe, joined)):
        for model in ("practice", "afm", "pfa", "bkt"):
            test = ktbench.train(model, data, settings).metrics["test"]
            print(
                f"  {name}, {model}: AUC {test['auc']:.4f}, log loss {test['log_loss']:.4f}",
                flush=True,
            )


def _against_relations(answers: Path, relations: pd.DataFrame) -> None:
    """The relations are listed in both directions, so an edge counts whichever way it points."""
    related = set(relations.itertuples(index=False, name=None))
    settings = {"path": str(answers), "skill_separator": ";"}
    log = build(overridden(data_config("file"), settings), LogSource, "data").load()
    codes = Codes.of(log)
    names = codes.skills.names
    weighed = learn_edges(PracticeFit(codes.encode(log)[0], len(codes.items)))
    likeliest = weighed.nlargest(20, "log_odds")[["from", "to"]].map(lambda code: names[code - 1])
    listed = ktbench.analyse(answers, {"data.skill_separator": ";"}).tables["prerequisites"]
    for name, edges in (("listed", listed), ("likeliest, listed or not", likeliest)):
        found = sum(edge in related for edge in zip(edges["from"], edges["to"], strict=True))
        print(f"  DBE-KT22: {found} of the {len(edges)} edges {name} are relations")
    chance = relations.isin(list(names)).all(axis=1).sum() / (len(names) * (len(names) - 1))
    print(f"  and by chance {chance:.1%}")
