"""The speed-ups as a bar chart in SVG."""

from html import escape

_LABELS, _BARS, _ROW = 330, 360, 30


def bar_chart(speedups):
    scale, height = _BARS / max(speedups.values()), _ROW * (len(speedups) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LABELS + _BARS + 70}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for row, (what, ratio) in enumerate({"lfx `Graph.from_payload`": 1, **speedups}.items()):
        top, width, fill = _ROW * row + _ROW // 2, ratio * scale, "#2a6fb0" if row else "#999"
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 19}" text-anchor="end">{escape(what.replace("`", ""))}</text>',
            f'<rect x="{_LABELS}" y="{top + 4}" width="{width:.0f}" height="22" fill="{fill}"/>',
            f'<text x="{_LABELS + width + 6:.0f}" y="{top + 19}">{ratio:.1f}&#215;</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
