import type { Report } from "./report.js";

const TAG = /<(\/?)(testcase|failure|error|skipped)((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*')){0,100})\s*(\/?)>/g;
const ENTITIES = new Map(Object.entries({ lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" }));

function attribute(attributes: string, name: string): string {
  const value = new RegExp(`\\s${name}\\s*=\\s*(?:"([^"]*)"|'([^']*)')`).exec(attributes);
  return (value?.[1] ?? value?.[2] ?? "").replace(
    /&(#?\w+);/g,
    (whole, entity: string) => characterOf(entity) ?? whole,
  );
}

function characterOf(entity: string): string | undefined {
  if (!entity.startsWith("#")) return ENTITIES.get(entity);
  const code = Number(entity.replace("#", "0"));
  return code <= 0x10ffff ? String.fromCodePoint(code) : undefined;
}

/** Goes by tags and not by a parser, because the reports stand amid other output and may be cut short. */
export function readJunit(text: string): Report[] {
  if (!text.includes("<testsuite")) return [];
  const markup = text
    .split("<![CDATA[")
    .map((part, index) => (index === 0 ? part : part.slice(part.indexOf("]]>") + 1)))
    .join("");
  const reports: Report[] = [];
  let open: Report | undefined;
  for (const [, closing, tag, attributes = "", selfClosing] of markup.matchAll(TAG)) {
    if (tag === "testcase" && !closing) {
      const name = [attribute(attributes, "classname"), attribute(attributes, "name")].filter(Boolean).join(" > ");
      open = { name, status: "passed" };
    } else if (open && tag !== "testcase" && !closing) {
      open.status = tag === "skipped" ? "skipped" : tag === "error" ? "broken" : "failed";
    }
    if (open && tag === "testcase" && (closing || selfClosing)) {
      reports.push(open);
      open = undefined;
    }
  }
  return reports;
}
