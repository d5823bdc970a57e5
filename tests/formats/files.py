from dataclasses import replace
from pathlib import Path

from backlog.formats.reading import read
from backlog.formats.records import Choices

SAMPLES = Path(__file__).parent / "samples"


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def read_text(text, name="backlog.csv", **choices):
    return read(name, text.encode(), Choices(**choices))


def read_sample(name):
    return read_text(sample(name), name)


def titles(backlog):
    return [item.title for item in backlog.items]


def without_lines(backlog):
    return [replace(item, line=0) for item in backlog.items]
