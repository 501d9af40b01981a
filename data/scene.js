// Run in the rendered page by domains/charts/checking/browser: every visible text and shape, in painting order and page pixels.
() => {
  const MOST = 20000;
  const PHRASE = new Set("a abbr b code em i mark small strong sub sup u".split(" "));
  const SKIP = new Set("head script style defs clipPath mask marker pattern symbol title desc metadata".split(" "));
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map();
  const [texts, shapes, painted] = [[], [], []];
  let pictures = 0;

  /** A computed colour as [r, g, b, alpha]; null for none, and "?" for a gradient or a pattern. */
  function paint(css, opacity = 1) {
    if (!css || css === "none") return null;
    if (css.startsWith("url")) return "?";
    if (!known.has(css)) {
      const plain = /^rgba?\(/.test(css) && css.match(/[\d.]+/g).map(Number);
      if (!plain) {
        pen.clearRect(0, 0, 1, 1);
        pen.fillStyle = css;
        pen.fillRect(0, 0, 1, 1);
      }
      const [r, g, b, a = 1] = plain || [...pen.getImageData(0, 0, 1, 1).data].map((v, i) => (i < 3 ? v : v / 255));
      known.set(css, [r, g, b, a]);
    }
    const [r, g, b, a] = known.get(css);
    return a * opacity < 0.02 ? null : [r, g, b, a * opacity];
  }

  const over = (top, under) =>
    top === "?" || (under === "?" && top[3] < 1)
      ? "?"
      : [0, 1, 2].map((i) => top[i] * top[3] + (top[3] < 1 ? under[i] * (1 - top[3]) : 0));
  const hex = (c) =>
    c && c !== "?"
      ? `#${c
          .slice(0, 3)
          .map((v) => Math.round(v).toString(16).padStart(2, "0"))
          .join("")}`
      : c || "";
  const sides = (r) => [r.left, r.top, r.right, r.bottom];
  const at = (m, x, y) => [m.a * x + m.c * y + m.e, m.b * x + m.d * y + m.f];
  const corners = (m, x, y, w, h) => [at(m, x, y), at(m, x + w, y), at(m, x + w, y + h), at(m, x, y + h)];
  const around = (points) => [Math.min, Math.max].flatMap((f) => [0, 1].map((i) => f(...points.map((p) => p[i]))));
  const meet = (a, b) => a.map((v, i) => (i < 2 ? Math.max : Math.min)(v, b[i]));
  const fills = (el, x, y) => el.isPointInFill(new DOMPoint(...at(el.getScreenCTM().inverse(), x, y)));

  /** The ends of a path's segments, as one list for each stroke of the pen. */
  function strokes(d) {
    const sizes = { m: 2, l: 2, t: 2, h: 1, v: 1, c: 6, s: 4, q: 4, a: 7 };
    const all = [];
    let [x, y] = [0, 0];
    for (const [, letter, rest] of d.matchAll(/([mlthvcsqaz])([^mlthvcsqaz]*)/gi)) {
      const op = letter.toLowerCase();
      const numbers = (rest.match(/-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?/gi) || []).map(Number);
      if (op === "z" && all.length) [x, y] = all.at(-1)[0];
      for (let end = sizes[op]; end <= numbers.length; end += sizes[op]) {
        const [dx, dy] = letter === op ? [x, y] : [0, 0];
        if (op !== "v") x = dx + numbers[end - (op === "h" ? 1 : 2)];
        if (op !== "h") y = dy + numbers[end - 1];
        if (!all.length || (op === "m" && end === 2)) all.push([]);
        all.at(-1).push([x, y]);
      }
    }
    return all;
  }

  function outline(el, box, filled) {
    const [w, h] = [box[2] - box[0], box[3] - box[1]];
    const tag = el.localName;
    if (tag === "rect") return { form: filled ? "rect" : "rule" };
    if (tag === "circle" || tag === "ellipse") return { form: "dot" };
    if (tag === "use") return { form: Math.min(w, h) < 1 ? "rule" : "dot" };
    const d = tag === "path" ? el.getAttribute("d") || "" : "";
    const listed =
      tag === "line"
        ? [
            [el.x1, el.y1],
            [el.x2, el.y2],
          ].map((p) => p.map((v) => v.baseVal.value))
        : null;
    const m = el.getScreenCTM();
    const runs = (tag === "path" ? strokes(d) : [listed || [...el.points].map((p) => [p.x, p.y])]).map((run) =>
      run.map((p) => at(m, ...p)),
    );
    const points = runs.flat();
    const curved = /[acsq]/i.test(d);
    const level = (run) => run.every((p, i) => !i || p.some((v, k) => Math.abs(v - run[i - 1][k]) < 0.01));
    if (Math.min(w, h) < 0.01 && points.length > 4) return { form: "line", points };
    if (!filled && !curved && runs.every((run) => run.length <= 5 && level(run))) return { form: "rule", runs };
    if (filled && points.length <= 5 && !curved && runs.every(level)) return { form: "rect" };
    const near = [0.1, 0.9].flatMap((u) => [0.1, 0.9].map((v) => [box[0] + u * w, box[1] + v * h]));
    if (filled && curved && points.length <= 12 && near.every((p) => fills(el, ...p))) return { form: "rect" };
    const round = curved && points.length <= 10 && !/[lhv]/i.test(d) && Math.abs(w - h) < 0.1 * w;
    if (round || (Math.max(w, h) <= 24 && Math.abs(w - h) < 0.3 * w)) return { form: "dot", curved };
    return { form: filled ? "area" : "line", points, curved };
  }

  function svgShape(el, style, given) {
    const box = sides(el.getBoundingClientRect());
    const flat = el.localName === "line" || Math.min(box[2] - box[0], box[3] - box[1]) < 0.01;
    const fill = flat ? null : paint(style.fill, given.opacity * style.fillOpacity);
    const stroke = Number.parseFloat(style.strokeWidth)
      ? paint(style.stroke, given.opacity * style.strokeOpacity)
      : null;
    if (!(fill || stroke) || (box[2] === box[0] && box[3] === box[1])) return;
    const shape = { box, fill, stroke, hints: given.hints, ...outline(el, box, Boolean(fill)) };
    if (shape.form === "dot" && !fill && style.strokeDasharray !== "none" && box[2] - box[0] > 50) shape.form = "wedge";
    shapes.push(shape);
    if (fill) painted.push({ el, shape });
  }

  function htmlShape(el, style, given) {
    const box = sides(el.getBoundingClientRect());
    const [w, h] = [box[2] - box[0], box[3] - box[1]];
    const fill = style.backgroundImage === "none" ? paint(style.backgroundColor, given.opacity) : "?";
    const whole = el === document.body || el === document.documentElement;
    if (!fill || !(whole || w * h)) return;
    const round = Math.abs(w - h) < 1 && Number.parseFloat(style.borderTopLeftRadius) >= Math.min(w / 2, 50);
    const form = style.backgroundImage.includes("conic")
      ? "wedge"
      : round
        ? "dot"
        : Math.min(w, h) <= 1
          ? "rule"
          : "rect";
    const shape = { box: whole ? [-1e6, -1e6, 1e6, 1e6] : box, fill, stroke: null, hints: given.hints, form };
    if (!whole) shapes.push(shape);
    painted.push({ el, shape });
  }

  function behind(x, y) {
    let colour = [255, 255, 255];
    for (const { el, shape } of painted) {
      const [l, t, r, b] = shape.box;
      if (x >= l && x <= r && y >= t && y <= b && (!el.isPointInFill || fills(el, x, y)))
        colour = over(shape.fill, colour);
    }
    return colour;
  }

  function addText(text, quad, style, ink, size, angle, given, halo) {
    const box = around(quad);
    const [l, t, r, b] = given.clip;
    if (!text.trim() || !ink || size < 0.5 || r - l <= 1 || b - t <= 1) return;
    const ground = halo ? over(halo, [255, 255, 255]) : behind((box[0] + box[2]) / 2, (box[1] + box[3]) / 2);
    texts.push({
      text: text.replace(/\s+/g, " ").trim(),
      box,
      quad,
      size: Math.round(size * 10) / 10,
      angle: Math.round(angle),
      bold: style.fontWeight >= 600,
      family: style.fontFamily,
      colour: hex(over(ink, ground)),
      ground: hex(ground),
      cut: Math.max(l - box[0], t - box[1], box[2] - r, box[3] - b) > 1.5,
      hints: given.hints,
    });
  }

  /** A font's box is taller than its letters, and lines may share that margin without touching. */
  function svgText(el, given, outlined) {
    const { x, y, width, height } = el.getBBox();
    const m = el.getScreenCTM();
    const spans = [...el.querySelectorAll("tspan, textPath")];
    const inner = outlined ? el.querySelector("use") : (spans.find((one) => one.textContent === el.textContent) ?? el);
    const style = getComputedStyle(inner);
    const size = outlined ? 100 : Number.parseFloat(style.fontSize); // matplotlib's glyphs are 100 units to the em
    const trim = outlined ? 0 : 0.2 * size;
    const lines = [...el.childNodes].map(
      (n) => (n.matches?.("[x], [dy]") ? " " : "") + (n.localName === "title" ? "" : n.textContent),
    );
    const haloed = style.paintOrder.startsWith("stroke") && Number.parseFloat(style.strokeWidth) >= 2;
    addText(
      outlined || lines.join(""),
      corners(m, x, y + trim, width, height - 2 * trim),
      style,
      paint(style.fill, given.opacity * style.fillOpacity),
      size * Math.hypot(m.c, m.d),
      (Math.atan2(m.b, m.a) * 180) / Math.PI + (style.writingMode.startsWith("vertical") ? 90 : 0),
      given,
      haloed && paint(style.stroke),
    );
  }

  const speaks = (el) => [...el.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const inLine = (el) => PHRASE.has(el.localName) || (el.localName === "span" && speaks(el.parentNode));
  const spoken = (el) =>
    [...el.childNodes].flatMap((n) =>
      n.nodeType === 3 || n.localName === "br" ? [n] : n.nodeType === 1 && inLine(n) ? spoken(n) : [],
    );

  function htmlText(el, given) {
    // Words with something between them, such as a swatch, are separate labels.
    const groups = [[]];
    for (const node of el.childNodes) {
      const words = node.nodeType === 1 && inLine(node) && node.textContent.trim();
      if (node.nodeType === 3 || node.localName === "br") groups.at(-1).push(node);
      else if (words) groups.at(-1).push(...spoken(node));
      else if (node.nodeType === 1) groups.push([]);
    }
    for (const nodes of groups) {
      const said = nodes.filter((node) => node.data?.trim());
      if (!said.length) continue;
      const range = document.createRange();
      range.setStart(said[0], 0);
      range.setEnd(said.at(-1), said.at(-1).length);
      const { x, y, width, height } = range.getBoundingClientRect();
      const style = getComputedStyle(said[0].parentNode);
      const size = Number.parseFloat(style.fontSize) * Math.hypot(given.turn.c, given.turn.d);
      const angle =
        (Math.atan2(given.turn.b, given.turn.a) * 180) / Math.PI + (/^(vert|side)/.test(style.writingMode) ? 90 : 0);
      const trim = angle ? 0 : 0.2 * size;
      const quad = corners(new DOMMatrix(), x, y + trim, width, height - 2 * trim);
      const text = nodes.map((node) => node.data ?? " ").join("");
      if (width) addText(text, quad, style, paint(style.color, given.opacity), size, angle, given, null);
    }
  }

  function clipOf(el, style, clip) {
    const boxed = !(el instanceof SVGElement) || (el.localName === "svg" && !el.ownerSVGElement);
    if (boxed && el !== document.body && el !== document.documentElement && /hidden|clip/.test(style.overflow)) {
      return meet(clip, sides(el.getBoundingClientRect()));
    }
    const cutter = !boxed && document.getElementById(style.clipPath.match(/#([^")]+)/)?.[1])?.firstElementChild;
    if (!cutter?.getBBox || !el.getScreenCTM) return clip;
    const { x, y, width, height } = cutter.getBBox();
    return meet(clip, around(corners(el.getScreenCTM(), x, y, width, height)));
  }

  function visit(el, outer, inText) {
    if (SKIP.has(el.localName) || texts.length + shapes.length > MOST) return;
    const style = getComputedStyle(el);
    if (style.display === "none") return;
    const svg = el instanceof SVGElement;
    const names = ["class", "id", "data-role"].map((name) => el.getAttribute(name));
    const label = el.localName === "g" && el.getAttribute("aria-label")?.split(/ titled | for | text /)[0];
    const own = [...names, label?.length < 24 && label, /^(h\d|.*caption)$/.test(el.localName) && el.localName];
    const given = {
      hints: [own.filter(Boolean).join(" ").toLowerCase(), ...outer.hints].filter(Boolean).slice(0, 6),
      opacity: outer.opacity * style.opacity,
      clip: clipOf(el, style, outer.clip),
      turn: svg || style.transform === "none" ? outer.turn : outer.turn.multiply(new DOMMatrix(style.transform)),
    };
    const note = /^text_\d+$/.test(el.id) && [...el.childNodes].find((node) => node.nodeType === 8);
    const glyphs = note ? [...el.children].filter((child) => child.querySelector(":scope > use")) : [];
    if (glyphs.length) {
      for (const line of glyphs)
        svgText(line, given, (line.previousSibling?.previousSibling?.data ?? note.data).trim());
      return;
    }
    const phrase = !svg && inText && inLine(el) && Boolean(el.textContent.trim());
    if (style.visibility === "visible") {
      if (/^(img|image|canvas|object|embed|iframe|video)$/.test(el.localName)) {
        const { width, height } = el.getBoundingClientRect();
        pictures += Math.min(width, height) > 60 || el.localName === "canvas";
      } else if (el.localName === "text" && svg) svgText(el, given);
      else if (el instanceof SVGGeometryElement || el instanceof SVGUseElement) svgShape(el, style, given);
      else if (!svg || (el.localName === "svg" && !el.ownerSVGElement)) htmlShape(el, style, given);
      if (!svg && !phrase) htmlText(el, given);
    }
    if (el.localName !== "text") for (const child of el.children) visit(child, given, !svg);
  }

  /** Curved shapes that together make a disc are a pie: each one's share is counted round a circle. */
  function findPie() {
    const curved = painted.filter(({ shape }) => shape.curved && shape.form === "area");
    if (curved.length < 2 || curved.length > 100) return;
    const [l, t, r, b] = around(curved.flatMap(({ shape }) => [shape.box.slice(0, 2), shape.box.slice(2)]));
    if (Math.abs(r - l - (b - t)) > 0.1 * (r - l)) return;
    const spot = (i, reach) => [
      (l + r) / 2 + (reach * (r - l) * Math.sin(i)) / 2,
      (t + b) / 2 - (reach * (b - t) * Math.cos(i)) / 2,
    ];
    const steps = Array.from({ length: 720 }, (_, i) => spot(((i + 0.5) * Math.PI) / 360, 0.88));
    const arcs = curved.map(({ el }) => steps.filter((p) => fills(el, ...p)));
    const counts = arcs.map((arc) => arc.length);
    const total = counts.reduce((a, c) => a + c);
    if (total < 640 || total > 740) return;
    const hollow = !curved.some(({ el }) => [1, 2, 3].some((i) => fills(el, ...spot(i, 0.15))));
    for (const [i, { shape }] of curved.entries()) {
      const rim = arcs[i].filter((_, step) => step % 5 === 0);
      Object.assign(shape, { form: "wedge", share: counts[i] / total, hollow, points: rim });
    }
  }

  visit(document.documentElement, { hints: [], opacity: 1, clip: [0, 0, 1e6, 1e6], turn: new DOMMatrix() }, false);
  findPie();
  const svgs = [...document.querySelectorAll("svg")].map((el) => sides(el.getBoundingClientRect()));
  const area = (box) => (box[2] - box[0]) * (box[3] - box[1]);
  const frame = svgs.filter((box) => area(box) > 5000).sort((a, b) => area(b) - area(a))[0] ?? null;
  const [x, y] = frame ?? [0, 0];
  const ground = hex(behind(x + 2, y + 2));
  const drawn = shapes.flatMap(({ runs, ...shape }) =>
    runs ? runs.map((run) => ({ ...shape, box: around(run) })) : [shape],
  );
  return JSON.stringify({
    texts,
    shapes: drawn.map((shape) => ({ ...shape, fill: hex(shape.fill), stroke: hex(shape.stroke) })),
    frame,
    panels: new Set(svgs.filter((box) => frame && area(box) > area(frame) / 2).map(String)).size,
    ground,
    pictures,
    scripts: [...document.scripts].filter((script) => !/json|template|plain/.test(script.type)).length,
    complete: texts.length + shapes.length <= MOST,
  });
};
