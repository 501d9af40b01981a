"""Plain figures, and scripted models for chart tasks: `python:charting:small` and `python:charting:capable`."""

import json
import re

from scripted import Scripted

from tahi_nb.models.protocol import Reply

TABLE = "town,rain\nAyr,90\nEly,45\nRye,70\n"


def svg_bars(values=(90, 45, 70), colours=("#0072b2",) * 3, legend=None, title="Rain by town", css="", more=""):
    """A bar chart with no telling class names, styled by CSS. `legend` is where its first swatch stands."""
    towns = list(enumerate(zip(("Ayr", "Ely", "Rye"), values, colours, strict=True)))
    parts = [f'<text x="250" y="25" class="a">{title}</text>'] * bool(title)
    for at, (town, value, colour) in towns:
        parts.append(
            f'<rect x="{100 + 110 * at}" y="{280 - 2 * value}" width="70" height="{2 * value}" fill="{colour}"/>'
        )
        parts.append(f'<text x="{135 + 110 * at}" y="298">{town}</text>')
        if legend:
            x, y = (legend[0] + 70 * at, legend[1]) if legend[1] < 70 else (legend[0], legend[1] + 20 * at)
            parts.append(f'<rect x="{x}" y="{y}" width="12" height="12" fill="{colour}"/>')
            parts.append(f'<text x="{x + 17}" y="{y + 11}" style="text-anchor:start">{town}</text>')
    for value in (0, 50, 100):
        parts.append(f'<text x="72" y="{284 - 2 * value}" style="text-anchor:end">{value}</text>')
    parts.append('<path d="M80,80V280H420" fill="none" stroke="#000"/><text x="250" y="325">Town</text>')
    parts.append('<text transform="translate(30,180) rotate(-90)">Rain (mm)</text>')
    style = f"text {{ font: 12px sans-serif; text-anchor: middle; fill: #222 }} .a {{ font-size: 18px }} {css}"
    return f'<html><style>{style}</style><svg width="520" height="340">{"".join(parts)}{more}</svg></html>'


def div_bars(values=(90, 45, 70)):
    """A bar chart of boxes, with no SVG and no axis."""
    rows = "".join(
        f'<div style="display:flex;margin:6px"><span style="width:50px">{town}</span>'
        f'<div style="background:teal;width:{3 * value}px;height:20px"></div><span>{value}</span></div>'
        for town, value in zip(("Ayr", "Ely", "Rye"), values, strict=True)
    )
    return f'<div style="font:14px sans-serif"><h2>Rain by town</h2>{rows}</div>'


def _least(schema):
    """A value for each required key: the first allowed, or the last of a flag's two."""
    schema = schema.get("anyOf", [schema])[0]
    parts = {key: schema["properties"][key] for key in schema["required"]}
    return {
        key: part.get("const", part.get("enum", [False if key != "title" else "A chart"])[0])
        for key, part in parts.items()
    }


class Small(Scripted):
    """Writes the plainest spec that its schema allows."""

    small = True

    def generate(self, request, on_text=None, stop=None):
        reply = super().generate(request, on_text, stop)
        return Reply(json.dumps(_least(request.schema))) if "chart spec" in str(request.messages) else reply


class Breathless(Small):
    """Runs out of tokens halfway through a spec, once the person has said "[cut]"."""

    def generate(self, request, on_text=None, stop=None):
        reply, said = super().generate(request, on_text, stop), str(request.messages)
        cut = "chart spec" in said and "[cut]" in said
        return Reply(reply.text[: len(reply.text) // 2], "length") if cut else reply


class Capable(Scripted):
    """Writes a page in a code fence, with larger text once it is told that the text is too small."""

    def generate(self, request, on_text=None, stop=None):
        reply, last = super().generate(request, on_text, stop), request.messages[-1]["content"]
        if request.schema:
            return reply
        page = svg_bars(css="text { font-size: 15px }" * ("it should be at least 14" in last))
        return Reply(f"Here it is:\n```html\n{page}\n```")


def small():
    return Small()


def capable():
    return Capable()


class Forgetful(Scripted):
    """Draws every page from scratch, whatever the person did to the last, by the words of the latest request."""

    def page(self, said):
        asked = [line for line in said.splitlines() if line.startswith("- ") and "[" in line][-1:] or [""]
        page = svg_bars(
            title="Rain" if "[short]" in asked[0] else "Rain by town", css="text { fill: #111 }" * bool(asked[0])
        )
        if "[sorted]" in asked[0]:
            page = svg_bars((90, 70, 45)).replace("Ely", "@").replace("Rye", "Ely").replace("@", "Rye")
        if "[dots]" in asked[0]:
            page = re.sub(r'<rect x="(\d+)" y="(\d+)" width="70" height="\d+"', r'<circle cx="\1" cy="\2" r="5"', page)
        return page[:300] if "[cut]" in asked[0] else "I cannot." if "[refuse]" in asked[0] else page

    def generate(self, request, on_text=None, stop=None):
        last = request.messages[-1]
        if request.tools:
            said = "\n".join(f"- {line}" for message in request.messages for line in message["content"].splitlines())
            said = "\n".join(line for line in said.splitlines() if re.search(r"\[(short|sorted|dots)]", line))
            call = {"id": "1", "name": "write", "arguments": {"file": "chart.html", "text": self.page(said)}}
            return Reply("Done.") if last["role"] == "tool" else Reply("", calls=[call])
        return super().generate(request, on_text, stop) if request.schema else Reply(self.page(last["content"]))


class ForgetfulCaller(Forgetful):
    tools = True
