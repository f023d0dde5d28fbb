// What `status`, `diff` and the status page show. The browser shares these types, so they import nothing.

export type Tone = 'neutral' | 'ready' | 'moving' | 'good' | 'done' | 'warning' | 'bad';
export type Badge = { label: string; tone: Tone };
export type NextStep = { why: string; command: string };

export type FindingView = {
  object: string;
  path?: string;
  reason: string;
  message: string;
  expected?: string;
  actual?: string;
  fix?: string;
};

export type AppRow = {
  name: string;
  phase: Badge;
  /** The state that was asked for. */
  state: string;
  held: boolean;
  objects: number;
  children: number;
  findingCount: number;
  /** What sets this app apart, in a few words. Empty if nothing does. */
  note: string;
  since?: string;
  oldManifestAt?: string;
  /** The side that its manifests name. */
  manifests: string;
  /** Its Helm releases, Applications and Kustomizations. */
  deployedBy: string[];
  /** Why what runs is not what its manifests say. */
  deployProblem?: string;
  /** It is cut over, and its Helm release still names the old API or cannot be read. */
  helm?: 'old' | 'unknown';
};

export type AppView = AppRow & {
  summary?: string;
  findings: FindingView[];
  irreversible: FindingView[];
  /** Edits that a rollback would lose without asking, since the rules declare it. */
  declaredLosses: FindingView[];
  /** Edits that the last handover, a rollback, lost. */
  lost: FindingView[];
  timeline: { at: string; phase: Badge; reason: string }[];
  next: NextStep[];
};

export type KindCount = { kind: string; version: string; total: number; blocked: number };
export type RouteView = { from: KindCount; to: KindCount[] };

export type WaveView = {
  title: string;
  state: Badge;
  current: boolean;
  size: number;
  passed: number;
  moving: number;
  failed: number;
  /** The soak and the approval that follow it. */
  followedBy: string;
};

export type RolloutView = {
  policy: string;
  phase: Badge;
  waves: WaveView[];
  waitingFor?: string;
  halt?: string;
  secondsLeft?: number;
  timeLeft?: string;
  failures: { app: string; message: string }[];
  failureCount: number;
  skipped: { app: string; reason: string }[];
  skippedCount: number;
  unselectedCount: number;
};

export type JourneyStep = {
  title: string;
  state: Badge;
  current: boolean;
  /** The Migration that takes this step, once it exists. */
  migration?: string;
  /** How far the current step has got. */
  detail: string;
};

export type MigrationSummary = {
  name: string;
  state: Badge;
  /** False while there may be more apps than are counted and listed. */
  appsKnown: boolean;
  total: number;
  /** Apps whose new side is active. */
  moved: number;
  phases: (Badge & { count: number })[];
  fenceLive: boolean;
  problems: string[];
  routes: RouteView[];
  rollout?: RolloutView;
  /** Both legs, if this Migration is one of two. */
  journey?: JourneyStep[];
  oldManifestCount: number;
  next: NextStep[];
};

export type MigrationView = MigrationSummary & { apps: AppRow[] };

/** One answer of the page's only data endpoint. */
export type PageData = {
  valuesShown: boolean;
  /** Set while the cluster cannot be read, and the rest is the last that was known. */
  stale?: string;
  migrations: string[];
  migration?: MigrationSummary;
  table: { rows: AppRow[]; matches: number; offset: number; pageSize: number };
  app?: AppView;
};
