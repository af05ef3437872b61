"""The README's chart. Its colours are mid-tones on no background, so that it reads on light and on dark."""

from collections.abc import Mapping

from benchmarks.month.score import GATE, Score

WIDTH, LEFT, LONGEST, TOP, ROW, BAR = 720, 130, 400, 64, 34, 20
TEXT, USEFUL, WASTED = "#77808b", "#1f9d74", "#dd7a3b"


def chart(scores: Mapping[str, Score]) -> str:
    scale = LONGEST / max(each.wakes for each in scores.values())
    marks = [
        _text(0, 18, "Agent wakes in a simulated month", 'font-size="16" font-weight="600"'),
        _box(LEFT, 34, 12, 12, USEFUL),
        _text(LEFT + 18, 45, "for a defect"),
        _box(LEFT + 120, 34, 12, 12, WASTED),
        _text(LEFT + 138, 45, "wasted"),
    ]
    for place, (name, score) in enumerate(scores.items()):
        top, useful = TOP + place * ROW, (score.wakes - score.wasted) * scale
        weight = 'font-weight="700"' if name == GATE else ""
        label = f"{score.wakes / score.months:,.0f} wakes, {score.wasted / score.months:,.0f} wasted"
        marks += [
            _text(LEFT - 10, top + 15, name, f'text-anchor="end" {weight}'),
            _box(LEFT, top, useful, BAR, USEFUL),
            _box(LEFT + useful, top, score.wasted * scale, BAR, WASTED),
            _text(LEFT + score.wakes * scale + 8, top + 15, label, weight),
        ]
    height = TOP + len(scores) * ROW
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'role="img" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="14" fill="{TEXT}">'
    )
    return "\n".join((opening, "<title>Agent wakes in a simulated month</title>", *marks, "</svg>\n"))


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}'.rstrip() + f">{words}</text>"


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'
