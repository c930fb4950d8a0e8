import { C_RUNNERS } from "./c-runners.js";
import { type Ecosystem, exitCall } from "./ecosystem.js";
import { sectionsIn } from "./sections.js";

/** The languages that took C's syntax took its `exit` too. */
export const C_EXIT = exitCall(/(?<![\w>])(_?[eE]xit|quick_exit|halt)/);

export const c: Ecosystem = {
  name: "c",
  programs: "cmake ctest",
  manifests: "conanfile.{txt,py} vcpkg.json",
  runners: C_RUNNERS,
  failures: {
    // CTest, then GoogleTest.
    sections: (lines) => [
      ...sectionsIn(lines, /^ *\d+\/\d+ Test +#\d+: .*\*\*\*/, /^( +Start +\d+: |\d+% tests passed)/),
      ...sectionsIn(lines, /^\S+:\d+: Failure$/, /^\[ *(RUN|OK|-+|=+) *\]/),
    ],
    noise: [/^( +Start +\d+: |\[ *(RUN|OK) *\] | *\d+\/\d+ Test +#\d+: .* Passed |\[ *\d+%\] Buil)/],
  },
  languages: [
    {
      extensions: "c h cc cpp hpp cxx",
      grammar: "cpp",
      defines: /^(?=[A-Za-z])[^(=;]*\b(\w+) ?\((?!.*;$)/,
      entryPoint: /^int main\(/,
      testCase: /^(RUN_)?TEST\w*\s*\(/,
      hook: /^(static )?void (set[uU]p|tear[dD]own)\b/,
      tricks: { endsProcess: [C_EXIT] },
    },
  ],
  toolchain: { markers: "lib/gcc lib/clang" },
};
