import plotly.graph_objects as go
import pytest

from tahi_nb.analysis.plot_style import GREY, PALETTE, arm_colour, template
from tahi_nb.core.errors import TahiError


def test_arms_have_distinct_colours_whatever_their_order():
    arms = ["weight", "baseline", "context", "full", "enforce"]
    colours = [arm_colour(arm, arms) for arm in arms]
    assert len(set(colours)) == 5 and colours[1] == GREY
    assert colours == [arm_colour(arm, sorted(arms) * 2) for arm in arms]
    with pytest.raises(TahiError, match="Did you mean 'full'"):
        arm_colour("ful", arms)


def test_a_figure_takes_the_template():
    assert go.Figure(layout={"template": template()}).layout.template.layout.colorway == PALETTE
