/** The row of controls over a figure. Everything that the pointer can do to a part has one, or a key. */
import { t } from "../../language";
import { Button } from "../../parts/controls";
import { useUniqueId } from "../../sync/hooks";
import type { Editing } from "./editing";
import { canResize, type Scene } from "./scene";
import type { Part } from "./types";

/** Okabe and Ito's colours, which people with colour blindness can tell apart, then grey, black and white. */
const SUGGESTED = "#0072b2 #e69f00 #009e73 #d55e00 #56b4e9 #cc79a7 #f0e442 #777777 #000000 #ffffff".split(" ");
const MOST_LISTED = 150;

/** The main parts, opened out down to the selection and what is inside it. */
function listed(scene: Scene, open: Part[], part: Part, depth = 0): { part: Part; depth: number }[] {
  const inside = open.includes(part) ? scene.children(part) : [];
  const shown = inside.filter((each, index) => index < MOST_LISTED || open.includes(each));
  return [{ part, depth }, ...shown.flatMap((each) => listed(scene, open, each, depth + 1))];
}

interface ToolsProps {
  editing: Editing;
  scene: Scene;
  onRetype(): void;
  onComment(): void;
}

export function Tools({ editing, scene, onRetype, onComment }: ToolsProps) {
  const palette = useUniqueId();
  const { selected } = editing;
  const outer = scene.part(selected?.parent);
  const sizable = selected !== undefined && canResize(selected);
  const setSize = ({ valueAsNumber: size }: HTMLInputElement) => {
    if (size >= 1 && size <= 1000) editing.change({ font_size: size });
  };
  return (
    <fieldset class="tahi-figure-tools" aria-label={t("Figure tools")}>
      <select
        aria-label={t("Selected part")}
        value={selected?.id ?? ""}
        onChange={(event) => editing.select(scene.part(event.currentTarget.value))}
      >
        <option value="">{t("Select a part…")}</option>
        {listed(scene, [scene.whole, ...scene.lineage(selected)], scene.whole).map(({ part, depth }) => (
          <option key={part.id} value={part.id}>
            {"\u00a0\u00a0".repeat(Math.max(0, depth - 1)) + part.name}
          </option>
        ))}
      </select>
      <Button
        icon="up"
        label={outer ? t("Select its group: {part}", { part: outer.name }) : t("Select its group")}
        disabled={!outer}
        onClick={() => editing.select(outer)}
      />
      <Button kind="quiet" icon="edit" disabled={!selected?.text} onClick={onRetype}>
        {t("Retype")}
      </Button>
      <input
        type="color"
        aria-label={t("Colour")}
        title={t("Colour")}
        list={palette}
        disabled={!selected}
        value={selected?.colour ?? "#ffffff"}
        onChange={(event) => editing.change({ colour: event.currentTarget.value })}
      />
      <datalist id={palette}>
        {SUGGESTED.map((colour) => (
          <option key={colour} value={colour} />
        ))}
      </datalist>
      <Button kind="quiet" label={t("Smaller")} disabled={!sizable} onClick={() => editing.grow(false)}>
        <span title={t("Smaller")}>−</span>
      </Button>
      <Button kind="quiet" label={t("Larger")} disabled={!sizable} onClick={() => editing.grow(true)}>
        <span title={t("Larger")}>+</span>
      </Button>
      <input
        key={`${selected?.id}`}
        type="number"
        aria-label={t("Text size")}
        title={t("Text size")}
        placeholder={t("Text")}
        min={1}
        disabled={!selected?.size}
        ref={(box) => {
          // Not a controlled field: the kernel's answers would draw over a number that is half typed.
          if (box && box !== document.activeElement) box.value = `${Number(selected?.size?.toFixed(1)) || ""}`;
        }}
        onChange={(event) => setSize(event.currentTarget)}
      />
      <Button kind="quiet" icon="comment" disabled={!selected} onClick={onComment}>
        {t("Comment")}
      </Button>
      <Button icon="remove" label={t("Delete")} disabled={!outer} onClick={() => editing.change({ delete: true })} />
    </fieldset>
  );
}
