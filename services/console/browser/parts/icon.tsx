const PATHS = {
  digest: "M3 18h18M7 18a5 5 0 0 1 10 0M12 6v3M4.5 10.5l2 2M19.5 10.5l-2 2",
  tasks: "M4 7l2 2 3-4M4 16l2 2 3-4M13 7h7M13 16h7",
  signals: "M3 12h4l3-7 4 14 3-7h4",
  spend: "M5 19v-6M12 19V5M19 19v-9",
  health: "M12 20s-8-4.5-8-10.5a4.3 4.3 0 0 1 8-2 4.3 4.3 0 0 1 8 2C20 15.5 12 20 12 20z",
  theme: "M11 4a8 8 0 1 0 9 9 6.5 6.5 0 0 1-9-9z",
  leave: "M10 5H5v14h5M10 12h10M16 8l4 4-4 4",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
