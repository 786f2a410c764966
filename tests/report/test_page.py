import base64
import io
import re
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.image import imread

from leastaction.report.figures import canvas, picture
from leastaction.report.page import Listing, Page, Picture, Section

MARKUP = '<b title="x">&'
BAD_MATHTEXT = r"cost $\nosuch_$ net"


def test_every_kind_of_text_is_escaped():
    blocks = [MARKUP, Listing(MARKUP, MARKUP, [MARKUP], [[MARKUP]]), Picture(MARKUP, MARKUP, b"")]
    html = Page(MARKUP, MARKUP, [Section(MARKUP, blocks)] * 3).html()
    assert "<b " not in html
    assert html.count("&lt;b title=&#34;x&#34;&gt;&amp;") == 3 + 3 * 10


def test_cells_are_rounded_only_if_they_are_floats():
    row = [np.float64(1 / 3), np.int64(1234567), None, "0.50"]
    html = Page("", "", [Section("", [Listing("t", "", "abcd", [row])])]).html()
    assert re.findall(r"<td.*?>(.*?)</td>", html) == ["0.3333", "1234567", "", "0.50"]


def test_a_ragged_table_is_refused():
    with pytest.raises(ValueError, match="2 cells"):
        Listing("t", "", ["a", "b"], [[1]])


def test_a_figure_is_embedded_and_nothing_else_is_loaded():
    figure, _ = canvas(width=4, height=2)
    html = Page("", "", [Section("", [picture("f", "", figure)])]).html()
    (source,) = re.findall(r'(?:src|href)="(.*?)"', html)
    png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
    assert imread(io.BytesIO(png)).shape[:2] == (300, 600)


def test_no_text_is_read_as_mathtext_and_no_setting_changes():
    before = dict(mpl.rcParams)
    figure, (left, right) = canvas(1, 2)
    left.bar(["a", "b", BAD_MATHTEXT], [1, 2, 3], label=BAD_MATHTEXT)
    left.set(title=BAD_MATHTEXT, xlabel=BAD_MATHTEXT, ylabel=BAD_MATHTEXT)
    left.legend()
    right.loglog([2, 5], [1e-6, 1])
    picture("f", "", figure)
    assert "10⁻⁶" in [label.get_text() for label in right.get_yticklabels()]
    assert "3" in [label.get_text() for label in right.get_xticklabels(minor=True)]
    assert dict(mpl.rcParams) == before


def test_pyplot_is_not_imported():
    code = (
        "import sys; from leastaction.report.figures import *; picture('', '', canvas()[0]);"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
