import { C_EXIT } from "./c.js";
import type { Ecosystem } from "./ecosystem.js";
export const php: Ecosystem = {
  name: "php",
  manifests: "composer.json composer.lock",
  checkConfig: "phpunit.xml{,.dist}",
  interpreters: /php/,
  languages: [
    {
      extensions: "php",
      grammar: "php",
      defines: /\bfunction (\w+)/,
      testCase: /^(#\[[^\]]*\]\s*)*(public )?function test|^(it|test)\(/,
      hook: /^[\w ]*function (setUp|tearDown)/,
      tricks: { endsProcess: [C_EXIT] },
    },
  ],
  toolchain: { etc: "php" },
};
