import { useState } from "preact/hooks";
import { t, tn } from "../language";
import { Button } from "../parts/controls";
import { Icon } from "../parts/icons";
import type { Link } from "../sync/link";
import type { Turn } from "../types";

interface RatingProps {
  link: Link;
  session: string;
  turn: Turn;
  question: string;
}

/** Buttons rather than radio inputs: arrow keys would log every rating that they pass on the way. */
export function Rating({ link, session, turn, question }: RatingProps) {
  const [hovered, setHovered] = useState(0);
  const unsent = link.waiting("rate").findLast((action) => action.target === session);
  const stars = unsent ? (unsent.args.stars as number | null) : turn.stars;
  const skipped = unsent ? stars === null : turn.skipped;
  const rate = (value: number | null) => link.act("rate", { stars: value, turn: turn.id }, session);
  return (
    <fieldset class="tahi-rating" aria-label={question}>
      <span>{question}</span>
      <span class="tahi-stars">
        {[1, 2, 3, 4, 5].map((value) => (
          <button
            key={value}
            type="button"
            aria-label={tn("{n} star", "{n} stars", value)}
            title={t("{stars} of 5", { stars: value })}
            aria-pressed={stars === value}
            data-lit={value <= (hovered || stars || 0) || undefined}
            onPointerEnter={() => setHovered(value)}
            onPointerLeave={() => setHovered(0)}
            onClick={() => stars !== value && rate(value)}
          >
            <Icon name="star" />
          </button>
        ))}
      </span>
      {stars === null ? (
        <Button kind="quiet" disabled={skipped} onClick={() => rate(null)}>
          {skipped ? t("Skipped") : t("Skip")}
        </Button>
      ) : (
        <span class="tahi-note">{t("{stars} of 5", { stars })}</span>
      )}
    </fieldset>
  );
}
