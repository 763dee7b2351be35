"""The names that tables and figures show for models and data sets."""

import re
from collections import Counter
from collections.abc import Mapping

import pandas as pd

from ktbench.config_files import about_data


class Names(dict[str, str]):
    """By the name of a config."""

    def of(self, label: str) -> str:
        """A label such as `dkt model.lr=0.1`, with the config's name at its start replaced."""
        fitting = [name for name in self if re.match(rf"{re.escape(name)}($|,? )", label)]
        name = max(fitting, key=len, default="")
        return self.get(name, "") + label.removeprefix(name)


def display_names(results: pd.DataFrame, given: Mapping[str, str]) -> Names:
    """The given names, and the catalogue's titles. Two that would look alike keep their own."""
    names = {model: given.get(model, model) for model in results["model"]}
    for data in results["data"].unique():
        names[data] = given.get(data, (about_data(data) or {}).get("title", data))
    counts = Counter(names.values())
    return Names({name: shown for name, shown in names.items() if counts[shown] == 1})
