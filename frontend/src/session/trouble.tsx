import { t } from "../language";
import { Button, focusPanel } from "../parts/controls";
import type { Draft } from "../sync/draft";
import { useKept } from "../sync/hooks";
import type { Link } from "../sync/link";
import type { Deliverable } from "../types";

interface TroubleProps {
  link: Link;
  file: Deliverable;
  draft: Draft;
  onCompare(version: string): void;
}

/** A save that was refused, or two versions that changed the same words. */
export function Trouble({ link, file, draft, onCompare }: TroubleProps) {
  const [dismissed, setDismissed] = useKept<string>(link, `dismissed:${file.name}`);
  const then = (action: () => void) => () => {
    focusPanel();
    action();
  };
  if (draft.error) {
    return (
      <div class="tahi-notice" data-tone="fail" role="alert">
        <p>
          {t("{file} is not saved. {reason} Your text is still in the editor.", {
            file: file.name,
            reason: draft.error,
          })}
        </p>
        <Button onClick={then(() => draft.retry())}>{t("Try again")}</Button>
      </div>
    );
  }

  const mine = file.versions.findLast((version) => version.kept_beside && version.actor === "person");
  if (draft.conflict) {
    return (
      <div class="tahi-notice" data-tone="unsure" role="alert">
        <p>
          {t("{file} changed while you were typing in the same place. Both versions are kept.", { file: file.name })}
        </p>
        <Button onClick={then(() => draft.resolve(true))}>{t("Keep mine")}</Button>
        <Button disabled={draft.unsaved} onClick={then(() => draft.resolve(false))}>
          {t("Use the other")}
        </Button>
        <Button onClick={() => mine && onCompare(mine.id)}>{t("Compare")}</Button>
      </div>
    );
  }

  const agents = file.versions.findLast((version) => version.actor === "agent");
  if (!agents?.kept_beside || agents.stopped || agents.id === dismissed) return null;
  const compare = () => {
    setDismissed(agents.id);
    onCompare(agents.id);
  };
  return (
    <div class="tahi-notice" data-tone="unsure" role="alert">
      <p>
        {agents.cut
          ? t(
              "The agent's revision was cut off before its end. Your text stands, and the part it wrote is kept beside it.",
            )
          : t("You and the agent changed the same words. Your text stands, and its revision is kept beside it.")}
      </p>
      <Button onClick={then(compare)}>{t("Compare")}</Button>
      <Button onClick={then(() => setDismissed(agents.id))}>{t("Keep mine")}</Button>
    </div>
  );
}
