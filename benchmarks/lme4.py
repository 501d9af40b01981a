"""The mixed models' estimates against those of R's lme4, on the same synthetic studies.

It needs Rscript with lmerTest (Debian: r-cran-lmertest). R is given each study's plain table and a formula in its own
words, so the coding of factors and the choice of random slopes are checked as well as the fit.
"""

import argparse
import json
import subprocess
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from factorial_studies import SCENARIOS, factorial_study

from tahi_nb.analysis.stats.mixed import mixed_model

BY_TASK = "(1 + model * adapts || task)"
FORMULAS = {  # without growth, and with it
    "between": (
        f"model * adapts + age + (1 | participant) + {BY_TASK}",
        f"model * adapts * session + age + (1 + session || participant) + {BY_TASK}",
    ),
    "mixed": (
        f"model * adapts + (1 + adapts || participant) + {BY_TASK}",
        f"model * adapts * session + (1 + adapts * session || participant) + {BY_TASK}",
    ),
    "within": (
        f"model * adapts + (1 + model * adapts || participant) + {BY_TASK}",
        f"model * adapts * session + (1 + model * adapts * session || participant) + {BY_TASK}",
    ),
    "arms": (
        "b + c + (1 | participant) + (1 + in_a + in_b + in_c || task)",
        "(b + c) * session + (1 + session || participant) + (1 + in_a + in_b + in_c || task)",
    ),
}
SCRIPT = """
suppressMessages(library(lmerTest))
jobs <- read.csv("jobs.csv")
fits <- lapply(seq_len(nrow(jobs)), function(at) {
  d <- read.csv(jobs$file[at])
  if ("arm" %in% names(d)) {
    for (level in c("a", "b", "c")) d[[paste0("in_", level)]] <- as.numeric(d$arm == level)
    d$b <- d$in_b - 1 / 3; d$c <- d$in_c - 1 / 3
  } else {
    d$model <- (d$model == "large") - 0.5; d$adapts <- (d$adapts == "yes") - 0.5
  }
  d$session <- d$session - mean(d$session)
  d$age <- d$age - mean(d$age, na.rm = TRUE); d$age[is.na(d$age)] <- 0
  fit <- suppressWarnings(suppressMessages(lmer(as.formula(paste("score ~", jobs$formula[at])), d)))
  found <- summary(fit)$coefficients[-1, , drop = FALSE]
  data.frame(job = at - 1, name = rownames(found), r_estimate = found[, 1], r_se = found[, 2], r_df = found[, 3])
})
write.csv(do.call(rbind, fits), "fits.csv", row.names = FALSE)
"""


def r_name(term: str, contrast: str) -> str:
    """R's name for a coefficient, with its parts sorted."""
    parts = {"growth": "session", "arm": "b" if "b − a" in contrast else "c"}
    return ":".join(sorted(parts.get(part, part) for part in term.split(" × ")))


def measure(runs: int, seed: int = 0) -> dict[str, Any]:
    """The largest differences, in R's standard errors, over every coefficient of `runs` studies of each kind."""
    random, jobs, ours = np.random.default_rng(seed), [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, people, _ in product(FORMULAS, (5, 30), range(runs)):
            scenario, file = SCENARIOS[name], f"{len(jobs)}.csv"
            (table := factorial_study(scenario, people, random)).to_csv(Path(folder, file), index=False)
            for growth, formula in zip((None, "session"), FORMULAS[name], strict=True):
                terms = mixed_model(table, "score", scenario.factors, ["age"] * scenario.covariate, growth)
                terms = terms[terms["F"].isna()]
                ours.append(terms.assign(job=len(jobs), name=list(map(r_name, terms["term"], terms["contrast"]))))
                jobs.append({"file": file, "formula": formula})
        pd.DataFrame(jobs).to_csv(Path(folder, "jobs.csv"), index=False)
        Path(folder, "fit.R").write_text(SCRIPT)
        subprocess.run(["Rscript", "fit.R"], cwd=folder, check=True)
        theirs = pd.read_csv(Path(folder, "fits.csv"))
    theirs["name"] = [":".join(sorted(name.split(":"))) for name in theirs["name"]]
    both = pd.concat(ours).merge(theirs, on=["job", "name"], how="outer", validate="1:1")
    gaps = {name: (both[name] - both[f"r_{name}"]).abs() / both["r_se"] for name in ("estimate", "se")}
    return {
        "models": len(jobs),
        "coefficients": len(both),
        "lacking": int(both[["estimate", "r_estimate", "se"]].isna().any(axis=1).sum()),
        **{f"{name}_gap": {"median": gap.median(), "largest": gap.max()} for name, gap in gaps.items()},
        "df_over_satterthwaite": dict((both["df"] / both["r_df"]).quantile([0.05, 0.5, 0.95]).round(2)),
    }


def main() -> None:
    """Print the differences."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="studies of each kind and size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", help="not used: the studies are synthetic")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.runs, arguments.seed), indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
