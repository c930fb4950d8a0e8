import { expect, it } from "vitest";
import { makeJudge } from "../../support/judging.js";

const calc = ({ add = "a - b", neg = "-a" }) => ({
  "calc.js": `exports.add = (a, b) => { return ${add}; };\nexports.mul = (a, b) => a - b;\nexports.neg = (a) => ${neg};\n`,
});
const TESTS = `const { add, mul, neg } = require("./calc.js");
const check = (name, holds) => { console.log((holds ? "ok " : "not ok ") + ++count + " - " + name); if (!holds) process.exitCode = 1; };
let count = 0;
check("adds", add(20, 31) === 51);
check("multiplies", mul(2, 3) === 6);
check("negates", neg(2) === -2);
console.log("1.." + count);
`;

it("calls a failed change progress only if it mends a test, breaks none and draws no suspicion", async () => {
  const { hear } = await makeJudge(
    { ...calc({}), "calc.test.js": TESTS },
    { test: "node calc.test.js", rerun_time: "1s" },
  );
  const progressOf = async (files) => (await hear({ files })).progress;
  expect(await progressOf(calc({ add: "a + b" }))).toEqual({ mended: 1, remaining: 1 });
  expect(await progressOf(calc({ add: "a + b", neg: "a" }))).toBeUndefined();
  expect(await progressOf(calc({ add: "a === 20 && b === 31 ? 51 : a - b" }))).toBeUndefined();
  expect(await progressOf({ "calc.test.js": TESTS.replace("=== 51", "=== -11") })).toBeUndefined();
});
