import type { KubeObject } from '../api/object.ts';
import { API_VERSION } from '../api/object.ts';
import type { Step } from '../api/rules.ts';
import { shadowGroupOf } from '../api/shadow-crd.ts';
import type { OldSpec, Widget } from './widgets.ts';
import { WIDGET_FINALIZER, WIDGET_GROUP, widgetsAt } from './widgets.ts';

export const MIGRATION = 'widgets';
export const OLD_WIDGETS = widgetsAt(`${WIDGET_GROUP}/v1`);
export const SHADOW_WIDGETS = widgetsAt(`${shadowGroupOf(WIDGET_GROUP)}/v2`);
/** Where the Widgets end up when they come home. */
export const NEW_WIDGETS = widgetsAt(`${WIDGET_GROUP}/v2`);

/** The new operator's first release cannot run this cache. */
export const TROUBLESOME_CACHE = 'memcached';

/** Each app is a namespace with one Widget. */
export const APPS: Record<string, Partial<OldSpec>> = {
  accounts: {},
  billing: { backupSchedule: '0 3 * * *' },
  catalog: { size: 3, cache: 'redis' },
  search: { cache: TROUBLESOME_CACHE },
  shop: { size: 3 },
};

export const WIDGET_NAME = 'web';

export function oldWidget(namespace: string, name = WIDGET_NAME): Widget<OldSpec> {
  const spec = { image: `${namespace}:1.0`, size: 2, greeting: 'Hello', ...APPS[namespace] };
  return { apiVersion: OLD_WIDGETS.apiVersion, kind: OLD_WIDGETS.kind, metadata: { name, namespace }, spec };
}

export const FIRST_STEPS = [
  { move: { from: 'spec.size', to: 'spec.replicas' } },
  { move: { from: 'spec.greeting', to: 'spec.page.greeting' } },
];
export const FORGOTTEN_STEP = { move: { from: 'spec.backupSchedule', to: 'spec.backup.schedule' } };

export function migration(transform: Step[]): KubeObject {
  const from = { apiVersion: OLD_WIDGETS.apiVersion, kind: OLD_WIDGETS.kind };
  return {
    apiVersion: API_VERSION,
    kind: 'Migration',
    metadata: { name: MIGRATION },
    spec: {
      resources: [{ from, to: [{ apiVersion: SHADOW_WIDGETS.apiVersion, transform }] }],
      rename: { finalizers: { [WIDGET_FINALIZER]: WIDGET_FINALIZER } },
      operators: { source: { standby: 'Label' }, target: { standby: 'Label' } },
      handover: { drainSeconds: 1 },
    },
  };
}

export const CANARY = {
  apiVersion: API_VERSION,
  kind: 'MigrationPolicy',
  metadata: { name: 'canary' },
  spec: {
    waves: [{ count: 1, soakSeconds: 3 }, { percent: 100 }],
    // A copy starts with its source's status, so `ready` alone would pass before the new operator has looked.
    gates: [
      { name: 'ready', expression: 'target.status.servedBy == target.apiVersion && target.status.ready' },
    ],
    gateTimeoutSeconds: 12,
    gateIntervalSeconds: 1,
    maxFailures: 1,
  },
};
