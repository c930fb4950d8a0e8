import type { TestReport } from "./ecosystem.js";

const TAG =
  /<(\/?)(testcase|failure|error|skipped|(?:rerun|flaky)(?:Failure|Error))((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*')){0,100})\s*(\/?)>/g;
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

interface TestCase {
  owner: string;
  title: string;
  verdict?: "failure" | "error" | "skipped";
  message: string;
  wasRerun: boolean;
}

/** Goes by tags and not by a parser, because the reports stand amid other output and may be cut short. */
function casesIn(text: string): TestCase[] {
  const markup = text
    .split("<![CDATA[")
    .map((part, index) => (index === 0 ? part : part.slice(part.indexOf("]]>") + 1)))
    .join("");
  const cases: TestCase[] = [];
  let open: TestCase | undefined;
  for (const [, closing, tag, attributes = "", selfClosing] of markup.matchAll(TAG)) {
    if (tag === "testcase" && !closing) {
      open = {
        owner: attribute(attributes, "classname"),
        title: attribute(attributes, "name"),
        message: "",
        wasRerun: false,
      };
    } else if (open && !closing && (tag === "failure" || tag === "error" || tag === "skipped")) {
      open.verdict = tag;
      open.message = attribute(attributes, "message");
    } else if (open && !closing) open.wasRerun = true;
    if (open && tag === "testcase" && (closing || selfClosing)) {
      cases.push(open);
      open = undefined;
    }
  }
  return cases;
}

/** The titles under which a failure outside any test is filed. Surefire leaves the title empty. */
const STAND_IN =
  /^(initializationError|classMethod|executionError|failed to execute tests|TestMain|\[(build|setup) failed\])?$|^(setUp|tearDown)(Class|Module)\b|"(before|after) (all|each)" hook/;
const CLASS_OR_FILE = /^[a-z][\w.]*\.[A-Z][\w$]*$|\.[cm]?[jt]sx?$/;

function isStandIn({ owner, title, verdict, message }: TestCase): boolean {
  if (verdict !== "failure" && verdict !== "error") return false;
  if (STAND_IN.test(title) || owner.endsWith("._FailedTest") || message === "collection failure") return true;
  // CTest and jest-junit give every test its title for a class, so that alone says nothing.
  return title === owner && CLASS_OR_FILE.test(title);
}

/** Surefire numbers the runs of one method, but gives the bare method when its arguments cannot be made. */
function nameOf({ owner, title }: TestCase): string {
  const method = title.replace(/\)(\[\d+\]){1,8}$/, ")");
  return [owner, method === title ? title : method.replace(/\(\)$/, "")].filter(Boolean).join(" > ");
}

export function readJunit(text: string): TestReport[] {
  if (!text.includes("<testsuite")) return [];
  const cases = casesIn(text);
  // To try a class's hook again, Surefire runs and lists all of its tests again.
  const repeated = new Set(cases.filter(({ title, wasRerun }) => wasRerun && title === "").map(({ owner }) => owner));
  const seen = new Set<string>();
  return cases.flatMap((each, index): TestReport[] => {
    const { owner, title, verdict, message, wasRerun } = each;
    const key = `${owner} > ${title}`;
    const isRepeat = repeated.has(owner) && seen.has(key);
    seen.add(key);
    // pytest lists a failed test once more if its teardown fails too.
    const isTeardown = message.startsWith("failed on teardown") && cases[index - 1]?.title === title;
    const isMendedHook = wasRerun && !verdict && STAND_IN.test(title);
    if (isRepeat || isTeardown || isMendedHook) return [];
    const name = nameOf(each);
    if (isStandIn(each)) return [{ name, status: "broken" }];
    return [{ name, status: !verdict ? "passed" : verdict === "skipped" ? "skipped" : "failed" }];
  });
}
