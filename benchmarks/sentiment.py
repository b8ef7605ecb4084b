"""The phrase list against VADER and "always neutral", on two sets that people labelled.

    uv run --group bench python benchmarks/sentiment.py DATA_FOLDER

Tune on `--half tuning` only. The held-out half is a fair test as long as nobody reads it.
"""

import argparse
import csv
import hashlib
import re
from pathlib import Path
from statistics import mean

import polars as pl
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from regimes.core.news.scoring import score_headlines, scorer_version
from regimes.core.schemas import HEADLINES
from regimes.tasks.sources.shipped import load_lexicon

SIGNS = {"positive": 1, "neutral": 0, "negative": -1}
# SEntFiN's labels look like a dict literal, but quotes inside its names are not escaped.
DECISION = re.compile(r""": ?['"](positive|neutral|negative)['"]""")
HALVES = ("tuning", "held-out")
VADER_NEUTRAL_BAND = 0.05  # the cut-off that its authors recommend

Labelled = list[tuple[str, int]]


def half_of(text: str) -> str:
    """Case and punctuation are ignored, so that repeats of a sentence land in the same half."""
    return HALVES[hashlib.sha256(re.sub(r"\W", "", text.casefold()).encode()).digest()[0] % 2]


def sign(value: float) -> int:
    return (value > 0) - (value < 0)


def read_sets(folder: Path) -> dict[str, Labelled]:
    news = folder / "market" / "news"
    with (news / "financial_phrasebank" / "Sentences_50Agree.txt").open(encoding="latin-1") as file:
        sentences = [line.strip().rpartition("@") for line in file]
    with (news / "sentfin" / "SEntFiN.csv").open(encoding="utf-8", newline="") as file:
        titles = [
            (row["Title"], [SIGNS[label] for label in DECISION.findall(row["Decisions"])])
            for row in csv.DictReader(file)
        ]
    return {
        "Financial PhraseBank": [(text, SIGNS[label]) for text, _, label in sentences],
        "SEntFiN, labels agree": [(text, labels[0]) for text, labels in titles if len(set(labels)) == 1],
        "SEntFiN, all": [(text, sign(sum(labels))) for text, labels in titles],
    }


def predictions(texts: list[str]) -> dict[str, list[int]]:
    headlines = pl.from_dicts([{"headline": text} for text in texts], schema=HEADLINES)
    vader = SentimentIntensityAnalyzer()
    compounds = (vader.polarity_scores(text)["compound"] for text in texts)
    return {
        "phrase list": [sign(score) for score in score_headlines(headlines, load_lexicon())["score"]],
        "VADER": [sign(score) if abs(score) >= VADER_NEUTRAL_BAND else 0 for score in compounds],
        "always neutral": [0] * len(texts),
    }


def accuracy_and_macro_f1(truth: list[int], guess: list[int]) -> tuple[float, float]:
    hits = [label for label, guessed in zip(truth, guess, strict=True) if label == guessed]
    f1 = (2 * hits.count(label) / (truth.count(label) + guess.count(label)) for label in SIGNS.values())
    return len(hits) / len(truth), mean(f1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_folder", type=Path, help="holds market/news; see docs/evidence.md")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    arguments = parser.parse_args()
    try:
        sets = read_sets(arguments.data_folder)
    except OSError as error:
        parser.error(str(error))
    print(f"Scorer {scorer_version(load_lexicon())}, {arguments.half} half\n")
    print("| Set | Texts | Method | Accuracy | Macro-F1 |\n|---|---|---|---|---|")
    for name, labelled in sets.items():
        half = [(text, label) for text, label in labelled if half_of(text) == arguments.half]
        for method, guess in predictions([text for text, _ in half]).items():
            accuracy, macro_f1 = accuracy_and_macro_f1([label for _, label in half], guess)
            print(f"| {name} | {len(half):,} | {method} | {accuracy:.1%} | {macro_f1:.3f} |")


if __name__ == "__main__":
    main()
