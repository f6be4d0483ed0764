"""A bar chart as SVG: a panel for each workload, each on its own scale."""

from xml.etree.ElementTree import Element, SubElement, tostring

_COLOURS = ("#1f6feb", "#d9822b", "#adb5bd")
_ROW, _LEFT, _LONGEST, _WIDTH = 22, 130, 460, 680


def bar_chart(panels: dict[str, dict[str, float]]) -> str:
    height = _ROW * sum(len(bars) + 2 for bars in panels.values())
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}")
    svg.set("style", "font: 13px sans-serif")

    def add(tag: str, text: str = "", **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        SubElement(svg, tag, named).text = text

    add("rect", width=_WIDTH, height=height, fill="white")
    y = 0
    for title, bars in panels.items():
        y += _ROW
        add("text", title, x=12, y=y, font_weight="bold")
        for (label, value), colour in zip(bars.items(), _COLOURS, strict=False):
            y += _ROW
            length = round(_LONGEST * value / max(bars.values()))
            add("text", label, x=_LEFT - 8, y=y, text_anchor="end")
            add("rect", x=_LEFT, y=y - 13, width=length, height=17, fill=colour)
            add("text", f"{value:,.0f}", x=_LEFT + length + 6, y=y)
        y += _ROW
    return tostring(svg, encoding="unicode") + "\n"
