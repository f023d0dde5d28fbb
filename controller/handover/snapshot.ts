import type { AppMigration } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import type { Setup } from './setup.ts';

/**
 * `run`: everything. `hold`: no new cutover or completion, because the Migration's latest edit is invalid.
 * `withdraw`: the Migration is being deleted. `settle`: only finish or abort what is in flight.
 */
export type Mode = 'run' | 'hold' | 'withdraw' | 'settle';

/** One app's objects as last read or written, by key. */
export type AppObjects = {
  record: AppMigration | undefined;
  sources: Map<string, KubeObject>;
  /** The app's marked targets, and whatever else holds a name that it needs. */
  targets: Map<string, KubeObject>;
  /** By UID, metadata only. */
  children: Map<string, KubeObject>;
  /** Objects of the new API that sit in this app and never had a source. */
  unsourced: string[];
  /** Read from the API server in this pass, all during one version of the record. */
  fresh: boolean;
};

/** Everything that `decide` knows. */
export type Snapshot = AppObjects & {
  setup: Setup;
  mode: Mode;
  app: string;
  /** When the pass began, and now. */
  startedAt: number;
  now: number;
  /** For a handover that starts in this pass. */
  nextHandoverId: string;
  namespaceTerminating: boolean;
  fenceLive: boolean;
  /** Why the list of children may be incomplete. */
  childrenUnknown: string | undefined;
  conversions: Map<string, KubeObject>;
  /** The actions of this pass by id, each with what went wrong. No action is issued twice, so a pass ends. */
  attempts: Map<string, Finding[]>;
};
