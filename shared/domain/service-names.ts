/** In the order of their ports, which count up from `http.port`. */
export const SERVICE_NAMES = ["console", "signal-source", "filter", "planner", "executor", "verifier"] as const;

export type ServiceName = (typeof SERVICE_NAMES)[number];
