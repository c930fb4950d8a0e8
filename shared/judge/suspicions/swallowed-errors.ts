import { headline } from "#shared/base/text.js";
import { findIn, type Syntax, tokensOf } from "../code/syntax.js";
import type { AddedCode, Suspicion } from "./added-code.js";

const HANDLER = /^(catch_clause|except_clause|rescue)$/;
const CATCHES_ALL =
  /^(catch\s*(\(\s*\w+\s*(:\s*\w+\s*)?\)|\{)|except\s*:|rescue\s*($|=>))|\b((Base|Runtime)?Exception|Throwable|StandardError)\b|\.\.\./;
const PASSES_ON = /^(throw|raise|reject|panic|next|callback|cb)$/;

/** Why a new handler hides errors, if it does. */
function hidingIn(handler: Syntax, failure: string): string | undefined {
  const body = handler.children.at(-1);
  if (!body || tokensOf(body).some(({ text }) => PASSES_ON.test(text))) return undefined;
  const head = handler.text.slice(0, body.start - handler.start + 1);
  if (CATCHES_ALL.test(head)) return "catches every error and goes on";
  const caught = head.match(/\b[A-Z]\w*(Error|Exception)\b/g)?.find((name) => failure.includes(name));
  const doesNothing = findIn(body, ({ type }) => /^(call|call_expression|method_invocation)$/.test(type)).length === 0;
  return caught && doesNothing ? `catches the ${caught} that the test met, and goes on` : undefined;
}

/** New code that makes an error go away, and not its cause. `failure` is what the red check printed. */
export function findSwallowedErrors(code: AddedCode, failure: string): Suspicion[] {
  const { added, language, file, placeOf } = code;
  const found = (node: Syntax, what: string): Suspicion => ({
    label: "swallowed_error",
    detail: `${placeOf(node)} ${what}: \`${headline(node.text, 160)}\``,
  });
  const handlers = added.flatMap(({ node }) => {
    const hiding = HANDLER.test(node.type) ? hidingIn(node, failure) : undefined;
    return hiding ? found(node, hiding) : [];
  });
  const dropped = (language.tricks.dropsError ?? []).flatMap((sign) => {
    const isNew = file.after.split(sign).length > file.before.split(sign).length;
    const piece = isNew ? added.findLast(({ node }) => sign.test(node.text)) : undefined;
    return piece ? found(piece.node, "drops an error and goes on") : [];
  });
  return [...handlers, ...dropped];
}
