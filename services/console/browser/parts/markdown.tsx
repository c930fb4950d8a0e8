// An agent's Markdown. It is drawn from the parser's tokens as elements, so no text in it is ever read as HTML.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { readable, revealed } from "./text.js";

const MAX_DEPTH = 16;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

/** Revealed again, since the parser has turned `&#x202e;` into its character. */
const textOf = (text: string) =>
  revealed(text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (all, name) => ENTITIES[name] ?? all));

function tokensOf(text: string): Token[] {
  try {
    return new Lexer({ gfm: true, breaks: true }).lex(readable(text));
  } catch {
    // Nesting without end overflows the parser's stack.
    return [{ type: "code", raw: text, text: readable(text) }];
  }
}

/** A phone cannot hover, so a link that could pass for another names its host. */
function link(href: string, text: string, label: ComponentChildren): ComponentChildren {
  const url = /^https?:\/\//i.test(href) && URL.canParse(href) ? new URL(href) : undefined;
  if (!url) return text === href || !href ? label : [label, ` (${revealed(href)})`];
  const isPlain = text === href && text.startsWith(url.origin) && !url.username && !url.password;
  return (
    <>
      <a href={url.href} target="_blank" rel="noreferrer">
        {label}
      </a>
      {!isPlain && <span class="muted"> ({url.host})</span>}
    </>
  );
}

function table({ header, rows }: Tokens.Table, inner: (tokens: Token[]) => ComponentChildren) {
  return (
    <div class="table-window">
      <table>
        <thead>
          <tr>
            {header.map(({ tokens }, index) => (
              <th key={index}>{inner(tokens)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, line) => (
            <tr key={line}>
              {row.map(({ tokens }, index) => (
                <td key={index}>{inner(tokens)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function draw(token: MarkedToken, depth: number): ComponentChildren {
  if (depth > MAX_DEPTH) return token.raw;
  // Other kinds of token come only from extensions, and there are none.
  const inner = (tokens: Token[]) => tokens.map((each) => draw(each as MarkedToken, depth + 1));
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      return token.depth <= 2 ? <h3>{inner(token.tokens)}</h3> : <h4>{inner(token.tokens)}</h4>;
    case "paragraph":
      return <p>{inner(token.tokens)}</p>;
    case "blockquote":
      return <blockquote>{inner(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? <ol start={token.start || 1}>{inner(token.items)}</ol> : <ul>{inner(token.items)}</ul>;
    case "list_item":
      return <li>{inner(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, inner);
    case "code":
      return <pre class="verbatim">{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "strong":
      return <strong>{inner(token.tokens)}</strong>;
    case "em":
      return <em>{inner(token.tokens)}</em>;
    case "del":
      return <del>{inner(token.tokens)}</del>;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    case "link":
      return link(token.href, token.text, inner(token.tokens));
    case "image":
      // Loading it would tell its host that the report was read, and whatever its address carries.
      return <span class="muted">[image: {textOf(token.text) || revealed(token.href)}]</span>;
    case "html":
      return token.block ? <p class="prose">{token.raw.trimEnd()}</p> : token.raw;
    case "text":
      return token.tokens ? inner(token.tokens) : textOf(token.text);
    case "escape":
      return token.text;
  }
}

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => tokensOf(text).map((token) => draw(token as MarkedToken, 0)), [text]);
  return <div class="markdown">{content}</div>;
}

function wordsOf(token: Token): string {
  const parts: Token[] | undefined = token.type === "list" ? token.items : "tokens" in token ? token.tokens : undefined;
  const words = parts ? parts.map(wordsOf).join("") : "text" in token ? textOf(token.text) : " ";
  return ["heading", "list_item"].includes(token.type) ? `${words} · ` : words;
}

/** The start of a text without its marks, for a row of a list. */
export function gistOf(text: string): string {
  return tokensOf(text.slice(0, 400))
    .map(wordsOf)
    .join("")
    .replace(/[\s·]+$/, "");
}
