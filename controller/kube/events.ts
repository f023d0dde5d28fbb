import { randomBytes } from 'node:crypto';
import type { KubeObject } from '../api/object.ts';
import { FIELD_MANAGER } from '../api/object.ts';
import { truncate } from '../data/text.ts';
import type { KubeClient } from './client.ts';
import { EVENTS } from './resources.ts';

export type KubeEvent = { type: 'Normal' | 'Warning'; reason: string; message: string };

/** Adds a line to `kubectl describe`. It never throws: a lost Event must not fail the work that it reports. */
export async function recordEvent(client: KubeClient, object: KubeObject, event: KubeEvent): Promise<void> {
  const { name, namespace, uid, resourceVersion } = object.metadata;
  const now = new Date().toISOString();
  const prefix = name.slice(0, 230).replace(/[^a-z0-9]+$/, '');
  await client
    .create(EVENTS, {
      apiVersion: EVENTS.apiVersion,
      kind: EVENTS.kind,
      // The server keeps the Events of cluster-scoped objects in `default`.
      metadata: { name: `${prefix}.${randomBytes(8).toString('hex')}`, namespace: namespace ?? 'default' },
      involvedObject: {
        apiVersion: object.apiVersion,
        kind: object.kind,
        name,
        namespace,
        uid,
        resourceVersion,
      },
      type: event.type,
      reason: event.reason,
      message: truncate(event.message, 1024),
      source: { component: FIELD_MANAGER },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    })
    .catch(() => undefined);
}
