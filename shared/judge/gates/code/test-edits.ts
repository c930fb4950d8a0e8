import type { Block } from "./blocks.js";

const IMPORT =
  /^(import\b|from \S+ import\b|(pub )?use |(const|let|var) [^=]+= require\(|require(_relative)? |#include)/;
const TEST_CASE = /^(await )?(\w+\.)?(test|it|describe|suite|context|specify|Run|TEST\w*)\b(\.\w+)*[ (`]|^@test /;
const DECLARATION =
  /^(?:(?:export|pub(?:\(\w+\))?|async|public|private|static|final) )*(?:(?:const|let|var|function\*?|def|class|fn|func|mod|struct|enum|type|interface|void|fun|macro_rules!) (?:mut )?(?<keyworded>[\w$]+|[{[(][^=]*[}\])])|(?<assigned>\w+)(?: ?:?= ?[^=]|\(\) ?\{))/;
const ASSERTION =
  /^(await )?(assert\w*|expect\w*|self\.assert\w+|with (pytest\.raises|self\.assert\w+)|s?t\.\w+|require\.\w+)\b/;
const TABLE_ROW = /^([[({"\d-]|pytest\.param\()[\s\S]*,$|^[[{][\s\S]*[\]}]$/;
/** A statement that would take in the one after it. */
const UNFINISHED = /(=>|[|&?=\\])$/;
const DOCSTRING = /^"·*$/;
const LEAVES = /\b(return|exit|exec|trap|continue|break|skip\w*|todo|xfail)\b|\bt\.(end|plan|Skip\w*)\(|\bset \+/;
/** Names that a runner calls or reads by itself, so that declaring one changes the tests around it. */
const HOOK =
  /^(pytestmark|pytest_\w+|collect_ignore\w*|__test__|load_tests|(set[uU]p|tear[dD]own)\w*|TestMain|init|run|assert\w*|fail\w*)$/;

const squeeze = (text: string) => text.replace(/\s+/g, " ").replace(/[,;]$/, "");
const wordsOf = (code: string) => code.match(/(?<![\w$]|[^.]\.)[A-Za-z_$][\w$]*/g) ?? [];
const firstLine = (block: Block) => block.head.split("\n")[0]?.slice(0, 120) ?? "";

/**
 * Says how `after` alters the tests in `before`, or nothing if it only adds to them.
 * Every old statement must still stand, in order, and each new one must be unable to affect the old ones.
 */
export function findTestEdit(before: Block[], after: Block[], isShell = false): string | undefined {
  const inUse = new Set(before.flatMap(({ code }) => (IMPORT.test(code) ? importedNames(code) : wordsOf(code))));
  const unchanged = new Set(after.map((block) => squeeze(block.text)));
  let next = 0;
  for (const block of after) {
    const old = before[next];
    if (old && squeeze(old.text) === squeeze(block.text)) next++;
    else if (old && !unchanged.has(squeeze(old.text)) && extendsImport(old, block, inUse)) next++;
    else if (old && !unchanged.has(squeeze(old.text)) && hasSameFrame(old, block)) {
      const edit =
        findTestEdit(old.decorators, block.decorators) ?? findTestEdit(old.children, block.children, isShell);
      if (edit) return edit;
      next++;
    } else if (!isHarmless(block, inUse, isShell)) {
      const replacesOld = old && !unchanged.has(squeeze(old.text));
      return replacesOld
        ? `changes \`${firstLine(old)}\``
        : `adds \`${firstLine(block)}\`, which may affect other tests`;
    }
  }
  const lost = before[next];
  return lost && `changes or removes \`${firstLine(lost)}\``;
}

function hasSameFrame(old: Block, block: Block): boolean {
  const frame = ({ decorators, head, foot }: Block) => `${decorators.length} ${head} ${squeeze(foot)}`;
  return old.children.length + old.decorators.length > 0 && frame(old) === frame(block);
}

function extendsImport(old: Block, block: Block, inUse: Set<string>): boolean {
  if (!IMPORT.test(old.code) || !IMPORT.test(block.code) || hasSecondStatement(block.code)) return false;
  const parts = (each: Block): string[] => each.text.match(/"[^"]*"|'[^']*'|[\w$.]+/g) ?? [];
  const [oldParts, newParts] = [parts(old), parts(block)];
  const added = newParts.filter((part) => !oldParts.includes(part));
  return oldParts.every((part) => newParts.includes(part)) && added.every((part) => !inUse.has(part) && part !== "as");
}

function isHarmless(block: Block, inUse: Set<string>, isShell: boolean): boolean {
  const { code } = block;
  const decorators = block.decorators.map(({ text }) => text).join("\n");
  if (!isBalanced(block.code) || UNFINISHED.test(code) || /\bautouse\b|@(Before|After)/.test(decorators)) return false;
  const isFresh = (names: string[]) => names.every((name) => !inUse.has(name) && !HOOK.test(name));
  if (!isShell && hasSecondStatement(code)) return false;
  if (IMPORT.test(code)) {
    const names = importedNames(code);
    return names.length > 0 && names.every((name) => !inUse.has(name));
  }
  if (TEST_CASE.test(code)) return !/\.only\b/.test(code);
  if (DOCSTRING.test(code)) return true;
  const declared = DECLARATION.exec(code)?.groups;
  if (declared) return isFresh(wordsOf(declared.keyworded ?? declared.assigned ?? ""));
  if (LEAVES.test(code)) return false;
  if (isShell) return !/^(if|while|until|case|for|alias|\.|source)\s/.test(code) || block.foot !== "";
  return (ASSERTION.test(code) && !/^[\w.]+ ?=[^=]/.test(code)) || TABLE_ROW.test(code);
}

/** An import that binds no name, or every name, is there for its effect. */
function importedNames(code: string): string[] {
  if (code.startsWith("#include")) return ["#include"];
  if (/\bimport \*$|::\*/.test(code)) return [];
  const bound = code
    .replace(/^from \S+ import|^import( type)?|^(pub )?use|^(const|let|var)/, "")
    .replace(/(\bfrom "|= require\()[\s\S]*/, "")
    .replace(/[\w$*]+ as |\w+::/g, "");
  return wordsOf(bound);
}

function depthsOf(code: string): number[] {
  let depth = 0;
  return code.split("").map((char) => {
    if ("([{".includes(char)) depth++;
    if (")]}".includes(char)) depth--;
    return depth;
  });
}

function isBalanced(code: string): boolean {
  const depths = depthsOf(code);
  return depths.at(-1) === 0 && depths.every((depth) => depth >= 0);
}

/** As in `it("new", run); return;` */
function hasSecondStatement(code: string): boolean {
  const depths = depthsOf(code);
  return [...code.matchAll(/;\s*\S/g)].some(({ index }) => depths[index] === 0);
}
