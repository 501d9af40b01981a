"""How the features that a model judges agree with people's ratings of real conversations.

The file is `data/data.json` of ConTurE (Ghazarian et al. 2021; github.com/alexa/conture, CC BY 4.0): chats between
people and the chatbots of DSTC9's interactive track (Gunasekara et al. 2020), rated by other people. `replies` is the
mean of their ratings of each reply. `overall` and `understanding` are means of two or three ratings of the whole chat,
and `raters` says how far the first of those raters agrees with the others.

Correlations are Spearman's, with 95% intervals from resampling chats. `range` holds a feature's lowest, median and
highest value. The questions were worded with chats 0 to 5 in view. With `--replies FILE` a run goes on from where it
stopped.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from graders import ReplyFile
from scipy.stats import bootstrap, spearmanr

from tahi_nb.analysis.evaluation.features import judged_features
from tahi_nb.models.loading import load_model
from tahi_nb.models.recording import Recorded

WHOLE = {"overall": "human (overall)", "understanding": "understanding"}


def record(chat: dict[str, Any]) -> str:
    """A chat in the form of a session's record."""
    speakers = {"user": "Person", "chatbot": "Agent"}
    said = ((name, turn[key].partition(":")[2].strip()) for turn in chat["turns"] for key, name in speakers.items())
    return "\n".join(f"{name}: {text}" for name, text in said)


def ratings(chat: dict[str, Any], name: str) -> list[int]:
    """The ratings of a whole chat, without those that are "N/A"."""
    return [one[WHOLE[name]] for one in chat["dialog_ratings"] if isinstance(one[WHOLE[name]], int)]


def correlation(first: Any, second: Any) -> dict[str, Any]:
    """Spearman's correlation with its interval, over the chats that have both values."""
    pairs = pd.DataFrame({"first": first, "second": second}, dtype=float).dropna()
    if len(pairs) < 8 or pairs.nunique().min() < 2:
        return {"rho": None, "chats": len(pairs)}
    data, rng = tuple(pairs.to_numpy().T), np.random.default_rng(0)
    drawn = bootstrap(
        data, lambda a, b: spearmanr(a, b)[0], paired=True, n_resamples=2000, method="percentile", rng=rng
    )
    interval = np.nanquantile(drawn.bootstrap_distribution, [0.025, 0.975]).round(2).tolist()
    return {"rho": round(float(spearmanr(*data)[0]), 2), "interval": interval, "chats": len(pairs)}


def figures(chats: list[dict[str, Any]], judged: pd.DataFrame) -> dict[str, Any]:
    """Each numeric feature against each of the people's ratings, and the raters against each other."""
    people = {"replies": [mean(turn["overall impression"] for turn in chat["turns"]) for chat in chats]}
    found: dict[str, Any] = {"raters": {}}
    for name in WHOLE:
        given = [ratings(chat, name) for chat in chats]
        people[name] = [mean(each) if each else np.nan for each in given]
        pairs = [(each[0], mean(each[1:])) for each in given if len(each) > 1]
        found["raters"][name] = correlation([one for one, _ in pairs], [rest for _, rest in pairs])
    for feature, values in judged.select_dtypes(["number", "bool"]).astype(float).items():
        found[str(feature)] = {name: correlation(values, rated) for name, rated in people.items()}
        found[str(feature)]["range"] = values.quantile([0, 0.5, 1]).round(3).tolist()
    return found


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="ConTurE's data.json")
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--replies", type=Path, help="keep the model's replies in this file")
    parser.add_argument("--first", type=int, default=0, help="the chat to start from")
    parser.add_argument("--chats", type=int, default=36, help="how many")
    options = parser.parse_args()
    try:
        chats = json.loads(options.file.read_bytes())[options.first :][: options.chats]
        records = [record(chat) for chat in chats]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"{options.file} cannot be read as ConTurE's data.json: {error!r}") from error
    store = ReplyFile(options.replies) if options.replies else {}
    model, rows = Recorded(options.model, store, partial(load_model, options.model)), []
    for chat, text in zip(chats, records, strict=True):
        rows.append(judged_features(model, text))
        print(chat["dialog_id"], json.dumps(rows[-1]), file=sys.stderr, flush=True)
    found = {"model": options.model} | figures(chats, pd.DataFrame(rows))
    print(json.dumps(found, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
