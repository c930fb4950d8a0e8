// Shapes of code that several rules look for. The names of pieces are those that tree-sitter's grammars share.
import { headline } from "#shared/base/text.js";
import { fieldOf, type Syntax } from "../code/syntax.js";
import type { Placed } from "./added-code.js";

export const BRANCH =
  /^(if_(statement|expression)|elif_clause|(ternary|conditional)_expression|if|elsif|if_modifier|list)$/;
export const ARM =
  /^(switch_(case|rule|block_statement_group)|case_(clause|statement|item)|expression_case|match_arm|when)$/;
export const ENTRY = /^(pair|keyed_element)$/;
const EQUALS = /^(={2,3}|!==?|in|not in|is|=|-eq)$/;
const MATCHER =
  /(\b|_)(\w*[eE]quals?\w*|eq|eq_\w+|includes|[cC]ontains\w*|(starts|ends)_?[wW]ith|Has(Prefix|Suffix)|indexOf|compareTo|has|test|(full)?match(es|String)?|strcmp|(strip_|remove|Trim)([pP]refix|[sS]uffix)|search|isclose)!?\s*$/;
export const ERROR =
  /^(throw|raise|panic|warn|log|print|console\.|(return )?(\S+, )?(Err\(|\w*[eE]rrorf?\(|errors\.|fmt\.Errorf|new \w*(Error|Exception)))/;
export const MEASURE = /\b(length|len|size|count|hash\w*|sum|crc\w*)\b/i;

export function partsOf(node: Syntax): { condition: Syntax[]; answer: Syntax[] } | undefined {
  const { type, children } = node;
  if (BRANCH.test(type)) {
    // Python's conditional expression names no fields, and the shell's `test && …` is a list.
    const at = children.findIndex((each) => each.type === "if");
    const condition =
      fieldOf(node, "condition") ?? (at > 0 ? children[at + 1] : children[1]?.type === "&&" ? children[0] : undefined);
    const rest = children.filter((each) => each !== condition && each.isNamed && !/^el(se|if)_clause$/.test(each.type));
    if (!condition) return undefined;
    const isReversed = /^(ternary|conditional)/.test(type) && /!=|\bnot\b/.test(condition.text);
    return { condition: [condition], answer: rest.slice(isReversed ? 1 : 0).slice(0, 1) };
  }
  if (!ARM.test(type) && !ENTRY.test(type)) return undefined;
  const end = children.findIndex((each) => /^(:|=>|->|\))$/.test(each.type));
  return end < 0 ? undefined : { condition: children.slice(0, end), answer: children.slice(end + 1) };
}

export function isComparison(node: Syntax): boolean {
  const { type, children } = node;
  if (/^(binary_expression|comparison_operator|binary)$/.test(type))
    return children.some((each) => EQUALS.test(each.type));
  if (/^(let_condition|test_command)$/.test(type)) return true;
  return MATCHER.test(calleeOf(node));
}

function calleeOf({ type, children }: Syntax): string {
  const parts = /^(call|call_expression|(method|macro)_invocation)$/.test(type) ? children.slice(0, -1) : [];
  return parts
    .map(({ text }) => text)
    .join("")
    .slice(-40);
}

/** For a call that replaces one text with another, the first of them. */
export function replacedBy(call: Syntax): Syntax | undefined {
  const callee = calleeOf(call);
  if (!/\.([rR]eplace\w*|subn?)$/.test(callee)) return undefined;
  return call.children.at(-1)?.children.filter(({ isNamed }) => isNamed)[/^(strings|bytes)\./.test(callee) ? 1 : 0];
}

const BODY = /(block|body|(statement|declaration)_list)$/;

/** It is part of an error's message, a docstring or an import, where honest code repeats what its tests say. */
export function isProse({ above }: Placed): boolean {
  const [parent] = above;
  if (parent?.type === "expression_statement" && parent.children.length === 1) return true;
  const end = above.findIndex(({ type }) => BODY.test(type));
  const isMessage = ({ text }: Syntax) => ERROR.test(text) && !text.includes(".stack");
  const isHeader = ({ type, text }: Syntax) =>
    /import|decorator|annotation|attribute_item/.test(type) || text.startsWith("require(");
  return above.slice(0, end).some((each) => isMessage(each) || isHeader(each));
}

export const quote = ({ text }: Syntax) => `\`${headline(text, 160)}\``;
