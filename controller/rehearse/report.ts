import type { Finding } from '../api/finding.ts';

export const STEPS = ['copy', 'cutover', 'rollback', 'second cutover', 'complete'] as const;
export type Step = (typeof STEPS)[number];

export type AppReport = {
  app: string;
  objects: number;
  children: number;
  /** Absent if the app was completed. */
  stopped?: { at: Step; message: string; findings: Finding[]; findingCount: number };
  /** For how long no side took writes. */
  closedMs: { cutover?: number; rollback?: number };
};

/** A difference that should not be there. Values are JSON, and absent where the field is. */
export type Change = { object: string; path: string; before?: string; after?: string };

export type LegReport = {
  migration: string;
  apps: AppReport[];
  /** How the originals and their children differ after a cutover and a rollback. */
  roundTrip: Change[];
  /** Children that were replaced, edited or left without an owner by the end of the leg. */
  harmed: Change[];
  /** The controller's requests, by verb. */
  requests: Record<string, number>;
  seconds: number;
};

export type Report = {
  loaded: { objects: number; relatives: number };
  legs: LegReport[];
  /** What could not be read, loaded or run. The rehearsal says nothing about these. */
  gaps: string[];
  /** What no rehearsal, or not this one, shows. */
  limits: string[];
};

export function passed({ legs, gaps }: Report): boolean {
  const isClean = ({ apps, roundTrip, harmed }: LegReport): boolean =>
    apps.every((app) => !app.stopped) && roundTrip.length + harmed.length === 0;
  return gaps.length === 0 && legs.every(isClean);
}
