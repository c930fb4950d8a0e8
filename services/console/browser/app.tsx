import { render } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { followEvents } from "./data/live.js";
import { adoptTokenFromAddress, followOtherTabs, session } from "./data/session.js";
import { useStore } from "./data/store.js";
import { DigestPage } from "./pages/digest.js";
import { HealthPage } from "./pages/health.js";
import { SignalsPage, TasksPage } from "./pages/lists.js";
import { NewTaskPage } from "./pages/new-task.js";
import { SignIn } from "./pages/sign-in.js";
import { SpendPage } from "./pages/spend.js";
import { Frame } from "./parts/frame.js";
import { Empty, Notice, Page } from "./parts/layout.js";
import { followAddress, type PageAddress, route } from "./route.js";
import { TaskPage } from "./task/task-page.js";

function CurrentPage({ page, task, approval }: PageAddress) {
  const [crash] = useErrorBoundary();
  if (crash) return <Notice tone="bad" title="This page could not be drawn" text={`${crash}. Try reloading it.`} />;
  switch (page) {
    case "":
      return <DigestPage />;
    case "tasks":
      return task ? <TaskPage id={task} linkedApproval={approval} /> : <TasksPage />;
    case "new":
      return <NewTaskPage />;
    case "signals":
      return <SignalsPage />;
    case "spend":
      return <SpendPage />;
    case "health":
      return <HealthPage />;
    default:
      return (
        <Page title="Not found">
          <Empty title="There is no such page">
            <a href="#/">Go to the digest</a>
          </Empty>
        </Page>
      );
  }
}

function App() {
  const { token } = useStore(session);
  const current = useStore(route);
  useEffect(() => (token ? followEvents() : undefined), [token]);
  if (!token) return <SignIn />;
  return (
    <Frame key={token} page={current.page === "new" ? "tasks" : current.page}>
      <CurrentPage key={`${current.page}/${current.task}`} {...current} />
    </Frame>
  );
}

adoptTokenFromAddress();
followOtherTabs();
followAddress();
render(<App />, document.body);
