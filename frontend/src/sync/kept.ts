/**
 * What is typed in one box and not yet sent. Each box has a slot of its own, so no tab writes over another's. A new
 * box takes over the slot that its tab had before a reload, or else the latest; a box that is still open puts its back.
 */
import { newKey, type Shelf } from "./storage";

export interface Slot<T> {
  value: T;
  time: number;
}

export class Kept<T> {
  value: T | undefined;
  private readonly start: string;
  private readonly slot: string;
  private readonly taken?: string;

  constructor(
    private readonly shelf: Shelf,
    name: string,
  ) {
    this.start = `field:${name}@`;
    this.slot = this.start + newKey();
    const left = shelf.list<Slot<T>>(this.start);
    const own = shelf.recall(this.start);
    const found = left.find(([slot]) => slot === own) ?? left.at(-1);
    this.taken = found?.[0];
    this.value = found?.[1].value;
  }

  set(value: T | undefined): boolean {
    this.value = value;
    if (value === undefined || value === "") {
      this.shelf.drop(this.slot);
      return true;
    }
    this.shelf.note(this.start, this.slot);
    return this.shelf.put(this.slot, { value, time: Date.now() });
  }

  /** Keep the slot until the function that this returns is called. */
  hold(): () => void {
    if (this.taken && this.set(this.value)) {
      this.shelf.drop(this.taken);
      window.dispatchEvent(new StorageEvent("storage")); // the browser tells only other tabs
    }
    const putBack = () => void (this.value !== undefined && !this.shelf.get(this.slot) && this.set(this.value));
    window.addEventListener("storage", putBack);
    return () => window.removeEventListener("storage", putBack);
  }
}
