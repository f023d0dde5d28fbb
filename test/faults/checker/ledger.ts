import type { Stored } from './api.ts';

export type Side = 'old' | 'new';
/** An object's key in the history, and a field of it. */
export type Place = [key: string, ...path: string[]];

/** A write that the API server acknowledged, and where each side keeps that field. */
export type Acknowledged = { revision: number; side: Side; value: unknown; places: Record<Side, Place> };

/** What the users of one app did. Anything else that happens to its objects is the controller's doing. */
export class Ledger {
  readonly writes: Acknowledged[] = [];
  /** The widgets that must exist, each with the keys of its targets. */
  readonly widgets = new Map<string, string[]>();
  /** The keys of objects that a user deleted, and of those that should go with them. */
  readonly deleted = new Set<string>();
  /** The fence was taken away, so a write may have reached a closed side. */
  unfenced = false;
  /** The targets are in another cluster, where children cannot follow. */
  childrenStay = false;
}

/** As an operator sees it: it watches with the selector `!shadowshift.dev/standby`. */
export function isActive(object: Stored | undefined): boolean {
  return object !== undefined && object.metadata.labels?.['shadowshift.dev/standby'] === undefined;
}

export function markOf(object: Stored | undefined): string | undefined {
  return object?.metadata.annotations?.['shadowshift.dev/state'];
}
