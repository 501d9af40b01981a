/** What the kernel has not acknowledged yet, kept in localStorage. A full or forbidden store is not an error. */

export function newKey(): string {
  // `crypto.randomUUID` is missing on pages served over plain HTTP.
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export class Shelf {
  /** Names whose latest value could not be stored. */
  private readonly refused = new Set<string>();
  private readonly prefix: string;

  constructor(scope: string) {
    this.prefix = `tahi:${scope}:`;
  }

  get holdsAll(): boolean {
    return this.refused.size === 0;
  }

  get<T>(name: string): T | undefined {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + name) ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  }

  put(name: string, value: unknown): boolean {
    try {
      localStorage.setItem(this.prefix + name, JSON.stringify(value));
      this.refused.delete(name);
      return true;
    } catch {
      this.refused.add(name);
      return false;
    }
  }

  drop(name: string): void {
    this.refused.delete(name);
    if (this.get(name) !== undefined) localStorage.removeItem(this.prefix + name);
  }

  /** Note something for this tab alone. It outlives a reload. */
  note(name: string, value: string): void {
    try {
      sessionStorage.setItem(this.prefix + name, value);
    } catch {
      // `recall` then finds nothing.
    }
  }

  recall(name: string): string | null {
    try {
      return sessionStorage.getItem(this.prefix + name);
    } catch {
      return null;
    }
  }

  clear(): void {
    for (const [name] of this.list("")) this.drop(name);
  }

  /** Every value whose name starts with `start`, oldest first. */
  list<T extends { time: number }>(start: string): [string, T][] {
    let keys: string[];
    try {
      keys = Object.keys(localStorage);
    } catch {
      return [];
    }
    return keys
      .filter((key) => key.startsWith(this.prefix + start))
      .map((key) => key.slice(this.prefix.length))
      .map((name): [string, T | undefined] => [name, this.get<T>(name)])
      .filter((entry): entry is [string, T] => entry[1] !== undefined)
      .sort((a, b) => a[1].time - b[1].time);
  }
}
