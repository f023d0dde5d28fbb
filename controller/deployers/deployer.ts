import type { Tool, Tracker } from '../api/deploy-tools.ts';
import { toolOfManager } from '../api/deploy-tools.ts';
import type { KubeObject, ManagedFieldsEntry, Resource } from '../api/object.ts';
import type { JsonObject } from '../data/json.ts';
import type { Permission } from '../kube/rbac.ts';

/** What a tool says of one object. */
export type Listing = {
  /** False for an object that the tool only knows of, such as one that it would prune. */
  named: boolean;
  /** What the manifest says, where the tool stores that. */
  manifest?: JsonObject;
  outOfSync?: boolean;
};

export type Listed = {
  type: 'listed';
  /** By object key. */
  objects: Record<string, Listing>;
  /** The tool applies the manifests again by itself. */
  automated?: boolean;
  /** It is kept somewhere else than in the adapter's `storage`. */
  unwatched?: boolean;
};

/** What a tracker's manifests name. */
export type Inventory =
  | Listed
  /** This cluster has no such tracker. */
  | { type: 'absent' }
  /** It may not be read, or deploys to another cluster. */
  | { type: 'outOfSight'; why: string }
  /** A read failed, or the tool itself does not know. */
  | { type: 'unknown'; why: string };

/** The adapter of one deploy tool. Its requests are in read-inventory.ts. */
export type Deployer = {
  /** By the object's metadata alone. */
  trackerOf(object: KubeObject): Tracker | undefined;
  /** Where the tool keeps its trackers. A change to one of these objects may change an inventory. */
  storage: { resource: Resource; labelSelector?: string; trackerName: (stored: KubeObject) => string };
  permissions: Permission[];
};

/** The entries of managedFields that stand for a deploy tool's writes to the content. */
export function toolWrites({ metadata }: KubeObject, tool?: Tool): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter(({ manager, subresource }) => {
    const writer = subresource ? undefined : toolOfManager(manager);
    return writer !== undefined && writer === (tool ?? writer);
  });
}
