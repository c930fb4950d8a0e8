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
    reviews: [],
    lineComments: [],
    logs: {},
    rules: [],
    writers: ["owner", "keeper"],
    /** Anything about the repo that a pull request's reply holds too. */
    stars: 0,
    requests: [],
    refuse: {},
  };
  const misfits = [];

  let lastId = 0;

  hub.addPull = ({ head: ref, base, title, body, draft = false }, login) => {
    const number = hub.pulls.length + 1;
    const opened = { number, state: "open", merged_at: null, html_url: `${SITE}/pull/${number}`, title, body, draft };
    hub.pulls.push({
      ...opened,
      user: { login },
      head: { ref, label: `acme:${ref}`, sha: "", repo: { id: 1 } },
      base: { ref: base },
      labels: [],
      requested_reviewers: [],
    });
    return shown(hub.pulls.at(-1));
  };
  hub.addComment = (number, body, login) => {
    hub.comments.push({ id: ++lastId, number, body, user: { login }, created_at: new Date().toISOString() });
    return { id: lastId, body };
  };
  hub.addReview = (number, state, body, lines, login) => {
    const id = ++lastId;
    hub.reviews.push({ id, number, state, body, user: { login } });
    for (const line of lines)
      hub.lineComments.push({ id: ++lastId, number, pull_request_review_id: id, user: { login }, ...line });
  };

  function shown(pull) {
    if (pull.state === "open")
      pull.head.sha =
        repo.remote("for-each-ref", "--format=%(objectname)", `refs/heads/${pull.head.ref}`) || pull.head.sha;
    if (pull.state !== "open") pull.closed_at ??= new Date().toISOString();
    return { ...pull, base: { ...pull.base, repo: { id: 1, stargazers_count: hub.stars } } };
  }

  function shownIssue({ number, ...issue }) {
    const comments = hub.comments.filter((each) => each.number === number);
    return {
      number,
      html_url: `${SITE}/issues/${number}`,
      state: "open",
      ...issue,
      comments: comments.length,
      updated_at: `${comments.at(-1)?.id}`,
    };
  }

  function answer(id, { pathname, searchParams: query }, body, headers) {
    const [, , , , , subject, item] = pathname.split("/");
    const pull = hub.pulls.find(({ number }) => String(number) === subject);
    const issue = hub.issues.find(({ number }) => String(number) === subject);
    const onSubject = (items) =>
      items.filter(({ number }) => String(number) === subject).map(({ number: _, ...rest }) => rest);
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
      case "pulls/list": {
        const fits = ({ head, state }) =>
          [null, head.label].includes(query.get("head")) && ["all", state].includes(query.get("state"));
        return [200, page(hub.pulls.filter(fits)).map(shown)];
      }
      case "pulls/create":
        return [201, hub.addPull(body, "keeper")];
      case "pulls/get":
        return pull ? [200, shown(pull)] : [404, { message: "Not Found" }];
      case "pulls/update":
        return [200, shown(Object.assign(pull, body))];
      case "pulls/request-reviewers":
        pull.requested_reviewers = body.reviewers.map((login) => ({ login }));
        return [201, {}];
      case "pulls/list-reviews":
        return [200, page(onSubject(hub.reviews))];
      case "pulls/list-review-comments":
        return [200, page(onSubject(hub.lineComments))];
      case "issues/get":
        return pull ? [200, shownIssue({ number: pull.number, state: pull.state })] : [404, { message: "Not Found" }];
      case "issues/update":
        return [200, shownIssue(Object.assign(issue, body))];
      case "issues/add-labels":
        pull.labels = body.labels.map((name) => ({ name }));
        return [200, pull.labels];
      case "issues/list-comments":
        return [200, page(onSubject(hub.comments))];
      case "issues/create-comment":
        return [201, hub.addComment(Number(subject), body.body, "keeper")];
      case "issues/update-comment":
        return [
          200,
          {
            id: Object.assign(
              hub.comments.find((each) => each.id === Number(item)),
              body,
            ).id,
          },
        ];
      case "issues/list-for-repo": {
        const fits = ({ labels, state }) =>
          state !== "closed" && labels.some(({ name }) => name === query.get("labels"));
        return [200, page(hub.issues.filter(fits)).map(shownIssue)];
      }
      case "repos/get-collaborator-permission-level":
        return [200, { permission: hub.writers.includes(subject) ? "write" : "read" }];
      case "repos/get-branch-rules":
        return [200, page(hub.rules)];
      case "actions/download-job-logs-for-workflow-run":
        headers.location = `${logsUrl}/${item}`;
        return [302];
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
    const etag = `"${createHash("sha1")
      .update(JSON.stringify(value) ?? "")
      .digest("hex")}"`;
    request.status = incoming.headers["if-none-match"] === etag ? 304 : status;
    return { status: request.status, headers: { ...headers, etag }, body: value };
  }

  // Logs are on a host of their own, which must never see the token.
  const logServer = createServer(({ url, headers }, outgoing) => {
    if (headers.authorization) misfits.push("The token went to the host of the logs");
    outgoing.end(hub.logs[url.slice(1)]);
  });
  await once(logServer.listen(0, "127.0.0.1"), "listening");
  const logsUrl = `http://127.0.0.1:${logServer.address().port}`;

  const server = createServer(async (incoming, outgoing) => {
    const { status, headers, body } = await serve(incoming).catch((error) => {
      misfits.push(error.message);
      return { status: 400, body: { message: error.message } };
    });
    outgoing.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const each of [server, logServer]) {
      each.close();
      each.closeAllConnections();
    }
    expect(misfits).toEqual([]);
  });
  hub.apiUrl = `http://127.0.0.1:${server.address().port}`;
  return hub;
}

/** See contract.full.test.ts. */
export async function startForContract(repo) {
  const hub = await startGitHub(repo);
  const issueOf = (number) => hub.issues.find((each) => each.number === number);
  return {
    hub,
    table: { api_url: hub.apiUrl, repo: "acme/app" },
    url: repo.url,
    token: TOKEN,
    makePrivate: () => TOKEN,
    merge({ number }) {
      const pull = hub.pulls[number - 1];
      const tree = repo.remote("merge-tree", "--write-tree", "main", pull.head.ref);
      repo.remote("update-ref", "refs/heads/main", repo.remote("commit-tree", tree, "-p", "main", "-m", pull.title));
      Object.assign(pull, { state: "closed", merged_at: "2026-01-01T00:00:00Z" });
    },
    close: ({ number }) => Object.assign(hub.pulls[number - 1], { state: "closed" }),
    openPull: (head, title, as) => hub.addPull({ head, base: "main", title, body: "Release notes" }, as),
    pull({ number }) {
      const { title, body, draft, labels, requested_reviewers } = hub.pulls[number - 1];
      return {
        title,
        body,
        isDraft: draft,
        labels: labels.map(({ name }) => name),
        reviewers: requested_reviewers.map(({ login }) => login),
      };
    },
    commentsOn: (pull) => hub.comments.filter(({ number }) => number === pull.number).map(({ body }) => body),
    comment: ({ number }, body, as = "owner") => hub.addComment(number, body, as),
    requestChanges: ({ number }, body, lines = [], as = "owner") =>
      hub.addReview(number, "CHANGES_REQUESTED", body, lines, as),
    addIssue(title, label) {
      hub.issues.push({ number: 100 + hub.issues.length, title, body: null, labels: [{ name: label }] });
      return hub.issues.at(-1);
    },
    isOpen: ({ number }) => issueOf(number).state !== "closed",
    setLabel: ({ number }, name) => Object.assign(issueOf(number), { labels: name ? [{ name }] : [] }),
    reportJob(commit, context, state, description = "") {
      hub.statuses = [
        ...hub.statuses.filter((each) => each.context !== context),
        { commit, context, state, description },
      ];
    },
    failWithLog(commit, lines) {
      const id = hub.checkRuns.length + 1;
      hub.logs[id] = lines.map((line) => `2026-01-01T00:00:00.0000000Z ${line}\n`).join("");
      hub.checkRuns.push({
        commit,
        name: "ci / lint",
        conclusion: "failure",
        html_url: `${SITE}/actions/runs/7/job/${id}`,
      });
    },
  };
}
