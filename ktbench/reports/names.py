"""The names that tables and figures show for models."""

from collections import Counter
from collections.abc import Iterable, Mapping


class Names(dict[str, str]):
    """By the name of a model's config."""

    def of(self, label: str) -> str:
        """A label such as `dkt model.lr=0.1`, with the config's name at its start replaced."""
        name = max(
            (each for each in self if f"{label} ".startswith(f"{each} ")), key=len, default=""
        )
        return self.get(name, "") + label.removeprefix(name)


def display_names(models: Iterable[str], given: Mapping[str, str]) -> Names:
    """Two models that would look alike keep the names of their configs."""
    names = {model: given.get(model) or model for model in models}
    counts = Counter(names.values())
    return Names({name: shown for name, shown in names.items() if counts[shown] == 1})
