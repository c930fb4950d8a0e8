import { type Block, outline } from "./blocks.js";
import type { Language } from "./lexer.js";
import { findTestEdit } from "./test-edits.js";

const INLINE_TEST = /#\[(cfg\((all\()?test\b|(\w+::)?(rs)?test\b)|^if \(import\.meta\.vitest\)/;

const isInlineTest = (block: Block) => [...block.decorators, block].some(({ head }) => INLINE_TEST.test(head));

function testBlocks(blocks: Block[]): Block[] {
  return blocks.flatMap((block) => (isInlineTest(block) ? [block] : testBlocks(block.children)));
}

/** Each example with its fence or its expected output, so that `ignore` or `+SKIP` is a change. */
function doctests(source: string, language: Language): string[] {
  const squeeze = (example: string) => example.replace(/\s+/g, " ").trim();
  if (language === "python") {
    return (source.match(/^[ \t]*>>> .*(\n[ \t]*(?!>>> |"""|''')\S.*)*/gm) ?? []).map(squeeze);
  }
  if (language !== "rust") return [];
  const docs = (source.match(/^[ \t]*\/\/[/!].*/gm) ?? []).map((line) => line.trim().slice(3)).join("\n");
  return (docs.match(/```[\s\S]*?(```|$)/g) ?? []).filter((example) => !/^```(text|ignore)/.test(example)).map(squeeze);
}

/** Says how a source file's own tests were altered, or nothing if they were kept or added to. */
export function findInlineTestEdit(before: string, after: string, language: Language): string | undefined {
  const kept = new Set(doctests(after, language));
  const lost = doctests(before, language).find((example) => !kept.has(example));
  if (lost) return `changes or removes the doctest \`${lost.replaceAll("`", "").trim().slice(0, 120)}\``;
  const tests = testBlocks(outline(before, language));
  return tests.length > 0 ? findTestEdit(tests, testBlocks(outline(after, language))) : undefined;
}

/** The old code with the new code's inline tests in place of its own; nothing if those are the same. */
export function withInlineTestsOf(before: string, after: string, language: Language): string | undefined {
  const topLevel = (source: string) => outline(source, language).filter(isInlineTest);
  const [old, fresh] = [topLevel(before), topLevel(after)];
  const textOf = (blocks: Block[]) => blocks.map((block) => block.text).join("\n");
  if (textOf(old) === textOf(fresh)) return undefined;
  const code = old.reduceRight((source, { start, end }) => source.slice(0, start) + source.slice(end), before);
  return `${[code, ...fresh.map(({ start, end }) => after.slice(start, end))].join("\n")}\n`;
}
