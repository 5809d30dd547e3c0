import re
from xml.etree import ElementTree

import numpy as np

from dosefit.report.drawing import plot, svg


def test_a_line_is_drawn_at_its_values_and_broken_at_a_gap():
    line = plot.line("<b>", [0, 5, np.nan, 8, 10], [0, 100, np.nan, 50, 50], plot.RED)
    panel = plot.Panel("y & z", [line], 194, {"range": [0, 100]})
    figure = plot.figure("A <title>", "", "", panel, x_axis={"range": [0, 10]})
    root = ElementTree.fromstring(svg.picture(figure))
    inner = root.find(".//svg")
    steps = re.findall(r"(m?)(-?\d+) ?(-?\d+)", inner.find("path").get("d").replace(" 0 0", ""))
    size = float(inner.get("width")), float(inner.get("height"))
    shares = np.cumsum([(int(dx), int(dy)) for _, dx, dy in steps], axis=0) / size
    np.testing.assert_allclose(shares, [[0, 1], [0.5, 0], [0.8, 0.5], [1, 0.5]], atol=0.005)
    assert [move for move, _, _ in steps] == ["m", "", "m", ""]
    assert {"<b>", "y & z", "100"} <= {text.text for text in root.iter("text")}
