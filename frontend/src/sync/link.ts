/**
 * The way to the kernel. Actions leave one at a time and in order, and each is sent again, under the same key, until
 * the kernel answers. Those that hold the person's words wait in localStorage meanwhile.
 */
import type { AnyModel } from "@anywidget/types";
import { newKey, Shelf } from "./storage";

const PING_EVERY = 3000;
const RESEND_AFTER = 2000;
const OFFLINE_AFTER = 5000;

/** Orders rather than content: after a reload they would come as a surprise, so they are not kept. */
const FLEETING = new Set(["trigger", "replan", "stop", "check", "finish", "skip", "adapt", "rollback", "withdraw"]);

export type Arguments = Record<string, unknown>;

export interface Action {
  key: string;
  target: string;
  name: string;
  args: Arguments;
  time: number;
}

export interface Failure extends Action {
  error: string;
}

/** The action that would take a deletion back, with the words that were deleted. */
export interface Undo extends Action {
  text: string;
}

export interface Answer {
  key: string;
  result?: unknown;
  error?: string;
}

export interface Flight {
  action: Action;
  land(answer: Answer): void;
}

/** Something that makes its action at the last moment, as the text editor does. */
export interface Source {
  readonly unsaved: boolean;
  readonly blocked: boolean;
  /** What is due now, counting as due whatever was typed before `before`. */
  take(before: number): Flight | undefined;
}

let clock = 0;

/** The time, never the same twice, so that it also gives an order. */
export function now(): number {
  clock = Math.max(clock + 0.001, Date.now());
  return clock;
}

export class Link {
  readonly shelf: Shelf;
  readonly sources = new Set<Source>();
  failures: Failure[];
  undos: Undo[];
  offline = false;
  onChange = () => {};

  private queue: Action[];
  private flight?: Flight;
  private sentAt = 0;
  private pingedAt = 0;
  private unansweredSince?: number;
  private timer?: number;
  private readonly questions = new Map<string, Flight>();

  constructor(
    private readonly model: AnyModel,
    readonly scope: string,
  ) {
    this.shelf = new Shelf(scope);
    this.queue = this.shelf.list<Action>("action:").map(([, action]) => action);
    this.failures = this.shelf.list<Failure>("failure:").map(([, failure]) => failure);
    this.undos = this.shelf.list<Undo>("undo:").map(([, undo]) => undo);
  }

  open(): void {
    this.model.on("msg:custom", this.receive);
    window.addEventListener("beforeunload", this.warn);
    this.timer = window.setInterval(this.tick, 250);
    this.tick();
  }

  close(): void {
    this.model.off("msg:custom", this.receive);
    window.removeEventListener("beforeunload", this.warn);
    window.clearInterval(this.timer);
    this.timer = undefined;
  }

  get unsaved(): boolean {
    return this.queue.some((action) => !FLEETING.has(action.name)) || [...this.sources].some((each) => each.unsaved);
  }

  /** Whether some text needs the person's attention before it can be saved. */
  get blocked(): boolean {
    return [...this.sources].some((each) => each.blocked);
  }

  /** The unacknowledged actions with one of these names, so that a view can show them at once. */
  waiting(...names: string[]): Action[] {
    return this.queue.filter((action) => names.includes(action.name));
  }

  action(name: string, args: Arguments, target = this.scope): Action {
    return { key: newKey(), target, name, args, time: now() };
  }

  act(name: string, args: Arguments = {}, target = this.scope): void {
    const action = this.action(name, args, target);
    if (!FLEETING.has(name)) this.shelf.put(`action:${action.key}`, action);
    this.queue.push(action);
    this.pump();
    this.onChange();
  }

  /** Read something that is too large for the view. It changes nothing, so it does not queue. */
  ask<T>(name: string, args: Arguments = {}): Promise<T> {
    const action = this.action(name, args);
    return new Promise((resolve, reject) => {
      const land = ({ result, error }: Answer) => (error ? reject(new Error(error)) : resolve(result as T));
      this.questions.set(action.key, { action, land });
      this.send({ ...action, type: "ask" });
    });
  }

  /** Withdraw waiting orders, since what they were meant to follow did not get through. */
  halt(): void {
    this.queue = this.queue.filter((action) => !FLEETING.has(action.name) || ["stop", "skip"].includes(action.name));
  }

  dismiss(failure: Failure): void {
    this.shelf.drop(`failure:${failure.key}`);
    this.failures = this.failures.filter((other) => other !== failure);
    this.onChange();
  }

  offerUndo(undo: Undo): void {
    this.shelf.put(`undo:${undo.key}`, undo);
    this.undos = [...this.undos, undo];
  }

  dropUndos(undos: Undo[]): void {
    for (const { key } of undos) this.shelf.drop(`undo:${key}`);
    this.undos = this.undos.filter((undo) => !undos.includes(undo));
    this.onChange();
  }

  pump(): void {
    if (this.flight || this.timer === undefined) return;
    const next = this.queue[0];
    for (const source of this.sources) this.flight ??= source.take(next?.time ?? 0);
    if (next) this.flight ??= { action: next, land: (answer) => this.settle(next, answer) };
    this.launch();
  }

  private launch(): void {
    if (!this.flight) return;
    this.sentAt = Date.now();
    this.send({ ...this.flight.action, type: "act" });
  }

  private settle(action: Action, { error }: Answer): void {
    this.queue = this.queue.filter((other) => other !== action);
    this.shelf.drop(`action:${action.key}`);
    if (!error) return;
    const failure = { ...action, error };
    if (!FLEETING.has(action.name)) this.shelf.put(`failure:${action.key}`, failure);
    this.failures = [...this.failures, failure];
    this.halt();
  }

  private send(message: object): void {
    this.unansweredSince ??= Date.now();
    try {
      this.model.send(message);
    } catch {
      // The kernel is gone. The silence marks the link offline, and the message stays where it is.
    }
  }

  private readonly receive = (answer: Answer & { type: string }): void => {
    const wasOffline = this.offline;
    this.unansweredSince = undefined;
    this.offline = false;
    if (answer.type === "pong") {
      if (Date.now() - this.sentAt > RESEND_AFTER) this.launch();
      for (const { action } of this.questions.values()) {
        if (Date.now() - action.time > RESEND_AFTER) this.send({ ...action, type: "ask" });
      }
      if (!wasOffline) return;
    } else if (this.flight?.action.key === answer.key) {
      this.flight.land(answer);
      this.flight = undefined;
      this.pump();
    } else {
      this.questions.get(answer.key)?.land(answer);
      this.questions.delete(answer.key);
    }
    this.onChange();
  };

  private readonly tick = (): void => {
    const time = Date.now();
    if (!this.offline && time - (this.unansweredSince ?? time) > OFFLINE_AFTER) {
      this.offline = true;
      this.onChange();
    }
    if (time - this.pingedAt > PING_EVERY) {
      this.pingedAt = time;
      this.send({ type: "ping" });
    }
    this.pump();
  };

  private readonly warn = (event: Event): void => {
    if (!this.shelf.holdsAll) event.preventDefault();
  };
}
