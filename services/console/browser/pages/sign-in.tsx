import { useState } from "preact/hooks";
import { session, signIn } from "../data/session.js";
import { useStore } from "../data/store.js";
import { Refusal } from "../parts/layout.js";

export function SignIn() {
  const { wasRefused } = useStore(session);
  const [typed, setTyped] = useState("");
  function submit(event: Event): void {
    event.preventDefault();
    const inLink = /#(token=.*)/.exec(typed)?.[1];
    signIn((new URLSearchParams(inLink).get("token") ?? typed).trim());
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Nightkeep</h1>
        <p>
          Paste the link that <code>nightkeep up</code> printed, or the value of <code>NIGHTKEEP_TOKEN</code>.
        </p>
        <input
          type="password"
          aria-label="Token"
          placeholder="Token"
          autocomplete="current-password"
          required
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <Refusal error={wasRefused ? "That token was not accepted." : undefined} />
        <button type="submit" class="button primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
