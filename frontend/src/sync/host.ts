/**
 * Hosts the widgets on a served page, as anywidget does in a notebook: a model whose traits and messages travel over
 * one WebSocket. It holds nothing. What is not acknowledged is sent again by the widgets, so it only has to reconnect.
 */

type Listener = (message?: unknown) => void;
type Message = { type: string; key?: string; state?: Record<string, unknown>; text?: string };

/** The server closes with this when the page is out of date or its link has ended. */
const RELOAD = 4000;
const FRESH = 2900;
const LONGEST_PAUSE = 8000;
/** A socket that answers no ping for this long is dead, though the browser may not notice for minutes. */
const SILENCE = 30_000;
/** A page that nobody touches gives up its place, and takes one again at the first touch. */
const REST_AFTER = 30 * 60_000;

const root = document.getElementById("tahi-page") as HTMLElement;
const notice = document.getElementById("tahi-wait") as HTMLElement;
const { build = "", largest, tooLarge } = root.dataset;
const traits: Record<string, unknown> = {};
const listeners = new Map<string, Set<Listener>>();
const fetched = Promise.all([
  import(new URL(`static/widgets.js?${build}`, location.href).href),
  fetch("language.json").then((reply) => reply.json()),
]);

let socket: WebSocket | undefined;
let admitted = false;
let drawn = false;
let resting = false;
let failures = 0;
let pingedAt = 0;
let touchedAt = Date.now();
let unansweredSince: number | undefined;

function emit(name: string, message?: unknown): void {
  for (const listener of [...(listeners.get(name) ?? [])]) listener(message);
}

function send(message: Message): void {
  const text = JSON.stringify(message);
  const answer = (reply: object) => queueMicrotask(() => emit("msg:custom", reply));
  const ping = message.type === "ping";
  // Each of the page's widgets pings. One round trip will do for all.
  if (resting || (ping && Date.now() - pingedAt < FRESH)) {
    if (ping && unansweredSince === undefined) answer({ type: "pong" });
  } else if (new Blob([text]).size > Number(largest)) {
    answer({ type: "answer", key: message.key, error: tooLarge });
  } else if (admitted) {
    if (ping) pingedAt = Date.now();
    unansweredSince ??= Date.now();
    socket?.send(text);
  }
}

const model = {
  get: (name: string) => traits[name],
  on: (name: string, listener: Listener) => listeners.set(name, (listeners.get(name) ?? new Set()).add(listener)),
  off: (name: string, listener: Listener) => listeners.get(name)?.delete(listener),
  send,
};

async function draw(): Promise<void> {
  drawn = true;
  const [widgets, language] = await fetched;
  traits.language = language;
  widgets.default.render({ model, el: root });
}

function receive(message: Message): void {
  unansweredSince = undefined;
  failures = 0;
  if (message.type === "wait") {
    notice.textContent = message.text ?? "";
    notice.hidden = false;
  } else if (message.type === "state") {
    Object.assign(traits, message.state);
    for (const name in message.state) emit(`change:${name}`);
    if (admitted) return;
    admitted = true;
    const hide = () => notice.toggleAttribute("hidden", true);
    if (drawn) hide();
    else draw().then(hide, () => window.setTimeout(() => location.reload(), LONGEST_PAUSE));
    send({ type: "ping" });
  } else {
    emit("msg:custom", message);
  }
}

function drop(): void {
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close();
  [socket, admitted, unansweredSince, pingedAt] = [undefined, false, undefined, 0];
}

function connect(): void {
  drop();
  socket = new WebSocket(new URL(`socket?build=${build}`, location.href).href.replace(/^http/, "ws"));
  socket.onmessage = (event) => receive(JSON.parse(event.data));
  socket.onclose = ({ code }) => {
    drop();
    if (code === RELOAD) return location.reload();
    // The pauses differ, so that a restarted server is not met by every page at once.
    window.setTimeout(connect, Math.min(500 * 2 ** failures++, LONGEST_PAUSE) * (0.5 + Math.random()));
  };
}

function touch(): void {
  touchedAt = Date.now();
  if (!resting) return;
  resting = false;
  connect();
}

window.setInterval(() => {
  if (Date.now() - (unansweredSince ?? Date.now()) > SILENCE) connect();
  if (admitted && Date.now() - touchedAt > REST_AFTER) {
    resting = true;
    drop();
  }
}, 5000);
for (const name of ["keydown", "pointerdown", "pointermove", "wheel", "focus"])
  window.addEventListener(name, touch, { capture: true, passive: true });
connect();
