"""Eedi's diagnostic questions (Wang et al. 2020): a public part, and the layout of the full release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from ktbench.data.catalogue.download import Download
from ktbench.data.columns import Schema
from ktbench.data.log import ResponseLog, one_hot
from ktbench.data.log_file import LogFile
from ktbench.data.log_source import CatalogueLog
from ktbench.data.origin import Origin
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.skills import Skills
from ktbench.errors import InputError
from ktbench.io.table import LIST_SEPARATOR, Table


def _schema(**columns: str) -> Schema:
    return Schema(columns, required=list(columns), setting=None)


_ANSWERS = _schema(learner="userid", item="questionid", answer_id="answerid", correct="iscorrect")
_DATES = _schema(answer_id="answerid", time="dateanswered")
_QUESTIONS = _schema(item="questionid", subjects="subjectid")
_SUBJECTS = _schema(subject="subjectid", name="name", parent="parentid")


class Eedi(CatalogueLog):
    """The validation and test learners of the challenge's task 4, and the questions' texts."""

    downloads: list[Download]  # of one file each: the answers, and last the questions

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        origin.lacks_order("The published rows have no times, and are shuffled.")
        files = [each.fetch(*each.sha256) for each in self.downloads[:-1]]
        columns = ["UserId", "QuestionId", "IsCorrect"]
        cells = pd.concat(pd.read_csv(file, usecols=columns, dtype="str") for file in files)
        items, questions = pd.Categorical(cells["QuestionId"]), self._questions()
        skill, names = pd.factorize(
            pd.Index([questions[id]["concepts"][0] for id in items.categories])
        )
        frame = pd.DataFrame(
            {
                "learner": pd.Categorical(cells["UserId"]),
                "item": items,
                "correct": (cells["IsCorrect"] == "1").to_numpy(np.float32),
                "skills": items.codes,
            }
        )
        return frame, Skills(one_hot(skill, len(names)), names, names)

    def item_cells(self, log: ResponseLog) -> pd.DataFrame:
        texts = {
            id: (each["content"], " ".join(map(str, each["options"].values())))
            for id, each in self._questions().items()
        }
        return pd.DataFrame.from_dict(texts, "index", "str", ["text", "options"])

    def _questions(self) -> dict[str, dict]:
        return json.loads(self.downloads[-1].fetch(*self.downloads[-1].sha256).read_bytes())


class EediRelease(LogFile):
    """`path` is a train_task_*.csv, with the release's metadata folder beside its own."""

    def answers(
        self, settings: ReadingSettings, origin: Origin, called: str
    ) -> tuple[Table, Layout]:
        path = Path(str(self.required_path())).expanduser()
        metadata = path.resolve().parent.parent / "metadata"
        tasks = "task_3_4" if path.stem.endswith(("3_4", "task_4")) else "task_1_2"
        questions = metadata / f"question_metadata_{tasks}.csv"
        if path.is_dir() or not questions.is_file():
            raise InputError(
                "data=eedi_raw needs the release as it unpacks: data.path=data/train_data/"
                f"train_task_3_4.csv or train_task_1_2.csv, with data/metadata/{questions.name}."
            )
        table = self.reader().read(path, _ANSWERS.recognises)
        table.frame = _ANSWERS.by_role(table)
        skills = self._skills(questions, metadata / "subject_metadata.csv")
        if (is_unknown := ~table.frame["item"].isin(skills.index)).any():
            table.reject("item", is_unknown, f"is not a question in {questions}.")
        table.frame["skill"] = table.frame["item"].map(skills)
        ids = table.frame.pop("answer_id")
        if (dates := metadata / f"answer_metadata_{tasks}.csv").is_file():
            times = self._read(dates, _DATES).drop_duplicates("answer_id")
            # Some ids are blank in the release, and so the others are written as 123.0.
            times.index = pd.Index(times["answer_id"].str.removesuffix(".0"))
            table.frame["time"] = ids.map(times["time"]).fillna("")
        else:
            origin.lacks_order(
                f"The rows are shuffled, and {dates}, which has their times, is missing."
            )
        return table, Layout("Eedi's release", distinct=True)

    def _skills(self, questions: Path, subjects: Path) -> pd.Series:
        """By item, its most specific subjects. The release lists each one's ancestors too."""
        tree = self._read(subjects, _SUBJECTS).drop_duplicates("subject").set_index("subject")
        parent = tree["parent"].str.removesuffix(".0").to_dict()
        shared = tree["name"].duplicated(keep=False)
        name = tree["name"].mask(shared, tree["name"] + " (" + tree.index + ")").to_dict()

        def most_specific(listed: list[str]) -> str:
            parents = {parent.get(each) for each in listed}
            return LIST_SEPARATOR.join(
                name.get(each, each) for each in listed if each not in parents
            )

        listed = self._read(questions, _QUESTIONS).drop_duplicates("item").set_index("item")
        return listed["subjects"].str.findall(r"\d+").map(most_specific).astype("str")

    def _read(self, path: Path, schema: Schema) -> pd.DataFrame:
        return schema.by_role(self.reader().read(path, schema.recognises))
