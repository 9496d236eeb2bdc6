import js from "@eslint/js";
import typescript from "typescript-eslint";

// Users' text must never become markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "dangerouslySetInnerHTML"];

export default typescript.config(js.configs.recommended, typescript.configs.recommended, {
  rules: {
    "no-restricted-syntax": ["error", ...markup.map((name) => `:matches(Identifier, JSXIdentifier)[name="${name}"]`)],
  },
});
