import type { AppMigration, AppMigrationSpec, AppMigrationStatus } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject, OwnerReference } from '../api/object.ts';
import type { ConversionCall, Route } from '../transform/types.ts';
import type { Kind } from './setup.ts';

type OnObject = {
  kind: Kind;
  /** What the object should become. It carries the resourceVersion that this was decided on. */
  object: KubeObject;
  /** The object as it was seen, where others may be writing other parts of it without a pause. */
  contended?: KubeObject;
  dryRun?: boolean;
  /** Lets the server prune unknown fields where it would otherwise refuse them. */
  lenient?: boolean;
  /** For a copy: the route, by which a refusal is explained. */
  route?: Route;
};

export type ObjectAction = { id: string } & (
  | ({ type: 'create' | 'update' | 'updateStatus' | 'delete' } & OnObject)
  /** Changes labels, annotations, finalizers and managedFields only. */
  | ({ type: 'mark'; before: KubeObject; window?: 'closes' | 'opens' } & OnObject)
  | { type: 'repoint'; child: KubeObject; owners: OwnerReference[]; dryRun?: boolean }
);

export type RecordAction = { id: string } & (
  | { type: 'createRecord'; record: AppMigration }
  | { type: 'deleteRecord' }
  | { type: 'amend'; spec: { [Field in keyof AppMigrationSpec]?: AppMigrationSpec[Field] | null } }
  | { type: 'report'; status: AppMigrationStatus }
);

export type ReadAction = { id: string } &
  /** Reads the app afresh. `scan` also lists every kind that could hold a child. */
  (
    | { type: 'refresh' | 'scan' }
    | { type: 'convert'; call: ConversionCall }
    /** Takes one of the places for apps that may be closed at once, or ends the pass until one is free. */
    | { type: 'admit'; first: boolean }
    | { type: 'probeFence' }
    | { type: 'veto'; targets: KubeObject[] }
    | { type: 'sleep'; ms: number }
  );

/** One step, as data. The actions of a decision are independent of each other and run together. */
export type Action = ObjectAction | RecordAction | ReadAction;

export const REFRESH: Action = { type: 'refresh', id: 'refresh' };

export type Outcome = 'queued' | 'done' | 'failed';

/** Collects what one decision wants done, and what it found wrong. */
export class Work {
  readonly actions: Action[] = [];
  readonly findings: Finding[] = [];
  readonly #attempts: ReadonlyMap<string, Finding[]>;

  constructor(attempts: ReadonlyMap<string, Finding[]>) {
    this.#attempts = attempts;
  }

  get busy(): boolean {
    return this.actions.length > 0;
  }

  /** Nothing to do and nothing wrong. */
  get clean(): boolean {
    return !this.busy && this.findings.length === 0;
  }

  /** For a step whose findings are to be judged apart. Its actions are not added to these. */
  aside(): Work {
    return new Work(this.#attempts);
  }

  succeeded(id: string): boolean {
    return this.#attempts.get(id)?.length === 0;
  }

  /** Queues an action, or takes over its findings if this pass has already tried it. */
  attempt(action: Action): Outcome {
    const findings = this.#attempts.get(action.id);
    if (findings === undefined) {
      this.actions.push(action);
      return 'queued';
    }
    this.findings.push(...findings);
    return findings.length === 0 ? 'done' : 'failed';
  }

  /** As `attempt`, for a state that the caller has just seen not to hold. */
  demand(action: Action, object: string): void {
    if (this.attempt(action) !== 'done') return;
    const message = "the server accepted shadowshift's change to the metadata, and stored something else";
    this.findings.push({
      object,
      reason: 'FieldChanged',
      message,
      fix: 'exempt shadowshift from the mutating webhook',
    });
  }
}
