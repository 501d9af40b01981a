// Bundles the widgets into the two files that anywidget loads, and the script that hosts them on a served page.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: [
    { in: "src/index.tsx", out: "widgets" },
    { in: "src/sync/host.ts", out: "host" },
  ],
  outdir: "../tahi_nb/static",
  bundle: true,
  format: "esm",
  target: ["es2022", "chrome111", "firefox115", "safari16.4"],
  minify: true,
  logLevel: "warning",
});
