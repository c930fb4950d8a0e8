// What a workspace starts from: saved folders that lie under it, or that are copied in where overlays do not work.
import { mountOverlay } from "./overlay.js";
import { layoutOf, type Overlay, type Place, type Workspace } from "./workspace-layout.js";

export interface Layer {
  place: Place;
  folder: string;
  /** Copies in what a workspace needs of the folder, other than tracked files. */
  copyTo?(target: string): Promise<void>;
}

/** Later layers hide earlier ones. */
export function layOver(workspace: Workspace, layers: Layer[]): Promise<Workspace> {
  const foldersOf = (place: Place) => layers.filter((layer) => layer.place === place).map(({ folder }) => folder);
  return withOverlay(workspace, { dir: foldersOf("dir"), home: foldersOf("home") });
}

export async function copyIn(workspace: Workspace, layers: Layer[]): Promise<Workspace> {
  for (const { place, copyTo } of layers) await copyTo?.(workspace[place]);
  return workspace;
}

export async function withOverlay(workspace: Workspace, layers: Overlay["layers"]): Promise<Workspace> {
  const overlay = await mountOverlay(workspace.root, layers);
  const { dir, home } = layoutOf(`${overlay.top}${workspace.root}`);
  return { ...workspace, overlay, dir, home };
}
