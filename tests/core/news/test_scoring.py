import hashlib
import math
import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regimes.core.errors import BadInputError
from regimes.core.news.lexicon import Lexicon
from regimes.core.news.scoring import RULES_REVISION, SCORED_HEADLINES, score_headlines, scorer_version
from regimes.core.schemas import HEADLINES
from support.macro_frames import scored

PHRASES = [
    ("fall|falls", "move", -1), ("cuts", "change", -1), ("profit", "good", 0), ("loss", "bad", -1),
    ("strong", "tone", 0.5), ("not", "negator", 0), ("but", "break", 0), ("despite", "aside", 0),
    ("this fall", "idiom", 0),
]  # fmt: skip
THEMES = [("profit|loss", "earnings")]


def read(*texts):
    headlines = pl.DataFrame([{"headline": text} for text in texts], schema=HEADLINES)
    return score_headlines(headlines, Lexicon(PHRASES, THEMES))


@pytest.mark.parametrize(
    ("text", "total", "phrases"),
    [
        ("Acme PROFIT falls", -1, ["profit falls"]),
        ("Acme loss falls", 1, ["loss falls"]),
        ("Acme posts a loss", -1, ["loss"]),
        ("Acme cuts loss", 1, ["cuts loss"]),
        ("Acme cuts ribbon", 0, []),
        ("Profit did not fall", 0.75, ["profit not fall"]),
        ("Not now, strong later", 0.5, ["strong"]),
        ("Not that anyone thought it strong", 0.5, ["strong"]),
        ("A loss but Acme falls", -2, ["loss", "falls"]),
        ("Strong despite loss", 0.5 - 0.4, ["strong", "loss"]),
        ("New phone this fall", 0, []),
        ("Waterfalls and Armstrong", 0, []),
    ],
)
def test_each_rule_adds_what_it_should(text, total, phrases):
    row = read(text).row(0, named=True)
    assert row["score"] == pytest.approx(math.tanh(total))
    assert row["phrases"] == phrases


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("Nvidia beats estimates and raises guidance", 1),
        ("Stocks rally as inflation cools", 1),
        ("Recession fears ease", 1),
        ("Boeing\u2019s loss narrows", 1),
        ("Fed cuts rates", 1),
        ("US avoids default", 1),
        ("Jobless claims jump to a one-year high", -1),
        ("Intel cuts its dividend", -1),
        ("Apple fails to beat estimates", -1),
        ("Demand isn\u2019t strong", -1),
        ("Stocks fall despite strong earnings", -1),
        ("VIX soars", -1),
        ("ECB raises inflation forecast", -1),
        ("Acme slipped to a net loss", -1),
        ("Best Buy names a new director", 0),
        ("Advanced Micro Devices sets up an office", 0),
    ],
)
def test_the_shipped_list_reads_market_headlines(text, sign):
    assert scored((None, text))["score"].sign().item() == sign


@pytest.mark.parametrize(
    ("text", "themes"),
    [
        ("Powell says inflation is too high", ["fed_speech", "inflation"]),
        ("Trade war deepens", ["tariffs"]),
        ("Tesla starts a price war", ["competition"]),
        ("FedEx gives Warner an award", []),
    ],
)
def test_themes_match_whole_words_and_the_longest_phrase(text, themes):
    assert scored((None, text))["themes"].to_list() == [themes]


def test_repeats_share_a_story():
    repeats = scored(
        (None, "Apple's profit tops U.S. forecasts"),
        (None, "  APPLE\u2019S PROFIT TOPS US FORECASTS! "),
        (None, "Apple's profit tops U.S. forecasts - Reuters"),
        (None, "Apple's profit tops U.S. forecasts - The Wall Street Journal"),
        (None, "Apple's profit tops U.S. forecasts | fool.com"),
        (None, "Apple's profit tops U.S. forecasts - 24/7 Wall St.", "24/7 Wall St."),
    )
    assert repeats["story"].n_unique() == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("Stock market today - shares rise again", "Stock market today - shares fall again"),
        ("Stock Market Today - Dow Soars", "Stock Market Today - Dow Plunges"),
        ("Tesla - Recall", "Tesla - Merger"),
        ("日経平均が上昇", "日経平均が下落"),
        ("???", "!!!"),
    ],
)
def test_different_stories_stay_apart(pair):
    assert scored(*((None, text) for text in pair))["story"].n_unique() == 2


def test_a_publishers_name_is_not_read_as_news():
    row = scored((None, "Acme names a director - Reddit Winners", "Reddit Winners")).row(0, named=True)
    assert (row["score"], row["themes"]) == (0, [])


@given(st.lists(st.none() | st.text(), max_size=5))
def test_any_text_keeps_its_row(texts):
    result = read(*texts)
    assert result.schema == SCORED_HEADLINES
    assert result["headline"].to_list() == texts


def test_the_version_follows_the_lists_but_not_their_order():
    lists = [
        (PHRASES, THEMES),
        (PHRASES[1:], THEMES),
        ([("fall|falls", "move", -2), *PHRASES[1:]], THEMES),
        (PHRASES, []),
    ]
    assert len({scorer_version(Lexicon(*pair)) for pair in lists}) == len(lists)
    assert scorer_version(Lexicon(PHRASES[::-1], THEMES)) == read("x")["scorer_version"].item()


def test_changed_rules_need_a_new_revision():
    """The digest records what this revision returns. If it moves, raise RULES_REVISION too."""
    words = "falls cuts profit loss's strong not but despite this fall , - Acme so so so so so so"
    rng = random.Random(0)
    texts = [" ".join(rng.choices(words.split(), k=rng.randint(1, 25))) for _ in range(2000)] + [
        f"loss {'so ' * n}falls" for n in range(20)
    ]
    digest = hashlib.sha256(ascii(read(*texts).drop("scorer_version").rows()).encode()).hexdigest()
    assert (RULES_REVISION, digest[:12]) == (1, "8a0e676fc425")


def test_a_phrase_with_two_meanings_is_refused():
    with pytest.raises(BadInputError, match="'falls' is listed with two meanings"):
        Lexicon([*PHRASES, ("Falls", "tone", 1)], THEMES)
