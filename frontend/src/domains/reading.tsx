import { t } from "../language";
import { Scroller } from "../parts/controls";
import { modeOf } from "./mode";

/** A version as it reads, filling its panel. What is drawn on a canvas scrolls by itself. */
export function DraftView({ mode, text, label }: { mode: string; text: string; label: string }) {
  const { Reading, Canvas, prose } = modeOf(mode);
  if (Canvas) return <Reading text={text} label={t("The figure")} />;
  return (
    <Scroller label={label} className={prose ? "tahi-page tahi-prose" : "tahi-page"}>
      <Reading text={text} label={label} />
    </Scroller>
  );
}
