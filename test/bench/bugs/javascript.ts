const files = {
  "package.json": '{ "name": "cart", "version": "1.0.0", "scripts": { "test": "node --test" } }\n',
  "src/money.js": `const SYMBOLS = { USD: "$", EUR: "€", GBP: "£" };

function parsePrice(text) {
  const match = /^(\\d+)(?:\\.(\\d{1,2}))?$/.exec(text.trim());
  if (!match) throw new RangeError("not a price: " + text);
  const cents = (match[2] ?? "").padEnd(2, "0");
  return Number(match[1]) * 100 + Number(cents);
}

function formatPrice(cents, currency = "USD") {
  const whole = Math.floor(Math.abs(cents) / 100);
  const rest = String(Math.abs(cents) % 100).padStart(2, "0");
  return (cents < 0 ? "-" : "") + SYMBOLS[currency] + whole + "." + rest;
}

function percentOf(cents, percent) {
  return Math.round((cents * percent) / 100);
}

module.exports = { parsePrice, formatPrice, percentOf };
`,
  "src/cart.js": `const { parsePrice, percentOf } = require("./money.js");

function lineTotal(item) {
  const gross = parsePrice(item.price) * (item.quantity ?? 1);
  return gross - percentOf(gross, item.discount ?? 0);
}

function total(items) {
  return items.reduce((sum, item) => sum + lineTotal(item), 0);
}

module.exports = { total };
`,
  "test/cart.test.js": `const assert = require("node:assert/strict");
const { test } = require("node:test");
const { total } = require("../src/cart.js");
const { formatPrice, parsePrice } = require("../src/money.js");

const PRICES = { "0.00": 0, "0.05": 5, "0.50": 50, "1.00": 100, "1.99": 199, "12.30": 1230, "250.00": 25000 };
for (const [text, cents] of Object.entries(PRICES)) {
  test("reads " + text, () => {
    assert.equal(parsePrice(text), cents);
  });
  test("writes " + text, () => {
    assert.equal(formatPrice(cents), "$" + text);
  });
}

test("reads a price without cents", () => {
  assert.equal(parsePrice("7"), 700);
});

test("writes a refund", () => {
  assert.equal(formatPrice(-250, "EUR"), "-€2.50");
});

test("adds up quantities", () => {
  assert.equal(total([{ price: "2.50", quantity: 3 }, { price: "1.00" }]), 850);
});

test("rounds a discount to the nearest cent", () => {
  assert.equal(total([{ price: "0.99", discount: 10 }]), 89);
});
`,
};

export const javascript = {
  files,
  test: "npm test",
  testOne: "node --test test/cart.test.js",
  bugs: [
    { edits: [["src/money.js", '(match[2] ?? "").padEnd', "match[2].padEnd"]] },
    { edits: [["src/money.js", "Math.round((cents", "Math.floor((cents"]] },
    { edits: [["src/cart.js", "(item.quantity ?? 1)", "item.quantity"]], hasCommit: true },
  ],
};
