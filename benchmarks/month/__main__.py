"""Compare gate with three simpler watchers over simulated months: python -m benchmarks.month"""

import argparse
import statistics
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.markdown import table
from benchmarks.month.chart import chart
from benchmarks.month.score import CAREFUL, GATE, WATCHERS, Score, play
from benchmarks.month.world import MINUTE, MIXES

Results = dict[str, dict[str, Score]]  # By mix, then by watcher.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="months for each mix")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--chart", type=Path, help="where to draw the first mix, as SVG")
    given = parser.parse_args()

    seeds = range(given.first_seed, given.first_seed + given.seeds)
    with ProcessPoolExecutor() as pool:
        played = pool.map(partial(play, seeds=seeds, days=given.days), MIXES)
        results = {mix.name: scores for mix, scores in zip(MIXES, played, strict=True)}
    print(_shares(results), _details(results), _waste(results), sep="\n\n")
    if given.chart:
        given.chart.write_text(chart(results[MIXES[0].name]))


def _shares(results: Results) -> str:
    def share(ours: int, theirs: int) -> str:
        return f"{ours / theirs:.1%}" if theirs else f"{ours} against 0"

    rows = (
        (mix, share(each[GATE].wakes, each[CAREFUL].wakes), share(each[GATE].wasted, each[CAREFUL].wasted))
        for mix, each in results.items()
    )
    return table(("Mix", "gate's wakes, of the careful wrapper's", "Wasted wakes, likewise"), rows)


def _details(results: Results) -> str:
    def delays(score: Score) -> str:
        if not score.delays:
            return ""
        return f"{statistics.median(score.delays) / MINUTE:.0f} / {max(score.delays) / MINUTE:.0f}"

    rows = (
        (
            mix if place == 0 else "",
            name,
            f"{each.wakes / each.months:,.1f}",
            f"{each.wasted / each.months:,.1f}",
            f"{each.sent / each.months / 1000:,.0f}",
            f"{each.missed} of {each.lasting}",
            delays(each),
        )
        for mix, scores in results.items()
        for place, (name, each) in enumerate(scores.items())
    )
    titles = ("Wakes", "Wasted", "KB sent", "Lasting defects missed", "Minutes to wake, median / longest")
    return table(("Mix", "Watcher", *titles), rows)


def _waste(results: Results) -> str:
    waste = {name: sum((each[name].waste for each in results.values()), Counter[str]()) for name in WATCHERS}
    causes = sorted({cause for each in waste.values() for cause in each})
    rows = ((cause, *(f"{each[cause]:,}" for each in waste.values())) for cause in causes)
    return table(("Wasted on, in all months", *WATCHERS), rows)


if __name__ == "__main__":
    main()
