import { useEffect, useRef, useState } from "preact/hooks";
import type { Arguments, Link } from "../sync/link";

interface Asked<T> {
  /** The latest answer, which stays while the next is on its way. */
  value?: T;
  /** What that answer is about. */
  args?: Arguments;
  error?: string;
}

/** Ask the kernel, and again when `args` or `stamp` change. One question is out at a time, so scrubbing piles none up. */
export function useAnswer<T>(link: Link, name: string, args: Arguments | undefined, stamp?: unknown): Asked<T> {
  const [asked, setAsked] = useState<Asked<T> & { key?: string }>({});
  const out = useRef(false);
  const key = JSON.stringify([args, stamp]);
  useEffect(() => {
    if (!args || out.current || asked.key === key) return;
    out.current = true;
    const land = (answer: Asked<T>) => {
      out.current = false;
      setAsked({ ...answer, args, key });
    };
    link.ask<T>(name, args).then(
      (value) => land({ value }),
      (reason: Error) => land({ error: reason.message }),
    );
  }, [link, name, key, asked]);
  return asked;
}
