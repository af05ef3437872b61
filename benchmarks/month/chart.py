"""The README's chart. Its colours are mid-tones on no background, so that it reads on light and on dark."""

from collections.abc import Mapping

from benchmarks.month.score import GATE, Score

WIDTH, LEFT, LONGEST, TOP, ROW, BAR = 760, 130, 420, 64, 34, 20
TEXT, USEFUL, WASTED = "#77808b", "#1f9d74", "#dd7a3b"


def chart(scores: Mapping[str, Score]) -> str:
    """The longest bar would dwarf the rest, so it may be drawn broken off."""
    *_, second, most = sorted(each.wakes for each in scores.values())
    scale = LONGEST / min(most, second * 4 / 3)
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
        end = LEFT + min(score.wakes * scale, LONGEST)
        pieces = [(LEFT + useful, end)]
        if score.wakes * scale > LONGEST + 1:
            pieces = [(LEFT + useful, end - 54), (end - 48, end - 42), (end - 36, end - 30), (end - 24, end)]
        marks += [
            _text(LEFT - 10, top + 15, name, f'text-anchor="end" {weight}'),
            _box(LEFT, top, useful, BAR, USEFUL),
            *(_box(left, top, right - left, BAR, WASTED) for left, right in pieces),
            _text(end + 8, top + 15, label, weight),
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
