import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { operationOf } from "./github-api.js";

export const TOKEN = "made-up-forge-token";
const SITE = "https://github.example/acme/app";

/**
 * A stand-in for api.github.com with the repo acme/app, whose branches are those of `repo`. The test fails if a request
 * or a reply does not fit GitHub's description. `refuse[operation id]` replaces a reply with `{ status, headers, body }`.
 */
export async function startGitHub(repo = undefined) {
  const hub = {
    apiUrl: "",
    pulls: [],
    comments: [],
    issues: [],
    checkRuns: [],
    statuses: [],
    workflowRuns: [],
    requests: [],
    refuse: {},
  };
  const misfits = [];

  function answer(id, { pathname, searchParams: query }, body, headers) {
    const [, , , , , subject] = pathname.split("/");
    const pull = hub.pulls.find(({ number }) => String(number) === subject);
    const onCommit = (items, sha = subject) =>
      items.filter(({ commit }) => commit === sha).map(({ commit: _, ...item }) => item);
    function page(items) {
      const [number, size] = [Number(query.get("page") ?? 1), Math.min(Number(query.get("per_page") ?? 30), 100)];
      if (items.length > number * size) headers.link = `<${hub.apiUrl}${pathname}?page=${number + 1}>; rel="next"`;
      return items.slice((number - 1) * size, number * size);
    }
    switch (id) {
      case "repos/get":
        return [200, { archived: false, permissions: { admin: false, pull: true, push: true } }];
      case "pulls/list":
        return [200, page(hub.pulls.filter(({ head }) => head.label === query.get("head")))];
      case "pulls/create": {
        const number = hub.pulls.length + 1;
        const head = { ref: body.head, label: `acme:${body.head}`, sha: repo.remote("rev-parse", body.head) };
        const opened = { number, state: "open", merged_at: null, html_url: `${SITE}/pull/${number}` };
        hub.pulls.push({ ...opened, title: body.title, body: body.body, head, base: { ref: body.base } });
        return [201, hub.pulls.at(-1)];
      }
      case "pulls/get":
        return pull ? [200, pull] : [404, { message: "Not Found" }];
      case "pulls/update":
        return [200, Object.assign(pull, body)];
      case "issues/create-comment":
        hub.comments.push({ number: Number(subject), ...body });
        return [201, body];
      case "issues/list-for-repo": {
        const labelled = hub.issues.filter(({ labels }) => labels.some(({ name }) => name === query.get("labels")));
        return [200, page(labelled).map((issue) => ({ html_url: `${SITE}/issues/${issue.number}`, ...issue }))];
      }
      case "checks/list-for-ref":
        return [200, { check_runs: page(onCommit(hub.checkRuns)) }];
      case "repos/get-combined-status-for-ref":
        return [200, { statuses: page(onCommit(hub.statuses)) }];
      case "actions/list-workflow-runs-for-repo":
        return [200, { workflow_runs: page(onCommit(hub.workflowRuns, query.get("head_sha"))) }];
      default:
        throw new Error(`The stand-in does not play ${id}`);
    }
  }

  async function serve(incoming) {
    const url = new URL(incoming.url, hub.apiUrl);
    const body = JSON.parse((await text(incoming)) || "null");
    const { id, reply } = operationOf(incoming.method, url, body);
    const request = { id, status: 0 };
    hub.requests.push(request);
    if (incoming.headers.authorization !== `token ${TOKEN}`)
      return { status: 401, body: { message: "Bad credentials" } };
    const refusal = hub.refuse[id];
    if (refusal && !refusal.afterActing) return refusal;
    const headers = {};
    const [status, given] = answer(id, url, body, headers);
    if (refusal) return refusal;
    const value = reply(status, given);
    const etag = `"${createHash("sha1").update(JSON.stringify(value)).digest("hex")}"`;
    request.status = incoming.headers["if-none-match"] === etag ? 304 : status;
    return { status: request.status, headers: { ...headers, etag }, body: value };
  }

  const server = createServer(async (incoming, outgoing) => {
    const { status, headers, body } = await serve(incoming).catch((error) => {
      misfits.push(error.message);
      return { status: 400, body: { message: error.message } };
    });
    outgoing.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
    expect(misfits).toEqual([]);
  });
  hub.apiUrl = `http://127.0.0.1:${server.address().port}`;
  return hub;
}

/** See contract.full.test.ts. */
export async function startForContract(repo) {
  const hub = await startGitHub(repo);
  return {
    table: { api_url: hub.apiUrl, repo: "acme/app" },
    url: repo.url,
    token: TOKEN,
    merge: ({ number }) => Object.assign(hub.pulls[number - 1], { state: "closed", merged_at: "2026-01-01T00:00:00Z" }),
    commentsOn: (pull) => hub.comments.filter(({ number }) => number === pull.number).map(({ body }) => body),
    addIssue: (title, label) =>
      hub.issues.push({ number: 100 + hub.issues.length, title, body: null, labels: [{ name: label }] }),
    reportJob(commit, context, state) {
      hub.statuses = [...hub.statuses.filter((each) => each.context !== context), { commit, context, state }];
    },
  };
}
