import { recall, remember } from "../data/remembered.js";
import { Icon } from "./icon.js";

const { dataset } = document.documentElement;
dataset.theme = recall("theme") ?? "system";

/** Choosing what the system has goes back to following the system. */
function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = dataset.theme === "system" ? system : dataset.theme;
  const wanted = current === "dark" ? "light" : "dark";
  dataset.theme = wanted === system ? "system" : wanted;
  remember("theme", dataset.theme);
}

export function ThemeButton() {
  return (
    <button type="button" class="quiet" title="Switch between light and dark" onClick={switchTheme}>
      <Icon name="theme" />
    </button>
  );
}
