/** What `ChartEditor` sends, and the edits that it takes. */

/** Something in a figure that can be selected. Its numbers are those of the page's `data-tahi` attributes. */
export interface Part {
  id: string;
  role: string;
  /** In the participant's language. */
  name: string;
  /** Its English name, by which a comment quotes it. */
  quote: string;
  parent: string | null;
  /** The elements that move when it does. */
  nodes: number[];
  /** Its texts and shapes. */
  leaves: number[];
  /** The elements that a new colour goes on, each with its CSS property. */
  paints: [number, string][];
  text: string;
  colour: string | null;
  size: number | null;
  /** Deleted here, though the kernel has not answered yet. */
  gone?: boolean;
}

export interface Figure {
  version: string;
  page: string;
  /** The whole figure comes first. */
  parts: Part[];
  /** Whether the study lets a deliverable's scripts run. */
  scripts: boolean;
}

export interface FigureEdit {
  text?: string;
  move?: [number, number];
  scale?: [number, number];
  font_size?: number;
  colour?: string;
  delete?: boolean;
  place?: string;
}

export interface FigureComparison {
  before: string;
  after: string;
  changes: string[];
  /** How many places in the source differ, and the first of them: what leads up, the old, the new, what follows. */
  places: number;
  source: [string, string, string, string][];
}
