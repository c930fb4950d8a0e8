import fc from "fast-check";
import { expect, test } from "vitest";
import { isProblem } from "#shared/base/problem.js";
import { retryAfterMsIn } from "#shared/base/retry-after.js";
import { natsSettingsFrom } from "#shared/bus/connect.js";
import { parseConfig } from "#shared/config/load.js";
import { isLocalPath, locate } from "#shared/domain/repo-url.js";
import { localPathOf } from "#shared/git/remote.js";

const holds = (...args) => fc.assert(fc.property(...args), { seed: 8, numRuns: 300 });
const pieces = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1 });
const scraps = fc.tuple(
  fc.constantFrom("", "nats://", "https://", "ssh://", "file://"),
  pieces(..."ab1:/@.%[]-~ ,é", "%2F"),
);

function isReadOrRefused(read) {
  try {
    read();
    return true;
  } catch (error) {
    return isProblem(error);
  }
}

test("each form of a repo's address gives its host, owner and name", () => {
  const name = pieces(..."ab1é_ ");
  holds(fc.domain(), name, name, fc.constantFrom("", ".git", ".git/", "/"), (host, owner, repo, ending) => {
    const [path, encoded] = [`${owner}/${repo}${ending}`, encodeURI(`${owner}/${repo}${ending}`)];
    for (const url of [`git@${host}:${path}`, `ssh://git@${host}:22/${encoded}`, `https://me:pw@${host}/${encoded}`]) {
      expect([isLocalPath(url), locate(url)]).toMatchObject([false, { host, names: [owner, repo] }]);
    }
    expect(locate(`/${path}`)).toEqual({ names: [owner, repo] });
  });
});

test("any repo url is refused with a Problem, or is one that the git layer can take", () => {
  holds(scraps, (parts) =>
    isReadOrRefused(() => {
      const [{ url }] = parseConfig(`[[repos]]\nurl = "${parts.join("")}"`, "/etc/nightkeep.toml").repos;
      expect(url).not.toMatch(/^-/);
      localPathOf(url);
    }),
  );
});

test("NATS_URL gives back its servers and its login, and any other text is read or refused with a Problem", () => {
  const server = fc.tuple(fc.domain(), fc.integer({ min: 1, max: 65_535 })).map((parts) => parts.join(":"));
  const secret = fc.string({ unit: "grapheme", minLength: 1 });
  const gap = fc.constantFrom(",", ", ", " ", "\r\n");
  holds(
    fc.array(server, { minLength: 1 }),
    secret,
    secret,
    gap,
    fc.constantFrom("", "nats://"),
    (hosts, user, password, between, scheme) => {
      const login = `${encodeURIComponent(user)}:${encodeURIComponent(password)}`;
      const NATS_URL = hosts.map((host) => `${scheme}${login}@${host}`).join(between);
      expect(natsSettingsFrom({ NATS_URL })).toEqual({
        servers: hosts.map((host) => `nats://${host}`),
        user,
        password,
      });
    },
  );
  holds(scraps, (parts) => isReadOrRefused(() => natsSettingsFrom({ NATS_URL: parts.join("") })));
});

test("Retry-After gives the same wait in seconds, in milliseconds, sent twice and as a date", () => {
  holds(fc.integer({ min: 1, max: 604_800 }), fc.integer({ min: 1e9, max: 2e9 }), (seconds, sentAt) => {
    const [date, until] = [sentAt, sentAt + seconds].map((at) => new Date(at * 1000).toUTCString());
    const [weekday, day, month, year, time] = until.replace(",", "").split(" ");
    const forms = [` ${seconds} `, `${seconds}, ${seconds}`, until, `${weekday} ${month} ${day} ${time} ${year}`];
    const waits = forms.map((asked) => retryAfterMsIn({ date, "retry-after": asked }));
    expect([...waits, retryAfterMsIn({ "retry-after-ms": `${seconds}000` })]).toEqual(Array(5).fill(seconds * 1000));
  });
});

test("any other Retry-After gives no wait, or one of a second to a week", () => {
  holds(fc.oneof(fc.string(), pieces(..."019.,-: e")), (asked) => {
    const waitMs = retryAfterMsIn({ "retry-after": asked }) ?? 1000;
    return Number.isInteger(waitMs) && waitMs >= 1000 && waitMs <= 604_800_000;
  });
  holds(fc.nat(99), (number) => retryAfterMsIn({ "retry-after": `soon ${number}` }) === undefined);
});
