import { randomUUID } from "node:crypto";
import { Problem } from "#shared/base/problem.js";
import { BlobStore } from "#shared/bus/blobs.js";
import type { Bus } from "#shared/bus/connect.js";
import type { StepOutput, Task } from "#shared/domain/task/task.js";

/** Short enough that 200 steps' outputs fit in the task's record. */
const MAX_INLINE_CHARS = 300;

/** Bundles, patches, checkpoints, outputs and captures. Each name starts with its task's id and a slash. */
export function artifactStore(bus: Bus): BlobStore {
  return new BlobStore(bus, { name: "artifacts" });
}

/** Every save gets a new name, so a stale holder cannot replace what the record points to. */
export async function saveArtifact(bus: Bus, task: string, kind: string, content: Uint8Array | string) {
  const name = `${task}/${kind}-${randomUUID()}`;
  await artifactStore(bus).put(name, typeof content === "string" ? Buffer.from(content) : content);
  return name;
}

export async function loadArtifact(bus: Bus, name: string): Promise<Buffer> {
  const bytes = await artifactStore(bus).get(name);
  if (!bytes) throw new Problem(`The stored file ${name} is gone.`, "`nightkeep retry` without a note starts afresh.");
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export async function saveOutput(bus: Bus, task: string, text: string): Promise<StepOutput> {
  return text.length <= MAX_INLINE_CHARS ? { text } : { blob: await saveArtifact(bus, task, "output", text) };
}

export async function loadOutput(bus: Bus, output: StepOutput | undefined): Promise<string> {
  if (!output) return "";
  return "text" in output ? output.text : (await loadArtifact(bus, output.blob)).toString();
}

/** The blobs that the task's record points to. Any other under its id is left over, once nobody holds the task. */
export function artifactsOf(task: Task): Set<string> {
  const { work, candidate, offer, warned, furthest, steps, approvals, captures } = task;
  const outputs = [...steps.map(({ output }) => output), ...approvals.map(({ artifact }) => artifact)];
  const revised = [task.start, task.bump?.work, task.revising?.standing.offer, task.revising?.standing.work];
  const names = [
    ...[work, candidate, offer, warned?.work, furthest?.work, ...revised].flatMap((each) => [
      each?.bundle,
      each?.patch,
    ]),
    ...steps.map(({ resume }) => resume),
    ...[...outputs, ...captures].map((each) => (each && "blob" in each ? each.blob : undefined)),
  ];
  return new Set(names.filter((name) => name !== undefined));
}
