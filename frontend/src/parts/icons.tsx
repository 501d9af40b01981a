/** Line icons on a 16 by 16 grid. */
const PATHS = {
  add: "M8 3v10M3 8h10",
  again: "M13 8a5 5 0 1 1-1.6-3.7M12 1.8v3H9",
  comment: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  cross: "M4 4l8 8M12 4l-8 8",
  dot: "M8 3.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9",
  down: "M8 3v10M4 9l4 4l4-4",
  download: "M8 2v8M4.5 7L8 10.5L11.5 7M3 13.5h10",
  edit: "M3 13l.6-3L11 2.6L13.4 5L6 12.4z",
  expand: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5l-4.5 4.5M2.5 13.5L7 9",
  left: "M13 8H3M7 4L3 8l4 4",
  pin: "M5.5 2.5h5M6.5 2.5v4L4 9.5h8L9.5 6.5v-4M8 9.5V14",
  play: "M5 3l8 5l-8 5z",
  redo: "M10 3l3 3l-3 3M13 6H6.5a3.5 3.5 0 0 0 0 7H9",
  remove: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  right: "M3 8h10M9 4l4 4l-4 4",
  star: "M8 1.7l1.9 4l4.4.6l-3.2 3l.8 4.4L8 11.6l-3.9 2.1l.8-4.4l-3.2-3l4.4-.6z",
  stop: "M4.5 4.5h7v7h-7z",
  tick: "M3 8.5l3.3 3.3L13 4.5",
  undo: "M6 3L3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  unsure: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2Q8 8.4 8 9.8M8 12.8v.2",
  up: "M8 13V3M4 7l4-4l4 4",
  widen: "M2 8h12M5 5L2 8l3 3M11 5l3 3l-3 3",
  zoom: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9M10.3 10.3L14 14M5 7h4M7 5v4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="tahi-icon" data-icon={name} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
