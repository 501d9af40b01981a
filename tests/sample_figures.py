"""Small synthetic figures, written as different tools write them."""

from tahi_nb.core import events as ev
from tahi_nb.domains.charts.spec.pages import draw
from tahi_nb.domains.charts.spec.specs import Spec
from tahi_nb.inputs.datasets import read_dataset
from tahi_nb.workspace.study_folder import Workspace

RAIN = "city,season,rain\nOslo,wet,80\nOslo,dry,40\nLima,wet,20\nLima,dry,5\nPune,wet,150\nPune,dry,10\n"

# One line, with entities, tspans, classes, nested transforms, and a viewBox that is half of the size on the page.
MINIFIED = (
    "<svg xmlns='http://www.w3.org/2000/svg' width='600' height='400' viewBox='0 0 300 200' font-size='8'>"
    "<style>.wet{fill:#4c78a8}.dry{fill:#f58518!important}.title{font:bold 12px serif}</style>"
    "<text class='title' x='90' y='16'>Rain &amp; CO<tspan font-size='7' dy='2'>2</tspan><tspan dy='-2'> by city"
    "</tspan></text><g transform='translate(40,170) scale(2,-2)'><rect class='wet' width='15' height='50'/>"
    "<rect class='dry' x='20' width='15' height='30'/><rect class='wet' x='60' width='15' height='60'/>"
    "<rect class='dry' x='80' width='15' height='10'/></g>"
    "<text transform='rotate(-90)' x='-130' y='20'>Rain&#160;(mm)</text>"
    "<g transform='translate(250,90) rotate(90) scale(.5)'><g class='legend' transform='rotate(-90) scale(2)'>"
    "<rect class='wet' width='8' height='8'/><text x='12' y='7'>wet</text>"
    "<rect class='dry' y='12' width='8' height='8'/><text x='12' y='19'>dry</text></g></g></svg>"
)

DIVS = """<!DOCTYPE html>
<html><head><title>Rain</title><style>
  :root { --wet: #4c78a8 }
  body { font: 14px sans-serif }
  .row { display: flex; gap: 30px; align-items: center }
  .bar { height: 30px; margin: 8px 0; background: var(--wet) }
  .swatch { display: inline-block; width: 12px; height: 12px }
</style></head><body>
<h1>Rain in <b>three</b> cities</h1>
<p class=subtitle>Synthetic figures<br>in millimetres
<div class="row">
  <div class="plot">
    <div class="bar" style="width: 200px"></div>
    <div class="bar" style="width: 120px; background: #f58518"></div>
    <div class="bar" style="width: 320px"></div>
  </div>
  <div class="legend">
    <div class="legend-item"><span class="swatch" style="background: #4c78a8"></span> wet</div>
    <div class="legend-item"><span class="swatch" style="background: #f58518"></span> dry</div>
  </div>
</div>
</body></html>
"""

# Sizes in points, styles inline, and letters as outlines that later texts share.
MATPLOTLIB = """<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "http://www.w3.org/Graphics/SVG/1.1/DTD/svg11.dtd">
<svg xmlns:xlink="http://www.w3.org/1999/xlink" width="300pt" height="200pt" viewBox="0 0 300 200"
 xmlns="http://www.w3.org/2000/svg">
 <defs><style type="text/css">*{stroke-linejoin: round}</style></defs>
 <g id="figure_1">
  <g id="patch_1"><path d="M 0 200 L 300 200 L 300 0 L 0 0 z" style="fill: #ffffff"/></g>
  <g id="axes_1">
   <g id="patch_2"><path d="M 50 170 L 90 170 L 90 60 L 50 60 z" style="fill: #1f77b4"/></g>
   <g id="patch_3"><path d="M 150 170 L 190 170 L 190 90 L 150 90 z" style="fill: #1f77b4"/></g>
   <g id="matplotlib.axis_1">
    <g id="text_1">
     <!-- I -->
     <g transform="translate(110 190) scale(0.1 -0.1)">
      <defs><path id="Sans-49" d="M 0 0 L 0 70 L 30 70 L 30 0 z"/></defs><use xlink:href="#Sans-49"/>
     </g>
    </g>
   </g>
   <g id="text_2">
    <!-- II -->
    <g transform="translate(110 24) scale(0.14 -0.14)">
     <use xlink:href="#Sans-49"/><use xlink:href="#Sans-49" x="50"/>
    </g>
   </g>
   <g id="legend_1">
    <g id="patch_4"><path d="M 230 110 L 250 110 L 250 103 L 230 103 z" style="fill: #1f77b4"/></g>
    <g id="text_3">
     <!-- I -->
     <g transform="translate(258 110) scale(0.1 -0.1)"><use xlink:href="#Sans-49"/></g>
    </g>
   </g>
  </g>
 </g>
</svg>
"""


def vega():
    """A page as the small models' driver draws it, with its spec."""
    return draw(Spec(mark="bar", x="city", y=("rain",), color="season", title="Rain"), read_dataset(RAIN))


def agent_writes(session, text, file="chart.html"):
    """Log `text` as the agent's next version of `file`."""
    state = session.state
    wrote = ev.Wrote(file=file, text=text, base=head.id if (head := state.head(file)) else None)
    Workspace(session._workspace.folder).record(state, "agent", wrote)
    return wrote.id
