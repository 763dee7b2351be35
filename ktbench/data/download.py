"""Finding a catalogue file in the data folder, or downloading it there."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ktbench.errors import InputError


def data_folder() -> Path:
    if named := os.environ.get("KTBENCH_DATA"):
        return Path(named).expanduser()
    import pooch

    return Path(pooch.os_cache("ktbench"))


@dataclass(frozen=True)
class Download:
    folder: str  # under the data folder
    url: str  # the files' names are added to it
    sha256: Mapping[str, str]  # by file name

    def fetch(self, name: str) -> Path:
        path, url = data_folder() / self.folder / name, f"{self.url}/{name}"
        if path.is_file():
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == self.sha256[name]:
                    return path
            raise InputError(
                f"{path} is not the published file: its SHA-256 differs. Delete it to have it "
                f"downloaded again from {url}, or read your own version with data=file."
            )
        import pooch

        try:
            pooch.retrieve(url, self.sha256[name], name, path.parent, progressbar=True)
        except ValueError as error:
            raise InputError(
                f"The file at {url} does not have the published SHA-256, and was discarded. "
                f"Try again, or put a true copy at {path}."
            ) from error
        except OSError as error:  # the errors of `requests` are among these
            raise InputError(
                f"{name} could not be downloaded ({type(error).__name__}). Get it from {url} and "
                f"put it at {path}, or set KTBENCH_DATA to a folder that has it or can be written."
            ) from error
        return path
