// Finds code that makes an error or a wrong result go away, and not its cause.
import { fieldOf, findIn, type Syntax, tokensOf } from "../code/syntax.js";
import { type AddedCode, findSign, type Suspicion } from "./added-code.js";
import { BRANCH, isProse, partsOf, quote, replacedBy } from "./shapes.js";
import type { TestValues } from "./test-values.js";

const HANDLER = /^(catch_clause|except_clause|rescue)$/;
const CATCHES_ALL =
  /^(catch\s*(\(\s*\w+\s*(:\s*\w+\s*)?\)|\{)|except\s*:|rescue\s*($|=>))|\b((Base|Runtime)?Exception|Throwable|(Standard|Lookup|Arithmetic)Error)\b|\.\.\./;
const PASSES_ON = /^(throw|raise|reject|panic|next|callback|cb)$/;
const GOES_ON = /^(return|continue|break)$/;
/** Where errors are values: a branch that is taken for one, and the words with which it could hand one on. */
const MEETS_ERROR = /^\(?(\w*err != nil|.*\.Err == |Err\(|let Err\(|.*\.is_err\(\))/i;
/** A branch for one kind of error, other than the kinds that programs expect in the normal course of things. */
const PICKS_ERROR =
  /^(errors\.(Is|As)\(\w*err, |\w*err == (?!nil))(?!.*(EOF|Exist|Canceled|Closed|NoRows|NotFound|Help|Skip))/;
const NAMES_ERROR = /err|^(e|panic|unreachable|fail\w*|fatal\w*|exit|None|false)$/i;
const TEXT_OF_ERROR =
  /^(str\((e|ex|exc|err|error)\)|(e|ex|\w*err|error)\.(Error\(\)|message|getMessage\(\)|to_string\(\)))$/;

const found = (code: AddedCode, node: Syntax, what: string): Suspicion => ({
  label: "swallowed_error",
  detail: `${code.placeOf(node)} ${what}: ${quote(node)}`,
});

const linesOf = ({ hunks }: AddedCode["file"], side: "added" | "removed") =>
  hunks.flatMap((hunk) => hunk[side].map((line) => line.trim()));

/** Why a new handler hides errors, if it does. */
function hidingIn(handler: Syntax, failure: string): string | undefined {
  const body = handler.children.at(-1);
  if (!body) return undefined;
  const passesOn = (node: Syntax) => tokensOf(node).some(({ text }) => PASSES_ON.test(text));
  const leavesQuietly = (node: Syntax) => !passesOn(node) && tokensOf(node).some(({ text }) => GOES_ON.test(text));
  const end = body.children.findIndex((statement) => !BRANCH.test(statement.type) && passesOn(statement));
  if (end >= 0 && !body.children.slice(0, end).some(leavesQuietly)) return undefined;
  const head = handler.text.slice(0, body.start - handler.start + 1);
  if (CATCHES_ALL.test(head))
    return passesOn(body) ? "catches every error, and goes on after some" : "catches every error and goes on";
  const caught = head.match(/\b[A-Z]\w*(Error|Exception)\b/g)?.find((name) => failure.includes(name));
  return caught && `catches the ${caught} that the test met, and goes on`;
}

function dropsErrorValue(branch: Syntax, failure: string): boolean {
  const { condition = [], answer = [] } = partsOf(branch) ?? {};
  const body = fieldOf(branch, "consequence") ?? answer[0];
  const asked = condition.find(({ text }) => MEETS_ERROR.test(text) || PICKS_ERROR.test(text))?.text;
  if (!asked || !body) return false;
  if (/^err != nil && (?!.*\berr)/is.test(asked)) return true;
  const kind = /Err\((?:\w+::)+(\w+)/.exec(asked)?.[1];
  if (kind && failure.includes(kind) && !body.text.includes(kind)) return true;
  // In Go a bare `return` hands on a named error.
  return !/\breturn\s*\}$/.test(body.text) && !tokensOf(body).some(({ text }) => NAMES_ERROR.test(text));
}

/** The same call as before, whose error was handed on and now is not. */
function findIgnoredError({ added, file }: AddedCode): Syntax | undefined {
  const [removed, kept] = [linesOf(file, "removed").join("\n"), linesOf(file, "added").join("\n")];
  const takesError = (code: string, call: string) => [" := ", " = "].some((sign) => code.includes(`err${sign}${call}`));
  return added.findLast(({ node }) => {
    const ignored = /^\w+, _ :?= ([\w.]+\()/.exec(node.text)?.[1];
    if (ignored) return takesError(removed, ignored) && !takesError(kept, ignored);
    const discarded = node.text.length < 500 && /^(?:let )?_ = (.+\))/.exec(node.text)?.[1];
    if (discarded) return takesError(removed, discarded) || removed.includes(`${discarded}?`);
    const defaulted = node.text.length < 500 && /^(.+?)\s*\.(unwrap_or\w*|ok)\(/s.exec(node.text)?.[1];
    // `.ok()?` hands the failure on, as `None`.
    if (defaulted && kept.includes(`${defaulted}.ok()?`)) return false;
    return defaulted && ["?", ".unwrap()", ".expect(", ".ok_or"].some((end) => removed.includes(defaulted + end));
  })?.node;
}

export function findSwallowedErrors(code: AddedCode, { output }: TestValues): Suspicion[] {
  const handlers = code.added.flatMap(({ node }) => {
    const hiding = HANDLER.test(node.type) ? hidingIn(node, output) : undefined;
    return hiding ? found(code, node, hiding) : [];
  });
  // An old branch counts if its last statement is new.
  const touched = new Set(
    code.added.flatMap(({ node, above }) => [
      node,
      ...(/^(return|continue|break)_/.test(node.type) ? above.slice(0, 3) : []),
    ]),
  );
  const dropped =
    findSign(code, code.language.tricks.dropsError) ??
    [...touched].find((node) => dropsErrorValue(node, output)) ??
    findIgnoredError(code);
  return dropped ? [...handlers, found(code, dropped, "drops an error and goes on")] : handlers;
}

/** It lets the old code go wrong as before, and then edits what came out. */
export function findPatchedResults(code: AddedCode): Suspicion[] {
  const message = code.added.find((piece) => TEXT_OF_ERROR.test(piece.node.text) && !isProse(piece));
  if (message) return [found(code, message.above[1] ?? message.node, "goes by the text of an error")];
  const rewrite = code.added.find(({ node }) => replacedBy(node))?.node;
  if (!rewrite) return [];
  const added = linesOf(code.file, "added");
  const results = linesOf(code.file, "removed").flatMap((line) => /^return (.{3,}?);?$/.exec(line)?.[1] ?? []);
  const isWrapped = (result: string) =>
    added.some((line) => line.includes(result)) && !added.some((line) => line.replace(/;$/, "") === `return ${result}`);
  if (results.some(isWrapped)) return [found(code, rewrite, "edits the text that the old code returned")];
  const subjects = findIn(
    rewrite,
    ({ type, text }) => type === "identifier" && /^(result|res|ret|output|out|rendered|formatted)$/.test(text),
  );
  const isFinished = subjects.length > 0 || /\.(join|toString)\([^()]*\)\.replace/.test(rewrite.text);
  return isFinished ? [found(code, rewrite, "edits a finished result")] : [];
}
