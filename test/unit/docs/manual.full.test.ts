import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Command } from "commander";
import { parse, stringify } from "smol-toml";
import { expect, it } from "vitest";
import { COMMANDS } from "#services/cli/command-list.js";
import { checkPlan } from "#shared/config/check-plan.js";
import { parseConfig } from "#shared/config/load.js";
import { parsePlan } from "#shared/config/plan-file.js";
import { parseSkill } from "#shared/config/skill-file.js";

const FENCE = /^```(\w*)\n(.*?)^```$/gms;
const PAGES = ["README.md", ...readdirSync("docs").map((name) => `docs/${name}`)].filter((path) =>
  path.endsWith(".md"),
);
const SETTINGS = {
  repos: [{ url: "git@example.com:acme/api.git", compile: "make", test: "make test", test_one: "run {name}" }],
  providers: [{ name: "openai", api: "openai-responses", base_url: "http://localhost:1/v1", models: ["m"] }],
};

const read = (page) => readFileSync(page, "utf8");
const prose = (page) => read(page).replace(FENCE, "");
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const configWith = (settings) => parseConfig(stringify({ ...SETTINGS, ...settings }), "/srv/nightkeep.toml");

function examples(language, pages = PAGES) {
  const blocks = pages.flatMap((page) => [...read(page).matchAll(FENCE)]).filter((block) => block[1] === language);
  expect(blocks).not.toEqual([]);
  return blocks.map((block) => block[2]);
}

/** As GitHub names them. */
function anchors(page) {
  return captures(prose(page), /^#+ (.*)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

it("links only to files and headings that exist", () => {
  const links = [...PAGES, "CONTRIBUTING.md", "AGENTS.md", "test/trials/README.md"].flatMap((page) =>
    captures(prose(page), /\]\((?!https?:)([^)]+)\)/g).map((to) => ({ page, to })),
  );
  const broken = links.filter(({ page, to }) => {
    const [path, anchor] = to.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor && !anchors(target).includes(anchor));
  });
  expect(links).not.toEqual([]);
  expect(broken).toEqual([]);
});

it("lists every page in the README", () => {
  expect(PAGES.slice(1).filter((page) => !read("README.md").includes(`](${page}) |`))).toEqual([]);
});

it("shows configs that load", () => {
  const pages = PAGES.filter((page) => page !== "docs/plans.md");
  for (const text of examples("toml", pages)) expect(() => configWith(parse(text)), text).not.toThrow();
});

it("shows plans that are accepted", () => {
  const config = configWith({});
  let plan = "";
  for (const text of examples("toml", ["docs/plans.md"])) {
    // An example with no goal adds steps to the one before it.
    plan = text.startsWith("goal") ? text : `${plan}\n${text}`;
    expect(() => checkPlan(parsePlan(plan, "plan"), config, config.repos[0]), plan).not.toThrow();
  }
});

it("shows skills that would run", () => {
  for (const text of examples("markdown"))
    expect(parseSkill(text, "/srv/skills/example/SKILL.md", configWith({})), text).toBeDefined();
});

it("names only commands and options that exist", async () => {
  const known = new Map();
  for (const [name, { load }] of Object.entries(COMMANDS)) {
    const command = new Command(name);
    (await load()).define(command);
    const options = [command, ...command.commands].flatMap((each) => each.options.map(({ long }) => long));
    known.set(name, [...options, "--config", "--json", "--help"]);
  }
  const uses = PAGES.flatMap((page) => captures(read(page), /(?:^|[` "(])nightkeep ([a-z]+\b[^`\n#|]*)/gm));
  const unknown = uses.filter((use) => {
    const options = known.get(use.match(/^\w+/)[0]);
    return !options || (use.match(/--[a-z-]+/g) ?? []).some((option) => !options.includes(option));
  });
  expect(uses).not.toEqual([]);
  expect(unknown).toEqual([]);
});
