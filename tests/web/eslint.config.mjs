import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  {
    files: ["daemon/web/*.js"],
    languageOptions: { globals: { ...globals.browser, d3: false, flamegraph: false, uPlot: false } },
    rules: {
      // Names from profiles must stay text.
      "no-restricted-properties": ["error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "html"].map((property) => ({ property }))],
    },
  },
  { files: ["tests/*/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
